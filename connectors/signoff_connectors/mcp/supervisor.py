"""A script that runs one stdio server, and ends everything that the server started.

It does so when the server exits, on SIGTERM, and when the host is gone, however the host died.
The server inherits the pipes, so no message passes through here. The script runs without
site-packages and may import only the standard library.
"""

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

PLAN_VARIABLE = "SIGNOFF_SERVER_PLAN"

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05
# Shorter than the 2 s after which the MCP client follows its SIGTERM with SIGKILL.
_GRACE_SECONDS = 1.0


def _reap() -> dict[int, int]:
    """The exit codes of the children that have ended, by process id."""
    ended = {}
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    return ended


def _children() -> list[int]:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:  # As is usual. That saves reading every process of the machine.
        return []
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(stat.parent.name))
    return children


def _signal_survivors(group: int, number: int) -> bool:
    """Signal the server's process group and adopted orphans. Returns whether there were any."""
    _reap()
    found = False
    for target in (-group, *_children()):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)
            found = True
    return found


def _pause(wakeups: int) -> None:
    """Sleep until the next poll, or until a signal says that something has happened."""
    if select.select([wakeups], [], [], _POLL_SECONDS)[0]:
        os.read(wakeups, 1024)


def _end_survivors(group: int, wakeups: int) -> None:
    for first, then in ((signal.SIGTERM, 0), (signal.SIGKILL, signal.SIGKILL)):
        deadline = time.monotonic() + _GRACE_SECONDS
        alive = _signal_survivors(group, first)
        while alive and time.monotonic() < deadline:
            _pause(wakeups)
            alive = _signal_survivors(group, then)
        if not alive:
            return


def _wait_for_the_end(server: int, host: int, signals: list[int], wakeups: int) -> str | None:
    """Returns how the server ended, or None if it has yet to be stopped."""
    while not signals and os.getppid() == host:
        if (code := _reap().get(server)) is not None:
            return f"exit code {code}" if code >= 0 else f"killed by signal {-code}"
        _pause(wakeups)
    return None


def main() -> None:
    """Run the server that the plan in the environment describes, then clean up after it."""
    plan = json.loads(os.environ[PLAN_VARIABLE])
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: signals.append(received))
    wakeups, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    if sys.platform == "linux":
        # Descendants that leave the process group then become our children when orphaned.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        server = subprocess.Popen(plan["command"], env=plan["env"], process_group=0)
    except OSError as error:
        sys.exit(f"{plan['command'][0]}: {error.strerror}")
    # The host learns of the server's death from its pipes, so hold no copy of them.
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)

    ending = _wait_for_the_end(server.pid, plan["host"], signals, wakeups)
    _end_survivors(server.pid, wakeups)
    if plan["cleanup"]:
        # In its own session it finishes even if this script is killed for taking too long.
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                plan["cleanup"], env=plan["env"], stderr=nothing, start_new_session=True, timeout=30
            )
    if ending:
        with suppress(OSError):
            os.write(2, f"({ending})\n".encode())


if __name__ == "__main__":
    main()
