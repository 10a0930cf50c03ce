"""Following a call's links and globs on the machine where it runs, ahead of the pure reading."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from signoff.effects import Place, TouchedPath, paths, read_call
from signoff.effects.findings import WORKSPACE
from signoff.effects.names import is_glob, matches, path_list
from signoff.effects.place import Found

MAX_ENTRIES = 50_000
_MAX_RECORDED = 20


class _TooMany(Exception):
    pass


def resolve(declared: Mapping[str, str], args: Mapping[str, Any], place: Place) -> Place:
    """Return the place with its folders made real, and with `found` filled in for this call.

    It reads folders and no file's content, and it blocks. The result can be recorded, and gives
    the same reading anywhere. Paths past `MAX_ENTRIES` entries in all are left unresolved.
    """
    real = {
        name: os.path.realpath(folder)
        for name in ("workspace", "home", "guard")
        if (folder := getattr(place, name))
    }
    temporary = tuple(dict.fromkeys(map(os.path.realpath, place.temporary)))
    place = place.model_copy(update={**real, "temporary": temporary, "found": None})
    disk = _Disk(place)
    found: Found = {}
    for touched in read_call(declared, args, place).paths:
        if touched.access == "list":
            if os.path.lexists(touched.path):
                found.setdefault("list", {})[touched.path] = [touched.path]
        elif touched.path.startswith("/"):
            try:
                found.setdefault(touched.access, {})[touched.path] = disk.reach(touched)
            except (_TooMany, OSError, ValueError, RecursionError):
                continue
    return place.model_copy(update={"found": found})


class _Disk:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._entries = 0

    def reach(self, touched: TouchedPath) -> list[str]:
        """The path itself made real, then the few paths behind it that could change the reading."""
        named = [touched.path]
        if touched.glob:
            named += self._expand("/", touched.path.split("/"))
        reached = []
        for path in named:
            folder, _, name = path.rpartition("/")
            # Deleting or moving a link leaves its target alone, and a virtual environment's
            # interpreter is a link to the system's.
            if touched.access in ("delete", "move", "run") and name not in ("", ".", ".."):
                reached.append(f"{os.path.realpath(folder or '/').rstrip('/')}/{name}")
            else:
                reached.append(os.path.realpath(path))
            if touched.access in ("copy", "move"):
                reached += map(os.path.realpath, self._below(reached[-1], everything=False))
        if touched.access == "search" and "/**/" in touched.path:
            reached = [p for p in reached if p == reached[0] or paths.is_guard_data(p, self._place)]
        kinds: dict[tuple[bool, ...], list[str]] = {}
        for path in reached[1:]:
            kind = self._kind(path)
            if any(kind):
                kinds.setdefault(kind, []).append(path)
        return [reached[0], *(p for same in kinds.values() for p in same[:_MAX_RECORDED])]

    def _kind(self, path: str) -> tuple[bool, ...]:
        return (
            paths.scope_of(path, self._place) != WORKSPACE,
            paths.is_secret(path, self._place),
            paths.is_secret(path, self._place, above=True),
            paths.is_guard_data(path, self._place),
            paths.is_guard_data(path, self._place, above=True),
            paths.is_protected(path, self._place),
            paths.is_protected(path, self._place, above=True),
            paths.can_carry_hooks(path, self._place),
            path.rpartition("/")[2].startswith("-"),
        )

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            entries = os.scandir(folder)
        except (FileNotFoundError, NotADirectoryError):
            return []
        with entries:
            listed = []
            for entry in entries:
                self._entries += 1
                if self._entries > MAX_ENTRIES:
                    raise _TooMany
                listed.append(entry)
        return sorted(listed, key=lambda entry: entry.name)

    def _below(self, folder: str, everything: bool) -> Iterator[str]:
        """What is in a folder, but for what tools put there, such as `node_modules`."""
        for entry in self._list(folder):
            disposable = path_list("disposable").covers(entry.name)
            if everything or not disposable:
                yield entry.path
            skipped = disposable or entry.path.endswith("/.git/objects")
            if entry.is_dir(follow_symlinks=False) and not skipped:
                yield from self._below(entry.path, everything)

    def _expand(self, folder: str, parts: list[str]) -> list[str]:
        found = [folder]
        for index, part in enumerate(parts):
            if part == "**" and index == len(parts) - 2:
                # This is how the reading writes what `find` matches, hidden names included.
                below = [path for each in found for path in self._below(each, everything=True)]
                name = parts[-1].lower()
                return [
                    path
                    for path in below
                    for actual in [path.rpartition("/")[2].lower()]
                    if matches(actual, name) or matches(f"_{actual}", f"_{name}")
                ]
            if is_glob(part):
                listed = (entry for each in found for entry in self._list(each))
                found = [entry.path for entry in listed if matches(entry.name, part)]
            elif part:
                found = [str(Path(each, part)) for each in found]
        ending = "/" if parts[-1] == "" else ""
        return [each + ending for each in found if os.path.lexists(each)]
