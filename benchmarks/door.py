"""What the door adds to an allowed call: one stdio server, called directly and through it.

The server is the official filesystem server, from `npm install` in tests/node, and the client is
the official Python one. A bare relay with the floor's work shows what any door must add.
"""

import json
import statistics
import sys
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks.timing import ms, show

ROOT = Path(__file__).parents[1]
SERVER = ROOT / "tests/node/node_modules/.bin/mcp-server-filesystem"

_ALLOW_ALL = 'permit (principal, action == Action::"call", resource);'
_CALLS = 1000
_WARM_UP = 200
_BATCH = 25


async def run(root: Path) -> None:
    """A read and an allowed write, one call at a time, on the default SQLite store."""
    work, project = root / "work", root / ".vendo"
    work.mkdir()
    project.mkdir()
    note = work / "note.txt"
    note.write_text("hello")
    files = {"command": str(SERVER), "args": [str(work)]}
    (project / "guard.json").write_text(json.dumps({"mcpServers": {"files": files}}))
    (project / "policy.cedar").write_text(_ALLOW_ALL)
    door = {"command": sys.executable, "args": ["-m", "signoff", "--dir", str(project), "door"]}
    bare = ["-m", "benchmarks.relay", str(root), str(SERVER), str(work)]
    relay = {"command": sys.executable, "args": bare, "cwd": ROOT}
    tools = {
        "read_text_file": {"path": str(note)},
        "write_file": {"path": str(note), "content": "hello"},
    }
    async with _client(files) as direct, _client(door) as guarded, _client(relay) as relayed:
        for tool, args in tools.items():
            await _compare(direct, guarded, relayed, tool, args)


def _client(server: dict) -> Client:
    return Client(StdioServerParameters(**server), mode="legacy")


async def _compare(direct: Client, guarded: Client, relayed: Client, tool: str, args: dict) -> None:
    sides = [(direct, tool, []), (guarded, f"mcp_files_{tool}", []), (relayed, tool, [])]
    # They take turns, so that a busy moment on the machine falls on each.
    for _ in range((_WARM_UP + _CALLS) // _BATCH):
        for client, name, times in sides:
            for _ in range(_BATCH):
                start = time.perf_counter()
                result = await client.call_tool(name, args)
                times.append(time.perf_counter() - start)
                if result.is_error:
                    raise RuntimeError(f"{name} failed: {result.content}")
    alone, through, least = (statistics.median(times[_WARM_UP:]) for *_, times in sides)
    result = f"{ms(through)} against {ms(alone)}, {through / alone:.2f}x"
    show(f"Through the door: {tool}", result, "at most 2.5x", through <= 2.5 * alone)
    show("  through a bare relay with the floor's work", f"{ms(least)}, {least / alone:.2f}x")
