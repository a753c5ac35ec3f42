"""The exception that leaves a statement unchanged."""


class UnsupportedStatementError(Exception):
    """The statement cannot be rewritten safely. The message becomes `Decision.reason`."""
