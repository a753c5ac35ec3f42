"""The Markdown pages of the repository, as paths relative to its root."""

from tests.conftest import ROOT


def find_pages(*patterns):
    return sorted(path.relative_to(ROOT).as_posix() for pattern in patterns for path in ROOT.glob(pattern))


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


MANUAL_PAGES = find_pages("README.md", "docs/*.md")
ALL_PAGES = find_pages("*.md", "docs/**/*.md", "examples/**/*.md")
