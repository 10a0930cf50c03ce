"""The log's keys and checkpoints, in the database and in files."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from signoff_audit import merkle
from signoff_audit.errors import BadNote, LogDamaged
from signoff_audit.notes import Checkpoint, LogKey, VerifierKey
from signoff_audit.queries import Query, find
from signoff_audit.sql import Connection, as_bytes
from signoff_audit.tree import Tree
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import read_text

ACKNOWLEDGE_BREAK = "acknowledge-break"
ROTATE_KEY = "rotate-key"

_LONGEST_NOTE = 64 * 1024
_LONGEST_PATH = 255


def log_keys(conn: Connection) -> list[LogKey]:
    """List the log's keys, oldest first. Raises `LogDamaged` if one is malformed."""
    rows = conn.execute("SELECT verifier_key, handover FROM signoff_log_keys ORDER BY seq")
    try:
        return [LogKey(VerifierKey.parse(str(key)), handover) for key, handover in rows.fetchall()]
    except BadNote as error:
        raise LogDamaged("the verifier key that it records is malformed") from error


def add_key(conn: Connection, key: LogKey) -> None:
    """Store the log's newest key."""
    conn.execute(
        "INSERT INTO signoff_log_keys (seq, verifier_key, handover)"
        " SELECT coalesce(max(seq), 0) + 1, ?, ? FROM signoff_log_keys",
        (str(key.key), key.handover),
    )


def last_seq(conn: Connection) -> int:
    """Return the number of the newest checkpoint. It grows by one with each."""
    return int(conn.execute("SELECT coalesce(max(seq), 0) FROM signoff_checkpoints").fetchone()[0])


def add_checkpoint(conn: Connection, checkpoint: Checkpoint) -> None:
    """Store the log's newest checkpoint."""
    conn.execute(
        "INSERT INTO signoff_checkpoints (seq, note) VALUES (?, ?)",
        (last_seq(conn) + 1, checkpoint.note),
    )


def stored_notes(conn: Connection, *, newest_first: bool = False) -> Iterator[str]:
    """Yield the text of each stored checkpoint, unchecked."""
    beyond, order = ("<", "DESC") if newest_first else (">", "ASC")
    seq, limit = last_seq(conn) + 1 if newest_first else 0, 1
    while rows := conn.execute(
        f"SELECT seq, {as_bytes(conn, 'note')} FROM signoff_checkpoints"
        f" WHERE seq {beyond} ? ORDER BY seq {order} LIMIT ?",
        (seq, limit),
    ).fetchall():
        yield from (note.decode(errors="replace") for _, note in rows)
        seq, limit = rows[-1][0], 1000


def newest_checkpoint(conn: Connection, key: VerifierKey) -> Checkpoint:
    """Return the newest checkpoint that `key` signed. Raises `LogDamaged` if there is none."""
    for note in stored_notes(conn, newest_first=True):
        with suppress(BadNote):
            if (checkpoint := Checkpoint.parse(note)).is_signed_by(key):
                return checkpoint
    raise LogDamaged("it has no checkpoint signed by its key")


def signed_head(conn: Connection) -> tuple[Checkpoint, list[LogKey]]:
    """The newest checkpoint under the key that the log records, and all the keys it has had."""
    try:
        keys = log_keys(conn)
        if not keys:
            raise LogDamaged("it records no verifier key")
        return newest_checkpoint(conn, keys[-1].key), keys
    except LogDamaged as error:
        advice = "Run `signoff audit verify`"
        raise LogDamaged(f"The audit log proves nothing: {error}. {advice}") from error


def read_note(path: Path) -> str:
    """Read a key or checkpoint file, without the spaces and CRs that an editor or mail added."""
    lines = read_text(path, _LONGEST_NOTE).strip().splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines)


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint file without checking who signed it. Raises `ConfigError`."""
    try:
        return Checkpoint.parse(read_note(path))
    except BadNote as error:
        raise ConfigError(f"{path}: {error}") from error


def read_verifier_key(key_or_file: str) -> VerifierKey:
    """Read a verifier key, given as itself or as a file's path. Raises `ConfigError`."""
    is_file = len(key_or_file) < _LONGEST_PATH and Path(key_or_file).is_file()
    try:
        return VerifierKey.parse(read_note(Path(key_or_file)) if is_file else key_or_file)
    except BadNote as error:
        if is_file:
            raise ConfigError(f"{key_or_file}: {error}") from error
        absent = f'There is no file "{key_or_file[:_LONGEST_PATH]}", so it was read as a key'
        raise ConfigError(f"{absent}. {error}") from error


@dataclass(frozen=True)
class Kept:
    """A checkpoint that a signer keeps outside the database, and since when."""

    checkpoint: Checkpoint
    at: datetime

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Read a checkpoint file, or return None if there is none. Raises `ConfigError`."""
        if not path.exists():
            return None
        return cls(read_checkpoint(path), datetime.fromtimestamp(path.stat().st_mtime, UTC))

    def is_given_up(self, conn: Connection, head: Checkpoint) -> bool:
        """Whether an admin has since acknowledged a break, in an event that `head` vouches for."""
        breaks = Query(kind="config", action=ACKNOWLEDGE_BREAK, start=self.at)
        for event in find(conn, breaks, before=head.size, limit=1, newest_first=True):
            proof = Tree(conn).inclusion_proof(event.index, head.size)
            leaf = merkle.leaf_hash(event.raw)
            is_signed = merkle.proves_inclusion(leaf, event.index, head.size, proof, head.root)
            return is_signed and event.time >= self.at
        return False
