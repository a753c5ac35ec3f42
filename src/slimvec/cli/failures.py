"""Exit codes, and the one-line failure message with its credentials masked."""

import sys
from contextlib import suppress
from enum import IntEnum

from slimvec.cli.output import escape_control_characters, print_json, write_output
from slimvec.errors import BackendError, mask_credentials, redact_secrets

_MASK = "***"
_ANCHOR_LENGTH = 2
_MIN_SECRET_PREFIX_LENGTH = 3  # a shorter prefix would match unrelated text


class ExitCode(IntEnum):
    """The documented exit codes."""

    SUCCESS = 0
    FAILURE = 1
    USAGE = 2
    DRIFTED = 3
    BROKEN = 4
    INTERRUPTED = 130


def print_failure(message: str, **json_fields: str) -> None:
    """Print `message` as one line on stderr and, under --json, as an object with `json_fields` on stdout."""
    for argument in sys.argv[1:]:
        message = _mask_argument(message, argument)
    line = redact_secrets(" ".join(message.split()))
    print(f"slimvec: {escape_control_characters(line)}", file=sys.stderr)
    try:
        if "--json" in sys.argv:
            print_json({"error": line, **json_fields})
        write_output("")  # flushes
    except BackendError:
        with suppress(OSError):
            sys.stdout.close()  # discards the buffer, which the interpreter would fail to flush at exit


def _mask_argument(message: str, argument: str) -> str:
    """Mask the credentials of `argument` wherever `message` quotes it, in full or truncated."""
    masked = mask_credentials(argument)
    if masked == argument:
        return message
    message = message.replace(argument, masked).replace(repr(argument), repr(masked))
    prefix, _, suffix = masked.partition(_MASK)
    secret = argument[len(prefix) : len(argument) - len(suffix)]
    # The text just before the secret locates it, even where `message` quotes only part of the argument.
    anchor = prefix[-_ANCHOR_LENGTH:]
    for spelling in (secret, repr(secret)[1:-1]):
        min_length = min(len(spelling), _MIN_SECRET_PREFIX_LENGTH)
        for length in reversed(range(min_length, len(spelling) + 1)):
            message = message.replace(anchor + spelling[:length], anchor + _MASK)
    return message
