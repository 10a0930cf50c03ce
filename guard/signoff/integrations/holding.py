"""Holding an agent's parked call until a person decides, the time is up, or Ctrl-C is pressed."""

import sys
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from signoff.model.approvals import Claim
from signoff_connectors.contract import ToolOutcome
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

Step = TypeVar("Step", ToolOutcome, Claim | ToolOutcome)

_SECONDS_AT_A_TIME = 1


async def held(attempt: Callable[..., Awaitable[Step]], seconds: float) -> Step:
    """Make an `attempt(wait=…)`. If its call is parked, say so, since the agent would look hung.

    Only the main thread is interrupted, and a framework then waits for its others. So those look
    for Ctrl-C between short attempts. Cancelling a long one could cut an approved tool off.
    """
    deadline, step = time.monotonic() + seconds, await attempt(wait=0)
    if not (seconds and (id := _parked_as(step))):
        return step
    see = f"signoff approvals show {id}"
    log.warning("call waits for a person", see=see, for_seconds=seconds)
    is_main = threading.current_thread() is threading.main_thread()
    while (left := deadline - time.monotonic()) > 0 and not _is_interrupted():
        later = await attempt(wait=left if is_main else min(left, _SECONDS_AT_A_TIME))
        if _is_unanswered(later):
            break
        if not _parked_as(step := later):
            return step
    log.warning("call is no longer held, and the run pauses", see=see)
    return step


def _parked_as(step: Claim | ToolOutcome) -> str | None:
    if isinstance(step, ToolOutcome) and step.status == "pending-approval":
        return step.approval_id
    return None


def _is_unanswered(step: Claim | ToolOutcome) -> bool:
    error = step.error if isinstance(step, ToolOutcome) else None
    return error is not None and error.code == "service-unavailable"


def _is_interrupted() -> bool:
    """Whether the main thread is unwinding after Ctrl-C, or has ended with it."""
    found = sys._current_exceptions().get(threading.main_thread().ident or 0)
    handled = found[1] if isinstance(found, tuple) else found  # A tuple in Python 3.11.
    # At an interactive prompt, an uncaught exception ends nothing.
    uncaught = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    return any(isinstance(error, KeyboardInterrupt) for error in (handled, uncaught))
