"""`signoff hook`, `signoff install --hooks`, and what `doctor` says of hooks."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from signoff.cli import common
from signoff.cli.agents import AgentName, is_guard, is_typed, project_guard
from signoff.hooks.agents import AGENTS, Agent, user_guard
from signoff_connectors.errors import ConfigError

_HELP = "claude-code, codex, gemini or cursor."


def hook(
    context: typer.Context,
    agent: Annotated[AgentName | None, typer.Argument(metavar="AGENT", help=_HELP)] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the resident guard.")] = False,
) -> None:
    """Answer a coding agent's hook message, which is on stdin."""
    # A cloned repository could bring its own folder, or set the environment.
    url = common.options.url if is_typed(context, "url") else None
    typed = common.options.folder.absolute() if is_typed(context, "folder") else None
    folder = _service_folder(url) if url else typed or user_guard()
    if stop:
        from signoff.hooks import resident

        others = [common.options.folder, *user_guard().glob("services/*")]
        folders = [folder] if url or typed else [folder, *others]
        stopped = [each for each in folders if resident.stop(each.absolute())]
        said = [f"Stopped the resident guard of {each}." for each in stopped]
        common.say("\n".join(said) or "No resident guard is running.")
    elif agent is None:
        raise ConfigError(f"Name the agent: {_HELP}")
    else:
        from signoff.hooks.hook import main

        raise typer.Exit(main(agent.value, str(folder)))


def install_hooks(
    context: typer.Context,
    name: str,
    file: Path | None,
    *,
    project: bool,
    managed: bool,
    undo: bool,
) -> None:
    """`signoff install AGENT --hooks`."""
    if name not in AGENTS or sys.platform == "win32":
        raise ConfigError(f"Hooks are for Linux, macOS and WSL, and for {_HELP}")
    from signoff.hooks import install

    agent = AGENTS[name]
    usual = agent.settings_file(Path.cwd() if project else None)
    file = file.expanduser().absolute() if file else usual
    if undo:
        common.say("\n".join(install.remove(file)) or f"{file} has no hooks of signoff's.")
        return
    url = common.options.url
    folder = _service_folder(url) if url else project_guard(context) or user_guard()
    if managed:
        print(install.managed_settings(agent, folder))
        common.warn(f"Merge this into {agent.managed_file}. The guard's folder is {folder}.")
        return
    install.read_settings(file)
    if url:
        _join(url, folder)
    elif folder == user_guard() and not is_guard(folder):
        from signoff.cli.init import create_files
        from signoff.config.project import Project

        create_files(Project(folder), "coding")
    common.say("\n".join(install.add(agent, file, folder)))
    common.say(f"\n{agent.title}'s calls now go to {url or f'the guard in {folder}'}.")
    common.say(f"Left to do: {agent.trust}\nThen `signoff doctor` shows whether the hooks run.")
    if project and not agent.own_project_file:
        common.say(f"{file} now names paths of this machine, so keep it out of git.")
    if not url:
        common.say(f"See the log with `signoff --dir {shlex.quote(str(folder))} audit list`.")
        _warn_unless_user_may_approve(folder)
    for switch in install.switched_off(agent, Path.cwd()):
        common.warn(f"warning: {switch}.")


def hooked_file(name: str) -> Path | None:
    """The user's settings of this agent, if signoff's hooks are in them."""
    from signoff.hooks import install

    with suppress(ConfigError):
        if name in AGENTS and install.installed_paths(file := AGENTS[name].settings_file()):
            return file
    return None


def folder_to_examine(context: typer.Context) -> Path | None:
    """For `doctor`. None for someone who only has hooks that go to a service."""
    folder = common.options.folder
    is_meant = folder.is_dir() or is_typed(context, "folder")
    return folder if is_meant or not (user_guard() / "services").is_dir() else None


def hook_findings() -> Iterator[tuple[Literal["ok", "warning", "error"], str]]:
    """For `doctor`: whether each agent's installed hooks are active."""
    from signoff.hooks import install

    for agent in AGENTS.values():
        for file in dict.fromkeys([agent.settings_file(), agent.settings_file(Path.cwd())]):
            try:
                hooks = install.installed_paths(file)
            except ConfigError as error:
                yield "warning", f"{error}. Any hooks in it may not run"
                continue
            for paths in hooks:
                yield _finding(agent, file, paths)


def _finding(
    agent: Agent, file: Path, paths: tuple[Path, ...]
) -> tuple[Literal["ok", "warning", "error"], str]:
    from datetime import datetime

    from signoff.hooks import install
    from signoff.hooks.guards import Membership
    from signoff_connectors.files import read_model

    installed = f"{agent.title}'s hooks are installed in {file}"
    if switch := next(install.switched_off(agent, Path.cwd()), None):
        return "error", f"{installed}, but {switch}"
    if gone := next((path for path in paths if not path.exists()), None):
        return "error", f"{installed}, but there is no {gone}. Install them again"
    member = Membership.file(paths[-1])
    if member.exists() and (fault := read_model(member, Membership).fault()):
        return "error", f"{installed}, but no call can run: {fault}"
    seen = agent.seen_file(paths[-1])
    if not seen.exists():
        return "warning", f"{installed}, but none has run yet. {agent.trust}"
    last = datetime.fromtimestamp(seen.stat().st_mtime).astimezone()
    return "ok", f"{agent.title}'s hooks are active. One last ran at {last:%Y-%m-%d %H:%M}"


def _service_folder(url: str) -> Path:
    from urllib.parse import quote

    return user_guard() / "services" / quote(url.rstrip("/"), safe="").replace("%", "_")


def _join(url: str, folder: Path) -> None:
    """Check the token, and keep it where no call may read it."""
    from signoff.config.project import Project
    from signoff.hooks.guards import Membership
    from signoff_connectors.files import write_json

    member = Membership(url=url.rstrip("/"), token=os.environ.get("SIGNOFF_TOKEN", "").strip())
    if not member.token:
        raise ConfigError("Set SIGNOFF_TOKEN to a token of yours that has the role caller")
    if fault := member.fault():
        raise ConfigError(fault)
    Project(folder).make_data_folder()
    write_json(Membership.file(folder), member.to_json(), private=True)


def _warn_unless_user_may_approve(folder: Path) -> None:
    from signoff.hooks.preview import Preview

    if not Preview("claude-code", folder, common.local_user()).lets_user_approve():
        common.warn(
            f"warning: the policy of {folder} does not let you approve your own calls, so those"
            " that ask will wait for someone else. The coding preset does."
        )
