"""The stored tree: roots and proofs in a logarithmic number of reads.

Only subtrees of 16 leaves or more are stored. Smaller ones are hashed from their leaves.
"""

from collections.abc import Iterable

from signoff_audit import merkle
from signoff_audit.errors import LogDamaged
from signoff_audit.merkle import Frontier, Span
from signoff_audit.sql import Connection, placeholders, upsert

STORED_LEVEL = 4
STORED_WIDTH = 1 << STORED_LEVEL

ABSENT_LEAF = merkle.leaf_hash(b"")
"""Stands in for a deleted event, so that a log can go on after the damage is acknowledged."""

_REMEMBERED = 20_000


def node_number(span: Span) -> int:
    """A complete subtree's place in an in-order walk, which keeps new nodes near the end."""
    return span[0] + span[1] - 1


def stored_nodes(levels: list[list[bytes]], size: int) -> list[tuple[Span, bytes]]:
    """Those to be stored of the subtrees that `Frontier.extend` completed, starting at `size`."""
    return [
        ((place << level, place + 1 << level), digest)
        for level in range(STORED_LEVEL, len(levels))
        for place, digest in enumerate(levels[level], size >> level)
    ]


class Tree:
    """Reads hashes from one snapshot. Nothing it returns is trusted until it fits a signed root."""

    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._known: dict[Span, bytes] = {}

    def root(self, size: int) -> bytes:
        """Return the root over the first `size` events."""
        return self.frontier(size).root()

    def frontier(self, size: int) -> Frontier:
        """Return the right edge of the tree over the first `size` events."""
        return Frontier(size, self._hashes(merkle.complete_spans(0, size)))

    def inclusion_proof(self, index: int, size: int) -> list[bytes]:
        """Return the proof that the event at `index` is among the first `size`."""
        return self._hashes(merkle.inclusion_path(index, size))

    def consistency_proof(self, old_size: int, size: int) -> list[bytes]:
        """Return the proof that the tree of `size` events extends that of `old_size`."""
        return self._hashes(merkle.consistency_path(old_size, size))

    def _hashes(self, spans: list[Span]) -> list[bytes]:
        known = self._known
        if len(known) > _REMEMBERED:
            known.clear()
        if missing := {span for span in spans if span not in known}:
            # Only a span at the tree's right edge is not one complete subtree.
            ragged = {
                s: merkle.complete_spans(*s) for s in missing if (s[1] - s[0]).bit_count() != 1
            }
            self._load(missing.difference(ragged).union(*ragged.values()).difference(known))
            for span, parts in ragged.items():
                known[span] = merkle.fold([known[part] for part in parts])
        return [known[span] for span in spans]

    def _load(self, spans: set[Span]) -> None:
        small = {(start, end) for start, end in spans if end - start < STORED_WIDTH}
        for first in {start - start % STORED_WIDTH for start, _ in small}:
            self._load_leaves(first)
        if large := {node_number(span): span for span in spans - small}:
            self._load_nodes(large)

    def _load_leaves(self, first: int) -> None:
        leaves = dict(
            self._conn.execute(
                "SELECT idx, leaf FROM signoff_events WHERE idx >= ? AND idx < ?",
                (first, first + STORED_WIDTH),
            ).fetchall()
        )
        small = Frontier()
        for end in range(first + 1, first + STORED_WIDTH + 1):
            for level, digest in enumerate(small.add(as_hash(leaves.get(end - 1)))[:STORED_LEVEL]):
                self._known[end - (1 << level), end] = digest

    def _load_nodes(self, spans: dict[int, Span]) -> None:
        stored = read_nodes(self._conn, list(spans))
        if len(stored) < len(spans):
            raise LogDamaged("part of the audit log's Merkle tree is missing")
        self._known.update((spans[number], digest) for number, digest in stored.items())


def read_nodes(conn: Connection, numbers: list[int]) -> dict[int, bytes]:
    """Return the hashes of those of these nodes that are stored, by number."""
    if not numbers:
        return {}
    sql = f"SELECT node, hash FROM signoff_tree_nodes WHERE node IN ({placeholders(numbers)})"
    return {number: as_hash(digest) for number, digest in conn.execute(sql, numbers).fetchall()}


def as_hash(stored: object) -> bytes:
    """Return a stored hash, or `ABSENT_LEAF` for any other type, which SQLite allows."""
    return stored if isinstance(stored, bytes) else ABSENT_LEAF


def store_nodes(conn: Connection, nodes: Iterable[tuple[Span, bytes]]) -> None:
    """Store the hashes of complete subtrees."""
    rows = [(node_number(span), digest) for span, digest in nodes]
    upsert(conn, "signoff_tree_nodes", "node", "hash", rows)
