"""Gathering what `decide` needs, and committing what it says.

Cedar, redaction and encoding happen while a case is prepared. The write lock covers only reading
the snapshot, `decide` and appending. If anything has changed meanwhile, the case is prepared again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, partial
from typing import Any, TypeVar

from signoff.base import clock
from signoff.base.digests import digest
from signoff.base.offload import offload
from signoff.config.rule_files import Rules
from signoff.config.settings import Settings
from signoff.decision.decide import Call, Ruling, Snapshot, awaits_acceptance, overflow
from signoff.decision.judge import Judge, NotJudged
from signoff.model.calls import PARKED, Record
from signoff.model.limits import Use, names, passed, uses
from signoff.model.local_time import utc_offset
from signoff.model.reading import UNREAD
from signoff.model.runs import NEW_RUN, StoredRun
from signoff.policy import Request
from signoff.policy.check_settings import limit_names
from signoff.state import copies, freezes, grants, limits, pins, records, runs, waiting
from signoff.state.endings import Endings
from signoff.state.journal import Journal
from signoff.state.rulebook import Rulebook
from signoff.store import Store, StoreUnavailable, Transaction
from signoff.store.writer import BRIEF_BYTES, Seen
from signoff_audit.log import numbered_events
from signoff_audit.sql import Connection

T = TypeVar("T")
Used = Mapping[str, Decimal]

_FRESH_SECONDS = 1.0
_RUNS_REMEMBERED = 4096


@dataclass(slots=True)
class Case:
    """An open call before one version of the rules."""

    record: Record
    rules: Rules
    call: Call
    judge: Judge
    judged_at: float
    may_be_unaccepted: bool
    payload: bytes = field(default=b"", repr=False)
    """For the decision's event. Only `Cases.prepare` makes it."""
    args_digest: str = ""
    """Empty when no grant could matter."""
    replaces: Record | None = None
    """For an amendment: the stored call, which must not have moved."""
    claimed: Record | None = None
    """The running call, if the latest try at committing a ruling has claimed it."""

    def reads(self, db: Connection, now: float) -> None:
        """Make the queries that a ruling on it makes."""
        record = self.replaces or self.record
        records.get(db, record.id) if record.stored else records.earlier(db, record)
        numbered_events(db, record.ctx.principal.tenant)
        snapshots(db, [self], now)
        if not record.stored and self.judge.verdict().approvals:
            waiting.totals(db, record)


def snapshots(db: Connection, cases: Sequence[Case], now: float) -> list[Snapshot]:
    """The state that bears on each case. What the cases share is read once."""
    if not cases:
        return []
    unsettled = records.unsettled(db, [case.record for case in cases], now)
    meters = {use.meter: use for case in cases for use in case.call.uses}
    used, seen = _used(db, meters.values(), now), Seen()
    return [_snapshot(db, case, now, seen, used, case.record.id in unsettled) for case in cases]


def _snapshot(
    db: Connection, case: Case, now: float, seen: Seen, used: Used, has_unsettled_twin: bool
) -> Snapshot:
    record, tool, is_accepted = case.record, case.call.tool, True
    if case.may_be_unaccepted:
        pinned = pins.pinned(db, tool.connector, tool.toolkit) or {}
        is_accepted = pinned.get(tool.name) == tool.definition_hash
    return Snapshot(
        now,
        record.review,
        freezes.covering(db, record.ctx, tool.name, seen),
        is_accepted,
        used,
        grants.covering(db, record, case.args_digest, now) if case.args_digest else (),
        has_unsettled_twin,
        runs.seen_by(db, record, now, seen),
    )


def _used(db: Connection, wanted: Iterable[Use], now: float) -> Used:
    return {use.meter: limits.used(db, use, now) for use in wanted}


