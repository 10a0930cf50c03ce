"""Digests that do not depend on the order of keys."""

import hashlib
import json
from decimal import Decimal
from functools import lru_cache
from typing import Any

from signoff_connectors.pieces import encoded

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_SIGNS_OF_A_WHOLE_FLOAT = (b".0,", b".0]", b".0}", b"e+")


def sha256(text: str) -> str:
    """The SHA-256 of a text, in hex."""
    return hashlib.sha256(text.encode()).hexdigest()


def digest(*parts: Any) -> str:
    """The SHA-256 of some JSON values, in hex."""
    return hashlib.sha256(_canonical_bytes(parts)).hexdigest()


@lru_cache(maxsize=4096)
def name_digest(*names: str | None) -> str:
    """`digest`, for the short names that every call brings again."""
    return digest(*names)


def digest_by_value(*parts: Any) -> str:
    """`digest`, with `5.0` and `5e0` the same as `5`."""
    return both_digests(*parts)[1]


def both_digests(*parts: Any) -> tuple[str, str]:
    """`digest` and `digest_by_value`, which are mostly the same."""
    data = _canonical_bytes(parts)
    exact = hashlib.sha256(data).hexdigest()
    if not any(map(data.__contains__, _SIGNS_OF_A_WHOLE_FLOAT)):
        return exact, exact
    return exact, digest(*_decode_by_value(data.decode()))


def changed_keys(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """The keys that only one of two objects has, or under which their values differ."""
    both = before.keys() & after.keys()
    same = {key for key in both if digest_by_value(before[key]) == digest_by_value(after[key])}
    return sorted((before.keys() | after.keys()) - same)


def _canonical_bytes(value: Any) -> bytes:
    return encoded(value, _canonical_piece, sorts_keys=True)


def _canonical_piece(piece: Any) -> bytes:
    return canonical(piece).encode()


def _number(text: str) -> int | float:
    return int(Decimal(text)) if float(text).is_integer() else float(text)


_decode_by_value = json.JSONDecoder(parse_float=_number).decode
