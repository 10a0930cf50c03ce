"""Responses that stay open. Each ends soon after a drain begins or its credential lapses."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.requests import ClientDisconnect, Request

from signoff.server.access import is_still_signed_in
from signoff.server.identity import NotSignedIn
from signoff.server.service import service_of
from signoff.store import StoreUnavailable

T = TypeVar("T")

Messages = AsyncGenerator[ServerSentEvent, None]


def message(event: str, data: Any, index: int) -> ServerSentEvent:
    """One server-sent event, whose id is its index in the log."""
    return ServerSentEvent(json.dumps(data), event=event, id=str(index), sep="\n")


def event_stream(request: Request, messages: Messages, after: int) -> EventSourceResponse:
    """Answer with server-sent events.

    `after` is the id from which a reader resumes if the stream ends before its first event.
    """

    async def while_allowed() -> Messages:
        coming = asyncio.ensure_future(anext(messages))
        try:
            yield ServerSentEvent(id=str(after), retry=1000, sep="\n")
            # The reader reconnects, and is told then if its credential has lapsed.
            with suppress(StopAsyncIteration, StoreUnavailable, NotSignedIn):
                while await _until_any(request, coming):
                    yield coming.result()
                    coming = asyncio.ensure_future(anext(messages))
        finally:
            coming.cancel()

    return EventSourceResponse(while_allowed(), sep="\n")


async def see_through(
    request: Request, work: Coroutine[Any, Any, T], *, tell_of_leaving: bool = False
) -> T:
    """The result of `work`, which goes on even if the client leaves.

    The guard never cuts short a call without an id. Cancelling one tells it that nobody took the
    result, so that it is kept for the retry: for those, pass `tell_of_leaving`.
    """
    task = service_of(request).carry(work)
    if not tell_of_leaving:
        return await asyncio.shield(task)
    leaving = asyncio.create_task(_left(request))
    try:
        await asyncio.wait([task, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        leaving.cancel()
        task.cancel()


async def _left(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def until_decided(request: Request, id: str, deadline: float) -> bool:
    """Wait until a call is no longer pending. False when it is time to answer without that."""
    if time.monotonic() < deadline:
        with suppress(StoreUnavailable):
            internals = service_of(request).guard.internals
            return bool(await long_poll(request, internals.until_decided(id, deadline)))
    return False


async def long_poll(request: Request, waiting: Coroutine[Any, Any, T]) -> T | None:
    """What `waiting` returns, or None if a drain begins first. It ends if the client leaves."""
    coming, leaving = asyncio.create_task(waiting), asyncio.create_task(_left(request))
    try:
        if not await _until_any(request, coming, leaving):
            return None
        if leaving.done():
            raise ClientDisconnect
        return coming.result()
    finally:
        coming.cancel()
        leaving.cancel()


async def _until_any(request: Request, *ends: asyncio.Future[Any]) -> bool:
    """False if a drain begins first. Raises `NotSignedIn` unless the credential is good now."""
    service = service_of(request)
    while not service.draining:
        with service.rounds.turn() as turn:
            await asyncio.wait([*ends, turn], return_when=asyncio.FIRST_COMPLETED)
        # Looked at first, so that the credential is checked after whatever is about to be sent.
        has_ended = any(end.done() for end in ends)
        if not await is_still_signed_in(request):
            raise NotSignedIn("The credential was revoked, or expired, during the wait")
        if has_ended:
            break
    return not service.draining
