"""Resources and prompts at the door. It offers them only if a server's settings do."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ResourceUpdated,
    ServerEvent,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from signoff.door import translate
from signoff.door.caller import Caller, Request
from signoff.door.menu import Menu
from signoff.door.questions import Params, Questions
from signoff.guard import Guard
from signoff.server.tracing import traced
from signoff_connectors.contract import Json, ToolCall, ToolOutcome
from signoff_connectors.errors import SignoffError
from signoff_connectors.mcp.connector import mcp_servers
from signoff_connectors.mcp.readers import KINDS, RESOURCE_NOT_FOUND, Kind

UNCACHED = {"ttlMs": 0, "cacheScope": "private"}

_MOST_WATCHES = 256
_CHANGES: dict[Kind, ServerEvent] = {
    "resources": ResourcesListChanged(),
    "prompts": PromptsListChanged(),
}


class Readings:
    """The handlers of `resources/*`, `prompts/*` and `completion/complete`."""

    def __init__(
        self, guard: Guard, caller_of: Callable[[Request], Caller], menu: Menu, questions: Questions
    ) -> None:
        self._guard, self._caller_of = guard, caller_of
        self._servers = mcp_servers(guard.connectors)
        self._menu, self._questions = menu, questions
        self._revisions = {kind: self._revision(kind) for kind in self._kinds}
        self._watches: dict[str | None, dict[str, Callable[[], object]]] = {}
        """What stops each subscription of an older client, by its session and URI."""
        self._sending: set[asyncio.Future[None]] = set()

    def add_to(self, server: Server[Any]) -> None:
        """Register the handlers, which is also what the server then says that it can do."""
        add, page = server.add_request_handler, types.PaginatedRequestParams
        if "resources" in self._kinds:
            add("resources/list", page, self._list_resources)
            add("resources/templates/list", page, self._list_templates)
            add("resources/read", types.ReadResourceRequestParams, self._read)
            add("resources/subscribe", types.SubscribeRequestParams, self._subscribe)
            add("resources/unsubscribe", types.UnsubscribeRequestParams, self._unsubscribe)
            add("subscriptions/listen", types.SubscriptionsListenRequestParams, self._listen)
        if "prompts" in self._kinds:
            add("prompts/list", page, self._list_prompts)
            add("prompts/get", types.GetPromptRequestParams, self._get)
        if self._kinds:
            add("completion/complete", types.CompleteRequestParams, self._complete)

    async def look_for_changes(self) -> None:
        """Tell listening clients of the lists that servers have said are changed."""
        for kind, before in self._revisions.items():
            if (now := self._revision(kind)) != before:
                self._revisions[kind] = now
                await self._menu.changes.publish(_CHANGES[kind])

    @contextmanager
    def session(self, request: Request) -> Iterator[None]:
        """For as long as an older client's session, with which its subscriptions end."""
        session = self._caller_of(request).session
        try:
            yield
        finally:
            for stop in self._watches.pop(session, {}).values():
                stop()

    @property
    def _kinds(self) -> list[Kind]:
        return [k for k in KINDS if any(getattr(s.server, k) for s in self._servers)]

    def _revision(self, kind: Kind) -> int:
        return sum(server.list_revisions[kind] for server in self._servers)

    async def _list_resources(self, request: Request, _: object) -> Json:
        listed = await self._guard.resources.list(self._caller_of(request).ctx)
        return {"resources": listed, **UNCACHED, "resultType": "complete"}

    async def _list_templates(self, request: Request, _: object) -> Json:
        listed = await self._guard.resources.templates(self._caller_of(request).ctx)
        return {"resourceTemplates": listed, **UNCACHED, "resultType": "complete"}

    async def _list_prompts(self, request: Request, _: object) -> Json:
        listed = await self._guard.prompts.list(self._caller_of(request).ctx)
        return {"prompts": listed, **UNCACHED, "resultType": "complete"}

    async def _complete(self, request: Request, params: types.CompleteRequestParams) -> Json:
        owner = self._guard.prompts if params.ref.type == "ref/prompt" else self._guard.resources
        asked = params.model_dump(by_alias=True, exclude_none=True, exclude={"meta"})
        completion = await owner.complete(asked, self._caller_of(request).ctx)
        return {"completion": completion, "resultType": "complete"}

    async def _read(self, request: Request, params: types.ReadResourceRequestParams) -> Any:
        to_call = partial(self._guard.resources.to_call, params.uri)
        answer = await self._answer(request, params, to_call, {"uri": params.uri})
        return answer | UNCACHED if isinstance(answer, dict) else answer

    async def _get(self, request: Request, params: types.GetPromptRequestParams) -> Any:
        to_call = partial(self._guard.prompts.to_call, params.name, params.arguments)
        return await self._answer(request, params, to_call, {})

    async def _answer(
        self,
        request: Request,
        params: Params,
        to_call: Callable[..., Awaitable[ToolCall]],
        data: Json,
    ) -> Json | types.InputRequiredResult:
        caller, hold = self._caller_of(request), self._guard.settings.door.hold.total_seconds()

        async def work() -> ToolOutcome:
            try:
                call = await to_call(caller.ctx)
            except SignoffError as error:
                code = "resource-not-found" if data else "invalid-arguments"
                return ToolOutcome.failure(code, str(error))
            wait = hold if caller.console_is_served else 0
            return await traced(call.tool, "mcp", self._guard.call(call, caller.ctx, wait=wait))

        outcome = await self._questions.relay(request, params, caller.ctx, work)
        if isinstance(outcome, types.InputRequiredResult):
            return outcome
        if outcome.status != "ok":
            raise _error(outcome, request, caller, data)
        return {**outcome.output, "resultType": "complete"}

    async def _subscribe(self, request: Request, params: types.SubscribeRequestParams) -> Json:
        watches = self._watches.setdefault(self._caller_of(request).session, {})
        if params.uri not in watches:
            tell = partial(request.session.send_resource_updated, params.uri)
            stop = await self._watch(request, params.uri, tell, len(watches))
            if watches.setdefault(params.uri, stop) is not stop:
                stop()
        return {}

    async def _unsubscribe(self, request: Request, params: types.UnsubscribeRequestParams) -> Json:
        if stop := self._watches.get(self._caller_of(request).session, {}).pop(params.uri, None):
            stop()
        return {}

    async def _listen(
        self, request: Request, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        with ExitStack() as watches:
            for count, uri in enumerate(params.notifications.resource_subscriptions or ()):
                tell = partial(self._menu.changes.publish, ResourceUpdated(uri))
                watches.callback(await self._watch(request, uri, tell, count))
            return await self._menu.listen(request, params)

    async def _watch(
        self, request: Request, uri: str, tell: Callable[[], Awaitable[None]], others: int
    ) -> Callable[[], object]:
        def on_update() -> None:
            self._sending.add(sending := asyncio.ensure_future(tell()))
            sending.add_done_callback(self._sending.discard)

        if others >= _MOST_WATCHES:
            raise MCPError(types.INVALID_PARAMS, f"The limit is {_MOST_WATCHES} subscriptions")
        try:
            return await self._guard.resources.watch(uri, self._caller_of(request).ctx, on_update)
        except SignoffError as error:
            raise MCPError(types.INVALID_PARAMS, str(error), {"uri": uri}) from None


def _error(outcome: ToolOutcome, request: Request, caller: Caller, data: Json) -> MCPError:
    """These requests have no result that says no, so a block is an error of the protocol."""
    if outcome.error and outcome.output:
        return MCPError.from_error_data(types.ErrorData.model_validate(outcome.output["error"]))
    code, text = types.INTERNAL_ERROR, outcome.to_text()
    if outcome.status == "pending-approval":
        text += f" A person decides it {caller.where(outcome.approval_id)}\nThen ask again."
    if outcome.error is None:
        code = types.INVALID_REQUEST
    elif outcome.error.code in ("resource-not-found", "invalid-arguments", "unknown-tool"):
        is_old = request.protocol_version not in MODERN_PROTOCOL_VERSIONS
        code, text = types.INVALID_PARAMS, outcome.error.message
        if is_old and outcome.error.code == "resource-not-found":
            code = RESOURCE_NOT_FOUND
    return MCPError(code, text, data | {translate.OUTCOME_KEY: outcome.to_json()})
