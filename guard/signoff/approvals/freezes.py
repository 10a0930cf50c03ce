"""`guard.freezes`: the stop switch."""

import builtins
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from signoff.base import clock
from signoff.decision.permissions import Permissions
from signoff.model.freezes import Freeze
from signoff.state import freezes
from signoff.state.journal import Journal
from signoff.store import Store, Transaction
from signoff_audit.sql import Connection
from signoff_connectors.contract import Principal
from signoff_connectors.errors import NotFound
from signoff_connectors.outputs import as_text


@dataclass(frozen=True)
class Freezes:
    """An admin of the default tenant freezes anything; an admin of another, only within it."""

    _store: Store
    _journal: Journal
    _check_names: Callable[[Freeze], Awaitable[str | None]]

    async def list(self, *, tenant: str | None = None) -> builtins.list[Freeze]:
        """Every freeze, or those that reach one tenant, without the operator's names and notes."""
        found = sorted(await self._store.read(freezes.in_force), key=lambda freeze: freeze.at)
        unsaid = {"by": "the operator", "reason": None}
        return [
            each.model_copy(update=unsaid) if tenant and each.by_tenant != tenant else each
            for each in found
            if tenant is None or each.tenant in (None, tenant)
        ]

    async def freeze(
        self,
        *,
        by: Principal,
        tenant: str | None = None,
        agent: str | None = None,
        tool: str | None = None,
        reason: str | None = None,
    ) -> Freeze:
        """Block new calls and pause parked ones. A call that is already running goes on.

        A name that matches nothing known is frozen all the same, and the result has a `warning`.
        """
        who = Permissions.of_host(by)
        freeze = _scoped(who, tenant, agent, tool, reason and self._journal.redact(reason))
        detail, said = {"scope": freeze.scope}, {"comment": freeze.reason}
        entry = self._journal.event("config", "freeze", detail, by=by, tool=tool, said=said)

        def change(tx: Transaction) -> None:
            _replaceable(tx.db, who, freeze)
            freezes.put(tx, freeze)
            tx.log.append(entry)

        await self._store.write(change)
        return freeze.model_copy(update={"warning": await self._check_names(freeze)})

    async def unfreeze(
        self,
        *,
        by: Principal,
        tenant: str | None = None,
        agent: str | None = None,
        tool: str | None = None,
    ) -> Freeze:
        """Lift the freeze with exactly this scope. Raises `NotFound` if there is none."""
        who = Permissions.of_host(by)
        wanted = _scoped(who, tenant, agent, tool)
        entry = self._journal.event("config", "unfreeze", {"scope": wanted.scope}, by=by, tool=tool)

        def change(tx: Transaction) -> Freeze:
            found = _replaceable(tx.db, who, wanted)
            if found is None:
                raise NotFound(f"There is no freeze of {wanted}")
            freezes.lift(tx, found)
            tx.log.append(entry)
            return found

        return await self._store.write(change)


def _replaceable(db: Connection, who: Permissions, wanted: Freeze) -> Freeze | None:
    """The freeze with the same scope. Raises `NotAllowed` unless `who` may lift it."""
    beside = freezes.of(db, [wanted.tenant])
    found = next((each for each in beside if each.scope == wanted.scope), None)
    if found:
        who.require_may_lift(found)
    return found


def _scoped(
    who: Permissions,
    tenant: str | None,
    agent: str | None,
    tool: str | None,
    reason: str | None = None,
) -> Freeze:
    tenant = who.visible_tenant if tenant is None else tenant
    who.require("admin")
    who.require_tenant(tenant)
    # Every call reads every freeze, so one that could not be read back would stop them all.
    named = {"tenant": tenant, "agent": agent, "tool": tool}
    scope = {key: name and as_text(name) for key, name in named.items()}
    made = {"by": who.subject, "by_tenant": who.tenant, "at": clock.moment(clock.now())}
    return Freeze.model_validate(made | scope | {"reason": reason})
