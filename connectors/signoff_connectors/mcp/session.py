"""One connection to a server, from its start to its end. It is never reopened."""

import asyncio
import contextvars
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, cast

import anyio
from mcp import Client, MCPError, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.subscriptions import event_to_notification
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from signoff_connectors.connector import ProgressHandler
from signoff_connectors.contract import Json, ToolDescriptor, ToolOutcome
from signoff_connectors.durations import format_duration
from signoff_connectors.errors import NotExecuted
from signoff_connectors.mcp.audience import Audience
from signoff_connectors.mcp.endpoint import Endpoint
from signoff_connectors.mcp.identity import Identity, SignInRequired
from signoff_connectors.mcp.link import Delivery, Link, Streams, WatchedReader, current_delivery
from signoff_connectors.mcp.pages import every_page
from signoff_connectors.mcp.process import process_transport
from signoff_connectors.mcp.questions import Questions
from signoff_connectors.mcp.readers import KINDS, Kind
from signoff_connectors.mcp.remote import remote_transport
from signoff_connectors.mcp.request_meta import with_meta
from signoff_connectors.mcp.tolerance import Tolerance
from signoff_connectors.mcp.translate import (
    failure_outcome,
    result_outcome,
    start_failure,
    to_descriptors,
    was_rejected,
)

Tools = dict[str, ToolDescriptor]
"""By raw name."""

_MOST_LISTINGS = 3
_RELISTEN_SECONDS = 5
_SOUND_AFTER_SECONDS = 30
# How a server that speaks only SSE answers a POST to its stream's URL.
_MAYBE_SSE = (400, 404, 405)
_GONE = (404, 410)


class SessionExpired(NotExecuted):
    """The server has forgotten the session, so it did not take the request."""


