"""Keeping work on a large value off the event loop, so that other calls go on meanwhile."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from signoff_connectors.background import in_thread

T = TypeVar("T")

_MANY_VALUES = 1000
_LONG_TEXT = 32 * 1024
_SHORT_TURN = 0.0002


async def offload(value: Any, work: Callable[[], T], *, blocks: bool = False) -> T:
    """Run `work` on a thread if it `blocks` or `value` is large. Otherwise that only adds delay."""
    if is_large(value):
        return await in_thread(lambda: _in_short_turns(work))
    return await in_thread(work) if blocks else work()


def _in_short_turns(work: Callable[[], T]) -> T:
    """A call lets go of the interpreter's lock dozens of times, and would wait a turn at each."""
    usual = sys.getswitchinterval()
    if usual < 2 * _SHORT_TURN:
        return work()
    sys.setswitchinterval(_SHORT_TURN)
    try:
        return work()
    finally:
        sys.setswitchinterval(usual)


def is_large(root: Any) -> bool:
    """Whether a value has so many parts, or so much text, that work on it would be felt."""
    found, characters = [root], 0
    for value in found:
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, dict | list):
            if len(found) + len(value) > _MANY_VALUES:
                return True
            found.extend(value.values() if isinstance(value, dict) else value)
    return characters > _LONG_TEXT
