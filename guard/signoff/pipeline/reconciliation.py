"""Calls that outlast their execution: what their connectors find out, and may still send."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from signoff.base import clock
from signoff.base.offload import offload
from signoff.decision.decide import after_ending, decide
from signoff.model.calls import CheckedCall, Record
from signoff.model.encoded import Encoded
from signoff.pipeline.pipeline import Pipeline
from signoff.state import freezes, records
from signoff.state.cases import snapshots
from signoff_connectors.connector import Clearance, Connector
from signoff_connectors.contract import Json

_LONGEST_PAUSE_SECONDS = 600


@dataclass
class Reconciliation:
    """The chore that asks connectors about calls, and the services that `Host` lends them."""

    pipeline: Pipeline
    connectors: Sequence[Connector]
    _asked_at: dict[str, float] = field(default_factory=dict)

    async def ask_connectors(self) -> None:
        """Ask about every unknown call, and about watched ones ever less often as they age."""
        able = {connector.name for connector in self.connectors if hasattr(connector, "reconcile")}
        if not able:
            return
        store, now = self.pipeline.store, clock.now()
        unknown = await store.read(lambda db: records.ids_in_state(db, "unknown"))
        watched = await store.read(records.watched)
        self._asked_at = {id: self._asked_at.get(id, 0) for id in watched}
        due = [
            id
            for id, since in watched.items()
            if now - self._asked_at[id] >= min((now - since) / 4, _LONGEST_PAUSE_SECONDS)
        ]
        self._asked_at |= dict.fromkeys(due, now)
        for id in *unknown, *due:
            record = await self._record(id)
            if record and record.may_change and record.header.connector in able:
                await self.pipeline.reconcile(record)

    async def may_send(self, id: str) -> Clearance:
        """Whether a call that was cleared to run may still send anything, as things stand now."""
        record, admission = await self._record(id), self.pipeline.admission
        if record is None:
            return "block"
        store, cases = self.pipeline.store, admission.cases
        if record.has_failed or record.checked is None:
            stops = await store.read(freezes.in_force)
            is_frozen = any(stop.covers(record.ctx, record.header.tool) for stop in stops)
            return after_ending(has_failed=record.has_failed, is_frozen=is_frozen)
        rules, checked = await cases.rulebook.in_force(), record.request
        disabled = bool(rules.overrides.for_tool(checked.tool.name).disabled)
        tool = checked.tool.model_copy(update={"disabled": disabled})
        record.checked = Encoded(CheckedCall, replace(checked, tool=tool))
        case = await offload(checked.args, lambda: cases.judge(record, rules))
        case.call.cleared_by = len(record.header.approvers)
        case.call.log_is_broken = bool(admission.signer.broken)
        state = await store.read(lambda db: snapshots(db, [case], clock.now())[0])
        action = decide(case.call, case.judge, state).action
        assert action != "ask", "a call that has started asks nobody"
        return action

    async def log_send(self, id: str, action: str, detail: Json) -> None:
        """Log what a connector is about to send for a call. Raises `NotFound`."""
        record = await self.pipeline.endings.current(id)
        await self.pipeline.store.append(self.pipeline.journal.send(record, action, detail))

    async def _record(self, id: str) -> Record | None:
        return await self.pipeline.store.read(lambda db: records.get(db, id))
