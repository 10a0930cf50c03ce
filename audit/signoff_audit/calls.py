"""Finding whole calls. The index finds events, and each leads to the rest of its call.

A call is in a period if any of its events is, and is then told whole. It is listed at the first
event that leads to it, which never changes, so pages hold still while the log grows.
"""

import heapq
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from signoff_audit.accounts import Call
from signoff_audit.encoding import encode
from signoff_audit.events import UNREADABLE, Event
from signoff_audit.filters import STOPPED
from signoff_audit.log import log_size
from signoff_audit.mentions import Mention
from signoff_audit.queries import (
    ROWS_AT_ONCE,
    Progress,
    Query,
    Stored,
    fetch,
    matching,
    period,
    reporting,
)
from signoff_audit.search import Block
from signoff_audit.sql import Connection
from signoff_connectors.contract import Model

_STEPS = ("policy-decision", "approval", "send", "question", "tool-call", "settlement")
_ACTION_FILTERS: tuple[str, ...] = ("approver", "action", "kind")
_VARYING = (*_ACTION_FILTERS, "outcome")
"""The filters that some events of a call pass and others do not."""
_LOGGED_AS = {"unknown": "error", "approved": "pending-approval"} | dict.fromkeys(
    STOPPED, "blocked"
)
_CALL_KEY = re.compile(rb'"callKey":"(\w+)"')
_FEW = 4000
_FIRST_BATCH = 128


class Found(NamedTuple):
    """A call's account, and the events that it was made from."""

    call: Call
    events: list[Event]


class Sample(Model):
    """The calls with the lowest SHA-256 of `SEED:CALLKEY`, out of `population`."""

    seed: str
    population: int
    calls: list[Call]


def is_same_for_events(query: Query) -> bool:
    """Whether a call passes the filters exactly when each of its events does."""
    return query.filters().keys().isdisjoint(_VARYING)


def find_calls(
    conn: Connection,
    query: Query,
    *,
    mention: Mention | None = None,
    after: int | None = None,
    before: int | None = None,
    newest_first: bool = False,
    progress: Progress | None = None,
) -> Iterator[Found]:
    """The matching calls whose cursors lie strictly between `after` and `before`."""
    search = _Search(conn, query, mention)
    first = search.reach.start if after is None else max(search.reach.start, after + 1)
    stop = search.reach.stop if before is None else min(search.reach.stop, before)
    window = range(first, max(first, stop))
    leads = reporting(search.leads(window, newest_first), window, progress)
    leads = mention.among(conn, leads) if mention else leads
    size = _FIRST_BATCH
    while batch := list(islice(leads, size)):
        yield from search.follow(batch)
        size = min(2 * size, ROWS_AT_ONCE)


def indexes_of(calls: Iterable[Found]) -> "array[int]":
    """The indexes of all the calls' events, rising."""
    return array("q", sorted(event.index for found in calls for event in found.events))


def sample(
    conn: Connection, query: Query, size: int, seed: str, progress: Progress | None = None
) -> Sample:
    """Draw calls at random. Anyone with the same calls and seed draws the same ones."""
    population = 0

    def rank(call: Call) -> bytes:
        nonlocal population
        population += 1
        return sha256(f"{seed}:{call.call_key}".encode(errors="replace")).digest()

    calls = (found.call for found in find_calls(conn, query, progress=progress))
    drawn = sorted(heapq.nsmallest(size, calls, key=rank), key=lambda call: call.cursor)
    return Sample(seed=seed, population=population, calls=drawn)


