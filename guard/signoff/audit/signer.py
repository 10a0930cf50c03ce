"""Signs the log as it grows, and notices when it has stopped extending what was signed."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff.audit.keyring import IF_LOST, Keyring, read_key
from signoff.state.journal import Journal
from signoff.store import Store, Transaction
from signoff_audit import checkpoints, signing
from signoff_audit.checkpoints import ACKNOWLEDGE_BREAK, ROTATE_KEY, Kept
from signoff_audit.errors import LogDamaged
from signoff_audit.events import Entry
from signoff_audit.log import log_size
from signoff_audit.merkle import EMPTY_ROOT, proves_consistency
from signoff_audit.notes import Checkpoint, LogKey, VerifierKey, hand_over
from signoff_audit.signing import Proposal
from signoff_audit.sql import Connection
from signoff_audit.tree import Tree
from signoff_connectors.contract import Principal
from signoff_connectors.errors import ConfigError, Conflict
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

_WAY_BACK = (
    "An admin must run `signoff audit verify` and, if the cause is known (a restored backup),"
    " `signoff audit acknowledge`"
)
_IF_BOTH = "If it is lost, add --lost-key"


class CheckpointSigner:
    """Any number of processes may sign one log, as long as they hold the same key."""

    def __init__(
        self, store: Store, data_dir: Path, journal: Journal, *, is_configured: bool = True
    ) -> None:
        self.keyring = Keyring(data_dir, store.database.address, is_configured=is_configured)
        self.broken: str | None = None
        """Why the log cannot be signed. While it is set, calls must be blocked."""
        self._store, self._journal = store, journal
        self._signer: tuple[VerifierKey, Ed25519PrivateKey] | None = None
        self._kept: Kept | None = None
        self._seen: tuple[int, int] | None = None

    async def open(self, *, expects_break: bool = False) -> None:
        """Start the log if it is new. Raises `ConfigError` if it is signed with another key."""
        if not await self._store.read(_has_key):
            key = await asyncio.to_thread(self.keyring.first_key)
            await self._store.write(partial(_start, key=key))
        with suppress(LogDamaged):
            self.keyring.inherit_checkpoint((await self._store.read(_current_key)).name)
        self._seen = None
        await self.sign(must_hold_key=True, expects_break=expects_break)

    async def sign(self, *, must_hold_key: bool = False, expects_break: bool = False) -> None:
        """Sign every event committed so far, or set `broken`."""
        seen = await self._store.lookup(_progress)
        if seen == self._seen and not self.broken:
            return
        try:
            await self._sign_up_to(seen[0])
        except LogDamaged as damage:
            self._break(f"The audit log cannot be signed: {damage}. {_WAY_BACK}", expects_break)
        except ConfigError as error:
            if must_hold_key:
                raise
            self._break(str(error))
        else:
            self.broken = None

    async def sign_first(self, size: int) -> Checkpoint | None:
        """Sign just the first `size` events, without storing that. None if the log is broken."""
        await self.sign()
        return None if self.broken else await self._store.read(partial(self._sign_first, size))

    def _sign_first(self, size: int, conn: Connection) -> Checkpoint:
        head, tree = checkpoints.signed_head(conn)[0], Tree(conn)
        root, proof = tree.root(size), tree.consistency_proof(size, head.size)
        # The stored nodes could have been changed, and the key must never sign a second history.
        if not proves_consistency(size, head.size, proof, root, head.root):
            raise LogDamaged("The log's tree is not what was signed. Run `signoff audit verify`")
        return Checkpoint.sign(head.origin, size, root, self._signer_for(conn)[1])

    def _break(self, why: str, is_expected: bool = False) -> None:
        if why != self.broken and not is_expected:
            log.error("audit log broken", why=why)
        self.broken = why

    async def _sign_up_to(self, size: int) -> None:
        while True:
            on_file, proposal, key = await asyncio.to_thread(self._propose)
            head, seq, tree = proposal.base, proposal.seq, proposal.growth.tree
            if tree.size > head.size:
                head, seq = Checkpoint.sign(head.origin, tree.size, tree.root(), key), seq + 1
                if not await self._store.write(partial(_publish, proposal=proposal, head=head)):
                    continue
            if self._kept is None or self._kept.checkpoint != head:
                self._kept = Kept(head, datetime.now(UTC))
            if on_file is None or on_file.checkpoint != head:
                await asyncio.to_thread(self._keep, head, on_file)
            if head.size >= min(size, proposal.log_size):
                self._seen = (head.size, seq)
                return

    def _propose(self) -> tuple[Kept | None, Proposal, Ed25519PrivateKey]:
        # What was kept is read before the snapshot begins, so it cannot be ahead of it.
        on_file = self._on_file()
        kept = self._all_kept(on_file)
        with self._store.snapshot() as conn:
            verifier, key = self._signer_for(conn)
            return on_file, signing.propose(conn, verifier, kept), key

    def _all_kept(self, on_file: Kept | None) -> list[Kept]:
        return [own for own in (self._kept, on_file) if own]

    def _on_file(self) -> Kept | None:
        try:
            return self.keyring.kept()
        except ConfigError as error:
            raise LogDamaged(f"the checkpoint kept here is unusable ({error})") from error

    def _signer_for(self, conn: Connection) -> tuple[VerifierKey, Ed25519PrivateKey]:
        """The key file is read again after a rotation by another process."""
        wanted = _current_key(conn)
        if self._signer is None or self._signer[0] != wanted:
            self._signer = wanted, self.keyring.key_for(wanted)
        return self._signer

    def _keep(self, head: Checkpoint, instead_of: Kept | None) -> None:
        try:
            self.keyring.keep(head, instead_of=instead_of)
        except OSError as error:
            # The checkpoint is in the database and in memory, so calls need not stop for this.
            log.warning("checkpoint file not written", error=str(error))

    async def acknowledge(
        self, *, by: Principal, reason: str, first: Callable[[Transaction], None], lost_key: bool
    ) -> Checkpoint:
        """Go on from the log as it now stands, and record that it broke and who accepted that.

        If the log's key is gone, the one in the key file takes over. That needs `lost_key`, unless
        it was the last to sign here, as when a backup from before a rotation was restored.
        """
        try:
            lost = self.keyring.kept() or self._kept
        except ConfigError:
            lost = self._kept
        try:
            await self.open(expects_break=True)
            cause, (checked, key) = self.broken, await self._store.read(self._signer_for)
        except ConfigError as error:
            if not (cause := await self._store.read(self._damage)):
                raise
            checked = await self._store.read(_current_key)
            if lost and lost.checkpoint.origin != checked.name:
                raise ConfigError(f"{cause}. Is this the right database?") from error
            if not (lost_key or (lost and self.keyring.signed_last(lost.checkpoint))):
                raise ConfigError(f"{cause}. {error}".replace(IF_LOST, _IF_BOTH)) from error
            key = await asyncio.to_thread(self.keyring.first_key)
        if not cause:
            raise Conflict("The audit log extends all that was signed: there is no break")
        detail = {
            "cause": cause.removesuffix(f". {_WAY_BACK}"),
            "lostCheckpoint": lost and lost.checkpoint.note,
        }
        entry = self._journal.event(
            "config", ACKNOWLEDGE_BREAK, detail, by=by, said={"comment": reason}
        )

        def start_over(tx: Transaction) -> Checkpoint:
            if _current_key(tx.db) != checked:
                raise Conflict("Another process has just replaced the key")
            # Payloads of deleted events would be in the way of the new events' own.
            tx.db.execute("DELETE FROM signoff_payloads WHERE idx >= ?", (log_size(tx.db),))
            signing.recount(tx.db)
            first(tx)
            if (verifier := VerifierKey.of(checked.name, key)) != checked:
                tx.log.append(self._rotation(checked, verifier, by, is_handed_over=False))
                checkpoints.add_key(tx.db, LogKey(verifier))
            tx.log.append(entry)
            tx.log.flush()
            tree = signing.rebuild(tx.db)
            head = Checkpoint.sign(verifier.name, tree.size, tree.root(), key)
            checkpoints.add_checkpoint(tx.db, head)
            return head

        head = await self._store.write(start_over, alone=True)
        await asyncio.to_thread(self.keyring.start_over, head)
        self._kept = None
        await self.sign()
        return head

    def _damage(self, conn: Connection) -> str | None:
        """Why the log could not be signed, even with its key."""
        try:
            signing.propose(conn, _current_key(conn), self._all_kept(self._on_file()))
        except LogDamaged as damage:
            return f"The audit log cannot be signed: {damage}"
        return None

    def _rotation(
        self, old: VerifierKey, new: VerifierKey, by: Principal, *, is_handed_over: bool
    ) -> Entry:
        detail = {"verifierKey": str(new), "previousKey": str(old), "handedOver": is_handed_over}
        return self._journal.event("config", ROTATE_KEY, detail, by=by)

    async def rotate(
        self, *, by: Principal, new_key_file: Path | None = None, lost: bool = False
    ) -> VerifierKey:
        """Sign with a new key from now on. The old key vouches for it, unless it is `lost`.

        Without `new_key_file`, a key is made and takes the old one's place on disk.
        """
        if not lost:
            await self.open()
        current = await self._store.read(_current_key)
        if new_key_file is None and self.keyring.is_borrowed(current.name):
            raise Conflict(
                f"{self.keyring.key_file} also signs the folder's own log, so it cannot be"
                " replaced for this one. Give the new key a file of its own"
            )
        old = None if lost else self.keyring.key_for(current)
        self.keyring.adopt_next_key(current)
        new = read_key(new_key_file) if new_key_file else self.keyring.next_key()
        successor = VerifierKey.of(current.name, new)
        if successor == current:
            raise Conflict("The log is already signed with this key")
        kept = self._all_kept(self._on_file())
        entry = self._rotation(current, successor, by, is_handed_over=old is not None)
        change = partial(_rotate, current=current, old=old, new=new, entry=entry, kept=kept)
        try:
            await self._store.write(change, alone=True)
        except LogDamaged as damage:
            raise Conflict(f"The key cannot be rotated: {damage}. {_WAY_BACK}") from damage
        self.keyring.adopt_next_key(successor)
        self._signer = successor, new
        await self.sign()
        return successor


def _has_key(conn: Connection) -> bool:
    return conn.execute("SELECT 1 FROM signoff_log_keys LIMIT 1").fetchone() is not None


def _current_key(conn: Connection) -> VerifierKey:
    if keys := checkpoints.log_keys(conn):
        return keys[-1].key
    raise LogDamaged("it records no verifier key")


def _progress(conn: Connection) -> tuple[int, int]:
    return log_size(conn), checkpoints.last_seq(conn)


def _start(tx: Transaction, key: Ed25519PrivateKey) -> None:
    if _has_key(tx.db):
        return
    origin = f"signoff/{secrets.token_hex(8)}"
    checkpoints.add_key(tx.db, LogKey(VerifierKey.of(origin, key)))
    # Checkpoints without a key mean that the key was deleted. Signing would hide that.
    if not checkpoints.last_seq(tx.db):
        checkpoints.add_checkpoint(tx.db, Checkpoint.sign(origin, 0, EMPTY_ROOT, key))


def _publish(tx: Transaction, proposal: Proposal, head: Checkpoint) -> bool:
    if not proposal.is_current(tx.db):
        return False
    proposal.growth.store(tx.db)
    checkpoints.add_checkpoint(tx.db, head)
    return True


def _rotate(
    tx: Transaction,
    current: VerifierKey,
    old: Ed25519PrivateKey | None,
    new: Ed25519PrivateKey,
    entry: Entry,
    kept: list[Kept],
) -> None:
    if _current_key(tx.db) != current:
        raise Conflict("Another process has just rotated the key")
    successor = VerifierKey.of(current.name, new)
    index = tx.log.append(entry)
    tx.log.flush()
    proposal = signing.propose(tx.db, current, kept, most=index + 1)
    tree = proposal.growth.tree
    signers = [new, old] if old else [new]
    checkpoints.add_key(tx.db, hand_over(old, successor) if old else LogKey(successor))
    _publish(tx, proposal, Checkpoint.sign(current.name, tree.size, tree.root(), *signers))
