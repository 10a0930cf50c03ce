"""A server's resources and prompts: listing, reading and watching them. For the session loop."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import Any, Literal

from mcp import Client, MCPError, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from signoff_connectors.contract import Json, ToolOutcome
from signoff_connectors.errors import NotExecuted
from signoff_connectors.mcp.pages import every_page
from signoff_connectors.mcp.readers import RESOURCE_NOT_FOUND, Kind
from signoff_connectors.mcp.session import Session
from signoff_connectors.mcp.translate import error_outcome, result_outcome

Listed = Literal["resources", "resource_templates", "prompts"]

_REWATCH_SECONDS = 5
_OF_THE_EXCHANGE = {"result_type", "ttl_ms", "cache_scope"}


async def list_all(session: Session, listed: Listed) -> list[Json]:
    """Every page of one of the server's lists, in MCP's form. Raises `SignoffError`."""
    if ("prompts" if listed == "prompts" else "resources") not in session.offers:
        return []
    try:
        return list(map(_dump, await session.request(partial(every_page, listed=listed))))
    except MCPError as error:
        raise NotExecuted(f"It could not list its {listed}: {error}") from None


async def complete(session: Session, params: Json) -> Json:
    """The server's suggestions for an argument. It has none if it cannot make any."""
    request = types.CompleteRequest.model_validate({"params": params})
    if session.client.server_capabilities.completions is not None:
        with suppress(MCPError):
            answer = await session.request(
                lambda client: client.session.send_request(request, types.CompleteResult)
            )
            return _dump(answer.completion)
    return {"values": []}


async def read(session: Session, kind: Kind, args: Json) -> ToolOutcome:
    """Read a resource or get a prompt. Raises `NotExecuted` if nothing was sent."""

    async def send(client: Client, **answers: Any) -> Any:
        method = client.session.read_resource if kind == "resources" else client.session.get_prompt
        return await method(**args, **answers, allow_input_required=True)

    try:
        result = await session.request(send)
    except ConnectionClosedError:
        return ToolOutcome.failure("server-error", "The MCP server stopped before it answered.")
    except ValidationError:
        return ToolOutcome.failure("server-error", "The server's answer is not valid MCP.")
    except MCPError as error:
        if error.code not in (RESOURCE_NOT_FOUND, types.INVALID_PARAMS):
            return error_outcome(error, str(error))
        code = "resource-not-found" if kind == "resources" else "invalid-arguments"
        return ToolOutcome.failure(code, str(error))
    if isinstance(result, types.InputRequiredResult):
        return result_outcome(result)
    return ToolOutcome.success(_dump(result))


def _dump(value: Any) -> Json:
    dumped: Json = value.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude=_OF_THE_EXCHANGE
    )
    return dumped


async def watch(
    lend: Callable[[], AbstractAsyncContextManager[Session]],
    uri: str,
    on_update: Callable[[], None],
    begun: asyncio.Event,
) -> None:
    """Report each change to a resource until cancelled, across the server's restarts."""
    while True:
        with suppress(NotExecuted, MCPError, SubscriptionLost):
            async with lend() as session:
                await _watch_in(session, uri, on_update, begun)
        begun.set()
        await asyncio.sleep(_REWATCH_SECONDS)


async def _watch_in(
    session: Session, uri: str, on_update: Callable[[], None], begun: asyncio.Event
) -> None:
    client = session.client
    resources = client.server_capabilities.resources
    if not (resources and resources.subscribe):
        begun.set()
        await asyncio.wait([session.ended])
    elif client.protocol_version in MODERN_PROTOCOL_VERSIONS:
        async with client.listen(resource_subscriptions=[uri]) as updates:
            begun.set()
            async for _ in updates:
                on_update()
    else:
        session.watchers.append((uri, on_update))
        try:
            request = types.SubscribeRequest(params=types.SubscribeRequestParams(uri=uri))
            await client.session.send_request(request, types.EmptyResult)
            begun.set()
            await asyncio.wait([session.ended])
        finally:
            session.watchers.remove((uri, on_update))
            if session.usable and uri not in dict(session.watchers):
                ending = types.UnsubscribeRequest(params=types.UnsubscribeRequestParams(uri=uri))
                with suppress(MCPError):
                    await client.session.send_request(ending, types.EmptyResult, 1)
