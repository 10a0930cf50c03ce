"""`signoff init`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from signoff.cli import common

Preset = StrEnum("Preset", "cautious readonly autopilot")

_NEXT = """
Next: add MCP servers under "mcpServers" in {settings}, and run `signoff tools`.
To guard your own functions instead, open Guard("{folder}") in Python."""


def init(
    preset: Annotated[
        Preset | None,
        typer.Option(
            help="cautious (the default) asks for all but reads; readonly blocks all but reads;"
            " autopilot runs what it can and logs it."
        ),
    ] = None,
) -> None:
    """Create the project's folder. Files that exist are left as they are."""
    from signoff.policy import PRESETS
    from signoff.project import Project
    from signoff_connectors.errors import Conflict

    project = Project(common.options.folder)
    policy = PRESETS[preset or "cautious"]
    if preset and project.policy_file.exists() and _differs(project.policy_file, policy):
        raise Conflict(f"{project.policy_file} exists. Move it away to start from another preset")
    project.make_data_folder()
    _create(project.settings_file, _as_text({"mcpServers": {}}))
    _create(project.policy_file, policy)
    _create(project.overrides_file, _as_text({"format": "vendo/overrides@3", "tools": {}}))
    common.say(_NEXT.format(settings=project.settings_file, folder=project.folder))


def _differs(file: Path, policy: str) -> bool:
    from signoff.rulebook import read_policy

    return read_policy(file).text != policy


def _as_text(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def _create(file: Path, text: str) -> None:
    try:
        with file.open("x", encoding="utf-8") as created:
            created.write(text)
    except FileExistsError:
        common.say(f"Kept    {file}")
    else:
        common.say(f"Created {file}")
