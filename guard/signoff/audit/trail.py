"""`guard.audit`: reading the log, proving it, and taking personal data out of it.

The host vouches for any `by` but an agent. The service checks roles and tenants too.
"""

import asyncio
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import Field

from signoff.audit import erasing, exporting, holds
from signoff.audit.erasing import Erasure
from signoff.audit.exporting import Export
from signoff.audit.reading import EVERYTHING, Reader, check_for_events
from signoff.audit.scanning import scan
from signoff.audit.signer import CheckpointSigner
from signoff.base import clock
from signoff.config.retention import Retention
from signoff.decision.permissions import Permissions
from signoff.state.endings import Endings
from signoff.state.journal import Journal
from signoff.store import Store, StoreUnavailable
from signoff.store.namespaces import Namespace
from signoff_audit import checkpoints, erasure, story
from signoff_audit.erasure import LegalHold, Selection
from signoff_audit.events import timestamp
from signoff_audit.exports import Format, Per
from signoff_audit.mentions import Mention
from signoff_audit.notes import Checkpoint, VerifierKey, to_base64
from signoff_audit.queries import Query
from signoff_audit.sql import Connection
from signoff_audit.verification import Progress, Verification, verify_database
from signoff_connectors.contract import Json, Model, Principal
from signoff_connectors.errors import ConfigError, NotFound
from signoff_connectors.files import to_model
from signoff_connectors.outputs import as_text

_VERIFICATION, _FAILED = "verification", "failed"


class SignedHead(Model):
    """The newest checkpoint. Keep `note` and `verifier_key` where the operator cannot reach."""

    origin: str
    size: int
    root: str
    note: str
    verifier_key: str


class Report(Model):
    """A report's page, and the verification that it rests on."""

    # Python 3.11's asyncio.run takes the repr of its result, which would copy a long page often.
    html: str = Field(repr=False)
    verification: Verification


