"""One follower's work: take its lease, deliver in order, back off, and store how far it came."""

import asyncio
import random
import time
from collections import deque
from contextlib import suppress

from signoff.base import clock
from signoff.followers.feed import Feed, NotDelivered
from signoff.state.cursors import Lease, Progress, read_cursor, refused
from signoff.store import StoreUnavailable
from signoff_connectors.backoff import backoff
from signoff_connectors.errors import SignoffError
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

BEAT_SECONDS = 1.0
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 300.0
_TRIES_IN_ORDER = 3
_RETRIES_IN_A_ROUND = 50


def pause_after(failures: int, asked: float = 0) -> float:
    """It doubles, with some chance in it so that followers do not all come back at once."""
    doubled = backoff(failures, FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
    return min(max(doubled * random.uniform(1, 1.25), asked), LONGEST_PAUSE_SECONDS)


def describe(error: Exception) -> str:
    """Word an error. A library's is only named, since its text can hold the address."""
    return str(error) if isinstance(error, SignoffError) else f"Unexpected {type(error).__name__}"


class Follower:
    """Delivers one feed while it holds that feed's lease."""

    def __init__(self, lease: Lease, feed: Feed) -> None:
        self._lease, self._feed = lease, feed
        self._progress = Progress()
        self._beat = min(BEAT_SECONDS, lease.seconds / 5)
        self._refused: deque[int] = deque()
        self._retries, self._rounds, self._retry_at = 0, 0, 0.0

    async def run(self) -> None:
        """Deliver whenever no other process does, until cancelled or the guard closes."""
        lease = self._lease
        while not lease.store.closed:
            with suppress(StoreUnavailable, TimeoutError):
                cursor = await lease.store.lookup(lambda db: read_cursor(db, lease.name))
                if cursor.held_until <= clock.now() and (progress := await lease.take()):
                    self._progress = progress
                    self._refused = deque(
                        await lease.store.read(lambda db: refused(db, lease.name))
                    )
                    await self._lead()
            await asyncio.sleep(self._beat)

    async def _lead(self) -> None:
        delivering = asyncio.create_task(self._deliver())
        try:
            await self._hold_lease()
        finally:
            if not delivering.cancelling():  # A second cancellation would cut short its last write.
                delivering.cancel()
            # A library can swallow a cancellation that comes just as its own work ends.
            while not (await asyncio.wait([delivering], timeout=self._lease.seconds))[0]:
                delivering.cancel()
            with suppress(StoreUnavailable):
                await self._lease.renew(self._progress, release=True)

    async def _hold_lease(self) -> None:
        """Progress is stored once a beat, since a commit for each message would compete with calls.

        It ends when the lease is lost, or could not be renewed before it would lapse.
        """
        stored, renewed = self._progress, time.monotonic()
        while True:
            await asyncio.sleep(self._beat)
            progress, now = self._progress, time.monotonic()
            if progress == stored and now - renewed < self._lease.seconds / 4:
                continue
            async with asyncio.timeout(renewed + self._lease.seconds - now):
                if not await self._lease.renew(progress):
                    return
            stored, renewed = progress, now

    async def _deliver(self) -> None:
        """Each attempt reads the log anew, so what was decided or erased meanwhile is not sent."""
        while True:
            before, store = self._progress, self._lease.store
            try:
                size = await store.log_size()
                wait = await self._deliver_next()
                is_busy = await self._retry_refused()
            except Exception as error:
                await asyncio.sleep(self._fail(error))
            else:
                if wait and not is_busy:
                    await asyncio.sleep(min(wait, self._beat))
                elif self._progress.position == before.position and not is_busy:
                    await store.watcher.beyond(size, self._beat)

    async def _deliver_next(self) -> float:
        """Returns how long nothing is due, if the feed says.

        A refusal may be a passing one, so a message keeps its place for a few tries.
        """
        before, wait = self._progress, 0.0
        try:
            async for step in self._feed.deliver(before.position, before.delivered_at):
                # Where a message is about to be tried again, its failures still count.
                if not step.is_stored or step.position != self._progress.position:
                    self._advance(step.position, step.delivered)
                if step.is_stored and not await self._lease.renew(self._progress):
                    raise NotDelivered("Another process has taken over")
                wait = step.wait
        except NotDelivered as error:
            is_last_try = bool(self._refused) or self._progress.failures + 1 >= _TRIES_IN_ORDER
            if not (error.refused and is_last_try) or error.retry_after or error.index is None:
                raise
            await self._lease.set_aside(error.index)
            self._refused.append(error.index)
            self._fail(error)
            self._advance(error.end or error.index + 1, delivered=False)
        return wait

    async def _retry_refused(self) -> bool:
        """Try one message that was set aside, each in its turn. False if none is due."""
        if not self._refused or time.monotonic() < self._retry_at:
            return False
        index = self._refused[0]
        try:
            async for _ in self._feed.deliver(index, None, index + 1):
                pass
        except NotDelivered as error:
            self._refused.rotate(-1)
            self._retries += 1
            if not error.refused or self._retries >= min(len(self._refused), _RETRIES_IN_A_ROUND):
                self._retries, self._rounds = 0, self._rounds + 1
                self._retry_at = time.monotonic() + pause_after(self._rounds, error.retry_after)
        else:
            await self._lease.strike_off(self._refused.popleft())
            self._rounds = self._rounds if self._refused else 0
        return True

    def _advance(self, position: int, delivered: bool) -> None:
        if delivered and self._progress.failures:
            log.info("follower delivers again", follower=self._lease.name)
        delivered_at = clock.now() if delivered else self._progress.delivered_at
        self._progress = self._progress.model_copy(
            update={"position": position, "delivered_at": delivered_at, "failures": 0}
        )

    def _fail(self, error: Exception) -> float:
        """Returns how long to pause."""
        why, before = describe(error), self._progress
        if not before.failures or why != before.error:
            log.warning("follower cannot deliver", follower=self._lease.name, error=why)
        self._progress = before.failed(why, clock.now())
        asked = error.retry_after if isinstance(error, NotDelivered) else 0
        return pause_after(self._progress.failures, asked)
