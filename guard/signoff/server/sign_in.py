"""The routes that set and clear the session's cookie. The console draws the page at `/sign-in`.

That page is given `next`, `error` (a key of `ERRORS`) and, from a one-time link, `code`. Opening
a link spends nothing, so a preview cannot burn it: the page posts the code.
"""

import re
from typing import Annotated
from urllib.parse import unquote, urlencode

from fastapi import APIRouter, Depends, Form, Request
from starlette.responses import RedirectResponse, Response

from signoff.decision.permissions import is_agents_credential
from signoff.server import cookies
from signoff.server.access import address_of, record_failure
from signoff.server.identity import Identity
from signoff.server.service import local_path, service_of

router = APIRouter(include_in_schema=False)

ERRORS = {
    "token": "That token is not valid. It may have expired or been revoked.",
    "agent": "That token is for an agent. Sign in with one that does not have the role caller.",
    "link": "That link has been used or has expired. `signoff token link` makes another.",
    "oidc": "Signing in with your provider did not succeed. Try again.",
    "claims": "Your provider did not send your name or tenant. The service's log says which claim.",
    "email": "Your provider does not say that your e-mail address is verified. Verify it, or ask"
    " your admin to have the provider send `email_verified`.",
    "groups": "You are in too many groups for your provider to send them. Ask your admin to have it"
    " send only the groups assigned to this application, or to use app roles.",
    "provider": "Your sign-in provider cannot be reached. Try again later.",
}

Field = Annotated[str, Form()]
_FROM_OUR_PAGE = [Depends(cookies.check_csrf)]
_LOCAL = re.compile(r"/(?![/\\])[^\x00-\x1f\x7f\\\ud800-\udfff]{0,2000}")


def safe_next(request: Request, wanted: str | None) -> str:
    """`wanted` if it is a path inside this app, and otherwise the app's first page."""
    home = local_path(request)
    if not wanted or not _LOCAL.fullmatch(wanted) or not wanted.startswith(home):
        return home
    return home if ".." in unquote(wanted.partition("?")[0]).split("/") else wanted


@router.post("/sign-in", dependencies=_FROM_OUR_PAGE)
async def with_token(request: Request, token: Field = "", next: Field = "") -> Response:
    """Begin a session with a person's token. An agent's is refused."""
    found = await service_of(request).tokens.find(token.strip())
    if found is None or found.state != "live":
        await record_failure(request, "token", found.state if found else "unknown", found)
        return back_to_sign_in(request, "token", next)
    who = found.identity(in_session=True)
    if is_agents_credential(who.principal, is_token=True):
        await record_failure(request, "token", "agent", found)
        return back_to_sign_in(request, "agent", next)
    return await begin_session(request, who, next)


@router.post("/sign-in/link", dependencies=_FROM_OUR_PAGE)
async def with_link(request: Request, code: Field = "", next: Field = "") -> Response:
    """Begin a session with the code of a one-time link."""
    if who := await service_of(request).sessions.redeem(code):
        return await begin_session(request, who, next)
    await record_failure(request, "link", "unknown")
    return back_to_sign_in(request, "link", next)


@router.post("/sign-out", dependencies=_FROM_OUR_PAGE)
async def sign_out(request: Request) -> Response:
    """End the session, and go to the sign-in page."""
    await _end_session(request)
    response = RedirectResponse(local_path(request, "/sign-in"), 303)
    cookies.clear_cookie(request, response, cookies.SESSION)
    return response


async def begin_session(
    request: Request, who: Identity, next: str, groups: tuple[str, ...] = ()
) -> Response:
    """Replace any session with a new one, and redirect to `next` if that is a local path."""
    service = service_of(request)
    lasts = service.settings.session_expiry
    await _end_session(request)
    secret = await service.sessions.begin(who, lasts, address_of(request), groups)
    response = RedirectResponse(safe_next(request, next), 303)
    cookies.set_cookie(request, response, cookies.SESSION, secret, lasts)
    return response


def back_to_sign_in(request: Request, error: str, next: str) -> Response:
    """Redirect to the sign-in page, which shows the message for `error`."""
    query = urlencode({"error": error, "next": safe_next(request, next)})
    return RedirectResponse(local_path(request, f"/sign-in?{query}"), 303)


async def _end_session(request: Request) -> None:
    sessions, secret = service_of(request).sessions, request.cookies.get(cookies.SESSION)
    if secret and await sessions.find(secret):
        await sessions.sign_out(secret)
