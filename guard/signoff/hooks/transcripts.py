"""The calls in the transcripts that agents keep."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from signoff.hooks.agents import Agent
from signoff.hooks.events import named_by, slug
from signoff.hooks.windows import posix_arguments, posix_path
from signoff_connectors.contract import Json
from signoff_connectors.errors import ConfigError

_USUAL = {"claude-code": "projects", "codex": "sessions", "gemini": "tmp"}
_HOME = re.compile(r"(?:/[a-z](?=/Users))?/(?:Users|home)/[^/]+|/root(?=/|$)")
_CODEX_SHELLS = ("exec_command", "shell", "shell_command", "container.exec")
# Hooks see neither of these, but they do see the commands that `exec` runs.
_CODEX_UNHOOKED = ("write_stdin", "exec")


@dataclass(frozen=True)
class PastCall:
    """A call as its hook would have been told of it."""

    id: str
    tool: str
    args: Json
    cwd: str | None
    at: str = ""
    created: tuple[str, ...] = ()
    """The files that it names and that its session has made."""


@dataclass
class Session:
    """One run's calls, its subagents' included."""

    calls: list[PastCall] = field(default_factory=list)
    starts: list[tuple[bool, str, str]] = field(default_factory=list)
    """For each of its files: whether it is a subagent's, when it starts, and in which folder."""
    creating: set[str] = field(default_factory=set)
    """The ids of the calls whose results say that they made a file."""

    @property
    def workspace(self) -> str | None:
        """The folder where it started."""
        return min(self.starts)[2] if self.starts else None

    @cached_property
    def home(self) -> str | None:
        """The home of whoever ran it, if the workspace or a path in `.claude` shows it."""
        files = (str(call.args.get("file_path")) for call in self.calls)
        paths = chain([self.workspace or ""], (file for file in files if "/.claude/" in file))
        return next((found[0] for found in map(_HOME.match, paths) if found), None)


@dataclass
class Transcripts:
    """What a set of files holds."""

    sessions: dict[str, Session] = field(default_factory=dict)
    damaged: list[str] = field(default_factory=list)
    """The lines that could not be read, as `file:line`."""

    def session(self, name: object) -> Session:
        """The session of this name, which is made on first use."""
        return self.sessions.setdefault(str(name), Session())


def read_transcripts(agent: Agent, paths: list[Path]) -> Transcripts:
    """Read files and folders, by default the agent's own. Raises `ConfigError`."""
    if agent.name not in _USUAL:
        raise ConfigError(f"The form of {agent.title}'s transcripts is not known")
    found = Transcripts()
    files: dict[Path, None] = {}
    for path in paths or [agent.user_folder / _USUAL[agent.name]]:
        if not path.exists():
            raise ConfigError(
                f"There is no {path}. Name {agent.title}'s transcripts or their folder"
            )
        files |= dict.fromkeys(sorted(path.rglob("*.jsonl")) if path.is_dir() else [path])
    for file in files:
        try:
            _READERS[agent.name](file, _lines(file, found), found)
        except OSError as error:
            raise ConfigError(f"{file}: cannot be read: {error.strerror}") from error
    for session in found.sessions.values():
        if all(call.at for call in session.calls):
            session.calls.sort(key=lambda call: call.at)
        session.calls = list(_with_created_files(session))
    return found


def _with_created_files(session: Session) -> Iterator[PastCall]:
    """As for a hook, only a write's result says that it made its file."""
    created = list[str]()
    for call in session.calls:
        yield replace(call, created=named_by(call.args, created))
        if call.tool == "Write" and call.id in session.creating:
            created.append(str(call.args.get("file_path")))


def _lines(file: Path, found: Transcripts) -> Iterator[Json]:
    """Each object. After a crash, the next one may follow a cut line without a break."""
    decoder = json.JSONDecoder(strict=False)
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            at, is_whole = 0, True
            line = line.strip().strip("\0")
            while 0 <= at < len(line):
                try:
                    value, at = decoder.raw_decode(line, at)
                except (ValueError, RecursionError):
                    following = _LINE_START.search(line, at + 1)
                    at, is_whole = following.start() if following else -1, False
                else:
                    is_whole &= isinstance(value, dict)
                    yield _object(value)
            if not is_whole:
                found.damaged.append(f"{file}:{number}")


_LINE_START = re.compile(r'\{"(?:parentUuid|timestamp)"')


