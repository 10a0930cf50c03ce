"""Drawing a page, with the frame that every page shares."""

import asyncio
import re
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import Form, Request
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse, RedirectResponse, Response

from signoff.approvals.flags import flags
from signoff.approvals.refusals import name_of
from signoff.base.digests import digest, sha256
from signoff.base.text import counted, visible
from signoff.console import text, wording
from signoff.console.confirmations import confirmation
from signoff.console.history import is_opaque
from signoff.guard import Guard
from signoff.model.freezes import Freeze
from signoff.server.connections import keeps_accounts
from signoff.server.cookies import csrf_token
from signoff.server.identity import Identity
from signoff.server.replicas import disagreements, live_replicas
from signoff.server.service import local_path, service_of
from signoff_connectors.defaults import by_path

Field = Annotated[str, Form()]

_ASSETS = {
    "console.css": ("base.css", "parts.css", "pages.css", "differences.css"),
    "console.js": ("console.js", "forms.js", "rows.js"),
    "icon.svg": ("icon.svg",),
}


@dataclass(frozen=True)
class Asset:
    """A static file, and the hash that versions its URL."""

    content: str
    version: str


@cache
def assets() -> dict[str, Asset]:
    """Return the console's static files by name."""
    folder = files(__package__) / "static"
    joined = {
        name: "\n".join((folder / part).read_text(encoding="utf-8") for part in parts)
        for name, parts in _ASSETS.items()
    }
    return {name: Asset(content, sha256(content)[:12]) for name, content in joined.items()}


@dataclass(frozen=True)
class Frame:
    """What the guard's state adds to the top of every page."""

    counts: dict[str, int]
    freezes: list[Freeze]
    log_fault: str | None
    broken_files: list[str]
    disagreements: list[str]
    has_accounts: bool


async def _frame(guard: Guard, who: Identity) -> Frame:
    reviews, operates = who.is_reviewer, who.is_operator
    return Frame(
        counts=await guard.approvals.counts(tenant=who.tenant) if reviews else {},
        freezes=await guard.freezes.list(tenant=who.visible_tenant) if reviews else [],
        log_fault=guard.internals.log_fault if operates else None,
        broken_files=[file.name for file in guard.internals.broken_files] if operates else [],
        disagreements=disagreements(await live_replicas(guard)) if operates else [],
        has_accounts=keeps_accounts(guard),
    )


async def page(
    request: Request, who: Identity, template: str, status: int = 200, /, **values: Any
) -> HTMLResponse:
    """Render a page for someone who is signed in, inside the shared frame."""
    frame = await _frame(service_of(request).guard, who)
    shared = {"who": who, "frame": frame, "notice": confirmation(request.query_params)}
    return await bare_page(request, template, status, viewer=viewer_key(who), **shared | values)


def viewer_key(who: Identity) -> str:
    """Tells a page that was drawn for this person from one that was drawn for another."""
    return digest(who.tenant, who.subject)[:16]


async def bare_page(
    request: Request, template: str, status: int = 200, /, **values: Any
) -> HTMLResponse:
    """A page that needs neither a person nor the database."""
    shared = {
        "url": partial(address, request),
        "csrf": csrf_token(request),
        "path": request.scope["signoff.path"],
        "known_as": {},
        **dict.fromkeys(("who", "frame", "notice", "problem")),
    }

    def draw() -> HTMLResponse:
        return HTMLResponse(_templates().get_template(template).render(shared | values), status)

    return await asyncio.to_thread(draw)


def address(request: Request, path: str, /, **query: Any) -> str:
    """Return the URL of a page of the console.

    Parameters that are None or empty are left out, and a list repeats its parameter.
    """
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return local_path(request, path) + (f"?{urlencode(given, doseq=True)}" if given else "")


def go_to(request: Request, path: str, /, **query: Any) -> Response:
    """Send the browser on to one of the console's pages. The script goes there itself."""
    onward = address(request, path, **query)
    if "signoff-form" in request.headers:
        return Response(status_code=204, headers={"Location": onward})
    return RedirectResponse(onward, 303)


def _with_commands(message: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(text.block(message))))


def _made_visible(value: object) -> object:
    """Applied to all that a template prints, so that no page can forget hidden characters."""
    if value is None:
        return ""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_made_visible,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "inline": text.inline,
        "block": text.block,
        "with_part": text.with_part,
        "numbered": text.numbered,
        "naming": text.naming,
        "opening": text.opening,
        "shorten": text.shorten,
        "value_text": text.value_text,
        "in_full": text.in_full,
        "by_path": by_path,
        "glance": text.glance,
        "visible": visible,
        "flags": flags,
        "name_of": name_of,
        "is_opaque": is_opaque,
        # For a field's value, which must come back as it was sent.
        "as_typed": escape,
        "with_commands": _with_commands,
        "number": "{:,}".format,
        "counted": counted,
        "ago": wording.ago,
        "time_left": wording.time_left,
        "seconds_until": wording.seconds_until,
        "length_of": wording.length_of,
        "utc": wording.utc,
        "call_status": wording.call_status,
        "event_status": wording.event_status,
        "deciders": wording.deciders,
    }
    environment.globals["assets"] = assets()
    return environment
