"""Claude Code's protections. Permission rules are carried over; any other keeps its server."""

import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from signoff.door.install.clients import (
    TOP,
    Place,
    Scope,
    is_committed,
    read_document,
    repository_of,
    value_at,
)
from signoff.door.install.protections import Addition, Protections, Tools, named_in
from signoff.door.names import door_name
from signoff_connectors.contract import Json
from signoff_connectors.errors import ConfigError
from signoff_connectors.names import name_start, tool_name

MANAGED = Path(
    {
        "darwin": "/Library/Application Support/ClaudeCode",
        "win32": r"C:\Program Files\ClaudeCode",
    }.get(sys.platform, "/etc/claude-code")
)
_SETTINGS = ("settings.json", "settings.local.json")
# Claude Code cuts each server's instructions, and to it the door is one server.
_LIMIT, _USUAL_LIMIT = ("env", "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH"), 4096
_HEADING = 300


class ClaudeCodeProtections(Protections):
    """What Claude Code's settings deny or ask about.

    Read from every settings file that can apply, which for the user's list is any project's.
    """

    def against_the_door(self) -> str | None:
        """Where only listed servers may run, a door would be refused or would let others in."""
        if (MANAGED / "managed-mcp.json").exists():
            return f"{MANAGED / 'managed-mcp.json'} decides which servers run"
        for file, settings in self._settings.items():
            if settings.get("allowedMcpServers") is not None:
                return f"{file} has allowedMcpServers, which cannot see behind the door"
        return None

    def neighbours(self) -> dict[str, Path]:
        """Claude Code also reads the .mcp.json of each folder above the project."""
        found: dict[str, Path] = {}
        for folder in {each for root in self._roots for each in (root, *root.parents)}:
            if (file := folder / ".mcp.json") != self.scope.file:
                with suppress(ConfigError):  # Claude Code skips such a file too.
                    found |= dict.fromkeys(Scope("project", file).servers(), file)
        for project in self._projects if self.scope.kind == "user" else ():
            found |= dict.fromkeys(value_at(project, TOP), self.scope.file)
        return found | super().neighbours()

    def against_starting(self, name: str, entry: object) -> str | None:
        """A server stays if Claude Code would refuse to start it, here or in another project."""
        if any(name in _list(each, "disabledMcpServers") for each in self._projects):
            return "it is switched off in Claude Code"
        if self.scope.kind == "project":
            if _spelt(name) in self._choices("disabledMcpjsonServers"):
                return "you rejected it in Claude Code (disabledMcpjsonServers)"
            if self._choices("enabledMcpjsonServers") and not self.is_approved(name):
                return "you have not approved it in Claude Code yet"
        for file, settings in self._settings.items():
            if any(_denies(each, name, entry) for each in _list(settings, "deniedMcpServers")):
                return f"{file} has it in deniedMcpServers"
        return None

    def is_approved(self, name: str) -> bool:
        """Only a project's servers need approval."""
        holders = (*self._settings.values(), *self._projects)
        return (
            self.scope.kind != "project"
            or any(value_at(each, ("enableAllProjectMcpServers",)) is True for each in holders)
            or _spelt(name) in self._choices("enabledMcpjsonServers")
        )

    def against_renaming(self, name: str, tools: Tools, door: str) -> str | None:
        """A server stays for a rule that cannot be copied, or a hook or agent that names it."""
        for file, place, rule in self._rules():
            if place[-1] != "allow" and _tool_patterns(rule, name):
                if file.is_relative_to(MANAGED):
                    return f"{file} has the rule {rule}, which only its administrator can copy"
                if tools is None:
                    return f"{file} has the rule {rule}, and its tools could not be listed"
        server = re.escape(_spelt(name))
        mention = rf'mcp__{server}(__|(?![\w-]))|"server": "{re.escape(name)}"'
        known = tools or {"": name_start(f"mcp_{name}")}
        pairs = [(_full(name, raw), _full(door, new)) for raw, new in known.items()]
        scripts: list[Path] = []
        for file, group in self._hooks():
            matcher = str(group.get("matcher") or "*")
            if re.search(mention, json.dumps(group)) or any(
                _hook_runs(matcher, old) != _hook_runs(matcher, new) for old, new in pairs
            ):
                return f"a hook in {file} goes by its tools' names, which the door changes"
            scripts += self._scripts(group)
        folders = [self.client.settings, *(root / ".claude" for root in self._roots)]
        patterns = ("agents/**/*.md", "commands/**/*.md", "skills/*/SKILL.md", "hooks/*")
        files = [file for folder in folders for each in patterns for file in folder.glob(each)]
        in_agent = rf"|mcpServers:[\s\w,\"'\[-]*(?<![\w-]){re.escape(name)}(?![\w:-])"
        return named_in([*scripts, *files], mention + in_agent)

    def carried_over(self, servers: Mapping[str, Tools], door: str) -> Iterator[Addition]:
        """Each copy goes beside its rule or, if that is committed, into the user's own settings."""
        names = [new for tools in servers.values() for new in (tools or {}).values()]
        for file, place, rule in self._rules():
            if file.is_relative_to(MANAGED):
                continue
            for name, tools in servers.items():
                foreign = set(names) - set((tools or {}).values())
                for copy in _copies(rule, place[-1], name, tools or {}, door, foreign):
                    yield Addition(self._own(file), place, copy)

    def room_for(self, instructions: Collection[int]) -> Addition | None:
        """The limit is raised in the user's own settings, as far as the door's servers need."""
        file = self.root / ".claude" / _SETTINGS[1]
        if self.scope.kind == "user":
            file = self.client.settings / _SETTINGS[0]
        chosen = [str(value_at(each, _LIMIT)) for each in self._settings.values()]
        limit = max((int(each) for each in chosen if each.isdecimal()), default=_USUAL_LIMIT)
        needed = _HEADING + sum(_HEADING + min(each, limit) for each in instructions if each)
        return Addition(file, _LIMIT, str(needed)) if needed > limit else None

    def unguarded(self) -> list[str]:
        """Any enabled plugin may bring servers."""
        enabled: Json = {}
        for settings in self._settings.values():
            if isinstance(plugins := settings.get("enabledPlugins"), dict):
                enabled |= plugins
        return [f"any server of the plugin {name}" for name, is_on in enabled.items() if is_on]

    @cached_property
    def _projects(self) -> list[Any]:
        if self.scope.kind == "user":
            return list(self.client.projects.values())
        return [self.client.projects.get(self.client.scopes[1].place[1])]

    @cached_property
    def _roots(self) -> list[Path]:
        others = map(Path, self.client.projects) if self.scope.kind == "user" else ()
        return list(dict.fromkeys([self.root, repository_of(self.root), *others]))

    @cached_property
    def _settings(self) -> dict[Path, Json]:
        files = [
            self.client.settings / _SETTINGS[0],
            *(root / ".claude" / name for root in self._roots for name in _SETTINGS),
            MANAGED / "managed-settings.json",
            *sorted(MANAGED.glob("managed-settings.d/*.json")),
        ]
        return {file: read_document(file) for file in files if file.is_file()}

    def _own(self, file: Path) -> Path:
        is_shared = file.name == _SETTINGS[0] and file.parent != self.client.settings
        return file.with_name(_SETTINGS[1]) if is_shared and is_committed(file) else file

    def _choices(self, key: str) -> set[str]:
        holders = (*self._settings.values(), *self._projects)
        return {_spelt(str(name)) for each in holders for name in _list(each, key)}

    def _rules(self) -> Iterator[tuple[Path, Place, str]]:
        for file, settings in self._settings.items():
            for kind in ("deny", "ask", "allow"):
                for rule in _list(settings.get("permissions"), kind):
                    yield file, ("permissions", kind), str(rule)

    def _hooks(self) -> Iterator[tuple[Path, Json]]:
        holders = dict(self._settings)
        for file in self.client.settings.glob("plugins/cache/*/*/*/hooks/hooks.json"):
            with suppress(ConfigError):
                holders[file] = read_document(file)
        for file, holder in holders.items():
            events = holder.get("hooks")
            for event in events if isinstance(events, dict) else ():
                if "Tool" in event or "Permission" in event:
                    yield from ((file, g) for g in _list(events, event) if isinstance(g, dict))

    def _scripts(self, group: Json) -> Iterator[Path]:
        for hook in _list(group, "hooks"):
            command = re.sub(r"""["']""", "", str(value_at(hook, ("command",))))
            for word in command.split():
                word = re.sub(r"\$\{?CLAUDE_PROJECT_DIR\}?", ".", word)
                word = os.path.expandvars(re.sub(r"^~(?=/)", "$HOME", word))
                paths = (root / word for root in self._roots)
                yield from filter(os.path.isfile, paths)


