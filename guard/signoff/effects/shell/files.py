"""The roles of operands that name files."""

import posixpath
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from signoff.effects import paths
from signoff.effects.findings import MACHINE, NUMBER, UNKNOWN, WRITE, NotUnderstood
from signoff.effects.names import path_list
from signoff.effects.shell.command import SOME_FILES, Command
from signoff.effects.shell.state import Word
from signoff.model.reading import Access

Reader = Callable[[Command, Word], None]

# The kinds of file in the guard's `data/`, which a search for other kinds does not reach.
_DATA_ENDINGS = ("", "db", "db-wal", "key", "pem", "json", "jsonl", "sqlite")
_VIEWED = re.compile(
    r"(?:file://)?[^:\0]+\.(?:html?|png|jpe?g|gif|svg|pdf|md|txt|csv|wav|mp[34])"
    r"|http://(?:localhost|127\.0\.0\.1):\d+(?:/\S*)?"
)
_PACKS = {"-c", "--create", "-r", "--append", "-u", "--update"}


def enter(command: Command, word: Word) -> None:
    """Go on in another folder, as `git -C` does."""
    place, text = command.shell.findings.place, UNKNOWN if word.glob else word.text
    cwds = (paths.locate(text.replace(NUMBER, "0"), cwd, place) for cwd in command.state.cwds)
    command.state = command.state._replace(cwds=frozenset(cwds))


def _access(access: Access) -> Reader:
    return lambda command, word: command.touch(access, word)


def _edit(command: Command, word: Word) -> None:
    command.touch("read", word)
    command.touch("write", word)


def _save(command: Command, word: Word) -> None:
    """A file to write, where `-` is standard output."""
    if word.text != "-":
        command.touch("write", word)


def _database(command: Command, word: Word) -> None:
    if word.text != ":memory:":
        command.touch("read", word)


def _run(command: Command, word: Word) -> None:
    command.action.runs_code = True
    command.touch("run", word)


def _search_all(command: Command, word: Word) -> None:
    guard = posixpath.basename(command.shell.findings.place.guard or ".vendo")
    excluded = any(fnmatchcase(guard, each.text) for each in command.words("exclude"))
    kinds = [each.text.rpartition(".")[2] for each in command.words("include")]
    narrow = bool(kinds) and all(kind.isalnum() and kind not in _DATA_ENDINGS for kind in kinds)
    command.touch("search", word, hidden=not excluded and not narrow)


def _scan(command: Command, word: Word) -> None:
    """A file that is searched. What `find` passes on counts as a search of its folder."""
    command.touch("search" if word.glob and "/**/" in word.text else "read", word)


def _include(command: Command, word: Word) -> None:
    """A search that picks its files by name may pick the secret ones."""
    name = word.text.rpartition("/")[2]
    if not word.text.startswith("!"):
        picks = name.replace("*.env", ".env").rstrip("*")
        command.action.secrets |= path_list("secret").covers(picks, glob=True)


def _into(command: Command, word: Word) -> None:
    """The target of a copy, move or link: a file, or a folder that takes the sources' names."""
    command.touch("write", word)
    place, action = command.shell.findings.place, command.action
    written = list(action.objects.get("Writes", ()))
    for source in command.words("copy", "move", "link", "symlink", "source"):
        name = posixpath.basename(source.text.rstrip("/"))
        inner = Word(f"{word.text.rstrip('/')}/{name}", word.glob or source.glob, word.splits)
        command.touch("write", inner)
        contents = source.text.endswith(("/", "/."))
        # A folder brings its files along, and may take the name of one that holds protected ones.
        folders = [name] if word.text.endswith("/") and not contents else [name, word.text]
        for folder in folders:
            holds = path_list("protected").covers(
                posixpath.basename(folder.rstrip("/")), above=True
            )
            action.protected |= holds and not posixpath.splitext(name)[1]
        for cwd in command.state.cwds if contents else ():
            if paths.normal(paths.locate(word.text, cwd, place)) in (place.workspace, place.home):
                brought = paths.reached(place, "copy", paths.locate(source.text, cwd, place))
                action.protected |= any(paths.is_protected(each, place) for each in brought or ())
    if written:
        action.objects["Writes"] = written


