"""SQLite, set up so that a commit survives a power cut."""

import os
import sqlite3
import time
from contextlib import AbstractContextManager
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signoff.store.sqlite_locks import take_turn
from signoff.store.sqlite_sessions import Session, sessions
from signoff_audit.sql import Connection

if TYPE_CHECKING:
    from sqlalchemy import Engine

# SQLite does not queue writers fairly, so under contention one can wait for a long time.
BUSY_SECONDS = 30

# These change no value. Without them, Python 3.11 searches for an adapter at every such parameter.
for _kind, _unchanged in (type(None), {}.get), (bytes, bytes):
    sqlite3.adapters.setdefault((_kind, sqlite3.PrepareProtocol), _unchanged)


class _WriterSession(Session):
    """Has the turn to write for exactly as long as each of its transactions."""

    database: "Sqlite"

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._turn: FileIO | None = None
        self._patience = BUSY_SECONDS

    def execute(self, sql: str, params: Any = (), /) -> sqlite3.Cursor:
        if sql == Sqlite.begin_write:
            return self.begin(BUSY_SECONDS)
        try:
            return super().execute(sql, params)
        finally:
            if not self.in_transaction:
                self._end_turn()

    def begin(self, patience: int) -> sqlite3.Cursor:
        self.database.is_lost |= bool(self.presence and self.presence.is_deleted)
        if self.database.is_lost:
            raise sqlite3.OperationalError("its files were deleted or replaced while in use")
        if patience != self._patience:
            super().execute(f"PRAGMA busy_timeout={patience * 1000}")
            self._patience = patience
        try:
            self._turn = take_turn(self.database.lock_file, patience)
            return super().execute(Sqlite.begin_write)
        except BaseException:
            self._end_turn()
            raise

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._end_turn()

    def _end_turn(self) -> None:
        if self._turn:
            self._turn.close()


class Sqlite:
    """A SQLite database in a file."""

    is_local = True
    begin_write = "BEGIN IMMEDIATE"
    begin_snapshot = "BEGIN"
    failures: tuple[type[Exception], ...] = (sqlite3.DatabaseError,)

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.address = os.path.realpath(path)
        self.lock_file = f"{self.address}-lock"
        self.is_lost = False
        """Its files were deleted while open, so no other process would see a commit."""

    def connect(self, *, writer: bool = False) -> Session:
        """Open a connection. The writer's switches the file to write-ahead logging."""
        session = sqlite3.connect(
            self.name,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_WriterSession if writer else Session,
        )
        if isinstance(session, _WriterSession):
            session.database = self
        try:
            self._set_up(session, writer)
        except BaseException:
            session.close()
            raise
        return session

    def _set_up(self, session: Session, writer: bool) -> None:
        session.execute("PRAGMA synchronous=FULL")
        # On macOS, a plain fsync leaves the commit in the drive's cache.
        session.execute("PRAGMA fullfsync=ON")
        # Erased arguments must leave the file, not linger in free pages.
        session.execute("PRAGMA secure_delete=ON")
        if writer:
            _switch_to_wal(session)
        else:
            # Each commit empties a reader's cache, so a large one would only hold memory.
            session.execute("PRAGMA cache_size=-256")
        session.execute("PRAGMA schema_version")
        try:
            sessions.add(session, self.address)
        except OSError as error:
            raise sqlite3.OperationalError(error.strerror) from error

    def begin_at_once(self, writer: Any) -> bool:
        """Begin to write, unless someone else is writing."""
        try:
            writer.begin(0)
        except self.failures:
            return False
        return True

    def in_use(self, *, writing: bool = False) -> AbstractContextManager[None]:
        """Hold off a fork."""
        return sessions.writing if writing else sessions.reading

    def turn_to_write(self) -> FileIO:
        """Keep other writers out until this closes. The writer's connection does so by itself."""
        return take_turn(self.lock_file, BUSY_SECONDS)

    def place(self, db: Connection) -> dict[str, str]:
        """A new file may get a deleted one's inode, but its lock file is made anew too."""
        try:
            file, lock = Path(self.address).stat(), Path(self.lock_file).stat()
        except OSError:
            return {"lock": ""}
        return {"inode": str(file.st_ino), "lock": str(lock.st_mtime_ns)}

    def engine(self) -> "Engine":
        """Return an engine for migrations, whose transactions hold the write lock."""
        from sqlalchemy import NullPool, create_engine, event

        engine = create_engine(
            "sqlite://", creator=lambda: self.connect(writer=True), poolclass=NullPool
        )
        event.listen(engine, "begin", lambda begun: begun.exec_driver_sql(self.begin_write))
        return engine


def _switch_to_wal(session: sqlite3.Connection) -> None:
    # The switch ignores the busy timeout, so processes that start together must take turns.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            session.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
