"""Timing that the benchmarks share. The peers' environments import it too, so it needs nothing."""

import time
from collections.abc import Awaitable, Callable


def timed(action: Callable[[], object], times: int) -> list[float]:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return seconds


async def timed_async(action: Callable[[], Awaitable[object]], times: int) -> list[float]:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        await action()
        seconds.append(time.perf_counter() - start)
    return seconds


def show(measure: str, result: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else f"{target}: {'met' if met else 'MISSED'}"
    print(f"{measure:<50} {result:<36} {verdict}".rstrip(), flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms"
