"""Verifying a log in its database, in one pass and constant memory.

Besides the events, it checks everything derived from them (columns, tree nodes, the search
index), so that nothing can be hidden from a filter or left without a proof.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from typing import Any

from signoff_audit import checkpoints, search
from signoff_audit.checkpoints import Kept
from signoff_audit.encoding import column, decode, encode
from signoff_audit.errors import BadNote, LogDamaged
from signoff_audit.events import columns_of, targets_of
from signoff_audit.log import document_bytes, has_stray_payloads, log_size
from signoff_audit.merkle import Frontier, Span, leaf_hash
from signoff_audit.notes import Checkpoint, VerifierKey
from signoff_audit.queries import ROWS_AT_ONCE, large_payload, payload_columns
from signoff_audit.search import BLOCK, SEGMENT, Block
from signoff_audit.sql import Connection, as_bytes
from signoff_audit.tree import ABSENT_LEAF, as_hash, node_number, read_nodes, stored_nodes
from signoff_audit.verification.contents import Contents, parse_event
from signoff_audit.verification.findings import Findings, Progress, Verification
from signoff_connectors.contract import Json

_COLUMNS = ("at", "kind", "subject", "tool", "risk", "outcome")


def verify_database(
    conn: Connection,
    *,
    key: VerifierKey | None = None,
    since: Checkpoint | None = None,
    kept: Kept | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Verify the log in a database.

    `since` is a checkpoint that the reviewer holds, and `kept` the one in the data folder.
    """
    findings = Findings(since=since)
    earlier = _trusted(conn, findings, key, since, kept)
    scan = _Scan(conn, findings, {checkpoint.size for checkpoint in earlier.values()})
    scan.run(progress)
    for name, checkpoint in earlier.items():
        if scan.tree.is_sound or checkpoint.size in scan.tree.roots:
            findings.check_extends(checkpoint, scan.tree.roots.get(checkpoint.size), name)
    if findings.head and (unsigned := findings.events - findings.head.size) > 0:
        findings.unsigned = unsigned
        findings.notices.append(
            f"The events from {findings.head.size} on are not signed yet, so nothing vouches for"
            " them. A guard signs them within seconds of running."
        )
    return findings.result()


def _trusted(
    conn: Connection,
    findings: Findings,
    pinned: VerifierKey | None,
    since: Checkpoint | None,
    kept: Kept | None,
) -> dict[str, Checkpoint]:
    """Find the signed head. Returns the outside checkpoints that the log must extend, by name."""
    try:
        keys = checkpoints.log_keys(conn)
        if not keys:
            raise LogDamaged("it records no verifier key")
        findings.check_keys(keys, pinned)
        findings.head = head = checkpoints.newest_checkpoint(conn, keys[-1].key)
    except LogDamaged as damage:
        findings.fail(f"nothing vouches for the log: {damage}")
        return {}
    if head.note != next(checkpoints.stored_notes(conn, newest_first=True)):
        findings.fail("the newest checkpoint is not signed by the log's key")
    earlier = {"the checkpoint given": since} if since else {}
    with suppress(LogDamaged):  # The scan names the damage.
        if kept and kept.checkpoint.size and not kept.is_given_up(conn, head):
            earlier["the checkpoint in the data folder"] = kept.checkpoint
    return {
        name: each for name, each in earlier.items() if findings.is_from_this_log(each, keys, name)
    }


