"""Running a cleared call under its lease, and recording the outcome whatever else fails."""

import asyncio
import hmac
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from signoff.base import clock
from signoff.base.offload import offload
from signoff.config.settings import Settings
from signoff.model.approvals import Claim
from signoff.model.calls import Record
from signoff.pipeline.admission import Cleared
from signoff.pipeline.questions import logged_questions
from signoff.state import records, replays
from signoff.state.endings import Endings, finishing_reads, is_news
from signoff.state.masking import Result
from signoff.store import StoreUnavailable, Transaction
from signoff.store.writer import BRIEF_BYTES
from signoff.tools.listing import Listing
from signoff.tools.own_keys import OwnKeys
from signoff_audit.queries import Query, find
from signoff_audit.sql import Connection
from signoff_connectors.background import Background
from signoff_connectors.backoff import backoff
from signoff_connectors.contract import Json, PreparedCall, ToolOutcome
from signoff_connectors.errors import Conflict, NotExecuted, SignoffError, error_text
from signoff_connectors.functions import raised
from signoff_connectors.iterators import is_plain, read_off_the_loop
from signoff_connectors.lent import lent_credentials, note_credentials_in, noting_credentials
from signoff_connectors.logs import get_logger
from signoff_connectors.outputs import as_json, as_text
from signoff_connectors.pieces import is_large

log = get_logger(__name__)

_CANCELLED = "The call was cancelled while it ran"
_CANCELLING_SECONDS = 0.1


@dataclass(slots=True)
class Caller:
    """Whoever waits for an outcome. One that has gone leaves the result to its retry."""

    waiting: bool = True
    collects: bool = True

    @property
    def takes_result(self) -> bool:
        """Whether the result reaches whoever made the call."""
        return self.waiting and self.collects


