"""The `_meta` of a client's request, on its way to the server that the request is for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from signoff_connectors.contract import Json

_CALLS = ("tools/call", "resources/read", "prompts/get")

_passing: ContextVar[Json | None] = ContextVar("signoff_request_meta", default=None)


@contextmanager
def passing_on(meta: object) -> Iterator[None]:
    """Send `meta` with the calls inside this block, but for the keys that describe one hop."""
    entries = meta if isinstance(meta, dict) else {}
    token = _passing.set({key: value for key, value in entries.items() if not _is_per_hop(key)})
    try:
        yield
    finally:
        _passing.reset(token)


def passed_on() -> Json:
    """What the running call's request carries in `_meta`."""
    return _passing.get() or {}


def with_meta(message: Any) -> Any:
    """A message of the library's client, with the `_meta` that it is to carry."""
    meta = passed_on() if message.method in _CALLS else None
    return message.with_meta(meta) if meta else message


def _is_per_hop(key: str) -> bool:
    return key == "progressToken" or key.startswith("io.modelcontextprotocol/")
