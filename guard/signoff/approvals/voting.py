"""Where people decide: votes, amendments, denials, cancellations and settlements."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import get_args

from signoff.approvals import amendments
from signoff.approvals.inbox import Inbox
from signoff.approvals.refusals import call_name, name_of, what_became_of
from signoff.approvals.views import refusal_for, tally, view
from signoff.base import clock
from signoff.base.differences import Difference
from signoff.base.offload import offload
from signoff.config.rule_files import Rules
from signoff.decision.decide import Ruling, must_be_read
from signoff.decision.permissions import Permissions
from signoff.model.approvals import Approval, BatchResult, GrantScope, State, Via, Vote
from signoff.model.calls import PARKED, CheckedCall, Record
from signoff.model.refusal import Refusal
from signoff.state import grants, records, twins
from signoff.state.cases import Case, Cases, park, snapshots
from signoff.state.endings import DID_NOT_RUN, RAN
from signoff.state.journal import Voter
from signoff.state.masking import Result
from signoff.store import Transaction
from signoff_audit.sql import Connection
from signoff_connectors.contract import Json, Principal, ToolOutcome
from signoff_connectors.errors import Conflict, NotAllowed, NotFound, SignoffError

MAX_COMMENT = 4000
_ALONE = "Nothing was approved. Try without one."

Draft = Callable[[Record, Json, str, Rules], Awaitable[Case]]
"""Judges a waiting call with other arguments, for their author. Raises a `Refusal`."""
Compare = Callable[[CheckedCall, str | None], Difference | None]
"""Compares a call's text with the file that it would replace, for a reader. It blocks."""

_AMENDED = ToolOutcome.block("amended", "A person replaced this call with an amended one.")
_STOPS: dict[str, tuple[State, str, str]] = {
    "deny": ("denied", "approval", "A person denied this call"),
    "cancel": ("cancelled", "person", "This call was cancelled"),
}


