"""The steps of a call: recall, resolve, grade, validate, decide, execute, record."""

import asyncio
import time
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from signoff.base import clock
from signoff.base.offload import offload
from signoff.model.approvals import Claim
from signoff.model.calls import PARKED, Record, new_record
from signoff.model.refusal import Refusal, refuse
from signoff.pipeline import intake
from signoff.pipeline.admission import Admission, Cleared, Step
from signoff.pipeline.execution import Caller, Executor
from signoff.pipeline.preparation import Offer, Preparation
from signoff.state import records, replays
from signoff.state.endings import Endings
from signoff.state.journal import Journal
from signoff.state.rulebook import Rulebook
from signoff.store import Store, StoreUnavailable
from signoff_audit.queries import Query, find
from signoff_connectors.contract import Json, Principal, RunContext, ToolCall, ToolOutcome
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

Answer = TypeVar("Answer", Claim, ToolOutcome)

NO_STORE = ToolOutcome.failure(
    "store-unavailable",
    "The guard cannot record calls right now, so this attempt ran nothing. Repeat it later.",
)
_OTHER_PRESENCE = ToolOutcome.block(
    "changed", "This call was made with another presence, and its approval holds only for that."
)
_OTHER_DEFINITION = ToolOutcome.failure(
    "tool-not-here",
    "It is approved, but for another definition of the tool than this process has. Repeat the"
    " call. If no process has that definition any more, cancel it and make a new one.",
)
_ID_REUSED = "This call id was already used with another tool or other arguments. Use a new id."
_UNFIT = "The arguments do not fit this tool, which has changed. A person must accept that first."
_ERASED = ToolOutcome.failure(
    "erased", "This call has already ended, and its result has been erased. It will not run again."
)


@dataclass(slots=True)
class Attempt(Caller):
    """One caller's try at a call."""

    wait: float = 0
    offer: Offer | None = None
    principal: Principal | None = None


