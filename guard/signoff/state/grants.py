"""The table of grants: standing votes, which are weighed anew against each call."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from signoff.base import clock
from signoff.base.digests import digest
from signoff.model.approvals import Grant, GrantScope
from signoff.model.calls import Record, new_id
from signoff.store import Transaction
from signoff_audit.sql import Connection
from signoff_connectors.contract import Principal

LONGEST_LIFE = timedelta(days=90)
_ANY_WITHIN_REACH = "reach"


def add(
    tx: Transaction,
    record: Record,
    by: Principal,
    scope: GrantScope,
    until: datetime,
    args_digest: str,
) -> Grant:
    """Let a vote on this call stand for later ones, but never for a whole shell or SQL tool."""
    holder, reach = record.ctx.principal, record.request.program_reach
    if reach and reach.needs_same_arguments:
        scope = "arguments"
    grant = Grant(
        id=new_id(),
        tenant=holder.tenant,
        subject=holder.subject,
        tool=record.header.tool,
        scope=scope,
        covers=reach,
        presence=record.ctx.presence,
        granted_by=by,
        approval_id=record.id,
        created_at=clock.moment(tx.now),
        expires_at=until,
    )
    tx.db.execute(
        "INSERT INTO signoff_grants"
        " (id, tenant, subject, tool, expires_at, approval_id, binding, args_digest, body)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(grant.id, grant.tenant, grant.subject, grant.tool, until.timestamp(), record.id),
            _binding(record),
            # Erasure removes the grants that have a digest, and hosts can be personal.
            args_digest if scope == "arguments" else reach and _ANY_WITHIN_REACH,
            grant.model_dump_json(exclude_none=True),
        ),
    )
    return grant


def covering(db: Connection, record: Record, args_digest: str, now: float) -> list[Grant]:
    """The live grants for this principal, presence, tool definition, target, folders and call."""
    holder, tool = record.ctx.principal, record.header.tool
    select = (
        "SELECT body FROM signoff_grants WHERE tenant = ? AND subject = ? AND tool = ?"
        " AND expires_at > ? AND binding = ? AND args_digest"
    )
    whose = holder.tenant, holder.subject, tool, now, _binding(record)
    # With OR, the databases would read the grants for all other arguments too.
    rows = db.execute(
        f"{select} IS NULL UNION ALL {select} IN (?, ?)",
        (*whose, *whose, args_digest, _ANY_WITHIN_REACH),
    ).fetchall()
    return [grant for grant in _read(rows, now) if _covers(grant, record)]


def any_for(db: Connection, record: Record) -> bool:
    """Whether this call's principal has a grant for its tool, whatever the arguments."""
    holder = record.ctx.principal
    sql = "SELECT 1 FROM signoff_grants WHERE tenant = ? AND subject = ? AND tool = ? LIMIT 1"
    return bool(db.execute(sql, (holder.tenant, holder.subject, record.header.tool)).fetchall())


def _binding(record: Record) -> str:
    binding, folders = record.request.binding, record.ctx.folders
    return digest(binding, *folders) if folders else binding


def _covers(grant: Grant, record: Record) -> bool:
    reach = record.request.program_reach
    if grant.presence != record.ctx.presence:
        return False
    if reach and grant.covers:
        return reach.is_within(grant.covers)
    # The declaration may have come or gone since the grant was given.
    return grant.scope == "arguments" or not (reach or grant.covers)


def live(db: Connection, tenant: str | None, now: float) -> list[Grant]:
    """The grants that have not expired, of one tenant or of all."""
    where, params = ("", ()) if tenant is None else (" AND tenant = ?", (tenant,))
    rows = db.execute(
        f"SELECT body FROM signoff_grants WHERE expires_at > ?{where} ORDER BY id", (now, *params)
    ).fetchall()
    return list(_read(rows, now))


def _read(rows: Iterable[Sequence[Any]], now: float) -> Iterator[Grant]:
    for row in rows:
        grant = Grant.model_validate_json(row[0])
        # The first release stored grants of any length.
        ends = min(grant.expires_at, grant.created_at + LONGEST_LIFE)
        if ends.timestamp() > now:
            yield grant.model_copy(update={"expires_at": ends})


def delete(db: Connection, id: str) -> None:
    """Delete a grant."""
    db.execute("DELETE FROM signoff_grants WHERE id = ?", (id,))


def forget_expired(db: Connection, now: float) -> None:
    """Delete the grants that have expired."""
    db.execute("DELETE FROM signoff_grants WHERE expires_at <= ?", (now,))
