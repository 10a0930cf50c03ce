"""Keeping work on a large value off the event loop, so that other calls go on meanwhile."""

from collections.abc import Callable
from typing import Any, TypeVar

from signoff_connectors.background import in_thread
from signoff_connectors.pieces import is_large, taking_turns

T = TypeVar("T")


async def offload(value: Any, work: Callable[[], T], *, blocks: bool = False) -> T:
    """Run `work` on a thread if it `blocks` or `value` is large. Otherwise that only adds delay."""
    if is_large(value):
        return await in_thread(taking_turns()(work))
    return await in_thread(work) if blocks else work()
