"""The parts of an open guard, wired together, and the order in which they start and stop."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import ExitStack, suppress

from signoff.approvals.freezes import Freezes
from signoff.approvals.grants import Grants
from signoff.approvals.voting import Approvals
from signoff.audit.keyring import Keyring
from signoff.audit.signer import CheckpointSigner
from signoff.audit.trail import Trail
from signoff.config.project import Project
from signoff.config.rule_files import RuleFiles
from signoff.config.settings import (
    DATABASE_VARIABLE,
    DEFAULT_DATABASE,
    Settings,
    configured_secrets,
    database_url,
)
from signoff.model.replica import Replica
from signoff.pipeline.admission import Admission
from signoff.pipeline.amending import Amending
from signoff.pipeline.call_grading import CallGrader
from signoff.pipeline.execution import Executor
from signoff.pipeline.pipeline import Pipeline
from signoff.pipeline.preparation import Preparation
from signoff.pipeline.readings import Prompts, Resources
from signoff.pipeline.reconciliation import Reconciliation
from signoff.runtime.upkeep import FORGET_SECONDS, Upkeep
from signoff.state import minimums
from signoff.state.cases import Cases
from signoff.state.cursors import enrol
from signoff.state.endings import Endings
from signoff.state.journal import Journal
from signoff.state.rulebook import Rulebook
from signoff.state.vault import Vault
from signoff.store import Store, StoreUnavailable
from signoff.store.database import Database, database_at
from signoff.store.namespaces import ConnectorState
from signoff.tools.catalog import Catalog
from signoff.tools.known_names import KnownNames
from signoff.tools.overwrites import Overwrites
from signoff.tools.own_keys import OwnKeys
from signoff.tools.pins import Pins
from signoff.tools.sign_ins import SignIns
from signoff_audit.redaction import Redactor
from signoff_connectors.background import Background
from signoff_connectors.connector import ActAs, Connector, Host
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import read_text, replacing
from signoff_connectors.logs import get_logger
from signoff_connectors.mcp.connector import mcp_servers

log = get_logger(__name__)

Chore = Callable[[], Awaitable[object]]


class Core:
    """An open guard. Creating one blocks while it opens the database and checks the log."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        database: str,
        connectors: Sequence[Connector],
        secrets: Iterable[str],
        act_as: ActAs | None,
    ) -> None:
        self.closing = False
        self.settings, self.connectors = settings, connectors
        files = RuleFiles(project)
        redactor = Redactor([*secrets, *configured_secrets(project, settings, database)])
        for connector in connectors:
            redactor.learn(getattr(connector, "secrets", ()))
        timeout = settings.call_timeout.total_seconds()
        project.make_data_folder()
        with ExitStack() as undo:
            self.store = store = Store(database, project.folder)
            undo.callback(store.close)
            self.background = Background()
            undo.callback(self.background.stop)

            self.journal = journal = Journal(redactor)
            is_configured = store.database.address == _configured_address(project, settings)
            self.signer = CheckpointSigner(
                store, project.data, journal, is_configured=is_configured
            )
            self.audit = Trail(store, self.signer, journal, settings.retention)
            self.rulebook = Rulebook(files, settings, store, journal)
            self.endings = endings = Endings(store, journal)
            cases = Cases(settings, store, self.rulebook, journal, endings)
            self.grants = Grants(store, journal)
            self.pins = Pins(store, journal, self.rulebook)
            self.catalog = Catalog(connectors, self.pins, redactor, timeout)
            self.names = KnownNames(store, self.catalog, settings.limits)
            self.catalog.on_listed = self.names.check_limits
            self.freezes = Freezes(store, journal, self.names.check_freeze)
            keys = OwnKeys(self.signer.keyring.key_file)
            self.executor = Executor(settings, self.endings, self.background, keys)
            replica = Replica.opening(project.folder)
            self._upkeep = Upkeep(settings, store, journal, replica, project)
            preparation = Preparation(self.catalog, redactor, timeout, replica.name)
            grader = CallGrader(project.folder.absolute(), settings.commands)
            admission = Admission(cases, self.signer, replica, grader)
            draft = Amending(preparation, admission).draft
            overwrites = Overwrites(replica, grader.here(), connectors, redactor)
            self.approvals = Approvals(cases, draft, overwrites.compare)
            self.pipeline = Pipeline(
                store, journal, self.rulebook, preparation, admission, endings, self.executor
            )
            servers = mcp_servers(connectors)
            self.resources = Resources(servers, self.pipeline)
            self.prompts = Prompts(servers, self.pipeline)
            vault = Vault(store, self.signer.keyring.key_file.parent)
            sign_ins = SignIns(vault, project.folder, settings.auth)
            for server in servers:
                server.keep_sign_ins(sign_ins)
            self.reconciliation = later = Reconciliation(self.pipeline, connectors)
            lent = endings.has_failed, later.may_send, later.log_send
            for connector in connectors:
                if attach := getattr(connector, "attach", None):
                    attach(Host(ConnectorState(store), act_as, *lent))

            self.background.wait(self._start())
            if is_configured and not self.signer.broken:
                _note_database(project, store.database, self.signer.keyring)
            self._chores = self.background.start(self._do_chores())
            self._resources = undo.pop_all()

    async def _start(self) -> None:
        await self.signer.open()
        await self._upkeep.start()
        await enrol(self.store, self.settings.notify)
        await self.rulebook.open()

    async def _do_chores(self) -> None:
        """So no separate worker is needed. A slow chore cannot make a lease lapse."""
        chores: list[tuple[float, Chore]] = [
            (self.settings.lease.total_seconds() / 5, self.executor.renew_leases),
            (1, self.signer.sign),
            (1, self.endings.sweep),
            (1, self.rulebook.in_force),
            (5, self.reconciliation.ask_connectors),
            (5, self._upkeep.check_clock),
            (60, self.pipeline.admission.count_unlisted),
            (minimums.REPORT_SECONDS, self._upkeep.report_minimum),
            (FORGET_SECONDS, self._upkeep.forget_the_past),
        ]
        await asyncio.gather(*(self.repeat(*chore, at_once=False) for chore in chores))

    async def repeat(self, seconds: float, chore: Chore, *, at_once: bool = True) -> None:
        """Run `chore` again and again, with a pause after each run, until the guard has closed."""
        last_error = None
        await asyncio.sleep(0 if at_once else seconds)
        while not self.store.closed:
            try:
                await chore()
                last_error = None
            except Exception as error:
                if repr(error) != last_error and not self.closing:
                    log.warning("background work failed", error=self.journal.redact(repr(error)))
                last_error = repr(error)
            await asyncio.sleep(seconds)

    async def wind_down(self) -> None:
        """Let running calls end, close the connectors, and sign all that was logged."""
        await self.executor.drain()
        self._chores.cancel()
        closing = [c.aclose() for c in self.connectors if hasattr(c, "aclose")]
        for error in await asyncio.gather(*closing, return_exceptions=True):
            if error:
                log.warning("a connector did not close", error=self.journal.redact(repr(error)))
        with suppress(StoreUnavailable):
            await self.pipeline.admission.count_unlisted()
            await self._upkeep.report_minimum(is_open=False)
            await asyncio.wrap_future(self.background.start(self.signer.sign()))

    def release(self) -> None:
        """Stop the guard's threads. This blocks."""
        self._resources.close()


def _note_database(project: Project, database: Database, keyring: Keyring) -> None:
    """So that a process which lacks the variable does not take the default for this folder's."""
    if not os.environ.get(DATABASE_VARIABLE) or keyring.checkpoint_file.parent != project.data:
        return
    note, text = project.database_note, f"{database.name}\n"
    if database.address == database_at(DEFAULT_DATABASE, project.folder).address:
        note.unlink(missing_ok=True)
    elif not note.exists() or read_text(note) != text:
        with replacing(note) as draft:
            draft.write_text(text, encoding="utf-8")


def _configured_address(project: Project, settings: Settings) -> str | None:
    try:
        return database_at(database_url(project, settings), project.folder).address
    except ConfigError:  # A test need not have the variable that guard.json names.
        return None
