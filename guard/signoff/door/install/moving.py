"""The install. All is read and checked before the first write, and the door's file is last."""

import asyncio
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from signoff.config.project import Project
from signoff.door.install import entry
from signoff.door.install.choosing import Choice, Confirm
from signoff.door.install.claude_code import ClaudeCodeProtections
from signoff.door.install.clients import McpClient, Scope, door_among, is_committed
from signoff.door.install.drafts import AS_IN_A_CLIENT, Draft, read_guard_json
from signoff.door.install.listing import ServerTools, missing_at_door
from signoff.door.install.protections import EditorProtections, Protections
from signoff.door.install.receipts import Edit, Moved, Receipt, Receipts, digest_of
from signoff.door.install.undoing import undo
from signoff_connectors.contract import Json
from signoff_connectors.errors import ConfigError, Conflict
from signoff_connectors.files import write_json
from signoff_connectors.mcp.clients import ClientConfig, is_the_door
from signoff_connectors.mcp.settings import McpServer

_PROTECTIONS: dict[str, type[Protections]] = {
    "claude-code": ClaudeCodeProtections,
    "cursor": EditorProtections,
    "vscode": EditorProtections,
}


@dataclass
class Report:
    """What to tell the user, and whether any file changed."""

    lines: list[str] = field(default_factory=list)
    changed: bool = False


def install(client: McpClient, scopes: list[Scope], project: Project, confirm: Confirm) -> Report:
    """Put the servers of each list behind a door of its own, and name all that stays unguarded."""
    report, root = Report(), project.folder.resolve().parent
    protections = [_PROTECTIONS.get(client.name, Protections)(client, s, root) for s in scopes]
    for each in protections:
        _Installation(each, project, report).carry_out(confirm)
    for scope in dict.fromkeys([*scopes, *client.scopes]):
        if names := ", ".join(_unguarded(scope, project)):
            advice = (
                "" if scope in scopes else f" in {scope.file}. Install with --file to move them"
            )
            report.lines.append(f"Not guarded: {names}{advice}.")
    if others := dict.fromkeys(name for each in protections for name in each.unguarded()):
        report.lines.append(f"Not guarded: {', '.join(others)}.")
    return report


def _unguarded(scope: Scope, project: Project) -> Json:
    moved = (each for receipt in Receipts(project).all() for each in receipt.moved)
    replaced = {each.name for each in moved if each.left_in == str(scope.file)}
    servers = scope.servers().items()
    return {name: each for name, each in servers if name not in replaced and not is_the_door(each)}


