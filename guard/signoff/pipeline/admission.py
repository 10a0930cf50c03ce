"""The one transaction that decides a call, logs the decision, and claims or parks the call."""

import os
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from signoff.audit.signer import CheckpointSigner
from signoff.base.digests import digest_by_value
from signoff.base.offload import offload
from signoff.base.quota import Quota
from signoff.config.rule_files import Rules
from signoff.decision.decide import TOO_MANY_WAITING, Call, Ruling, decide, screen
from signoff.model.calls import PARKED, CheckedCall, Record
from signoff.model.encoded import Encoded
from signoff.model.refusal import Refusal
from signoff.model.replica import Replica
from signoff.model.tool import GradedTool
from signoff.pipeline.call_grading import CallGrader
from signoff.state import limits, records, runs
from signoff.state.cases import Case, Cases, park
from signoff.store import Transaction
from signoff.tools.listing import Listing
from signoff.tools.own_files import OwnFiles
from signoff.tools.own_keys import key_files
from signoff_connectors.contract import Principal, RunContext, ToolOutcome

_JUST_READ_SECONDS = 0.001
_SURFACES: dict[str, Literal["mcp", "agent"]] = {"mcp": "mcp", "agent": "agent", "api": "agent"}
# No process renews the lease of a hook's call, which may wait at a prompt and then run for long.
_REPORTED_WITHIN = 3600


@dataclass(slots=True)
class Cleared:
    """A call that this process, and no other, may now execute."""

    record: Record
    listing: Listing


Step = Cleared | ToolOutcome | Record
"""A `Record` is a stored call that the caller must follow: parked, running or ended."""


