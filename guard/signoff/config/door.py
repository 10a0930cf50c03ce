"""The `door` section of guard.json."""

import re
from datetime import timedelta
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, PlainSerializer, PlainValidator

from signoff.config.auth import ClaimSettings, OidcSettings, provider_url
from signoff_connectors.contract import Model
from signoff_connectors.durations import format_duration, parse_duration
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import expand_env
from signoff_connectors.mcp.settings import Scope

_DOMAINS = {
    "Okta": (".okta.com", ".oktapreview.com", ".okta-emea.com", ".okta-gov.com"),
    "Entra": (
        *(".microsoftonline.com", ".microsoftonline.us", ".microsoftonline.cn"),
        *(".sts.windows.net", ".ciamlogin.com"),
    ),
}
_RIGHT_CLAIMS = (
    'With Okta, use "sub" at sign-in and "uid" at the door; with Entra, "oid" in both;'
    ' with Auth0 or Keycloak, "sub" in both'
)
_NOT_SUB = (
    'cannot be "sub", in which {} gives a person different names at sign-in and at the door.'
    f" They could approve their own calls. {_RIGHT_CLAIMS}"
)
_IDS = {"sub", "uid", "oid"}
_CLIENT_ID = re.compile(r"(?:api://)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:/.*)?", re.I)


def _parse_hold(value: object) -> timedelta:
    return timedelta(0) if value in (0, "0", "0s", timedelta(0)) else parse_duration(value)


WaitTime = Annotated[
    timedelta,
    PlainValidator(_parse_hold, json_schema_input_type=str | float),
    PlainSerializer(format_duration, return_type=str),
]


class OAuthSettings(ClaimSettings):
    """The provider whose access tokens the door accepts."""

    issuer: str
    audience: str | None = None
    """The default is `auth.url` with /mcp."""
    jwks_url: str | None = None
    """The default is the one in the issuer's metadata."""
    scopes: list[Scope] = Field(default_factory=list)
    """A token needs all of them."""

    def issuer_url(self) -> str:
        """Return the issuer with its variables filled in. Raises `ConfigError`."""
        return provider_url(self.issuer, "door.oauth.issuer")

    def audiences(self, service_url: str | None, sign_in: OidcSettings | None) -> list[str]:
        """What a token's `aud` may be. Raises `ConfigError` if no token could have it."""
        # Not from the Host header, with which a caller would choose the audience that it needs.
        audience = self.audience or (service_url and f"{service_url}/mcp")
        if not audience:
            raise ConfigError('guard.json: door.oauth needs auth.url, or its own "audience"')
        audience, issuer = (
            expand_env(audience, "guard.json: door.oauth.audience"),
            self.issuer_url(),
        )
        if _provider(issuer) != "Entra" or not issuer.rstrip("/").endswith("/v2.0"):
            return [audience]
        # Entra's v2 tokens name the application by its client id, whichever URI was asked for.
        named = [audience, *self.scopes]
        if sign_in and not self.audience and self.shares_provider(sign_in):
            named.append(expand_env(sign_in.client_id, "guard.json: auth.oidc.clientId"))
        for name in named:
            if found := _CLIENT_ID.fullmatch(name):
                return [audience, found[1].lower()]
        raise ConfigError(
            "guard.json: set door.oauth.audience to the application's client id, which is what"
            " Entra's v2 tokens hold"
        )

    def scopes_to_ask_for(self, service_url: str | None) -> list[str]:
        """Entra takes a bare scope for one of Microsoft Graph's, so it gets the app's URI."""
        if _provider(self.issuer_url()) != "Entra":
            return self.scopes
        audience = expand_env(self.audience or "", "guard.json: door.oauth.audience")
        uri = f"{service_url}/mcp" if service_url and "://" not in audience else audience
        return [scope if "://" in scope else f"{uri.rstrip('/')}/{scope}" for scope in self.scopes]

    def shares_provider(self, sign_in: OidcSettings) -> bool:
        """By host, since Okta has one issuer for sign-in and others for access tokens."""
        return urlsplit(self.issuer_url()).netloc == urlsplit(sign_in.issuer_url()).netloc

    def naming_people_as(self, sign_in: OidcSettings | None) -> Self:
        """Under a second name, a person could approve their own calls or leave their tenant.

        Raises `ConfigError` unless the claims can give a person one subject in both places.
        """
        if sign_in is None:
            return self
        if "subject_claim" not in self.model_fields_set:
            raise ConfigError(
                "guard.json: door.oauth needs subjectClaim, the claim of an access token that holds"
                f' what "{sign_in.subject_claim}" holds at sign-in. {_RIGHT_CLAIMS}'
            )
        door = _provider(self.issuer_url())
        if door and self.subject_claim == "sub":
            raise ConfigError(f"guard.json: door.oauth.subjectClaim {_NOT_SUB.format(door)}")
        if _provider(sign_in.issuer_url()) == "Entra" and sign_in.subject_claim == "sub":
            raise ConfigError(f"guard.json: auth.oidc.subjectClaim {_NOT_SUB.format('Entra')}")
        both = {self.subject_claim, sign_in.subject_claim}
        if "email" in both and both & _IDS and self.shares_provider(sign_in):
            raise ConfigError(
                f'guard.json: subjectClaim is "{sign_in.subject_claim}" at sign-in and'
                f' "{self.subject_claim}" at the door, so a person would have an id in one and an'
                f" address in the other. They could approve their own calls. {_RIGHT_CLAIMS}"
            )
        if "tenant_claim" in self.model_fields_set:
            return self
        return self.model_copy(update={"tenant_claim": sign_in.tenant_claim})


def _provider(issuer: str) -> str | None:
    host = f".{urlsplit(issuer).hostname}"
    return next((name for name, domains in _DOMAINS.items() if host.endswith(domains)), None)


class DoorSettings(Model):
    """The `door` key of guard.json."""

    hold: WaitTime = timedelta(seconds=45)
    """How long a parked call waits for its decision. Many clients give up after a minute."""
    max_tool_name: int = Field(default=50, ge=24, le=64)
    """Longer names are shortened. Claude Code's `mcp__signoff__` takes the rest of 64."""
    oauth: OAuthSettings | None = None
