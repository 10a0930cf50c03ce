"""`signoff init`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.cli import common
from signoff.cli.resetting import refuse_to_recreate
from signoff_connectors.errors import Conflict

if TYPE_CHECKING:
    from signoff.config.project import Project
    from signoff_connectors.mcp.clients import ClientConfig

Preset = StrEnum("Preset", "cautious readonly autopilot coding")

_NEXT = """
Next: add MCP servers under "mcpServers" in {settings}, and run `signoff tools`.
To guard your own functions instead, open Guard("{folder}") in Python."""


def init(
    preset: Annotated[
        Preset | None,
        typer.Option(
            help="cautious (the default) asks for all but reads; readonly blocks all but reads;"
            " autopilot runs what it can and logs it; coding is for a coding agent's hooks."
        ),
    ] = None,
    client_file: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="Add the MCP servers of Claude Desktop, Claude Code, Cursor or VS Code to"
            " guard.json. Their secrets are not copied.",
        ),
    ] = None,
) -> None:
    """Create the project's folder. Files that exist are left as they are."""
    from signoff.policy import PRESETS

    project = common.project()
    policy = PRESETS[preset or "cautious"]
    if preset and project.policy_file.exists() and _differs(project.policy_file, policy):
        raise Conflict(f"{project.policy_file} exists. Move it away to start from another preset")
    refuse_to_recreate(project.overrides_file, *([] if preset else [project.policy_file]))
    imported = _read_client(client_file, project) if client_file else None
    create_files(project, preset or "cautious")
    if imported:
        _add_servers(imported, project.settings_file)
    elif preset == "coding":
        common.say("\nNext: run `signoff install AGENT --hooks` or, for a team, `signoff serve`.")
    else:
        common.say(_NEXT.format(settings=project.settings_file, folder=project.folder))


def create_files(project: "Project", preset: str) -> None:
    """Create those of a preset's files that are missing."""
    from signoff.policy import PRESETS
    from signoff_overrides import Overrides

    hooks = {"hooks": {"prompts": "replace", "approvals": "terminal"}} if preset == "coding" else {}
    project.make_data_folder()
    _create(project.settings_file, _json_text({"mcpServers": {}, **hooks}))
    _create(project.policy_file, PRESETS[preset])
    _create(project.overrides_file, _json_text(Overrides().to_json()))


def _read_client(file: Path, project: "Project") -> "ClientConfig":
    from signoff.config.settings import read_settings
    from signoff_connectors.mcp.clients import read_client_config

    root, known = project.folder.absolute().parent, read_settings(project).mcp_servers
    return read_client_config(file.expanduser(), project=root, beside=known)


def _add_servers(imported: "ClientConfig", file: Path) -> None:
    from signoff_connectors.files import read_json, write_json

    if imported.servers:
        settings = read_json(file)
        for name, server in imported.servers.items():
            entry = server.model_dump(mode="json", exclude_defaults=True)
            settings.setdefault("mcpServers", {})[name] = entry
        write_json(file, settings)
        common.say(f"Added   {', '.join(imported.servers)} to {file}")
    if imported.notes:
        common.say("\n" + "\n".join(imported.notes))
    common.say("\nNext: run `signoff tools`.")


def _differs(file: Path, policy: str) -> bool:
    from signoff.config.rule_files import read_policy

    return read_policy(file).text != policy


def _json_text(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def _create(file: Path, text: str) -> None:
    try:
        with file.open("x", encoding="utf-8") as created:
            created.write(text)
    except FileExistsError:
        common.say(f"Kept    {file}")
    else:
        common.say(f"Created {file}")
