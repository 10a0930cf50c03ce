"""The least that a door can cost: `python -m benchmarks.relay FOLDER COMMAND…`.

It passes bytes between a client and a stdio server without parsing them, and does the floor's one
check and two commits for each call.
"""

import os
import select
import subprocess
import sys
from pathlib import Path

from benchmarks.workload import Floor


def relay(floor: Floor, command: list[str]) -> None:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        onward = {0: server.stdin.fileno(), server.stdout.fileno(): 1}
        while chunk := os.read(source := select.select(onward, [], [])[0][0], 2**16):
            if b'"tools/call"' in chunk:
                floor.call()
            os.write(onward[source], chunk)


if __name__ == "__main__":
    relay(Floor(Path(sys.argv[1])), sys.argv[2:])
