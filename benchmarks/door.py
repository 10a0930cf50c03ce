"""What the door adds to an allowed call: one stdio server, called directly and through it.

Run it with `python benchmarks/door.py`. The server is the official filesystem server, from
`npm install` in tests/node, and the client is the official Python one.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from mcp import Client, StdioServerParameters

SERVER = Path(__file__).parents[1] / "tests/node/node_modules/.bin/mcp-server-filesystem"
TARGET = 3.0

_ALLOW_ALL = 'permit (principal, action == Action::"call", resource);'
_WARM_UP = 200
_BATCH = 25


@dataclass(frozen=True)
class DoorCost:
    """Medians, in milliseconds."""

    tool: str
    direct: float
    through_door: float

    @property
    def ratio(self) -> float:
        return self.through_door / self.direct


def measure_door(calls: int = 1000) -> list[DoorCost]:
    """A read and an allowed write, one call at a time, on the default SQLite store."""
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(_measure(Path(folder).resolve(), calls))


async def _measure(root: Path, calls: int) -> list[DoorCost]:
    work, project = root / "work", root / ".vendo"
    work.mkdir()
    project.mkdir()
    note = work / "note.txt"
    note.write_text("hello")
    files = {"command": str(SERVER), "args": [str(work)]}
    (project / "guard.json").write_text(json.dumps({"mcpServers": {"files": files}}))
    (project / "policy.cedar").write_text(_ALLOW_ALL)
    door = {"command": sys.executable, "args": ["-m", "signoff", "--dir", str(project), "door"]}
    tools = {
        "read_text_file": {"path": str(note)},
        "write_file": {"path": str(note), "content": "hello"},
    }
    async with _client(files) as direct, _client(door) as guarded:
        return [await _compare(direct, guarded, *tool, calls) for tool in tools.items()]


def _client(server: dict) -> Client:
    return Client(StdioServerParameters(**server), mode="legacy")


async def _compare(direct: Client, guarded: Client, tool: str, args: dict, calls: int) -> DoorCost:
    sides = [(direct, tool, []), (guarded, f"mcp_files_{tool}", [])]
    # The two take turns, so that a busy moment on the machine falls on both.
    for _ in range((_WARM_UP + calls) // _BATCH):
        for client, name, times in sides:
            for _ in range(_BATCH):
                start = time.perf_counter()
                result = await client.call_tool(name, args)
                times.append((time.perf_counter() - start) * 1000)
                if result.is_error:
                    raise RuntimeError(f"{name} failed: {result.content}")
    return DoorCost(tool, *(statistics.median(times[_WARM_UP:]) for *_, times in sides))


if __name__ == "__main__":
    costs = measure_door()
    for cost in costs:
        print(
            f"{cost.tool}: {cost.direct:.2f} ms directly, {cost.through_door:.2f} ms through the"
            f" door, {cost.ratio:.2f}x (target: at most {TARGET:g}x)"
        )
    sys.exit(any(cost.ratio > TARGET for cost in costs))
