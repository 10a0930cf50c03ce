"""Who may do what. Every way in asks here.

1. An agent has no person's powers, whatever roles it carries for policy to see. Nor has a token
   with the role `caller`, which is in an agent's hands.
2. An admin has every person's power. `caller` is not one, and a browser's session never has it.
3. Policy says who may approve and deny a call, but never an agent or the call's own actor. Whoever
   may do that, or an admin, may settle it.
4. A call is cancelled by whoever made it or an admin. A grant is revoked by its holder, its giver
   or an approver.
5. The default tenant is the operator: it reads the whole log, freezes anywhere, and alone does what
   concerns every tenant. Anyone else acts within their own tenant, and lifts none of the
   operator's freezes.
6. An outside account is used only for the principal who connected it. The one of plain
   `signoff login` makes only the calls of this machine's own agents, and none for the service.
7. Powers come from the credential alone. What a backend states of a user is for policy to see. One
   that calls in any tenant reaches there only the calls that it made.
8. Only an admin has a call explained as someone else, since preparing it may read their data.
9. A call is for the credential's own subject, with its roles, in its tenant. Each of those, and the
   agent's name, changes only if its token was made to allow that.
10. Only the default tenant is shown files on the guard's machine, and only its auditors the
    arguments of other tenants' calls.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from signoff.base.text import name_fault
from signoff.model.approvals import Grant
from signoff.model.freezes import Freeze
from signoff_connectors.contract import Json, Principal, RunContext
from signoff_connectors.errors import NotAllowed, SignoffError

Role = Literal["caller", "approver", "auditor", "admin"]

HUMAN: tuple[Role, ...] = ("approver", "auditor", "admin")
ROLES: tuple[Role, ...] = ("caller", *HUMAN)
SERVICE_DOOR = {"door": "service"}
"""In the metadata of a call that came through the service's /mcp."""
HOOKED_DOOR = {"door": "hooked"}
"""In the metadata of a local door's call that a hook has put under the system's user."""

_LOCAL_AGENTS = (("cli", "agent"), ("mcp", "agent:mcp"))


def came_through_service(ctx: RunContext) -> bool:
    """A door on stdio shares the venue `mcp`, but runs its own calls."""
    through_door = ctx.venue == "mcp" and SERVICE_DOOR.items() <= ctx.metadata.items()
    return ctx.venue == "api" or through_door


def is_local_agent(ctx: RunContext) -> bool:
    """Whether this is `signoff call` or `signoff door`, and neither was told whom it is for."""
    who = ctx.principal
    is_hooked = ctx.venue == "mcp" and HOOKED_DOOR.items() <= ctx.metadata.items()
    is_default = not who.tenant and (is_hooked or (ctx.venue, who.subject) in _LOCAL_AGENTS)
    return is_default and not came_through_service(ctx)


def is_agents_credential(who: Principal, *, is_token: bool) -> bool:
    """Whether a credential is in an agent's hands, and so holds no person's powers."""
    return who.kind == "agent" or (is_token and "caller" in who.roles)


def powers_of(
    who: Principal, *, is_token: bool = False, in_session: bool = False
) -> frozenset[str]:
    """The roles that a credential may use, which can be fewer than it carries."""
    powers = set(who.roles).intersection(ROLES)
    if is_agents_credential(who, is_token=is_token):
        powers.difference_update(HUMAN)
    if in_session:
        powers.discard("caller")
    return frozenset(powers.union(HUMAN) if "admin" in powers else powers)


def bar_to_voting(voter: Principal, actor: str | None) -> str | None:
    """Why someone may not decide a call whatever policy says, if they may not."""
    if voter.kind == "agent":
        return "An agent cannot decide calls."
    if voter.subject == actor:
        return "Nobody decides a call that they made for someone else."
    return None


def require_has(who: Principal, kind: str | None, roles: Sequence[str], attributes: Json) -> None:
    """Raise `NotAllowed` if a token that does not state roles claims any of these without it."""
    lacks = [f'the role "{role}"' for role in roles if role not in who.roles]
    if kind not in (None, who.kind):
        lacks.append(f'the kind "{kind}"')
    for name, value in attributes.items():
        if name not in who.attributes or who.attributes[name] != value:
            lacks.append(f'the attribute "{name[:80]}" with that value')
    if lacks:
        raise NotAllowed(
            f"The call's principal has {lacks[0]}, and this token does not. Policy sees only what"
            " the token has, so use one that has it, or one made with --state-roles"
        )


