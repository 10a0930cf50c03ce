"""The policy and overrides in force. Each version is in the log before a decision cites it."""

import asyncio
import socket
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from signoff.base.digests import canonical, digest, sha256
from signoff.config.rule_files import RuleFiles, Rules
from signoff.config.settings import Settings
from signoff.state.documents import Document, stored_text
from signoff.state.journal import Journal
from signoff.store import Store, StoreUnavailable, Transaction
from signoff.store.namespaces import Namespace
from signoff_audit.sql import Connection
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

_SETTLED, _ANY_FOLDER = "rule-files", "latest"


def last_settled(db: Connection, folder: str, found: Iterable[str] = ()) -> dict[str, str] | None:
    """`RuleFiles.settled` as a guard left it for this folder or, if it is new here, for any.

    `found` are the texts that its files have now.
    """
    folders = Namespace(db, _SETTLED)
    hashes = folders.get(digest(folder))
    if hashes is None and (hashes := folders.get(_ANY_FOLDER)) is None:
        return None
    at_hand = {sha256(text): text for text in found}

    def text(kind: str, hash: str) -> str:
        # Should a text be gone, the empty one allows no call or stops the start. It also stands in
        # for a policy that was stored with a mask, which might forbid less than the true one.
        stored = at_hand.get(hash) or stored_text(db, hash) or ""
        return stored if kind != "policy" or sha256(stored) == hash else ""

    return {kind: text(kind, hash) for kind, hash in hashes.items()}


class Rulebook:
    """Reloads the project's files on use, and logs each new version and each fault."""

    def __init__(
        self, files: RuleFiles, settings: Settings, store: Store, journal: Journal
    ) -> None:
        self.files, self._store, self._journal = files, store, journal
        # Masked as a whole, the section "auth" would pass for a credential, and who may sign in
        # could change without a trace.
        given = settings.to_json()
        masked = journal.redactor.value(given) | {"auth": journal.redactor.value(given["auth"])}
        self._settings = Document.of("settings", canonical(masked), journal.redactor)
        self._documents: WeakKeyDictionary[Rules, list[Document]] = WeakKeyDictionary()
        self._logged: Rules | None = None
        self._unlogged_faults: list[str] = []

    async def open(self) -> None:
        """Carry on from the rules of the last run, so that a restart loosens nothing."""
        files, found = self.files, self.files.settled.values()
        files.continue_from(
            await self._store.read(lambda db: last_settled(db, files.folder, found))
        )
        await self.in_force()

    async def in_force(self) -> Rules:
        """The current rules."""
        # The other thread may be in a signal's handler, waiting for this loop.
        while (faults := self.files.reload()) is None:
            await asyncio.sleep(0.001)
        for fault in faults:
            self._unlogged_faults.append(fault)
            log.error("kept the last good version", error=self._journal.redact(fault))
        rules = self.files.rules
        self._as_kept(rules)
        while self._unlogged_faults:
            await self._log_fault(self._unlogged_faults.pop(), rules)
        if rules is not self._logged:
            await self._log_versions(rules)
            self._logged = rules
        return rules

    def versions(self, rules: Rules) -> dict[str, str]:
        """The hashes by which the log cites the three files."""
        return {
            "policyHash": rules.policy.hash,
            "overridesHash": rules.overrides_hash,
            "settingsHash": self._settings.hash,
        }

    def _as_kept(self, rules: Rules) -> list[Document]:
        """The texts of some rules as they are stored. From now on, the rules go by their hashes."""
        if (kept := self._documents.get(rules)) is None:
            redactor, policies = self._journal.redactor, (rules.policy, *rules.further_policies)
            kept = [Document.of("policy", policy.text, redactor) for policy in policies]
            for policy, document in zip(policies, kept, strict=True):
                policy.hash = document.hash
            kept.append(Document.of("overrides", rules.overrides.to_text(), redactor))
            vars(rules)["overrides_hash"] = kept[-1].hash
            self._documents[rules] = kept
        return kept

    async def _log_fault(self, fault: str, rules: Rules) -> None:
        kept = self.versions(rules)
        entry = self._journal.event("config", "reload-failed", kept, said={"error": fault})
        try:
            await self._store.append(entry)
        except StoreUnavailable:
            self._unlogged_faults.append(fault)
            raise

    async def _log_versions(self, rules: Rules) -> None:
        versions, settled = self.versions(rules), self.files.settled
        hashes = {kind: sha256(text) for kind, text in settled.items()}
        folder = digest(self.files.folder)
        whole = [Document.of(kind, text, self._journal.redactor) for kind, text in settled.items()]
        documents = [*self._as_kept(rules), self._settings, *whole]

        def is_logged(db: Connection) -> bool:
            is_loaded = Namespace(db, "config").get("loaded") == versions
            return is_loaded and Namespace(db, _SETTLED).get(folder) == hashes

        def change(tx: Transaction) -> None:
            for document in documents:
                document.keep(tx)
            config = Namespace(tx.db, "config")
            if config.get("loaded") != versions:
                config.put("loaded", versions)
                loaded = versions | {"host": socket.gethostname()}
                tx.log.append(self._journal.event("config", "load", loaded))
            for policy in rules.further_policies:
                cited = {"policyHash": policy.hash}
                tx.log.append(self._journal.event("config", "tighten", cited))
            for key in (folder, _ANY_FOLDER):
                Namespace(tx.db, _SETTLED).put(key, hashes)

        if rules.further_policies or not await self._store.lookup(is_logged):
            await self._store.write(change)
