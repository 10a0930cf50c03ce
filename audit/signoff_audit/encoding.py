"""JSON and column text that either database can hold, whatever a model or a tool produced."""

import json
from typing import Any

from pydantic_core import from_json, to_json

from signoff_connectors.outputs import as_text

_DEEPEST = 150
_MOST_DIGITS = 4000


def encode(value: Any, *, ascii_only: bool = False) -> bytes:
    """One line of compact JSON."""
    try:
        # Escaping takes twice as long, and most values have nothing to escape.
        data = to_json(value, inf_nan_mode="strings", fallback=repr)
        if not ascii_only or data.isascii():
            return data
        return to_json(value, ensure_ascii=True, inf_nan_mode="strings", fallback=repr)
    except ValueError:
        return to_json(_storable(value), ensure_ascii=ascii_only, inf_nan_mode="strings")


def _storable(value: Any, depth: int = 0) -> Any:
    """Spell out lone surrogates, which UTF-8 cannot hold, and cut endless nesting."""
    if value is None or isinstance(value, int | float):
        return value
    if depth > _DEEPEST:
        return "[nested too deeply]"
    if isinstance(value, dict):
        return {_storable(str(key)): _storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item, depth + 1) for item in value]
    return as_text(value if isinstance(value, str) else repr(value))


def decode(data: bytes | str) -> Any:
    """Parse stored JSON. Raises ValueError. An integer too long for Python comes back as text."""
    try:
        return from_json(data)
    except ValueError:
        try:
            return json.loads(data, parse_int=lambda n: n if len(n) > _MOST_DIGITS else int(n))
        except RecursionError as error:
            raise ValueError("it is nested too deeply") from error


def column(text: str | None) -> str | None:
    """A field's copy for a text column. PostgreSQL cannot store NUL."""
    if text is None or text.isprintable():
        return text
    return as_text(text).replace("\0", "\\x00")