class Trail(Reader):
    """The audit log of one guard."""

    def __init__(
        self, store: Store, signer: CheckpointSigner, journal: Journal, retention: Retention
    ) -> None:
        super().__init__(store)
        self._journal, self._signer, self._retention = journal, signer, retention

    async def checkpoint(self) -> SignedHead:
        """Sign what is new, if this process can, and return the newest checkpoint."""
        await self._signer.sign()
        head, keys = await self._store.read(checkpoints.signed_head)
        return SignedHead(
            origin=head.origin,
            size=head.size,
            root=to_base64(head.root),
            note=head.note,
            verifier_key=str(keys[-1].key),
        )

    async def verify(
        self, *, key: str | None = None, since: str | None = None, progress: Progress | None = None
    ) -> Verification:
        """Check the whole log. `key` is a verifier key, and `since` the text of a checkpoint."""
        pinned = None if key is None else VerifierKey.parse(key)
        earlier = None if since is None else Checkpoint.parse(since)
        try:
            kept, notices = self._signer.keyring.kept(), []
        except ConfigError as error:
            kept, notices = None, [f"The data folder's checkpoint was not used. {error}."]
        result = await scan(
            self._store,
            lambda conn: verify_database(
                conn, key=pinned, since=earlier, kept=kept, progress=progress
            ),
        )
        return result.model_copy(update={"notices": [*result.notices, *notices]})

    async def check(self, *, progress: Progress | None = None) -> Verification:
        """Verify the log, and keep a failure for `failed_at` until a later check passes."""
        result = await self.verify(progress=progress)
        failed = None if result.ok else timestamp(clock.moment(clock.now()))
        if failed or await self.failed_at():
            with suppress(StoreUnavailable):  # The caller must still learn the result.
                await self._store.write(
                    lambda tx: Namespace(tx.db, _VERIFICATION).put(_FAILED, failed)
                )
        return result

    async def failed_at(self) -> str | None:
        """When `check` last ran, on any replica, if the log failed it."""
        return await self._store.lookup(lambda db: Namespace(db, _VERIFICATION).get(_FAILED))

    async def export(
        self,
        out: Path | str,
        format: Format = "bundle",
        query: Query = EVERYTHING,
        *,
        by: Principal,
        payloads: bool | None = None,
        since: str | None = None,
        per: Per = "event",
        matching: str | None = None,
        progress: Progress | None = None,
    ) -> Export:
        """Write matching events or calls to a file, or a bundle to a new folder.

        Unless `payloads` says otherwise, only a bundle has them. `matching` chooses the calls whose
        payloads hold a text. `since` is a checkpoint to which a partial bundle will be held.
        """
        _require_person(by)
        request = exporting.Request(
            Path(out),
            format,
            query,
            format == "bundle" if payloads is None else payloads,
            None if since is None else Checkpoint.parse(since),
            per,
            None if matching is None else Mention(matching),
        )
        request.check_destination()
        if not request.chooses_calls:
            check_for_events(query)
        older = await self._store.read(request.older_events)
        size = await self._store.write(lambda tx: request.log(tx, self._journal, by, older))
        # Once signed, the export's own event proves that a period which has ended is complete.
        await self._signer.sign()
        head = await self._signer.sign_first(size + 1) if request.tenant else None
        return await scan(self._store, lambda conn: request.write(conn, size, head, progress))

    async def report(
        self, query: Query = EVERYTHING, *, by: Principal, progress: Progress | None = None
    ) -> Report:
        """One self-contained HTML page about the query's calls. It verifies the log first."""
        from signoff.audit.report import render_report

        _require_person(by)
        await self._signer.sign()
        verification = await self.check(progress=progress)
        detail, said = exporting.description("report", query, payloads=False)
        entry = self._journal.event("export", "export", detail, by=by, said=said)
        size = await self._store.append(entry)
        await self._signer.sign()

        def render(conn: Connection) -> str:
            return render_report(conn, query, size, verification, by.subject, progress)

        return Report(html=await scan(self._store, render), verification=verification)

    async def erase(
        self,
        *,
        by: Principal,
        subject: str | None = None,
        target: str | None = None,
        before: datetime | str | None = None,
        tenant: str | None = None,
        matching: str | None = None,
        call: int | str | None = None,
        run: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        compact: bool = True,
        progress: Progress | None = None,
    ) -> Erasure:
        """Erase the payloads that match all that is given, and their calls' queue records.

        `matching` is a text that they hold, and `call` is named as for `story`. It includes
        the call's amendments.
        `compact` then clears stale copies from the database's files.
        """
        _require_person(by)
        asked: Json = {"subject": subject, "target": target, "before": before, "tenant": tenant}
        asked |= {"matching": matching, "run": run}
        if call is not None:
            event = await self._store.read(lambda conn: story.event_named(conn, call, tenant))
            if not (key := event.call_key):
                raise NotFound(f"Event {event.index} is not part of a call")
            asked["call_keys"] = await self._store.read(lambda db: story.versions_of(db, key))
        job = erasing.Job(
            to_model(asked, Selection, "erase"), self._retention, self._journal, by, reason
        )
        result = await job.run(self._store, dry_run=dry_run, progress=progress)
        if dry_run:
            return result
        await self._signer.sign()
        scrubbed = await asyncio.to_thread(erasing.scrub, self._store, compact=compact)
        return result.model_copy(update={"scrubbed": scrubbed})

    async def enforce_retention(self) -> Erasure:
        """Erase what is older than the maximum retention. It logs nothing when nothing is due."""
        now = clock.now()
        return await erasing.enforce_retention(self._store, self._retention, self._journal, now)

    async def holds(self) -> list[LegalHold]:
        """The legal holds in force."""
        return await self._store.read(erasure.holds)

    async def hold(
        self,
        *,
        by: Principal,
        reason: str,
        subject: str | None = None,
        target: str | None = None,
        tenant: str | None = None,
    ) -> LegalHold:
        """Keep matching payloads, past and future, from erasure. With no filter, keep all."""
        _require_person(by)
        target = target and self._journal.redactor.known(target)
        named = {"subject": subject, "target": target, "tenant": tenant}
        terms = {key: name and as_text(name) for key, name in named.items()}
        terms["reason"] = self._journal.redact(reason)
        hold = await self._store.write(lambda tx: holds.place(tx, self._journal, by, terms))
        await self._signer.sign()
        return hold

    async def release(self, hold_id: int, *, by: Principal) -> LegalHold:
        """End a legal hold. Raises `NotFound`."""
        _require_person(by)
        hold = await self._store.write(lambda tx: holds.release(tx, self._journal, by, hold_id))
        await self._signer.sign()
        return hold

    async def acknowledge(
        self, *, by: Principal, reason: str, lost_key: bool = False
    ) -> SignedHead:
        """Let calls run again after a break, such as a restored backup. The break stays logged.

        Parked calls become unknown, since they may have run in the stretch that was lost.
        With `lost_key`, a log whose signing key is gone goes on under another.
        """
        _require_person(by)
        doubt = Endings(self._store, self._journal).doubt_parked
        await self._signer.acknowledge(by=by, reason=reason, first=doubt, lost_key=lost_key)
        return await self.checkpoint()

    async def rotate_key(
        self, *, by: Principal, new_key_file: Path | None = None, lost: bool = False
    ) -> SignedHead:
        """Sign with a new key from now on. The old one vouches for it, unless it is `lost`."""
        _require_person(by)
        await self._signer.rotate(by=by, new_key_file=new_key_file, lost=lost)
        return await self.checkpoint()


def _require_person(by: Principal) -> None:
    Permissions.of_host(by).require_person()
