import re

import pytest

from tests.command_line import collect_flags
from tests.docs.pages import read_page

FLAGS_BY_COMMAND = collect_flags()


@pytest.fixture(scope="module")
def reference():
    return read_page("docs/cli.md")


def find_flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


@pytest.mark.parametrize("command", FLAGS_BY_COMMAND, ids=lambda command: command or "global")
def test_reference_names_command_and_its_flags(reference, command):
    assert re.search(rf"(`|slimvec ){command}\b", reference)
    assert FLAGS_BY_COMMAND[command] - find_flags(reference) == set()


def test_reference_names_no_unknown_flag(reference):
    assert find_flags(reference) - {"--help"}.union(*FLAGS_BY_COMMAND.values()) == set()
