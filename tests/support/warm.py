"""A Python process of its own, without the seconds that signoff's imports take.

`warm_python` and `warm_signoff` are command lines for any client to start. That small program hands
its streams, folder and environment to a fork of a server which has done the imports. It passes on
SIGTERM and SIGINT, and exits with the fork's code. The fork dies soon after it, so a test that
counts on the moment of a SIGKILL uses `kill`. Under `make soak` each process starts cold.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.soak import scaled

_PROGRAM = Path(__file__).with_name("warm_process.py")


@pytest.fixture(scope="session")
def warm_python(tmp_path_factory):
    """The words that stand for `python`, before `-c CODE` or `-m MODULE`."""
    if scaled(False, soak=True):
        return [sys.executable]
    folder, run = tmp_path_factory.getbasetemp(), os.getpid()
    if "PYTEST_XDIST_WORKER" in os.environ:  # The workers share one server.
        folder, run = folder.parent, os.getppid()
    address = folder / "warm"
    with FileLock(folder / "warm.lock"):
        if not address.exists():
            command = [sys.executable, "-P", _PROGRAM, "serve", address, str(run)]
            started = subprocess.run(command, input="", capture_output=True, text=True)
            assert started.returncode == 0, started.stderr
    return [sys.executable, "-S", "-P", str(_PROGRAM), "run", str(address)]


@pytest.fixture(scope="session")
def warm_signoff(warm_python):
    """The words that stand for `signoff`."""
    return [*warm_python, "-m", "signoff"]


def kill(process):
    """Kill a process whose stdout is a pipe, and return once it is dead, warm or not."""
    process.kill()
    process.stdout.read()
    process.wait()
