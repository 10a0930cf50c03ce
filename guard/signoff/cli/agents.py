"""What the commands for coding agents share: their names, and which guard is meant."""

import os
import sys
from enum import StrEnum
from itertools import chain
from pathlib import Path

import typer

from signoff.cli import common
from signoff.config.project import Project
from signoff.hooks.agents import user_guard
from signoff_connectors.errors import ConfigError

# The commands that make a guard, or that a client starts in whatever folder it has opened.
_ABOUT_HERE = ("demo", "door", "hook", "init", "install")
# Enabling a plugin starts a project's guard, and a file's tools are graded wherever it lies.
_NOT_PERSONAL = ("classify", "registry")


class AgentName(StrEnum):
    """The coding agents whose hooks signoff speaks."""

    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"
    CURSOR = "cursor"


def is_typed(context: typer.Context, option: str) -> bool:
    """Whether a global option is on the command line, and not from the environment."""
    source = context.find_root().get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"


def is_guard(folder: Path) -> bool:
    """Whether a folder holds a guard's files."""
    return (folder / "guard.json").exists() or (folder / "policy.cedar").exists()


def meant_folder(context: typer.Context, folder: Path) -> Path:
    """Where a `.vendo` that nobody named is not there, one above stands in, or the user's own."""
    source = context.get_parameter_source("folder")
    is_named = source is None or source.name != "DEFAULT" or context.params["url"]
    command = context.invoked_subcommand
    if is_named and folder.is_dir() and command != "init":
        Project(folder).check_is_meant()
    if is_named or command in _ABOUT_HERE or folder.exists():
        return folder
    above = filter(_is_ours, (parent / folder for parent in Path.cwd().parents))
    personal = [user_guard()] if command not in _NOT_PERSONAL and is_guard(user_guard()) else []
    if (found := next(chain(above, personal), None)) is None:
        return folder
    common.warn(f"note: there is no {folder} here, so this is about {found}")
    return found


def _is_ours(folder: Path) -> bool:
    """Another user's files could name programs to run, and so are used only when they are named."""
    try:
        is_owned = sys.platform == "win32" or folder.stat().st_uid == os.getuid()
        return is_owned and (is_guard(folder) or (folder / "data").is_dir())
    except OSError:
        return False


def project_guard(context: typer.Context) -> Path | None:
    """The project's folder, if it has one. A `.vendo` that a stray command made is none."""
    folder = common.options.folder.absolute()
    if not folder.is_dir() and is_typed(context, "folder"):
        raise ConfigError(
            f"There is no folder {folder}. Make it with `signoff init --preset coding`"
        )
    return folder if is_guard(folder) or is_typed(context, "folder") else None
