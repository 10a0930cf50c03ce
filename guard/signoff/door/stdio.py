"""The door on standard input and output, for a client that starts it."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, cast

from mcp.server.stdio import stdio_server

from signoff.door.server import UPKEEP_SECONDS, Door
from signoff.door.visitor import Request, Visitor, client_name
from signoff.guard import Guard
from signoff.server import DEFAULT_PORT
from signoff_connectors.contract import Principal, RunContext
from signoff_connectors.errors import SignoffError
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

# No account's name has a colon, so this is never the person who approves at the command line.
LOCAL_AGENT = Principal(subject="agent:mcp", kind="agent")


async def serve_stdio(guard: Guard, principal: Principal = LOCAL_AGENT) -> None:
    """Serve the guard's tools until stdin closes or SIGTERM comes, then let running calls end.

    From here on, whatever the process prints goes to stderr. Closing the guard is up to you.
    """
    closing = asyncio.Event()
    pipes = _Pipes(closing.set)
    console = guard.settings.auth.public_url()

    @cache
    def visitor(agent: str) -> Visitor:
        ctx = RunContext(principal=principal, venue="mcp", agent=agent)
        return Visitor(ctx, console or f"http://127.0.0.1:{DEFAULT_PORT}", console is not None)

    def visitor_of(request: Request) -> Visitor:
        return visitor(client_name(request))

    door = Door(guard, visitor_of, closing.is_set)

    async def keep_up() -> None:
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            try:
                await door.keep_up()
            except SignoffError as error:
                log.warning("could not list the tools", error=str(error))

    async def close_when_asked() -> None:
        await closing.wait()
        await door.drain()
        pipes.end()

    with _on_signals(closing.set):
        chores = [asyncio.create_task(keep_up()), asyncio.create_task(close_when_asked())]
        try:
            async with stdio_server(cast(Any, pipes), cast(Any, pipes)) as (incoming, outgoing):
                await door.server.run(
                    incoming, outgoing, door.server.create_initialization_options()
                )
        finally:
            for chore in chores:
                chore.cancel()


class _Pipes:
    """The process's stdin and stdout, taken away from everything else in it.

    The MCP library's own cost three changes of thread a call, cannot be interrupted by a signal,
    and cancel every request when stdin closes.
    """

    def __init__(self, on_closed: Callable[[], None]) -> None:
        self._on_closed = on_closed
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self._stdin, self._stdout = os.fdopen(os.dup(0), "rb"), os.dup(1)
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.dup2(2, 1)
        os.close(nothing)
        threading.Thread(target=self._read, name="signoff-stdin", daemon=True).start()

    def _read(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError):
                for line in self._stdin:
                    text = line.decode(errors="replace")
                    self._loop.call_soon_threadsafe(self._lines.put_nowait, text)
            self._loop.call_soon_threadsafe(self._lines.put_nowait, "")

    def end(self) -> None:
        self._lines.put_nowait(None)

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._lines.get()) is not None:
            if line:
                yield line
            else:
                self._on_closed()

    async def write(self, text: str) -> None:
        unsent = memoryview(text.encode())
        try:
            while unsent:
                unsent = unsent[os.write(self._stdout, unsent) :]
        except OSError:
            self._on_closed()

    async def flush(self) -> None:
        """`write` keeps nothing back."""


@contextmanager
def _on_signals(notify: Callable[[], None]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    is_main = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(notify))
        for number in ((signal.SIGTERM, signal.SIGINT) if is_main else ())
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
