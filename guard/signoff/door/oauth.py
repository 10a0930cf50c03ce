"""Checking an OAuth access token: its signature, issuer, audience and expiry."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2
from joserfc import errors, jwt
from joserfc.jwk import KeySet

from signoff.config.auth import OidcSettings, provider_url
from signoff.config.door import OAuthSettings
from signoff.server.claims import UnusableClaims, claim, principal_from
from signoff.server.identity import Identity
from signoff.server.oidc import SIGNATURES
from signoff.server.wire import Unavailable
from signoff_connectors.contract import Principal
from signoff_connectors.errors import ConfigError, SignoffError
from signoff_connectors.logs import get_logger

log = get_logger(__name__)

REFETCH_SECONDS = 10
"""The least time between two fetches of the keys, however many tokens name an unknown one."""
FRESH_SECONDS = 300
TRUSTED_SECONDS = 3600
"""How long keys stay in use while their provider cannot be reached."""

_CLIENT_CLAIMS = ("client_id", "azp", "cid", "appid")
_CLOCK_SKEW = 30
_CAUSES = {"iss": "issuer", "aud": "audience", "exp": "expired"}


class InvalidToken(SignoffError):
    """An OAuth token was refused. The text is one word for the cause, and never quotes it."""


@dataclass(frozen=True)
class Bearer:
    """The holder of a valid access token, and whether that has the scopes which the door needs."""

    identity: Identity
    has_scopes: bool


class Verifier:
    """Checks access tokens against the configured provider's keys."""

    def __init__(
        self, settings: OAuthSettings, service_url: str | None, sign_in: OidcSettings | None
    ) -> None:
        self.issuer = settings.issuer_url()
        self._settings, self._sign_in = settings.naming_people_as(sign_in), sign_in
        self._audiences = settings.audiences(service_url, sign_in)
        self.scopes = settings.scopes_to_ask_for(service_url)
        keys_url = settings.jwks_url and provider_url(settings.jwks_url, "door.oauth.jwksUrl")
        self._keys = _Keys(self.issuer, keys_url)

    async def exact_issuer(self) -> str:
        """As the provider spells it. Auth0's ends in a slash, and clients compare every letter."""
        if not (self._keys.exact_issuer or self._settings.jwks_url):
            with suppress(Unavailable):
                await self._keys.get(FRESH_SECONDS)
        return self._keys.exact_issuer or self.issuer

    async def verify(self, token: str) -> Bearer:
        """Return the token's holder. Raises `InvalidToken`, or `Unavailable` without keys."""
        claims = await self._signed_claims(token)
        try:
            self._check(claims)
            principal = self._principal(claims)
        except errors.ClaimError as error:
            raise InvalidToken(_CAUSES.get(error.claim, "claims")) from None
        except UnusableClaims as error:
            log.warning("token refused at the door", error=str(error))
            raise InvalidToken(error.cause) from None
        except TypeError:
            raise InvalidToken("claims") from None
        names = map(claims.get, _CLIENT_CLAIMS)
        client = next((name for name in names if name and isinstance(name, str)), None)
        # Where one application serves both, an ID token has the door's audience, but no client.
        if client is None and _is_entra(claims):
            raise InvalidToken("type")
        # A program that acts for itself. Auth0 adds a suffix, and Entra gives it no scopes.
        is_own = claims.get("sub") in (client, f"{client}@clients")
        if is_own or (_is_entra(claims) and "scp" not in claims):
            principal = principal.model_copy(update={"kind": "agent"})
        # Its roles are for policy to see. Whatever they are, all that it can do is call.
        identity = Identity(principal, frozenset({"caller"}), agent=client, sign_in="oauth")
        return Bearer(identity, self._has_scopes(claims))

    def _has_scopes(self, claims: dict[str, Any]) -> bool:
        scopes = claims.get("scope") or claims.get("scp") or ""
        granted = [*map(str, scopes)] if isinstance(scopes, list) else str(scopes).split()
        # Asked for `<app URI>/tools`, Entra grants `tools`. The audience has named the app.
        endings = tuple(f"/{scope}" for scope in granted) if _is_entra(claims) else ()
        return all(scope in granted or scope.endswith(endings) for scope in self._settings.scopes)

    def _principal(self, claims: dict[str, Any]) -> Principal:
        # Under a domain of one's own, only the tokens tell whose they are.
        is_okta = "cid" in claims and claims.get("uid", claims.get("sub")) != claims.get("sub")
        settings, sign_in = self._settings, self._sign_in
        if sign_in and settings.subject_claim == "sub" and (is_okta or _is_entra(claims)):
            right = "uid" if is_okta else "oid"
            log.error(f'set door.oauth.subjectClaim to "{right}": "sub" differs at sign-in')
            raise InvalidToken("subject")
        if "cid" in claims and claims["cid"] == claims.get("sub"):
            # Okta gives a program that acts for itself no `uid`.
            return principal_from({"uid": claims["sub"]} | claims, settings)
        principal = principal_from(claims, settings)
        if sign_in and settings.shares_provider(sign_in):
            same = "uid" if is_okta and sign_in.subject_claim == "sub" else sign_in.subject_claim
            if claim(claims, same) not in (None, principal.subject):
                log.error(
                    f'this token\'s "{same}" and "{settings.subject_claim}" differ. Give auth.oidc'
                    " and door.oauth a subjectClaim that holds the same name in both"
                )
                raise InvalidToken("subject")
        return principal

    def _check(self, claims: dict[str, Any]) -> None:
        # An issuer's closing slash is easily lost in a settings file.
        issuer = self.issuer.rstrip("/")
        jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW,
            iss={"essential": True, "values": [issuer, f"{issuer}/"]},
            aud={"essential": True, "values": self._audiences},
            exp={"essential": True},
        ).validate(claims)
        # The leeway is for a provider whose clock is ahead. It must not lengthen a token's life.
        if not claims["exp"] > time.time():
            raise errors.ExpiredTokenError("exp")

    async def _signed_claims(self, token: str) -> dict[str, Any]:
        try:
            try:
                return self._decode(token, await self._keys.get(FRESH_SECONDS))
            except errors.InvalidKeyIdError:
                return self._decode(token, await self._keys.get(0))
        except errors.UnsupportedAlgorithmError:
            raise InvalidToken("algorithm") from None
        except (errors.JoseError, ValueError, TypeError, RecursionError):
            raise InvalidToken("signature") from None

    def _decode(self, token: str, keys: KeySet) -> dict[str, Any]:
        return jwt.decode(token, keys, registry=SIGNATURES).claims