def _claude_code(file: Path, lines: Iterable[Json], found: Transcripts) -> None:
    name, cwd, started, is_windows = str(file), None, set(), False
    for line in lines:
        name, at = str(line.get("sessionId") or name), str(line.get("timestamp") or "")
        if folder := _folder(posix_path(str(line.get("cwd")))):
            cwd, is_windows = folder, folder != line["cwd"]
        if cwd and name not in started:
            started.add(name)
            start = bool(line.get("isSidechain")), at, _project(file, cwd)
            found.session(name).starts.append(start)
        # Some versions keep a subagent's turns only as progress of the call that started it.
        inner = _object(_object(line.get("data")).get("message"))
        turn = inner if line.get("type") == "progress" else line
        for block in map(_object, _list(_object(turn.get("message")).get("content"))):
            if block.get("type") == "tool_use":
                call = _call(block.get("id"), block.get("name"), block.get("input"), cwd, at)
                if is_windows:
                    call = replace(call, args=posix_arguments(call.args))
                found.session(name).calls.append(call)
            elif str(block.get("content")).startswith("File created"):
                found.session(name).creating.add(str(block.get("tool_use_id")))


def _project(file: Path, cwd: str) -> str:
    """After `/clear`, a session starts wherever the shell was, but is filed under its project."""
    names = {folder.name for folder in file.absolute().parents[:3]}
    above = map(str, PurePosixPath(cwd).parents[:-1])
    return next((folder for folder in [cwd, *above] if slug(folder) in names), cwd)


def _codex(file: Path, lines: Iterable[Json], found: Transcripts) -> None:
    session, cwd = found.session(file), None
    for line in lines:
        item = _object(line.get("payload"))
        if line.get("type") in ("session_meta", "turn_context"):
            cwd = _folder(item.get("cwd")) or cwd
            if cwd and not session.starts:
                session.starts.append((False, "", cwd))
        elif line.get("type") == "response_item":
            session.calls += _codex_call(item, cwd)
        elif (ran := _object(item.get("item"))).get("type") == "CommandExecution":
            id, where = str(ran.get("id")), unquote(str(ran.get("cwd"))).removeprefix("file://")
            if id.startswith("exec-"):
                args = {"command": ran.get("command")}
                session.calls.append(_call(id, "Bash", args, _folder(where) or cwd))


def _codex_call(item: Json, cwd: str | None) -> list[PastCall]:
    kind, name = item.get("type"), str(item.get("name"))
    if kind == "custom_tool_call":
        args: Any = {"command": item.get("input")}
    elif kind == "local_shell_call":
        name, args = "shell", _object(item.get("action"))
    elif kind == "function_call":
        try:
            args = json.loads(item.get("arguments") or "{}")
        except (ValueError, TypeError, RecursionError):
            args = item["arguments"]
    else:
        return []
    if name in _CODEX_UNHOOKED:
        return []
    if name in _CODEX_SHELLS:
        args = _object(args)
        if isinstance(args.get("workdir"), str):
            cwd = _folder(str(Path(cwd or "", args["workdir"])))
        match args.get("cmd", args.get("command")):
            case ["apply_patch", patch]:
                name, args = "apply_patch", {"command": patch}
            case command:
                name, args = "Bash", {"command": command}
    elif str(item.get("namespace")).startswith("mcp__"):
        name = f"{item['namespace'].rstrip('_')}__{name}"
    return [_call(item.get("call_id"), name, args, cwd)]


def _gemini(file: Path, lines: Iterable[Json], found: Transcripts) -> None:
    roots = (folder / ".project_root" for folder in file.absolute().parents[:3])
    root = next((each for each in roots if each.is_file()), None)
    cwd = _folder(root.read_text(errors="replace").strip()) if root else None
    session = found.session(file)
    session.starts += [(False, "", cwd)] if cwd else []
    # A line is written again whenever a call's status changes.
    calls: dict[object, PastCall] = {}
    for line in lines:
        messages = _list(_object(line.get("$set", line)).get("messages"))
        for message in [line, *map(_object, messages)]:
            for each in map(_object, _list(message.get("toolCalls"))):
                call = _call(each.get("id"), each.get("name"), each.get("args"), cwd)
                calls[call.id or len(calls)] = call
    session.calls += calls.values()


def _call(id: object, tool: object, args: object, cwd: str | None, at: str = "") -> PastCall:
    given = args if isinstance(args, dict) else {"input": args}
    return PastCall(str(id or ""), str(tool), given, cwd, at)


def _folder(value: object) -> str | None:
    return value if isinstance(value, str) and value.startswith("/") else None


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


_READERS: dict[str, Callable[[Path, Iterable[Json], Transcripts], None]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini": _gemini,
}
