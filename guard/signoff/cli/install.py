"""`signoff install`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.cli import common
from signoff.cli.hooks import hooked_file, install_hooks
from signoff_connectors.errors import ConfigError

if TYPE_CHECKING:
    from signoff.config.project import Project
    from signoff.door.install.clients import McpClient
    from signoff.door.install.moving import Report


class ClientName(StrEnum):
    """The MCP clients and coding agents that `signoff install` knows."""

    CLAUDE_DESKTOP = "claude-desktop"
    CLAUDE_CODE = "claude-code"
    CURSOR = "cursor"
    VSCODE = "vscode"
    CODEX = "codex"
    GEMINI = "gemini"


_UNREAD = {"claude-code": "Flags such as --disallowedTools need the tools' new names."}
_UNREAD_SWITCHES = "If you switched single tools off in its settings, do so again for the door's."


def install(
    context: typer.Context,
    name: Annotated[
        ClientName,
        typer.Argument(
            metavar="CLIENT",
            help="claude-desktop, claude-code, cursor or vscode. With --hooks: claude-code, codex,"
            " gemini or cursor.",
        ),
    ],
    file: Annotated[
        Path | None, typer.Option(help="The client's file, if it is not in its usual place.")
    ] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Move the servers back, or remove the hooks.")
    ] = False,
    hooks: Annotated[
        bool, typer.Option("--hooks", help="Guard a coding agent's every tool, through its hooks.")
    ] = False,
    for_project: Annotated[
        bool, typer.Option("--project", help="Add the hooks for this project, not for the user.")
    ] = False,
    managed: Annotated[
        bool, typer.Option("--managed", help="Print the hooks for an admin's managed settings.")
    ] = False,
) -> None:
    """Move an MCP client's servers behind the door or, with --hooks, guard a coding agent."""
    if hooks:
        install_hooks(context, name.value, file, project=for_project, managed=managed, undo=undo)
        return
    if name in (ClientName.CODEX, ClientName.GEMINI):
        raise ConfigError(f"{name} is guarded through its hooks. Add --hooks")
    if for_project or managed:
        raise ConfigError("--project and --managed go with --hooks")
    from signoff.config.settings import read_settings
    from signoff.door.install.clients import find_client
    from signoff.tools.own_files import servers_in_reach

    project = common.project()
    client = find_client(name.value, project.folder.resolve().parent)
    file = file and file.expanduser().absolute()
    report = _undo(client, file, project) if undo else _install(client, file, project)
    common.say("\n".join(report.lines))
    for reach in [] if undo else servers_in_reach(project, read_settings(project).mcp_servers):
        common.warn(f"warning: {reach}.")
    if report.changed:
        common.say(f"\nRestart {client.title}.")
    if report.changed and not undo:
        common.say(
            "Its built-in tools and your account's connectors do not pass through the door."
            f" {_UNREAD.get(client.name, _UNREAD_SWITCHES)}\n"
            "Decide waiting calls with `signoff approvals`, or in the console of `signoff serve`."
        )


def _install(client: "McpClient", file: Path | None, project: "Project") -> "Report":
    from signoff.door.install import moving

    files = [file] if file else client.files
    is_installed = client.scopes[0].kind != "file" or files[0].parent.is_dir()
    if not (file.is_file() if file else is_installed):
        raise ConfigError(f"There is no file {files[0]}. Name {client.title}'s own with --file")
    in_use = [[scope for scope in client.scopes_in(each) if scope.servers()] for each in files]
    scopes = next(filter(None, in_use), client.scopes_in(files[0])[-1:])
    return moving.install(client, scopes, project, _confirm)


def _confirm(name: str, entry: dict[str, object]) -> bool:
    """As Claude Code does: it asks in a terminal, and takes a script's word."""
    if not sys.stdin.isatty():
        return True
    shown = {key: entry[key] for key in ("command", "args", "url") if key in entry}
    common.say(f'You have not approved the project\'s server "{name}": {json.dumps(shown)}')
    return typer.confirm("Start it, and move it behind the door?")


def _undo(client: "McpClient", file: Path | None, project: "Project") -> "Report":
    from signoff.door.install.moving import Report
    from signoff.door.install.receipts import Receipts
    from signoff.door.install.undoing import undo

    files = {each.resolve() for each in ([file] if file else client.files)}
    lines = []
    for receipt in reversed(Receipts(project).all()):
        touched = [receipt.file, *(Path(each.left_in) for each in receipt.moved if each.left_in)]
        if any(each.resolve() in files for each in touched):
            lines += undo(receipt, project)
    nothing = f"{project.folder} has no install for {client.title} to undo."
    if not lines and (hooked := hooked_file(client.name)):
        raise ConfigError(f"{nothing} To take the hooks out of {hooked}, add --hooks")
    nothing += " If you installed from another folder, name its .vendo with --dir."
    return Report(list(dict.fromkeys(lines)) or [nothing], changed=bool(lines))
