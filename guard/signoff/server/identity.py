"""Who a request comes from, and whom it calls for. The rules are in `decision.permissions`."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from signoff.decision.permissions import HUMAN, SERVICE_DOOR, Permissions, powers_of, require_has
from signoff.model.approvals import Via
from signoff.server.wire import OnBehalfOf
from signoff_connectors.contract import Principal, RunContext
from signoff_connectors.errors import SignoffError

SignIn = Literal["token", "oidc", "link", "host", "oauth"]


class NotSignedIn(SignoffError):
    """The request has no credential that is valid now."""


@dataclass(frozen=True, kw_only=True)
class Identity(Permissions):
    """A credential that is valid now."""

    sign_in: SignIn
    token_id: str | None = None
    in_session: bool = False

    @classmethod
    def of(
        cls, principal: Principal, sign_in: SignIn, *, in_session: bool = False, **token: Any
    ) -> Self:
        """Someone who has signed in. `token` has what a token adds."""
        powers = powers_of(principal, is_token=sign_in == "token", in_session=in_session)
        if "admin" in powers:
            roles = list(dict.fromkeys([*principal.roles, *HUMAN]))
            principal = principal.model_copy(update={"roles": roles})
        return cls(principal, powers, sign_in=sign_in, in_session=in_session, **token)

    def via(self, channel: str) -> Via:
        """How a decision of this person's is recorded. The channel is `api` or `console`."""
        return Via(sign_in=self.sign_in, channel=channel)

    def acting_for(self, person: OnBehalfOf | None) -> Principal:
        """The principal of a call for `person`.

        Raises `NotAllowed` if they state anything that policy would not see.
        """
        if person is None:
            return self.principal
        tenant = self.queue_of(person.tenant) or self.tenant
        principal = self.principal
        if (person.subject, tenant) != (self.subject, self.tenant):
            self.require_may_act_for_others()
            named = {"subject": person.subject, "tenant": tenant, "display": person.display}
            principal = principal.model_copy(update=named | {"kind": "user"})
        if self.states_roles:
            held = {"roles": person.roles, "attributes": person.attributes}
            return principal.model_copy(update=held | {"kind": person.kind or principal.kind})
        require_has(principal, person.kind, person.roles, person.attributes)
        return principal

    def context(
        self, venue: Literal["api", "mcp"], person: OnBehalfOf | None = None, **stated: Any
    ) -> RunContext:
        """The context of a call. `stated` holds the fields of it that a caller may choose."""
        principal = self.acting_for(person)
        if stated.get("grant"):
            self.require_may_name_grant()
        if self.agent:
            stated["agent"] = self.agent
        if venue == "mcp":
            stated["metadata"] = stated.get("metadata", {}) | SERVICE_DOOR
        is_own = (principal.subject, principal.tenant) == (self.subject, self.tenant)
        actor = None if is_own else self.subject
        return RunContext(principal=principal, venue=venue, actor=actor, **stated)