class Session:
    """A connection that starts when it is made.

    One task opens and closes the client, as the MCP library requires.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        identity: Identity,
        audience: Audience,
        *,
        on_listed: Callable[[Tools, Tools], None],
        on_change: Callable[[], None],
        on_list_change: Callable[[Kind], None],
    ) -> None:
        self.tools: Tools = {}
        self._renamings: list[str] = []
        self.questions = Questions(audience)
        self._tolerance = Tolerance()
        self.watchers: list[tuple[str, Callable[[], None]]] = []
        """Who is told when a server of the older protocol announces a change to a resource."""
        self.unusable_since = math.inf
        self._opened_at = time.monotonic()
        self._has_answered = False
        self._what_happened = "stopped"
        self._endpoint = endpoint
        self._headers = {**endpoint.server.headers, **dict(identity.headers)}
        self._auth = identity.auth() if identity.auth else None
        self._on_list_change = on_list_change
        self._on_listed = on_listed
        self._on_change = on_change
        self._link = Link(self._lose)
        self._client: Client | None = None
        self._speaks_sse = endpoint.server.transport == "sse"
        self._calls = 0
        self._settled = asyncio.Event()
        self._refresh: asyncio.Task[None] | None = None
        self._lifetime = anyio.CancelScope()
        self.ended = asyncio.create_task(self._run(), context=contextvars.Context())

    @property
    def usable(self) -> bool:
        """Whether the session is starting or takes calls."""
        return self.unusable_since == math.inf

    @property
    def has_started(self) -> bool:
        """Whether the server has completed the handshake and listed its tools."""
        return self._client is not None

    @property
    def was_sound(self) -> bool:
        """Whether it answered a call or stayed up a while, so that its end is no crash loop."""
        lasted = self.unusable_since - self._opened_at > _SOUND_AFTER_SECONDS
        return self._has_answered or (self.has_started and lasted)

    @property
    def faults(self) -> list[str]:
        """What was wrong with the server's handshake and lists."""
        return [*self._tolerance.faults, *self._renamings]

    @property
    def client(self) -> Client:
        """The library's client, once the session has started."""
        assert self._client
        return self._client

    @property
    def offers(self) -> list[Kind]:
        """Which of resources and prompts the server has, and its settings let through."""
        sources = self._endpoint.server, self.client.server_capabilities
        return [kind for kind in KINDS if all(getattr(each, kind) for each in sources)]

    def failure(self, then: str = "") -> NotExecuted:
        """Why the session is not usable."""
        message, challenge = self._explain(self._what_happened) + then, self._link.challenge
        return NotExecuted(message) if challenge is None else SignInRequired(message, challenge)

    async def settle(self) -> None:
        """Wait until the start has succeeded or failed."""
        await self._settled.wait()

    async def confirm_tools(self) -> None:
        """Make sure that `tools` is current. A session that cannot tell stops being usable."""
        # A server learns only at the start what it may ask. Until a call, it has nothing to lose.
        if self.questions.is_outdated and not (self._has_answered or self._calls):
            self.close()
        if self._client and self.usable and not self._refresh and not self._is_current():
            self._refresh = asyncio.create_task(self._relist(self._client))
        if self._refresh:
            await asyncio.shield(self._refresh)

    async def call(self, tool: str, args: Json, progress: ProgressHandler | None) -> ToolOutcome:
        """Call a tool by its raw name, once. Raises `NotExecuted` if nothing was sent."""

        async def send(client: Client, **answers: Any) -> Any:
            # Not `Client.call_tool`, which sends some calls a second time.
            return await client.session.call_tool(
                tool,
                args,
                progress_callback=cast(ProgressFnT | None, progress),
                allow_input_required=True,
                **answers,
            )

        delivery = Delivery()
        try:
            result = await self.request(send, delivery)
        except NotExecuted:
            raise
        except Exception as error:
            return failure_outcome(error, delivery, self._endpoint.name)
        self._has_answered = True
        return result_outcome(result)

    async def request(
        self, send: Callable[..., Awaitable[Any]], delivery: Delivery | None = None
    ) -> Any:
        """Await `send(client)`, and answer what the server asks on the way.

        Raises `NotExecuted` if the request was never taken in, or else the library's error.
        """
        delivery = delivery or Delivery()
        token = current_delivery.set(delivery)
        self._calls += 1
        try:
            return await self.questions.see_through(partial(send, self.client))
        except asyncio.CancelledError:
            # The server may be hung. If it cannot list its tools either, it is replaced.
            self._link.stale = True
            raise
        except Exception as error:
            has_own_header = "authorization" in self._headers
            if delivery.challenge is not None and not has_own_header:
                raise SignInRequired(self._explain("wants a sign-in"), delivery.challenge) from None
            if delivery.unsent:
                raise NotExecuted(self._explain("cannot be reached")) from None
            if await self._has_expired(error, delivery):
                self._has_answered = True
                self._stop_taking_calls()
                raise SessionExpired(self._explain("has ended its session")) from None
            raise
        finally:
            current_delivery.reset(token)
            self._calls -= 1
            if not self.usable:
                self._retire()

    async def _has_expired(self, error: Exception, delivery: Delivery) -> bool:
        if not (delivery.names_session and isinstance(error, MCPError)):
            return False
        if delivery.status in _GONE or (self._speaks_sse and delivery.status == 400):
            return True
        # Many servers say so by a 400 or in words. A tool could too, but not to a mere listing.
        if delivery.status == 400 or (delivery.replied and "session" in error.message.lower()):
            current_delivery.set(None)
            with suppress(Exception), anyio.move_on_after(_RELISTEN_SECONDS):
                try:
                    await self.client.list_tools()
                except MCPError as again:
                    return (again.code, again.message) == (error.code, error.message)
        return False

    def close(self) -> None:
        """End the session now, even with calls under way."""
        self._stop_taking_calls()
        self._lifetime.cancel()

    def _retire(self) -> None:
        """Close once the calls under way have ended."""
        self._stop_taking_calls()
        if not self._calls:
            self.close()

    def _stop_taking_calls(self) -> None:
        self.unusable_since = min(self.unusable_since, time.monotonic())

    def _lose(self) -> None:
        # A failed start ends by itself and may go on to try SSE, which alone would hang.
        if self._client or self._speaks_sse:
            if self._client and self.usable:
                self._on_change()
            self.close()

    def _is_current(self) -> bool:
        return self._link.watched and not self._link.stale

    def _explain(self, what: str) -> str:
        text = f'The MCP server "{self._endpoint.name}" {what.rstrip(".")}.'
        return f"{text} {self._link.trouble}" if self._link.trouble else text

    async def _run(self) -> None:
        timeout = self._endpoint.server.start_timeout
        self._lifetime.deadline = anyio.current_time() + timeout.total_seconds()
        cause = ""
        try:
            with self._lifetime:
                await self._connect()
            if anyio.current_time() >= self._lifetime.deadline:
                cause = f'no answer came within {format_duration(timeout)} ("startTimeout")'
        except Exception as error:
            # Over HTTP the transport's own account says it better, and never quotes the URL.
            cause = "" if self._endpoint.server.url and self._link.trouble else start_failure(error)
        finally:
            self._stop_taking_calls()
            if not self._client:
                self._what_happened = f"is unavailable: {cause}".removesuffix(": ")
            self._settled.set()

    async def _connect(self) -> None:
        server = self._endpoint.server
        # Some local servers exit, or fall silent, unless `initialize` is the first thing they hear.
        probe = server.transport == "http"
        try:
            await self._serve(probe=probe)
        except Exception as error:
            if self._client:
                raise
            self._speaks_sse = probe and not server.type and self._link.status in _MAYBE_SSE
            if not self._speaks_sse and (server.url or not was_rejected(error)):
                raise
            self._link.trouble = None
            await self._serve(probe=not server.url)

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Streams]:
        if url := self._endpoint.server.url:
            transport = remote_transport(
                url, self._headers, self._auth, self._link, sse=self._speaks_sse
            )
        else:
            transport = process_transport(self._endpoint, self._link)
        async with transport as (incoming, outgoing):
            yield WatchedReader(incoming, self._link), outgoing

    async def _serve(self, *, probe: bool) -> None:
        """With `probe`, offer the 2026 protocol before the older handshake."""
        async with Client(
            self._transport(),
            mode="auto" if probe else "legacy",
            message_handler=self._notice,
            cache=None,
            middleware=[self._exchange],
            # A result that breaks its schema must still reach the caller: the tool has run.
            validate_tool_results=False,
            **self.questions.client_options(),
        ) as client:
            await self._list(client)
            self._client = client
            self._lifetime.deadline = math.inf
            self._settled.set()
            if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                await self._listen(client)
            await anyio.sleep_forever()

    async def _exchange(self, message: Any, call_next: Any) -> Json:
        """One middleware for both, since the library copies a message again for each."""
        return await self._tolerance(with_meta(message), call_next)

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._link.stale = True
            self._on_change()
        elif isinstance(message, types.ResourceListChangedNotification):
            self._on_list_change("resources")
        elif isinstance(message, types.PromptListChangedNotification):
            self._on_list_change("prompts")
        elif isinstance(message, types.ResourceUpdatedNotification):
            for uri, on_update in self.watchers:
                if message.params.uri.startswith(uri):
                    on_update()

    async def _listen(self, client: Client) -> None:
        """Servers of the 2026 protocol announce changes only to a client that subscribes."""
        wanted: Json = {
            f"{kind}_list_changed": True
            for kind in ("tools", *self.offers)
            if getattr(getattr(client.server_capabilities, kind), "list_changed", False)
        }
        while wanted:
            with suppress(MCPError, SubscriptionLost):
                async with client.listen(**wanted) as changes:
                    self._link.set_watched("tools_list_changed" in wanted)
                    async for change in changes:
                        await self._notice(event_to_notification(change, {}))
            self._link.set_watched(False)
            await anyio.sleep(_RELISTEN_SECONDS)

    async def _relist(self, client: Client) -> None:
        try:
            async with asyncio.timeout(self._endpoint.server.start_timeout.total_seconds()):
                await self._list(client)
        except Exception:
            self._retire()
        finally:
            self._refresh = None

    async def _list(self, client: Client) -> None:
        # A change announced during a listing may have missed it.
        for _ in range(_MOST_LISTINGS):
            self._link.stale = False
            tools = await every_page(client, "tools")
            if not self._link.stale:
                break
        before = self.tools
        self.tools, self._renamings = to_descriptors(tools, self._endpoint)
        self._on_listed(before, self.tools)
