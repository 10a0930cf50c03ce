"""What a signer keeps outside the database: its private key and its last checkpoint."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff.base.digests import sha256
from signoff_audit.checkpoints import Kept, read_note
from signoff_audit.notes import Checkpoint, VerifierKey
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import make_folder, replacing
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

KEY_FILE_VARIABLE = "SIGNOFF_SIGNING_KEY_FILE"
IF_LOST = "If it is lost, run `signoff audit rotate-key --lost`"


class Keyring:
    """The files that hold a log's private key and its last checkpoint."""

    def __init__(self, data_dir: Path, address: str = "", *, is_configured: bool = True) -> None:
        """A database that is not the folder's configured one gets a checkpoint file of its own."""
        self.key_file = Path(os.environ.get(KEY_FILE_VARIABLE) or data_dir / "signing.key")
        self._folder_checkpoint = data_dir / "checkpoint"
        name = sha256(address.removeprefix(str(data_dir.parent.resolve())))[:16]
        apart = data_dir / "checkpoints" / name
        # The command line finds the same file once it is pointed at that database.
        is_apart = not is_configured or apart.exists()
        self.checkpoint_file = apart if is_apart else self._folder_checkpoint
        self._next_key_file = self.key_file.with_name(f"{self.key_file.name}.next")

    def inherit_checkpoint(self, origin: str) -> None:
        """Start from the folder's checkpoint if it is this log's, which was once kept there."""
        if not self.checkpoint_file.exists() and self._folder_origin() == origin:
            with suppress(OSError, ConfigError), self._locked():
                if not self.checkpoint_file.exists():
                    with replacing(self.checkpoint_file, private=True) as draft:
                        shutil.copy2(self._folder_checkpoint, draft)

    def is_borrowed(self, origin: str) -> bool:
        """Whether the key also signs the folder's own log, which is another."""
        is_apart = self.checkpoint_file != self._folder_checkpoint
        return is_apart and self._folder_origin() not in (None, origin)

    def _folder_origin(self) -> str | None:
        with suppress(ConfigError):
            kept = Kept.read(self._folder_checkpoint)
            return kept.checkpoint.origin if kept else None
        return None

    def first_key(self) -> Ed25519PrivateKey:
        """The key for a new log. Of processes that start together, all get the same one."""
        if os.environ.get(KEY_FILE_VARIABLE) and not self.key_file.exists():
            log.warning("no such key file, so a new key is made there", file=str(self.key_file))
        return _read_or_create(self.key_file)

    def key_for(self, wanted: VerifierKey) -> Ed25519PrivateKey:
        """Return the private key for a verifier key. Raises `ConfigError` if no file holds it."""
        # The second file is there while a rotation is under way, or if one was cut short.
        for path in (self.key_file, self._next_key_file):
            if path.exists() and VerifierKey.of(wanted.name, key := read_key(path)) == wanted:
                return key
        found = "is another key" if self.key_file.exists() else "does not exist"
        raise ConfigError(
            f"The audit log is signed with the key {wanted}, and {self.key_file} {found}. Put the"
            f" log's key there or name its file in {KEY_FILE_VARIABLE}. {IF_LOST}"
        )

    def signed_last(self, kept: Checkpoint) -> bool:
        """Whether the key file made its first signature. A rotation's second is the old key's."""
        if not self.key_file.exists():
            return False
        own = Checkpoint.sign(kept.origin, kept.size, kept.root, read_key(self.key_file))
        return kept.note.startswith(own.note)

    def next_key(self) -> Ed25519PrivateKey:
        """A key that is safely on disk before the log comes to depend on it."""
        return _read_or_create(self._next_key_file)

    def adopt_next_key(self, current: VerifierKey) -> None:
        """Finish a rotation: make the next key the current one, if the log now uses it."""
        path = self._next_key_file
        if path.exists() and VerifierKey.of(current.name, read_key(path)) == current:
            path.replace(self.key_file)

    def kept(self) -> Kept | None:
        """Read the checkpoint file, or return None if there is none."""
        return Kept.read(self.checkpoint_file)

    def keep(self, checkpoint: Checkpoint, *, instead_of: Kept | None) -> None:
        """Replace the checkpoint file, unless another process has since put a later one there."""
        with self._locked():
            current = self.kept()
            if (
                current is None
                or current == instead_of
                or current.checkpoint.size < checkpoint.size
            ):
                self._write(checkpoint)

    def start_over(self, checkpoint: Checkpoint) -> None:
        """Replace the checkpoint file, whatever it holds."""
        with self._locked():
            self._write(checkpoint)

    def _write(self, checkpoint: Checkpoint) -> None:
        try:
            with replacing(self.checkpoint_file, private=True) as draft:
                draft.write_bytes(checkpoint.note.encode())
        except ConfigError as error:
            # A signer goes on when it cannot write this file, and stops when it cannot read it.
            raise OSError(str(error)) from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        self.checkpoint_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.checkpoint_file.with_suffix(".lock"), timeout=5):
            yield


def read_key(path: Path) -> Ed25519PrivateKey:
    """Read an Ed25519 private key in PEM form. Raises `ConfigError`."""
    try:
        key = serialization.load_pem_private_key(read_note(path).encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise ConfigError(
            f"{path}: is not an Ed25519 private key in PEM form without a password."
            " `openssl genpkey -algorithm ed25519` makes one"
        )
    return key


def _read_or_create(path: Path) -> Ed25519PrivateKey:
    if not path.exists():
        pem = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        try:
            make_folder(path.parent, mode=0o700)
            with replacing(path, private=True, overwrite=False) as draft:
                draft.write_bytes(pem)
        except ConfigError:
            if not path.exists():  # Otherwise another process was first.
                raise
    return read_key(path)
