"""The `signoff audit` commands that answer a reviewer: calls, search, access and rules."""

import secrets
import sys
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signoff.base.text import counted
from signoff.cli import audit_text, common
from signoff.cli.audit_options import (
    From,
    Tenants,
    To,
    filtered,
    make_query,
    print_page,
    progress_bar,
    with_trail,
)
from signoff.cli.audit_text import time_text
from signoff_audit.filters import DEFAULT_TENANT, person

if TYPE_CHECKING:
    from signoff.audit.trail import Trail
    from signoff_audit.accounts import Call
    from signoff_audit.queries import Query

app = typer.Typer()

_PAGE = 1000
_LONGEST_TABLE = 20_000
_HEADERS = ("EVENT", "TIME (UTC)", "TENANT", "PRINCIPAL", "TOOL", "RISK", "OUTCOME", "PEOPLE")


def _print_calls(calls: Sequence["Call"]) -> None:
    def cells(call: "Call") -> list[object]:
        who = [call.tenant or DEFAULT_TENANT, call.principal]
        what = [call.tool, call.risk, audit_text.outcome_of(call), audit_text.people_of(call)]
        return [call.index, time_text(call.at), *who, *what]

    audit_text.print_lines(_HEADERS, map(cells, calls)) if calls else common.say("No calls match.")


async def _pages(
    trail: "Trail", query: "Query", most: int, **options: Any
) -> AsyncIterator[list["Call"]]:
    while most > 0:
        page = await trail.calls(query, limit=min(most, _PAGE), **options)
        yield page
        if len(page) < _PAGE:
            return
        most -= len(page)
        options["before" if options.get("newest_first") else "after"] = page[-1].cursor


@app.command()
@filtered
def calls(
    query: "Query",
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after this many.")
    ] = None,
    after: Annotated[int | None, typer.Option(metavar="CURSOR", help="Start after this.")] = None,
    before: Annotated[int | None, typer.Option(metavar="CURSOR", help="Stop before this.")] = None,
    newest_first: Annotated[bool, typer.Option("--newest-first", help="Go backwards.")] = False,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Draw this many at random.")
    ] = None,
    seed: Annotated[
        str | None, typer.Option(help="The same seed draws the same sample again.")
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """List whole calls with who did what: the latest 50 as a table, or all of them with --json.

    A call is in a period if any of its events is.
    """

    async def every_page(trail: "Trail") -> None:
        place = {"after": after, "before": before, "newest_first": newest_first}
        async for page in _pages(trail, query, limit or sys.maxsize, **place):
            for call in page:
                common.print_json(call)

    async def one_table(trail: "Trail") -> None:
        await print_page(
            partial(trail.calls, query, before=before),
            _print_calls,
            lambda call: call.cursor,
            "calls",
            limit=limit and min(limit, _LONGEST_TABLE),
            after=after,
            newest_first=newest_first,
        )

    if sample is None:
        if seed is not None:
            raise typer.BadParameter("--seed needs --sample")
        return with_trail(every_page if as_json else one_table)
    if (limit, after, before) != (None, None, None):
        raise typer.BadParameter("--sample draws from all that match. Narrow it with the filters")
    return _print_sample(query, sample, secrets.token_hex(4) if seed is None else seed, as_json)


def _print_sample(query: "Query", size: int, seed: str, as_json: bool) -> None:
    with progress_bar("Drawing") as progress:
        drawn = with_trail(lambda t: t.sample(query, size=size, seed=seed, progress=progress))
    population = counted(drawn.population, "call")
    summary = f"Drew {len(drawn.calls):,} from a population of {population}, with the seed {seed}."
    if as_json:
        for call in drawn.calls:
            common.print_json(call.to_json() | {"population": drawn.population, "seed": seed})
        common.warn(summary)
    else:
        _print_calls(drawn.calls)
        common.say(f"\n{summary}")
    if not query.end:
        common.warn("New calls will change the draw. Fix the period with --to to repeat it.")


@app.command()
@filtered
def search(
    query: "Query",
    text: Annotated[str, typer.Argument(help="A name, an address or an id, in any case.")],
    as_json: common.AsJson = False,
) -> None:
    """Find the calls whose arguments, outputs or comments hold a text as whole words.

    The text is not logged. `export --matching` and `erase --matching` take the same calls.
    """

    async def find(trail: "Trail") -> None:
        total = 0
        async for page in _pages(trail, query, sys.maxsize, matching=text, progress=progress):
            if as_json:
                for call in page:
                    common.print_json(call)
            elif page or not total:
                _print_calls(page)
            total += len(page)

    with progress_bar("Searching") as progress:
        with_trail(find)


@app.command()
def access(
    start: From = None, end: To = None, tenant: Tenants = None, as_json: common.AsJson = False
) -> None:
    """Say who held which role and when, who granted it, and what each approved."""
    query = make_query(start, end, tenant=tenant)
    with progress_bar("Counting") as progress:
        holders = with_trail(lambda trail: trail.access(query, progress=progress))
    if not (holders or as_json):
        common.say("The log shows no token, sign-in or vote for this period.")
    for holder in holders:
        if as_json:
            common.print_json(holder)
            continue
        held = [
            f"{', '.join(each.roles) or 'none'}: {time_text(each.since)}"
            f" to {time_text(each.until)} UTC, {each.origin}"
            for each in holder.tenures
        ]
        tools = ", ".join(f"{tool} {number:,}" for tool, number in holder.approved_tools.items())
        counts = {"By grant": holder.granted, "Denied": holder.denied, "Settled": holder.settled}
        common.print_fields(
            {
                "Who": person(holder.tenant, holder.subject),
                "Roles": "\n".join(held),
                "Approved": counted(holder.approved, "call") + (tools and f": {tools}"),
                **{label: counted(number, "call") for label, number in counts.items() if number},
            }
        )
        common.say()


@app.command()
def rules(start: From = None, end: To = None, as_json: common.AsJson = False) -> None:
    """Show each change to the policy, overrides and settings as a diff."""
    query = make_query(start, end)
    changes = with_trail(lambda trail: trail.rule_history(query))
    if not (changes or as_json):
        common.say("The policy, overrides and settings did not change.")
    for change in changes:
        if as_json:
            common.print_json(change)
            continue
        where = f", first on {change.host}" if change.host else ""
        common.say(
            f"Event {change.event}: the {change.file} from {time_text(change.at)} UTC{where}"
        )
        common.say(f"{change.diff.expandtabs(4)}\n")
