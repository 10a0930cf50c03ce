"""From a tool's grade to one call's own, where the tool declares its arguments' languages."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from signoff.base.text import fold_key
from signoff.effects import Commands, Place
from signoff.model.calls import CheckedCall
from signoff.model.reading import Reading
from signoff.model.tool import GradedTool
from signoff.risk.parameters import is_url
from signoff.tools.listing import Listing
from signoff_connectors.contract import Json, RunContext
from signoff_connectors.mcp.readers import is_reader

_WEB = ("http:", "https:", "ftp:", "ws:", "wss:", "//")
_NOWHERE = Place.model_construct()


def grade_call(
    tool: GradedTool, args: Json, judged: Json, place: Place, *, on_disk: bool = False
) -> tuple[GradedTool, Reading | None, Place]:
    """Return the tool as this call makes it, the reading, and the place with what was found.

    `judged` is `args` with their defaults. With `on_disk` it follows links, and blocks.
    """
    if _has_unlisted_address(tool, args):
        tool = tool.model_copy(update={"chooses_host": True})
    if not tool.arguments:
        if is_reader(tool.name, tool.toolkit):
            # Any other URI names something that the server itself holds.
            is_on_web = str(args.get("uri", "")).strip().lower().startswith(_WEB)
            tool = tool.model_copy(update={"chooses_host": is_on_web})
        return tool, None, place
    from signoff.effects import read_call
    from signoff.tools.disk import resolve

    declared, given = _to_read(tool, args, judged)
    if on_disk:
        place = resolve(declared, given, place)
    reading = read_call(declared, given, place, tool.risk)
    changes: dict[str, Any] = {
        "reveals_secrets": tool.reveals_secrets or reading.reveals_secrets,
        "open_world": tool.open_world or reading.open_world,
        "chooses_host": tool.chooses_host or reading.chooses_host,
        "untrusted": tool.untrusted or (reading.open_world and "untrusted" not in tool.fixed),
    }
    # A set grade stands for any command or statement, but not for an address that cannot be read.
    is_fixed = "risk" in tool.fixed and (tool.takes_programs or reading.effect.understood)
    if reading.graded and not is_fixed:
        changes |= {"risk": reading.risk, "risk_source": "arguments", "risk_reason": reading.reason}
    return tool.model_copy(update=changes), reading, place


def _has_unlisted_address(tool: GradedTool, args: Json) -> bool:
    """Some frameworks give no schema for a tool, and then only the call names its parameters."""
    if tool.input_schema.get("properties"):
        return False
    return any(is_url(name, {}, {}) for name in args if name not in (tool.arguments or ()))


def _to_read(tool: GradedTool, args: Json, judged: Json) -> tuple[dict[str, str], Json]:
    """The languages and the values. An undeclared default is the tool's choice, not the model's."""
    declared = dict(tool.arguments or {})
    given = args | {name: judged[name] for name in declared if name in judged}
    # Some servers take `To` for `to`.
    folded = {fold_key(name): language for name, language in declared.items() if language != "text"}
    declared = {
        name: folded[fold_key(name)] for name in args if fold_key(name) in folded
    } | declared
    # Under a misspelt name, every call would seem to have no recipient, host or path.
    for name in tool.misdeclared():
        if name not in given:
            declared[name], given[name] = f"{name} is not one of the tool's parameters", ""
    return declared, given


@dataclass(frozen=True)
class CallGrader:
    """Reads calls in the place where they run."""

    guard_folder: Path
    commands: Commands

    def grade(
        self, checked: CheckedCall, tool: GradedTool, listing: Listing, ctx: RunContext
    ) -> CheckedCall:
        """The call under `tool`, which is its tool as the overrides now grade it.

        If that declares any argument, this blocks on the disk and on parsers.
        """
        place = self._place(checked, listing, ctx) if tool.arguments else _NOWHERE
        own, reading, place = grade_call(
            tool, checked.args, checked.judged_args, place, on_disk=place.found is None
        )
        if own is checked.tool:
            return checked
        has_paths = reading and reading.paths
        seen = place.model_dump(include={"workspace", "cwd", "found"}) if has_paths else None
        return replace(checked, tool=own, reading=reading, place=seen)

    def _place(self, checked: CheckedCall, listing: Listing, ctx: RunContext) -> Place:
        cwd = ctx.cwd or ctx.workspace
        if checked.hooked:
            ours = {"workspace": ctx.workspace, "cwd": cwd, "commands": self.commands}
            return Place.model_validate(checked.hooked.place).model_copy(update=ours)
        if not listing.runs_here:
            return Place(workspace=ctx.workspace, cwd=cwd, commands=self.commands, found={})
        if cwd is None and listing.descriptor.origin == "internal":
            cwd = os.path.realpath(os.curdir)
        return self.here().model_copy(update={"workspace": ctx.workspace, "cwd": cwd})

    def here(self) -> Place:
        """This machine, with no workspace yet."""
        return Place(
            home=os.path.expanduser("~"),  # noqa: PTH111 (pathlib raises without a home)
            guard=self.guard_folder.as_posix(),
            commands=self.commands,
        )
