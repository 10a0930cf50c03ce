"""The MCP server that both transports run. It translates and waits, and decides nothing."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import nullcontext, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from signoff.base import clock
from signoff.door import translate
from signoff.door.caller import Caller, Request
from signoff.door.handshake import Handshake
from signoff.door.menu import Menu
from signoff.door.open_request import OpenRequest
from signoff.door.questions import Questions
from signoff.door.readings import UNCACHED, Readings
from signoff.door.retries import Asked, Retries
from signoff.door.sessions import in_session
from signoff.guard import Guard
from signoff.model.refusal import Refusal
from signoff.server.tracing import traced
from signoff.store import StoreUnavailable
from signoff_connectors.connector import on_progress
from signoff_connectors.contract import Json, ToolCall, ToolOutcome
from signoff_connectors.outputs import is_mcp_result

Answer = Json | types.InputRequiredResult | types.ErrorData

UPKEEP_SECONDS = 0.25

_DRAIN_TICK = 0.02
_INSTRUCTIONS = (
    "These tools pass through signoff, which may block a call or hold it for a person's approval."
    " When a call is pending, say where it is decided, and later repeat the call unchanged."
    " Never approve a call yourself, and do not work around a block."
)
_LEFT = ToolOutcome.failure("interrupted", "The connection was lost. Repeat the call.")


class _Server(Server[Any]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        changes = NotificationOptions(
            prompts_changed=True, resources_changed=True, tools_changed=True
        )
        return super().create_initialization_options(changes)


class Door:
    """An MCP server whose tools are the guard's."""

    def __init__(
        self, guard: Guard, caller_of: Callable[[Request], Caller], is_closing: Callable[[], bool]
    ) -> None:
        self._guard, self._caller_of, self._is_closing = guard, caller_of, is_closing
        self._menu, self._retries = Menu(guard), Retries(guard)
        self._questions = Questions()
        self._readings = Readings(guard, caller_of, self._menu, self._questions)
        self._open_requests = 0
        self.server = server = _Server(
            "signoff",
            version=version("signoff"),
            instructions=_INSTRUCTIONS,
            get_tool_input_schema=self._menu.input_schema,
            on_subscriptions_listen=self._menu.listen,
        )
        # The library's spans would name whatever a client wrote. Ours are made by `traced`.
        server.middleware[:] = [Handshake(guard, caller_of), translate.deliver]
        self._readings.add_to(server)
        server.add_request_handler("tools/list", types.PaginatedRequestParams, self._list_tools)
        server.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        server.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._follow_session
        )
        server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancelled
        )

    async def keep_up(self) -> None:
        """To be called every `UPKEEP_SECONDS`."""
        self._retries.forget_old_answers()
        if self._is_closing():
            self._menu.listen.close()
        else:
            await self._readings.look_for_changes()
            await self._menu.look_for_changes()

    async def drain(self) -> None:
        """Once closing, wait for the calls under way, those whose clients have left included."""
        settings = self._guard.settings
        with anyio.move_on_after((settings.call_timeout + settings.lease).total_seconds()):
            await asyncio.sleep(_DRAIN_TICK)  # The last messages may be on their way to a handler.
            while self._open_requests or self._guard.internals.has_detached_calls:
                await asyncio.sleep(_DRAIN_TICK)
            await self._retries.settle()

    async def _follow_session(self, request: Request, _: types.NotificationParams) -> None:
        with self._readings.session(request):
            await self._menu.announce(request)

    async def _list_tools(self, request: Request, _: types.PaginatedRequestParams) -> Json:
        self._open_requests += 1
        try:
            tools = await self._menu.tools(self._caller_of(request).ctx)
        finally:
            self._open_requests -= 1
        return {"tools": tools, **UNCACHED, "resultType": "complete"}

    async def _call_tool(self, request: Request, params: types.CallToolRequestParams) -> Answer:
        caller = self._caller_of(request)
        tool = await self._menu.full_name(params.name, caller.ctx)
        ctx = await in_session(self._guard, caller.ctx, request.meta)
        asked = Asked(ToolCall(tool=tool, args=params.arguments or {}), ctx, clock.now())
        answer: Answer | None = None
        self._open_requests += 1
        try:
            with caller.departure or nullcontext():
                work = partial(self._answer, request, params, caller, asked)
                answer = await self._questions.relay(request, params, caller.ctx, work)
        finally:
            self._open_requests -= 1
            # On stdio, a client that has closed the door may never read the answer.
            if answer is None or (self._is_closing() and caller.departure is None):
                self._retries.put_back(asked)
            else:
                self._retries.answered(_key(caller, request.request_id), asked)
        if isinstance(answer, types.ErrorData):
            raise MCPError.from_error_data(answer)
        return _complete(answer or translate.stopped_result(_LEFT))

    async def _cancelled(self, request: Request, params: types.CancelledNotificationParams) -> None:
        self._retries.cancelled(_key(self._caller_of(request), params.request_id))

    async def _answer(
        self, request: Request, params: types.CallToolRequestParams, caller: Caller, asked: Asked
    ) -> Answer:
        hold = OpenRequest(self._guard, request, caller, self._is_closing)
        wants_progress = request.meta is not None and "progress_token" in request.meta
        await self._retries.settle()
        with on_progress(hold.report_for_tool) if wants_progress else nullcontext():
            outcome = await traced(asked.call.tool, "mcp", self._guard.call(asked.call, asked.ctx))
            if outcome.status == "pending-approval":
                held = await hold.see_through(outcome, params)
                if isinstance(held, types.InputRequiredResult):
                    return held
                outcome = held
        if outcome.status == "pending-approval":
            return translate.pending_result(outcome, caller)
        if isinstance(outcome.output, dict) and await self._speaks_mcp(asked):
            if is_mcp_result(outcome.output):
                is_modern = request.protocol_version in MODERN_PROTOCOL_VERSIONS
                return translate.upstream_result(outcome, is_modern=is_modern)
            if outcome.error and "error" in outcome.output:
                return types.ErrorData.model_validate(outcome.output["error"])
        if outcome.status != "ok":
            return translate.stopped_result(outcome)
        return translate.output_result(outcome)

    async def _speaks_mcp(self, asked: Asked) -> bool:
        # The tool has run, so nothing here may cost the client its result.
        with suppress(Refusal, StoreUnavailable):
            tool = await self._guard.internals.descriptor(asked.call.tool, asked.ctx)
            return tool is not None and tool.origin == "mcp"
        return False


def _key(caller: Caller, request_id: types.RequestId | None) -> Hashable:
    return caller.session, request_id


def _complete(answer: Answer) -> Answer:
    return {**answer, "resultType": "complete"} if isinstance(answer, dict) else answer
