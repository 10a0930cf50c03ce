"""`signoff policy reset`: giving up the rules of a file that has gone missing, on purpose."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.cli import common
from signoff_connectors.errors import Conflict, SignoffError

if TYPE_CHECKING:
    from signoff.config.project import Project
    from signoff.guard import Guard


def reset() -> None:
    """Replace a missing policy.cedar or overrides.json, whose last rules still apply."""
    from signoff.policy import DEFAULT_POLICY
    from signoff_connectors.files import replacing, write_json
    from signoff_overrides import Overrides

    project = common.project()
    if not (lost := lost_files(project)):
        common.say("No file is missing, so nothing was reset.")
        return

    async def record(guard: "Guard") -> None:
        detail = {"files": [file.name for file in lost]}
        entry = guard.internals.journal.event("config", "reset", detail, by=common.local_user())
        await guard.internals.store.append(entry)

    common.with_guard(record)
    for file in lost:
        if file == project.policy_file:
            with replacing(file) as draft:
                draft.write_text(DEFAULT_POLICY, encoding="utf-8")
        else:
            write_json(file, Overrides().to_json())
        common.say(f"Created {file} with the defaults.")


def lost_files(project: "Project") -> list[Path]:
    """The files that are missing, though a guard on the project's database had rules from them."""
    from signoff.state.rulebook import last_settled

    files = {"policy": project.policy_file, "overrides": project.overrides_file}
    missing = {kind: file for kind, file in files.items() if not os.path.lexists(file)}
    if missing:
        # Without a database there is no last version. Other faults are for the caller to meet.
        with suppress(SignoffError), closing(common.open_store(project)[0]) as store:
            with store.snapshot() as db:
                settled = last_settled(db, os.path.realpath(project.folder)) or {}
            return [file for kind, file in missing.items() if kind in settled]
    return []


def refuse_to_recreate(*files: Path) -> None:
    """Raises `Conflict` where creating a file would drop its last rules as a side effect."""
    from signoff.config.rule_files import MISSING

    for file in lost_files(common.project()):
        if file in files:
            raise Conflict(f"{file} {MISSING}")
