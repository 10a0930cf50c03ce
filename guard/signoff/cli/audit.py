"""`signoff audit`: read the log, verify it, and hand it to someone else."""

import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signoff.base.text import counted
from signoff.cli import audit_review, audit_text, audit_upkeep, common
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
from signoff_connectors.errors import ConfigError

if TYPE_CHECKING:
    from signoff.audit.trail import Trail
    from signoff_audit.queries import Query

app = typer.Typer(help="Read, verify, export and erase from the audit log.", no_args_is_help=True)
app.add_typer(audit_review.app)

_PAGE = 1000
_PAGE_WITH_PAYLOADS = 50
_LONGEST_TABLE = 100_000
_DOCUMENTS = (".pdf", ".doc", ".docx", ".xls", ".xlsx", ".md", ".txt", ".json")
"""Endings of names that promise a format which neither a report nor a bundle has."""

WithPayloads = Annotated[
    bool, typer.Option("--payloads", help="Include arguments, outputs and comments.")
]


@app.command("list")
@filtered
def list_(
    query: "Query",
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after this many.")
    ] = None,
    after: Annotated[int | None, typer.Option(metavar="INDEX", help="Start after this.")] = None,
    before: Annotated[int | None, typer.Option(metavar="INDEX", help="Stop before this.")] = None,
    newest_first: Annotated[bool, typer.Option("--newest-first", help="Go backwards.")] = False,
    payloads: WithPayloads = False,
    as_json: common.AsJson = False,
) -> None:
    """List events, oldest first: the latest 50 as a table, or all of them with --json.

    Events must pass every filter given. Repeat a filter to allow several values.
    """

    async def every_page(trail: "Trail") -> None:
        low, high, left = after, before, limit or sys.maxsize
        size = _PAGE_WITH_PAYLOADS if payloads else _PAGE
        while page := await trail.events(
            query,
            after=low,
            before=high,
            limit=min(left, size),
            newest_first=newest_first,
            payloads=payloads,
        ):
            for event in page:
                audit_text.print_event_json(event)
            left -= len(page)
            low, high = (low, page[-1].index) if newest_first else (page[-1].index, high)

    async def one_table(trail: "Trail") -> None:
        await print_page(
            partial(trail.events, query, before=before),
            audit_text.print_events,
            lambda event: event.index,
            "events",
            limit=limit and min(limit, _LONGEST_TABLE),
            after=after,
            newest_first=newest_first,
        )

    if payloads and not as_json:
        raise typer.BadParameter("--payloads needs --json. `audit show` prints one call in full")
    with_trail(every_page if as_json else one_table)


@app.command()
def show(
    call: Annotated[str, typer.Argument(help="An event's index, an approval id or a call id.")],
    as_json: common.AsJson = False,
) -> None:
    """Tell one call's story: the request, its grade, the policy in force, votes and outcome."""
    story = with_trail(lambda trail: trail.story(call))
    if as_json:
        common.print_json(story)
    else:
        audit_text.print_story(story)


@app.command()
@filtered
def tail(
    query: "Query",
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, max=_PAGE, help="Start this many events back.")
    ] = 10,
    payloads: WithPayloads = False,
    as_json: common.AsJson = False,
) -> None:
    """Print events as they happen, until interrupted."""
    show_event = audit_text.print_event_json if as_json else audit_text.print_event_line

    async def follow(trail: "Trail") -> None:
        after = None
        if lines:
            recent = await trail.events(query, limit=lines, newest_first=True)
            after = recent[-1].index - 1 if recent else -1
        async for event in trail.tail(query, after=after, payloads=payloads):
            show_event(event)
            sys.stdout.flush()

    with suppress(KeyboardInterrupt):
        with_trail(follow)


