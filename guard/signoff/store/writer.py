"""A process's one writer. It commits whatever has queued as a group.

It has a thread, so that a held lock or a slow disk never stalls a caller's event loop. Changing
threads costs more than a quick commit, though. So brief changes are committed on the caller's own
loop while the database is local, its lock is free, and recent commits were quick.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from signoff.base import clock
from signoff.store.database import Database, Session, StoreUnavailable
from signoff.store.grouping import GroupSession, Pipelined, Prefetch, Refused
from signoff_audit.log import Appender, last_event
from signoff_audit.sql import Connection

T = TypeVar("T")
Seen = dict[object, Any]
"""Values that were read, for other calls that share them. Whoever changes one puts it right."""

BRIEF_BYTES = 32 * 1024
"""A change that writes less than this, and reads by key, takes no longer than its commit."""

_LARGEST_GROUP = 256
# Later jobs go with those before them. Not just the first, whose waking a signal may have cut off.
_EACH_WAKES = 4
_RECONNECTIONS = 4
_QUICK_COMMIT_SECONDS = 0.002
# So many take longer to commit, and hold their loop for longer than that anyway.
_CROWD, _CROWDS_PATIENCE = 32, 3
_FRESH_SECONDS = 0.1


@dataclass(slots=True)
class Transaction:
    """Holds the lock on the log's head, so nothing else writes until it ends."""

    db: Connection
    log: Appender
    now: float
    seen: Seen = field(default_factory=Seen)


@dataclass(slots=True, eq=False)
class _Job:
    change: Callable[[Transaction], Any]
    future: asyncio.Future[Any]
    alone: bool
    brief: bool
    reads: Prefetch | None
    result: Any = None
    error: Exception | None = None
    is_done: bool = False


