"""`signoff grants`, `freeze`, `unfreeze` and `pins`: what stands beyond a single call."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.cli import common
from signoff.cli.call_text import print_differences
from signoff_connectors.errors import ConfigError

if TYPE_CHECKING:
    from signoff.guard import Guard
    from signoff.model.approvals import Grant
    from signoff.model.freezes import Freeze
    from signoff.tools.pins import ToolChange

grants = typer.Typer(help="See and revoke standing approvals.", no_args_is_help=True)
pins = typer.Typer(help="Review tools whose definitions have changed.", no_args_is_help=True)

Tenant = Annotated[str | None, typer.Option(help="Only this tenant.")]
Agent = Annotated[str | None, typer.Option(help="Only this agent. * is a wildcard.")]
Tool = Annotated[
    str | None, typer.Option(help="Only this tool, by its full name. * is a wildcard.")
]


@grants.command("list")
def list_grants(tenant: Tenant = None, as_json: common.AsJson = False) -> None:
    """List the grants that have not expired."""
    found = common.with_guard(lambda guard: guard.grants.list(tenant=tenant))
    common.print_all(
        found,
        as_json,
        ("ID", "TOOL", "FOR", "TENANT", "SCOPE", "PRESENCE", "BY", "UNTIL"),
        lambda g: (
            *(g.id, g.tool, g.subject, g.tenant, (g.scope == "tool" and g.covers) or g.scope),
            *(g.presence, g.granted_by.subject),
            g.expires_at.isoformat(timespec="minutes"),
        ),
        "No grants.",
    )


@grants.command()
def revoke(
    id: Annotated[str, typer.Argument(help="The grant's id.")], as_json: common.AsJson = False
) -> None:
    """End a grant now."""

    async def work(guard: "Guard") -> "Grant":
        tenant = next((grant.tenant for grant in await guard.grants.list() if grant.id == id), "")
        via = common.local_via()
        return await guard.grants.revoke(id, by=common.local_user(tenant), via=via)

    grant = common.with_guard(work)
    common.print_result(grant, as_json, f"Revoked {grant.tool} for {grant.subject}.")


def freeze(
    tenant: Tenant = None,
    agent: Agent = None,
    tool: Tool = None,
    reason: Annotated[str | None, typer.Option(help="A note for the log.")] = None,
    only_list: Annotated[bool, typer.Option("--list", help="Only list what is frozen.")] = False,
    as_json: common.AsJson = False,
) -> None:
    """Stop all calls, or those of one tenant, agent or tool, on every replica."""
    from signoff.config.settings import DATABASE_VARIABLE

    folder = common.options.folder
    if not (folder.exists() or common.options.url or os.environ.get(DATABASE_VARIABLE)):
        raise ConfigError(f"There is no guard to freeze in {folder}. Name its folder with --dir")

    async def work(guard: "Guard") -> list["Freeze"]:
        if not only_list:
            by = common.local_user()
            made = await guard.freezes.freeze(
                by=by, tenant=tenant, agent=agent, tool=tool, reason=reason
            )
            if made.warning:
                common.warn(f"warning: this freeze may stop nothing. {made.warning}")
        return await guard.freezes.list()

    _print_freezes(common.with_guard(work), as_json)


def unfreeze(
    tenant: Tenant = None, agent: Agent = None, tool: Tool = None, as_json: common.AsJson = False
) -> None:
    """Lift the freeze that was made with the same options."""

    async def work(guard: "Guard") -> list["Freeze"]:
        await guard.freezes.unfreeze(by=common.local_user(), tenant=tenant, agent=agent, tool=tool)
        return await guard.freezes.list()

    _print_freezes(common.with_guard(work), as_json)


def _print_freezes(freezes: list["Freeze"], as_json: bool) -> None:
    common.print_all(
        freezes,
        as_json,
        ("FROZEN", "BY", "SINCE", "REASON"),
        lambda f: (f, f.by, f.at.isoformat(timespec="minutes"), f.reason),
        "Nothing is frozen.",
    )


@pins.command("list")
def list_changes(as_json: common.AsJson = False) -> None:
    """List the servers' tools again, and show how each differs from its pin."""

    async def work(guard: "Guard") -> list["ToolChange"]:
        await guard.tools(surface=None)
        return await guard.pins.changes()

    changes = common.with_guard(work)
    for change in changes:
        if as_json:
            common.print_json(change)
            continue
        common.say(f"{change.tool} {'has changed' if change.pinned_hash else 'is new'}:")
        if change.regrading:
            common.say(change.regrading)
        print_differences(change.differences)
        common.say(
            f"\nTo accept: signoff pins accept {change.tool} {change.definition_hash[:12]}\n"
        )
    if not changes and not as_json:
        common.say("Every tool matches its pin.")


@pins.command()
def accept(
    tool: Annotated[str, typer.Argument(help="The tool's full name.")],
    version: Annotated[str, typer.Argument(help="The hash that `pins list` showed.")],
    as_json: common.AsJson = False,
) -> None:
    """Accept the version of a tool that you have reviewed."""

    async def work(guard: "Guard") -> "ToolChange":
        seen = [c.definition_hash for c in await guard.pins.changes() if c.tool == tool]
        whole = next((hash for hash in seen if len(version) >= 12 and hash.startswith(version)), "")
        return await guard.pins.accept(tool, whole, by=common.local_user())

    change = common.with_guard(work)
    common.print_result(change, as_json, f"Pinned the new definition of {tool}.")