def _symlink(command: Command, word: Word) -> None:
    """A relative link leads on from the folder that it is in."""
    for target in command.words("into") or [Word(".")]:
        is_folder = target.text.endswith("/") or target.text == "."
        folder = target.text if is_folder else posixpath.dirname(target.text)
        text = (
            word.text if word.text.startswith(("~", UNKNOWN)) else posixpath.join(folder, word.text)
        )
        command.touch("link", word._replace(text=text))
        if not command.words("into"):
            command.touch("write", word._replace(text=posixpath.basename(word.text.rstrip("/"))))


def _suffix(command: Command, word: Word) -> None:
    if not command.literal(word).replace(".", "").replace("~", "").replace("_", "").isalnum():
        raise NotUnderstood("a backup's name may be a path", word.text)


def _assignment(command: Command, word: Word) -> None:
    """An operand of `dd`."""
    key, _, value = command.literal(word).partition("=")
    if key in ("if", "of"):
        command.touch("read" if key == "if" else "write", Word(value))


def _tree(command: Command, word: Word) -> None:
    """A folder, of which any file may change."""
    command.touch("write", word)
    place = command.shell.findings.place
    for path in command.located(word):
        if path != place.workspace:
            command.action.protected |= paths.is_protected(path, place, glob=word.glob, above=True)


def _removing(reader: Reader) -> Reader:
    """For a deletion that loses no work. Outside the workspace, it still changes the machine."""

    def read(command: Command, word: Word) -> None:
        reader(command, word)
        place = command.shell.findings.place
        for cwd in command.state.cwds:
            real = paths.reached(place, "write", paths.locate(word.text, cwd, place))
            if not all(paths.inside(each, place.workspace) for each in real or [UNKNOWN]):
                command.action.change(WRITE, MACHINE)

    return read


def _folder(command: Command, word: Word) -> None:
    """Where an archive is unpacked, or packed from."""
    if command.arguments.given & _PACKS and command.arguments.name != "wget":
        command.touch("copy", word)
    elif command.action.risk:
        _tree(command, word)


def _archive(command: Command, word: Word) -> None:
    if ":" in command.literal(word):
        raise NotUnderstood("an archive may be on another host", word.text)
    if command.arguments.given & _PACKS:
        _save(command, word)
    else:
        command.touch("read", word)


def _named(command: Command, word: Word) -> None:
    """A file that a linter or formatter is given, and may rewrite."""
    if command.arguments.given & {"--write", "-w", "--fix"}:
        command.touch("work" if word.text.endswith(SOME_FILES) else "write", word)


def _pager(command: Command, word: Word) -> None:
    if word.text.startswith("+") and not word.text[1:].isalnum():
        raise NotUnderstood("a pager is given a command", word.text)
    command.touch("read", word)


def _view(command: Command, word: Word) -> None:
    """What `open` is given. Anything but a local page or picture may start any program."""
    if not _VIEWED.fullmatch(word.text):
        command.action.change(WRITE, MACHINE)


def _viewer(command: Command, word: Word) -> None:
    if word.text not in ("Google Chrome", "Safari", "Firefox", "Preview"):
        command.action.change(WRITE, MACHINE)


def _inline(command: Command, word: Word) -> None:
    """What `perl -n` is given: files to read, after its code."""
    if not command.words("code"):
        _run(command, word)
    command.touch("read", word)


def _output(command: Command, word: Word) -> None:
    """A format such as kubectl's `-o`, which may name a template file."""
    kind, _, file = word.text.partition("=")
    if kind.endswith("-file"):
        command.touch("read", word._replace(text=file))


_PLAIN: tuple[Access, ...] = (
    "list",
    "read",
    "search",
    "copy",
    "work",
    "write",
    "link",
    "move",
    "delete",
)
ROLES: dict[str, Reader] = {
    **{access: _access(access) for access in _PLAIN},
    "patterns": _access("read"),
    "database": _database,
    "edit": _edit,
    "run": _run,
    "search-all": _search_all,
    "scan": _scan,
    "save": _save,
    "include": _include,
    "into": _into,
    "symlink": _symlink,
    "suffix": _suffix,
    "assignment": _assignment,
    "output": _output,
    "tree": _tree,
    "remove": _removing(_access("write")),
    "remove-tree": _removing(_tree),
    "folder": _folder,
    "archive": _archive,
    "named": _named,
    "pager": _pager,
    "inline": _inline,
    "view": _view,
    "viewer": _viewer,
}
