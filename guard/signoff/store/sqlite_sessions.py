"""This process's SQLite connections, and what a fork does to them.

SQLite remembers for each process which locks it holds. A child inherits that memory without the
locks, and even its new connections would trust it. So a fork waits until no connection is in use,
and the child closes them all.
"""

import os
import sqlite3
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from signoff.store.sqlite_locks import Presence, share

# A fork does not wait out a read of the whole log. The child then leaves what it inherited alone.
_READERS_SECONDS = 2


class Session(sqlite3.Connection):
    """A connection whose process is known to be present for as long as it is open."""

    dialect: Literal["sqlite"] = "sqlite"
    path = ""
    presence: Presence | None = None

    def close(self) -> None:
        """Close the connection. The last one of all folds the write-ahead log into the file."""
        # While any cursor is left, as in a traceback, closing alone would keep the locks.
        with suppress(sqlite3.Error):
            self.rollback()
        with sessions.changed:
            super().close()
            sessions.forget(self)


class _Users:
    """Holds off a fork. Without one this takes no lock, which a signal's handler could need."""

    def __init__(self, sessions: "_Sessions") -> None:
        self._sessions = sessions
        self.threads: list[None] = []
        """An item for each that is inside."""

    def __enter__(self) -> None:
        sessions = self._sessions
        self.threads.append(None)
        while sessions.forks:
            self.__exit__()
            with sessions.changed:
                sessions.changed.wait_for(lambda: not sessions.forks)
            self.threads.append(None)

    def __exit__(self, *_: object) -> None:
        self.threads.pop()
        if self._sessions.forks:
            with self._sessions.changed:
                self._sessions.changed.notify_all()


class _Sessions:
    def __init__(self) -> None:
        self._abandoned: list[Session] = []
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.changed = threading.Condition()
        self._open: set[Session] = set()
        self._presences: dict[tuple[int, int], Presence] = {}
        self.writing, self.reading = _Users(self), _Users(self)
        self.forks, self._was_idle = 0, False

    def add(self, session: Session, path: str) -> None:
        """Note a connection that has read from its database."""
        with self.changed:
            session.path = path
            self._open.add(session)
            if sys.platform == "win32" or not Path(f"{path}-shm").exists():
                return
            self._close_unused_files()
            found = Path(path).stat()
            key = found.st_dev, found.st_ino
            session.presence = self._presences[key] = self._presences.get(key) or Presence(path)
            session.presence.announce()

    def forget(self, session: Session) -> None:
        """Note that a connection has closed."""
        self._open.discard(session)
        presence, session.presence = session.presence, None
        if presence and not self._is_used(presence):
            presence.announce(leaving=True)
            # Our own lock kept SQLite from tidying up, which a new connection may now do.
            existing = f"{Path(session.path).absolute().as_uri()}?mode=rw"
            with (
                suppress(sqlite3.Error),
                closing(sqlite3.connect(existing, timeout=0, uri=True)) as db,
            ):
                db.execute("PRAGMA schema_version")
            self._close_unused_files()

    def _is_used(self, presence: Presence) -> bool:
        return any(session.presence is presence for session in self._open)

    def _close_unused_files(self) -> None:
        # While the index exists, the host may have a connection of its own, with locks to lose.
        for key, presence in list(self._presences.items()):
            if not self._is_used(presence) and presence.is_deleted:
                self._presences.pop(key).close()

    def before_fork(self) -> None:
        self.changed.acquire()
        self.forks += 1
        self.changed.wait_for(lambda: not self.writing.threads)
        self._was_idle = self.changed.wait_for(lambda: not self.reading.threads, _READERS_SECONDS)

    def in_parent(self) -> None:
        self.forks -= 1
        self.changed.notify_all()
        self.changed.release()

    def in_child(self) -> None:
        inherited, presences = self._open, self._presences.values()
        is_idle = self._was_idle
        self._start_afresh()
        for session in inherited:
            session.presence = None
            if is_idle and not session.in_transaction:
                _close_inherited(session)
            else:
                self._abandoned.append(session)
        for presence in presences:
            presence.close()


def _close_inherited(session: Session) -> None:
    # Under this lock, SQLite cannot take itself for the last user and delete the write-ahead log.
    with suppress(OSError), Path(session.path).open("rb") as file:
        share(file.fileno())
        sqlite3.Connection.close(session)


sessions = _Sessions()
if sys.platform != "win32":
    os.register_at_fork(
        before=sessions.before_fork,
        after_in_parent=sessions.in_parent,
        after_in_child=sessions.in_child,
    )
