"""The errors that every package of signoff shares."""


class SignoffError(Exception):
    """Misuse or a broken set-up. What happens to a call is an outcome, never this."""


class ConfigError(SignoffError):
    """A file or setting cannot be used. The message names the place and the cause."""


class NotFound(SignoffError):
    """No such record, or none that the person asking may see."""


class NotAllowed(SignoffError):
    """The person asking may not do this."""


class Conflict(SignoffError):
    """The record is no longer in a state that allows this."""


class NotExecuted(SignoffError):
    """Raised by a connector that is certain that it sent nothing."""


def extra(name: str) -> str:
    """Name an optional part of signoff, with the way to install it."""
    return f"signoff's {name} extra (in signoff's clone: pip install '.[{name}]')"


def error_text(error: BaseException) -> str:
    """Return an error's message, or its class's name if it has none."""
    return str(error) or type(error).__name__
