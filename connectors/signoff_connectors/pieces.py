"""Encoding, parsing and copying large JSON in pieces, so that other threads run in between.

An encoder or parser holds the interpreter's lock until it returns, which for megabytes of small
rows is a tenth of a second. The results and the errors here are those of one pass over the whole.
Values are cut only inside `taking_turns`, so that small calls need not look at their size.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import itemgetter
from typing import Any

_MANY_VALUES = 1000
_LONG_TEXT = 32 * 1024
_MOST_PIECES = 256
# A value that holds itself ends here, and in the encoder's own error.
_DEEPEST_CUT = 8
_CONTAINERS = (dict, list, tuple)
_SHORT_TURN = 0.0002

_takes_turns = ContextVar("signoff_takes_turns", default=False)


@contextmanager
def taking_turns() -> Iterator[None]:
    """Surrounds a thread's work on a large value."""
    # A call lets go of the interpreter's lock dozens of times, and would wait a turn at each.
    usual, token = sys.getswitchinterval(), _takes_turns.set(True)
    if shortens := usual >= 2 * _SHORT_TURN:
        sys.setswitchinterval(_SHORT_TURN)
    try:
        yield
    finally:
        _takes_turns.reset(token)
        if shortens:
            sys.setswitchinterval(usual)


def is_large(root: Any) -> bool:
    """Whether a value has so many parts, or so much text, that work on it would be felt."""
    found, characters = [root], 0
    for value in found:
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, _CONTAINERS):
            if len(found) + len(value) > _MANY_VALUES:
                return True
            found.extend(value.values() if isinstance(value, dict) else value)
    return characters > _LONG_TEXT


def encoded(value: Any, encode: Callable[[Any], bytes], *, sorts_keys: bool = False) -> bytes:
    """`encode(value)`, for an encoder that writes no spaces."""
    if not _is_worth_cutting(value):
        return encode(value)
    return b"".join(_parts(value, encode, sorts_keys, 0))


def _parts(
    whole: Any, encode: Callable[[Any], bytes], sorts_keys: bool, depth: int
) -> Iterator[bytes]:
    is_object = isinstance(whole, dict)
    yield b"{" if is_object else b"["
    for number, (piece, member) in enumerate(_pieces(whole, depth, sorts_keys)):
        text = encode(_nested(piece, depth))[depth + 1 : -depth - 1]
        yield b"," if number else b""
        yield text if member is None else text.removesuffix(b"null")
        yield from () if member is None else _parts(member, encode, sorts_keys, depth + 1)
    yield b"}" if is_object else b"]"


def parsed(text: str | bytes) -> Any:
    """`json.loads`. Other threads get their turn whenever the parser calls a hook."""
    return json.loads(text, object_hook=(lambda found: found) if len(text) > _LONG_TEXT else None)


def copied(value: Any, copy: Callable[[Any], Any], depth: int = 0) -> Any:
    """`copy(value)`, for a copy that is made by way of JSON."""
    if not _is_worth_cutting(value):
        return copy(value)
    whole: Any = {} if isinstance(value, dict) else []
    for piece, member in _pieces(value, depth):
        made = copy(_nested(piece, depth))
        for _ in range(depth):
            [made] = made
        if member is not None:
            made[next(iter(made)) if isinstance(made, dict) else 0] = copied(
                member, copy, depth + 1
            )
        whole.update(made) if isinstance(whole, dict) else whole.extend(made)
    return whole


def _is_worth_cutting(value: Any) -> bool:
    return _takes_turns.get() and type(value) in _CONTAINERS and is_large(value)


def _pieces(whole: Any, depth: int, sorts_keys: bool = False) -> Iterator[tuple[Any, Any]]:
    """Runs of members. A member that must be cut in turn is given apart, with null in its place."""
    is_object = isinstance(whole, dict)
    members = list(whole.items() if is_object else whole)
    if is_object and sorts_keys:
        members.sort(key=itemgetter(0))
    size = len(members) // _MOST_PIECES + 1
    for start in range(0, len(members), size):
        run = members[start : start + size]
        key, first = run[0] if is_object else (None, run[0])
        if size == 1 and depth < _DEEPEST_CUT and _is_worth_cutting(first):
            yield {key: None} if is_object else [None], first
        else:
            yield dict(run) if is_object else run, None


def _nested(piece: Any, depth: int) -> Any:
    """As deep as it was in the whole, so that a limit on depth falls in the same place."""
    for _ in range(depth):
        piece = [piece]
    return piece
