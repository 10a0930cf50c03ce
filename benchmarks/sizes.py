"""What a very large thing costs: an argument, a result, a heap of identical calls or of grants."""

import asyncio
import itertools
import json
import time
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.timing import ms, show, timed_async
from benchmarks.workload import CTX, POLICY, allowed, guard_in
from signoff import Guard, Principal, ToolCall
from signoff.base import clock
from signoff.model.calls import Record, new_id
from signoff.state import grants, records
from signoff.store import Transaction

BOB = Principal(subject="bob", roles=["approver"])
TWINS, DENIED, GRANTS, ROUNDS, TRIES = 100_000, 200, 10_000, 3, 7

_ids = itertools.count()
_SAVING = POLICY + 'permit (principal, action == Action::"call", resource == Tool::"host_save");'


def _call(tool: str, **args: Any) -> ToolCall:
    return ToolCall(id=f"size-{next(_ids)}", tool=f"host_{tool}", args=args)


def _shapes(size: int) -> dict[str, Any]:
    line = "2026-03-04 10:15:02 INFO user=ada@example.com GET https://example.com/a?page=2 --ok\n"
    rows = [
        {"id": 100_000 + n, "email": f"user{n:06}@example.com", "note": f"Paid: {n:040}"}
        for n in range(size // 100)
    ]
    text = json.dumps(rows, separators=(",", ":"))
    return {"text": line * (size // len(line)), "rows": rows, "rows as text": text}


async def _longest_call(guard: Guard, call: ToolCall) -> float:
    """The longest that another caller's allowed write takes, from when it is due, during `call`."""
    large, longest = asyncio.create_task(guard.call(call, CTX)), 0.0
    while not large.done():
        due = time.perf_counter() + 0.002
        await asyncio.sleep(0.002)
        await allowed(guard, "write")
        longest = max(longest, time.perf_counter() - due)
    if large.result().status != "ok":
        raise SystemExit(f"The large call did not run: {large.result().to_text()}")
    return longest


async def stalls(folder: Path) -> None:
    arguments, results = _shapes(3 * 2**20), _shapes(7 * 2**20)
    async with guard_in(folder / "stalls", _SAVING) as guard:

        @guard.protect(risk="write")
        async def save(value: Any = None, shape: str = "") -> Any:
            return results.get(shape)

        @guard.protect(risk="read")
        async def load(shape: str) -> Any:
            return results[shape]

        async def measure(name: str, tool: str, **args: Any) -> None:
            times = [await _longest_call(guard, _call(tool, **args)) for _ in range(TRIES)]
            result = f"{ms(max(times))}, median {ms(median(times))}"
            show(f"Longest stall, {name}", result, "under 100 ms", max(times) < 0.1)

        await asyncio.gather(allowed(guard, "write"), guard.call(_call("save"), CTX))
        await measure("a small call", "save", value="small")
        for shape, value in arguments.items():
            await measure(f"3 MiB argument, {shape}", "save", value=value)
        for shape in results:
            await measure(f"7 MiB result of a read, {shape}", "load", shape=shape)
            await measure(f"7 MiB result of a write, {shape}", "save", shape=shape)


async def _parked(guard: Guard, number: int) -> Record:
    parked = await guard.call(_call("wipe", number=number), CTX)
    return await guard.internals.stored_call(parked.approval_id)


def _with_wipe(folder: Path) -> Guard:
    guard = guard_in(folder)

    @guard.protect(risk="destructive")
    async def wipe(number: int) -> None:
        pass

    return guard


async def _add_twins(guard: Guard, count: int) -> list[str]:
    """One call is parked, and its row is copied: parking them all would take minutes."""
    first = await _parked(guard, 0)
    ids = [first.id, *(new_id() for _ in range(count - 1))]

    def copy(tx: Transaction) -> None:
        for id in ids[1:]:
            records.save(tx.db, replace(first, id=id, identity=id, stored=False))

    await guard.internals.store.write(copy)
    return ids


async def _add_grants(guard: Guard, count: int) -> None:
    """One person's grants for one tool, each for other arguments. The first is for the call."""
    first = await _parked(guard, 0)
    await guard.approvals.approve(first.id, by=BOB, grant="arguments")
    until = clock.moment(clock.now()) + timedelta(hours=1)

    def add(tx: Transaction) -> None:
        for number in range(1, count):
            grants.add(tx, first, BOB, "arguments", until, f"{number:064x}")

    await guard.internals.store.write(add)


def _compare(measure: str, small: list[float], large: list[float], of: str) -> None:
    ratio = median(large) / median(small)
    result = f"{ms(median(large))}, {of} {ms(median(small))}, {ratio:.2f}x"
    show(measure, result, "at most 1.5x", ratio <= 1.5)


async def heaps(folder: Path) -> None:
    async def deny(guard: Guard, ids: list[str]) -> float:
        start = time.perf_counter()
        if any(each.error for each in await guard.approvals.deny_many(ids, by=BOB)):
            raise SystemExit("A measured call was not denied")
        return time.perf_counter() - start

    async def granted(guard: Guard) -> None:
        if (outcome := await guard.call(_call("wipe", number=0), CTX)).status != "ok":
            raise SystemExit(f"The measured call did not run: {outcome.to_text()}")

    async with _with_wipe(folder / "few") as small, _with_wipe(folder / "many") as large:
        heap, few, many = await _add_twins(large, TWINS), [], []
        for first in range(0, 5 * DENIED, DENIED):
            few.append(await deny(small, await _add_twins(small, DENIED)))
            many.append(await deny(large, heap[first : first + DENIED]))
        _compare(f"Denying {DENIED} of {TWINS:,} identical calls", few, many, f"of {DENIED}")

    async with _with_wipe(folder / "one") as small, _with_wipe(folder / "all") as large:
        await _add_grants(small, 1)
        await _add_grants(large, GRANTS)
        few, many = [], []
        for _ in range(50):
            few += await timed_async(partial(granted, small), 5)
            many += await timed_async(partial(granted, large), 5)
        _compare(f"A call with {GRANTS:,} grants", few, many, "with one")
