name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        resolution: [lowest-direct, highest]
    env:
      SLIMVEC_TEST_POSTGRES_URL: postgresql://postgres:slimvec@127.0.0.1:5432/postgres
      SLIMVEC_TEST_QDRANT_URL: http://127.0.0.1:6333
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: sudo apt-get update && sudo apt-get install -y pgbouncer
      - run: docker compose up --detach --wait
      - run: python -m venv .venv && .venv/bin/pip install uv
      - run: .venv/bin/uv pip install --resolution ${{ matrix.resolution }} --editable '.[pgvector,qdrant]' --group test
      - run: python tests/run.py -m "not long"
      - if: matrix.resolution == 'highest'
        run: |
          .venv/bin/ruff check .
          .venv/bin/ruff format --check .
          .venv/bin/mypy --strict src adapters
          .venv/bin/lint-imports --no-cache

  embedded:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python tests/run.py --embedded -m "not long"
