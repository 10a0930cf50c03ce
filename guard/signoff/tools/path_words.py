"""What the names of a tool and of its arguments say about the paths that it is given."""

from enum import Enum, auto
from functools import lru_cache

from signoff.base.text import words_in

_PATHS = {
    *("path", "file", "filename", "filepath", "pathname", "dir", "directory", "directories"),
    *("folder", "source", "src", "from", "old", "target", "uri", "glob", "location"),
}
_STARTS = {
    *("cwd", "workdir", "working", "root", "base"),
    *("repo", "repository", "workspace", "project"),
}
_DESTINATIONS = {"destination", "dest", "dst", "to", "new", "output", "out"}
_PROSE = {
    *("content", "text", "body", "message", "description", "title", "comment", "subject"),
    *("summary", "note", "reason", "prompt", "query", "string", "line", "observation"),
}
_EXCLUSIONS = {"exclude", "excluded", "ignore", "ignored"}
_TAKES_FOLDERS = {
    *("move", "mv", "rename"),
    *("delete", "remove", "rm", "rmdir", "rmtree", "trash", "wipe", "purge"),
    *("copy", "cp", "copytree", "sync", "upload", "archive", "zip", "tar", "compress"),
    *("chmod", "chown"),
}


class Role(Enum):
    """What an argument is, by its name."""

    PATH = auto()
    START = auto()
    """A folder in which the tool works, and at which its other paths start."""
    DESTINATION = auto()
    PROSE = auto()
    """Text that may mention a path, or a path that is to be left out."""
    OTHER = auto()


class Use(Enum):
    """The most that a tool does to a path."""

    READS = auto()
    CHANGES = auto()
    TAKES_FOLDERS = auto()
    """It moves, deletes or copies a folder with all that is in it."""


@lru_cache(maxsize=1024)
def role_of(key: str) -> Role:
    """The role of the argument with this name."""
    words = _words(key[:256])
    singular = [word.removesuffix("s") for word in words]
    found = {*words, *singular}
    if found & _EXCLUSIONS or (_PROSE.intersection(singular[-1:]) and "path" not in found):
        return Role.PROSE
    roles = (_STARTS, Role.START), (_DESTINATIONS, Role.DESTINATION), (_PATHS, Role.PATH)
    return next((role for names, role in roles if found & names), Role.OTHER)


@lru_cache(maxsize=1024)
def use_of(tool: str, is_read: bool) -> Use:
    """What the tool with this name and grade does."""
    words = _words(tool)
    # Staging the policy only reads it.
    if is_read or words[-2:] in (["git", "add"], ["git", "commit"]):
        return Use.READS
    return Use.TAKES_FOLDERS if _TAKES_FOLDERS.intersection(words) else Use.CHANGES


def _words(name: str) -> list[str]:
    return [word.lower() for word in words_in(name)]
