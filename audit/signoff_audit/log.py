"""Appending to the log, inside the caller's transaction."""

import os
from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from signoff_audit.encoding import column, encode
from signoff_audit.events import SALT_BYTES, VERSION, Entry, payload_digest, timestamp
from signoff_audit.merkle import leaf_hash
from signoff_audit.sql import Connection

WRITER = 2
"""The schema that this release writes. A database refuses the events of an older one."""

SKEW = timedelta(minutes=1)
"""How far clocks may differ before one of them is taken to have been wrong."""

_START = b'{"v":%d,"index":%%d,"id":"%%s","at":"%%s",%%s%%s%%s' % VERSION
_ID_BYTES = 16
_COUNTERS = "tenant-events"


class Appender:
    """The log's end for the length of one write transaction.

    Making one locks the head on PostgreSQL. On SQLite the transaction must already be a writing
    one. Call `flush` before committing.
    """

    __slots__ = ("_at", "_clock", "_conn", "_counts", "_events", "_payloads", "_size")

    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._size: int | None = None
        self._at, self._clock = "", b""
        self._counts: dict[str, int] = {}
        self._events: list[tuple[object, ...]] = []
        self._payloads: list[tuple[object, ...]] = []
        if conn.dialect == "postgresql":
            conn.execute("SELECT id FROM signoff_head FOR UPDATE")

    def append(self, entry: Entry) -> int:
        """Add an event and return its index."""
        index = self._find_end() if self._size is None else self._size
        noise = os.urandom(SALT_BYTES + _ID_BYTES)
        salt, event_id = noise[:SALT_BYTES], noise[SALT_BYTES:].hex()
        number = b'"tenantIndex":%d,' % self._count(entry.tenant) if entry.tenant else b""
        start = index, event_id.encode(), self._at.encode(), self._clock, number
        body = _START % (*start, entry.fields)
        if entry.payload is None:
            body += b"}"
        else:
            body += b',"payloadDigest":"%s"}' % payload_digest(salt, entry.payload).encode()
            self._payloads.append((index, salt, entry.targets, entry.payload.decode()))
        self._events.append((index, self._at, *entry.columns, leaf_hash(body), body.decode()))
        self._size = index + 1
        return index

    def _count(self, tenant: str) -> int:
        """The next number of a tenant, by which its bundle shows that none is missing."""
        number = self._counts.get(tenant) or numbered_events(self._conn, tenant)
        self._counts[tenant] = number + 1
        return number

    @property
    def is_ahead(self) -> bool:
        """Whether the log's time is ahead of the clock, by more than clocks differ."""
        if self._size is None:
            self._find_end()
        return bool(self._clock)

    def _find_end(self) -> int:
        index, at = last_event(self._conn)
        # A clock that steps back must not make the log's times go back.
        now = datetime.now(UTC)
        written = timestamp(now)
        self._at = max(at, written)
        if at > written and at > timestamp(now + SKEW):
            self._clock = b'"clock":"%s",' % written.encode()
        self._size = int(index) + 1
        return self._size

    def keep_document(self, kind: str, text: str) -> str:
        """Store a text that events cite, and return the hash that they cite it by."""
        body = text.encode(errors="surrogatepass")
        digest = sha256(body).hexdigest()
        known = self._conn.execute("SELECT 1 FROM signoff_documents WHERE hash = ?", (digest,))
        if not known.fetchone():
            self._conn.execute(
                "INSERT INTO signoff_documents (hash, kind, body) VALUES (?, ?, ?)",
                (digest, kind, body),
            )
        return digest

    def flush(self) -> None:
        """Write the events and payloads that were appended."""
        if self._events:
            self._conn.executemany(
                "INSERT INTO signoff_events (idx, at, kind, subject, tool, risk, outcome, leaf,"
                f" body, writer) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, {WRITER})",
                self._events,
            )
            self._events = []
        if self._payloads:
            self._conn.executemany(
                "INSERT INTO signoff_payloads (idx, salt, targets, body) VALUES (?, ?, ?, ?)",
                self._payloads,
            )
            self._payloads = []
        if self._counts:
            _store_counts(self._conn, self._counts)
            self._counts = {}


def _counter(tenant: str) -> str:
    return encode(tenant, ascii_only=True).decode()


def _store_counts(conn: Connection, counts: dict[str, int]) -> None:
    conn.executemany(
        "INSERT INTO signoff_state (namespace, key, value) VALUES (?, ?, ?)"
        " ON CONFLICT (namespace, key) DO UPDATE SET value = excluded.value",
        [(_COUNTERS, _counter(tenant), str(count)) for tenant, count in counts.items()],
    )


def reset_counts(conn: Connection, counts: dict[str, int]) -> None:
    """Say how many numbered events each tenant has, and that no other has any."""
    conn.execute("DELETE FROM signoff_state WHERE namespace = ?", (_COUNTERS,))
    _store_counts(conn, counts)


def numbered_events(conn: Connection, tenant: str) -> int:
    """How many of a tenant's events have a `tenantIndex`."""
    sql = "SELECT value FROM signoff_state WHERE namespace = ? AND key = ?"
    row = conn.execute(sql, (_COUNTERS, _counter(tenant))).fetchone()
    return int(row[0]) if row else 0


def last_event(conn: Connection) -> tuple[int, str]:
    """The index and time of the log's last event."""
    last = conn.execute("SELECT idx, at FROM signoff_events ORDER BY idx DESC LIMIT 1").fetchone()
    return (last[0], last[1]) if last else (-1, "")


def log_size(conn: Connection) -> int:
    """Return the number of events in the log."""
    (last,) = conn.execute("SELECT max(idx) FROM signoff_events").fetchone()
    return 0 if last is None else int(last) + 1


def index_at(conn: Connection, moment: datetime, size: int) -> int:
    """The index of the first event at or after a moment, or `size` if there is none."""

    def time_of(index: int) -> str:
        sql = "SELECT at FROM signoff_events WHERE idx >= ? ORDER BY idx LIMIT 1"
        return str(conn.execute(sql, (index,)).fetchone()[0])

    return bisect_left(range(size), timestamp(moment), key=time_of)


def has_stray_payloads(conn: Connection, size: int) -> bool:
    """Payloads past the log's end show that its last events were deleted."""
    sql = "SELECT 1 FROM signoff_payloads WHERE idx >= ? LIMIT 1"
    return conn.execute(sql, (size,)).fetchone() is not None


def document(conn: Connection, digest: str) -> str | None:
    """The text that events cite by this hash."""
    body = document_bytes(conn, digest)
    return None if body is None else body.decode(errors="surrogatepass")


def document_bytes(conn: Connection, digest: str) -> bytes | None:
    """Return the stored bytes of the document with this hash, or None."""
    sql = "SELECT body FROM signoff_documents WHERE hash = ?"
    row = conn.execute(sql, (column(digest),)).fetchone()
    if row is None:
        return None
    # SQLite lets a column hold any type, and an edit by hand leaves text there.
    return row[0] if isinstance(row[0], bytes) else str(row[0]).encode()
