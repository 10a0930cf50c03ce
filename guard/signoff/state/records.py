"""The table of calls. Its column `likeness` holds a record's `content_key`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from signoff.model.approvals import State
from signoff.model.calls import OPEN, CheckedCall, Header, Record, Review, id_start
from signoff.model.encoded import Encoded, load
from signoff.state import replays, waiting
from signoff.store.grouping import Effect, write
from signoff_audit.sql import Connection, placeholders
from signoff_connectors.contract import ToolOutcome

_CHANGING = (
    "state, likeness, attended, deadline, claim, started_at, ended_at,"
    " header, request, review, outcome"
)
_FIXED = "id, created_at, identity, fingerprint, twin_key"
_SELECT = f"SELECT {_FIXED}, {_CHANGING} FROM signoff_calls WHERE "
_SELECT_IDS = "SELECT id FROM signoff_calls WHERE "
_IN_STATE = "attended = 1 AND state = ? ORDER BY id"
_BROWSED_AT_ONCE = 16
_INSERT = (
    f"INSERT INTO signoff_calls ({_CHANGING},"
    f" {_FIXED}, tenant, subject) VALUES ({', '.join('?' * 18)})"
)
_UPDATE = f"UPDATE signoff_calls SET {_CHANGING.replace(',', ' = ?,')} = ? WHERE id = ?"
_BY_ID, _BY_IDENTITY = f"{_SELECT}id = ?", f"{_SELECT}identity = ?"
_BY_CONTENT = f"{_SELECT}likeness = ? ORDER BY id DESC LIMIT 1"
_LEASE = "SELECT state, claim FROM signoff_calls WHERE id = ?"


def save(db: Connection, record: Record) -> None:
    """Insert the call, or update it."""
    ended = record.state not in OPEN and not record.is_watched
    changing = (
        record.state,
        record.content_key,
        int(record.attended),
        record.deadline,
        record.claim,
        record.started_at,
        record.ended_at,
        record.header.text(has_ended=ended),
        record.checked.text() if record.checked and not ended else None,
        record.review.model_dump_json(exclude_none=True) if record.review else None,
        record.result.text() if record.result else None,
        record.id,
    )
    if record.stored:
        if record.attended:
            write(db, *waiting.recount(db, record, "-"), lambda: _effect(record))
        write(db, _UPDATE, changing, lambda: _effect(record))
    else:
        principal = record.ctx.principal
        fixed = record.created_at, record.identity, record.fingerprint, record.twin_key
        row = *changing, *fixed, principal.tenant, principal.subject
        write(db, _INSERT, row, lambda: _effect(record))
        record.stored = True
    if record.state == "pending":
        write(db, *waiting.recount(db, record, "+"), lambda: _effect(record))


def _effect(record: Record) -> Effect:
    """What the rest of its group must read again once a call is written.

    They may still find it under a content key that it has lost, or unsettled when it no longer is,
    as if they had come a moment sooner. Either makes a call wait, and neither makes one run.
    """
    effect: dict[str, dict[tuple[str | None], None]] = {
        _BY_ID: {(record.id,): None},
        _BY_IDENTITY: {(record.identity,): None},
        _BY_CONTENT: {(record.content_key,): None},
        _LEASE: {(record.id,): None},
    }
    return effect if record.state == "unknown" else effect | {_unsettled(1): {}}


def scan(db: Connection, where: str, params: Sequence[Any]) -> Iterator[Record]:
    """The calls that match an SQL condition. A row is parsed only when it is reached."""
    return map(_read, db.execute(_SELECT + where, params).fetchall())


def browse(db: Connection, where: str, params: Sequence[Any]) -> Iterator[Record]:
    """`scan` for a reader that may stop early. Rows can be megabytes, so few are held at once."""
    ids = [row[0] for row in db.execute(_SELECT_IDS + where, params).fetchall()]
    for first in range(0, len(ids), _BROWSED_AT_ONCE):
        some = ids[first : first + _BROWSED_AT_ONCE]
        yield from sorted(
            scan(db, f"id IN ({placeholders(some)})", some), key=lambda found: some.index(found.id)
        )


def _read(row: Sequence[Any]) -> Record:
    id, created_at, identity, fingerprint, twin_key, state, key, attended, *rest = row
    deadline, claim, started_at, ended_at, header, request, review, outcome = rest
    return Record(
        id=id,
        created_at=created_at,
        header=load(Header, header),
        state=state,
        identity=identity,
        content_key=key,
        fingerprint=fingerprint,
        twin_key=twin_key,
        attended=bool(attended),
        deadline=deadline,
        claim=claim,
        started_at=started_at,
        ended_at=ended_at,
        checked=Encoded(CheckedCall, text=request) if request else None,
        review=Review.model_validate_json(review) if review else None,
        result=Encoded(ToolOutcome, text=outcome) if outcome else None,
        stored=True,
    )


def get(db: Connection, id: str) -> Record | None:
    """The call with this id, whatever text that is."""
    return _first(db, _BY_ID, id) if id.isascii() and id.isalnum() else None


def header_of(db: Connection, id: str) -> Header | None:
    """A call's header, without its arguments and result, which can be megabytes."""
    row = db.execute("SELECT header FROM signoff_calls WHERE id = ?", (id,)).fetchone()
    return load(Header, row[0]) if row else None