def catch_up(db: Connection, case: Case) -> None:
    """Tell a case's judge what its run has done, and which limits it would pass."""
    now, wanted = clock.now(), case.call.uses if case.judge.reads_limits else ()
    over = passed(wanted, _used(db, wanted, now))
    case.judge.consider(runs.get(db, case.record.ctx, now, {}), names(over))


class _Outdated:
    """The rules or the stored call changed, or time passed, before the lock was taken."""


@dataclass(frozen=True)
class Cases:
    """Prepares cases, and commits rulings on them."""

    settings: Settings
    store: Store
    rulebook: Rulebook
    journal: Journal
    endings: Endings
    _last_seen: dict[str, StoredRun] = field(default_factory=dict)
    """Only a guess, so that Cedar is mostly asked about the right run before the lock is taken."""

    @cached_property
    def _limit_names(self) -> list[str]:
        return limit_names(self.settings)

    def judge(
        self,
        record: Record,
        rules: Rules,
        unaccepted: bool | None = None,
        may_have_grants: bool = True,
        **known: Any,
    ) -> Case:
        """Put a call before policy. Only its connector's process knows the other arguments."""
        checked, ctx, now = record.request, record.ctx, clock.now()
        args = checked.judged_args
        if not record.stored:
            record.identify_twins(args)
        what = checked.tool, args, now, checked.facts, checked.facts_schema
        effect = checked.reading.effect if checked.reading else UNREAD
        where = ctx.presence, ctx.venue, ctx.agent
        offset = utc_offset(self.settings.timezone, now)
        request = Request(
            ctx.principal, *what, *where, effect, known_limits=self._limit_names, utc_offset=offset
        )
        authors: Sequence[str] = ()
        if amendment := checked.amendment:
            request, authors = replace(request, original=amendment.original), amendment.authors
        judge = Judge(rules.policy, request, ctx.actor, rules.further_policies, authors)
        if judge.reads_run:
            judge.consider(self._last_seen.get(runs.key(ctx), NEW_RUN))
        review = record.review
        # A call that has started has been counted already.
        caps = self.settings.limits if record.state in PARKED else ()
        wanted = uses(caps, checked.tool, ctx, args, checked.facts) if caps else ()
        expiry = self.settings.approval_expiry
        call = Call(checked.tool, made_at=record.created_at, uses=wanted, expiry=expiry, **known)
        unaccepted = awaits_acceptance(review) if unaccepted is None else unaccepted
        # In a partial update, leaving a key out is another call than sending its default.
        given = (checked.args, checked.defaults) if checked.defaults else (checked.args,)
        may_ask = review or judge.reads_run or judge.verdict().approvals
        args_digest = digest(*given) if may_ask and may_have_grants else ""
        return Case(record, rules, call, judge, now, unaccepted, args_digest=args_digest)

    async def catch_up(self, case: Case) -> None:
        """Tell a case's judge how things stand, for a question asked outside a transaction."""
        if case.judge.reads_run or case.judge.reads_limits:
            await self.store.lookup(lambda db: catch_up(db, case))

    def unless_full(self, db: Connection, new: Record, ruling: Ruling) -> Ruling:
        """The ruling on a new call, or a refusal if it would be parked and there is no room."""
        if ruling.action != "ask" or ruling.is_prompted:
            return ruling
        caps = self.settings.waiting
        most_identical = caps.identical if ruling.decided_by == "limit" else 0
        of_agent, of_principal = waiting.backlogs_with(db, new, most_identical)
        return overflow(of_agent, of_principal, caps) or ruling

    def snapshot(self, tx: Transaction, case: Case) -> Snapshot:
        """The state that bears on one case."""
        used = _used(tx.db, case.call.uses, tx.now) if case.call.uses else {}
        has_unsettled_twin = records.has_unsettled_twin(tx.db, case.record, tx.now)
        state = _snapshot(tx.db, case, tx.now, tx.seen, used, has_unsettled_twin)
        if state.run is not NEW_RUN:
            if len(self._last_seen) >= _RUNS_REMEMBERED:
                self._last_seen.clear()
            self._last_seen[runs.key(case.record.ctx)] = state.run
        return state

    def prepare(self, record: Record, rules: Rules, **known: Any) -> Case:
        """`judge`, ask Cedar what a ruling will need, and encode what it would write."""
        case = self.judge(record, rules, **known)
        judge, review = case.judge, record.review
        if review:
            judge.verdict(must_ask=True)
            for vote in review.votes:
                judge.vote_refusal(vote.voter)
        else:
            judge.verdict()
        if judge.reads_run:
            judge.blame()
        case.payload = self.journal.request(record, case.judged_at, self.settings.timezone)
        if record.checked and (record.header.risk != "read" or len(case.payload) > BRIEF_BYTES):
            record.checked.text()  # Few reads are ever stored.
        return case

    async def commit(
        self,
        prepare: Callable[[Rules], Awaitable[Case | T]],
        apply: Callable[[Transaction, Case], T],
        rules: Rules | None = None,
    ) -> T:
        """Run `apply` under the lock, on a case that is still current, unless `prepare` answers.

        `apply` must ask the judge all that it needs before it writes. `rules` have just been read.
        A claim that its caller never learns of is taken back, in a second transaction.
        """
        patience = _FRESH_SECONDS
        while isinstance(case := await prepare(rules or await self.rulebook.in_force()), Case):
            change = partial(self._attempt, case, apply, clock.now() + patience)
            is_brief = 0 < len(case.payload) < BRIEF_BYTES and not case.record.stored
            try:
                while isinstance(
                    result := await self.store.write(change, brief=is_brief, reads=case.reads),
                    NotJudged,
                ):
                    await offload(case.record.request.args, result.ask)
            except (asyncio.CancelledError, StoreUnavailable) as error:
                self._take_back(case, error)
                raise
            if not isinstance(result, _Outdated):
                return result
            rules = None
            patience *= 4  # So that even a long queue for the lock lets the call through.
        return case

    def _take_back(self, case: Case, error: BaseException) -> None:
        """A commit outlasts its caller, and one that seems to fail may have gone through."""
        if isinstance(error, asyncio.CancelledError) or (case.claimed and case.claimed.stored):
            self.endings.release(lambda _: case.claimed)

    def _attempt(
        self, case: Case, apply: Callable[[Transaction, Case], T], until: float, tx: Transaction
    ) -> T | NotJudged | _Outdated:
        read, case.claimed = case.replaces or case.record, None
        if read.stored and copies.reopen_parked(tx, self.store, self.journal):
            return _Outdated()
        is_current = case.rules is self.rulebook.files.rules and tx.now <= until
        if not is_current or (read.stored and records.has_moved(tx.db, read, tx.now)):
            return _Outdated()
        if case.call.uses and tx.log.is_ahead:
            for use in case.call.uses:
                limits.redate_future_usage(tx.db, use.meter, tx.now)
        case.judge.recalls_only = True
        try:
            return apply(tx, case)
        except NotJudged as question:
            return question
        finally:
            case.judge.recalls_only = False

    def log(self, tx: Transaction, case: Case, record: Record, ruling: Ruling) -> None:
        """Append a ruling that policy had a part in."""
        record.attended |= ruling.action == "ask" and not ruling.is_prompted
        tx.log.append(self.journal.decision(record, ruling, case.rules, case.payload))
        cited = (ruling.verdict and ruling.verdict.policy_hash) or case.rules.policy.hash
        if record.header.policy_hash != cited:
            record.header = replace(record.header, policy_hash=cited)


def park(tx: Transaction, record: Record, ruling: Ruling) -> None:
    """Store a call as waiting for people."""
    assert ruling.review
    record.state, record.review, record.deadline = (
        "pending",
        ruling.review,
        ruling.review.expires_at,
    )
    records.save(tx.db, record)
