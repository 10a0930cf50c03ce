"""The inbox: the calls that wait, and the tools whose definitions have changed."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from starlette.responses import JSONResponse, Response

from signoff.console.history import pasts, was_just_done
from signoff.console.pages import Field, go_to, page, viewer_key
from signoff.guard import Guard
from signoff.model.approvals import Approval, ApprovalPage, State
from signoff.model.calls import OPEN
from signoff.model.tool import Grade
from signoff.server.access import Accepter, Operator, SignedIn, TheGuard
from signoff.server.api.approvals import get_approval, list_approvals
from signoff.server.cookies import CSRF_HEADER, csrf_token
from signoff.server.identity import Identity
from signoff.tools.pins import ToolChange
from signoff_audit.events import Event
from signoff_connectors.errors import NotFound

router = APIRouter()

ViewName = Literal["mine", "pending", "approved", "unknown", "history"]

PAGE = 25
_MOST_PAGES_SKIPPED = 4
_MOST_SHOWN = 100


@dataclass(frozen=True)
class Tab:
    """A tab of the inbox, and what it says when it is empty."""

    label: str
    state: State | Literal["all"]
    empty: str
    advice: str


VIEWS: dict[ViewName, Tab] = {
    "mine": Tab(
        "For you", "pending", "Nothing waits for you", "Calls that you may decide appear here."
    ),
    "pending": Tab(
        "All pending", "pending", "No call is waiting", "Calls that need a person appear here."
    ),
    "approved": Tab(
        "Approved",
        "approved",
        "No approved call is waiting to run",
        "A call stays here from its last approval until its agent, or the service, runs it.",
    ),
    "unknown": Tab(
        "Unknown outcomes",
        "unknown",
        "Every outcome is known",
        "A call that was cut off while it ran appears here, for a person to check.",
    ),
    "history": Tab(
        "History",
        "all",
        "No call has needed a person yet",
        "Each one that does, or that runs under a grant, is listed here.",
    ),
}


@dataclass
class InboxFilter:
    """Which calls a list holds, as its address says."""

    view: ViewName | None = None
    q: Annotated[str, Query(max_length=200)] = ""
    risk: Grade | Literal[""] = ""

    async def page(self, who: Identity, guard: Guard, after: str | None) -> ApprovalPage:
        """For you, this looks past the calls that you have approved and that wait for others."""
        view = self.view or "mine"
        for _ in range(_MOST_PAGES_SKIPPED):
            found = await list_approvals(
                who,
                guard,
                VIEWS[view].state,
                decidable=view == "mine",
                matching=self.q,
                risk=self.risk or None,
                after=after,
                limit=PAGE,
                newest_first=view == "history",
            )
            calls = [call for call in found.items if view != "mine" or not has_voted(call, who)]
            if calls or not found.items or not found.next:
                break
            after = found.next
        return ApprovalPage(items=calls, next=found.next)


Filtered = Annotated[InboxFilter, Depends()]


def has_approved(approval: Approval, who: Identity) -> bool:
    """Whether this person's own vote is on the call, and nothing has stopped it since."""
    cast = [vote.voter.subject for vote in approval.votes if not vote.grant_id]
    return who.subject in cast and approval.state in (*OPEN, "done")


def has_voted(approval: Approval, who: Identity) -> bool:
    """Whether this person has already voted for the call."""
    return any(vote.voter.subject == who.subject for vote in approval.votes)


def _views_for(who: Identity) -> dict[ViewName, Tab]:
    """The first is the one that the inbox opens on."""
    if not who.is_reviewer:
        return {"history": VIEWS["history"]}
    return {name: view for name, view in VIEWS.items() if name != "mine" or who.holds("approver")}


async def _changes(guard: Guard, who: Identity) -> list[ToolChange]:
    return await guard.pins.changes() if who.is_operator else []


@router.get("/")
async def inbox(
    request: Request,
    who: SignedIn,
    guard: TheGuard,
    listing: Filtered,
    after: str | None = None,
    shown: Annotated[list[str] | None, Query(max_length=_MOST_SHOWN)] = None,
) -> Response:
    """Show one page of the calls in a view, and what became of those `shown` that have left it."""
    views = _views_for(who)
    listing.view = listing.view if listing.view in views else next(iter(views))
    found, gone = await listing.page(who, guard, after), []
    for id in set(shown or ()).difference(call.id for call in found.items):
        with suppress(NotFound):
            gone.append((await get_approval(who, guard, id)).model_copy(update={"args": None}))
    told = found.items if listing.view == "history" else gone
    return await page(
        request,
        who,
        "inbox.html",
        views=views,
        view=listing.view,
        filters={"q": listing.q.strip(), "risk": listing.risk},
        calls=found.items,
        gone=gone,
        pasts=await pasts(guard, who, [call.id for call in told]),
        after=after,
        next=found.next,
        changes=await _changes(guard, who),
    )


@router.get("/changes")
async def changed_tools(request: Request, who: Operator, guard: TheGuard) -> Response:
    """Show how each changed tool differs from its pin."""
    changes = await _changes(guard, who)
    return await page(
        request, who, "changes.html", views=_views_for(who), view="changes", changes=changes
    )


@router.post("/changes/accept")
async def accept_change(
    request: Request, who: Accepter, guard: TheGuard, tool: Field = "", definition: Field = ""
) -> Response:
    """Pin the definition that the page showed."""

    def is_it(event: Event) -> bool:
        return (event.tool, event.detail.get("definitionHash")) == (tool, definition)

    try:
        await guard.pins.accept(tool, definition, by=who.principal)
    except NotFound:
        if not await was_just_done(guard, who, "accept", is_it):
            raise
    return go_to(request, "/changes", done="accept")


@router.get("/live")
async def log_size(request: Request, who: SignedIn, guard: TheGuard, viewer: str = "") -> Response:
    """A page asks this to learn that something has happened, and its viewer's present CSRF token.

    It polls, because a browser allows six open streams to a host, and approvers open many tabs.
    """
    token = {CSRF_HEADER: csrf_token(request)} if viewer == viewer_key(who) else None
    return JSONResponse(await guard.internals.store.log_size(), headers=token)