@dataclass(frozen=True)
class Permissions:
    """What one principal may do. The `require` methods raise `NotAllowed`."""

    principal: Principal
    powers: frozenset[str]
    acts_for_others: bool = False
    states_roles: bool = False
    """They say which roles and attributes each of those others has."""
    any_tenant: bool = False
    """Those others may be in any tenant."""
    agent: str | None = None
    """When set, the only agent name under which they call."""

    @classmethod
    def of_host(cls, by: Principal) -> Self:
        """For the `by` that a host's code passes. Raises `SignoffError` if it cannot be logged."""
        if not isinstance(by, Principal):
            raise SignoffError('Say who acts as by=Principal(subject="…", roles=["approver"])')
        if fault := name_fault(by.subject) if by.subject else "is empty":
            raise SignoffError(f"The subject of whoever acts {fault}")
        try:
            by.model_dump_json()
        except ValueError as error:
            raise SignoffError(f"The principal {by.subject} is not JSON text: {error}") from None
        return cls(by, powers_of(by), acts_for_others=True)

    @property
    def subject(self) -> str:
        """The principal's subject."""
        return self.principal.subject

    @property
    def tenant(self) -> str:
        """The principal's tenant."""
        return self.principal.tenant

    @property
    def visible_tenant(self) -> str | None:
        """The tenant whose log, freezes and tokens they may see. None means every tenant."""
        return self.tenant or None

    @property
    def readable_tenant(self) -> str | None:
        """The tenant whose calls' arguments a reviewer may read. None means every tenant."""
        return self.visible_tenant if self.holds("auditor") else self.tenant

    @property
    def may_see_local_files(self) -> bool:
        """Whether they may be shown a file on the guard's machine, which no tenant owns."""
        return not self.tenant

    @property
    def is_reviewer(self) -> bool:
        """Whether they see all of their tenant's calls."""
        return self.holds("approver", "auditor")

    @property
    def is_operator(self) -> bool:
        """Whether they see the policy, the pins and the replicas, which all tenants share."""
        return self.is_reviewer and not self.tenant

    def holds(self, *roles: Role) -> bool:
        """Whether they may use any of these roles."""
        return not self.powers.isdisjoint(roles)

    def made(self, ctx: RunContext) -> bool:
        """Whether a call is their own, or one that they made for someone."""
        for_another = self.acts_for_others and ctx.actor == self.subject
        if ctx.principal.tenant != self.tenant:
            return for_another and self.any_tenant
        return for_another or ctx.principal.subject == self.subject

    def queue_of(self, tenant: str | None) -> str | None:
        """The tenant whose queue they read when they ask for this one. None means every tenant."""
        if self.any_tenant:
            return tenant
        if tenant not in (None, self.tenant):
            raise NotAllowed(
                f'The request names the tenant "{tenant}", and this token does not belong to it.'
                " Reaching another takes one made with --any-tenant"
            )
        return self.tenant

    def may_see(self, ctx: RunContext) -> bool:
        """Whether they may read a call in their tenant's queue."""
        return self.is_reviewer or self.made(ctx)

    def may_cancel(self, ctx: RunContext) -> bool:
        """Whether they may withdraw a call in their tenant's queue."""
        return self.made(ctx) or self.holds("admin")

    def may_settle_any(self, ctx: RunContext) -> bool:
        """Whether they may settle a call without policy's word, so that somebody always can."""
        return self.holds("admin") and not bar_to_voting(self.principal, ctx.actor)

    def may_lift(self, freeze: Freeze) -> bool:
        """Whether they may lift or replace a freeze that they could have made."""
        return self.tenant in ("", freeze.by_tenant)

    def require(self, *roles: Role) -> None:
        """Require the use of one of these roles."""
        if self.holds(*roles):
            return
        if "caller" not in roles and {*roles, "admin"}.intersection(self.principal.roles):
            raise NotAllowed(
                "This is an agent's credential, which has no person's powers whatever its roles."
                " Use a person's, without the role caller"
            )
        raise NotAllowed(f"This needs the role {' or '.join(roles)}")

    def require_person(self) -> None:
        """For `guard.audit`, where the host vouches for anyone but an agent."""
        if self.principal.kind == "agent":
            raise NotAllowed("An agent cannot export, erase or administer the log")

    def require_tenant(self, tenant: str | None) -> None:
        """Require a say over this tenant. None stands for what concerns every tenant."""
        if self.tenant and tenant is None:
            raise NotAllowed("This concerns every tenant, so it is for the default tenant only")
        if self.tenant and tenant != self.tenant:
            raise NotAllowed("You can act only within your own tenant")

    def require_may_act_for_others(self) -> None:
        """Require the right to make a call for another principal."""
        if not self.acts_for_others:
            raise NotAllowed(
                f"This credential is {self.subject}'s and cannot act for anyone else."
                " That takes a token made with --act-for-others"
            )

    def require_may_name_grant(self) -> None:
        """Require the right to set `RunContext.grant`."""
        if not self.acts_for_others:
            raise NotAllowed("Only a token that acts for others may name a grant")

    def require_may_call_as(self, agent: str) -> None:
        """Require the right to call under this agent's name."""
        if self.agent not in (None, agent):
            raise NotAllowed(f"This token is for the agent {self.agent}")

    def require_may_cancel(self, ctx: RunContext) -> None:
        """Require `may_cancel`."""
        if not self.may_cancel(ctx):
            raise NotAllowed("Only whoever made a call, or an admin, may cancel it")

    def require_may_revoke(self, grant: Grant) -> None:
        """Revoking only takes power away, so any approver may, and so may the grant's holder."""
        if self.subject not in (grant.subject, grant.granted_by.subject):
            self.require("approver")

    def require_may_lift(self, freeze: Freeze) -> None:
        """Require `may_lift`."""
        if not self.may_lift(freeze):
            raise NotAllowed("This freeze was made by the operator, who alone can lift it")

    def require_may_explain_as_another(self) -> None:
        """Require the right to have a call explained for another principal."""
        if not self.holds("admin"):
            raise NotAllowed("Only an admin may explain a call as someone else")
