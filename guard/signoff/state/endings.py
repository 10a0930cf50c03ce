"""The ways in which a stored call ends. Each commits its state and its event together."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from signoff.base import clock
from signoff.model.approvals import State, Via
from signoff.model.calls import PARKED, Record
from signoff.model.encoded import Encoded
from signoff.state import limits, records, replays, runs
from signoff.state.journal import Journal, Voter
from signoff.state.masking import Result
from signoff.store import Store, StoreUnavailable, Transaction
from signoff_audit.log import numbered_events
from signoff_audit.sql import Connection
from signoff_connectors.contract import UNEXPECTED_EFFECT, ToolOutcome
from signoff_connectors.errors import NotFound

_SWEPT_AT_ONCE = 200
_LONGEST_WATCH_SECONDS = 7 * 24 * 3600
RAN = ToolOutcome.success("A person confirmed that the call took effect. Its result was lost.")
DID_NOT_RUN = ToolOutcome.failure(
    "not-executed", "A person confirmed that the call had no effect. Make a new call if needed."
)
_EXPIRED = "Nobody approved this call in time. Make a new call if it is still needed."
NOT_STARTED = ToolOutcome.failure(
    "not-executed", "The call was cancelled before its tool started. Nothing ran."
)
NOT_CONFIRMED = ToolOutcome.block(
    "not-confirmed", "Its requester was asked in their terminal, and was not seen to confirm it."
)
NOT_REPORTED = ToolOutcome.failure(
    "not-reported", "The agent reported no result. The call may have been refused, or have failed."
)


@dataclass(frozen=True)
class Endings:
    """Ends calls. A method that takes a transaction is one step of it."""

    store: Store
    journal: Journal

    def end(
        self, tx: Transaction, record: Record, state: State, result: Result, decided_by: str
    ) -> None:
        """End a call that has not run, or whose run nobody reported."""
        record.close(state, result.stored, tx.now)
        if state == "denied" or (state, decided_by) == ("blocked", "policy"):
            runs.note_denial(tx, record)
        if record.stored or record.identity:
            records.save(tx.db, record)
        tx.log.append(self.journal.ending(record, result, decided_by))

    def finish(self, tx: Transaction, running: Record, result: Result, collected: bool) -> bool:
        """Record what came of executing a call. False if its claim has been used already."""
        record = running.copy()
        if record.stored and not records.holds_lease(tx.db, record):
            return self._finish_late(tx, record, result, collected)
        is_confirmed = self._confirm(tx, record, result)
        _close(tx, record, result)
        if _did_not_run(result.outcome):
            limits.recount(tx.db, record.header.shares, ran=False)
        header = record.header
        decided_by = "approval" if header.approvers else "requester" if is_confirmed else "policy"
        if header.grant_ids and len(header.grant_ids) == len(header.approvers):
            decided_by = "grant"
        seconds = tx.now - (running.started_at or tx.now)
        tx.log.append(self.journal.ending(record, result, decided_by, max(seconds, 0)))
        if record.stored:
            _keep_result(tx, record, result, collected)
        return True

    def _confirm(self, tx: Transaction, record: Record, result: Result) -> bool:
        """An agent does not say how its prompt was answered, but reports only a call that ran."""
        is_confirmed = record.header.prompted and not _did_not_run(result.outcome)
        if is_confirmed:
            requester = Voter(record.ctx.principal, Via(sign_in="agent", channel="terminal"))
            tx.log.append(self.journal.vote(record, "confirm", requester, tx.now))
        return is_confirmed

    def _finish_late(
        self, tx: Transaction, running: Record, result: Result, collected: bool
    ) -> bool:
        """Record the true outcome of a call that was given up on, even over a person's word."""
        record = records.get(tx.db, running.id)
        if record is None or record.claim is None or record.claim != running.claim:
            return False
        if not result.outcome.is_unknown:
            record.header, record.checked = running.header, running.checked
            self._confirm(tx, record, result)
            self._correct(tx, record, result)
            _keep_result(tx, record, result, collected)
        return True

    def release(self, find: Callable[[Connection], Record | None]) -> None:
        """Undo the claim of a call whose caller has left before its tool started.

        This is queued at once, and so ahead of a repeat. If it fails, the lease lapses.
        """

        def change(tx: Transaction) -> None:
            running = find(tx.db)
            if running and (not running.stored or records.holds_lease(tx.db, running)):
                self._release(tx, running.copy())

        with suppress(StoreUnavailable):
            asyncio.ensure_future(self.store.write(change)).cancel()

    def _release(self, tx: Transaction, record: Record) -> None:
        limits.recount(tx.db, record.header.shares, ran=False)
        record.claim = None
        if record.review and not record.header.prompted:
            record.header = replace(record.header, approvers=(), grant_ids=(), shares=())
            record.state, record.started_at = "approved", None
            record.deadline = record.review.expires_at
            records.save(tx.db, record)
            tx.log.append(self.journal.step(record, "unclaim", tx.now))
            return
        self.end(tx, record, "done", self.journal.result(NOT_STARTED), "guard")
        records.forget_identity(tx.db, record.id)

    def reconcile(self, tx: Transaction, asked: Record, result: Result) -> None:
        """Record what the connector found. The claim stays good: its holder may only be paused."""
        record = records.get(tx.db, asked.id)
        # If it was settled meanwhile, what was found may be the older news.
        if not record or not record.may_change or record.ended_at != asked.ended_at:
            return
        found = result.outcome
        if is_news(_as_it_ended(tx, record, found), found):
            self._correct(tx, record, result)
        elif not (found.provisional or found.is_unknown):
            record.deadline = None
        records.save(tx.db, record)

    def settle(self, tx: Transaction, record: Record, result: Result) -> None:
        """End an unknown call on a person's word, which its connector may yet overrule."""
        ran = result.outcome.status == "ok"
        record.close("done", result.stored, tx.now)
        runs.note_outcome(tx, record)
        if record.header.reconciles:
            record.deadline = tx.now + _LONGEST_WATCH_SECONDS
        record.content_key = record.content_key if ran else None
        limits.recount(tx.db, record.header.shares, ran=ran)
        records.save(tx.db, record)

    def _correct(self, tx: Transaction, record: Record, result: Result) -> None:
        before, overrules = record.outcome, None
        if (
            before
            and not before.is_unknown
            and before.to_json() not in (NOT_CONFIRMED.to_json(), NOT_REPORTED.to_json())
            and (before.status == "ok") != (result.outcome.status == "ok")
        ):
            overrules = "person" if _is_a_persons_word(before) else "connector"
            record.attended = True
        replays.forget(tx.db, record)
        _close(tx, record, result)
        limits.recount(tx.db, record.header.shares, ran=not _did_not_run(result.outcome))
        tx.log.append(self.journal.settlement(record, result, overrules=overrules))

    async def has_failed(self, id: str) -> bool:
        """Whether a call has ended without success. One whose outcome was erased counts too."""
        record = await self.store.read(lambda db: records.get(db, id))
        return record is not None and record.has_failed

    def doubt_parked(self, tx: Transaction) -> None:
        """Make parked calls unknown. After a restore, they may have been approved and run since."""
        outcome = ToolOutcome.unknown("The guard's records were restored from an earlier time")
        for state in PARKED:
            for record in records.in_state(tx.db, state):
                self.end(tx, record, "unknown", self.journal.result(outcome), "guard")

    async def current(self, id: str) -> Record:
        """A stored call, ended first if its time has run out. Raises `NotFound`."""
        while record := await self.store.lookup(lambda db: records.get(db, id)):
            if record.deadline is None or record.deadline > clock.now():
                return record
            await self.sweep()
        raise NotFound(f"There is no approval {id}")

    async def latest(self, id: str) -> Record:
        """`current`, for the call that has taken this one's place, if it was amended."""
        record = await self.current(id)
        while record.header.amended_by:
            record = await self.current(record.header.amended_by)
        return record

    async def sweep(self) -> None:
        """End every call that has waited too long or whose process went quiet, on any replica."""

        def change(tx: Transaction) -> None:
            for record in records.overdue(tx.db, tx.now, _SWEPT_AT_ONCE):
                self.lapse(tx, record)

        while await self.store.lookup(lambda db: records.overdue(db, clock.now(), 1)):
            await self.store.write(change)

    def lapse(self, tx: Transaction, record: Record) -> None:
        """End a call that nothing more is expected of."""
        if record.is_watched:
            record.deadline = None
            records.save(tx.db, record)
            return
        if record.state == "running" and record.request.hooked and not record.attended:
            # Most were refused at the agent's own prompt, so nobody is asked to settle them.
            outcome = NOT_CONFIRMED if record.header.prompted else NOT_REPORTED
            record.state = "done"
        elif record.state == "running":
            outcome = record.interrupted("The process that ran the call stopped reporting")
            record.state = "unknown" if outcome.is_unknown else "done"
        else:
            outcome, record.state = ToolOutcome.block("expired", _EXPIRED), "expired"
            tx.log.append(self.journal.step(record, "expire", tx.now))
        self.end(tx, record, record.state, self.journal.result(outcome), "guard")