class _TreeCheck:
    """Rebuilds the tree, and holds every checkpoint and stored node against it."""

    def __init__(self, conn: Connection, findings: Findings, sizes: set[int]) -> None:
        self._conn, self._findings, self._sizes = conn, findings, sizes
        self._edge = Frontier()
        self._signed = findings.head.size if findings.head else 0
        self._checkpoints = self._rising_checkpoints()
        self._next = next(self._checkpoints, None)
        self._vouched = 0
        self._leaves: list[object] = []
        self._room = 0
        self._nodes: list[tuple[Span, bytes]] = []
        self._odd_node: Span | None = None
        self.is_sound = True
        """False once the tree is known to be wrong, after which more mismatches say nothing."""
        self.roots: dict[int, bytes] = {}
        self._check_size()
        self._find_room()

    def _rising_checkpoints(self) -> Iterator[Checkpoint]:
        head, size = self._findings.head, 0
        for note in checkpoints.stored_notes(self._conn):
            with suppress(BadNote):
                if (checkpoint := Checkpoint.parse(note)).size >= size:
                    size = checkpoint.size
                    yield checkpoint
        if head and head.size < size:
            self._findings.fail(
                f"the events from here to {size - 1} were once signed, but the newest checkpoint"
                " leaves them out",
                head.size,
            )

    def skip_to(self, index: int) -> None:
        """Go on after a gap. No root can be right from here on, so only the size is followed."""
        self._grow()
        self.is_sound = False
        self._edge = Frontier(index, [ABSENT_LEAF] * index.bit_count())
        while self._next and self._next.size <= index:
            self._next = next(self._checkpoints, None)
        self._find_room()

    def add(self, leaf: object) -> None:
        self._leaves.append(leaf)
        if len(self._leaves) == self._room:
            self._grow()
            if self._edge.size % BLOCK == 0:
                self._check_nodes()
            self._check_size()
            self._find_room()

    def _find_room(self) -> None:
        """Leaves are hashed in bulk, up to the next size at which there is something to check."""
        size = self._edge.size
        stops = [*self._sizes, self._next.size if self._next else 0, size - size % BLOCK + BLOCK]
        self._room = min(stop for stop in stops if stop > size) - size

    def _grow(self) -> None:
        before = self._edge.size
        levels = self._edge.extend(map(as_hash, self._leaves))
        self._leaves = []
        self._nodes += [node for node in stored_nodes(levels, before) if node[0][1] <= self._signed]

    def _check_size(self) -> None:
        size, root = self._edge.size, self._edge.root()
        while self._next and self._next.size == size:
            if self._next.root == root:
                self._vouched = size
            elif self.is_sound:
                self._blame(size)
            self._next = next(self._checkpoints, None)
        if size in self._sizes and self.is_sound:
            self.roots[size] = root

    def _blame(self, size: int) -> None:
        """Someone changed events and their hashes. Stored nodes may narrow down where."""
        self._check_nodes()
        first, end = self._vouched, size
        if self._odd_node and self._odd_node[1] > first:
            first, end = max(first, self._odd_node[0]), min(end, self._odd_node[1])
        self._findings.fail(
            f"something between here and event {max(first, end - 1)} is not what was signed:"
            f" the checkpoint of size {size} has another root",
            first,
        )
        self.is_sound = False

    def _check_nodes(self) -> None:
        stored = read_nodes(self._conn, [node_number(span) for span, _ in self._nodes])
        odd = (span for span, digest in self._nodes if stored.get(node_number(span)) != digest)
        earliest = min(odd, key=lambda span: (span[1], -span[0]), default=None)
        self._odd_node = self._odd_node or earliest
        self._nodes = []

    def finish(self) -> None:
        self._grow()
        self._check_nodes()
        if self._next and self._next.size > self._edge.size:
            signed = max(self._next.size, self._signed)
            self._findings.fail(
                f"missing: the log ends before it, but {signed:,} events were signed",
                self._edge.size,
            )
            self.is_sound = False
        elif self.is_sound and self._odd_node:
            first, end = self._odd_node
            self._findings.fail(
                f"the tree node stored for the events from here to {end - 1} was changed", first
            )


