"""Who may use /mcp, and how a client learns where to get a token (RFC 9728)."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from signoff.door.oauth import InvalidToken, Verifier
from signoff.server import cookies
from signoff.server.access import bearer_token, identify, record_failure
from signoff.server.identity import Identity
from signoff.server.service import Service, public_url
from signoff_connectors.errors import NotFound

PATH = "/mcp"
METADATA_PATH = "/.well-known/oauth-protected-resource"

_ADMITTED = "signoff.door.identity"


class Gate:
    """Signs in requests to /mcp. Nothing else reads OAuth tokens, so they open nothing else."""

    def __init__(self, service: Service) -> None:
        oauth = service.guard.settings.door.oauth
        self._verifier = Verifier(oauth, service.url, service.settings.oidc) if oauth else None
        self._scopes = self._verifier.scopes if self._verifier else []

    async def admit(self, request: Request) -> Identity:
        """Return who sent a request to /mcp. Raises unless the credential may make calls."""
        if _ADMITTED not in request.scope:
            cookies.check_origin(request)
            request.scope[_ADMITTED] = await self._identify(request)
        who: Identity = request.scope[_ADMITTED]
        return who

    async def metadata(self, request: Request) -> Response:
        """Serve the protected resource's metadata. Raises `NotFound` without OAuth settings."""
        if self._verifier is None:
            raise NotFound("This door takes no OAuth tokens. Add door.oauth to guard.json")
        document = {
            "resource": public_url(request, PATH),
            "resource_name": "signoff",
            "authorization_servers": [await self._verifier.exact_issuer()],
            "bearer_methods_supported": ["header"],
        }
        return JSONResponse(document | ({"scopes_supported": self._scopes} if self._scopes else {}))

    async def _identify(self, request: Request) -> Identity:
        token = bearer_token(request)
        if self._verifier and "." in token:
            return await self._holder(request, self._verifier, token)
        who = await identify(request)
        if who is None:
            advice = "Send a valid token as `Authorization: Bearer TOKEN`"
            raise self._refusal(request, 401, advice, "invalid_token" if token else None)
        who.require("caller")
        return who

    async def _holder(self, request: Request, verifier: Verifier, token: str) -> Identity:
        try:
            bearer = await verifier.verify(token)
        except InvalidToken as cause:
            await record_failure(request, "oauth", str(cause))
            detail = f"The token is not valid here ({cause})"
            raise self._refusal(request, 401, detail, "invalid_token") from None
        if not bearer.has_scopes:
            await record_failure(request, "oauth", "scope")
            detail = f"The token needs the scopes {', '.join(self._scopes)}"
            raise self._refusal(request, 403, detail, "insufficient_scope")
        return bearer.identity

    def _refusal(
        self, request: Request, status: int, detail: str, error: str | None
    ) -> HTTPException:
        fields = {"realm": "signoff", "error": error}
        if self._verifier:
            fields["resource_metadata"] = public_url(request, METADATA_PATH + PATH)
            fields["scope"] = " ".join(self._scopes)
        challenge = ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
        return HTTPException(status, detail, {"WWW-Authenticate": f"Bearer {challenge}"})
