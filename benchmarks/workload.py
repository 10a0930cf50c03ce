"""The call that is measured, and the floor that it is measured against."""

import asyncio
import itertools
import json
import sqlite3
import time
from pathlib import Path

import cedarpy

from signoff import Guard, Principal, RunContext, ToolCall
from signoff.policy import DEFAULT_POLICY
from signoff_connectors import FunctionConnector

CTX = RunContext(principal=Principal(subject="alice"), agent="bench", run_id="run")
POLICY = f"""{DEFAULT_POLICY}
permit (principal, action == Action::"call", resource == Tool::"bench_write");
"""

_ids = itertools.count()


def empty_tools() -> FunctionConnector:
    async def nothing() -> None:
        pass

    connector = FunctionConnector("bench")
    connector.add(nothing, name="read", risk="read")
    connector.add(nothing, name="write", risk="write")
    return connector


def guard_in(
    folder: Path, policy: str = POLICY, database: str = "sqlite:///data/signoff.db"
) -> Guard:
    folder.mkdir(exist_ok=True)
    (folder / "policy.cedar").write_text(policy)
    return Guard(folder, connectors=[empty_tools()], database=database)


async def allowed(guard: Guard, tool: str) -> None:
    outcome = await guard.call(ToolCall(id=f"call-{next(_ids)}", tool=f"bench_{tool}"), CTX)
    if outcome.status != "ok":
        raise SystemExit(f"The measured call did not run: {outcome.to_text()}")


async def seconds_for(guard: Guard, tool: str, callers: int, each: int) -> float:
    """Includes signing what was logged, which would otherwise be put off past the measurement."""

    async def caller() -> None:
        for _ in range(each):
            await allowed(guard, tool)

    start = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(callers)))
    await guard.audit.checkpoint()
    return time.perf_counter() - start


class Floor:
    """One Cedar check with parsed handles, and two SQLite commits with synchronous=FULL."""

    def __init__(self, folder: Path) -> None:
        self._db = sqlite3.connect(folder / "floor.db", isolation_level=None)
        self._db.execute("PRAGMA journal_mode=WAL")
        self._db.execute("PRAGMA synchronous=FULL")
        self._db.execute("CREATE TABLE events (id INTEGER PRIMARY KEY, body TEXT)")
        self._policies = cedarpy.PolicySet.from_str(DEFAULT_POLICY)
        tool = {
            "uid": {"type": "Tool", "id": "bench_read"},
            "attrs": {"risk": "read", "reveals_secrets": False},
            "parents": [],
        }
        self._entities = cedarpy.Entities.from_json_str(json.dumps([tool]))
        self._request = {
            "principal": 'User::"alice"',
            "action": 'Action::"call"',
            "resource": 'Tool::"bench_read"',
            "context": {"approvals": 0},
        }

    def call(self) -> None:
        if not cedarpy.is_authorized(self._request, self._policies, self._entities).allowed:
            raise SystemExit("The floor's check was denied")
        for body in ("decision", "outcome"):
            self._db.execute("INSERT INTO events (body) VALUES (?)", (body,))