class Executor:
    """Runs cleared calls, lends them to callers, and keeps their leases."""

    def __init__(
        self, settings: Settings, endings: Endings, background: Background, keys: OwnKeys
    ) -> None:
        self._keys = keys
        self._timeout = settings.call_timeout.total_seconds()
        self._too_late = f"The tool did not answer within {self._timeout:g} seconds"
        self._lease = settings.lease.total_seconds()
        self._endings, self._background = endings, background
        self._store, self._journal = endings.store, endings.journal
        self._leases: dict[str, float] = {}
        """The calls whose leases this process renews, and until when."""
        self._executing: set[str] = set()
        self._recording: set[Future[None]] = set()

    async def run(self, cleared: Cleared, caller: Caller) -> ToolOutcome:
        """Execute a call once and record its outcome."""
        record = cleared.record
        if record.stored:
            # Bounded, so that no fault after this point can keep repeats waiting for ever.
            self._leases[record.id] = clock.now() + self._timeout + self._lease
        self._executing.add(record.id)
        try:
            outcome = await self._within_timeout(cleared)
            await self._record(record, outcome, caller)
            return _for_caller(outcome)
        finally:
            self._executing.discard(record.id)

    async def _within_timeout(self, cleared: Cleared) -> ToolOutcome:
        # A task of its own, so that a tool which ignores cancellation cannot hold its caller.
        task, started = asyncio.create_task(self._execute(cleared)), time.monotonic()
        try:
            await asyncio.sleep(0)  # A tool that waits for nothing is then over, without a timer.
            if not task.done():
                await asyncio.wait([task], timeout=started + self._timeout - time.monotonic())
        except asyncio.CancelledError:
            await self._cancel(cleared.record, task)
            raise
        return self._give_up(cleared.record, task, self._too_late)

    async def _cancel(self, record: Record, task: asyncio.Task[ToolOutcome]) -> None:
        """A connector that has sent nothing yet says so at once, and the call is not in doubt."""
        if was_running := task.cancel():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task], timeout=_CANCELLING_SECONDS)
        if was_running and task.cancelled():
            outcome = record.interrupted(_CANCELLED)
        else:
            outcome = self._give_up(record, task, _CANCELLED)
        if was_running and outcome.error and outcome.error.code == "not-executed":
            self._leases.pop(record.id, None)
            self._endings.release(lambda _: record)
        else:
            self._keep_recording(record, outcome, Caller(waiting=False))

    def _give_up(self, record: Record, task: asyncio.Task[ToolOutcome], why: str) -> ToolOutcome:
        """The task's outcome if it has one. If not, whatever it returns later is a settlement."""
        if task.done():
            cancelled = "The tool was cancelled from within"
            return record.interrupted(cancelled) if task.cancelled() else task.result()
        if not task.cancelling():
            task.cancel()
        if record.stored:
            task.add_done_callback(partial(self._record_late, record))
        return record.interrupted(why)

    def _record_late(self, record: Record, task: asyncio.Task[ToolOutcome]) -> None:
        if not task.cancelled():
            self._keep_recording(record, task.result(), Caller(waiting=False))

    async def _execute(self, cleared: Cleared) -> ToolOutcome:
        record, connector = cleared.record, cleared.listing.connector
        assert connector, "a tool without a connector is executed by its caller"
        note_credentials_in(record.credentials)
        try:
            # After a long pause, a person may already have been told that this call is in doubt.
            if record.deadline is not None and clock.now() >= record.deadline:
                raise NotExecuted("The process was paused for too long before it could start")
            with logged_questions(record, self._store, self._journal, self._timeout):
                outcome = await connector.execute(_prepared(record), record.ctx)
            if not isinstance(outcome, ToolOutcome):
                raise TypeError(f"it returned {type(outcome).__name__}, not a ToolOutcome")
            if is_large(outcome.output) and (cleaned := await self._clean_aside(outcome)):
                return cleaned
            if outcome.output is not None:
                outcome = await _with_items(outcome)
        except NotExecuted as error:
            outcome = raised(error)
        except (asyncio.CancelledError, KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:  # A native library's panic is no `Exception`.
            why = f"{connector.name} failed during the call: {error_text(error)}"
            outcome = record.interrupted(as_text(why))
        return self._clean(outcome)

    async def _clean_aside(self, outcome: ToolOutcome) -> ToolOutcome | None:
        """`_clean` on a thread, unless the output has objects, which may belong to this one."""
        output = outcome.output
        with suppress(asyncio.CancelledError):  # The tool has answered, and that must be recorded.
            return await offload(output, lambda: self._clean(outcome) if is_plain(output) else None)
        return None

    def _clean(self, outcome: ToolOutcome) -> ToolOutcome:
        """Plain JSON, with no secret in an error text."""
        if outcome.status == "pending-approval":
            outcome = ToolOutcome.failure("tool-error", outcome.to_text())
        update: Json = {}
        if outcome.output is not None:
            update["output"] = self._keys.masked(as_json(outcome.output))
        if outcome.detail:
            detail = as_json(outcome.detail)
            update["detail"] = detail if isinstance(detail, dict) else {}
        if outcome.reason:
            update["reason"] = self._scrub(outcome.reason)
        if error := outcome.error:
            cleaned = {"code": as_text(error.code[:64]), "message": self._scrub(error.message)}
            update["error"] = error.model_copy(update=cleaned)
            if outcome.output is not None:
                update["output"] = self._without_secrets(update["output"])
        return outcome.model_copy(update=update) if update else outcome

    def _without_secrets(self, output: Any, key: str = "") -> Any:
        """A failure's output repeats its message, which is masked. An image must stay whole."""
        if isinstance(output, dict):
            masked = {name: self._without_secrets(item, name) for name, item in output.items()}
            # MCP asks a user to open a link by an error, and masked, the link would not work.
            if output.get("mode") == "url" and isinstance(link := output.get("url"), str):
                masked["url"] = self._journal.redactor.known(link)
            return masked
        if isinstance(output, list):
            return list(map(self._without_secrets, output))
        is_text = isinstance(output, str) and key not in ("data", "blob")
        return self._journal.redact(output) if is_text else output

    def _scrub(self, text: str) -> str:
        return self._journal.redact(self._keys.masked(text))

    def lend(self, cleared: Cleared) -> Claim:
        """Hand the call to its caller. Its lease is renewed until the call timeout."""
        record = cleared.record
        assert record.claim
        if not record.request.hooked:
            self._leases[record.id] = clock.now() + self._timeout
        tool, args = record.header.tool, record.request.args
        return Claim(
            id=record.id, token=record.claim, tool=tool, args=args, plan=record.request.plan
        )

    def take_back(self, claim: Claim) -> None:
        """Undo `lend`, for a caller in this process that was cancelled before it could start."""

        def find(db: Connection) -> Record | None:
            record = records.get(db, claim.id)
            return record if record and record.claim == claim.token else None

        self._leases.pop(claim.id, None)
        self._endings.release(find)

    async def finish(self, id: str, token: str, outcome: ToolOutcome) -> ToolOutcome:
        """Record the end of a lent call. Raises `Conflict` if the claim is spent or false."""
        outcome, credentials = self._clean(outcome), lent_credentials()

        async def attempt() -> bool:
            record = await self._store.lookup(lambda db: records.get(db, id))
            claim = (record and record.claim) or ""
            if not (
                record and claim and hmac.compare_digest(claim.encode(), as_text(token).encode())
            ):
                return False
            record.credentials += credentials
            result = await self._result(record, outcome)
            return await self._commit(record, result, Caller())

        try:
            # Shielded, so that a caller which is cancelled now does not leave the call unknown.
            used = await asyncio.shield(attempt())
        except StoreUnavailable:
            await self._wait_for(self._insist(id, attempt))
        else:
            if not used:
                raise Conflict(f"The claim on {id} is not valid, or has been finished already")
            self._leases.pop(id, None)
        return _for_caller(outcome)

    async def reconcile(self, record: Record, listing: Listing) -> bool:
        """Ask the connector what became of an unknown or watched call. True if that is news."""
        reconcile = getattr(listing.connector, "reconcile", None)
        if reconcile is None or listing.binding != record.request.binding:
            return False
        try:
            async with asyncio.timeout(self._timeout):
                with noting_credentials(record.credentials):
                    found = await reconcile(_prepared(record), record.ctx)
        except Exception as error:
            log.warning("could not reconcile", call=record.id, error=self._scrub(repr(error)))
            return False
        if found is None:
            return False
        found = self._clean(found)
        if not is_news(record, found) and (found.provisional or found.is_unknown):
            return False
        result = await self._result(record, found)
        await self._store.write(lambda tx: self._reconcile(tx, record, result))
        return True

    def _commit(self, record: Record, result: Result, caller: Caller) -> Awaitable[bool]:
        return self._store.write(
            partial(self._finish, record, result, caller),
            brief=len(result.payload) < BRIEF_BYTES and not result.shown,
            reads=partial(finishing_reads, record),
        )

    def _finish(self, record: Record, result: Result, caller: Caller, tx: Transaction) -> bool:
        is_used = self._endings.finish(tx, record, result, caller.takes_result)
        _withhold_secrets(tx, record.id, result)
        return is_used

    def _reconcile(self, tx: Transaction, record: Record, result: Result) -> None:
        self._endings.reconcile(tx, record, result)
        _withhold_secrets(tx, record.id, result)

    def _result(self, record: Record, outcome: ToolOutcome) -> Awaitable[Result]:
        args = record.request.judged_args if record.checked else None
        parts = list(filter(None, (outcome.output, outcome.detail, args)))
        return offload(parts, self._journal.execution, record, outcome)

    async def _record(self, record: Record, outcome: ToolOutcome, caller: Caller) -> None:
        try:
            result = await self._result(record, outcome)
            await self._commit(record, result, caller)
        except asyncio.CancelledError:
            self._keep_recording(record, outcome, caller)
            raise
        except StoreUnavailable:
            await self._wait_for(self._keep_recording(record, outcome, caller))
            return
        except Exception as error:
            # The call ran, so its caller gets the outcome. The lease lapses, and it is `unknown`.
            log.error("outcome not recorded", call=record.id, error=self._scrub(repr(error)))
        self._leases.pop(record.id, None)

    def _keep_recording(self, record: Record, outcome: ToolOutcome, caller: Caller) -> Future[None]:
        def change(result: Result, tx: Transaction) -> None:
            # An earlier try may have committed unseen. For a stored call, its spent claim shows it.
            if record.stored or not _has_ended(tx, record):
                self._finish(record, result, caller, tx)

        async def attempt() -> None:
            await self._store.write(partial(change, await self._result(record, outcome)))

        return self._insist(record.id, attempt)

    def _insist(self, id: str, attempt: Callable[[], Awaitable[object]]) -> Future[None]:
        """Try to record an outcome, on the guard's own loop, until the store takes it."""

        async def retry() -> None:
            for failures in count(1):
                try:
                    await attempt()
                except StoreUnavailable as error:
                    log.warning("outcome not recorded yet", call=id, error=str(error))
                    await asyncio.sleep(backoff(failures, 0.1, 2))
                else:
                    self._leases.pop(id, None)
                    return

        try:
            recording = self._background.start(retry())
        except SignoffError:
            log.error("outcome not recorded: the guard has closed", call=id)
            recording = Future()
            recording.set_result(None)
        self._recording.add(recording)
        recording.add_done_callback(self._recording.discard)
        return recording

    async def _wait_for(self, recording: Future[None]) -> None:
        """After a lease's length the caller gets the true outcome anyway, and the tries go on."""
        await asyncio.wait([asyncio.wrap_future(recording)], timeout=self._lease)

    async def renew_leases(self) -> None:
        """Extend the lease of every call that this process still answers for."""
        now = clock.now()
        for id, until in list(self._leases.items()):
            if until < now:
                self._leases.pop(id, None)
        if not (held := list(self._leases)):
            return

        def change(tx: Transaction) -> list[str]:
            return records.renew_leases(tx.db, held, tx.now + self._lease)

        for id in await self._store.write(change):
            self._leases.pop(id, None)

    async def drain(self) -> None:
        """Let running calls end, and their outcomes be recorded, for as long as each may take."""
        for unfinished, seconds in (self._executing, self._timeout), (self._recording, self._lease):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while unfinished:
                        await asyncio.sleep(0.01)


def _prepared(record: Record) -> PreparedCall:
    id, tool, checked = record.header.call_id, record.header.tool, record.request
    return PreparedCall(id=id, tool=tool, args=checked.args, key=record.id, plan=checked.plan)


def _withhold_secrets(tx: Transaction, id: str, result: Result) -> None:
    """If the call's row has just got this outcome, leave it only what may be shown."""
    record = records.get(tx.db, id) if result.shown else None
    if record and record.result and record.result.text() == result.stored.text():
        replays.keep(tx.db, record, result.shown)
        records.save(tx.db, record)


async def _with_items(outcome: ToolOutcome) -> ToolOutcome:
    """An iterator does its work as it is read, so reading it is part of the call."""
    try:
        output = await read_off_the_loop(outcome.output)
    except Exception as error:
        return raised(error)
    return outcome if output is outcome.output else outcome.model_copy(update={"output": output})


def _for_caller(outcome: ToolOutcome) -> ToolOutcome:
    if not (outcome.detail or outcome.no_effect or outcome.provisional):
        return outcome
    return outcome.model_copy(update={"detail": {}, "no_effect": False, "provisional": False})


def _has_ended(tx: Transaction, record: Record) -> bool:
    tx.log.flush()
    return bool(find(tx.db, Query(call_key=record.id, kind="tool-call"), limit=1))
