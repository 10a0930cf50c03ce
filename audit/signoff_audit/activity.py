"""Counts of ended calls over time, for a chart. They come from the search index alone."""

from bisect import bisect_right
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from signoff_audit.filters import CHOICES
from signoff_audit.log import index_at, log_size
from signoff_audit.queries import Query, find, matching, matching_blocks, period
from signoff_audit.search import BLOCK
from signoff_audit.sql import Connection
from signoff_connectors.contract import Model

RISKS = CHOICES["risk"]
OUTCOMES = ("ok", "error", "blocked", "connect-required")

_TRIED = 16
_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)
_STEPS = [timedelta(minutes=n) for n in (1, 5, 15, 60, 180, 360)] + [
    timedelta(days=n) for n in (1, 7, 28, 91, 364)
]


class Bucket(Model):
    """The calls that ended in one step of the chart."""

    start: datetime
    calls: int
    by_risk: dict[str, int]
    """A call to an unknown tool has no grade, so these may add up to fewer than `calls`."""
    by_outcome: dict[str, int]
    """By `OUTCOMES`, and `amended`, which is no part of `blocked`."""


class Activity(Model):
    """Counts of ended calls, in steps of equal length."""

    step_seconds: int
    buckets: list[Bucket]


class Steps(NamedTuple):
    """A period, cut into steps of equal length."""

    length: timedelta
    starts: list[datetime]
    edges: list[int]
    """The index at which each step but the first begins."""

    @classmethod
    def of(cls, conn: Connection, query: Query, most: int) -> Self:
        """Cut the query's period: by default, from the first event until now."""
        now = datetime.now(UTC)
        end = min(query.end or now, now)
        start = min(end, query.start or _first_time(conn) or end)
        step = next((each for each in _STEPS if (end - start) / each <= most), _STEPS[-1])
        first = start - (start - _MONDAY) % step
        starts = [first + step * n for n in range(max(1, -((first - end) // step)))]
        size = log_size(conn)
        return cls(step, starts, [index_at(conn, moment, size) for moment in starts[1:]])


def activity(conn: Connection, query: Query, *, most_buckets: int = 48) -> Activity:
    """Count the matching calls over time: by default, from the first event until now."""
    step, starts, edges = Steps.of(conn, query, most_buckets)

    def counts(**narrower: str) -> list[int]:
        chosen = query.filters()
        if any(value not in chosen.get(name, [value]) for name, value in narrower.items()):
            return [0] * len(starts)
        exactly = {name: (value,) for name, value in narrower.items()}
        narrowed = query.model_copy(update={**exactly, "kind": ("tool-call",)})
        return _counts(conn, narrowed, edges)

    by_risk = {risk: counts(risk=risk) for risk in RISKS}
    by_outcome = {outcome: counts(outcome=outcome) for outcome in OUTCOMES}
    by_outcome["amended"] = [0] * len(starts)
    for index in _amended(conn, query) if any(by_outcome["blocked"]) else ():
        by_outcome["blocked"][bisect_right(edges, index)] -= 1
        by_outcome["amended"][bisect_right(edges, index)] += 1
    buckets = [
        Bucket(
            start=moment,
            calls=sum(series[n] for series in by_outcome.values()),
            by_risk={risk: series[n] for risk, series in by_risk.items()},
            by_outcome={outcome: series[n] for outcome, series in by_outcome.items()},
        )
        for n, moment in enumerate(starts)
    ]
    return Activity(step_seconds=int(step.total_seconds()), buckets=buckets)


def _amended(conn: Connection, query: Query) -> set[int]:
    """The matching endings of amended calls. Each is logged as blocked, right after its `amend`."""
    span = period(conn, query)
    before = range(max(span.start - 1, 0), span.stop)
    endings = {
        index + 1 for index in matching(conn, Query(kind="approval", action="amend"), before)
    }
    blocked = query.model_copy(update={"kind": ("tool-call",), "outcome": ("blocked",)})
    return endings and endings.intersection(matching(conn, blocked, span))


def _first_time(conn: Connection) -> datetime | None:
    for event in find(conn, Query(), limit=_TRIED, marks=True):
        with suppress(ValueError):
            return event.time.astimezone(UTC)
    return None


def _counts(conn: Connection, query: Query, edges: list[int]) -> list[int]:
    """How many matches lie before the first edge, between each two, and after the last."""
    totals = [0] * (len(edges) + 1)
    for first, bits in matching_blocks(conn, query, period(conn, query)):
        bucket = bisect_right(edges, first)
        while bucket < len(edges) and edges[bucket] < first + BLOCK:
            earlier = bits & ((1 << edges[bucket] - first) - 1)
            totals[bucket] += earlier.bit_count()
            bits ^= earlier
            bucket += 1
        totals[bucket] += bits.bit_count()
    return totals
