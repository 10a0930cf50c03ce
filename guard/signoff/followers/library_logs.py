"""Keeping libraries from logging a follower's address. The host's own use of them logs as ever."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LIBRARIES = ("apprise", "httpcore2", "httpx2", "oauthlib", "requests_oauthlib", "urllib3")

_withheld: ContextVar[list[logging.LogRecord] | None] = ContextVar("withheld", default=None)


def _withhold(record: logging.LogRecord) -> bool:
    records = _withheld.get()
    if records is not None:
        records.append(record)
    return records is None


def filter_library_logs() -> None:
    """Keep the addresses of deliveries out of the libraries' logs.

    Call this once they are imported: a logger's filters do not apply to its children.
    """
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in _LIBRARIES:
            logging.getLogger(name).addFilter(_withhold)


@contextmanager
def capture_library_logs() -> Iterator[list[logging.LogRecord]]:
    """What the libraries log in this context goes to the list, and to no handler."""
    records: list[logging.LogRecord] = []
    token = _withheld.set(records)
    try:
        yield records
    finally:
        _withheld.reset(token)
