"""What a call's page shows beside its arguments: what it would change, and who amended it."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime

from signoff.base.differences import Difference, between, edits
from signoff.guard import Guard
from signoff.model.approvals import Approval
from signoff.server.identity import Identity
from signoff_audit.queries import Query
from signoff_connectors.contract import Principal

_MOST_AMENDMENTS = 10


@dataclass(frozen=True)
class LoggedAmendment:
    """One person's change to a call, as the log has it."""

    by: Principal
    at: datetime
    comment: str | None


@dataclass(frozen=True)
class Changes:
    """The differences on a call's page."""

    edits: list[Difference] = field(default_factory=list)
    file: Difference | None = None
    amended: list[Difference] = field(default_factory=list)
    """From the agent's own arguments."""
    amendments: list[LoggedAmendment] = field(default_factory=list)


async def changes_of(guard: Guard, who: Identity, call: Approval) -> Changes:
    """Compare what can be compared, for a call that this person may see."""

    def compare() -> tuple[list[Difference], list[Difference]]:
        amended = [] if call.original is None else between(call.original, call.judged_args)
        return edits(call.args or {}), amended

    edited, amended = await asyncio.to_thread(compare)
    amendments = await _amendments(guard, call) if who.is_reviewer else []
    file = await guard.approvals.overwritten(call.id, by=who.principal) if call.may_decide else None
    return Changes(edited, file, amended, amendments)


async def _amendments(guard: Guard, call: Approval) -> list[LoggedAmendment]:
    found: list[LoggedAmendment] = []
    earlier = call.amends
    while earlier and len(found) < _MOST_AMENDMENTS:
        query = Query(call_key=earlier, kind="approval")
        (event,) = await guard.audit.events(query, limit=1, newest_first=True, payloads=True)
        said, earlier = event.payload or {}, event.detail.get("amends")
        by = Principal(subject=event.detail["voter"]["subject"], display=said.get("voterDisplay"))
        found.insert(0, LoggedAmendment(by, event.time, said.get("comment")))
    return found
