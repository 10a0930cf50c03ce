"""Search among 10,000 records, and the cost of a call among 20 and among 20,000 tools.

Records and tools are generated, and come from the tests' loopback stand-ins.
"""

import random
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.timing import ms, show
from signoff import Guard, Principal, RunContext, ToolCall
from signoff_connectors import composio_connector
from signoff_connectors.contract import PreparedCall, ToolDescriptor, ToolOutcome
from signoff_connectors.registry import Registry
from tests.composio.standin import KEY, Composio, tool
from tests.registry.standin import McpRegistry

RECORDS = 10_000
TOOL_COUNTS = (20, 20_000)
COMMON = ["data", "search", "agent", "files", "query", "manage", "email", "database", "price"]
ALICE = RunContext(principal=Principal(subject="alice"))


def report(label: str, seconds: Sequence[float]) -> None:
    median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    show(label, f"{ms(median)}, p95 {ms(p95)}")


async def searches(folder: Path) -> None:
    chance = random.Random(1)
    words = [*COMMON, *("".join(chance.choices("aeioubcdklmnprst", k=7)) for _ in range(5000))]
    # Zipf's law, as in real text: the commonest word is in three records of four.
    weights = [1 / rank for rank in range(1, len(words) + 1)]

    def phrase(length: int) -> str:
        return " ".join(chance.choices(words, weights, k=length))

    def timed(registry: Registry, need: str) -> float:
        started = time.perf_counter()
        assert registry.search(need)
        return time.perf_counter() - started

    registry = Registry(folder)
    with McpRegistry() as upstream:
        for number in range(RECORDS):
            upstream.publish(f"io.github.user{number}/{phrase(1)}-mcp", phrase(12))
        started = time.perf_counter()
        total = (await registry.sync(upstream.url)).total
    print(f"Synced {total:,} records in {time.perf_counter() - started:.1f} s")
    report(
        "first search, loading the index", [timed(Registry(folder), phrase(4)) for _ in range(20)]
    )
    report("search, 4 words", [timed(registry, phrase(4)) for _ in range(200)])
    report("search, the 9 commonest words", [timed(registry, " ".join(COMMON)) for _ in range(50)])


class Idle:
    """Tools that do nothing, which leaves only the guard's own cost."""

    name = "idle"
    revision = 0

    def __init__(self, count: int) -> None:
        self._count = count

    async def descriptors(self) -> list[ToolDescriptor]:
        return [ToolDescriptor(name=f"idle_get_{n}", remote=True) for n in range(self._count)]

    async def execute(self, call: PreparedCall, ctx: RunContext) -> ToolOutcome:
        return ToolOutcome.success()


async def compare(label: str, guards: Sequence[Guard], name: str, rounds: int) -> None:
    """The guards take turns, so that a busy moment of the machine slows both."""
    seconds: list[list[float]] = [[] for _ in guards]
    for _ in range(rounds):
        for guard, taken in zip(guards, seconds, strict=True):
            started = time.perf_counter()
            outcome = await guard.call(ToolCall(tool=name), ALICE)
            taken.append(time.perf_counter() - started)
            assert outcome.status == "ok", outcome
    for count, (first, *later) in zip(TOOL_COUNTS, seconds, strict=True):
        report(f"{label}, {count:,} tools (first: {first:.1f} s)", later)


async def calls(folder: Path) -> None:
    few, many = (Guard(folder / f"idle{n}", connectors=[Idle(n)]) for n in TOOL_COUNTS)
    async with few, many:
        await compare("guard alone", [few, many], "idle_get_7", 1000)

    with Composio() as small, Composio() as large:
        guards = []
        for count, api in zip(TOOL_COUNTS, (small, large), strict=True):
            api.tools = [tool(f"GMAIL_GET_{n}", "gmail", ["readOnlyHint"]) for n in range(count)]
            api.page_size = 1000
            api.add_account("alice")
            connector = composio_connector(KEY, base_url=api.url)
            guards.append(Guard(folder / f"composio{count}", connectors=[connector]))
        async with guards[0], guards[1]:
            await compare("Composio", guards, "gmail_GMAIL_GET_7", 200)


async def run(folder: Path) -> None:
    await searches(folder / "registry")
    await calls(folder)
