"""Finding events. Pages are cut by index, so they hold still while the log grows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import or_
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, field_validator

from signoff_audit import search
from signoff_audit.encoding import decode
from signoff_audit.errors import LogDamaged
from signoff_audit.events import UNREADABLE, VERSION, Event
from signoff_audit.log import index_at, log_size
from signoff_audit.search import BLOCK, SEGMENT
from signoff_audit.sql import Connection, as_bytes, placeholders
from signoff_audit.times import End, Start
from signoff_connectors.contract import Json, Model
from signoff_connectors.outputs import as_text

ROWS_AT_ONCE = 512
_UNREADABLE = (ValueError, TypeError, AttributeError)
_SMALL_PAYLOAD = 16 * 1024

Progress = Callable[[int, int], None]
"""Is told how many events are done, and how many there are."""


def _several(value: Any) -> Any:
    if value is None:
        return ()
    values = value if isinstance(value, list | tuple | set) else [value]
    return tuple(as_text(item) if isinstance(item, str) else item for item in values)


Filter = Annotated[str | Sequence[str] | None, BeforeValidator(_several)]


class Query(Model):
    """Events that pass every filter given. A filter takes one value, or several of which any do."""

    tenant: Filter = ()
    principal: Filter = ()
    agent: Filter = ()
    target: Filter = ()
    approver: Filter = ()
    toolkit: Filter = ()
    connector: Filter = ()
    tool: Filter = ()
    risk: Filter = ()
    outcome: Filter = ()
    kind: Filter = ()
    action: Filter = ()
    run: Filter = ()
    call_id: Filter = ()
    call_key: Filter = ()
    start: Start | None = None
    """Events at or after this time: a datetime, or text such as `2026-12-01` or `7d`."""
    end: End | None = None
    """Events before this time. A date as text includes the whole of that day."""

    @field_validator("risk")
    @classmethod
    def _with_ungraded(cls, risks: Sequence[str]) -> Sequence[str]:
        """Policy treats an ungraded call as destructive, so a reviewer must see it among those."""
        return (*risks, "ungraded") if "destructive" in risks and "ungraded" not in risks else risks

    def filters(self) -> dict[str, list[str]]:
        """The filters in use, apart from the period."""
        return {name: list(values) for name, values in self if isinstance(values, tuple) and values}


class Stored(NamedTuple):
    """An event's row. The last three are None without a payload, or when none was asked for."""

    idx: int
    body: bytes
    targets: str | None
    salt: bytes | None
    payload: bytes | None

    def event(self) -> Event:
        """Parse the row as an event. Raises `LogDamaged`."""
        try:
            return Event.parse(self.body, self.payload)
        except (ValueError, TypeError) as error:
            raise LogDamaged.at(self.idx) from error

    def event_or_mark(self) -> Event:
        """As `event`, but a row that cannot be read gives one of the kind `unreadable`."""
        try:
            return self.event()
        except LogDamaged:
            return Event(v=VERSION, index=self.idx, id="", at="", kind=UNREADABLE, raw=self.body)

    def has_target(self, wanted: Collection[str]) -> bool:
        """Whether the row's payload has any of these targets."""
        return any(target in wanted for target in decode(self.targets or "[]"))

    def fields(self) -> Json:
        """The event as plain JSON, which is quicker to get than `event`."""
        try:
            return dict(decode(self.body))
        except (ValueError, TypeError) as error:
            raise LogDamaged.at(self.idx) from error

    def traits(self) -> search.Traits:
        """Return the values that the event can be found by. Raises `LogDamaged`."""
        try:
            return _traits(self.body, self.targets)
        except _UNREADABLE as error:
            raise LogDamaged.at(self.idx) from error


def _traits(body: bytes, targets: str | None) -> search.Traits:
    return search.traits_of(decode(body), decode(targets) if targets else None)


def find(
    conn: Connection,
    query: Query,
    *,
    after: int | None = None,
    before: int | None = None,
    limit: int = 100,
    newest_first: bool = False,
    payloads: bool = False,
    marks: bool = False,
) -> list[Event]:
    """One page of events whose indexes lie strictly between `after` and `before`.

    An unreadable one raises `LogDamaged`, or with `marks` is marked as such.
    """
    span = period(conn, query, after=after, before=before)
    indexes = islice(matching(conn, query, span, newest_first=newest_first), limit)
    read = Stored.event_or_mark if marks else Stored.event
    return list(map(read, fetch(conn, indexes, payloads=payloads)))


def reporting(indexes: Iterable[int], span: range, progress: Progress | None) -> Iterator[int]:
    """The same indexes, while `progress` is told how far through `span` they have got."""
    for done, index in enumerate(indexes):
        if progress and done % BLOCK == 0:
            progress(index - span.start, len(span))
        yield index


def stream(conn: Connection, query: Query, *, payloads: bool = False) -> Iterator[Stored]:
    """Every matching event, oldest first, in constant memory."""
    return fetch(conn, matching(conn, query, period(conn, query)), payloads=payloads)


