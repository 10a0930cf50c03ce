"""Growing the signed tree. The rules:

- The right edge of the stored tree must give the root of the newest validly signed checkpoint.
  New leaves are added to that edge alone, so a new checkpoint always extends that one.
- The tree must also extend each checkpoint that the signer kept for itself.
- New events must follow without a gap, and each must match the hash stored with it.

The hashing is done on a snapshot. Only the result is written under the lock on the log's head.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from signoff_audit import merkle, search
from signoff_audit.checkpoints import Kept, last_seq, newest_checkpoint
from signoff_audit.errors import LogDamaged
from signoff_audit.log import has_stray_payloads, log_size, reset_counts
from signoff_audit.merkle import Frontier, Span
from signoff_audit.notes import Checkpoint, VerifierKey
from signoff_audit.queries import Query, read_block, stream
from signoff_audit.search import BLOCK
from signoff_audit.sql import Connection, as_bytes
from signoff_audit.tree import Tree, as_hash, store_nodes, stored_nodes

# A backlog is signed in steps, so that no one step holds up the writers for long.
STEP = 8 * BLOCK


@dataclass
class Growth:
    """A tree that has grown past its checkpoint, and the rows that record it."""

    tree: Frontier
    nodes: list[tuple[Span, bytes]] = field(default_factory=list)
    blocks: list[tuple[int, list[search.Row]]] = field(default_factory=list)

    def extend(self, leaves: Iterable[bytes]) -> None:
        """Add leaves, and note the nodes that must be stored for them."""
        before = self.tree.size
        self.nodes += stored_nodes(self.tree.extend(leaves), before)

    def index(self, conn: Connection) -> None:
        """Prepare the search index of each block that has become full."""
        for first in range(search.indexed_size(conn), self.tree.size - BLOCK + 1, BLOCK):
            block = read_block(conn, first, range(first, first + BLOCK))
            self.blocks.append((first, sorted(block.rows())))

    def store(self, conn: Connection) -> None:
        """Write the new tree nodes and index blocks."""
        store_nodes(conn, self.nodes)
        for first, rows in self.blocks:
            search.store_block(conn, first, rows)


@dataclass(frozen=True)
class Proposal:
    """What a snapshot shows there is to sign."""

    base: Checkpoint
    growth: Growth
    seq: int
    log_size: int

    def is_current(self, conn: Connection) -> bool:
        """False if another process has signed since, or has erased targets that it indexes."""
        erasures = "SELECT 1 FROM signoff_events WHERE idx >= ? AND kind = 'erasure' LIMIT 1"
        if self.growth.blocks and conn.execute(erasures, (self.log_size,)).fetchone():
            return False
        return last_seq(conn) == self.seq


def propose(conn: Connection, key: VerifierKey, kept: Sequence[Kept], most: int = STEP) -> Proposal:
    """Apply the rules to at most `most` new events. Raises `LogDamaged` with the rule broken."""
    base, size = newest_checkpoint(conn, key), log_size(conn)
    if size < base.size:
        raise LogDamaged(f"it has {size:,} events, but {base.size:,} were signed")
    if has_stray_payloads(conn, size):
        raise LogDamaged(f"the events from {size} on were removed before they could be signed")
    tree = Tree(conn)
    growth = Growth(tree.frontier(base.size))
    if growth.tree.root() != base.root:
        raise LogDamaged(f"its first {base.size:,} events are not those that were signed")
    for own in kept:
        if (fault := _fault(conn, own.checkpoint, base)) and not own.is_given_up(conn, base):
            raise LogDamaged(fault)
    growth.extend(_checked_leaves(conn, base.size, min(size, base.size + most)))
    growth.index(conn)
    return Proposal(base, growth, last_seq(conn), size)


def _fault(conn: Connection, own: Checkpoint, base: Checkpoint) -> str | None:
    """Why the log does not extend `own`, given that it does extend `base`."""
    if own.size == 0 or own == base:
        return None
    tree = Tree(conn)
    if own.origin != base.origin:
        return f"the database holds another log than the one signed here ({own.origin})"
    if own.size > (size := log_size(conn)):
        # A guard logs its start even on a broken log, and those events make the loss look smaller.
        some = f" (of which {base.size:,} are signed)" if base.size < size else ""
        return f"it has {size:,} events{some}, but {own.size:,} were signed here"
    if own.size <= base.size:
        proof = tree.consistency_proof(own.size, base.size)
        extends = merkle.proves_consistency(own.size, base.size, proof, own.root, base.root)
    else:
        edge = tree.frontier(base.size)
        for leaf in _checked_leaves(conn, base.size, own.size):
            edge.add(leaf)
        extends = edge.root() == own.root
    return None if extends else f"its first {own.size:,} events are not those signed here"


def _checked_leaves(conn: Connection, start: int, end: int) -> Iterator[bytes]:
    for first in range(start, end, BLOCK):
        wanted = range(first, min(end, first + BLOCK))
        rows = conn.execute(
            f"SELECT leaf, {as_bytes(conn, 'body')} FROM signoff_events"
            " WHERE idx >= ? AND idx < ? ORDER BY idx",
            (wanted.start, wanted.stop),
        ).fetchall()
        for index, (leaf, body) in zip(wanted, rows, strict=False):
            if leaf != merkle.leaf_hash(body) or b'"index":%d,' % index not in body[:40]:
                raise LogDamaged(f"event {index} was changed or removed before it could be signed")
            yield leaf
        if len(rows) < len(wanted):
            raise LogDamaged(f"event {first + len(rows)} was removed before it could be signed")


def recount(conn: Connection) -> None:
    """Have each tenant's numbers go on from its last event that is still in the log."""
    events = (row.event_or_mark() for row in stream(conn, Query()))
    reset_counts(conn, {e.tenant: e.tenant_index + 1 for e in events if e.tenant_index is not None})


def rebuild(conn: Connection) -> Frontier:
    """Make the tree and the search index anew from the events as they stand, checking nothing."""
    conn.execute("DELETE FROM signoff_tree_nodes")
    search.clear(conn)
    tree, size = Frontier(), log_size(conn)
    while tree.size < size:
        step, growth = range(tree.size, min(size, tree.size + STEP)), Growth(tree)
        sql = "SELECT idx, leaf FROM signoff_events WHERE idx >= ? AND idx < ?"
        leaves = dict(conn.execute(sql, (step.start, step.stop)).fetchall())
        growth.extend(as_hash(leaves.get(index)) for index in step)
        growth.index(conn)
        growth.store(conn)
    return tree