class _IndexCheck:
    """Builds the search index again, a block at a time, and compares it with the stored one."""

    def __init__(self, conn: Connection, findings: Findings) -> None:
        self._conn, self._findings = conn, findings
        self.size = search.indexed_size(conn)
        self._segment = -1
        self._stored: dict[int, search.StoredRows] = {}
        if self.size % BLOCK or self.size > log_size(conn):
            findings.fail("the search index claims to cover events that it cannot")

    def compare(self, block: Block) -> None:
        if self._segment != block.first // SEGMENT:
            self._segment = block.first // SEGMENT
            try:
                self._stored = search.stored_rows(self._conn, self._segment)
            except TypeError:
                self._stored = {}
        odd = block.first_difference(self._stored.pop(block.first // BLOCK, []))
        if odd is not None:
            self._findings.fail("the search index was changed, so filters misreport it", odd)


class _Scan:
    def __init__(self, conn: Connection, findings: Findings, sizes: set[int]) -> None:
        self._conn, self._findings = conn, findings
        self.tree = _TreeCheck(conn, findings, sizes)
        self._index = _IndexCheck(conn, findings)
        self._contents = Contents(findings)

    def run(self, progress: Progress | None) -> None:
        findings, total = self._findings, log_size(self._conn)
        expected, block, problems = 0, Block(0), findings.problem_count
        for row in chain.from_iterable(self._pages()):
            index = row[0]
            if index != expected:
                if index < 0:
                    findings.fail("was inserted: indexes start at 0", index)
                    continue
                findings.fail(f"missing: the next event stored is {index}", expected)
                self.tree.skip_to(index)
                block = Block(index - index % BLOCK)
            self._check(row, block)
            expected = index + 1
            if expected % BLOCK == 0:
                # A damaged event would be reported a second time, as an index that differs.
                if expected <= self._index.size and problems == findings.problem_count:
                    self._index.compare(block)
                block, problems = Block(expected), findings.problem_count
                if progress:
                    progress(expected, total)
        self.tree.finish()
        if self.tree.is_sound and has_stray_payloads(self._conn, total):
            findings.fail("missing: the log ends before it, but later payloads remain", total)
        self._contents.finish(lambda digest: document_bytes(self._conn, digest))
        if not findings.problems:
            self._check_documents()

    def _check_documents(self) -> None:
        """No event cites a pinned definition until it is used, yet people are shown it."""
        for (digest,) in self._conn.execute("SELECT hash FROM signoff_documents").fetchall():
            if sha256(document_bytes(self._conn, str(digest)) or b"").hexdigest() != digest:
                self._findings.fail(f"the stored document {str(digest)[:12]} was changed")

    def _pages(self) -> Iterator[list[Sequence[Any]]]:
        conn = self._conn
        copies = ", ".join(f"e.{name}" for name in _COLUMNS)
        sql = (
            f"SELECT e.idx, e.leaf, {as_bytes(conn, 'e.body')}, {as_bytes(conn, 'p.targets')},"
            f" {payload_columns(conn)}, {copies} FROM signoff_events e"
            " LEFT JOIN signoff_payloads p ON p.idx = e.idx AND p.idx >= ?"
            f" WHERE e.idx >= ? ORDER BY e.idx LIMIT {ROWS_AT_ONCE}"
        )
        start = -(2**63)
        while rows := conn.execute(sql, (start, start)).fetchall():
            yield rows
            if len(rows) < ROWS_AT_ONCE:
                return
            start = rows[-1][0] + 1

    def _check(self, row: Sequence[Any], block: Block) -> None:
        index, leaf, raw = row[0], row[1], row[2]
        findings, event = self._findings, parse_event(raw)
        findings.events += 1
        if event and event["index"] != index:
            findings.fail(f"out of place: the event stored here is number {event['index']}", index)
            self.tree.is_sound = False
        elif leaf != leaf_hash(raw):
            findings.fail("was changed: its bytes do not match the hash stored with it", index)
            self.tree.is_sound = False
        elif event is None:
            findings.fail("is not a well-formed event", index)
        else:
            try:
                self._check_derived(index, event, row, block)
            except (ValueError, TypeError, KeyError, AttributeError):
                findings.fail("is not a well-formed event with a well-formed payload", index)
        self.tree.add(leaf)

    def _check_derived(self, index: int, event: Json, row: Sequence[Any], block: Block) -> None:
        stored_targets, salt, payload, stored_columns = row[3], row[4], row[5], row[6:]
        if salt is not None and payload is None:
            payload = large_payload(self._conn, index)
        self._contents.check(index, event, salt, payload)

        targets = targets_of(decode(payload)) if payload and b'"targets"' in payload else None
        if stored_targets != (targets and encode(targets)):
            self._findings.fail('its column "targets" differs from its payload', index)
        if (fields := columns_of(event)) != stored_columns:
            for name, field, stored in zip(_COLUMNS, fields, stored_columns, strict=True):
                if column(field) != stored:
                    self._findings.fail(f'its column "{name}" differs from the event', index)
        block.add(index, search.traits_of(event, targets))
