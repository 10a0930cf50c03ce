"""Cursors, files and generators in a tool's result, which are used up by being read."""

import asyncio
import dataclasses
import sqlite3
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from threading import Event
from typing import Any

from pydantic import BaseModel

from signoff_connectors.background import in_thread

MAX_ITEMS = 1_000_000
MAX_CHARACTERS = 256 * 2**20
UNREAD = "<iterator, left for its caller to read>"

_SCALARS = {str, int, float, bool, bytes, type(None)}
_COLLECTIONS = (list, tuple, set, frozenset, deque)


def _iterators_in(output: object) -> list[Any]:
    """The iterators in a result, at any depth."""
    found, seen, values = [], set(), [] if type(output) in _SCALARS else [output]
    parts: Collection[Any]
    for value in values:
        if id(value) in seen:
            continue
        seen.add(id(value))
        if type(value) is dict:
            parts = list(value.values())  # Another thread may change it meanwhile.
        elif isinstance(value, _COLLECTIONS):
            parts = value
        elif isinstance(value, Iterator | AsyncIterator):
            found.append(value)
            continue
        else:
            parts = _fields(value).values()
        if not _SCALARS.issuperset(map(type, parts)):
            values += [part for part in parts if type(part) not in _SCALARS]
    return found


def is_plain(output: object) -> bool:
    """Whether a result has only dictionaries, lists and scalars, which any thread can read."""
    seen, values = set(), [output]
    for value in values:
        if type(value) in _SCALARS or id(value) in seen:
            continue
        seen.add(id(value))
        if type(value) is dict:
            values += value.values()
        elif type(value) is list or type(value) is tuple:
            values += value
        else:
            return False
    return True


def unread(output: object) -> object:
    """A result with `UNREAD` in place of each iterator, for the record."""
    return _replaced(output, lambda _: UNREAD) if _iterators_in(output) else output


def read(output: object, abandoned: Event) -> object:
    """A result with a list in place of each iterator that blocks. It raises what they raise."""

    def items(iterator: Any) -> object:
        if not isinstance(iterator, Iterator):
            return iterator
        taken = _Items()
        for item in iterator:
            if abandoned.is_set():
                raise asyncio.CancelledError
            taken.add(item if type(item) in _SCALARS else read(item, abandoned))
        return taken.all

    return _replaced(output, items) if _iterators_in(output) else output


async def read_off_the_loop(output: object) -> object:
    """`read` on a thread, after the iterators that belong to this loop. It can be cancelled."""
    if not (found := _iterators_in(output)):
        return output
    abandoned, own = Event(), {}
    for iterator in found:
        if isinstance(iterator, sqlite3.Cursor):  # It works only on the thread that made it.
            own[id(iterator)] = read(iterator, abandoned)
        elif isinstance(iterator, AsyncIterator):
            own[id(iterator)] = await _read_async(iterator)
    rest = _replaced(output, lambda iterator: own.get(id(iterator), iterator))
    try:
        return await in_thread(lambda: read(rest, abandoned))
    finally:
        abandoned.set()


async def _read_async(iterator: AsyncIterator[object]) -> list[object]:
    taken = _Items()
    async for item in iterator:
        taken.add(item)
        await asyncio.sleep(0)  # One that never waits would keep the timeout from firing.
    return taken.all


class _Items:
    """What an iterator has yielded, bounded so that an endless one cannot fill the memory."""

    def __init__(self) -> None:
        self.all: list[object] = []
        self._characters = 0

    def add(self, item: object) -> None:
        """Keep one more. Raises `OverflowError` past the limits."""
        self._characters += len(item) if isinstance(item, str | bytes) else 0
        if len(self.all) >= MAX_ITEMS or self._characters > MAX_CHARACTERS:
            raise OverflowError(f"its result is past the limit of {MAX_ITEMS:,} items or 256 MiB")
        self.all.append(item)


def _replaced(output: object, convert: Callable[[Any], object]) -> object:
    """A copy of a result, with each iterator converted."""
    done: dict[int, object] = {}

    def copy(value: Any) -> object:
        if id(value) not in done:
            done[id(value)] = "<cycle>"
            done[id(value)] = rebuild(value)
        return done[id(value)]

    def rebuild(value: Any) -> object:
        if isinstance(value, Iterator | AsyncIterator):
            return convert(value)
        if isinstance(value, _COLLECTIONS):
            return [copy(item) for item in value]
        if isinstance(value, dict) or _iterators_in(value):
            return {key: copy(item) for key, item in _fields(value).items()}
        return value

    return copy(output)


def _fields(value: Any) -> dict[Any, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, BaseModel):
        hidden = {name for name, field in type(value).model_fields.items() if field.exclude}
        fields = vars(value) | (value.model_extra or {})
        return {name: item for name, item in fields.items() if name not in hidden}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return {}
