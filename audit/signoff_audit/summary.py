"""What a period's report says, gathered in one pass over its calls. It reads no payload."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from sys import intern
from typing import NamedTuple, Self

from signoff_audit.access import PeopleCounts
from signoff_audit.accounts import REFUSED, UNSENT, Call, ending_of, parts_in
from signoff_audit.activity import Steps
from signoff_audit.calls import find_calls
from signoff_audit.events import UNREADABLE, Event
from signoff_audit.filters import STOPPED, person
from signoff_audit.queries import Progress, Query, fetch, find, matching
from signoff_audit.rule_history import FILES
from signoff_audit.sql import Connection

UNJUDGED = "unjudged"
"""Stands for the risk of a call that was refused before it had one, as to an unknown tool."""

_DESTRUCTIVE = ("destructive", "ungraded")
_NEVER_RAN = ("blocked", *STOPPED, REFUSED, UNSENT, "connect-required")


class Line(NamedTuple):
    """What a table shows of a call. A long period has too many to keep their whole accounts."""

    event: int
    at: str
    principal: str
    agent: str
    tool: str
    risk: str
    people: tuple[str, ...]
    policy: str
    outcome: str

    @classmethod
    def of(cls, call: Call) -> Self:
        """Shorten an account."""
        return cls(
            call.index,
            intern(call.at[:16]),
            intern(person(call.tenant, call.principal)),
            intern(call.agent or ""),
            intern(call.tool or ""),
            intern(call.risk or ""),
            tuple(map(intern, parts_in(call))),
            intern((call.policy_hash or "")[:8]),
            intern(ending_of(call)),
        )


class BlockReason(NamedTuple):
    """What the calls that never ran are grouped by."""

    tool: str | None
    outcome: str
    cause: str
    policies: str


class Change(NamedTuple):
    """Something done to the guard itself, and the versions that it brought in."""

    event: Event
    versions: dict[str, str]


@dataclass
class Summary:
    """The counts and the notable calls and events of one period."""

    by_risk: Counter[str] = field(default_factory=Counter)
    by_outcome: Counter[str] = field(default_factory=Counter)
    by_step: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    by_toolkit: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    by_principal: defaultdict[tuple[str, str], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    destructive: list[Line] = field(default_factory=list)
    allowed_by: Counter[str] = field(default_factory=Counter)
    """The destructive calls that were let start, by the strongest oversight that each had."""
    unknown: list[Line] = field(default_factory=list)
    blocks: Counter[BlockReason] = field(default_factory=Counter)
    first_block: dict[BlockReason, int] = field(default_factory=dict)
    people_counts: PeopleCounts = field(default_factory=PeopleCounts)
    waits_ms: list[float] = field(default_factory=list)
    """For each call that people approved or denied, how long that took."""
    self_approvals: list[Line] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    set_up: list[Change] = field(default_factory=list)
    """The log's first rules, and each toolkit's first pins. They replace nothing."""
    records: list[Event] = field(default_factory=list)
    """Exports, erasures and legal holds."""
    versions: dict[str, str] = field(default_factory=dict)
    has_loaded: bool = False

    @classmethod
    def of(
        cls,
        conn: Connection,
        query: Query,
        span: range,
        steps: Steps,
        progress: Progress | None = None,
    ) -> Self:
        """Summarise the matching calls, and what else the query's tenants did in `span`."""
        summary = cls()
        for found in find_calls(conn, query, progress=progress):
            if found.call.outcome != UNREADABLE:  # The report's verification names it.
                summary._add(found.call, bisect_right(steps.edges, found.call.cursor))
        loads = Query(kind="config", action="load")
        for earlier in find(conn, loads, before=span.start, limit=1, newest_first=True, marks=True):
            summary.versions, summary.has_loaded = _versions(earlier), True
        tenants = query.filters().get("tenant")
        for row in fetch(conn, matching(conn, Query(kind=("config", "export", "erasure")), span)):
            event = row.event_or_mark()
            is_theirs = not tenants or (event.principal is not None and event.tenant in tenants)
            # The policy is no one tenant's, yet its changes belong in every report.
            if event.kind == "config" and (is_theirs or not event.principal):
                summary._add_change(event)
            elif event.kind in ("export", "erasure") and is_theirs:
                summary.records.append(event)
        return summary

    def _add(self, call: Call, step: int) -> None:
        risk, ending = call.risk or UNJUDGED, ending_of(call)
        self.by_risk[risk] += 1
        self.by_outcome[ending] += 1
        self.by_step[step][risk] += 1
        self.by_toolkit[call.toolkit or ""][risk] += 1
        self.by_principal[call.tenant, call.principal or ""][risk] += 1
        self.people_counts.add(call)
        if call.risk in _DESTRUCTIVE:
            self.destructive.append(Line.of(call))
            if call.allowed:
                self.allowed_by[_oversight(call)] += 1
        if call.was_unknown:
            self.unknown.append(Line.of(call))
        if ending in _NEVER_RAN:
            # What let a call start is not why it then stopped.
            stopped_by = None if call.allowed and ending != "blocked" else call.decided_by
            rules = call.policy_ids if stopped_by == "policy" else ()
            cause = call.cause or stopped_by or ""
            reason = BlockReason(call.tool, ending, cause, ", ".join(rules))
            self.blocks[reason] += 1
            self.first_block.setdefault(reason, call.index)
        if call.self_approved:
            self.self_approvals.append(Line.of(call))
        if call.waited_ms is not None:
            self.waits_ms.append(call.waited_ms)

    def _add_change(self, event: Event) -> None:
        cited = _versions(event)
        new = {name: digest for name, digest in cited.items() if self.versions.get(name) != digest}
        self.versions |= cited
        action = event.detail.get("action")
        if action == "pin" or (action == "load" and not self.has_loaded):
            self.set_up.append(Change(event, new))
        # Loading what was already in force, as at each start, changes nothing.
        elif new or action != "load":
            self.changes.append(Change(event, new))
        self.has_loaded |= action == "load"


def _oversight(call: Call) -> str:
    """Whoever approves their own call is not a second person."""
    if set(call.approvers) - {call.principal, call.actor}:
        return "approvers"
    if set(call.granted_by) - {call.principal, call.actor}:
        return "granted_by"
    return "policy" if call.without_people else "confirmed_by"


def _versions(event: Event) -> dict[str, str]:
    return {name: event.detail[key] for key, name in FILES.items() if key in event.detail}
