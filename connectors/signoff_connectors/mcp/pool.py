"""The sessions with one server: who has which, when they restart, and when they close."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from signoff_connectors.errors import NotExecuted
from signoff_connectors.mcp.identity import Identity, PoolLimits
from signoff_connectors.mcp.session import Session

_LONGEST_PAUSE = 30.0


@dataclass
class _Seat:
    """One identity's place in the pool. It outlasts its sessions, to remember their failures."""

    session: Session | None = None
    users: int = 0
    failures: int = 0
    expiry: asyncio.TimerHandle | None = None


class SessionPool:
    def __init__(self, open_session: Callable[[Identity], Session], limits: PoolLimits) -> None:
        self._open_session = open_session
        self._limits = limits
        # The least recently used comes first.
        self._seats: dict[Identity, _Seat] = {}
        self._open: set[Session] = set()
        self._seat_freed = asyncio.Event()

    @asynccontextmanager
    async def session(self, identity: Identity) -> AsyncIterator[Session]:
        """A live session whose tools are current, or `NotExecuted` with the reason."""
        seat = await self._take_seat(identity)
        try:
            yield await self._ready(identity, seat)
        finally:
            self._leave_seat(identity, seat)

    async def aclose(self) -> None:
        for identity in list(self._seats):
            self._remove(identity)
        for session in self._open:
            session.close()
        if self._open:
            await asyncio.wait([session.ended for session in self._open])

    async def _take_seat(self, identity: Identity) -> _Seat:
        while identity not in self._seats and len(self._seats) >= self._limits.max_sessions:
            if idle := next((who for who, seat in self._seats.items() if not seat.users), None):
                self._remove(idle)
            else:
                self._seat_freed.clear()
                await self._seat_freed.wait()
        seat = self._seats.pop(identity, _Seat())
        self._seats[identity] = seat
        seat.users += 1
        if seat.expiry:
            seat.expiry.cancel()
        return seat

    def _leave_seat(self, identity: Identity, seat: _Seat) -> None:
        seat.users -= 1
        if seat.users or self._seats.get(identity) is not seat:
            return
        self._seat_freed.set()
        if identity.subject is not None:
            idle = self._limits.idle_timeout.total_seconds()
            seat.expiry = asyncio.get_running_loop().call_later(idle, self._remove, identity)

    def _remove(self, identity: Identity) -> None:
        seat = self._seats.pop(identity)
        if seat.expiry:
            seat.expiry.cancel()
        if seat.session:
            seat.session.close()
        self._seat_freed.set()

    async def _ready(self, identity: Identity, seat: _Seat) -> Session:
        if seat.session and seat.session.has_started:
            await seat.session.confirm_tools()
        if self._seats.get(identity) is not seat:
            raise NotExecuted("The connector was closed before the call was sent.")
        if not (seat.session and seat.session.usable):
            seat.session = self._restart(identity, seat)
        session = seat.session
        await session.settle()
        if not session.usable:
            raise NotExecuted(session.failure)
        return session

    def _restart(self, identity: Identity, seat: _Seat) -> Session:
        if last := seat.session:
            # The first restart is immediate. Then the pauses are 0.5 s, 1 s, 2 s and so on.
            failures = 0 if last.was_sound else seat.failures + 1
            pause = min(2.0 ** min(failures - 3, 8), _LONGEST_PAUSE) if failures > 1 else 0
            if (wait := last.unusable_since + pause - time.monotonic()) > 0:
                raise NotExecuted(f"{last.failure}\nIt will be tried again in {math.ceil(wait)} s.")
            seat.failures = failures
        session = self._open_session(identity)
        self._open.add(session)
        session.ended.add_done_callback(lambda _: self._open.discard(session))
        return session