class _Search:
    def __init__(self, conn: Connection, query: Query, mention: Mention | None) -> None:
        self._conn, self._mention = conn, mention
        self._wanted = wanted = query.filters()
        self._log, self._period = range(log_size(conn)), period(conn, query)
        self._shared = {name: values for name, values in wanted.items() if name not in _VARYING}
        self._selective = _selective(wanted)
        self._tail: dict[range, Block] = {}
        # The event that has the vote, the outcome or the text may lie outside the period.
        self._lead = {} if mention or query.start or query.end else self._selective
        self.reach = self._log if mention else self._period

    def leads(self, window: range, newest_first: bool) -> Iterator[int]:
        filters = self._shared | self._lead
        if self._selective and not self._lead:
            selective = list(
                islice(self._matching(self._shared | self._selective, self._log), _FEW)
            )
            if len(selective) < _FEW:
                filters["call_key"] = list(
                    {*map(_key_in, fetch(self._conn, iter(selective)))} - {""}
                )
                if not filters["call_key"]:
                    return iter(())
        return self._matching(filters, window, newest_first)

    def follow(self, indexes: list[int]) -> Iterator[Found]:
        """The wanted calls to which these events are the first to lead."""
        leads = self._read(self._sift(indexes) if self._selective and not self._lead else indexes)
        calls = self._by_call(sorted(leads, key=lambda event: event.index))
        skips_steps = self._lead or self._mention
        if keys := [key for key, events in calls.items() if skips_steps or not _is_whole(events)]:
            calls |= self._by_call(self._read(self._matching({"call_key": keys}, self._log)))
        for lead in leads:
            if lead.kind == UNREADABLE:
                yield Found(Call.of([lead], lead.index), [lead])
            elif (events := calls.get(_key(lead))) and not self._has_earlier_lead(events, lead):
                call = Call.of(events, lead.index)
                if self._is_wanted(call, events):
                    yield Found(call, events)

    def _sift(self, indexes: list[int]) -> list[int]:
        """Leave out the calls that a final success rules out, without the cost of parsing them."""
        wanted, voters = self._wanted, list[bytes]()
        if "ok" in wanted.get("outcome", ["ok"]):
            if "approver" not in wanted or "action" in wanted:
                return indexes
            voters = [encode(who, ascii_only=True) for who in wanted["approver"]]
        rows = [(row, _key_in(row)) for row in fetch(self._conn, iter(indexes))]
        out = {
            key
            for row, key in rows
            if key and _is_final_success(row.body) and not any(who in row.body for who in voters)
        }
        return [row.idx for row, key in rows if key not in out]

    def _has_earlier_lead(self, events: list[Event], lead: Event) -> bool:
        filters = self._lead | {"risk": self._shared.get("risk", [])}
        earlier = [
            event.index
            for event in events
            if self.reach.start <= event.index < lead.index and _passes(event, filters)
        ]
        if earlier and "target" in self._shared:  # An erased payload has no targets left.
            rows = fetch(self._conn, iter(earlier))
            earlier = [row.idx for row in rows if row.has_target(self._shared["target"])]
        if earlier and self._mention:
            earlier = list(self._mention.among(self._conn, earlier))
        return bool(earlier)

    def _is_wanted(self, call: Call, events: list[Event]) -> bool:
        wanted = self._wanted
        if not any(event.index in self._period for event in events):
            return False
        if call.outcome == UNREADABLE:
            return True
        if "risk" in wanted and call.risk not in wanted["risk"]:
            return False
        is_blocked = call.outcome in STOPPED and call.outcome != "amended"
        outcomes = {call.outcome, "blocked" if is_blocked else None}
        if "outcome" in wanted and outcomes.isdisjoint(wanted["outcome"]):
            return False
        if "approver" in wanted and "action" not in wanted:
            if {*call.approvers, *call.granted_by}.isdisjoint(wanted["approver"]):
                return False
            return any(_passes(event, {"kind": wanted.get("kind", [])}) for event in events)
        action = {name: wanted[name] for name in _ACTION_FILTERS if name in wanted}
        return any(_passes(event, action) for event in events)

    def _matching(
        self, filters: dict[str, list[str]], span: range, newest_first: bool = False
    ) -> Iterator[int]:
        query = Query.model_validate(filters)
        return matching(self._conn, query, span, newest_first=newest_first, tail=self._tail)

    def _read(self, indexes: Iterable[int]) -> list[Event]:
        return [row.event_or_mark() for row in fetch(self._conn, iter(indexes))]

    @staticmethod
    def _by_call(events: Iterable[Event]) -> dict[str, list[Event]]:
        calls = defaultdict(list)
        for event in events:
            if key := _key(event):
                calls[key].append(event)
        return dict(calls)


def _key(event: Event) -> str:
    key = event.call_key
    return key if isinstance(key, str) and event.kind in _STEPS else ""


def _key_in(row: Stored) -> str:
    """A connector's detail may have a key of the same name, and then the row has to be parsed."""
    keys = _CALL_KEY.findall(row.body)
    return keys[0].decode() if len(keys) == 1 else _key(row.event_or_mark())


def _is_final_success(body: bytes) -> bool:
    fields, _, detail = body.partition(b'"detail":')
    is_success = b'"kind":"tool-call"' in fields and b'"outcome":"ok"' in fields
    return is_success and b'"provisional"' not in detail


def _selective(wanted: dict[str, list[str]]) -> dict[str, list[str]]:
    """Filters that at least one event of each wanted call passes, and that few others do."""
    for name in _ACTION_FILTERS:
        if name in wanted:
            return {name: wanted[name]}
    outcomes = wanted.get("outcome", [])
    if outcomes and set(outcomes) <= STOPPED.keys():
        return {"action": [STOPPED[each] for each in outcomes]}
    if outcomes and "running" not in outcomes:
        return {"outcome": [_LOGGED_AS.get(each, each) for each in outcomes]}
    return {}


def _passes(event: Event, filters: dict[str, list[str]]) -> bool:
    for name, values in filters.items():
        has: Sequence[object] = event.approvers
        if name != "approver":
            has = [event.detail.get(name) if name == "action" else getattr(event, name)]
        if values and not any(value in values for value in has):
            return False
    return True


def _is_whole(events: list[Event]) -> bool:
    """Most calls never wait and succeed for good, so the log need not be searched for more.

    A failure may be the guard giving up, which a late result then corrects.
    """
    first, last = events[0], events[-1]
    return (
        (first.kind, first.outcome, last.kind) == ("policy-decision", None, "tool-call")
        and last.outcome == "ok"
        and not last.detail.get("provisional")
        and "approvalId" not in first.detail
        and "approvalId" not in last.detail
    )
