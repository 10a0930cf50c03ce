"""The chores that keep a database sound when it is shared, copied, or outlives a wrong clock."""

import asyncio
import os
import time
from collections import deque
from dataclasses import dataclass, field

from signoff.base import clock
from signoff.base.digests import digest
from signoff.config.project import Project
from signoff.config.settings import Settings
from signoff.model.replica import Replica
from signoff.state import clock_jumps, copies, grants, limits, minimums, replays, waiting
from signoff.state.journal import Journal
from signoff.store import Store, Transaction
from signoff.store.namespaces import Namespace
from signoff_audit.clock_jumps import jump, log_time
from signoff_connectors.errors import ConfigError

FORGET_SECONDS = replays.SWEEP_SECONDS
_DOUBT_SECONDS = 24 * 3600
_RESTRICTING = "restricting-settings"


@dataclass
class Upkeep:
    """One guard's share of the work."""

    settings: Settings
    store: Store
    journal: Journal
    replica: Replica
    project: Project
    _offsets: deque[float] = field(
        default_factory=lambda: deque(maxlen=_DOUBT_SECONDS // FORGET_SECONDS)
    )
    """How far the clock was from the monotonic one, at each reading of the last day."""

    async def start(self) -> None:
        """Catch up with what has happened to the database, before any call is decided."""
        store = self.store
        await self._check_settings_file()
        last = await store.lookup(log_time)
        self._offsets.append((last.timestamp() if last else clock.now()) - time.monotonic())
        if await store.lookup(lambda db: copies.has_moved(db, store)):
            await store.write(lambda tx: copies.reopen_parked(tx, store, self.journal))
        await self.check_clock()
        await self.report_minimum()
        await self._forget_secrets()
        if self.settings.retention.maximum:
            await self._catch_up_on_retention()

    async def _check_settings_file(self) -> None:
        """A lost guard.json must not lift its limits, or its minimum retention, unnoticed."""
        file, folder = self.project.settings_file, digest(os.path.realpath(self.project.folder))
        restricts = bool(self.settings.limits or self.settings.retention.minimum)
        did = await self.store.lookup(lambda db: Namespace(db, _RESTRICTING).get(folder))
        if did and not restricts and not file.exists():
            raise ConfigError(
                f"{file} is missing, and it had limits or a minimum retention."
                " Put it back, or write {} in it to go on with the defaults"
            )
        if restricts != bool(did):
            await self.store.write(lambda tx: Namespace(tx.db, _RESTRICTING).put(folder, restricts))

    async def _catch_up_on_retention(self) -> None:
        """Where guards come and go, none may live until its first round of forgetting."""
        last = await self.store.lookup(lambda db: Namespace(db, "upkeep").get("forgotten"))
        if last is None:
            await self.store.write(_note_forgetting)
        elif abs(clock.now() - last) > FORGET_SECONDS:
            await self.forget_the_past()

    async def _forget_secrets(self) -> None:
        if await replays.sweep(self.store):
            from signoff.audit import erasing

            await asyncio.to_thread(erasing.scrub, self.store, compact=False)

    async def check_clock(self) -> None:
        """Recover from a clock that ran ahead and has been put right."""
        if ahead := await self.store.lookup(lambda db: jump(db, clock.moment(clock.now()))):
            lease = self.settings.lease.total_seconds()
            await self.store.write(
                lambda tx: clock_jumps.recover(tx, self.journal, ahead[1], lease)
            )

    async def report_minimum(self, *, is_open: bool = True) -> None:
        """Keep guards with other files from erasing what this one must keep."""
        if minimum := self.settings.retention.minimum:
            name = self.replica.name
            await self.store.write(lambda tx: minimums.report(tx, name, minimum, is_open=is_open))

    async def forget_the_past(self) -> None:
        """Delete old usage, grants and payloads. That is final, so a leap counts a day late."""
        from signoff.audit import erasing

        self._offsets.append(clock.now() - time.monotonic())
        now = time.monotonic() + min(self._offsets)

        def change(tx: Transaction) -> None:
            limits.forget_old_usage(tx.db, now)
            grants.forget_expired(tx.db, now)
            waiting.forget_idle(tx.db)
            _note_forgetting(tx)

        await self.store.write(change)
        await self._forget_secrets()
        retention = self.settings.retention
        await erasing.enforce_retention(
            self.store, retention, self.journal, now, is_unattended=True
        )


def _note_forgetting(tx: Transaction) -> None:
    Namespace(tx.db, "upkeep").put("forgotten", tx.now)
