"""Keeping work on a large value off the event loop, so that other calls go on meanwhile."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from signoff_connectors.background import in_thread
from signoff_connectors.pieces import is_large

T = TypeVar("T")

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
