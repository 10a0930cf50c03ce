"""The report on a period: one HTML page with no scripts, no outside files and no payloads."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files
from io import StringIO
from math import ceil, log10
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined, Template

from signoff.base.text import counted, visible
from signoff_audit import queries
from signoff_audit.access import holders
from signoff_audit.activity import RISKS, Steps
from signoff_audit.events import Event
from signoff_audit.filters import DEFAULT_TENANT, person
from signoff_audit.queries import Progress, Query
from signoff_audit.rule_history import rule_history
from signoff_audit.sql import Connection
from signoff_audit.summary import UNJUDGED, Summary
from signoff_audit.verification import Verification

_RISKS = (*RISKS, UNJUDGED)
_MOST_BARS = 10
_MOST_COLUMNS = 62
_MOST_LABELS = 7
_DAY_SECONDS = 86400
_ACTIONS = {
    "load": "Rules loaded",
    "tighten": "Second policy applied with it",
    "reload-failed": "Broken or missing file",
    "reset": "Missing file reset",
    "pin": "Tools pinned",
    "tool-changed": "Tool definition changed",
    "accept": "Tool change accepted",
    "freeze": "Calls frozen",
    "unfreeze": "Freeze lifted",
    "rotate-key": "Signing key replaced",
    "acknowledge-break": "Break in the log acknowledged",
    "export": "Export",
    "clock-jump": "The clock jumped",
    "erase": "Erasure",
    "retention": "Erasure by age",
    "hold": "Legal hold placed",
    "release": "Legal hold released",
}
_ENDINGS = {
    "ok": "succeeded",
    "error": "failed",
    "unknown": "may or may not have run",
    "unreported": "had no result reported",
    "unsent": "could not be started",
    "refused": "{was} refused before running",
    "connect-required": "needed an account",
    "blocked": "{was} blocked",
    "denied": "{was} denied",
    "amended": "{was} amended",
    "expired": "expired",
    "cancelled": "{was} cancelled",
}
_PERCENTILES = {"median": 0.5, "nine_in_ten": 0.9, "longest": 1.0}
_WAITS = {
    "Under 1 minute": 60,
    "1 to 5 minutes": 300,
    "5 to 15 minutes": 900,
    "15 to 60 minutes": 3600,
    "Over 1 hour": float("inf"),
}


class Bar(NamedTuple):
    """One row of a stacked bar chart."""

    label: str
    total: int
    shares: dict[str, float]
    """Each series' length, as a percentage of the chart's."""


def render_report(
    conn: Connection,
    query: Query,
    size: int,
    verification: Verification,
    author: str,
    progress: Progress | None = None,
) -> str:
    """Report on the matches among the log's first `size` events."""
    steps = Steps.of(conn, query, _MOST_COLUMNS)
    summary = Summary.of(conn, query, queries.period(conn, query, before=size), steps, progress)
    filters = query.filters()
    tenants = [tenant or DEFAULT_TENANT for tenant in filters.pop("tenant", ())]
    # Rules concern every tenant, and a report on some is for handing to them.
    shows_rules = not tenants or DEFAULT_TENANT in tenants
    calls = summary.by_risk
    risks = [risk for risk in _RISKS if calls[risk]]
    waits = sorted(wait / 1000 for wait in summary.waits_ms)
    top, columns = _columns(steps, summary.by_step)
    pieces = _template().generate(
        summary=summary,
        period=_period(query),
        tenants=tenants,
        filters=filters,
        person=person,
        holders=holders(conn, query, summary.people_counts),
        rules=list(rule_history(conn, query)) if shows_rules else [],
        author=author,
        made=datetime.now(UTC).isoformat(),
        verification=verification,
        endings=_endings(summary.by_outcome),
        risks=risks,
        top=top,
        columns=columns,
        by_risk=[_bar(risk, {risk: calls[risk]}, max(calls.values())) for risk in risks],
        by_toolkit=_bars(summary.by_toolkit.items()),
        by_principal=_bars((person(*who), n) for who, n in summary.by_principal.items()),
        waits=waits and {name: _percentile(waits, q) for name, q in _PERCENTILES.items()},
        wait_bars=_wait_bars(waits),
    )
    # Joining them would first hold every piece of a long table as an object of its own.
    page = StringIO()
    page.writelines(pieces)
    return page.getvalue()


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "text": _text,
        "count": "{:,}".format,
        "counted": counted,
        "span": _span,
        "when": _when,
        "action_text": _action,
        "scope": _scope,
    }
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(source)