@dataclass
class Pipeline:
    """Takes calls from arrival to outcome. `Guard` documents its methods."""

    store: Store
    journal: Journal
    rulebook: Rulebook
    preparation: Preparation
    admission: Admission
    endings: Endings
    executor: Executor
    _detached: set[asyncio.Task[ToolOutcome]] = field(default_factory=set)

    def call(self, call: ToolCall, ctx: RunContext, wait: float) -> Awaitable[ToolOutcome]:
        """Run a call if it may run."""
        attempt = Attempt(wait=wait)
        work = self._run(self._clear(call, ctx, attempt), attempt)
        return work if call.id else self._detach(work, attempt)

    async def begin(
        self, call: ToolCall, ctx: RunContext, offer: Offer, wait: float
    ) -> Claim | ToolOutcome:
        """Clear a call for its caller to execute."""
        try:
            step = await self._clear(call, ctx, Attempt(wait=wait, offer=offer))
        except StoreUnavailable as error:
            return _unrecorded(error)
        if not isinstance(step, Cleared):
            return step
        return _with_changes(self.executor.lend(step), step.record)

    async def resume(self, id: str, wait: float, collect: bool) -> ToolOutcome:
        """Continue a stored call."""
        try:
            record = await self.endings.current(id)
        except StoreUnavailable:
            return NO_STORE
        attempt = Attempt(wait=wait, collects=collect)
        work = self._run(self._follow(record, attempt), attempt)
        return await (work if record.header.call_id else self._detach(work, attempt))

    async def _run(
        self, clearing: Coroutine[Any, Any, Cleared | ToolOutcome], attempt: Attempt
    ) -> ToolOutcome:
        try:
            step = await clearing
        except StoreUnavailable as error:
            return _unrecorded(error)
        if not isinstance(step, Cleared):
            return step
        return _with_changes(await self.executor.run(step, attempt), step.record)

    async def _clear(
        self, call: ToolCall, ctx: RunContext, attempt: Attempt
    ) -> Cleared | ToolOutcome:
        """Everything up to execution: the call comes out cleared to run, or with its outcome."""
        if ctx.targets:
            targets = list(map(self.journal.redactor.known, ctx.targets))
            ctx = ctx.model_copy(update={"targets": targets})
        record, args = new_record(call, ctx), None
        try:
            args = await offload(call.args, intake.take_in, record, call)
            step = await self._recall_or_admit(record, call, args, attempt)
            if not isinstance(step, Record):
                return step
            if step.id == record.id and not attempt.wait:
                return _outcome(step)
            _check_is_same_call(step, record)
        except Refusal as refusal:
            return await self._refuse(record, args, refusal)
        attempt.principal = record.ctx.principal
        return await self._follow(step, attempt)

    async def _recall_or_admit(
        self, record: Record, call: ToolCall, args: Json, attempt: Attempt
    ) -> Step:
        # The admitting transaction recalls too. A look ahead of it pays only when it can save
        # starting a connector or preparing again, or can answer a call that is refused today.
        at_hand = self.preparation.catalog.is_at_hand(call.tool)
        if not at_hand and (earlier := await self._recall(record)):
            return earlier
        try:
            return await self._admit(record, call, args, attempt)
        except (Refusal, StoreUnavailable):
            earlier = await self._recall(record) if at_hand else None
            # This attempt's own claim, from a commit that seemed to fail, is being taken back.
            if earlier and (earlier.id, earlier.state) != (record.id, "running"):
                return earlier
            raise

    async def _recall(self, record: Record) -> Record | None:
        earlier = await self.store.lookup(lambda db: records.earlier(db, record))
        return earlier if self.admission.repeats(earlier, record.created_at) else None

    async def _admit(self, record: Record, call: ToolCall, args: Json, attempt: Attempt) -> Step:
        listing = await self.preparation.resolve(call.tool, record.ctx, attempt.offer)
        asked_at, rules = time.monotonic(), await self.rulebook.in_force()
        tool = self.admission.grade(record, listing, rules)
        try:
            checked = await self.preparation.check(call, args, record.ctx, listing, tool)
        except Refusal as refusal:
            # The cause would quote a schema that nobody has accepted.
            is_invalid = refusal.code == "invalid-arguments"
            if is_invalid and not await self.preparation.catalog.is_accepted(listing):
                raise refuse("invalid-arguments", _UNFIT) from None
            raise
        claiming = attempt.offer is not None
        if attempt.offer and attempt.offer.hooked:
            checked.hooked = attempt.offer.hooked
        age = time.monotonic() - asked_at
        return await self.admission.admit(
            record, checked, listing, rules, age=age, claiming=claiming
        )

    async def _follow(self, record: Record, attempt: Attempt) -> Cleared | ToolOutcome:
        """Take a stored call as far as it goes: replay it, wait for it, or judge it again."""
        patience = time.monotonic() + attempt.wait
        outcome = None
        while True:
            size = await self.store.log_size()
            followed, record = record.id, await self.endings.latest(record.id)
            outcome = outcome if record.id == followed else None
            if record.state == "approved" or (record.state == "pending" and outcome is None):
                step = await self._readmit(record, attempt)
                if isinstance(step, Cleared):
                    return step
                outcome = _outcome(step) if isinstance(step, Record) else step
                record = step if isinstance(step, Record) else record
            if record.state == "amended":
                continue
            if record.state == "running":
                seconds = float("inf")
            elif record.state in PARKED:
                seconds = patience - time.monotonic()
                if outcome and (outcome.status != "pending-approval" or seconds <= 0):
                    return outcome
            else:
                return await self._replay(record, attempt)
            if not attempt.waiting:
                return _outcome(record)
            until_due = (record.deadline or 0) - clock.now()
            await self._until_news(record, size, min(seconds, until_due))

    async def _until_news(self, record: Record, size: int, seconds: float) -> None:
        """Wait for what may move a call on, which was read when the log had this size."""
        if record.state == "approved":  # It is held up by something else, such as a freeze.
            return await self.store.watcher.beyond(size, seconds)
        with self.store.watcher.watch(query := Query(call_key=record.id)) as watch:
            if not await self.store.read(lambda db: find(db, query, after=size - 1, limit=1)):
                await watch.wait(seconds)
        return None

    async def _readmit(self, record: Record, attempt: Attempt) -> Step:
        try:
            listing = await self.preparation.resolve(record.header.tool, record.ctx, attempt.offer)
        except Refusal as refusal:
            # The call stays as it is, for a process that can run it.
            return record if record.state == "pending" else _not_here(record, refusal.outcome)
        if self.admission.is_for_another(record, listing):
            return record if record.state == "pending" else _OTHER_DEFINITION
        amendment, prepared = record.request.amendment, None
        if amendment and not amendment.is_prepared and listing.binding == record.request.binding:
            prepared = await self.preparation.complete(record, listing)
            if isinstance(prepared, Refusal) and prepared.outcome.status == "connect-required":
                return record if record.state == "pending" else prepared.outcome
        return await self.admission.readmit(record.id, listing, attempt.principal, prepared)

    async def _replay(self, record: Record, attempt: Attempt) -> ToolOutcome:
        if record.may_change and await self.reconcile(record):
            record = await self.endings.current(record.id)
        if record.header.withheld:
            record = await self.store.read(lambda db: replays.restored(db, record, clock.now()))
        if record.content_key and record.state != "unknown" and attempt.takes_result:
            # Told that nothing ran, the caller would try again, and that might be a new call.
            with suppress(StoreUnavailable):
                await self.store.write(lambda tx: records.forget_content_key(tx.db, record.id))
        return _outcome(record)

    async def reconcile(self, record: Record) -> bool:
        """Ask the connector what became of an unknown or watched call. True if that is news."""
        try:
            listing = await self.preparation.resolve(record.header.tool, record.ctx, None)
        except Refusal:
            return False
        return await self.executor.reconcile(record, listing)

    async def _refuse(self, record: Record, args: Json | None, refusal: Refusal) -> ToolOutcome:
        """Log a call that never reached policy. It is not kept, so its id stays free."""
        if args is None:
            record.header = intake.loggable(record.header)
        outcome = refusal.outcome
        result = await offload(args, lambda: self.journal.result(outcome, args, refused=True))
        await self.store.append(self.journal.ending(record, result, refusal.decided_by))
        return outcome.model_copy(update={"detail": {}})

    @property
    def has_detached_calls(self) -> bool:
        """Whether a call without an id is under way, whether or not its caller still waits."""
        return bool(self._detached)

    async def _detach(
        self, work: Coroutine[Any, Any, ToolOutcome], attempt: Attempt
    ) -> ToolOutcome:
        """A caller without an id that gives up will retry, so its call must not be cut in half."""
        task = asyncio.create_task(work)
        self._detached.add(task)
        task.add_done_callback(self._detached.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            attempt.waiting = False
            raise


def _unrecorded(error: StoreUnavailable) -> ToolOutcome:
    log.error("call refused", error=str(error))
    return NO_STORE


def _check_is_same_call(stored: Record, repeat: Record) -> None:
    erased = stored.fingerprint is None and stored.header.tool == repeat.header.tool
    if stored.fingerprint != repeat.fingerprint and not erased:
        raise refuse("call-id-reused", _ID_REUSED)
    if stored.state in PARKED and stored.ctx.presence != repeat.ctx.presence:
        raise Refusal(_OTHER_PRESENCE)


def _outcome(record: Record) -> ToolOutcome:
    if record.ended_at is not None:
        return _with_changes(record.outcome or _ERASED, record)
    reason = record.review.reason if record.review else None
    pending = ToolOutcome(status="pending-approval", approval_id=record.id, reason=reason)
    return _with_changes(pending, record)


def _with_changes(answer: Answer, record: Record) -> Answer:
    return answer.model_copy(update={"amended": record.amended}) if record.amended else answer


def _not_here(record: Record, refusal: ToolOutcome) -> ToolOutcome:
    if refusal.error is None or refusal.error.code != "unknown-tool":
        return refusal
    message = f"It is approved, but this process cannot run {record.header.tool}. Repeat the call."
    return ToolOutcome.failure("tool-not-here", message)
