"""How much each principal and each of their agents has waiting, as totals that follow calls."""

from typing import Literal

from signoff.base.digests import digest
from signoff.model.calls import Header, Record
from signoff.model.encoded import load
from signoff.model.limits import Backlog
from signoff_audit.sql import Connection
from signoff_connectors.contract import RunContext

_SIZE = {
    "sqlite": "length(CAST(header AS BLOB)) + length(CAST(request AS BLOB))",
    "postgresql": "octet_length(header) + octet_length(request)",
}


def recount(db: Connection, record: Record, sign: Literal["+", "-"]) -> tuple[str, tuple[str, ...]]:
    """The statement that adds a stored call to its totals, or takes it out, if it is pending."""
    return (
        f"INSERT INTO signoff_waiting (owner, calls, bytes) SELECT owners.column1, {sign}1,"
        f" {sign}({_SIZE[db.dialect]}) FROM signoff_calls, (VALUES (?), (?)) AS owners"
        " WHERE id = ? AND state = 'pending'"
        " ON CONFLICT (owner) DO UPDATE SET calls = signoff_waiting.calls + excluded.calls,"
        " bytes = signoff_waiting.bytes + excluded.bytes",
        (*_owners(record), record.id),
    )


def totals(db: Connection, record: Record) -> list[tuple[int, int]]:
    """The number and bytes of the pending calls of this call's agent, and of its principal."""
    sql, owners = (
        "SELECT owner, calls, bytes FROM signoff_waiting WHERE owner IN (?, ?)",
        _owners(record),
    )
    found = {owner: (calls, size) for owner, calls, size in db.execute(sql, owners).fetchall()}
    return [found.get(owner, (0, 0)) for owner in owners]


def backlogs_with(db: Connection, new: Record, most_identical: int) -> list[Backlog]:
    """What a new call's agent, and its principal, would have waiting if it were parked.

    Its twins are counted only up to `most_identical`.
    """
    assert new.checked
    texts = new.header.text(), new.checked.text()
    added = sum(len(text.encode()) for text in texts)
    twins = (
        "SELECT 1 FROM signoff_calls WHERE attended = 1 AND fingerprint = ? AND state = 'pending'"
        f" LIMIT {most_identical:d}"
    )
    identical = len(db.execute(twins, (new.fingerprint,)).fetchall()) if most_identical else 0
    return [Backlog(calls + 1, size + added, identical + 1) for calls, size in totals(db, new)]


def weigh(db: Connection, id: str) -> tuple[RunContext, int] | None:
    """A stored call's context and, while it is open, its bytes. Its arguments are not read."""
    sql = f"SELECT header, {_SIZE[db.dialect]} FROM signoff_calls WHERE id = ?"
    row = db.execute(sql, (id,)).fetchone()
    return (load(Header, row[0]).ctx, row[1] or 0) if row else None


def forget_idle(db: Connection) -> None:
    """Delete the totals of those who have nothing waiting."""
    db.execute("DELETE FROM signoff_waiting WHERE calls = 0")


def _owners(record: Record) -> tuple[str, str]:
    person = record.ctx.principal.tenant, record.ctx.principal.subject
    return digest(*person, record.ctx.agent), digest(*person)