@app.command()
def verify(
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Verify this bundle, not the database.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="VKEY", help="The verifier key to trust, or its file.")
    ] = None,
    since: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An earlier checkpoint that the log must extend."),
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Prove that nothing in the log was changed, removed or added. Exits 1 if something was."""
    from signoff_audit.checkpoints import read_checkpoint, read_verifier_key
    from signoff_audit.verification import verify_bundle

    pinned = None if key is None else read_verifier_key(key)
    earlier = read_checkpoint(since) if since else None
    with progress_bar("Verifying") as progress:
        if bundle:
            result = verify_bundle(bundle, key=pinned, since=earlier, progress=progress)
        else:
            result = with_trail(
                lambda trail: trail.verify(
                    key=str(pinned) if pinned else None,
                    since=earlier.note if earlier else None,
                    progress=progress,
                ),
                must_exist=True,
            )
    if as_json:
        common.print_json(result)
    else:
        audit_text.print_verification(result)
    if not result.ok:
        raise typer.Exit(common.REFUSED)


@app.command()
def checkpoint(as_json: common.AsJson = False) -> None:
    """Print the newest signed checkpoint, to keep elsewhere for `verify --since`."""
    head = with_trail(lambda trail: trail.checkpoint())
    if as_json:
        common.print_json(head)
    else:
        # The signature line starts with a dash that only UTF-8 keeps.
        sys.stdout.buffer.write(head.note.encode())


@app.command()
def key() -> None:
    """Print the log's verifier key, to keep elsewhere for `verify --key`."""
    common.say(with_trail(lambda trail: trail.checkpoint()).verifier_key)


@app.command()
@filtered
def export(
    query: "Query",
    out: Annotated[Path, typer.Option(help="The file to write, or a new folder for a bundle.")],
    format: Annotated[
        Literal["bundle", "jsonl", "csv", "ocsf"] | None,
        typer.Option(help="By default .csv and .jsonl name their formats, and the rest a bundle."),
    ] = None,
    per: Annotated[
        Literal["event", "call"], typer.Option(help="A line for each event, or for each call.")
    ] = "event",
    matching: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only the calls that `audit search` finds.")
    ] = None,
    payloads: Annotated[
        bool | None,
        typer.Option(help="Arguments, outputs and comments. By default only a bundle has them."),
    ] = None,
    extends: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Let a partial bundle pass `verify --since FILE`."),
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Export events or calls. Only a bundle can be verified."""
    from signoff_audit.checkpoints import read_checkpoint

    since = read_checkpoint(extends).note if extends else None
    suffix = out.suffix.lower()
    if format is None and suffix in _DOCUMENTS:
        raise ConfigError(
            f"{out}: an export cannot be {suffix}. Name a .csv or .jsonl file,"
            " or a folder for a bundle"
        )
    chosen = format or ("csv" if suffix == ".csv" else "jsonl" if suffix == ".jsonl" else "bundle")
    with progress_bar("Exporting") as progress:
        result = with_trail(
            lambda trail: trail.export(
                out,
                chosen,
                query,
                by=common.local_user(),
                payloads=payloads,
                since=since,
                per=per,
                matching=matching,
                progress=progress,
            )
        )
    if as_json:
        return common.print_json(result)
    calls, events = result.calls, counted(result.events, "event")
    common.say(f"Wrote {events if calls is None else counted(calls, 'call')} to {out}.")
    if result.unsigned:
        common.warn(f"Left out {counted(result.unsigned, 'event')} that no checkpoint covers yet.")
    if chosen == "bundle":
        common.say("Anyone can check it with `signoff audit verify --bundle` and the log's key.")
    return None


@app.command()
def report(
    start: From = None,
    end: To = None,
    tenant: Tenants = None,
    out: Annotated[
        Path | None, typer.Option(help="The HTML file to write. Without it, a pipe gets the page.")
    ] = None,
) -> None:
    """Write a printable HTML report on a period. Exits 1 if the log fails verification."""
    if out and out.suffix.lower() in (*_DOCUMENTS, ".csv", ".jsonl"):
        raise ConfigError(
            f"The report is HTML, so name it {out.with_suffix('.html')}. For a PDF, open that in a"
            " browser and print it to one"
        )
    query = make_query(start, end, tenant=tenant)
    with progress_bar("Verifying, then counting") as progress:
        made = with_trail(
            lambda trail: trail.report(query, by=common.local_user(), progress=progress)
        )
    if out is None and not sys.stdout.isatty():
        sys.stdout.buffer.write(made.html.encode())
    else:
        out = out or Path("audit-report.html")
        try:
            out.write_text(made.html, encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"{out}: cannot be written: {error.strerror}") from error
        common.say(f"Wrote {out}.")
    if not made.verification.ok:
        common.warn("The log failed verification, and the report says so.")
        raise typer.Exit(common.REFUSED)


app.add_typer(audit_upkeep.app)
