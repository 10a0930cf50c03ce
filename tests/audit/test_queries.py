import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from signoff_audit import Query, queries, search
from signoff_audit.search import BLOCK
from signoff_audit.times import parse_end, parse_start

NOW = datetime(2026, 12, 10, 15, 30, tzinfo=UTC)

FILTERS = [
    (Query(), lambda e: True),
    (Query(principal="zoë"), lambda e: e.subject == "zoë"),
    (Query(principal="alice", risk="write"), lambda e: (e.subject, e.risk) == ("alice", "write")),
    (Query(tool=["tool_1", "tool_2"]), lambda e: e.tool in ("tool_1", "tool_2")),
    (Query(tenant="tenant-1", outcome="blocked"), lambda e: e.index % 22 == 11),
    (Query(agent="agent-3", toolkit="kit-2", connector="connector-0"), lambda e: e.index % 30 == 8),
    (Query(target="customer:4"), lambda e: e.payload["targets"] == ["customer:4"]),
    (Query(approver="dan", kind="tool-call"), lambda e: "dan" in e.approvers),
    (Query(run="run-102"), lambda e: 1020 <= e.index < 1030),
    (Query(call_id="c5", call_key="key-5"), lambda e: e.index == 5),
    (Query(principal="alice' OR 1=1 --"), lambda e: False),
]


async def paged(trail, query, newest_first):
    found, cursor = [], {}
    while page := await trail.events(query, limit=700, newest_first=newest_first, **cursor):
        found += [event.index for event in page]
        cursor = {"before" if newest_first else "after": found[-1]}
    return found


async def test_pages_of_any_filter_agree_with_reading_every_event(log, monkeypatch):
    for module in (search, queries):
        monkeypatch.setattr(module, "SEGMENT", BLOCK)
    await log.grow(2 * BLOCK + 50)
    await log.grow(20, sign=False)
    everything = await log.trail.events(limit=10_000, payloads=True)

    for query, passes in FILTERS:
        expected = [event.index for event in everything if passes(event)]
        assert await paged(log.trail, query, newest_first=False) == expected, query
        assert await paged(log.trail, query, newest_first=True) == expected[::-1], query
        assert await log.trail.count(query) == len(expected)


async def test_a_period_includes_its_start_and_not_its_end(log):
    for _ in range(3):
        await log.grow(4)
    events = await log.trail.events()

    found = await log.trail.events(Query(start=events[4].at, end=events[8].time))

    assert [event.index for event in found] == [4, 5, 6, 7]
    assert await log.trail.count(Query(start="1h", end="today")) == 12
    assert await log.trail.count(Query(end="1h")) == 0


async def test_tail_yields_matches_from_other_processes_as_they_come(local_log, open_log):
    await local_log.grow(3)
    tail = local_log.trail.tail(Query(principal="bob"), after=2)
    waiting = asyncio.ensure_future(anext(tail))

    await (await open_log()).grow(5)

    assert [(await waiting).index, (await anext(tail)).index] == [4, 7]
    await tail.aclose()


async def test_activity_counts_each_call_in_its_own_bucket(local_log, at_time):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    for days_ago, count in ((9, 1000), (8, 100), (2, 8)):
        at_time(today - timedelta(days=days_ago))
        await local_log.grow(count)

    chart = await local_log.trail.activity(most_buckets=12)
    writes = await local_log.trail.activity(Query(risk="write"), most_buckets=12)

    assert chart.step_seconds == 86400
    assert [bucket.calls for bucket in chart.buckets] == [1000, 100, 0, 0, 0, 0, 0, 8, 0, 0]
    assert chart.buckets[1].by_risk == {"read": 50, "write": 25, "destructive": 25, "ungraded": 0}
    assert chart.buckets[1].by_outcome["blocked"] == 9
    assert (writes.buckets[1].calls, writes.buckets[1].by_risk["read"]) == (25, 0)


@pytest.mark.parametrize(
    ("typed", "start", "end"),
    [
        ("2026-12-01", "2026-12-01T00:00Z", "2026-12-02T00:00Z"),
        (" 2026-02 ", "2026-02-01T00:00Z", "2026-03-01T00:00Z"),
        ("yesterday", "2026-12-09T00:00Z", "2026-12-10T00:00Z"),
        ("2026-12-01T09:30+01:00", "2026-12-01T08:30Z", None),
        ("2026-12-01 09:30", "2026-12-01T09:30Z", None),
        ("2026-12-01 09:30:00 UTC", "2026-12-01T09:30Z", None),
        ("7d", "2026-12-03T15:30Z", None),
        ("1h30m ago", "2026-12-10T14:00Z", None),
    ],
)
def test_times_are_read_as_people_type_them(typed, start, end):
    assert parse_start(typed, NOW) == datetime.fromisoformat(start)
    assert parse_end(typed, NOW) == datetime.fromisoformat(end or start)


@pytest.mark.parametrize("typed", ["01/12/2026", "1.12.26", "12-01-2026"])
def test_an_ambiguous_date_is_refused(typed):
    with pytest.raises(ValueError, match=r"ambiguous.*2026-12-01"):
        parse_start(typed)


@pytest.mark.parametrize("typed", ["", "7", "2026", "2026-13-01", "soon", "999y", "9999-12-31"])
def test_what_is_not_a_time_gets_examples(typed):
    with pytest.raises(ValueError, match=r"not a time.*7d"):
        parse_end(typed)
