"""Keeping the guard's keys out of results. A search of a folder above them names no file."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from signoff.state.vault import vault_key_file
from signoff_audit.credentials import MASK
from signoff_connectors.pieces import encoded

# No key is shorter, but the first and last lines of a PEM file are.
_SHORTEST_KEY = 32


def key_files(signing_key: Path) -> list[Path]:
    """The signing key, the one that a rotation is about to put in its place, and the vault's."""
    return [signing_key, Path(f"{signing_key}.next"), vault_key_file(signing_key.parent)]


class OwnKeys:
    """The text of the keys, which is read again when a file comes or goes in their folders."""

    def __init__(self, signing_key: Path) -> None:
        self._files = key_files(signing_key)
        self._folders = {str(file.parent) for file in self._files}
        self._known: tuple[list[int], list[str]] = [], []

    def masked(self, value: Any) -> Any:
        """Plain JSON without the keys: the very value, if it holds none."""
        text = value if isinstance(value, str) else encoded(value, to_json).decode()
        found = [key for key in self._lines() if key in text] if len(text) >= _SHORTEST_KEY else []
        return _without(value, found) if found else value

    def _lines(self) -> list[str]:
        stamps = list(map(_stamp, self._folders))
        if stamps != self._known[0]:
            lines: list[str] = []
            for file in self._files:
                with suppress(OSError):
                    lines += map(str.strip, file.read_text("utf-8-sig", "replace").splitlines())
            self._known = stamps, [line for line in lines if len(line) >= _SHORTEST_KEY]
        return self._known[1]


def _stamp(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns  # noqa: PTH116 (this runs for most calls)
    except OSError:
        return 0


def _without(value: Any, keys: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {_without(name, keys): _without(item, keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_without(item, keys) for item in value]
    for key in keys if isinstance(value, str) else ():
        value = value.replace(key, MASK)
    return value
