"""The search index: for each term, bitmaps of the events that have it.

A B-tree for each filter would dirty a page for each filter at every commit. Instead, events are
indexed a block at a time once the block is full, and readers scan the short tail after the last
block. Rows are keyed by segment first, so indexing touches as few pages in a long log as in a
short one.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import repeat
from operator import itemgetter
from typing import Any

from signoff_audit.sql import Connection, placeholders
from signoff_connectors.contract import Json

BLOCK = 1024
SEGMENT = 32 * BLOCK

Row = tuple[int, int, int, bytes]
"""Segment, term id, the first event with the term, and a bitmap that starts at that event."""

START = itemgetter(2)

Bitmaps = dict[int, int]
"""By the first index of a block, a number whose bit `n` stands for the block's event `n`."""


Traits = tuple[Any, ...]
"""An event's value for each of `FILTERS`, or None. The last two values are lists."""

FILTERS = (
    *("kind", "tenant", "principal", "agent", "run", "call_id", "tool", "risk", "outcome"),
    *("call_key", "toolkit", "connector", "action", "approver", "target"),
)
_BITS = [1 << place for place in range(BLOCK)]
_NOTHING: Traits = (None,) * len(FILTERS)


def traits_of(event: Json, targets: list[Any] | None) -> Traits:
    """Everything that an event can be found by."""
    field, principal = event.get, event.get("principal") or {}
    detail = (field("detail") or {}).get
    return (
        field("kind"),
        principal.get("tenant"),
        principal.get("subject"),
        field("agent"),
        field("runId"),
        field("callId"),
        field("tool"),
        field("risk"),
        field("outcome"),
        detail("callKey"),
        detail("toolkit"),
        detail("connector"),
        detail("action"),
        detail("approvers"),
        targets,
    )


def term_ids(name: str, values: Iterable[str]) -> Iterator[int]:
    """A term is a filter's name and one value of it."""
    prefix = blake2b(f"{name}=".encode(), digest_size=8)
    for value in values:
        term = prefix.copy()
        term.update(value.encode())
        yield int.from_bytes(term.digest(), signed=True)


class Block:
    """The events of one block, from which its bitmaps are worked out a filter at a time."""

    def __init__(self, first: int) -> None:
        self.first = first
        self._traits = [_NOTHING] * BLOCK

    def add(self, index: int, traits: Traits) -> None:
        self._traits[index - self.first] = traits

    def bits_by_value(self, name: str) -> dict[str, int]:
        return _bits_by_value(list(map(itemgetter(FILTERS.index(name)), self._traits)))

    def rows(self) -> list[Row]:
        rows: list[Row] = []
        for name, values in zip(FILTERS, zip(*self._traits, strict=True), strict=True):
            found = _bits_by_value(values)
            rows += map(_row, term_ids(name, found), repeat(self.first), found.values())
        return rows


def _bits_by_value(values: Sequence[Any]) -> dict[str, int]:
    found: dict[str, int] = {}
    for value, bit in zip(values, _BITS, strict=True):
        if type(value) is str:
            if value in found:
                found[value] |= bit
            else:
                found[value] = bit
        elif type(value) is list:
            for item in value:
                if type(item) is str:
                    found[item] = found.get(item, 0) | bit
    return found


def _row(term: int, first: int, bits: int) -> Row:
    skipped = (bits & -bits).bit_length() - 1
    bits >>= skipped
    packed = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
    return first // SEGMENT, term, first + skipped, packed


def indexed_size(conn: Connection) -> int:
    row = conn.execute("SELECT indexed FROM signoff_head").fetchone()
    return int(row[0]) if row else 0


def store_block(conn: Connection, first: int, rows: Sequence[Row]) -> None:
    _insert(conn, rows)
    conn.execute("UPDATE signoff_head SET indexed = ?", (first + BLOCK,))


def clear(conn: Connection) -> None:
    conn.execute("DELETE FROM signoff_event_index")
    conn.execute("UPDATE signoff_head SET indexed = 0")


def _insert(conn: Connection, rows: Sequence[Row]) -> None:
    conn.executemany(
        "INSERT INTO signoff_event_index (segment, term, start, bits) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (segment, term, start) DO UPDATE SET bits = excluded.bits",
        rows,
    )


def bitmaps(conn: Connection, segment: int, name: str, values: Iterable[str]) -> Bitmaps:
    """The events of a segment that have any of these values for a filter."""
    ids = list(term_ids(name, values))
    rows = conn.execute(
        "SELECT start, bits FROM signoff_event_index"
        f" WHERE segment = ? AND term IN ({placeholders(ids)})",
        (segment, *ids),
    )
    found: Bitmaps = {}
    for start, bits in rows.fetchall():
        first = start - start % BLOCK
        found[first] = found.get(first, 0) | int.from_bytes(bits, "little") << start - first
    return found


def stored_rows(conn: Connection, segment: int) -> list[Row]:
    """A segment's rows, in order of their first event."""
    sql = "SELECT segment, term, start, bits FROM signoff_event_index WHERE segment = ?"
    return sorted(conn.execute(sql, (segment,)).fetchall(), key=START)


def first_difference(first: int, rows: set[Row], others: set[Row]) -> int:
    """The first event of a block on which two versions of its rows disagree."""
    differing: dict[int, int] = {}
    for _, term, start, bits in rows ^ others:
        shifted = int.from_bytes(bits, "little") << start - first if isinstance(bits, bytes) else 0
        differing[term] = differing.get(term, 0) ^ shifted
    return min(next(indexes_in(first, bits), first) for bits in differing.values())


def indexes_in(first: int, bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield first + lowest.bit_length() - 1
        bits ^= lowest


def forget_targets(conn: Connection, index: int, targets: Iterable[str]) -> None:
    """Stop an event from being found by these targets."""
    first = index - index % BLOCK
    where = "FROM signoff_event_index WHERE segment = ? AND term = ? AND start BETWEEN ? AND ?"
    for term in term_ids("target", targets):
        key = (index // SEGMENT, term, first, index)
        if row := conn.execute(f"SELECT start, bits {where}", key).fetchone():
            bits = int.from_bytes(row[1], "little") << row[0] - first
            conn.execute(f"DELETE {where}", key)
            if rest := bits & ~(1 << index - first):
                _insert(conn, [_row(term, first, rest)])