def earlier(db: Connection, record: Record) -> Record | None:
    """The stored call with the same identity or, without one, the latest with the same content."""
    if record.identity:
        return _first(db, _BY_IDENTITY, record.identity)
    return _first(db, _BY_CONTENT, record.content_key)


def _first(db: Connection, query: str, key: str | None) -> Record | None:
    rows = db.execute(query, (key,)).fetchall()
    return _read(rows[0]) if rows else None


def in_state(db: Connection, state: State) -> Iterator[Record]:
    """The calls that people see in this state, oldest first."""
    return browse(db, _IN_STATE, (state,))


def pin_only(db: Connection) -> Iterator[Record]:
    """The calls that wait only for their tools' definitions to be accepted."""
    where = "attended = 1 AND state = 'pending' AND review LIKE ?"
    return scan(db, where, ('%"pinOnly":true}',))


def ids_in_state(db: Connection, state: State) -> list[str]:
    """The ids of `in_state`."""
    return [row[0] for row in db.execute(_SELECT_IDS + _IN_STATE, (state,)).fetchall()]


def approved(db: Connection) -> dict[str, str]:
    """The tenant of each call that is approved and has not run, by its id, oldest first."""
    rows = db.execute(f"SELECT id, tenant FROM signoff_calls WHERE {_IN_STATE}", ("approved",))
    return {row[0]: row[1] for row in rows.fetchall()}


def watched(db: Connection) -> dict[str, float]:
    """When each watched call ended, by id."""
    sql = "SELECT id, ended_at FROM signoff_calls WHERE deadline > 0 AND state = 'done'"
    return {row[0]: row[1] for row in db.execute(sql).fetchall()}


def unsettled(db: Connection, found: Sequence[Record], now: float) -> set[str]:
    """The ids of those calls that are identical to one that is unknown, or whose lease lapsed."""
    rows = db.execute(_unsettled(len(found)), (*_twin_keys(found), now)).fetchall()
    return {record.id for record in found for keys in rows if _is_twin(record, *keys)}


def has_unsettled_twin(db: Connection, record: Record, now: float) -> bool:
    """`unsettled`, for one call."""
    rows = db.execute(_unsettled(1), (record.fingerprint, record.twin_key, now)).fetchall()
    return bool(rows) and any(_is_twin(record, *keys) for keys in rows)


@lru_cache(maxsize=8)
def _unsettled(calls: int) -> str:
    select, unknown = "SELECT fingerprint, twin_key FROM signoff_calls WHERE", "state = 'unknown'"
    keys = placeholders(range(calls))
    return (
        f"{select} attended = 1 AND fingerprint IN ({keys}) AND {unknown} UNION ALL"
        f" {select} attended = 1 AND twin_key IN ({keys}) AND {unknown} UNION ALL"
        f" {select} deadline <= ? AND state = 'running'"
    )


def _twin_keys(found: Sequence[Record]) -> list[str | None]:
    return [*(record.fingerprint for record in found), *(record.twin_key for record in found)]