def period(
    conn: Connection, query: Query, *, after: int | None = None, before: int | None = None
) -> range:
    """The indexes within the query's times. Times never decrease, so they are one unbroken run."""
    size = log_size(conn)
    first = index_at(conn, query.start, size) if query.start else 0
    end = index_at(conn, query.end, size) if query.end else size
    first = first if after is None else max(first, after + 1)
    return range(first, max(first, end if before is None else min(end, before)))


def matching(
    conn: Connection,
    query: Query,
    span: range,
    *,
    newest_first: bool = False,
    tail: dict[range, search.Block] | None = None,
) -> Iterator[int]:
    """The indexes in `span` of the events that pass the query's filters.

    `tail` keeps the events that are not indexed yet, for further searches of one snapshot.
    """
    if not query.filters():
        yield from reversed(span) if newest_first else span
        return
    for first, bits in matching_blocks(conn, query, span, newest_first=newest_first, tail=tail):
        yield from sorted(search.indexes_in(first, bits), reverse=newest_first)


def matching_blocks(
    conn: Connection,
    query: Query,
    span: range,
    *,
    newest_first: bool = False,
    tail: dict[range, search.Block] | None = None,
) -> Iterator[tuple[int, int]]:
    """The first index of each block, and a bitmap of its events in `span` that pass the filters."""
    wanted = query.filters()
    indexed = search.indexed_size(conn)
    blocks = range(span.start - span.start % BLOCK, span.stop, BLOCK)
    segment, found = -1, list[search.Bitmaps]()
    for first in reversed(blocks) if newest_first else blocks:
        part = range(max(first, span.start), min(first + BLOCK, span.stop))
        bits = ((1 << len(part)) - 1) << (part.start - first)
        if wanted and first >= indexed:
            block = (tail or {}).get(part) or read_block(conn, first, part)
            if tail is not None and part.stop == span.stop:
                tail[part] = block
            for name, values in wanted.items():
                by_value = block.bits_by_value(name)
                bits &= reduce(or_, (by_value.get(value, 0) for value in values))
        elif wanted:
            if segment != first // SEGMENT:
                segment = first // SEGMENT
                found = [search.bitmaps(conn, segment, *each) for each in wanted.items()]
            for bitmaps in found:
                bits &= bitmaps.get(first, 0)
        if bits:
            yield first, bits


def read_block(conn: Connection, first: int, part: range) -> search.Block:
    """Index the events of `part` in memory, as the block that starts at `first`."""
    block = search.Block(first)
    for row in _rows(conn, part, "NULL") if part else ():
        try:  # noqa: SIM105 (`suppress` would take as long as parsing the event)
            block.add(row[0], _traits(row[1], row[2]))
        except _UNREADABLE:
            pass  # Verification reports it.
    return block


def fetch(conn: Connection, indexes: Iterator[int], *, payloads: bool = False) -> Iterator[Stored]:
    """The rows at these indexes, in the order given."""
    extra = payload_columns(conn) if payloads else "NULL, NULL"
    while chunk := list(islice(indexes, ROWS_AT_ONCE)):
        by_index = {row[0]: row for row in _rows(conn, chunk, extra)}
        for index, body, targets, salt, payload in filter(None, map(by_index.get, chunk)):
            if salt is not None and payload is None:
                payload = large_payload(conn, index)
            yield Stored(index, body, targets, salt, payload)


def _rows(conn: Connection, indexes: Sequence[int], extra: str) -> list[Any]:
    ends = (min(indexes), max(indexes))
    is_unbroken = ends[1] - ends[0] < len(indexes)
    where = "BETWEEN ? AND ?" if is_unbroken else f"IN ({placeholders(indexes)})"
    return conn.execute(
        f"SELECT e.idx, {as_bytes(conn, 'e.body')}, p.targets, {extra} FROM signoff_events e"
        " LEFT JOIN signoff_payloads p ON p.idx = e.idx AND p.idx BETWEEN ? AND ?"
        f" WHERE e.idx {where}",
        (*ends, *(ends if is_unbroken else indexes)),
    ).fetchall()


def payload_columns(conn: Connection) -> str:
    """SQL for the salt and text of payload `p`. A large text is left for `large_payload`."""
    body = as_bytes(conn, "p.body")
    return f"p.salt, CASE WHEN length({body}) <= {_SMALL_PAYLOAD} THEN {body} END"


def large_payload(conn: Connection, index: int) -> bytes:
    """Read a payload that `payload_columns` left out for its size."""
    sql = f"SELECT {as_bytes(conn, 'body')} FROM signoff_payloads WHERE idx = ?"
    return bytes(conn.execute(sql, (index,)).fetchone()[0])


def count(conn: Connection, query: Query, span: range | None = None) -> int:
    """Count the matching events in `span`: by default, in the query's period."""
    span = period(conn, query) if span is None else span
    return sum(bits.bit_count() for _, bits in matching_blocks(conn, query, span))
