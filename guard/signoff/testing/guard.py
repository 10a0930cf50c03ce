"""The guard that a test gets."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from signoff.config.project import Project
from signoff.config.settings import read_settings
from signoff.guard import Guard
from signoff.model.approvals import Approval
from signoff.testing.clock import Clock
from signoff.testing.history import History, SeenCall, history_of
from signoff_audit.log import log_size
from signoff_audit.queries import Query, find
from signoff_connectors.contract import Principal
from signoff_connectors.errors import Conflict, SignoffError

# The keys of guard.json that reach the world outside, need a secret or erase the log.
_LEFT_OUT = (
    *("database", "plugins", "mcp_servers", "composio", "onchain"),
    *("secrets", "retention", "auth", "door", "notify"),
)


@dataclass(frozen=True)
class _ThrowawayData(Project):
    scratch: Path

    @property
    def data(self) -> Path:
        return self.scratch / "data"


class GuardUnderTest(Guard):
    """A `Guard`. What it adds is never awaited, in a sync test or an async one."""

    def __init__(self, folder: Path, scratch: Path, **options: Any) -> None:
        super().__init__(scratch, database=f"sqlite:///{scratch / 'signoff.db'}", **options)
        self.project = _ThrowawayData(folder, scratch)
        defaults = {name: getattr(self.settings, name) for name in _LEFT_OUT}
        self.settings = read_settings(self.project).model_copy(update=defaults)
        zone = ZoneInfo(self.settings.timezone or "UTC")
        self.clock: Clock = Clock(zone, lambda: self.wait(self.internals.sweep()))

    @property
    def ran(self) -> list[SeenCall]:
        """The calls whose tool was started, oldest first."""
        return list(self._history().ran.values())

    @property
    def asked(self) -> list[SeenCall]:
        """The calls that were parked for a person, whatever became of them."""
        return list(self._history().asked.values())

    @property
    def blocked(self) -> list[SeenCall]:
        """The calls that policy, a person or the guard refused, and those that expired."""
        return list(self._history().blocked.values())

    def approve(self, id: str | None = None, *, by: Principal | str = "approver") -> Approval:
        """Vote for a call: by default, the only one that waits. The agent then has to go on.

        A name stands for someone with the role `approver` in the call's tenant.
        """
        return self.wait(self._decide(self.approvals.approve, by, id))

    def deny(
        self, id: str | None = None, *, by: Principal | str = "approver", reason: str | None = None
    ) -> Approval:
        """As `approve`, but stop the call. The agent sees `reason`."""
        return self.wait(self._decide(partial(self.approvals.deny, reason=reason), by, id))

    def approving(self, *, by: Principal | str = "approver") -> AbstractContextManager[None]:
        """Approve each call that asks within a `with` block, for an agent that waits in place."""
        return self._answering(partial(self._decide, self.approvals.approve, by))

    def denying(
        self, *, by: Principal | str = "approver", reason: str | None = None
    ) -> AbstractContextManager[None]:
        """As `approving`, but stop each call."""
        return self._answering(
            partial(self._decide, partial(self.approvals.deny, reason=reason), by)
        )

    async def _decide(
        self, vote: Callable[..., Awaitable[Approval]], by: Principal | str, id: str | None
    ) -> Approval:
        waiting = [await self.approvals.get(id)] if id else await self.approvals.pending()
        if len(waiting) != 1:
            names = ", ".join(each.tool for each in waiting)
            raise AssertionError(
                f"{len(waiting)} calls wait: {names}. Name one by its approval_id"
                if waiting
                else "No call waits for approval"
            )
        if isinstance(by, str):
            by = Principal(subject=by, roles=["approver"], tenant=waiting[0].principal.tenant)
        return await vote(waiting[0].id, by=by)

    @contextmanager
    def _answering(self, decide: Callable[[str], Awaitable[Approval]]) -> Iterator[None]:
        refusals: list[SignoffError] = []

        async def answer(id: str) -> None:
            try:
                if (await decide(id)).state == "pending":
                    raise Conflict("The call needs more approvals than the one that was given")
            except SignoffError as error:
                # Left waiting, the call would hang the test.
                refusals.append(error)
                await self.approvals.cancel(id, by=(await self.approvals.get(id)).principal)

        async def follow(after: int) -> None:
            asks = Query(kind="policy-decision", outcome="pending-approval")
            async for event in self.audit.tail(asks, after=after):
                await asyncio.shield(answer(event.detail["approvalId"]))

        logged = self.wait(self.internals.store.log_size())
        following = self.internals.in_background(follow(logged - 1))
        try:
            yield
        finally:
            following.cancel()
            if refusals:
                raise refusals[0]

    def _history(self) -> History:
        with self.internals.store.snapshot() as db:
            return history_of(find(db, Query(), limit=log_size(db), payloads=True))
