"""The search index: for each term, bitmaps of the events that have it.

A B-tree for each filter would dirty a page for each filter at every commit. Instead, events are
indexed a block at a time once the block is full, and readers scan the short tail after the last
block. Rows are keyed by segment first, so indexing touches as few pages in a long log as in a
short one.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from signoff_audit.encoding import decode
from signoff_audit.sql import Connection, placeholders
from signoff_connectors.contract import Json

BLOCK = 1024
SEGMENT = 32 * BLOCK

Term = tuple[str, object]
"""A filter's name and one value of it."""

Row = tuple[int, int, int, bytes]
"""Segment, term id, the first event with the term, and a bitmap that starts at that event."""

Bitmaps = dict[int, int]
"""By the first index of a block, a number whose bit `n` stands for the block's event `n`."""


def terms_of(event: Json, targets: str | None) -> list[Term]:
    """Everything that an event can be found by. A field that it lacks has the value None."""
    principal, detail = event.get("principal") or {}, event.get("detail") or {}
    terms = [
        ("kind", event.get("kind")),
        ("tenant", principal.get("tenant")),
        ("principal", principal.get("subject")),
        ("agent", event.get("agent")),
        ("run", event.get("runId")),
        ("call_id", event.get("callId")),
        ("tool", event.get("tool")),
        ("risk", event.get("risk")),
        ("outcome", event.get("outcome")),
        ("call_key", detail.get("callKey")),
        ("toolkit", detail.get("toolkit")),
        ("connector", detail.get("connector")),
        ("action", detail.get("action")),
    ]
    if approvers := detail.get("approvers"):
        terms += [("approver", str(approver)) for approver in approvers]
    return terms + target_terms(targets) if targets else terms


def target_terms(targets: str) -> list[Term]:
    return [("target", str(target)) for target in decode(targets)]


def term_id(term: Term) -> int:
    digest = blake2b(f"{term[0]}={term[1]}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


class Block:
    """The index rows of one block, as they are collected."""

    def __init__(self, first: int) -> None:
        self.first = first
        self._bits: dict[Term, int] = {}

    def add(self, index: int, terms: Iterable[Term]) -> None:
        bit, bits = 1 << (index - self.first), self._bits
        for term in terms:
            if isinstance(term[1], str):
                bits[term] = bits.get(term, 0) | bit

    def rows(self) -> list[Row]:
        return [_row(term_id(term), self.first, bits) for term, bits in self._bits.items()]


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


def bitmaps(conn: Connection, segment: int, terms: Iterable[Term]) -> Bitmaps:
    """The events of a segment that have any of the terms."""
    ids = [term_id(term) for term in terms]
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


def segment_rows(conn: Connection, segment: int) -> list[Row]:
    sql = "SELECT segment, term, start, bits FROM signoff_event_index WHERE segment = ?"
    return conn.execute(sql, (segment,)).fetchall()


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


def forget(conn: Connection, index: int, terms: Iterable[Term]) -> None:
    """Stop an event from being found by these terms."""
    first = index - index % BLOCK
    where = "FROM signoff_event_index WHERE segment = ? AND term = ? AND start BETWEEN ? AND ?"
    for term in map(term_id, terms):
        key = (index // SEGMENT, term, first, index)
        if row := conn.execute(f"SELECT start, bits {where}", key).fetchone():
            bits = int.from_bytes(row[1], "little") << row[0] - first
            conn.execute(f"DELETE {where}", key)
            if rest := bits & ~(1 << index - first):
                _insert(conn, [_row(term, first, rest)])
