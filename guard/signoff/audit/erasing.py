"""Carrying out an erasure across the log and the queue."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from signoff.audit.scanning import scan
from signoff.base import clock
from signoff.config.retention import Retention
from signoff.state import minimums
from signoff.state.journal import Journal
from signoff.state.records import erase_calls, open_call_keys
from signoff.store import Store, Transaction, scrubbing
from signoff_audit import erasure
from signoff_audit.clock_jumps import written_before
from signoff_audit.erasure import Batch, Selection
from signoff_audit.events import Entry, timestamp
from signoff_audit.queries import Progress
from signoff_audit.sql import Connection
from signoff_connectors.contract import Model, Principal

_ERASED_FROM = [
    f"signoff_{name}" for name in ("payloads", "event_index", "calls", "grants", "holds", "state")
]


class Erasure(Model):
    """What was erased, or in a dry run what would be. The last three counts were kept."""

    dry_run: bool = False
    payloads: int = 0
    calls: int = 0
    held: int = 0
    too_recent: int = 0
    still_open: int = 0
    """Payloads of calls that have not ended."""
    scrubbed: bool | None = None
    """False if a long read, or the size of a PostgreSQL table, left bytes in the files."""

    @property
    def kept(self) -> int:
        """How many matching payloads were not erased."""
        return self.held + self.too_recent + self.still_open


@dataclass(frozen=True)
class Job:
    """One erasure, in batches that each commit with their own event. Retention's has no `by`."""

    selection: Selection
    retention: Retention
    journal: Journal
    by: Principal | None = None
    reason: str | None = None
    now: float = field(default_factory=lambda: clock.now())
    is_unattended: bool = False
    """Nobody chose the moment, so it also spares what a replica that is restarting must keep."""

    async def run(
        self, store: Store, *, dry_run: bool = False, progress: Progress | None = None
    ) -> Erasure:
        """Erase what the selection matches and may be erased."""
        kept: Counter[str] = Counter()
        payloads, calls = 0, set[str]()
        async for indexes in self._candidates(store, progress):
            batch = await store.read(partial(self._judge, indexes=indexes))
            if batch.rows and not dry_run:
                batch = await store.write(partial(self._erase, indexes=indexes), alone=True)
            kept.update(batch.kept)
            calls |= batch.call_keys
            payloads += len(batch.rows)
        return Erasure(
            dry_run=dry_run,
            payloads=payloads,
            calls=len(calls),
            held=kept["held"],
            too_recent=kept["too_recent"],
            still_open=kept["still_open"],
        )

    async def _candidates(
        self, store: Store, progress: Progress | None
    ) -> AsyncIterator[Sequence[int]]:
        size, queries = await store.log_size(), self.selection.queries(self.journal.redactor.known)
        if before := self.selection.before:
            size = min(size, await store.read(lambda conn: _written_before(conn, before)))
        if (text := self.selection.matching) is not None:
            found = await scan(
                store, lambda db: erasure.mentioning(db, queries, text, size, progress)
            )
            for first in range(0, len(found), erasure.BATCH):
                yield found[first : first + erasure.BATCH]
            return
        after = -1
        while indexes := await store.read(
            partial(erasure.candidates, queries=queries, after=after, before=size)
        ):
            yield indexes
            after = indexes[-1]

    def _judge(self, conn: Connection, indexes: Sequence[int]) -> Batch:
        shared = minimums.longest(conn, self.now, with_recent=self.is_unattended)
        minimum = max(self.retention.minimum or timedelta(0), shared)
        keep_from = _written_before(conn, clock.moment(self.now) - minimum) if minimum else math.inf
        return Batch.of(
            conn,
            indexes,
            keep_from=keep_from,
            open_calls=open_call_keys(conn),
            mask=self.journal.redactor.known,
        )

    def _erase(self, tx: Transaction, indexes: Sequence[int]) -> Batch:
        # Judged again under the lock, since a hold may have been placed meanwhile.
        batch = self._judge(tx.db, indexes)
        if batch.rows:
            batch.erase(tx.db)
            erase_calls(tx.db, batch.call_keys)
            # One for each tenant, whose bundles will hold it.
            for erased in batch.by_tenant.values():
                tx.log.append(self._entry(erased))
        return batch

    def _entry(self, erased: Sequence[int]) -> Entry:
        chosen = self.selection
        detail = {
            "subject": chosen.subject,
            # Naming the target here would keep the very thing that is being erased.
            "byTarget": True if chosen.target is not None else None,
            "byText": True if chosen.matching is not None else None,
            "call": chosen.call_keys and chosen.call_keys[0],
            "run": chosen.run,
            "before": chosen.before and timestamp(chosen.before),
            "tenant": chosen.tenant,
            "count": len(erased),
            "ranges": erasure.ranges(erased),
        }
        action, said = "erase" if self.by else "retention", {"comment": self.reason}
        return self.journal.event("erasure", action, detail, by=self.by, said=said)


def _written_before(conn: Connection, moment: datetime) -> int:
    return written_before(conn, moment, clock.moment(clock.now()))


async def enforce_retention(
    store: Store, retention: Retention, journal: Journal, now: float, *, is_unattended: bool = False
) -> Erasure:
    """Erase what is older at `now` than the maximum retention."""
    if retention.maximum is None:
        return Erasure()
    due = Selection(before=clock.moment(now) - retention.maximum)
    result = await Job(due, retention, journal, now=now, is_unattended=is_unattended).run(store)
    if result.payloads:
        await asyncio.to_thread(scrub, store, compact=False)
    return result


def scrub(store: Store, *, compact: bool) -> bool:
    """Get erased bytes out of the database's files. False if some may remain."""
    return scrubbing.scrub(store.database, _ERASED_FROM, thorough=compact)
