"""The lists of names.toml, each compiled when it is first needed."""

import fnmatch
import re
import tomllib
from functools import cache
from pathlib import Path

_PLAIN_BRACKET = re.compile(r"\[[\w.-]+\]")


@cache
def _lists() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))


def listed(section: str, key: str) -> list[str]:
    """One list, in lower case."""
    return _lists()[section][key].lower().split()


@cache
def _pattern(section: str, key: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, listed(section, key))))


def is_listed(name: str, section: str, key: str) -> bool:
    """Whether a name matches a list of globs, whatever its case."""
    return _pattern(section, key).match(name.lower()) is not None


class PathList:
    """Patterns in the manner of .gitignore, kept as a tree so that a path is walked once."""

    def __init__(self) -> None:
        self.literal: dict[str, PathList] = {}
        self.wild: dict[str, PathList] = {}
        self.ends = False
        self._any_wild: re.Pattern[str] | None = None

    def add(self, parts: list[str]) -> None:
        """Add one pattern. An anchored one starts with `~` or an empty part."""
        node = self
        for part in parts:
            branches = node.wild if is_glob(part) else node.literal
            node = branches.setdefault(part, PathList())
        node.ends = True

    def _after(self, part: str, glob: bool) -> list["PathList"]:
        found = [self.literal[part]] if part in self.literal else []
        if self.wild:
            if self._any_wild is None:
                self._any_wild = re.compile("|".join(map(fnmatch.translate, self.wild)))
            if self._any_wild.match(part):
                found += [n for p, n in self.wild.items() if fnmatch.fnmatchcase(part, p)]
        if glob:
            found += [node for name, node in self.literal.items() if matches(name, part)]
        return found

    def covers(self, path: str, *, glob: bool = False, above: bool = False) -> bool:
        """Whether the path is listed or inside what is. `above` adds the folders that hold one."""
        nodes: list[PathList] = []
        for part in path.lower().split("/"):
            wild = glob and is_glob(part)
            # Only the disk can say whether `*` or `*.json` matches a name that may be anywhere.
            reached = self._after(part, wild and part[0] != "*")
            for node in nodes:
                reached += node._after(part, wild)
            nodes = reached
            for node in nodes:
                if node.ends:
                    return True
        return above and bool(nodes)


@cache
def path_list(key: str) -> PathList:
    """One list of the section `paths`."""
    tree = PathList()
    for pattern in listed("paths", key):
        tree.add(pattern.split("/"))
    return tree


def is_glob(text: str) -> bool:
    """Whether a shell would expand the text."""
    return "*" in text or "?" in text or "[" in text


def matches(name: str, glob: str) -> bool:
    """Whether a shell's glob matches one name. Only a leading dot matches a hidden name."""
    hidden = name.startswith(".") and not glob.startswith(".")
    # fnmatch knows neither `[^a]` nor `[[:alpha:]]`, so such a bracket stands for anything.
    plain = _PLAIN_BRACKET.sub("?", glob)
    before, _, rest = (glob if "[" in plain or "]" in plain else plain).partition("[")
    wide = f"{before}*{rest.rpartition(']')[2]}" if "]" in rest else plain
    return bool(name) and not hidden and fnmatch.fnmatchcase(name, wide)
