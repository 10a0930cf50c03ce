"""Finding the guard's own files among a call's arguments, for any tool and with nothing declared.

Nobody says which arguments are paths, nor where a relative one starts. So every text but prose is
tried, from each folder at which its tool could start, and with links followed.
"""

# ruff: noqa: PTH109, PTH111, PTH118 (this runs for most calls, and pathlib is slower)

import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from signoff.base.text import matches
from signoff.config.project import Project
from signoff.model.tool import GradedTool
from signoff.tools.path_words import Role, Use, role_of, use_of
from signoff_connectors.contract import Json
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import expand_env
from signoff_connectors.mcp.settings import McpServer

_LONGEST_PATH = 4096
_MOST_NAMED_STARTS = 8


class OwnFiles:
    """The files that no call may change, and the private ones that none may read either."""

    def __init__(
        self, project: Project, private: Iterable[Path], servers: Mapping[str, McpServer]
    ) -> None:
        """`private` holds what may lie outside `data/`: the signing key and a SQLite file."""
        folder = project.folder
        self._name = folder.name.lower()
        self._starts = {os.path.realpath(folder.parent)}.union(
            *(map(str, _folders_of(server, folder.parent)) for server in servers.values())
        )
        # A server may also be told its folder as it runs, and any above ours would do.
        self._above = [str(each) for each in folder.parents]
        self._secret = _spellings([project.data, *private])
        self._all = self._secret + _spellings(project.files)

    def reached_by(self, tool: GradedTool, args: Json) -> bool:
        """Whether an argument reaches them. This looks at the disk."""
        texts = [each for each in dict.fromkeys(_texts(args, "")) if _may_be_path(*each)]
        if not texts:
            return False
        use, starts = use_of(tool.name, tool.risk == "read"), {*self._starts, *_working_folder()}
        named = [text for key, text in texts if role_of(key) in (Role.START, Role.PATH)]
        found = {text: self._places(text, starts) for text in named[:_MOST_NAMED_STARTS]}
        if folders := set(filter(os.path.isdir, set[str]().union(*found.values()))) - starts:
            starts, found = starts | folders, {}
        files = self._secret if use is Use.READS else self._all
        for key, text in texts:
            role = role_of(key)
            # A lone dot or slash is a folder only under a name that says so.
            is_operand = role is Role.PATH or (role is Role.OTHER and bool(text.strip("./~")))
            takes_folder = use is Use.TAKES_FOLDERS and is_operand
            for place in found.get(text) or self._places(text, starts):
                if _meets(_folded(place), files, takes_folder):
                    return True
        return False

    def _places(self, text: str, starts: Iterable[str]) -> set[str]:
        """The absolute paths that a text could mean."""
        text = text.strip().strip("\"'").replace("\\", "/")
        if text[:5].lower() == "file:":
            with suppress(ValueError):
                text = unquote(urlsplit(text).path)
        text = os.path.expanduser(text) if text.isprintable() else text
        if self._name in text.lower().split("/"):
            starts = [*starts, *self._above]
        found = set()
        # Some programs drop `..` before they follow links, and the system does so after.
        for spelling in {text, os.path.normpath(text)}:
            first = spelling.lstrip("/").partition("/")[0]
            for start in ["/"] if spelling.startswith("/") else starts:
                path = os.path.join(start, spelling)
                found.add(os.path.normpath(path))
                if os.path.lexists(os.path.join(start, first)):
                    with suppress(OSError, ValueError):
                        found.add(os.path.realpath(path))
        return found


def servers_in_reach(project: Project, servers: Mapping[str, McpServer]) -> list[str]:
    """A warning for each local server whose command line names a folder that holds `data/`."""
    data, root = Path(os.path.realpath(project.data)), project.folder.absolute().parent
    warnings = []
    for name, server in servers.items():
        given = [] if server.disabled else _folders_of(server, root)[1:]
        if holding := [f for f in given if data.is_relative_to(f) or f.is_relative_to(data)]:
            warnings.append(
                f'The server "{name}" is given {holding[0]}, and so can reach {project.folder}.'
                " A call that names the guard's files is blocked, but a search of the whole folder"
                " is not. Give the server a narrower folder, or move the guard's out of it"
            )
    return warnings


def _folders_of(server: McpServer, root: Path) -> list[Path]:
    """Where a local server runs, and then each folder on its command line."""
    if server.url:
        return []
    with suppress(ConfigError):
        server = server.map_text(lambda text: expand_env(text, "A server"))
    cwd = root / os.path.expanduser(server.cwd or "")
    # As in `--root=DIR`, `-v DIR:/data` and `--mount type=bind,src=DIR,dst=/data`.
    words = [
        option.rpartition("=")[2].partition(":")[0]
        for arg in (*server.runtime_args, *server.args)
        for option in arg.split(",")
    ]
    named = [cwd / os.path.expanduser(word) for word in words if word]
    return [Path(os.path.realpath(each)) for each in (cwd, *filter(os.path.isdir, named))]


def _texts(value: Any, key: str) -> Iterator[tuple[str, str]]:
    """Each text, with the name that it stands under. A name can be a path too."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            if key:
                yield key, name
            yield from _texts(item, name)


def _may_be_path(key: str, text: str) -> bool:
    if not 0 < len(text) <= _LONGEST_PATH or (role := role_of(key)) is Role.PROSE:
        return False
    if role is not Role.OTHER:
        return True
    return not any(map(str.isspace, text.strip().rpartition("/")[2])) and (
        "/" in text or "\\" in text or text[0] == "."
    )


def _working_folder() -> list[str]:
    with suppress(OSError):
        return [os.getcwd()]
    return []


def _spellings(paths: Sequence[Path]) -> tuple[str, ...]:
    """Each as it is named, through its real folder, and where it leads if it is a link."""
    through_folder = [Path(os.path.realpath(path.parent), path.name) for path in paths]
    spellings = [*paths, *through_folder, *map(os.path.realpath, paths)]
    return tuple({_folded(str(spelling)) for spelling in spellings})


def _folded(path: str) -> str:
    """Some file systems ignore case, and the way in which an accent is written."""
    parts = unicodedata.normalize("NFC", path.replace("\\", "/")).casefold().split("/")
    return "".join(f"{part}/" for part in parts if part)


def _meets(path: str, files: tuple[str, ...], or_holds: bool) -> bool:
    """Whether a path or a glob is one of the files, lies in one or, with `or_holds`, holds one."""
    if path.startswith(files) or (or_holds and any(file.startswith(path) for file in files)):
        return True
    if not ("*" in path or "?" in path or "[" in path):
        return False
    parts = path.split("/")[:-1]
    return any(
        (or_holds or len(parts) >= len(names)) and all(map(_fits, names, parts))
        for names in (file.split("/")[:-1] for file in files)
    )


def _fits(name: str, part: str) -> bool:
    # As in a shell, only a pattern that starts with a dot matches a hidden name.
    return (name[0] != "." or part[0] == ".") and matches(name, part)
