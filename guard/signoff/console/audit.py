"""The log: filters, activity, each call's timeline, verification, exports and the report."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request
from starlette.responses import HTMLResponse, Response

from signoff.audit.trail import SignedHead
from signoff.console.chart import SERIES, chart
from signoff.console.history import known_as
from signoff.console.pages import go_to, page
from signoff.guard import Guard
from signoff.server.access import Auditor, LogAuditor, TheGuard
from signoff.server.api.parameters import Index
from signoff.server.downloads import export_response
from signoff.server.queries import FILTERS, AuditQuery, query_of
from signoff_audit.accounts import ROLES, ending_of, people_in
from signoff_audit.calls import is_same_for_events
from signoff_audit.errors import LogDamaged
from signoff_audit.exports import Format, Per
from signoff_audit.filters import CALL_OUTCOMES, CHOICES, DEFAULT_TENANT
from signoff_audit.queries import Query
from signoff_audit.times import moves
from signoff_connectors.errors import ConfigError

router = APIRouter(prefix="/audit")

PAGE = 50

_WORDS = {
    "roles": ROLES,
    "ending_of": ending_of,
    "people_in": people_in,
    "default_tenant": DEFAULT_TENANT,
    "choices": CHOICES,
    "call_outcomes": CALL_OUTCOMES,
}


@router.get("")
async def audit_page(
    request: Request, who: Auditor, guard: TheGuard, before: Index = None
) -> Response:
    """Show the newest matching calls, or events, with a chart of the calls."""
    sent = {name: list(filter(None, request.query_params.getlist(name))) for name in FILTERS}
    filters = {name: values for name, values in sent.items() if values}
    # Only events have a kind or an action, so a link that names one means them.
    default = "events" if filters.keys() & {"kind", "action"} else "calls"
    view = request.query_params.get("view") or default
    shown = {**_WORDS, "filters": filters, "view": view, "before": before}
    try:
        if view not in ("calls", "events"):
            raise ConfigError(f'There is no view "{view[:64]}". Use calls or events')
        query = query_of(request, who, ("before", "view", "done"))
        if fixed := _fixed_times(filters, query):
            return go_to(request, "/audit", **(filters | fixed), view=view, before=before)
        listed = await (_events if view == "events" else _calls)(guard, query, before)
    except ConfigError as mistake:
        return await page(request, who, "audit.html", 422, **shown, rows=None, problem=str(mistake))
    # The chart counts the events that end calls, which would be other calls than those listed.
    has_chart = view == "events" or is_same_for_events(query)
    return await page(
        request,
        who,
        "audit.html",
        **shown,
        **listed,
        known_as=await known_as(guard, listed["rows"]),
        chart=chart(await guard.audit.activity(query)) if has_chart else None,
        series=SERIES,
        head=await _signed_head(guard),
        failed_at=await guard.audit.failed_at(),
    )


def _fixed_times(filters: dict[str, list[str]], query: Query) -> dict[str, list[str]]:
    """What `7d` or `today` means now, so that the address shows others the same calls later."""
    return {
        name: [moment.isoformat().replace("+00:00", "Z")]
        for name, moment in (("start", query.start), ("end", query.end))
        if moment and moves(filters[name][-1])
    }


async def _calls(guard: Guard, query: Query, before: int | None) -> dict[str, Any]:
    calls = await guard.audit.calls(query, before=before, limit=PAGE + 1, newest_first=True)
    return {"rows": calls[:PAGE], "older": calls[PAGE - 1].cursor if calls[PAGE:] else None}


async def _events(guard: Guard, query: Query, before: int | None) -> dict[str, Any]:
    events = await guard.audit.events(
        query, before=before, limit=PAGE + 1, newest_first=True, marks=True
    )
    return {
        "rows": events[:PAGE],
        "older": events[PAGE - 1].index if events[PAGE:] else None,
        "total": await guard.audit.count(query),
    }


async def _signed_head(guard: Guard) -> SignedHead | None:
    """A log whose checkpoints are damaged is the one that an auditor most needs to open."""
    try:
        return await guard.audit.checkpoint()
    except LogDamaged:
        return None


@router.post("/verify")
async def verify(request: Request, who: LogAuditor, guard: TheGuard) -> Response:
    """Verify the log, and show the result."""
    return await page(request, who, "verification.html", result=await guard.audit.check())


@router.post("/export")
async def export(
    who: Auditor,
    query: AuditQuery,
    guard: TheGuard,
    format: Annotated[Format, Form()] = "bundle",
    payloads: Annotated[bool | None, Form()] = None,
    per: Annotated[Per, Form()] = "event",
) -> Response:
    """Download the matching events or calls."""
    return await export_response(guard, format, query, by=who.principal, payloads=payloads, per=per)


@router.post("/report")
async def report(who: LogAuditor, query: AuditQuery, guard: TheGuard) -> Response:
    """A download, because the report carries its own styles, which the console's CSP forbids."""
    made = await guard.audit.report(query, by=who.principal)
    saved_as = {"Content-Disposition": 'attachment; filename="audit-report.html"'}
    return HTMLResponse(made.html, headers=saved_as)


@router.get("/{reference}")
async def timeline(request: Request, who: Auditor, guard: TheGuard, reference: str) -> Response:
    """Show one call's events, from request to outcome."""
    story = await guard.audit.story(reference, tenant=who.visible_tenant)
    names = await known_as(guard, story.events)
    return await page(request, who, "timeline.html", story=story, known_as=names, **_WORDS)
