"""Whose this process is, and telling it from the one that it was forked from."""

import os
import sys

_forks = 0


def this_process() -> tuple[int, int]:
    """Return a value that tells this process from one that it was forked from.

    The id alone would not do, since a worker can be given that of an ancestor that has ended.
    """
    return os.getpid(), _forks


def system_user() -> str:
    """The operating system's name for the user, which the environment cannot change."""
    if sys.platform == "win32":
        return os.getlogin()
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # Containers often run under an id that has no name.
        return f"uid-{os.getuid()}"


def _count_fork() -> None:
    global _forks
    _forks += 1


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_count_fork)
