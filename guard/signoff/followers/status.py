"""How each follower is doing, as any process can read it from the database."""

from datetime import datetime
from typing import Literal

from signoff.base import clock
from signoff.config.notify import FollowerSettings, ReminderSettings
from signoff.guard import Guard
from signoff.state.cursors import read_cursor, refused
from signoff_audit.log import index_at, log_size
from signoff_audit.queries import Query, find
from signoff_audit.sql import Connection
from signoff_connectors.contract import Model


class FollowerStatus(Model):
    """How far behind one follower is, and its last error."""

    name: str
    state: Literal["running", "failing", "stopped"]
    """It is stopped when no process delivers for it."""
    lag: int
    """The events that it has yet to pass, whether or not they are for it."""
    lag_seconds: float
    """The age of the oldest of them."""
    delivered_at: datetime | None = None
    failures: int = 0
    """Attempts that have failed since the last that did not."""
    refused: int = 0
    """Messages that were refused, and are tried again while later ones go on."""
    last_error: str | None = None
    last_error_at: datetime | None = None


async def follower_status(guard: Guard) -> list[FollowerStatus]:
    """One for each follower in guard.json."""
    followers = guard.settings.notify.followers().items()
    return await guard.internals.store.read(lambda db: [_status(db, *each) for each in followers])


def _status(db: Connection, name: str, settings: FollowerSettings) -> FollowerStatus:
    cursor, now = read_cursor(db, name), clock.now()
    progress = cursor.progress
    due, size = now, log_size(db)
    if isinstance(settings, ReminderSettings):
        due -= settings.after.total_seconds()
        size = index_at(db, clock.moment(due), size)
    oldest = find(db, Query(), after=progress.position - 1, before=size, limit=1)
    is_held, set_aside = cursor.held_until > now, len(refused(db, name))
    is_failing = progress.failures or set_aside
    return FollowerStatus(
        name=name,
        state="stopped" if not is_held else "failing" if is_failing else "running",
        lag=max(0, size - progress.position),
        lag_seconds=max(0, round(due - oldest[0].time.timestamp(), 3)) if oldest else 0,
        delivered_at=_moment(progress.delivered_at),
        failures=progress.failures,
        refused=set_aside,
        last_error=progress.error,
        last_error_at=_moment(progress.error_at),
    )


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else clock.moment(seconds)
