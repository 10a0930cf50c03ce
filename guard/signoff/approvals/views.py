"""A stored call as people see it. The tally and the reason are `decide`'s, as of now."""

from dataclasses import replace
from typing import Any

from signoff.base import clock
from signoff.base.digests import changed_keys
from signoff.decision.decide import Ruling, Snapshot, decide, must_be_read
from signoff.decision.permissions import Permissions
from signoff.model.approvals import Approval
from signoff.model.calls import OPEN, PARKED, Record
from signoff.state.cases import Case
from signoff.state.twins import Twins
from signoff_connectors.contract import ToolOutcome


def tally(case: Case, state: Snapshot) -> Ruling:
    """The ruling on a parked call once no freeze pauses it, since people may vote during one."""
    return decide(case.call, case.judge, replace(state, freeze=None))


def refusal_for(case: Case, who: Permissions) -> str | None:
    """Why this person may not vote on the call or, once it is unknown, settle it."""
    record = case.record
    if record.state == "running":
        return "It is running."
    if record.state == "unknown" and who.may_settle_any(record.ctx):
        return None
    return case.judge.refusal(who.principal)


def view(
    record: Record,
    case: Case | None,
    ruling: Ruling | None,
    twins: Twins,
    who: Permissions | None,
) -> Approval:
    """Show a stored call. An open one has a `case`, and a parked one a `ruling` too."""
    header, review = record.header, (ruling and ruling.review) or record.review
    is_open = record.state in OPEN
    fields: dict[str, Any] = {}
    if review:
        fields |= {
            "reason": review.reason,
            "after": review.after or [],
            "policy_ids": review.policy_ids,
            "approvals_needed": review.needed,
            "votes": ruling.votes if ruling and ruling.review else review.votes,
            "grantable": not (review.concern or header.amends) and record.state in PARKED,
            "batchable": not must_be_read(review.concerns),
            "expires_at": clock.moment(review.expires_at),
        }
    if is_open:
        call = record.request
        fields |= {
            "title": call.tool.title,
            "description": call.tool.description,
            "risk_reason": call.tool.risk_reason,
            "args": call.args,
            "defaults": call.defaults,
            "languages": call.tool.arguments or {},
            "facts": call.facts,
            "preview": call.preview,
            "claimed": call.claimed,
            "reach": call.program_reach,
        }
        if amendment := call.amendment:
            changed = changed_keys(amendment.original, call.judged_args)
            fields |= {"original": amendment.original, "authors": amendment.authors}
            fields |= {"changed": changed}
        if reading := call.reading:
            sentence = reading.sentence or None
            fields |= {"sentence": sentence, "effect": reading.effect, "part": reading.part}
    if who:
        why_not = refusal_for(case, who) if case and is_open else f"It is {record.state}."
        fields |= {"may_decide": why_not is None, "why_not": why_not}
        if case and ruling and why_not is None:
            blocked = ruling.action == "block" and f"Policy now blocks it. {ruling.reason}"
            fields["why_not_approve"] = blocked or case.judge.vote_refusal(who.principal)
    return Approval(
        id=record.id,
        state=record.state,
        tool=header.tool,
        risk=header.risk,
        connector=header.connector,
        toolkit=header.toolkit,
        principal=header.ctx.principal,
        context=header.ctx,
        call_id=header.call_id,
        amends=header.amends,
        amended_by=header.amended_by,
        created_at=clock.moment(record.created_at),
        outcome=_without_output(record),
        **twins._asdict(),
        **fields,
    )


def _without_output(record: Record) -> ToolOutcome | None:
    """Approving a call gives no right to read what it returned."""
    shown = {"output": None, "connect": None, "amended": record.amended}
    return record.outcome and record.outcome.model_copy(update=shown)
