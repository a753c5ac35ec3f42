"""Extracts the fenced code blocks of a Markdown page, and runs their Python code and `slimvec` commands."""

import re
import shlex
import subprocess
import sys
from typing import NamedTuple

# A command starts a line, or follows a shell prompt, "&&" or a directory.
_COMMAND_PATTERN = re.compile(r"(?:^|^\$ |&& |bin/)slimvec ([^\n]*)", re.MULTILINE)
_SHELL_OPERATORS = {"&&", "||", "|", ">", ";"}


class CodeBlock(NamedTuple):
    language: str
    code: str


def extract_code_blocks(markdown):
    matches = re.findall(r"^```(\w*)\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)
    return [CodeBlock(*match) for match in matches]


def extract_commands(block):
    """Return the argument list of each `slimvec` command in a shell block."""
    if block.language not in ("sh", "console"):
        return []
    code = block.code.replace("\\\n", " ")
    if block.language == "console":  # lines without a prompt are output
        code = "\n".join(line for line in code.splitlines() if line.startswith("$ "))
    commands = []
    for line in _COMMAND_PATTERN.findall(code):
        words = shlex.split(line, comments=True)
        end = next((index for index, word in enumerate(words) if word in _SHELL_OPERATORS), len(words))
        commands.append(words[:end])
    return commands


def run_command(arguments):
    """Run `slimvec` with `arguments`, and assert that it exits with status 0."""
    command = [sys.executable, "-m", "slimvec", *arguments]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, f"slimvec {shlex.join(arguments)}\n{process.stdout}{process.stderr}"


def run_code_blocks(blocks, namespace):
    """Run the Python blocks in `namespace` and the `slimvec` commands, in order. Return how many ran."""
    run_count = 0
    for block in blocks:
        if block.language == "python":
            exec(block.code, namespace)
            run_count += 1
        for arguments in extract_commands(block):
            run_command(arguments)
            run_count += 1
    return run_count
