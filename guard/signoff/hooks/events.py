"""What a hook tells the guard and what it is told, in the same words for every agent."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from signoff.effects import Place
from signoff.hooks.agents import AGENTS, AgentName
from signoff_connectors.contract import Folder, Json, Model

# Where macOS keeps each user's temporary folder.
_MAC_TEMPORARY = ("/var/folders", "/private/var/folders")


class HookEvent(Model):
    """A call that is about to run or has run, or the end of a session."""

    agent: AgentName
    kind: Literal["before", "after", "end"]
    session: str = Field(min_length=1)
    call_id: str | None = None
    parent_id: str | None = None
    """The call that this one is a part of."""
    tool: str = ""
    args: Json = Field(default_factory=dict)
    intent: str | None = None
    workspace: Folder | None = None
    cwd: Folder | None = None
    place: Place = Field(default_factory=Place)
    """The other folders on the agent's machine and, for a service, what its paths lead to there."""
    can_prompt: bool = False
    output: Any = None
    error: str | None = None
    was_refused: bool = False
    """The agent says that it did not run the call."""


class HookAnswer(Model):
    """`pass` leaves the call to the agent's own rules, and `allow` skips its prompt."""

    decision: Literal["pass", "allow", "prompt", "wait", "deny"] = "pass"
    reason: str = ""
    approval_id: str | None = None
    hold: float = 0
    """For how many seconds a parked call is worth holding."""


class Held(Model):
    """How the wait for a parked call ended."""

    is_decided: bool
    answer: HookAnswer | None = None
    """Set if the call can no longer run."""


def slug(path: str) -> str:
    """What an agent calls the folder in which it keeps a project's transcripts and notes."""
    return re.sub(r"[^A-Za-z0-9]", "-", path)


def named_by(args: Json, files: Iterable[str]) -> tuple[str, ...]:
    """Those of these files that a shell command may name. Only they are stored with the call."""
    command = str(args.get("command", ""))
    return tuple(file for file in files if file.rpartition("/")[2] in command)


def place_of(agent: str, home: str | None, guard: str | None, workspace: str | None) -> Place:
    """The folders around an agent's calls. Its own plans count as temporary files."""
    known = AGENTS[agent]
    # A repository's worktrees share its notes.
    repository = (workspace or "").partition("/.claude/worktrees/")[0]
    path, name = slug(repository), slug(Path(workspace or "").name)
    # Gemini keeps programs in tmp/bin.
    names = {"path": path or "-", "name": "-" if name.lower() in ("", "bin") else name.lower()}
    scratch = [f"{home or '~'}/{known.folder}/{each.format(**names)}" for each in known.scratch]
    temporary = (*Place().temporary, *_MAC_TEMPORARY, *scratch)
    return Place(home=home, guard=guard, temporary=temporary)
