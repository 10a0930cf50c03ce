"""What the three kinds of follower have in common."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from signoff.store import Store
from signoff_audit.events import Event
from signoff_audit.log import log_size
from signoff_audit.queries import Query, find
from signoff_audit.sql import Connection
from signoff_connectors.errors import SignoffError

_PAGE = 50

REFUSALS = frozenset({400, 406, 409, 413, 415, 422, 451, 500})
"""The statuses that can be about one message, where the others are about the endpoint."""


class NotDelivered(SignoffError):
    """A delivery failed. It is worded here, since others' words can hold the address."""

    def __init__(self, why: str, retry_after: float = 0, *, refused: bool = False) -> None:
        super().__init__(why)
        self.retry_after = retry_after
        self.refused = refused
        """The next message may well be taken."""
        self.index: int | None = None
        """The event that the message was about."""
        self.end: int | None = None
        """For a digest: the index after its last event."""


class Step(NamedTuple):
    """The position in the log that a feed has reached, and whether it sent something."""

    position: int
    delivered: bool
    is_stored: bool = False
    """The feed goes on only once this is committed, and only if the lease is still held."""
    wait: float = 0
    """Nothing is due for this many seconds."""


class Feed(Protocol):
    """What a follower delivers: notices, events or checkpoints."""

    def deliver(
        self, position: int, delivered_at: float | None, stop: int | None = None
    ) -> AsyncIterator[Step]:
        """Send some of what is due from `position` up to `stop`, in order, and report each step."""

    async def aclose(self) -> None:
        """Close any connection that the feed keeps."""


def read_events(
    db: Connection,
    queries: Sequence[Query],
    position: int,
    stop: int | None,
    limit: int = _PAGE,
    *,
    payloads: bool = False,
) -> tuple[list[Event], int]:
    """The next events that match one of the queries, and the index that they are complete up to."""
    pages = [
        find(db, query, after=position - 1, before=stop, limit=limit, payloads=payloads)
        for query in queries
    ]
    ends = (page[-1].index + 1 for page in pages if len(page) == limit)
    end = min([stop or log_size(db), *ends])
    events = [event for page in pages for event in page if event.index < end]
    return sorted(events, key=lambda event: event.index), end


async def send_events(
    store: Store,
    queries: Sequence[Query],
    send: Callable[[Event], Awaitable[bool]],
    position: int,
    stop: int | None,
    *,
    payloads: bool = False,
) -> AsyncIterator[Step]:
    """Pass `send` the next events that match one of the queries. It says whether it sent any."""
    read = partial(read_events, queries=queries, position=position, stop=stop, payloads=payloads)
    events, end = ([], position) if await store.log_size() == position else await store.read(read)
    for event in events:
        try:
            yield Step(event.index + 1, delivered=await send(event))
        except NotDelivered as error:
            error.index = event.index
            raise
    yield Step(end, delivered=False)
