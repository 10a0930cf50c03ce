"""Keeping a request open while its call is parked, and inviting its user to the approval."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from mcp import MCPError, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from signoff.door.caller import Caller, Request
from signoff.guard import Guard
from signoff_connectors.contract import ToolOutcome

_TICK = 0.25
_PROGRESS_SECONDS = 2
_INVITATION = "approval"


class OpenRequest:
    """An unanswered MCP request. Make it on arrival, when the client's own timer starts."""

    def __init__(
        self, guard: Guard, request: Request, caller: Caller, is_closing: Callable[[], bool]
    ) -> None:
        self._guard, self._request, self._caller = guard, request, caller
        self._is_closing = is_closing
        self._deadline = time.monotonic() + guard.settings.door.hold.total_seconds()
        self._reports, self._reported_at = 0, -math.inf

    async def report_for_tool(self, done: float, total: float | None, message: str | None) -> None:
        """A request's progress must rise, so the tool's counts on from the hold's."""
        total = None if total is None else total + self._reports
        await self._request.session.report_progress(done + self._reports, total, message)

    async def see_through(
        self, parked: ToolOutcome, params: types.CallToolRequestParams
    ) -> ToolOutcome | types.InputRequiredResult:
        """Wait for a parked call's outcome, inviting the user to its approval where possible."""
        assert parked.approval_id, "a parked call has an approval"
        id = parked.approval_id
        if not self._may_invite() or parked.cause == "frozen":
            return await self._wait(id, parked)
        message = f"{params.name} is waiting for approval. Open it to see or decide it."
        if self._request.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await self._wait_while_inviting(id, parked, message)
        # Such a client cannot be asked within a request. It asks its user and repeats the call.
        answer = (params.input_responses or {}).get(_INVITATION)
        if answer is None:
            asking = types.ElicitRequestURLParams(message=message, url=self._caller.link(id))
            invitation = types.ElicitRequest(params=asking)
            return types.InputRequiredResult(input_requests={_INVITATION: invitation})
        return await self._wait(id, parked) if getattr(answer, "action", "") == "accept" else parked

    def _may_invite(self) -> bool:
        capabilities = self._request.session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        return self._caller.console_is_served and modes is not None and modes.url is not None

    async def _wait_while_inviting(self, id: str, parked: ToolOutcome, message: str) -> ToolOutcome:
        session, request_id = self._request.session, self._request.request_id

        async def invite() -> None:
            # A client that fails to ask its user is no reason to stop waiting.
            with suppress(MCPError, ValidationError):
                answer = await session.elicit_url(message, self._caller.link(id), id, request_id)
                if answer.action != "accept":
                    self._deadline = 0

        invitation = asyncio.create_task(invite())
        try:
            outcome = await self._wait(id, parked)
        finally:
            invitation.cancel()
        if outcome.status != "pending-approval":
            await session.send_elicit_complete(id, request_id)
        return outcome

    async def _wait(self, id: str, outcome: ToolOutcome) -> ToolOutcome:
        """Outside the guard, so that a client which leaves has nothing left waiting for it."""

        async def goes_on() -> bool:
            await self._report(id)
            return time.monotonic() < self._deadline and not self._is_closing()

        while await self._guard.internals.until_decided(id, self._deadline, goes_on, _TICK):
            outcome = await self._guard.resume(id)
            if outcome.status != "pending-approval":
                break
            id = outcome.approval_id or id  # An amended call waits under an id of its own.
            if outcome.cause == "frozen":
                await asyncio.sleep(_TICK)
        return outcome

    async def _report(self, id: str) -> None:
        if time.monotonic() - self._reported_at >= _PROGRESS_SECONDS:
            message = f"Waiting for approval {id}, {self._caller.where(id)}"
            await self._request.session.report_progress(self._reports, None, message)
            self._reports, self._reported_at = self._reports + 1, time.monotonic()
