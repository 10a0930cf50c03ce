"""`signoff approvals`: the approver's inbox in a terminal."""

import json
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signoff.cli import common, remote
from signoff_audit.filters import person
from signoff_connectors.errors import SignoffError

if TYPE_CHECKING:
    from signoff.approvals.inbox import Inbox
    from signoff.base.differences import Difference
    from signoff.client.approvals import RemoteApprovals
    from signoff.guard import Guard
    from signoff.model.approvals import Approval

app = typer.Typer(help="See and decide the calls that wait for a person.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(help="The approval's id.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="One or more approval ids.")]
Comment = Annotated[str | None, typer.Option(help="A note for the log.")]
Reason = Annotated[str | None, typer.Option(help="Why. The agent is told.")]

_STATES = "pending approved running unknown done denied expired cancelled blocked amended all"
State = StrEnum("State", _STATES)  # type: ignore[misc]
Scope = StrEnum("Scope", "tool arguments")

_ARGUMENTS_SHOWN = 60
_AROUND = 24


@app.command("list")
def list_(
    state: Annotated[State, typer.Option(help="Which calls to list.")] = State["pending"],
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """List the pending calls, oldest first."""
    from signoff.model.approvals import every_page

    wanted: Any = None if state == "all" else state.value

    async def here(inbox: "Inbox") -> tuple[list["Approval"], int]:
        found = await every_page(partial(inbox.page, wanted, tenant=tenant), limit)
        return found, (await inbox.counts(tenant=tenant))["unknown"]

    async def there(approvals: "RemoteApprovals") -> tuple[list["Approval"], int]:
        found = await every_page(partial(approvals.page, wanted), limit)
        return found, len(await every_page(partial(approvals.page, "unknown"), None))

    if common.options.url and tenant is not None:
        raise typer.BadParameter("on a service, the token sets the tenant", param_hint="--tenant")
    found, unknown = remote.with_approvals(there) if common.options.url else common.with_inbox(here)
    if as_json:
        for approval in found:
            common.print_json(approval)
        return
    headers = ("ID", "STATE", "RISK", "TOOL", "FOR", "VOTES", "LEFT", "ARGUMENTS")
    common.print_table(headers, map(_row, found), f"No {wanted or 'reviewed'} calls.")
    for approval in found:
        if approval.sentence:
            common.warn(f"{approval.id}: {approval.sentence}")
        if flagged := _flags(approval):
            common.warn(f"{approval.id}: {flagged}")
        if approval.state == "pending" and not approval.batchable:
            common.warn(f"{approval.id}: {approval.reason}")
    if unknown and wanted == "pending":
        common.warn(f"Calls with an unknown outcome: {unknown}. List them with --state unknown.")


def _row(approval: "Approval") -> tuple[object, ...]:
    args = "" if approval.args is None else json.dumps(approval.args, ensure_ascii=False)
    if len(args) > _ARGUMENTS_SHOWN:
        args = f"{args[:_ARGUMENTS_SHOWN]}... (cut: see `approvals show`)"
    return (
        *(approval.id, approval.state, approval.risk, approval.tool, _who(approval)),
        f"{len(approval.votes)}/{approval.approvals_needed}",
        _time_left(approval),
        args,
    )


def _flags(approval: "Approval") -> str:
    from signoff.approvals.flags import flags

    return ", ".join(flag.label for flag in flags(approval))


def _who(approval: "Approval") -> str:
    return person(approval.principal.tenant, approval.principal.subject)


def _time_left(approval: "Approval") -> str:
    if approval.expires_at is None or approval.state not in ("pending", "approved"):
        return ""
    minutes = max(int((approval.expires_at - datetime.now(UTC)).total_seconds()), 0) // 60
    return f"{minutes // 60}h {minutes % 60}m" if minutes >= 60 else f"{minutes}m"


@app.command()
def show(id: Id, as_json: common.AsJson = False) -> None:
    """Show one call with all its arguments, and an edit or a file write as a difference."""

    async def here(guard: "Guard") -> tuple["Approval", "Difference | None"]:
        return await guard.approvals.get(id), await guard.approvals.overwritten(id)

    async def there(approvals: "RemoteApprovals") -> tuple["Approval", "Difference | None"]:
        approval = await approvals.get(id)
        return approval, await approvals.overwritten(id) if approval.may_decide else None

    found, file = remote.with_approvals(there) if common.options.url else common.with_guard(here)
    common.print_json(found) if as_json else describe(found, file)


def describe(approval: "Approval", file: "Difference | None" = None) -> None:
    """Print one call with its arguments and votes, and then what it changes."""
    from signoff.base.differences import edits
    from signoff.cli.call_text import arguments_text, print_differences
    from signoff_connectors.defaults import by_path

    ctx, outcome = approval.context, approval.outcome
    voters = ", ".join(
        f"{v.voter.subject}'s grant" if v.grant_id else v.voter.subject for v in approval.votes
    )
    common.print_fields(
        {
            "Approval": approval.id,
            "State": approval.state,
            "Tool": f"{approval.tool} ({approval.connector})",
            "Risk": ": ".join(filter(None, [approval.risk, approval.risk_reason])),
            "For": _who(approval),
            "Agent": ctx.agent,
            "Actor": ctx.actor,
            "Presence": ctx.presence,
            "Stated intent": ctx.intent,
            "Folder": ctx.cwd or ctx.workspace,
            "What it does": approval.sentence,
            "Because of": _marked_part(approval),
            "Amended by": ", ".join(approval.authors),
            "Replaced by": approval.amended_by,
            "Why it asks": "\n".join(map(str, filter(None, [approval.reason, *approval.after]))),
            "Earlier calls": ", ".join(dict.fromkeys(mark.call_key for mark in approval.after)),
            "Votes": f"{len(approval.votes)} of {approval.approvals_needed} {voters}".rstrip(),
            "You cannot approve": approval.why_not_approve,
            "Time left": _time_left(approval),
            "Flags": _flags(approval),
            "Preview": approval.preview,
            "Facts": approval.facts and arguments_text(approval.facts),
            "Arguments": arguments_text(approval.args, approval.languages)
            if approval.args is not None
            else f"in the log: signoff audit show {approval.id}",
            "Defaults, not sent": approval.defaults
            and arguments_text(by_path(approval.args or {}, approval.defaults)),
            "Outcome": outcome and ("ok" if outcome.status == "ok" else outcome.to_text()),
        }
    )
    _print_amendment(approval)
    print_differences([file] if file else [], "Against the file as it is now: ")
    print_differences(edits(approval.args or {}), "The change: ")


def _print_amendment(approval: "Approval") -> None:
    from signoff.base.differences import between
    from signoff.cli.call_text import print_differences

    if approval.original is not None:
        changed = between(approval.original, approval.judged_args)
        print_differences(changed, "Amended from the agent's call: ")


def _marked_part(approval: "Approval") -> str | None:
    """The line on which the weightiest part starts, with that part underlined."""
    from signoff.base.text import visible

    if not (approval.part and (pieces := approval.part.split(approval.args or {}))):
        return None
    before = visible(pieces[0].rpartition("\n")[2])
    part, more, _ = pieces[1].partition("\n")
    after = "" if more else visible(pieces[2].partition("\n")[0])
    before = before if len(before) <= _AROUND else f"...{before[-_AROUND:]}"
    part, after = (
        text if len(text) <= most else f"{text[:most]}..."
        for text, most in ((visible(part), _ARGUMENTS_SHOWN), (after, _AROUND))
    )
    return f"{before}{part}{after}\n{' ' * len(before)}{'^' * len(part)}"


@app.command()
def approve(
    ids: Ids,
    comment: Comment = None,
    grant: Annotated[
        Scope | None,
        typer.Option(
            help="Let the vote stand for later calls of this tool, or with these arguments."
        ),
    ] = None,
    length: Annotated[str, typer.Option("--for", help="How long a grant lasts.")] = "1h",
    as_json: common.AsJson = False,
) -> None:
    """Vote for calls. Each runs when its agent repeats or resumes it."""

    until = common.duration(length, "--for")
    _decide(ids, "approve", as_json, comment=comment, grant=grant and grant.value, until=until)


@app.command()
def amend(
    id: Id,
    args: Annotated[
        str, typer.Option("--args", metavar="JSON", help="All the arguments that it is to have.")
    ],
    comment: Comment = None,
    as_json: common.AsJson = False,
) -> None:
    """Replace a pending call by one with other arguments. Its agent is told what changed."""
    _decide([id], "amend", as_json, args=common.json_object(args, "--args"), comment=comment)


@app.command()
def deny(ids: Ids, reason: Reason = None, as_json: common.AsJson = False) -> None:
    """Stop calls for good."""
    _decide(ids, "deny", as_json, reason=reason)


@app.command()
def cancel(ids: Ids, reason: Reason = None, as_json: common.AsJson = False) -> None:
    """Withdraw calls that are no longer wanted."""
    _decide(ids, "cancel", as_json, reason=reason)


@app.command()
def settle(
    id: Id,
    ran: Annotated[
        bool, typer.Option("--ran/--did-not-run", help="What you found when you checked.")
    ],
    comment: Comment = None,
    as_json: common.AsJson = False,
) -> None:
    """Say what became of a call whose outcome is unknown."""
    _decide([id], "settle", as_json, ran=ran, comment=comment)


def _decide(ids: list[str], action: str, as_json: bool, **words: Any) -> None:

    via = common.local_via(batch=len(ids) > 1)

    async def here(guard: "Guard", id: str) -> Any:
        # Whoever can open the database is inside every tenant.
        by = common.local_user((await guard.approvals.get(id)).principal.tenant)
        return await getattr(guard.approvals, action)(id, by=by, via=via, **words)

    async def there(approvals: "RemoteApprovals", id: str) -> Any:
        if action != "approve" or not via.batch or words["grant"]:
            return await getattr(approvals, action)(id, **words)
        (result,) = await approvals.approve_many([id], comment=words["comment"])
        if result.error:
            raise SignoffError(result.error)
        return result.approval

    async def each(decide: Callable[[str], Awaitable["Approval"]]) -> bool:
        refused = False
        for id in dict.fromkeys(ids):
            try:
                approval = await decide(id)
            except SignoffError as error:
                common.warn(f"{id}: {error}" if via.batch else str(error))
                refused = True
            else:
                said = _amended(approval) if action == "amend" else _result(approval)
                common.print_result(approval, as_json, said)
                if action == "amend" and not as_json:
                    _print_amendment(approval)
                refused |= (
                    action == "approve" and approval.state == "pending" and not approval.votes
                )
        return refused

    if common.options.url:
        refused = remote.with_approvals(lambda approvals: each(partial(there, approvals)))
    else:
        refused = common.with_guard(lambda guard: each(partial(here, guard)))
    if refused:
        raise typer.Exit(common.REFUSED)


def _amended(approval: "Approval") -> str:
    now = f"Amended. The call is now {approval.id}."
    if approval.votes:
        return f"Amended. {_result(approval)}"
    return f"{now} {approval.why_not_approve or f'{approval.reason} To run it anyway, approve it.'}"


def _result(approval: "Approval") -> str:
    call = f"{approval.id} ({approval.tool} for {_who(approval)})"
    if approval.votes and not approval.batchable:
        call = f"{approval.reason} {call}"
    if approval.state == "pending":
        if not approval.votes:
            return f"{call} was not approved. {approval.reason} To run it anyway, approve it again."
        return f"{call} has {len(approval.votes)} of {approval.approvals_needed} approvals."
    if approval.state == "approved":
        if approval.context.venue == "api" and not approval.claimed:
            return f"{call} is approved. The service runs it."
        return f"{call} is approved. It runs when its agent repeats or resumes it."
    return f"{call} is {'settled' if approval.state == 'done' else approval.state}."
