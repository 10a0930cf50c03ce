"""Keeping work on a large value off the event loop, so that other calls go on meanwhile."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from signoff_connectors.background import in_thread
from signoff_connectors.pieces import is_large, taking_turns

T = TypeVar("T")


async def offload(value: Any, work: Callable[..., T], *args: Any, blocks: bool = False) -> T:
    """Call `work` on a thread if it `blocks` or `value` is large. Otherwise that is slower."""
    if value and is_large(value):
        return await in_thread(taking_turns()(partial(work, *args)))
    return await in_thread(partial(work, *args)) if blocks else work(*args)