class _Installation:
    """An install for one list of servers."""

    def __init__(self, protections: Protections, project: Project, report: Report) -> None:
        self._protections, self._project, self._report = protections, project, report
        self._client, self._source = protections.client, protections.scope
        self._folder, self._receipts = project.folder.resolve(), Receipts(project)
        self._settings = read_guard_json(project)
        self._drafts: dict[Path, Draft] = {}
        self._target, self._command = self._where_the_door_goes()
        servers = self._target.servers()
        self._name = door_among(servers) or self._free_name()
        self._door: Json = servers.get(self._name, {})
        entry.check_door(self._door, self._name, self._target.file, self._folder)
        self._id = f"{self._client.name}/{self._target.kind}"

    def carry_out(self, confirm: Confirm) -> None:
        """Move the servers into guard.json, and put the door in their place."""
        if reason := self._protections.against_the_door():
            raise Conflict(f"Nothing was changed: {reason}")
        choice, lines = Choice(self._protections, self._project), self._report.lines
        config = choice.make(_unguarded(self._source, self._project), self._name, confirm)
        moved = [self._move(n, server, choice.listings[n]) for n, server in config.servers.items()]
        tools = {name: choice.listings[name].tools for name in config.servers}
        for file, place, rule in self._protections.carried_over(tools, self._name):
            self._draft(file).add(place, rule)
        self._make_room(moved)
        options = self._open_door(config)

        if any(draft.is_changed for draft in self._drafts.values()):
            receipt, is_first = self._write(moved, config)
            self._report.changed = True
            self._describe(receipt, config)
            self._compare(choice, config, options, receipt if is_first else None)
        else:
            lines.append(f"{self._target.file} has the door already.")
        lines += [f'Left "{name}": {reason}.' for name, reason in choice.staying.items()]
        lines += config.notes + self._outdated()

    def _where_the_door_goes(self) -> tuple[Scope, list[str] | None]:
        """A committed file gets none of this machine's paths. A door in one keeps its command."""
        source, local = self._source, entry.local_command(self._folder)
        if source.kind != "project" or not is_committed(source.file):
            return source, local
        if door_among(source.servers()):
            return source, None
        if self._client.name == "claude-code":
            if source.place:
                return self._client.scopes[1], local
            advice = "Import a plugin's servers with `signoff init --from`"
        elif portable := entry.portable_command(self._folder):
            return source, portable
        else:
            advice = "Install signoff on PATH or in the project, or have git ignore the file"
        raise Conflict(
            f"Nothing was changed: {source.file} is committed, so it cannot name a path of this"
            f" machine. {advice}"
        )

    def _free_name(self) -> str:
        """One entry hides another of its name. Seven letters leave the door's tools their room."""
        protections = type(self._protections)(self._client, self._target, self._folder.parent)
        taken = {*self._target.servers(), *protections.neighbours()}
        first = "guarded" if self._target.kind == "user" else "signoff"
        names = (f"guard-{number}" if number > 1 else first for number in count(1))
        return next(name for name in names if name not in taken)

    def _draft(self, file: Path) -> Draft:
        if file not in self._drafts:
            self._drafts[file] = Draft(file)
        return self._drafts[file]

    def _move(self, name: str, server: McpServer, listing: ServerTools) -> Moved:
        source, servers = self._source, self._settings.setdefault("mcpServers", {})
        replaced = servers.get(name)
        chosen = {key: value for key, value in (replaced or {}).items() if key in AS_IN_A_CLIENT}
        written = server.model_dump(mode="json", exclude_defaults=True)
        servers[name] = (replaced or {}) | written | chosen
        # Whichever install is undone last puts back what was there before the first.
        for earlier in (each for receipt in self._receipts.all() for each in receipt.moved):
            if earlier.name == name and earlier.added:
                replaced = earlier.replaced
        draft, left_in = self._draft(self._target.file), None
        if self._target == source:
            written_as = draft.open(source.place).pop(name)
        else:
            written_as, left_in = source.servers()[name], str(source.file)
            draft.add((*self._target.place[:-1], "disabledMcpServers"), name)
        return Moved(
            name=name,
            place=list(source.place),
            entry=written_as,
            added=servers[name],
            replaced=replaced,
            left_in=left_in,
            instructions=len(listing.instructions),
        )

    def _make_room(self, moved: list[Moved]) -> None:
        earlier = self._earlier()
        behind = [*(earlier.moved if earlier else ()), *moved]
        if moved and (room := self._protections.room_for([each.instructions for each in behind])):
            self._draft(room.file).put(room.place, room.item)

    def _open_door(self, config: ClientConfig) -> list[str]:
        options = entry.options_of(self._door) if self._door else ["--install", self._id]
        door = dict(self._door)
        if self._command:
            door |= {"command": self._command[0], "args": [*self._command[1:], "door", *options]}
        if self._client.name == "vscode":
            door = {"type": "stdio"} | door
        if env := entry.environment(self._door, self._client, config):
            door["env"] = env
        self._draft(self._target.file).open(self._target.place)[self._name] = door
        return options

    def _earlier(self) -> Receipt | None:
        places = [list(self._target.place), *([None] if self._door else [])]
        found = (each for each in self._receipts.all() if each.file == self._target.file)
        return next((each for each in found if each.door in places), None)

    def _edit(self, file: Path) -> Edit:
        backup = self._receipts.back_up(file).name if file.exists() else None
        return Edit(file=file, backup=backup, made_folder=not file.parent.exists())

    def _write(self, moved: list[Moved], config: ClientConfig) -> tuple[Receipt, bool]:
        receipts, earlier, own = self._receipts, self._earlier(), self._draft(self._target.file)
        others = [each for each in receipts.all() if each != earlier]
        edit = self._edit(own.file)
        first = earlier or Receipt(
            **dict(edit),
            install=self._id,
            door=list(self._target.place),
            order=max((each.order for each in others), default=0) + 1,
            had_door=bool(self._door),
        )
        edits = {each.file: each for each in first.edits}
        rest = [draft for draft in self._drafts.values() if draft is not own and draft.is_changed]
        new = [draft.file for draft in rest if draft.file not in edits]
        for draft in rest:
            edits[draft.file] = draft.noted_in(edits.get(draft.file) or self._edit(draft.file))
        # The client still has these itself, or has refused them.
        hidden = {name for s in (self._source, *self._client.scopes) for name in s.servers()}
        hidden.update(first.hidden)
        siblings = [each for each in others if (each.install or "").startswith(self._client.name)]
        if siblings and not earlier:  # Their door offers the project's own servers already.
            hidden |= self._settings.get("mcpServers", {}).keys()
        secrets = {name: each.value for name, each in config.secrets.items() if not each.is_default}
        receipt = own.noted_in(first).model_copy(
            update={
                "moved": [*(m for m in first.moved if m.name not in config.servers), *moved],
                "hidden": sorted(hidden - {self._name}),
                "secrets": first.secrets | secrets,
                "edits": list(edits.values()),
            }
        )
        receipts.save(receipt)
        if moved or not self._project.settings_file.exists():
            write_json(self._project.settings_file, self._settings)
        for draft in (*rest, own):
            draft.write(private=draft.file.name == ".claude.json")
        for file in new:
            edits[file] = edits[file].model_copy(update={"result": digest_of(file)})
        result = first.result if earlier else digest_of(own.file)
        receipt = receipt.model_copy(update={"result": result, "edits": list(edits.values())})
        receipts.save(receipt)
        return receipt, earlier is None

    def _describe(self, receipt: Receipt, config: ClientConfig) -> None:
        lines, names = self._report.lines, ", ".join(config.servers)
        lines.append(f'Added the door to {receipt.file}, as "{self._name}".')
        if names:
            lines.append(f"Moved {names} behind it, into {self._project.settings_file}.")
        elif not receipt.moved:
            lines.append(f"No server moved. Add some to {self._project.settings_file}.")
        if names and self._target != self._source:
            lines.append(
                f"{self._source.file} is committed, so it is unchanged. For you alone, its own"
                f" entries for {names} are switched off."
            )
        for edit in receipt.edits:
            if edit.file in self._drafts and edit.items:
                lines.append(f"Copied the rules for their tools to the new names, in {edit.file}.")
            for place, *_ in edit.values[-1:] if edit.file in self._drafts else ():
                lines.append(f"Raised {place[-1]} in {edit.file}, so that their instructions fit.")
        if config.secrets:
            lines.append(
                f"{', '.join(config.secrets)} stayed in the client's file, in the door's \"env\"."
                " Set the same variables to use those servers from a shell."
            )
        if receipt.backup:
            backup = self._receipts.folder / receipt.backup
            lines.append(f"The file as it was, with any comments, is {backup}.")

    def _compare(
        self, choice: Choice, config: ClientConfig, options: list[str], new: Receipt | None
    ) -> None:
        """List the tools through the door. A new install whose door does not work is undone."""
        lines, listings = self._report.lines, {n: choice.listings[n] for n in config.servers}
        for name, listing in listings.items():
            if listing.tools is None:
                lines.append(f'The tools of "{name}" were not compared. {listing.failure}')
        wanted = [name for each in listings.values() for name in (each.tools or {}).values()]
        if not wanted:
            return
        env = entry.secret_variables(config)
        command = [*entry.local_command(self._folder), "door", *options]
        try:
            missing = asyncio.run(missing_at_door(command, env, wanted))
        except ConfigError as error:
            if new is None:
                raise
            undo(new, self._project)
            raise ConfigError(f"{error}\nThe install was undone") from error
        lines.append(f"The door lists {len(wanted) - len(missing)} of their {len(wanted)} tools.")
        if missing:
            lines.append(f"It leaves out {', '.join(sorted(missing))}. See `signoff tools`.")

    def _outdated(self) -> list[str]:
        if (receipt := self._earlier()) is None:
            return []
        again = "Run `install --undo`, and install again."
        if receipt.install is None:
            return [f"An older signoff moved servers here without the client's rules. {again}"]
        return [
            f'"{each.name}" has changed in {each.left_in} since it moved. {again}'
            for each in receipt.moved
            if each.left_in == str(self._source.file)
            and self._source.servers().get(each.name) != each.entry
        ]
