"""The `signoff audit` commands that an admin runs: erasure, legal holds, keys and breaks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.base.text import counted
from signoff.cli import common
from signoff.cli.audit_options import progress_bar, with_trail
from signoff_audit.filters import as_meant
from signoff_connectors.errors import ConfigError

if TYPE_CHECKING:
    from signoff.audit.erasing import Erasure

app = typer.Typer()

Subject = Annotated[
    str | None, typer.Option("--subject", "--principal", help="This subject's calls and votes.")
]
Target = Annotated[str | None, typer.Option(help="Calls that concern this, such as customer:42.")]
Tenant = Annotated[
    str | None,
    typer.Option(
        help="Within this tenant only.",
        callback=lambda typed: typed and as_meant("tenant", [typed], "--tenant")[0],
    ),
]
Reason = Annotated[str, typer.Option(help="Why, for the log.")]


@app.command()
def erase(
    subject: Subject = None,
    target: Target = None,
    matching: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The calls that `audit search` finds.")
    ] = None,
    call: Annotated[
        str | None, typer.Option(help="One call, by an event's index, its approval id or its id.")
    ] = None,
    run: Annotated[str | None, typer.Option(help="The calls of the run with this id.")] = None,
    before: Annotated[
        str | None,
        typer.Option("--before", "--older-than", metavar="TIME", help="As in 2026-01-01 or 90d."),
    ] = None,
    tenant: Tenant = None,
    reason: Annotated[str | None, typer.Option(help="Why, for the log.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    compact: Annotated[
        bool, typer.Option(help="Clear stale copies from the database's files too.")
    ] = True,
    as_json: common.AsJson = False,
) -> None:
    """Erase arguments, outputs and comments for good. Events stay, and the log still verifies.

    Exits 1 if anything that matches had to be kept, or if more than an age is given and nothing
    matches.
    """
    from signoff_audit.times import parse_start

    is_named = any(each is not None for each in (subject, target, matching, call, run))
    if not is_named and before is None:
        raise ConfigError(
            "Say what to erase with --subject, --target, --matching, --call, --run or --older-than"
        )
    try:
        moment = None if before is None else parse_start(before)
    except ValueError as error:
        raise ConfigError(f"--before: {error}") from error
    with progress_bar("Erasing") as progress:
        result = with_trail(
            lambda trail: trail.erase(
                by=common.local_user(),
                subject=subject,
                target=target,
                matching=matching,
                call=call,
                run=run,
                before=moment,
                tenant=tenant,
                reason=reason,
                dry_run=dry_run,
                compact=compact,
                progress=progress,
            ),
            must_exist=True,
        )
    if as_json:
        common.print_json(result)
    else:
        _print_erasure(result)
    is_miss = is_named and not (result.payloads or result.kept)
    if is_miss:
        common.warn("No payload matches. Those that did may have been erased before.")
    if matching is None and (target is not None or (is_miss and subject is not None)):
        common.warn("Other calls may still name them. `signoff audit search TEXT` finds those.")
    if is_miss or result.kept or result.scrubbed is False:
        raise typer.Exit(common.REFUSED)


def _print_erasure(result: "Erasure") -> None:
    erased, kept = ("Would erase", "Would keep") if result.dry_run else ("Erased", "Kept")
    common.say(
        f"{erased} {counted(result.payloads, 'payload')} of {counted(result.calls, 'call')}."
    )
    for number, why in (
        (result.held, "under a legal hold. `signoff audit holds` lists them"),
        (
            result.too_recent,
            "younger than the minimum retention in guard.json, here or on a replica",
        ),
        (result.still_open, "of calls that have not ended. Deny or settle those, then erase again"),
    ):
        if number:
            common.say(f"{kept} {counted(number, 'payload')} {why}.")
    if result.scrubbed is False:
        common.say(
            "Old copies may remain in the database's files. After a long read has ended, run this"
            " again. On a large PostgreSQL database, run pg_repack, or VACUUM FULL at a quiet time."
        )


@app.command()
def hold(
    reason: Reason,
    subject: Subject = None,
    target: Target = None,
    tenant: Tenant = None,
    as_json: common.AsJson = False,
) -> None:
    """Place a legal hold: nothing that it covers is erased. With no filter it covers all."""
    by = common.local_user()
    placed = with_trail(
        lambda trail: trail.hold(
            by=by, reason=reason, subject=subject, target=target, tenant=tenant
        )
    )
    text = f"Hold {placed.id} is in force. `signoff audit release {placed.id}` ends it."
    common.print_result(placed, as_json, text)


@app.command()
def holds(as_json: common.AsJson = False) -> None:
    """List the legal holds in force."""
    common.print_all(
        with_trail(lambda trail: trail.holds()),
        as_json,
        ("ID", "SINCE", "BY", "SUBJECT", "TARGET", "TENANT", "REASON"),
        lambda h: (h.id, h.at.date(), h.by, h.subject, h.target, h.tenant, h.reason),
        empty="No legal hold is in force.",
    )


@app.command()
def release(hold_id: Annotated[int, typer.Argument(metavar="ID", help="The hold's id.")]) -> None:
    """End a legal hold."""
    with_trail(lambda trail: trail.release(hold_id, by=common.local_user()))
    common.say(f"Hold {hold_id} is released.")


@app.command()
def acknowledge(
    reason: Reason,
    lost_key: Annotated[
        bool, typer.Option("--lost-key", help="The log's signing key is gone too. Use another.")
    ] = False,
) -> None:
    """Let calls run again after a restored backup or other break. The break stays on record."""
    by = common.local_user()
    head = with_trail(lambda trail: trail.acknowledge(by=by, reason=reason, lost_key=lost_key))
    common.say(
        f"The break is logged as event {head.size - 1}, and calls run again. Give a new"
        " `signoff audit checkpoint` to everyone who keeps one.\n"
        f"The verifier key is {head.verifier_key}"
    )


@app.command()
def rotate_key(
    new_key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Use this Ed25519 key (PEM) instead of making one."),
    ] = None,
    lost: Annotated[
        bool, typer.Option("--lost", help="The old key is gone and cannot vouch for the new one.")
    ] = False,
) -> None:
    """Sign with a new key. A verifier who pinned the old one follows the handover."""
    head = with_trail(
        lambda trail: trail.rotate_key(by=common.local_user(), new_key_file=new_key, lost=lost),
        must_exist=True,
    )
    common.say(f"The verifier key is now {head.verifier_key}")
    common.say(
        "A guard with its own copy of the old key blocks calls until it is given the new one."
    )
