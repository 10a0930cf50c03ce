"""Noticing that a file has changed, and whether its writer may still be at work."""

import math
import os
import signal
import stat
import sys
import time
from pathlib import Path

from signoff.base import clock

QUIET_SECONDS = 2

# A file's time moves in ticks, so a second write within one tick would look like no change.
_TICK_NS = 50_000_000
_LATER_NS = 1_000_000


class FileWatch:
    """One file, as of the last `look`."""

    def __init__(self, file: Path) -> None:
        self.file, self._name = file, str(file)
        self.is_missing = False
        self.arrived_whole = False
        """It was written elsewhere and then moved here, so no more of it is to come."""
        self._stamp: tuple[int, ...] | None = None
        self._changed_at = self._looked_at = -math.inf
        self._is_recent = False

    @property
    def is_quiet(self) -> bool:
        """Whether it had been left alone for `QUIET_SECONDS`."""
        return self._looked_at - self._changed_at >= QUIET_SECONDS

    def look(self) -> bool:
        """Whether the file may have changed since the last look."""
        now, was_recent = clock.now(), self._is_recent
        status, stamp = self._status()
        has_changed = stamp != self._stamp
        if has_changed:
            self.arrived_whole = status is not None and self._was_moved_here(status)
            self.is_missing = stamp == (-1, False)
            # A file server's clock may be off, but the change came between two of our looks.
            written = status.st_mtime if status else now if self._stamp else -math.inf
            self._changed_at = min(max(written, self._looked_at), now)
        self._is_recent = bool(status and abs(time.time_ns() - status.st_ctime_ns) < _TICK_NS)
        self._stamp, self._looked_at = stamp, now
        return has_changed or was_recent

    def is_as_seen(self) -> bool:
        """Whether it is still as the last look found it."""
        return self._status()[1] == self._stamp

    def _status(self) -> tuple[os.stat_result | None, tuple[int, ...]]:
        is_link = False
        try:
            status = os.lstat(self._name)
            if is_link := stat.S_ISLNK(status.st_mode):
                status = self.file.stat()
        except OSError:
            return None, (-1, is_link)
        return status, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _was_moved_here(self, status: os.stat_result) -> bool:
        # Writing sets both of a file's times, and moving only the second.
        if status.st_ctime_ns - status.st_mtime_ns >= _LATER_NS:
            return True
        if self.is_missing or (self._stamp and self._stamp[0] == status.st_ino):
            return False
        # Within one tick, a move looks like a file that was just created and is being filled.
        folders = [each.parent for each in (self.file, Path(os.path.realpath(self.file)))]
        try:
            moved_at = max(folder.stat().st_mtime_ns for folder in folders)
        except OSError:
            return False
        return moved_at >= status.st_mtime_ns and not self.has_writer()

    def has_writer(self) -> bool:
        """Whether the file is known to be open for writing. Only Linux tells."""
        if sys.platform != "linux":
            return False
        import fcntl

        try:
            with self.file.open("rb") as file:
                # A writer that came during the lease would send SIGIO, which ends a process.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False
