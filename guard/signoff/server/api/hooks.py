"""What a coding agent's hooks use, through the resident guard on its machine. It is not public."""

import asyncio
from typing import Annotated

from fastapi import Query, Request

from signoff.hooks.calls import VENUE, HookedCalls
from signoff.hooks.events import Held, HookAnswer, HookEvent
from signoff.server.access import Caller, TheGuard
from signoff.server.api.router import Router
from signoff.server.service import require_not_draining, service_of
from signoff.server.waiting import see_through
from signoff.server.wire import Unavailable
from signoff_connectors.errors import NotFound

router = Router(include_in_schema=False)

# Only a call that another replica has just started can take this long.
_PATIENCE = 20


@router.post("/hooks")
async def answer_hook(request: Request, who: Caller, body: HookEvent) -> HookAnswer:
    """Judge a coding agent's call, or record what came of one."""
    require_not_draining(request)
    who.require_may_call_as(body.agent)
    # The paths are another machine's, so nothing may be looked up on this one.
    place = body.place.model_copy(update={"found": body.place.found or {}})
    work = _calls(request).answer(body.model_copy(update={"place": place}), who.principal)
    try:
        return await see_through(request, asyncio.wait_for(work, _PATIENCE))
    except TimeoutError:
        raise Unavailable("The call could not be judged in time. Repeat it") from None


@router.post("/hooks/{id}/hold")
async def hold_hook(
    request: Request,
    who: Caller,
    guard: TheGuard,
    id: str,
    wait: Annotated[float, Query(ge=0, le=5)] = 0,
) -> Held:
    """Wait for the decision on a hook's parked call."""
    record = await guard.internals.stored_call(id)
    if not (record and who.made(record.ctx) and record.ctx.venue == VENUE):
        raise NotFound(f"You have no call {id}")
    return await _calls(request).hold(id, wait)


def _calls(request: Request) -> HookedCalls:
    state = request.app.state
    if not hasattr(state, "hooked_calls"):
        state.hooked_calls = HookedCalls(service_of(request).guard)
    calls: HookedCalls = state.hooked_calls
    return calls
