"""Freezes live in the database, so one holds on every replica from its commit on.

Each tenant's are one value, and those of no tenant another, so a call reads two whatever is frozen.
"""

from collections.abc import Iterable

from signoff.base.digests import name_digest
from signoff.model.freezes import Freeze
from signoff.store.namespaces import Namespace
from signoff.store.writer import Seen, Transaction
from signoff_audit.sql import Connection
from signoff_connectors.contract import RunContext

_NAMESPACE = "freezes"


def in_force(db: Connection) -> list[Freeze]:
    """Every freeze."""
    lists = Namespace(db, _NAMESPACE).items()
    return [Freeze.model_validate(each) for _, stored in lists for each in stored]


def of(db: Connection, tenants: Iterable[str | None]) -> list[Freeze]:
    """The freezes that name these tenants. None stands for those that name no tenant."""
    lists = (Namespace(db, _NAMESPACE).get(name_digest(tenant)) or () for tenant in tenants)
    return [Freeze.model_validate(each) for stored in lists for each in stored]


def covering(db: Connection, ctx: RunContext, tool: str, seen: Seen) -> Freeze | None:
    """A freeze that stops this call, if there is one."""
    place = _NAMESPACE, ctx.principal.tenant
    if (stops := seen.get(place)) is None:
        stops = seen[place] = of(db, [None, ctx.principal.tenant])
    return next((stop for stop in stops if stop.covers(ctx, tool)), None) if stops else None


def put(tx: Transaction, freeze: Freeze) -> None:
    """Store a freeze in place of any with the same scope."""
    _store(tx, freeze.tenant, [*_others(tx.db, freeze), freeze])


def lift(tx: Transaction, freeze: Freeze) -> None:
    """Delete the freeze with this one's scope."""
    _store(tx, freeze.tenant, _others(tx.db, freeze))


def _others(db: Connection, freeze: Freeze) -> list[Freeze]:
    return [each for each in of(db, [freeze.tenant]) if each.scope != freeze.scope]


def _store(tx: Transaction, tenant: str | None, freezes: list[Freeze]) -> None:
    tx.seen.clear()
    if freezes:
        Namespace(tx.db, _NAMESPACE).put(name_digest(tenant), [each.to_json() for each in freezes])
    else:
        Namespace(tx.db, _NAMESPACE).delete(name_digest(tenant))
