"""Locks on a SQLite database that nothing else in the process can drop.

SQLite's own are POSIX locks, which a process loses when any of its code closes the file, as a tool
that searches the project does. The next process to leave would then delete the live write-ahead
log. The locks here belong to a file descriptor instead. Those of Windows already do.
"""

import errno
import os
import sqlite3
import struct
import sys
import time
from io import FileIO
from pathlib import Path

if sys.platform != "win32":
    import fcntl

# The bytes by which a connection says that it is open: sqlite.org/walformat.html, "Locks".
_DATABASE_IN_USE = (0x40000002, 510)
_INDEX_IN_USE = (128, 1)
_DARWIN_OFD_SETLKW = 91


class Presence:
    """Tells other processes that this one has the database open."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDONLY)
        self._index = os.open(f"{path}-shm", os.O_RDONLY)

    def announce(self, *, leaving: bool = False) -> None:
        """Take the locks, or give them up."""
        share(self._file, _DATABASE_IN_USE, unlock=leaving)
        share(self._index, _INDEX_IN_USE, unlock=leaving)

    @property
    def is_deleted(self) -> bool:
        """Whether the files are no longer those that another process would open."""
        return not (os.fstat(self._file).st_nlink and os.fstat(self._index).st_nlink)

    def close(self) -> None:
        """Close the files, which drops the POSIX locks of any connection that is still open."""
        os.close(self._file)
        os.close(self._index)


def share(file: int, span: tuple[int, int] = _DATABASE_IN_USE, *, unlock: bool = False) -> None:
    """Take a shared lock that lasts as long as this descriptor, where the system has those."""
    if sys.platform == "win32":
        return
    kind = fcntl.F_UNLCK if unlock else fcntl.F_RDLCK
    try:
        if sys.platform == "darwin":
            fcntl.fcntl(file, _DARWIN_OFD_SETLKW, struct.pack("qqihh", *span, 0, kind, 0))
        elif sys.platform == "linux":
            fcntl.fcntl(file, fcntl.F_OFD_SETLKW, struct.pack("hhqqi4x", kind, 0, *span, 0))
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise


def take_turn(lock_file: str, seconds: float) -> FileIO:
    """Keep other writers out until the file closes, even if SQLite's lock is dropped meanwhile."""
    try:
        file = FileIO(os.open(lock_file, os.O_RDONLY | os.O_CREAT, 0o644))
    except OSError as error:
        raise sqlite3.OperationalError(f"{Path(lock_file).name}: {error.strerror}") from error
    started = time.monotonic()
    try:
        while not _take(file):
            if (waited := time.monotonic() - started) > seconds:
                raise sqlite3.OperationalError("database is locked")
            time.sleep(min(0.0005 + waited / 20, 0.005))
    except BaseException:
        file.close()
        raise
    return file


def _take(file: FileIO) -> bool:
    try:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
