"""Deciding several calls at once, from a page that shows exactly what the approval covers."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from starlette.responses import Response

from signoff.approvals.flags import Flag, flags
from signoff.console.history import pasts
from signoff.console.inbox import Filtered, InboxFilter, has_approved, has_voted
from signoff.console.pages import Field, go_to, page
from signoff.console.text import Glance, glance
from signoff.guard import Guard
from signoff.model.approvals import Approval
from signoff.model.calls import PARKED
from signoff.server.access import Approver, TheGuard
from signoff.server.identity import Identity
from signoff_connectors.errors import NotFound

router = APIRouter(prefix="/batch")

MOST_CALLS = 200
_MOST_PAGES = 16
_ROOM = 2000

Ids = Annotated[list[str], Form(max_length=MOST_CALLS)]


@dataclass(frozen=True)
class Candidate:
    """A call that was selected for a batch."""

    call: Approval
    glance: Glance
    flags: list[Flag]
    obstacle: str | None
    """Why approving the batch leaves this call out."""

    @property
    def may_deny(self) -> bool:
        """Whether the viewer can still deny the call."""
        return bool(self.call.may_decide) and self.call.state in PARKED

    @property
    def must_be_opened(self) -> bool:
        """Whether it can be approved only from its own page."""
        return bool(self.flags) or not self.glance.is_whole


def _candidate(call: Approval, who: Identity) -> Candidate:
    seen, found = glance(call, _ROOM), flags(call)
    # Only the glance is drawn, and 200 calls' arguments could fill 800 MiB.
    light = call.model_copy(update={"args": {}})
    return Candidate(light, seen, found, _obstacle(call, seen, found, who))


def _obstacle(call: Approval, seen: Glance, found: list[Flag], who: Identity) -> str | None:
    if call.state != "pending":
        return "It no longer waits for a vote."
    if why_not := call.why_not or call.why_not_approve:
        return why_not
    if has_voted(call, who):
        return "You have already approved it."
    if not call.batchable:
        return f"{call.reason} Open it to approve it by itself."
    if found:
        return "It is flagged. Open it to read and approve it."
    if not seen.is_whole:
        return "It is too long to show here in full. Open it to read and approve it."
    return None


async def _named(guard: Guard, who: Identity, ids: list[str]) -> list[Candidate]:
    found = []
    for id in dict.fromkeys(ids):
        with suppress(NotFound):
            call = await guard.approvals.get(id, by=who.principal)
            found.append(await asyncio.to_thread(_candidate, call, who))
    return found


async def _matching(
    guard: Guard, who: Identity, listing: InboxFilter, after: str | None
) -> tuple[list[Candidate], str | None]:
    """As many of a list's calls as a batch holds, and where the rest begin."""
    found: list[Candidate] = []
    for _ in range(_MOST_PAGES):
        listed = await listing.page(who, guard, after)
        theirs = (_candidate(call, who) for call in listed.items if call.may_decide)
        await asyncio.to_thread(found.extend, theirs)
        if not (after := listed.next) or len(found) >= MOST_CALLS:
            break
    return found[:MOST_CALLS], found[MOST_CALLS - 1].call.id if found[MOST_CALLS:] else after


@router.get("")
async def review(
    request: Request,
    who: Approver,
    guard: TheGuard,
    listing: Filtered,
    id: Annotated[list[str] | None, Query()] = None,
    every: bool = False,
    after: str | None = None,
) -> Response:
    """Show the selected calls, or `every` one in a list, and which of them a batch can approve."""
    ids, onward = id or [], None
    if every:
        candidates, onward = await _matching(guard, who, listing, after)
    else:
        candidates = await _named(guard, who, ids[:MOST_CALLS])
    decided = [each.call.id for each in candidates if each.call.state != "pending"]
    return await page(
        request,
        who,
        "batch.html",
        candidates=candidates,
        pasts=await pasts(guard, who, decided),
        listing=vars(listing),
        next=onward,
        has_more=bool(onward or ids[MOST_CALLS:]),
    )


@router.post("/approve")
async def approve(
    request: Request,
    who: Approver,
    guard: TheGuard,
    listing: Filtered,
    approve: Ids,
    comment: Field = "",
    left: Annotated[int, Form(ge=0, le=MOST_CALLS)] = 0,
) -> Response:
    """Vote for the calls that the page showed in full, unless they have been flagged since."""
    candidates = await _named(guard, who, approve)
    ready = [each.call.id for each in candidates if not each.must_be_opened]
    results = await guard.approvals.approve_many(
        ready, by=who.principal, comment=comment, via=who.via("console")
    )
    calls = {result.id: result.approval for result in results if result.approval}
    # The first of two clicks may have cast the vote.
    again = await _named(guard, who, [id for id in approve if id not in calls])
    calls |= {each.call.id: each.call for each in again}
    voted = {id: call for id, call in calls.items() if has_approved(call, who)}
    short = sum(call.state == "pending" for call in voted.values())
    return _report(request, listing, "approve", approve, set(voted), left, short)


@router.post("/deny")
async def deny(
    request: Request,
    who: Approver,
    guard: TheGuard,
    listing: Filtered,
    deny: Ids,
    comment: Field = "",
) -> Response:
    """Deny the selected calls."""
    results = await guard.approvals.deny_many(
        deny, by=who.principal, reason=comment, via=who.via("console")
    )
    denied = {result.id for result in results if result.approval}
    refused = await pasts(guard, who, [id for id in deny if id not in denied])
    denied |= {id for id, past in refused.items() if past.account.denied_by == who.subject}
    return _report(request, listing, "deny", deny, denied)


def _report(
    request: Request,
    listing: InboxFilter,
    action: str,
    asked: list[str],
    decided: set[str],
    left: int = 0,
    short: int = 0,
) -> Response:
    """Back to the list, or to a page of the calls that were refused, which says why."""
    refused = [id[:40] for id in dict.fromkeys(asked) if id not in decided]
    counts = {"n": len(decided), "short": short or None, "left": left + len(refused) or None}
    path = "/batch" if refused else "/"
    return go_to(request, path, **vars(listing), id=refused, done=action, **counts)