def _is_entra(claims: dict[str, Any]) -> bool:
    return {"oid", "tid", "uti"} <= claims.keys()


class _Keys:
    """The provider's published keys."""

    def __init__(self, issuer: str, url: str | None) -> None:
        self._issuer, self._url = issuer.rstrip("/"), url
        self.exact_issuer: str | None = None
        self._keys: KeySet | None = None
        self._fetched_at = self._tried_at = -math.inf
        self._fetch: asyncio.Task[None] | None = None

    async def get(self, max_age: float) -> KeySet:
        now = time.monotonic()
        if now - self._fetched_at > max_age:
            if not self._fetch and now - self._tried_at > REFETCH_SECONDS:
                self._fetch = asyncio.create_task(self._refresh())
            if self._fetch:
                await asyncio.shield(self._fetch)
        if self._keys is None or now - self._fetched_at > TRUSTED_SECONDS:
            raise Unavailable("The OAuth provider's keys cannot be fetched. Try again later")
        return self._keys

    async def _refresh(self) -> None:
        try:
            async with asyncio.timeout(10), httpx2.AsyncClient() as http:
                reply = await http.get(self._url or await self._discover(http))
            self._keys = KeySet.import_key_set(reply.raise_for_status().json())
            self._fetched_at = time.monotonic()
        except Exception as error:  # Whatever the provider sent, the keys in hand stay.
            log.warning("could not fetch the OAuth provider's keys", error=repr(error))
        finally:
            self._fetch, self._tried_at = None, time.monotonic()

    async def _discover(self, http: httpx2.AsyncClient) -> str:
        parts = urlsplit(self._issuer)
        for url in (
            f"{parts.scheme}://{parts.netloc}/.well-known/oauth-authorization-server{parts.path}",
            f"{self._issuer}/.well-known/openid-configuration",
        ):
            reply = await http.get(url)
            if reply.is_success and "json" in reply.headers.get("content-type", ""):
                metadata = reply.json()
                if metadata["issuer"].rstrip("/") != self._issuer:
                    raise ConfigError(f"The provider calls itself {metadata['issuer']}")
                self.exact_issuer = metadata["issuer"]
                if "jwks_uri" in metadata:
                    return provider_url(metadata["jwks_uri"], "door.oauth.issuer's jwks_uri")
        raise ConfigError("Its metadata names no keys. Set door.oauth.jwksUrl in guard.json")