def finishing_reads(record: Record, db: Connection, now: float) -> None:
    """The queries that `Endings.finish` makes for a call that ends in time."""
    if record.stored:
        records.holds_lease(db, record)
    if record.adds_to_run:
        runs.get(db, record.ctx, now, {})
    numbered_events(db, record.ctx.principal.tenant)


def is_news(record: Record, found: ToolOutcome) -> bool:
    """Whether what a connector found changes how an unknown or watched call stands.

    Doubt takes back only the connector's own success. A call that has failed must stay so until
    it is seen to have run, since its caller may have repeated it.
    """
    before = record.outcome
    assert before
    if found.is_unknown:
        return before.status == "ok" and not _is_a_persons_word(before)
    return _gist(before) != _gist(found)


def _as_it_ended(tx: Transaction, record: Record, found: ToolOutcome) -> Record:
    """A call with its true outcome. An output that is no longer kept is taken to be unchanged."""
    if not (record.header.withheld and record.outcome):
        return record
    guess = record.outcome.model_copy(update={"output": found.output})
    return replace(record, result=replays.kept(tx.db, record) or Encoded(ToolOutcome, guess))


def _gist(outcome: ToolOutcome) -> tuple[object, ...]:
    return outcome.status, outcome.error and outcome.error.code, outcome.output


