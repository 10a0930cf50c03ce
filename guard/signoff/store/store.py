"""Reads and writes, for callers on any thread and event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from signoff.base.process import this_process
from signoff.store.database import Session, StoreUnavailable, database_at
from signoff.store.grouping import Prefetch
from signoff.store.schema import bring_up_to_date
from signoff.store.writer import Transaction, Writer, unavailable
from signoff_audit.events import Entry
from signoff_audit.log import log_size
from signoff_audit.sql import Connection
from signoff_connectors.errors import SignoffError

if TYPE_CHECKING:
    from signoff.store.log_watcher import LogWatcher

T = TypeVar("T")

_IDLE_READERS = 8


class Store:
    """One database. Creating one blocks while it connects and migrates."""

    def __init__(self, url: str, base: Path = Path()) -> None:
        self.database = database_at(url, base)
        with self.database.in_use():
            bring_up_to_date(self.database)
        self._process = this_process()
        self.closed = False
        self._readers: list[Session] = []
        self._writer = Writer(self.database)
        self.standing_by = self._writer.standing_by
        self._watcher: LogWatcher | None = None

    @property
    def watcher(self) -> "LogWatcher":
        """For waiting on the log, which a short command never does."""
        from signoff.store.log_watcher import LogWatcher

        # Not a cached property, whose lock a fork can leave held in Python 3.11.
        self._watcher = self._watcher or LogWatcher(self.snapshot, lambda: self.closed)
        return self._watcher

    def write(
        self,
        change: Callable[[Transaction], T],
        *,
        alone: bool = False,
        brief: bool = False,
        reads: Prefetch | None = None,
    ) -> Awaitable[T]:
        """Commit `change` durably. It may be run again, so it must touch only the transaction.

        The other two only make it faster. A `brief` change may run on the caller's event loop.
        What it `reads` is fetched from a distant database together with the lock.
        """
        self._check_process()
        return self._writer.submit(change, alone, brief, reads)

    def append(self, entry: Entry) -> Awaitable[int]:
        """Commit one event, and return its index."""
        return self.write(lambda tx: tx.log.append(entry))

    async def log_size(self) -> int:
        """The number of events in the log."""
        return await self.lookup(log_size)

    async def read(self, query: Callable[[Connection], T]) -> T:
        """Run `query` on one snapshot, off the event loop."""

        def run() -> T:
            with self.snapshot() as db:
                return query(db)

        return await asyncio.to_thread(run)

    async def lookup(self, query: Callable[[Connection], T]) -> T:
        """`read` for one statement by key, which SQLite answers sooner than a thread can wake."""
        if not self.database.is_local:
            return await self.read(query)
        try:
            with self.database.in_use():
                session = self._reader()
                try:
                    return query(session)
                finally:
                    self._release(session)
        except self.database.failures as error:
            raise unavailable(self.database, "read", error) from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A blocking connection that sees one moment."""
        try:
            with self.database.in_use():
                session = self._begin_snapshot()
                try:
                    yield session
                    session.execute("ROLLBACK")
                except BaseException:
                    session.close()
                    raise
                self._release(session)
        except self.database.failures as error:
            raise unavailable(self.database, "read", error) from error

    def close(self) -> None:
        """Commit what has queued, then close every connection."""
        self._writer.close()
        self.closed = True
        self._close_readers()

    def _begin_snapshot(self) -> Session:
        session = self._reader()
        try:
            session.execute(self.database.begin_snapshot)
        except self.database.failures:
            # The server has restarted, which also ended the other idle connections.
            session.close()
            self._close_readers()
            session = self.database.connect()
            session.execute(self.database.begin_snapshot)
        return session

    def _check_process(self) -> None:
        if self._process != this_process():
            raise SignoffError(
                "This part of a guard was taken from it before a fork. Keep the guard itself,"
                " and write `guard.approvals` or the like where it is used"
            )

    def _reader(self) -> Session:
        self._check_process()
        if self.closed:
            raise StoreUnavailable("The guard is closed")
        try:
            return self._readers.pop()
        except IndexError:
            return self.database.connect()

    def _release(self, session: Session) -> None:
        if len(self._readers) < _IDLE_READERS and not self.closed:
            self._readers.append(session)
        else:
            session.close()

    def _close_readers(self) -> None:
        with suppress(IndexError):
            while True:
                self._readers.pop().close()