def _endings(counts: Counter[str]) -> list[str]:
    """How many calls ended in each way. The numbers add up to all calls."""
    told = [(counts[ending], words) for ending, words in _ENDINGS.items()]
    told.append((counts.total() - sum(n for n, _ in told), "had not ended when this was written"))
    return [f"{n:,} {words}".format(was="was" if n == 1 else "were") for n, words in told if n]


def _percentile(ordered: Sequence[float], fraction: float) -> float:
    return ordered[ceil(fraction * len(ordered)) - 1]


def _bar(label: str, counts: Mapping[str, int], full: int) -> Bar:
    shares = {name: round(100 * n / full, 2) for name, n in counts.items() if n}
    return Bar(label, sum(counts.values()), shares)


def _bars(groups: Iterable[tuple[str, Counter[str]]]) -> list[Bar]:
    ranked = sorted(groups, key=lambda group: (-group[1].total(), group[0]))
    if len(rest := ranked[_MOST_BARS - 1 :]) > 1:
        others = sum((counts for _, counts in rest), Counter[str]())
        ranked[_MOST_BARS - 1 :] = [(f"{len(rest):,} others", others)]
    full = max((counts.total() for _, counts in ranked), default=1)
    return [_bar(label, {risk: counts[risk] for risk in _RISKS}, full) for label, counts in ranked]


def _wait_bars(waits: Sequence[float]) -> list[Bar]:
    counts = Counter(next(name for name, limit in _WAITS.items() if w < limit) for w in waits)
    return [_bar(name, {"wait": counts[name]}, max(counts.values(), default=1)) for name in _WAITS]


def _columns(steps: Steps, counts: Mapping[int, Counter[str]]) -> tuple[int, list[Bar]]:
    """The top of the axis, a round and even number, and a column for each step."""
    tallest = max([2, *(each.total() for each in counts.values())])
    unit = max(2, 10 ** int(log10(tallest)) // 5)
    top = ceil(tallest / unit) * unit
    every, seconds = ceil(len(steps.starts) / _MOST_LABELS), steps.length.total_seconds()
    is_long = seconds * len(steps.starts) > _DAY_SECONDS
    columns = []
    for number, start in enumerate(steps.starts):
        day, clock = f"{start.day} {start:%b}", f"{start:%H:%M}"
        label = day if seconds >= _DAY_SECONDS else f"{day} {clock}" if is_long else clock
        by_risk = {risk: counts[number][risk] for risk in _RISKS if number in counts}
        columns.append(_bar("" if number % every else label, by_risk, top))
    return top, columns


def _period(query: Query) -> str:
    def named(moment: datetime, is_end: bool) -> str:
        if moment.time() != datetime.min.time():
            return f"{moment.day} {moment:%B %Y, %H:%M}"
        day = moment - timedelta(days=is_end)
        return f"{day.day} {day:%B %Y}"

    start = named(query.start, is_end=False) if query.start else "The start of the log"
    return f"{start} to {named(query.end or datetime.now(UTC), is_end=True)}"


def _text(value: Any) -> str:
    return "" if value is None else visible(str(value))


def _action(event: Event) -> str:
    action = _text(event.detail.get("action"))
    return _ACTIONS.get(action, action)


def _scope(scope: Any) -> str:
    if not isinstance(scope, dict):
        return _text(scope)
    return _text(", ".join(f"{name} {value}" for name, value in scope.items()) or "every call")


def _when(at: str) -> str:
    return at[:16].replace("T", " ")


def _span(seconds: float) -> str:
    for unit, length in (("days", _DAY_SECONDS), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"