@dataclass(frozen=True)
class Admission:
    """Applies `decide` to new and parked calls."""

    cases: Cases
    signer: CheckpointSigner
    replica: Replica
    grader: CallGrader
    _overflows: Quota[tuple[str, str]] = field(default_factory=Quota)

    def repeats(self, earlier: Record | None, now: float) -> bool:
        """Whether a call follows `earlier`. Without an id, some repeats are new calls."""
        if earlier is None or earlier.identity or earlier.ended_at is None:
            return earlier is not None
        remembered = self.cases.settings.approval_expiry.total_seconds()
        return earlier.state != "unknown" and now - earlier.ended_at < remembered

    def standing(self, listing: Listing, rules: Rules, ctx: RunContext) -> dict[str, Any]:
        """The fields of `Call` that only a process with the tool's connector knows."""
        surface = _SURFACES.get(ctx.venue) if listing.connector else None
        is_offered = not surface or rules.overrides.offers(listing.name, surface)
        return {"is_offered": is_offered, "log_is_broken": bool(self.signer.broken)}

    @cached_property
    def _own_files(self) -> OwnFiles:
        cases = self.cases
        database = cases.store.database
        endings = ("", "-wal", "-shm", "-journal") if database.is_local else ()
        private = key_files(self.signer.keyring.key_file)
        private += [Path(database.name + ending) for ending in endings]
        return OwnFiles(cases.rulebook.files.project, private, cases.settings.mcp_servers)

    def grade(self, record: Record, listing: Listing, rules: Rules) -> GradedTool:
        """Grade a new call's tool and note it in the record. Refuses what `screen` blocks."""
        tool = listing.graded(rules.overrides)
        record.header.note_tool(tool, rules.policy.hash)
        if stop := screen(Call(tool, **self.standing(listing, rules, record.ctx))):
            raise Refusal(stop.outcome, stop.decided_by)
        return tool

    async def admit(
        self,
        new: Record,
        checked: CheckedCall,
        listing: Listing,
        rules: Rules,
        *,
        age: float,
        claiming: bool,
    ) -> Step:
        """Decide a new call, which was graded under `rules` that were read `age` seconds ago.

        A repeat gets its stored call.
        """
        # A check can take seconds and preparing minutes. The rules that count are the decision's.
        is_fresh = age < _JUST_READ_SECONDS and not hasattr(listing.connector, "prepare")
        prepare = partial(self._prepare_new, new, checked, listing, rules)
        apply = partial(self._decide_new, listing, claiming)
        step = await self.cases.commit(prepare, apply, rules if is_fresh else None)
        if isinstance(step, Refusal):
            owner = new.ctx.principal.tenant, new.ctx.principal.subject
            if step.outcome.cause == TOO_MANY_WAITING and not self._overflows.admits(owner):
                return step.outcome
            # Raising `step` itself would tie this frame, and the call's arguments, into a cycle.
            raise Refusal(step.outcome, step.decided_by)
        listing.documented |= isinstance(step, Cleared)
        return step

    def _prepare_new(
        self, new: Record, checked: CheckedCall, listing: Listing, graded_by: Rules, rules: Rules
    ) -> Awaitable[Case]:
        tool = checked.tool if rules is graded_by else self.grade(new, listing, rules)
        return self.prepare(new, checked, tool, listing, rules)

    def _decide_new(
        self, listing: Listing, claiming: bool, tx: Transaction, case: Case
    ) -> Step | Refusal:
        earlier = records.earlier(tx.db, case.record)
        if earlier and self.repeats(earlier, tx.now):
            return earlier
        ruling = decide(case.call, case.judge, self.cases.snapshot(tx, case))
        ruling = self.cases.unless_full(tx.db, case.record, ruling)
        if ruling.verdict is None:
            return Refusal(ruling.outcome, ruling.decided_by)
        return self._apply(tx, case, ruling, listing, claiming)

    async def count_unlisted(self) -> None:
        """Log how many of each principal's calls were refused without an event of their own."""
        for (tenant, subject), count in self._overflows.end_minute().items():
            who, detail = Principal(subject=subject, tenant=tenant), {"notListed": count}
            entry = self.cases.journal.auth(TOO_MANY_WAITING, detail, who)
            await self.cases.store.append(entry)

    def is_for_another(self, record: Record, listing: Listing) -> bool:
        """Whether a parked call needs a definition that its own replica may still have."""
        checked = record.request
        if listing.binding == checked.binding or checked.checked_by is None:
            return False
        return not self.replica.succeeds(checked.checked_by, record.created_at)

    async def readmit(
        self,
        id: str,
        listing: Listing,
        principal: Principal | None,
        prepared: CheckedCall | Refusal | None = None,
    ) -> Step:
        """Judge a parked call again, as of now. `principal` brings the roles that they hold now.

        `prepared` is what the tool makes of an amendment that came from a process without it.
        """

        async def prepare(rules: Rules) -> Case | Step:
            record = await self.cases.endings.current(id)
            if record.state not in PARKED:
                return record
            tool = listing.graded(rules.overrides)
            ctx = record.ctx.model_copy(update={"principal": principal or record.ctx.principal})
            record.header = replace(record.header, ctx=ctx)
            shown = record.request
            checked = prepared if isinstance(prepared, CheckedCall) else shown
            case = await self.prepare(record, checked, tool, listing, rules)
            case.call.unfit = str(prepared) if isinstance(prepared, Refusal) else None
            case.call.is_reworked = checked is not shown and _gist(checked) != _gist(shown)
            return case

        def apply(tx: Transaction, case: Case) -> Step:
            ruling = decide(case.call, case.judge, self.cases.snapshot(tx, case))
            if ruling.action == "pause":
                paused = {"status": "pending-approval", "approval_id": id}
                return ruling.outcome.model_copy(update=paused)
            if ruling.cause == "log-broken":
                return case.record if case.record.state == "pending" else ruling.outcome
            return self._apply(tx, case, ruling, listing, claiming=False)

        return await self.cases.commit(prepare, apply)

    def prepare(
        self, record: Record, checked: CheckedCall, tool: GradedTool, listing: Listing, rules: Rules
    ) -> Awaitable[Case]:
        """Grade a checked call by its arguments, and put it before policy."""
        call = record, checked, tool, listing, rules
        return offload(checked.args, self._case, *call, blocks=bool(tool.arguments))

    def _case(
        self, record: Record, shown: CheckedCall, tool: GradedTool, listing: Listing, rules: Rules
    ) -> Case:
        ctx, is_redefined = record.ctx, listing.binding != shown.binding
        checked = self.grader.grade(shown, tool, listing, ctx)
        if record.header.risk != checked.tool.risk:
            record.header = replace(record.header, risk=checked.tool.risk)
        kept = listing.document(self.cases.journal.redactor)
        if kept.hash != kept.true_hash and not is_redefined:
            checked = replace(checked, document_hash=kept.hash)
        record.checked = Encoded(CheckedCall, checked)
        can_prompt = checked.hooked and checked.hooked.can_prompt and not checked.amendment
        return self.cases.prepare(
            record,
            rules,
            unaccepted=listing.unaccepted,
            is_redefined=is_redefined,
            goes_further=_goes_further(checked, shown),
            reaches_guard=self._own_files.reached_by(checked.tool, checked.judged_args),
            prompts=ctx.principal if can_prompt else None,
            **self.standing(listing, rules, ctx),
        )

    def _apply(
        self, tx: Transaction, case: Case, ruling: Ruling, listing: Listing, claiming: bool
    ) -> Step:
        record = case.record.copy()
        if ruling.verdict and not listing.documented:
            listing.document(self.cases.journal.redactor).keep(tx)
        if ruling.verdict and not _waits_as_before(record, ruling):
            self.cases.log(tx, case, record, ruling)
        # Nobody tells the guard when a prompt is answered, so such a call counts from now.
        starts = ruling.action == "run" or ruling.is_prompted
        runs.note_decision(tx, record, ruling.run, starts=starts)
        if starts:
            shares = limits.consume(tx.db, case.call.uses, tx.now) if case.call.uses else ()
            reconciles = hasattr(listing.connector, "reconcile")
            if shares or reconciles:
                record.header = replace(record.header, shares=tuple(shares), reconciles=reconciles)
            case.claimed = self._claim(tx, record, ruling, claiming)
            return Cleared(record, listing)
        if ruling.action == "block":
            result = self.cases.journal.result(ruling.outcome)
            self.cases.endings.end(tx, record, "blocked", result, ruling.decided_by)
            return record if record.stored else ruling.outcome
        if record.state != "pending" or record.review != ruling.review:
            park(tx, record, ruling)
        return record

    def _claim(self, tx: Transaction, record: Record, ruling: Ruling, claiming: bool) -> Record:
        record.state, record.started_at = "running", tx.now
        if ruling.is_prompted:
            record.header = replace(record.header, prompted=True)
            record.review = ruling.review
        elif ruling.votes:
            approvers = tuple(vote.voter.subject for vote in ruling.votes)
            grant_ids = tuple(vote.grant_id for vote in ruling.votes if vote.grant_id)
            record.header = replace(record.header, approvers=approvers, grant_ids=grant_ids)
            record.attended |= bool(grant_ids)
        elif record.header.risk == "read" and not record.stored:
            record.identity = record.content_key = record.fingerprint = record.twin_key = None
            # A caller's claim may be finished on another replica, so even a read's is stored.
            if not claiming:
                return record
        record.claim = os.urandom(16).hex()
        lease = self.cases.settings.lease.total_seconds()
        record.deadline = tx.now + (_REPORTED_WITHIN if record.request.hooked else lease)
        records.save(tx.db, record)
        return record


def _gist(call: CheckedCall) -> str:
    return digest_by_value(call.judged_args, call.facts, call.preview)


def _goes_further(now: CheckedCall, shown: CheckedCall) -> bool:
    """Whether the disk, and not a new declaration or grade, has made a parked call graver."""
    if not (now.reading and shown.reading) or now.place == shown.place:
        return False
    reach, before = now.reading.reach, shown.reading.reach
    return now.tool.arguments == shown.tool.arguments and not reach.is_within(before)


def _waits_as_before(record: Record, ruling: Ruling) -> bool:
    """Whether the call already waits for the same approvals, and for no new reason."""
    before, now = record.review, ruling.review
    if not (before and now and record.state == "pending" and ruling.action == "ask"):
        return False
    return before.needed == now.needed and set(now.concerns) <= set(before.concerns)