def _is_twin(record: Record, *keys: str | None) -> bool:
    return any(key in keys for key in (record.fingerprint, record.twin_key) if key)


def count(db: Connection, state: State, tenant: str | None) -> int:
    """How many calls people see in this state, in one tenant or in all."""
    where, params = ("", []) if tenant is None else (" AND tenant = ?", [tenant])
    sql = f"SELECT count(*) FROM signoff_calls WHERE attended = 1 AND state = ?{where}"
    return int(db.execute(sql, [state, *params]).fetchone()[0])


def overdue(db: Connection, now: float, limit: int) -> list[Record]:
    """Calls whose expiry or lease has passed."""
    return list(scan(db, "deadline <= ? ORDER BY deadline LIMIT ?", (now, limit)))


def forget_content_key(db: Connection, id: str) -> None:
    """Note that the result was collected, so that an identical call is a new one."""
    db.execute("UPDATE signoff_calls SET likeness = NULL WHERE id = ?", (id,))


def restore_content_key(
    db: Connection, twin: Record, *, made_after: float, ended_after: float
) -> None:
    """Undo the collection of a result. `made_after` bounds the search among calls never parked."""
    ended = "fingerprint = ? AND identity IS NULL AND likeness IS NULL AND ended_at >= ?"
    params = twin.fingerprint, ended_after
    found = [
        *scan(db, f"attended = 1 AND {ended}", params),
        *scan(db, f"id >= ? AND attended = 0 AND {ended}", (id_start(made_after), *params)),
    ]
    for record in found:
        is_result = record.outcome and record.outcome.status != "connect-required"
        if is_result and record.key_by_content() == twin.content_key:
            sql = "UPDATE signoff_calls SET likeness = ? WHERE id = ?"
            db.execute(sql, (twin.content_key, record.id))


def forget_identity(db: Connection, id: str) -> None:
    """Free the call's id for another call."""
    db.execute("UPDATE signoff_calls SET identity = NULL, likeness = NULL WHERE id = ?", (id,))


def holds_lease(db: Connection, record: Record) -> bool:
    """Whether the call still runs under this record's claim."""
    row = db.execute(_LEASE, (record.id,)).fetchone()
    return row is not None and tuple(row) == ("running", record.claim)


def has_moved(db: Connection, record: Record, now: float) -> bool:
    """Whether a call's state or review has changed since it was read, or its time has run out."""
    stored = get(db, record.id)
    is_same = stored and (stored.state, stored.review) == (record.state, record.review)
    return not is_same or (record.deadline is not None and record.deadline <= now)


def renew_leases(db: Connection, ids: Iterable[str], until: float) -> list[str]:
    """Extend leases. Returns the calls that are no longer running."""
    sql = "UPDATE signoff_calls SET deadline = ? WHERE id = ? AND state = 'running'"
    renewed = {id: db.execute(sql, (until, id)) for id in ids}
    return [id for id, cursor in renewed.items() if cursor.rowcount != 1]


def delete(db: Connection, record: Record) -> None:
    """Delete a call."""
    write(db, "DELETE FROM signoff_calls WHERE id = ?", (record.id,), lambda: _effect(record))


def open_call_keys(db: Connection) -> set[str]:
    """The calls that have not ended or are watched, and so still need their arguments."""
    rows = db.execute(
        "SELECT id FROM signoff_calls WHERE deadline IS NOT NULL"
        " UNION SELECT id FROM signoff_calls WHERE attended = 1 AND state = 'unknown'"
    ).fetchall()
    return {row[0] for row in rows}


def erase_calls(db: Connection, call_keys: Iterable[str]) -> None:
    """Leave only the identity and state of ended calls, so that a repeat still never runs."""
    keys = [(key,) for key in call_keys]
    db.executemany(
        "UPDATE signoff_calls SET fingerprint = NULL, twin_key = NULL, likeness = NULL,"
        " review = NULL, outcome = NULL WHERE id = ? AND request IS NULL",
        keys,
    )
    db.executemany(
        f"DELETE FROM signoff_state WHERE namespace = '{replays.NAMESPACE}' AND key = ?", keys
    )
    db.executemany(
        "DELETE FROM signoff_grants WHERE approval_id = ? AND args_digest IS NOT NULL", keys
    )
