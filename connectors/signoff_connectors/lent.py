"""The credentials that one call is lent, so that the log can mask them where a tool echoes one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from signoff_connectors.outputs import as_json

_lent: ContextVar[list[Any] | None] = ContextVar("signoff_lent", default=None)


@contextmanager
def noting_credentials(lent: list[Any]) -> Iterator[None]:
    """Add to `lent` whatever is lent inside this block, or in a task that it starts."""
    token = _lent.set(lent)
    try:
        yield
    finally:
        _lent.reset(token)


def note_credentials_in(lent: list[Any]) -> None:
    """`noting_credentials`, for the rest of this task."""
    _lent.set(lent)


def note_credential(value: object) -> None:
    """Note what the running call is lent: a text, a list of them, or an object with some."""
    if (lent := _lent.get()) is not None:
        lent.append(as_json(value))


def lent_credentials() -> list[Any]:
    """What has been lent so far in the current block."""
    return list(_lent.get() or ())
