"""Runs the Python blocks and `slimvec` commands of each page in order, except those that need a server."""

import ast

import pytest

from tests.code_blocks import extract_code_blocks, extract_commands, run_code_blocks
from tests.command_line import collect_flags
from tests.docs.pages import ALL_PAGES, MANUAL_PAGES, read_page

# In a Python block, these variables stand for a database that the reader provides.
SERVER_VARIABLES = {"url", "connection", "engine"}


def requires_server(block):
    if "://" in block.code:
        return True
    names = {node.id for node in ast.walk(ast.parse(block.code)) if isinstance(node, ast.Name)}
    return bool(names & SERVER_VARIABLES)


def select_local_blocks(page):
    """Return the Python blocks and the shell blocks with commands of `page` that need no server."""
    local_blocks = []
    for block in extract_code_blocks(read_page(page)):
        if block.language == "python":
            if not requires_server(block):
                local_blocks.append(block)
            continue
        lines = block.code.replace("\\\n", " ").splitlines()
        local_block = block._replace(code="\n".join(line for line in lines if "://" not in line))
        if extract_commands(local_block):
            local_blocks.append(local_block)
    return local_blocks


@pytest.mark.slow
@pytest.mark.usefixtures("docs_directory")
@pytest.mark.parametrize("page", [page for page in MANUAL_PAGES if select_local_blocks(page)])
def test_code_without_server_runs(page):
    assert run_code_blocks(select_local_blocks(page), {}) > 0


@pytest.mark.parametrize("page", ALL_PAGES)
def test_commands_use_existing_flags(page):
    flags_by_command = collect_flags()
    for block in extract_code_blocks(read_page(page)):
        for arguments in extract_commands(block):
            command = "" if arguments[0].startswith("--") else arguments[0]
            flags = {argument.partition("=")[0] for argument in arguments if argument.startswith("--")}
            assert flags <= {"--help", *flags_by_command[command]}, arguments