class Approvals(Inbox):
    """`guard.approvals`. Deciding runs nothing: a call runs when it is repeated or resumed.

    Deciding raises `NotFound`, `NotAllowed`, or `Conflict` if the call has moved on.
    """

    def __init__(self, cases: Cases, draft: Draft, compare: Compare) -> None:
        super().__init__(cases)
        self._draft, self._compare = draft, compare

    async def overwritten(self, id: str, *, by: Principal | None = None) -> Difference | None:
        """What a waiting call would change in the file that it writes, if that is on this machine.

        It is None for someone who may not decide the call, or who belongs to one tenant.
        """
        record = await self._store.lookup(lambda db: records.get(db, id))
        may_see = not by or Permissions.of_host(by).may_see_local_files
        if not may_see or not record or record.state not in PARKED:
            return None
        reader = by.subject if by else None
        found = await asyncio.to_thread(lambda: self._compare(record.request, reader))
        return found if found and (not by or (await self.get(id, by=by)).may_decide) else None

    async def approve(
        self,
        id: str,
        *,
        by: Principal,
        comment: str | None = None,
        grant: GrantScope | None = None,
        until: datetime | timedelta = timedelta(hours=1),
        via: Via | None = None,
        seen: str | None = None,
    ) -> Approval:
        """Vote for a call. With `grant`, the vote also stands for later calls, up to `until`.

        `seen` is the `reason` that the voter was shown. If the call turns out to ask for a reason
        that they had not been told, such as a limit, it stays pending without their vote.
        A call that policy has come to block is ended instead, and `Conflict` says why.
        """
        voter = await self._voter(id, by, via, comment)
        if grant not in (None, *get_args(GrantScope)):
            raise SignoffError(f'A grant is for "tool" or "arguments", not {grant!r}')
        grant_ends = _future(until) if grant else None

        def change(tx: Transaction, case: Case, record: Record) -> Ruling:
            state = snapshots(tx.db, [case], tx.now)[0]
            before, stored = tally(case, state), record.review
            review = before.review or stored
            assert stored and review
            call = call_name(record)
            if before.action == "block":
                self._block(tx, case, record, before)
                return before
            if refusal := case.judge.vote_refusal(by):
                raise NotAllowed(f"{name_of(by)} amended {call}. {refusal}")
            if grant and record.header.amends:
                raise Conflict(f"No grant can come of {call}, since it was amended. {_ALONE}")
            unread = must_be_read(review.concerns)
            if unread and voter.via.batch:
                raise Conflict(f"{call} cannot be approved in a batch. {' '.join(unread)}")
            if grant and review.concern:
                raise Conflict(f"No grant can cover calls like this: {review.reason} {_ALONE}")
            cast = before.votes if before.review else stored.votes
            if any(v.voter.subject == by.subject and not v.grant_id for v in cast):
                raise Conflict(
                    f"{name_of(by)} has already approved {call}. Each person counts once"
                )
            if record.state == "approved" and before.action != "ask":
                raise Conflict(what_became_of(tx.db, record))
            if not set(review.concerns) <= set(stored.concerns):
                self._cases.log(tx, case, record, before)
            shown = stored.reason if seen is None else seen
            if any(concern not in shown for concern in unread):
                record.state, record.review = "pending", review
                records.save(tx.db, record)
                return before
            vote = Vote(voter=by, at=clock.moment(tx.now), comment=voter.comment)
            votes = [*(v for v in review.votes if v.voter.subject != by.subject), vote]
            record.review = review.model_copy(update={"votes": votes})
            after = tally(case, replace(state, review=record.review))
            record.state = "pending" if after.action == "ask" else "approved"
            records.save(tx.db, record)
            tx.log.append(self._journal.vote(record, "approve", voter, tx.now))
            if grant and grant_ends:
                made = grants.add(tx, record, by, grant, grant_ends, case.args_digest)
                tx.log.append(self._journal.grant(record, made, voter))
            return after

        async def prepare(rules: Rules) -> Case:
            record = await self._find(id, by, PARKED)
            case = await offload(record.request.args, lambda: self._cases.prepare(record, rules))
            return await self._allowed(case, by)

        approval = await self._commit(by, prepare, change)
        if approval.state == "blocked":
            call = f"{approval.tool} for {name_of(approval.principal)}"
            why = approval.outcome and approval.outcome.reason
            raise Conflict(f"Policy now blocks {call}, so it will not run. {why}")
        return approval

    async def amend(
        self,
        id: str,
        *,
        args: Json,
        by: Principal,
        comment: str | None = None,
        via: Via | None = None,
    ) -> Approval:
        """Replace a pending call by one with these arguments, and return the new call.

        The amender's vote counts only where policy permits `Action::"amend"`. If the new call is
        invalid, is blocked or is not theirs to approve, this raises and nothing changes.
        """
        voter, who = await self._voter(id, by, via, comment), Permissions.of_host(by)

        def apply(tx: Transaction, case: Case) -> Approval:
            new, old = case.record.copy(), case.replaces
            assert old
            state = self._cases.snapshot(tx, case)
            ruling, is_counted = amendments.rule(case, state, voter)
            old = old.copy()
            old.state, old.content_key = "amended", None
            old.header = replace(old.header, amended_by=new.id)
            tx.log.append(self._journal.vote(old, "amend", voter, tx.now))
            self._endings.end(tx, old, "amended", ending, "approval")
            records.forget_identity(tx.db, old.id)
            self._cases.log(tx, case, new, ruling)
            park(tx, new, ruling)
            if is_counted:
                ruling = amendments.add_vote(case, new, state, ruling, voter)
                records.save(tx.db, new)
                tx.log.append(self._journal.vote(new, "approve", voter, tx.now))
            return view(new, case, ruling, twins.of(tx.db, [new])[new.id], who)

        ending = self._journal.result(_AMENDED)
        return await self._cases.commit(partial(self._amended, id, args, by), apply)

    async def preview_amendment(self, id: str, *, args: Json, by: Principal) -> Approval:
        """What `amend` would return or raise now. Nothing is stored, and the id names no call."""
        case = await self._amended(id, args, by, await self._up_to_date())
        voter, new = Voter(by, Via()), case.record.copy()

        def query(db: Connection) -> Approval:
            state = snapshots(db, [case], clock.now())[0]
            ruling, is_counted = amendments.rule(case, state, voter)
            if is_counted:
                ruling = amendments.add_vote(case, new, state, ruling, voter)
            return view(new, case, ruling, twins.Twins(), Permissions.of_host(by))

        return await self._store.read(query)

    async def _amended(self, id: str, args: Json, by: Principal, rules: Rules) -> Case:
        if not isinstance(args, dict):
            raise SignoffError("Give all of the call's arguments, as a JSON object")
        old = await self._find(id, by, ("pending",))
        judged = await offload(old.request.args, lambda: self._cases.judge(old, rules))
        await self._allowed(judged, by)
        try:
            case = await self._draft(old, args, by.subject, rules)
        except Refusal as refusal:
            raise SignoffError(f"{call_name(old)} was not amended. {refusal}") from None
        await offload(args, lambda: amendments.link(case, old, self._journal))
        return case

    async def deny(
        self, id: str, *, by: Principal, reason: str | None = None, via: Via | None = None
    ) -> Approval:
        """Stop a call for good, even an approved one that has not run. The agent sees `reason`."""
        return await self._stop(id, "deny", await self._voter(id, by, via, reason))

    async def cancel(
        self, id: str, *, by: Principal, reason: str | None = None, via: Via | None = None
    ) -> Approval:
        """Withdraw a call, as its principal, its actor or an admin, even if it was amended."""
        id = (await self._endings.latest(id)).id
        return await self._stop(id, "cancel", await self._voter(id, by, via, reason))

    async def settle(
        self,
        id: str,
        *,
        by: Principal,
        ran: bool,
        comment: str | None = None,
        via: Via | None = None,
    ) -> Approval:
        """Say what became of an `unknown` call, having checked. It is not run again either way."""
        voter, outcome = await self._voter(id, by, via, comment), RAN if ran else DID_NOT_RUN

        def change(tx: Transaction, record: Record, result: Result) -> None:
            self._endings.settle(tx, record, result)
            tx.log.append(self._journal.settlement(record, result, voter))

        return await self._end(id, by, outcome, change, ("unknown",))

    async def approve_many(
        self,
        ids: Iterable[str],
        *,
        by: Principal,
        comment: str | None = None,
        via: Via | None = None,
    ) -> list[BatchResult]:
        """`approve` each call. One refusal does not stop the others."""
        return await _each(ids, partial(self.approve, by=by, comment=comment), via)

    async def deny_many(
        self,
        ids: Iterable[str],
        *,
        by: Principal,
        reason: str | None = None,
        via: Via | None = None,
    ) -> list[BatchResult]:
        """`deny` each call. One refusal does not stop the others."""
        return await _each(ids, partial(self.deny, by=by, reason=reason), via)

    def _block(self, tx: Transaction, case: Case, record: Record, ruling: Ruling) -> None:
        record.state = "blocked"
        if ruling.verdict:
            self._cases.log(tx, case, record, ruling)
        tx.log.append(self._journal.step(record, "block", tx.now))
        result = self._journal.result(ruling.outcome)
        self._endings.end(tx, record, "blocked", result, ruling.decided_by)

    async def _stop(self, id: str, action: str, voter: Voter) -> Approval:
        state, decided_by, told = _STOPS[action]

        def change(tx: Transaction, record: Record, result: Result) -> None:
            record.state = state
            tx.log.append(self._journal.vote(record, action, voter, tx.now))
            self._endings.end(tx, record, state, result, decided_by)

        outcome = ToolOutcome.block(
            state, f"{told}: {voter.comment}" if voter.comment else f"{told}."
        )
        return await self._end(id, voter.by, outcome, change)

    async def _end(
        self,
        id: str,
        by: Principal,
        outcome: ToolOutcome,
        change: Callable[[Transaction, Record, Result], None],
        states: tuple[State, ...] = PARKED,
    ) -> Approval:
        record = await self._find(id, by, states)
        args, result = record.request.judged_args, self._journal.result(outcome)

        async def prepare(rules: Rules) -> Case:
            current = await self._find(id, by, states)
            case = await offload(args, lambda: self._cases.judge(current, rules))
            if outcome.cause != "cancelled":
                return await self._allowed(case, by)
            Permissions.of_host(by).require_may_cancel(current.ctx)
            return case

        return await self._commit(by, prepare, lambda tx, _, ended: change(tx, ended, result))

    async def _find(self, id: str, by: Principal, states: tuple[State, ...]) -> Record:
        who, record = Permissions.of_host(by), await self._endings.current(id)
        if record.ctx.principal.tenant != who.tenant:
            raise NotFound(f"There is no approval {id}")
        if record.state in states:
            return record
        became = await self._store.read(lambda db: what_became_of(db, record))
        is_early = "unknown" in states and record.ended_at is None
        raise Conflict(became + " Only an unknown outcome can be settled." * is_early)

    async def _allowed(self, case: Case, by: Principal) -> Case:
        who = Permissions.of_host(by)
        await self._cases.catch_up(case)
        if refusal := await offload(case.record.request.args, lambda: refusal_for(case, who)):
            raise NotAllowed(f"{name_of(by)} may not decide {call_name(case.record)}. {refusal}")
        return case

    async def _commit(
        self,
        by: Principal,
        prepare: Callable[[Rules], Awaitable[Case]],
        change: Callable[[Transaction, Case, Record], Ruling | None],
    ) -> Approval:
        who = Permissions.of_host(by)

        def apply(tx: Transaction, case: Case) -> Approval:
            record = case.record.copy()
            ruling = change(tx, case, record)
            return view(record, case, ruling, twins.of(tx.db, [record])[record.id], who)

        return await self._cases.commit(prepare, apply)

    async def _voter(self, id: str, by: Principal, via: Via | None, text: str | None) -> Voter:
        """People see a waiting call's true arguments, and so may quote a password in them."""
        if isinstance(text, str) and len(text) > MAX_COMMENT:
            raise SignoffError(f"A comment or reason can hold at most {MAX_COMMENT} characters")
        if not text:
            return Voter(by, via or Via())
        record = await self._store.lookup(lambda db: records.get(db, id))
        args = record.request.judged_args if record and record.checked else None
        return Voter(
            by, via or Via(), await offload(args, lambda: self._journal.comment(text, args))
        )


def _future(until: datetime | timedelta) -> datetime:
    now = clock.moment(clock.now())
    if isinstance(until, timedelta):
        until = now + min(until, 2 * grants.LONGEST_LIFE)
    if not isinstance(until, datetime) or until.tzinfo is None or until <= now:
        raise SignoffError("A grant must end in the future, at a time that has a zone")
    if until > now + grants.LONGEST_LIFE:
        raise SignoffError(f"A grant can last {grants.LONGEST_LIFE.days} days at most")
    return until


async def _each(
    ids: Iterable[str], decide: Callable[..., Awaitable[Approval]], via: Via | None
) -> list[BatchResult]:
    batch = (via or Via()).model_copy(update={"batch": True})

    async def one(id: str) -> BatchResult:
        try:
            return BatchResult(id=id, approval=await decide(id, via=batch))
        except SignoffError as error:
            return BatchResult(id=id, error=str(error))

    return list(await asyncio.gather(*map(one, dict.fromkeys(ids))))
