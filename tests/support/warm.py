"""A Python process of its own, without the seconds that signoff's imports take.

`warm_python` and `warm_signoff` are command lines for any client to start. That small program hands
its streams, folder and environment to a fork of a server which has done the imports. It passes on
SIGTERM and SIGINT, and exits with the fork's code. The fork dies soon after it, so a test that
counts on the moment of a SIGKILL uses `kill`. Under `make soak` each process starts cold.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.soak import scaled

_PROGRAM = Path(__file__).with_name("warm_process.py")


@pytest.fixture(scope="session")
def warm_python():
    """The words that stand for `python`, before `-c CODE` or `-m MODULE`."""
    if scaled(False, soak=True):
        yield [sys.executable]
        return
    with tempfile.TemporaryDirectory(prefix="signoff-warm-") as folder:
        address = f"{folder}/socket"
        command = [sys.executable, "-P", _PROGRAM, "serve", address]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline() == b"ready\n"
            yield [sys.executable, "-S", "-P", str(_PROGRAM), "run", address]


@pytest.fixture(scope="session")
def warm_signoff(warm_python):
    """The words that stand for `signoff`."""
    return [*warm_python, "-m", "signoff"]


def kill(process):
    """Kill a process whose stdout is a pipe, and return once it is dead, warm or not."""
    process.kill()
    process.stdout.read()
    process.wait()