def _list(holder: object, key: str) -> list[Any]:
    found = holder.get(key) if isinstance(holder, dict) else None
    return found if isinstance(found, list) else []


def _spelt(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _full(server: str, tool: str) -> str:
    return f"mcp__{_spelt(server)}__{_spelt(tool)}"


def _matches(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text))


def _tool_patterns(rule: str, server: str) -> set[str]:
    """What a rule asks of a tool's own name, once it has matched the server's part."""
    pattern, start = rule.partition("(")[0].strip(), _full(server, "")
    if pattern == start.removesuffix("__"):
        return {"*"}
    if "*" not in pattern:
        return {pattern.removeprefix(start)} if pattern.startswith(start) else set()
    # A `*` may end within the server's part, or run on into the tool's.
    cuts = [cut for cut in range(1, len(pattern) + 1) if _matches(pattern[:cut], start)]
    return {pattern[cut - (pattern[cut - 1] == "*") :] for cut in cuts} - {""}


def _copies(
    rule: str, kind: str, server: str, tools: Mapping[str, str], door: str, foreign: set[str]
) -> list[str]:
    """The rules that do for the door's tools what `rule` does for the server's."""
    pattern, bracket, rest = rule.partition("(")
    # Claude Code skips a wildcard that allows, unless the server's name is written out.
    if kind == "allow" and "*" in pattern and not pattern.startswith(_full(server, "")):
        return []
    prefix, copies = f"mcp_{server}", []
    for own in sorted(_tool_patterns(rule, server)):
        names = [new for raw, new in tools.items() if _matches(own, _spelt(raw))]
        # This one is for the tools that the server does not have yet.
        general = name_start(prefix) + own if "*" in own else door_name(tool_name(prefix, own))
        # A wildcard may also reach a server whose name starts with this one's, now or later.
        may_spread = "*" in own and (kind == "allow" or any(_matches(general, f) for f in foreign))
        if not may_spread and ("*" in own or not names):
            names = [general, *(new for new in names if not _matches(general, new))]
        copies += [f"mcp__{door}__{new}" for new in names]
    return [f"{copy}{bracket}{rest}" for copy in copies if not _matches(pattern, copy)]


def _hook_runs(matcher: str, tool: str) -> bool:
    if matcher == "*" or re.fullmatch(r"[\w|, -]+", matcher):
        return matcher == "*" or tool in re.split(r"[|, ]+", matcher)
    try:
        return bool(re.search(matcher, tool))
    except re.error:
        return False


def _denies(denial: object, name: str, entry: Any) -> bool:
    if not (isinstance(denial, dict) and isinstance(entry, dict)):
        return False
    command = [entry.get("command"), *_list(entry, "args")]
    url, pattern = str(entry.get("url") or "").lower(), str(denial.get("serverUrl") or "").lower()
    # Variables are filled in before Claude Code compares, so an entry with any may be the one.
    return (
        denial.get("serverName") == name
        or denial.get("serverCommand") == command
        or ("serverCommand" in denial and "${" in json.dumps(command))
        or bool(url and pattern and ("${" in url or _matches(f"{pattern.rstrip('/*')}*", url)))
    )