def _is_a_persons_word(outcome: ToolOutcome) -> bool:
    return outcome.to_json() in (RAN.to_json(), DID_NOT_RUN.to_json())


def _did_not_run(outcome: ToolOutcome) -> bool:
    code = outcome.error and outcome.error.code
    never_started = code == "not-executed" or outcome.cause == "amended"
    return outcome.no_effect or never_started or outcome.status == "connect-required"


def _close(tx: Transaction, record: Record, result: Result) -> None:
    outcome = result.outcome
    record.close("unknown" if outcome.is_unknown else "done", result.stored, tx.now)
    runs.note_outcome(tx, record)
    if record.stored and outcome.error and outcome.error.code == UNEXPECTED_EFFECT:
        record.attended = True
    if outcome.provisional and not outcome.is_unknown:
        record.deadline = tx.now + _LONGEST_WATCH_SECONDS


def _keep_result(tx: Transaction, record: Record, result: Result, collected: bool) -> None:
    if record.state == "done":
        record.claim = None
        if collected:
            record.content_key = None
    if record.is_unasked_read:
        records.delete(tx.db, record)
        return
    records.save(tx.db, record)
    if result.outcome.status == "connect-required":
        # Nothing ran, so the same call may be made again once the account is connected.
        records.forget_identity(tx.db, record.id)
