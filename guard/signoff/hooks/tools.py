"""From an agent's tool and input to a call and its descriptor, by the table in tools.toml."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from signoff.effects.names import matches
from signoff_connectors.contract import Hints, Json, ToolDescriptor
from signoff_connectors.names import tool_name

_MCP = re.compile(r"mcp__(.+?)__(.+)|mcp_([^_]+)_(.+)|MCP:()(.+)", re.DOTALL)
_PATCHED = re.compile(r"^\s*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$", re.MULTILINE)
_SHELL_PATCH = re.compile(r"\s*apply_patch <<\s*(['\"])(\w+)\1\n(.*)\n\2\s*", re.DOTALL)
_URL = re.compile(r"\S*://\S+")
_READS_FILES = re.compile(r"(?:read|get|view)_\w*file")
_GLOBS = ("glob", "include_pattern", "include", "paths")
_PATHS = ("path", "paths", "file_path")
# A model words these anew when it repeats a call.
_REMARKS = ("description", "instruction", "justification")


@dataclass(frozen=True)
class AgentCall:
    """A call in the guard's terms."""

    descriptor: ToolDescriptor
    args: Json
    is_conversation: bool = False
    """The agent's own prompt for it is the very purpose of the tool."""
    door_tool: str | None = None
    """Its name behind the door, if its MCP server has the door's name."""

    def is_like(self, tool: str, args: Json) -> bool:
        """Whether another call does the same."""
        remarks = _REMARKS if self.descriptor.arguments else ()
        mine, theirs = ({k: v for k, v in a.items() if k not in remarks} for a in (self.args, args))
        if tool == "codex_apply_patch":  # From a here-document, it may end in a line break or not.
            mine, theirs = ({"patch": str(each.get("command")).strip()} for each in (mine, theirs))
        return tool == self.descriptor.name and mine == theirs


def translate(agent: str, tool: str, args: Json) -> AgentCall:
    """The call as the guard judges it. `files` and `urls` are added where a text holds them."""
    if agent == "codex" and tool == "Bash":
        whole = _SHELL_PATCH.fullmatch(str(args.get("command")))
        if whole and whole[2] not in whole[3].split("\n"):
            tool, args = "apply_patch", {"command": whole[3]}
    entry = _table(agent).get(tool)
    named: Json = {"name": tool_name(agent, tool), "toolkit": agent, "raw_name": tool}
    if entry is None and (mcp := _MCP.fullmatch(tool)):
        server, own = (part for part in mcp.groups() if part is not None)
        # A file server shows a secret file as readily as the agent's own tool does.
        shown = {name: "path" for name in _PATHS if name in args and _READS_FILES.match(own)}
        named |= {"raw_name": own, "arguments": shown or None}
        if (languages := _known_read(server, own)) is not None:
            saves = any(args.get(name) for name in languages if languages[name] == "path:write")
            named |= {"risk": "write" if saves else "read", "arguments": languages or None}
        described = ToolDescriptor(**named, origin="mcp", untrusted=True)
        return AgentCall(described, args, door_tool=own if server == "signoff" else None)
    if entry is None:
        return AgentCall(ToolDescriptor(**named, risk="destructive"), args)

    risk, languages = entry.get("risk"), entry.get("arguments", {})
    if tool == "apply_patch":
        touched = _PATCHED.findall(str(args.get("command")))
        args = args | {"files": [path.strip() for _, path in touched]}
        if not touched or any(verb == "Delete File" for verb, _ in touched):
            risk = "destructive"
    elif "files" in languages:
        args = _with_searched_files(args)
    elif "urls" in languages:
        urls = _URL.findall(str(args.get("prompt")))
        args = args | {"urls": [url.strip("\"'`()<>.,;") for url in urls]}
    # With its path under a name that the table lacks, a call would seem to touch nothing.
    if languages and "files" not in languages and not any(map(args.get, languages)):
        risk = risk and "destructive"
    hints = Hints(open_world=entry.get("web"))
    described = ToolDescriptor(**named, risk=risk, arguments=languages or None, hints=hints)
    return AgentCall(described, args, entry.get("conversation", False))


def _with_searched_files(args: Json) -> Json:
    """A search of `.env` by a glob shows what reading it would."""
    given = next(filter(None, map(args.get, _GLOBS)), None)
    globs = [each for each in (given if isinstance(given, list) else [given]) if each]
    folder = str(args.get("path") or args.get("dir_path") or ".")
    names = [name for glob in globs for name in _names_in(str(glob))]
    return args | {"files": [posixpath.join(folder, name) for name in names]} if names else args


def _names_in(glob: str) -> Iterator[str]:
    if braces := re.fullmatch(r"([^\s{]*)\{([^{}]*)\}([^\s{]*)", glob):
        glob = " ".join(braces[1] + each.strip() + braces[3] for each in braces[2].split(",", 99))
    for name in re.split(r"[\s,{}]+", glob):
        if name and name[0] != "!":
            yield ".env" if matches(".env", posixpath.basename(name)) else name.rstrip("*") or "."


def _known_read(server: str, tool: str) -> dict[str, str] | None:
    """The languages of a well-known MCP server's tool that only reads."""
    tables = (each for name, each in _tables()["mcp"].items() if name in server.lower())
    entries = (entry for table in tables for entry in table.items())
    return next((languages for names, languages in entries if tool in names.split("|")), None)


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("tools.toml").read_text(encoding="utf-8"))


@cache
def _table(agent: str) -> dict[str, dict[str, Any]]:
    entries = dict(_tables()[agent])
    talk = {"risk": "read", "conversation": True}
    table = dict.fromkeys(entries.pop("conversation").split(), talk)
    return table | {name: entry for names, entry in entries.items() for name in names.split("|")}
