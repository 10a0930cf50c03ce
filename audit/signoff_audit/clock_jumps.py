"""Telling the age of events while the log's time is ahead of the clock.

An event's `at` never decreases, so after one from a clock that ran ahead, it stands still. The
events written meanwhile also say what their writer's `clock` read.
"""

from bisect import bisect_left
from datetime import UTC, datetime

from signoff_audit.encoding import decode
from signoff_audit.events import timestamp
from signoff_audit.log import SKEW, index_at, last_event, log_size
from signoff_audit.sql import Connection

_NEXT_WITH_CLOCK = (
    "SELECT body FROM signoff_events WHERE idx >= ? AND substr(body, 1, 128) LIKE ?"
    " ORDER BY idx LIMIT 1"
)


def log_time(conn: Connection) -> datetime | None:
    """The time of the last event, if there is one and it can be read."""
    _, at = last_event(conn)
    try:
        return datetime.fromisoformat(at).astimezone(UTC) if at else None
    except (TypeError, ValueError):  # Verification reports it.
        return None


def jump(conn: Connection, now: datetime) -> tuple[int, datetime] | None:
    """The first event that is ahead of `now`, and the time that the log has reached."""
    reached = log_time(conn)
    if reached is None or reached <= now + SKEW:
        return None
    return index_at(conn, now + SKEW, log_size(conn)), reached


def written_before(conn: Connection, moment: datetime, now: datetime) -> int:
    """How many events are known to have been written before a moment."""
    size = log_size(conn)
    count, ahead = index_at(conn, moment, size), jump(conn, now)
    if ahead is None or ahead[0] != count:
        return count

    def written_by(index: int) -> str:
        row = conn.execute(_NEXT_WITH_CLOCK, (index, '%Z","clock":"%')).fetchone()
        return str(decode(row[0])["clock"]) if row else timestamp(now + SKEW)

    return count + bisect_left(range(count, size), timestamp(moment), key=written_by)