class Writer:
    """Makes all of this process's changes to the database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._failures: tuple[type[Exception], ...] = (Refused, *database.failures)
        self._session: Session | None = None
        self._jobs: deque[_Job] = deque()
        self._last_loop: asyncio.AbstractEventLoop | None = None
        self._bell: SimpleQueue[bool] = SimpleQueue()
        self._admission = threading.Lock()
        self._committing = threading.RLock()
        self._commit_seconds = _CROWDS_PATIENCE * _QUICK_COMMIT_SECONDS
        """A moving average. The disk is taken to be slow until it has been seen."""
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="signoff-writer", daemon=True)
        self._thread.start()

    def submit(
        self, change: Callable[[Transaction], T], alone: bool, brief: bool, reads: Prefetch | None
    ) -> asyncio.Future[T]:
        """Cancelling the future does not take the change back."""
        loop = asyncio.get_running_loop()
        job = _Job(change, loop.create_future(), alone, brief, reads)
        with self._admission:
            if self._closed:
                raise StoreUnavailable("The guard is closed")
            self._jobs.append(job)
            is_due = loop is self._last_loop and len(self._jobs) > _EACH_WAKES
            self._last_loop = loop
        # Woken only when this turn of the loop is over, the writer finds the whole turn's changes
        # and does not take turns with it at the interpreter lock, which costs more than a commit.
        if not is_due:
            loop.call_soon(self._wake)
        return job.future

    def close(self) -> None:
        """Commit what has queued, then stop."""
        with self._admission:
            self._closed = True
        self._bell.put(False)
        self._thread.join()

    @contextmanager
    def standing_by(self) -> Iterator[None]:
        """Let the writer's thread work while this one blocks on it.

        A signal's handler can do that in the middle of a commit on this thread, which then loses
        its connection: it has either committed, or goes on as after any other failure.
        """
        if not self._committing._is_owned():  # type: ignore[attr-defined]
            yield
            return
        self._disconnect()
        self._committing.release()
        try:
            yield
        finally:
            self._committing.acquire()

    def _wake(self) -> None:
        patience = _CROWDS_PATIENCE if len(self._jobs) >= _CROWD else 1
        is_quick = self._commit_seconds < patience * _QUICK_COMMIT_SECONDS
        if self._jobs and is_quick and self._committing.acquire(blocking=False):
            try:
                self._commit_here()
            finally:
                self._committing.release()
        if self._jobs and self._bell.empty():
            self._bell.put(True)

    def _commit_here(self) -> None:
        session = self._session
        if not (self._jobs and session):
            return
        group = self._gather()
        try:
            if all(job.brief for job in group):
                with self._database.in_use(writing=True):
                    self._commit_at_once(session, group)
        except BaseException as error:  # A signal's handler raised, and it may have committed.
            self._fail(group, StoreUnavailable(f"A commit was cut off by {type(error).__name__}"))
            raise
        finally:
            if not (group[0].is_done or self._thread.is_alive()):
                self._fail(group, StoreUnavailable("The guard is closed"))
            if group[0].is_done:
                _deliver(group, asyncio.get_running_loop())
            else:
                self._jobs.extendleft(reversed(group))

    def _commit_at_once(self, session: Session, group: list[_Job]) -> None:
        """Leaves the group to the thread if the lock is taken, or anything fails but the commit."""
        if not self._database.begin_at_once(session):
            return
        tx = Transaction(session, Appender(session), clock.now())
        try:
            for job in group:
                job.result = job.change(tx)
            tx.log.flush()
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:
            self._roll_back(tx)
            return
        self._end(tx, group)

    def _serve(self) -> None:
        is_open = True
        while is_open:
            is_open = self._bell.get()
            with self._committing:
                while self._jobs:
                    group = self._gather()
                    with self._database.in_use(writing=True):
                        self._commit(group)
                    _deliver(group)
                if not is_open:
                    self._disconnect()

    def _gather(self) -> list[_Job]:
        jobs = self._jobs
        group = [jobs.popleft()]
        while jobs and len(group) < _LARGEST_GROUP and not (group[0].alone or jobs[0].alone):
            group.append(jobs.popleft())
        return group

    def _commit(self, group: list[_Job]) -> None:
        """A member that fails is dropped, and the others run again in a new transaction."""
        while members := [job for job in group if not job.is_done]:
            try:
                tx = self._begin(members)
            except Exception as error:
                return self._fail(members, error)
            try:
                for job in members:
                    suspects = [job]
                    job.result = _apply(job, tx)
                suspects = members
                tx.log.flush()
                self._end(tx, members)
            except Exception as error:
                self._disconnect() if self._is_driver(error) else self._roll_back(tx)
                # A statement that was held back fails later, in another member's turn.
                suspects = members if isinstance(error, Refused) else suspects
                if len(suspects) == 1:
                    suspects[0].error, suspects[0].is_done = self._explain(error), True
                    continue
                for job in suspects:
                    self._commit([job])
        return None

    def _end(self, tx: Transaction, members: list[_Job]) -> None:
        started = time.monotonic()
        try:
            tx.db.execute("COMMIT")
        except Refused:
            raise
        except Exception as error:
            # It may have committed all the same, so nothing here can be run again.
            return self._fail(members, error)
        finally:
            self._commit_seconds += (time.monotonic() - started - self._commit_seconds) / 8
        for job in members:
            job.is_done = True
        return None

    def _begin(self, members: list[_Job]) -> Transaction:
        prefetches = [job.reads for job in members if job.reads]
        reconnections = 0 if self._database.is_local else _RECONNECTIONS
        while True:
            self._session = self._session or self._connect()
            try:
                return self._lock(self._session, prefetches)
            except self._failures:
                if not reconnections:
                    raise
                # The server may have restarted, the lock's holder may have stalled, or one
                # member may have asked what cannot be asked.
                reconnections, prefetches = reconnections - 1, []
                self._disconnect()

    def _connect(self) -> Session:
        session = self._database.connect(writer=True)
        return session if self._database.is_local else GroupSession(cast(Pipelined, session))

    def _lock(self, session: Session, prefetches: list[Prefetch]) -> Transaction:
        session.execute(self._database.begin_write)
        log, now = Appender(session), clock.now()
        if isinstance(session, GroupSession):
            prefetches = [lambda db, _: last_event(db), *prefetches]
            session.read_ahead(prefetches, now)
            # What was read depends on the time, which a long wait for the lock has left behind.
            if (later := clock.now()) > now + _FRESH_SECONDS:
                session.read_ahead(prefetches, now := later)
        return Transaction(session, log, now)

    def _roll_back(self, tx: Transaction) -> None:
        try:
            tx.db.execute("ROLLBACK")
        except Exception:
            self._disconnect()

    def _fail(self, jobs: list[_Job], error: Exception) -> None:
        self._disconnect()
        for job in jobs:
            job.error, job.is_done = self._explain(error), True

    def _is_driver(self, error: Exception) -> bool:
        return isinstance(error, self._failures)

    def _explain(self, error: Exception) -> Exception:
        error = error.cause if isinstance(error, Refused) else error
        return unavailable(self._database, "written", error) if self._is_driver(error) else error

    def _disconnect(self) -> None:
        if self._session is not None:
            with suppress(*self._database.failures):
                self._session.close()
            self._session = None


def _apply(job: _Job, tx: Transaction) -> Any:
    try:
        return job.change(tx)
    except BaseException as error:
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            raise
        # A native library's panic would end this thread with the lock held, and a future
        # cannot carry StopIteration.
        raise RuntimeError(f"A transaction raised {type(error).__name__}") from error


def unavailable(database: Database, action: str, error: BaseException) -> StoreUnavailable:
    """Return the error for a database that cannot be used, without quoting any row."""
    # Later lines of a server's message can quote the row.
    cause = str(error).partition("\n")[0]
    return StoreUnavailable(f"The database {database.name} cannot be {action}: {cause}")


def _deliver(group: list[_Job], here: asyncio.AbstractEventLoop | None = None) -> None:
    by_loop: dict[asyncio.AbstractEventLoop, list[_Job]] = {}
    for job in group:
        by_loop.setdefault(job.future.get_loop(), []).append(job)
    if here:
        _resolve(by_loop.pop(here, []))
    for loop, jobs in by_loop.items():
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(_resolve, jobs)


def _resolve(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.done():
            continue
        if job.error is None:
            job.future.set_result(job.result)
        else:
            job.future.set_exception(job.error)
