"""The search index: for each term, bitmaps of the events that have it.

A B-tree for each filter would dirty a page for each filter at every commit. Instead, events are
indexed a block at a time once the block is full, and readers scan the short tail after the last
block. Rows are keyed by segment first, so indexing touches as few pages in a long log as in a
short one.
"""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from operator import itemgetter
from typing import Any

from signoff_audit.sql import Connection, placeholders, upsert
from signoff_connectors.contract import Json

BLOCK = 1024
SEGMENT = 32 * BLOCK

Row = tuple[int, int, int, bytes]
"""Segment, term id, the first event with the term, and a bitmap that starts at that event."""

StoredRows = list[Any]
"""A term id, first event and bitmap for each row in turn. Tampering can give them any type."""

Bitmaps = dict[int, int]
"""By the first index of a block, a number whose bit `n` stands for the block's event `n`."""


Traits = tuple[Any, ...]
"""An event's value for each of `FILTERS`, or None. The last two values are lists."""

FILTERS = (
    *("kind", "tenant", "principal", "agent", "run", "call_id", "tool", "risk", "outcome"),
    *("call_key", "toolkit", "connector", "action", "approver", "target"),
)
_BITS = [1 << place for place in range(BLOCK)]
_FEW = 16
_DIGITS = [b"0" * code + b"1" + b"0" * (255 - code) for code in range(_FEW)]
_WIDTH = len(FILTERS)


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


def term_ids(name: str, values: Iterable[str]) -> tuple[int, ...]:
    """Return the number of each term, which is a filter's name and one value of it."""
    new_term, digests = blake2b(f"{name}=".encode(), digest_size=8).copy, []
    for value in values:
        term = new_term()
        term.update(value.encode())
        digests.append(term.digest())
    return struct.unpack(f">{len(digests)}q", b"".join(digests))


class Block:
    """The events of one block, from which its bitmaps are worked out a filter at a time."""

    def __init__(self, first: int) -> None:
        self.first = first
        # One flat list, since the garbage collector would walk a tuple for each event many times.
        self._values: list[Any] = [None] * (BLOCK * _WIDTH)

    def add(self, index: int, traits: Traits) -> None:
        """Put the event at `index` into the block."""
        place = (index - self.first) * _WIDTH
        self._values[place : place + _WIDTH] = traits

    def bits_by_value(self, name: str) -> dict[str, int]:
        """Return, for each value of one filter, a bitmap of the events that have it."""
        return _bits_by_value(self._values[FILTERS.index(name) :: _WIDTH])

    def bits_by_term(self) -> dict[int, int]:
        """Return a bitmap for each term of every filter, by the term's id."""
        bits: dict[int, int] = {}
        for name in FILTERS:
            found = self.bits_by_value(name)
            bits.update(zip(term_ids(name, found), found.values(), strict=True))
        return bits

    def rows(self) -> list[Row]:
        """Return the block's rows for the index table."""
        return [_row(term, self.first, bits) for term, bits in self.bits_by_term().items()]

    def first_difference(self, stored: StoredRows) -> int | None:
        """The first event that the stored rows misreport, or None if they are exactly `rows`."""
        first, expected, faults = self.first, self.bits_by_term(), []
        unpack, take = int.from_bytes, expected.pop
        try:
            for term, start, packed in zip(stored[::3], stored[1::3], stored[2::3], strict=True):
                bits, right = unpack(packed, "little") << start - first, take(term, 0)
                if bits != right or not (packed[0] & 1 and packed[-1]):
                    faults.append(bits ^ right or 1 << start - first)
        except (TypeError, IndexError):
            return first
        return min(
            (next(indexes_in(first, bits)) for bits in (*faults, *expected.values())), default=None
        )


def _bits_by_value(values: Sequence[Any]) -> dict[str, int]:
    with suppress(TypeError):  # A list has no hash.
        if len(distinct := set(values)) <= _FEW:
            return _bits_of_few(values, distinct)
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


def _bits_of_few(values: Sequence[Any], distinct: set[Any]) -> dict[str, int]:
    """Spells each bitmap in binary digits, which takes no Python step for each event."""
    code_of = {value: code for code, value in enumerate(distinct)}
    codes = bytes(itemgetter(*values)(code_of))[::-1]
    return {
        value: int(codes.translate(_DIGITS[code]), 2)
        for value, code in code_of.items()
        if type(value) is str
    }


def _row(term: int, first: int, bits: int) -> Row:
    skipped = (bits & -bits).bit_length() - 1
    bits >>= skipped
    packed = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
    return first // SEGMENT, term, first + skipped, packed


def indexed_size(conn: Connection) -> int:
    """Return how many events the stored index covers."""
    row = conn.execute("SELECT indexed FROM signoff_head").fetchone()
    return int(row[0]) if row else 0


def store_block(conn: Connection, first: int, rows: Sequence[Row]) -> None:
    """Store the rows of the block that starts at `first`, and mark it as indexed."""
    _insert(conn, rows)
    conn.execute("UPDATE signoff_head SET indexed = ?", (first + BLOCK,))


def clear(conn: Connection) -> None:
    """Delete the whole index."""
    conn.execute("DELETE FROM signoff_event_index")
    conn.execute("UPDATE signoff_head SET indexed = 0")


def _insert(conn: Connection, rows: Sequence[Row]) -> None:
    upsert(conn, "signoff_event_index", "segment, term, start", "bits", rows)


def bitmaps(conn: Connection, segment: int, name: str, values: Iterable[str]) -> Bitmaps:
    """The events of a segment that have any of these values for a filter."""
    ids = term_ids(name, values)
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


def stored_rows(conn: Connection, segment: int) -> dict[int, StoredRows]:
    """A segment's rows by the number of their block. Raises TypeError if one names no event."""
    sql = "SELECT term, start, bits FROM signoff_event_index WHERE segment = ?"
    blocks: dict[int, StoredRows] = defaultdict(list)
    for row in conn.execute(sql, (segment,)):
        blocks[row[1] // BLOCK] += row
    return blocks


def indexes_in(first: int, bits: int) -> Iterator[int]:
    """Yield the indexes that a block's bitmap holds, in rising order."""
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
