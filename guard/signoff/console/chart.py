"""The geometry of the activity chart, in percent, so that it fits any width without a script."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

from signoff.base import clock
from signoff_audit.activity import Activity, Bucket

SERIES = {
    "ok": "Ran",
    "blocked": "Blocked, denied, expired or cancelled",
    "amended": "Amended",
    "error": "Failed, refused or unknown",
    "connect-required": "No account",
}

_FEWEST_BARS = 24
_TICKS = 5


@dataclass(frozen=True)
class Segment:
    """The part of a bar that stands for one outcome."""

    outcome: str
    y: float
    height: float


@dataclass(frozen=True)
class Bar:
    """The calls that ended in one step of time."""

    x: float
    start: datetime
    end: datetime
    summary: str
    segments: list[Segment]
    tick: str | None


@dataclass(frozen=True)
class Chart:
    """The bars, their scale, and the total for each outcome."""

    bars: list[Bar]
    bar_width: float
    top: int
    """The number of calls at the top of the scale. It is even, so that half of it is whole."""
    step_seconds: int
    totals: dict[str, int]


def chart(activity: Activity) -> Chart:
    """Lay out counts of calls as stacked bars."""
    step = timedelta(seconds=activity.step_seconds)
    buckets = activity.buckets
    # A young log would otherwise be drawn as one bar as wide as the page.
    while len(buckets) < _FEWEST_BARS and buckets[0].start.year > 1:
        earlier = Bucket(start=buckets[0].start - step, calls=0, by_risk={}, by_outcome={})
        buckets = [earlier, *buckets]
    top = _round_up(max(bucket.calls for bucket in buckets))
    slot, every = 100 / len(buckets), -(-len(buckets) // _TICKS)
    style = _tick_format(step, step * len(buckets))
    bars = [
        Bar(
            x=round((n + 0.15) * slot, 2),
            start=bucket.start,
            end=bucket.start + step,
            summary=_summary(bucket),
            segments=_stack(bucket, top),
            tick=f"{bucket.start:{style}}" if n % every == 0 else None,
        )
        for n, bucket in enumerate(buckets)
    ]
    totals = {name: sum(b.by_outcome.get(name, 0) for b in buckets) for name in SERIES}
    return Chart(bars, round(0.7 * slot, 2), top, activity.step_seconds, totals)


def _round_up(highest: int) -> int:
    scales = (first * 10**power for power in count() for first in (2, 4, 6, 8, 10))
    return int(next(scale for scale in scales if scale >= highest))


def _tick_format(step: timedelta, span: timedelta) -> str:
    if step >= timedelta(days=28):
        return "%b %Y"
    if step >= timedelta(hours=6):
        return "%d %b"
    return "%a %H:%M" if span > timedelta(days=1) else "%H:%M"


def _stack(bucket: Bucket, top: int) -> list[Segment]:
    segments, y = [], 100.0
    for outcome in SERIES:
        if calls := bucket.by_outcome.get(outcome):
            height = 100 * calls / top
            y -= height
            segments.append(Segment(outcome, round(y, 2), round(height, 2)))
    return segments


def _summary(bucket: Bucket) -> str:
    parts = [f"{n:,} {SERIES[outcome].lower()}" for outcome, n in bucket.by_outcome.items() if n]
    return f"{clock.to_the_minute(bucket.start)}: {', '.join(parts)}"
