"""Holding an agent's parked call until a person decides, the time is up, or Ctrl-C is pressed."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

from signoff.model.approvals import Claim
from signoff_connectors.contract import ToolOutcome
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

Step = TypeVar("Step", ToolOutcome, Claim | ToolOutcome)

_POLL_SECONDS = 0.1


async def held(attempt: Callable[..., Awaitable[Step]], seconds: float) -> Step:
    """Make an `attempt(wait=…)`. If its call is parked, say so, since the agent would look hung."""
    earlier, step = _interruption(), await attempt(wait=0)
    if not (seconds and isinstance(step, ToolOutcome) and step.status == "pending-approval"):
        return step
    decide = f"signoff approvals show {step.approval_id}"
    log.warning("call waits for a person", see=decide, for_seconds=seconds)
    try:
        async with asyncio.timeout(None) as hold:
            watching = asyncio.create_task(_end_when_interrupted(hold, earlier))
            try:
                step = await attempt(wait=seconds)
            finally:
                watching.cancel()
    except TimeoutError:
        if not hold.expired():
            raise
    if isinstance(step, ToolOutcome) and step.status == "pending-approval":
        log.warning("call still waits, and is no longer held", see=decide)
    return step


async def _end_when_interrupted(hold: asyncio.Timeout, earlier: BaseException | None) -> None:
    """Only the main thread is interrupted, and a framework then waits for its other threads."""
    if threading.current_thread() is not threading.main_thread():
        while _interruption() in (None, earlier):
            await asyncio.sleep(_POLL_SECONDS)
        hold.reschedule(0)


def _interruption() -> BaseException | None:
    """What the main thread is ending the program for, if it is."""
    found = sys._current_exceptions().get(threading.main_thread().ident or 0)
    error = found[1] if isinstance(found, tuple) else found  # A tuple in Python 3.11.
    return error if isinstance(error, KeyboardInterrupt | SystemExit) else None
