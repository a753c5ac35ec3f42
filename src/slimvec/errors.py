"""The exception hierarchy, and the masking of credentials in messages."""

import re

_SECRET_PATTERNS = (
    re.compile(r"(/[^/:@\s]*:)\S+(?=@)"),
    re.compile(r"((?:password|api[-_]?key|token)\s*=\s*)('(?:[^'\\]|\\.)*'|[^\s&]+)", re.IGNORECASE),
)
# An argument has known bounds, so these also cover passwords that contain whitespace or delimiters.
_ARGUMENT_SECRET_PATTERNS = (
    re.compile(r"((?:password|api[-_]?key|token)\s*=).+", re.IGNORECASE | re.DOTALL),
    re.compile(r"^([^:]*:(?://[^/:@]*:)?).+(?=@)", re.DOTALL),
)


def redact_secrets(text: str) -> str:
    """Mask the passwords and API keys of the URLs and connection strings in `text`."""
    for pattern in _SECRET_PATTERNS:
        text = pattern.sub(r"\1***", text)
    return text


def mask_credentials(argument: str) -> str:
    """Mask anything that could be a password in one `argument`, even in a malformed connection string."""
    for pattern in _ARGUMENT_SECRET_PATTERNS:
        argument = pattern.sub(r"\1***", argument)
    return argument


class Error(Exception):
    """The base class of every slimvec error. Passwords and API keys in its message are masked."""

    def __init__(self, message: str) -> None:
        super().__init__(redact_secrets(message))


class InputError(Error, ValueError):
    """An argument, row or file is invalid. Nothing was written."""


class StateError(Error):
    """The operation is invalid in the collection's current state, or another lifecycle step is running."""


class CollectionClosedError(StateError):
    """The collection was used after `close`."""

    def __init__(self, message: str = "the collection is closed; open it again") -> None:
        super().__init__(message)


class FormatError(Error):
    """Stored data is corrupt, or was written by a later release."""


class UnsupportedFormatError(FormatError):
    """Stored data has a format version that this release cannot read."""


class BackendError(Error):
    """The database or the file system failed, or rejected an operation."""


class RecallError(Error):
    """No plan meets the recall target or the RAM budget. Searches were not switched."""


def validate_format_version(name: str, version: object, max_version: int) -> None:
    """Raise `UnsupportedFormatError`, naming `name`, unless `version` is an integer in [1, `max_version`]."""
    if type(version) is not int or not 1 <= version <= max_version:
        raise UnsupportedFormatError(
            f"{name} has format {version!r:.40}, and this release reads up to {max_version}; upgrade slimvec"
        )
