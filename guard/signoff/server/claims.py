"""From an identity provider's claims to a principal, at sign-in and at the door."""

import re
from collections.abc import Mapping
from typing import Any

from signoff.base.text import name_fault
from signoff.config.auth import ClaimSettings
from signoff.config.project import Project
from signoff.config.rule_files import read_policy
from signoff.config.settings import Settings
from signoff.decision.permissions import ROLES
from signoff_connectors.contract import Principal
from signoff_connectors.errors import ConfigError, NotAllowed
from signoff_connectors.files import suggestion
from signoff_connectors.outputs import as_text

Claims = Mapping[str, Any]

# Entra sends no `email_verified`. Its optional `xms_edov` says that the domain's owner is verified.
_PROOFS_OF_EMAIL = ("email_verified", "xms_edov")
_ROLE = re.compile(r'\bRole\s*::\s*"([^"]*)"')


class UnusableClaims(NotAllowed):
    """The provider's claims make no principal. `cause` is one word for the log and the page."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def principal_from(claims: Claims, settings: ClaimSettings) -> Principal:
    """Return the principal that a token's claims describe. Raises `UnusableClaims`."""
    subject = _name(claims, settings.subject_claim)
    if settings.subject_claim == "email" and not has_verified_email(claims):
        raise UnusableClaims("email", "The provider does not say that it has verified this address")
    display = claims.get("name") or claims.get("email")
    return Principal(
        subject=subject,
        # Never the default tenant for want of a claim: that tenant sees the whole log.
        tenant=_name(claims, settings.tenant_claim) if settings.tenant_claim else "",
        display=as_text(display[:256]) if isinstance(display, str) else None,
        roles=settings.roles_for(groups_in(claims, settings)),
    )


def has_verified_email(claims: Claims) -> bool:
    """A provider that does not say may have let the person type in anyone's address."""
    said = [claims[name] for name in _PROOFS_OF_EMAIL if name in claims]
    return bool(said) and all(each in (True, "true", "1") for each in said)


def groups_in(claims: Claims, settings: ClaimSettings) -> list[str]:
    """The values of the roles claim. Raises `UnusableClaims` if the provider left them out."""
    name, found = settings.roles_claim, claim(claims, settings.roles_claim)
    is_elsewhere = claim(claims, f"_claim_names.{name}") or (
        name == "groups" and claims.get("hasgroups")
    )
    if found is None and is_elsewhere:
        raise UnusableClaims(
            "groups",
            f'The provider left out "{name}", as Entra does for someone in over 200 groups.'
            " Have it send only the groups assigned to the application, or use app roles",
        )
    values = found if isinstance(found, list) else [found]
    return [value for value in values if isinstance(value, str) and not name_fault(value)]


def claim(claims: Claims, name: str) -> Any:
    """Look a claim up by its whole name, which may be a URL, or else by a dotted path."""
    if name in claims:
        return claims[name]
    first, _, rest = name.partition(".")
    return claim(claims[first], rest) if isinstance(claims.get(first), Mapping) else None


def _name(claims: Claims, wanted: str) -> str:
    name = claim(claims, wanted)
    if not isinstance(name, str) or not name or name_fault(name):
        raise UnusableClaims("claims", f'The provider sent no usable claim "{wanted}"')
    return name


def check_mapped_roles(project: Project, settings: Settings) -> None:
    """Raise `ConfigError` if a mapping gives a role that neither signoff nor the policy knows."""
    try:
        policy = read_policy(project.policy_file).text if project.policy_file.exists() else ""
    except ConfigError:
        return  # Opening the guard reports a broken policy.
    known = {*ROLES, *_ROLE.findall(policy)}
    for key, mapped in (("auth.oidc", settings.auth.oidc), ("door.oauth", settings.door.oauth)):
        for group, roles in (mapped.roles or {}).items() if mapped else ():
            for role in (role for role in roles if role not in known):
                advice = f"{suggestion(role, known)} The roles are {', '.join(sorted(known))}"
                raise ConfigError(
                    f'guard.json: {key}.roles gives "{group}" the role "{role}",'
                    f" which neither signoff nor the policy knows.{advice}"
                )
