"""How long people wait: for the help page, and from their approval to the call running."""

import asyncio
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.timing import ms, show, timed
from benchmarks.workload import CTX, guard_in
from signoff import BlockingGuard, Principal, ToolCall


async def help_page(folder: Path) -> None:
    command = [Path(sys.executable).with_name("signoff"), "--help"]
    seconds = median(timed(lambda: subprocess.run(command, check=True, capture_output=True), 9))
    show("signoff --help", ms(seconds), "under 400 ms", seconds < 0.4)


async def wake(folder: Path) -> None:
    """From the start of `approve` in another process to the first line of the tool."""
    async with guard_in(folder / "wake") as guard:

        @guard.protect(risk="destructive")
        async def clock() -> float:
            return time.time()

        approver = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", __name__, guard.project.folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        waits = []
        for number in range(40):
            parked = await guard.call(ToolCall(id=str(number), tool="host_clock"), CTX)
            approver.stdin.write(f"{parked.approval_id}\n".encode())
            ran = await guard.resume(parked.approval_id, wait=30)
            waits.append(ran.output - float(await approver.stdout.readline()))
        approver.stdin.close()
        await approver.wait()
    result = f"{ms(median(waits))}, worst {ms(max(waits))}"
    show("From an approval elsewhere to the call running", result, "under 100 ms", max(waits) < 0.1)


def _approve_each_line(folder: str) -> None:
    with BlockingGuard(folder, database="sqlite:///data/signoff.db") as guard:
        for line in sys.stdin:
            time.sleep(random.uniform(0.05, 0.1))
            start = time.time()
            guard.approvals.approve(line.strip(), by=Principal(subject="bob", roles=["approver"]))
            print(start, flush=True)


if __name__ == "__main__":
    _approve_each_line(sys.argv[1])
