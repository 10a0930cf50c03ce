"""Changing one tool's entry while the rest of the file keeps its keys, values and order."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.errors import ConfigError, Conflict
from signoff_connectors.files import parse_json, read_bytes, to_model
from signoff_overrides.model import Overrides, ToolOverride

_LOCK_SECONDS = 30


def set_override(path: Path, tool: str, changes: Mapping[str, Any]) -> ToolOverride:
    """Set keys of one tool's entry, spelt as in the file, and return the entry.

    None removes a key. The file is created if need be, and is left as it was unless the result
    is valid.
    """
    from filelock import SoftFileLock, Timeout

    # Replacing a link would cut the file off from the copy that is deployed.
    target = path.resolve()
    lock = target.with_name(f".{target.name}.lock")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # A soft lock removes its file, which would otherwise be committed with the folder.
        with SoftFileLock(lock, timeout=_LOCK_SECONDS):
            exists = target.exists()
            document = parse_json(read_bytes(path), path) if exists else Overrides().to_json()
            _edit(document, tool, changes)
            overrides = to_model(document, Overrides, path)
            _replace(target, json.dumps(document, indent=2, ensure_ascii=False) + "\n")
    except Timeout as error:
        raise Conflict(f"{path}: another process is editing it. If not, delete {lock}") from error
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}") from error
    return overrides.for_tool(tool)


def _edit(document: Any, tool: str, changes: Mapping[str, Any]) -> None:
    """A document of the wrong shape is left alone, for validation to describe."""
    tools = document.setdefault("tools", {}) if isinstance(document, dict) else None
    if not isinstance(tools, dict) or not isinstance(entry := tools.get(tool, {}), dict):
        return
    if changed := _changed(entry, changes):
        tools[tool] = changed
    else:
        tools.pop(tool, None)


def _changed(entry: Json, changes: Mapping[str, Any]) -> Json:
    edited = entry | dict(changes)
    # A file that uses the older spelling may be read by an older Vendo, so it keeps it.
    if "confirmEach" in changes and "critical" in entry:
        edited["critical"] = changes["confirmEach"]
        if "confirmEach" not in entry:
            del edited["confirmEach"]
    return {key: value for key, value in edited.items() if value is not None}


def _replace(target: Path, text: str) -> None:
    """A guard that reloads at any moment sees the old file or the new one, never a part."""
    draft = target.with_name(f".{target.name}.new")
    try:
        # Half of a surrogate pair has no UTF-8 form; its backslash form is its JSON escape.
        with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
