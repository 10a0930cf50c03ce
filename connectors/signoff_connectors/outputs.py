"""Turning whatever a tool returned into JSON. A call that ran is never reported as failed."""

import reprlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from signoff_connectors.iterators import unread
from signoff_connectors.pieces import copied

REDACTED = "[redacted]"


def as_json(output: object) -> Any:
    """Convert a result to JSON. What has no JSON form becomes its `repr`. No iterator is read."""
    if output is None:
        return None
    with suppress(Exception):
        return copied(unread(output), _through_json)
    with suppress(Exception):  # Broken text costs only its own character.
        return copied(unread(map_text(as_text, output)), _through_json)
    return as_text(_describe(output))  # A cycle, great depth, or a `repr` that raises.


def _through_json(output: object) -> Any:
    # The wrapping keeps room below the parser's limit on depth for the record around it.
    text = to_json([[output]], bytes_mode="base64", inf_nan_mode="strings", fallback=repr)
    return from_json(text)[0][0]


def map_text(change: Callable[[str], str], value: Any) -> Any:
    """`value` with `change` applied to each of its texts and keys, at any depth."""
    if isinstance(value, dict):
        return {map_text(change, key): map_text(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


def is_mcp_result(output: object) -> bool:
    """Whether an output has the form of an MCP tool result."""
    return isinstance(output, dict) and isinstance(output.get("content"), list)


def for_model(output: Any) -> Any:
    """An output without MCP's `_meta`, which is for the client and not for its model."""
    if not is_mcp_result(output):
        return output
    return {key: value for key, value in output.items() if key != "_meta"}


def _describe(output: object) -> str:
    try:
        return _SHORT.repr(output)
    except ValueError:
        return f"<{type(output).__name__}>"


def as_text(text: str) -> str:
    """Replace each lone surrogate, which UTF-8 cannot hold, by its escape, as in `\\ud800`."""
    return text.encode(errors="backslashreplace").decode()


def scrub(text: str, secrets: Iterable[str]) -> str:
    """Return `text` with each of `secrets` redacted, the longest first."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 10_000
_SHORT.maxdict = _SHORT.maxlist = _SHORT.maxtuple = 100
_SHORT.maxlevel = 3
