"""What touching a path means: how far it is, and whether it is secret or protected."""

import posixpath

from signoff.effects.findings import (
    DESTRUCTIVE,
    MACHINE,
    NUMBER,
    UNKNOWN,
    WORKSPACE,
    WRITE,
    Action,
    Findings,
    NotUnderstood,
    shown,
)
from signoff.effects.names import is_glob, matches, path_list
from signoff.effects.place import Place
from signoff.model.reading import Access

MAX_PATH = 4_096

_VERBS: dict[Access, str] = {
    "list": "Lists",
    "read": "Reads",
    "search": "Searches",
    "copy": "Copies",
    "run": "Runs",
    "write": "Writes",
    "link": "Links to",
    "move": "Moves",
    "delete": "Deletes",
}
_STREAMS = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"}
_SHOWS_CONTENT = ("read", "search", "copy", "link", "move")
_CHANGES = ("write", "link", "move", "delete")
_WHOLE_FOLDER = ("copy", "link", "move", "delete")


def locate(text: str, cwd: str, place: Place) -> str:
    """Make a path absolute. `..` stays, since only the disk knows where it leads after a link."""
    if len(text) > MAX_PATH or len(cwd) > MAX_PATH:
        raise NotUnderstood(f"a path is longer than {MAX_PATH:,} characters")
    if text[1:3] in (":\\", ":/") or text.startswith(("\\\\", "file:")):
        raise NotUnderstood("a path is not a POSIX path", text)
    if text.startswith("~"):
        user, slash, rest = text.partition("/")
        return (place.home or "~" if user == "~" else UNKNOWN) + slash + rest
    if text.startswith(("/", UNKNOWN)):
        return text
    return cwd if text == "." else f"{cwd.rstrip('/')}/{text.removeprefix('./')}"


def normal(path: str) -> str:
    """The path without `.`, `..` and doubled slashes. One from an unknown folder stays unknown."""
    tidy = posixpath.normpath(path)
    if tidy.startswith("//"):
        return tidy[1:]
    lost = (UNKNOWN in path and UNKNOWN not in tidy) or tidy[0] not in "/~" + UNKNOWN
    return f"{UNKNOWN}/{tidy}" if lost else tidy


def inside(path: str, folder: str | None) -> bool:
    """Whether a normal path is the folder or lies in it."""
    return folder is not None and f"{path}/".startswith(folder.rstrip("/") + "/")


def scope_of(path: str, place: Place) -> int:
    """How far a change to a normal path goes. The temporary folders count as the workspace."""
    if UNKNOWN in path:
        return MACHINE
    if inside(path, place.workspace):
        return WORKSPACE
    # A home or a workspace may itself lie in a temporary folder.
    holding = (each for each in place.temporary if inside(path, each))
    apart = any(not inside(path, place.home) or not inside(place.home or "", f) for f in holding)
    return WORKSPACE if apart and not inside(place.workspace or "", path) else MACHINE


def is_secret(path: str, place: Place, *, glob: bool = False, above: bool = False) -> bool:
    """Whether a normal path usually holds credentials."""
    if not path_list("secret").covers(_from_home(path, place), glob=glob, above=above):
        return False
    last = "/".join(path.split("/")[-2:])
    return not path_list("not_secret").covers(last)


def is_protected(path: str, place: Place, *, glob: bool = False, above: bool = False) -> bool:
    """Whether changing a normal path is protected."""
    if place.guard and _meets(path, place.guard, glob, above):
        return True
    if above and any(inside(each or "", path) for each in (place.workspace, place.home)):
        return True
    return path_list("protected").covers(_from_home(path, place), glob=glob, above=above)


def can_carry_hooks(path: str, place: Place, *, glob: bool = False) -> bool:
    """Whether a normal path is everyday work that can also name commands to run unasked."""
    return path_list("carry_hooks").covers(_from_home(path, place), glob=glob)


def is_guard_data(path: str, place: Place, *, glob: bool = False, above: bool = False) -> bool:
    """Whether a normal path is in the guard's `data/`, or with `above` holds it."""
    if place.guard and _meets(path, f"{place.guard.rstrip('/')}/data", glob, above):
        return True
    before, named, _ = f"{path.lower()}/".partition("/.vendo/")
    return bool(named) and _meets(path, f"{before}/.vendo/data", glob, above)


def _from_home(path: str, place: Place) -> str:
    if place.home and place.home != "/" and inside(path, place.home):
        return "~" + path[len(place.home.rstrip("/")) :]
    return path.rstrip("/")


def _meets(path: str, folder: str, glob: bool, above: bool) -> bool:
    parts, wanted = path.lower().rstrip("/").split("/"), folder.lower().rstrip("/").split("/")
    if len(parts) < len(wanted) and not above:
        return False
    pairs = zip(parts, wanted, strict=False)
    return all(part == name or (glob and matches(name, part)) for part, name in pairs)


def reached(place: Place, access: Access, path: str) -> list[str] | None:
    """The real paths behind a located path, or None if nobody could resolve it."""
    if UNKNOWN in path:
        return None
    if place.found is None:
        return [normal(path)]
    return place.found.get(access, {}).get(path) or None


def touch(
    findings: Findings,
    action: Action,
    access: Access,
    text: str,
    cwd: str,
    *,
    glob: bool = False,
    hidden: bool = False,
) -> None:
    """Add to an action what follows from one path. `hidden` is for a search of hidden folders."""
    place = findings.place
    if text in _STREAMS and access in ("read", "search", "write"):
        return
    path = locate(text.replace(NUMBER, "0"), cwd, place)
    if path.startswith(("/dev/tcp/", "/dev/udp/", "/inet")):
        raise NotUnderstood("it opens a network connection", path)
    if access != "work":
        action.objects.setdefault(_VERBS[access], []).append(text)
    if UNKNOWN not in path:
        findings.paths[path, access, glob] = None
    if access == "list":
        return
    written, real = normal(path), reached(place, access, path)
    # With the disk at hand, a glob counts for what it matches and not for what it might.
    guessing = glob and (place.found is None or real is None)
    for each in {written, *(real or ())}:
        if access in _SHOWS_CONTENT:
            _show(place, action, access, each, guessing, hidden)
        if access in _CHANGES:
            above = access in _WHOLE_FOLDER
            action.protected |= is_protected(each, place, glob=guessing, above=above)
            if can_carry_hooks(each, place, glob=guessing):
                action.change(WRITE, MACHINE)
                action.says = f"Changes {shown([text])}, which can make commands run unasked"
    if access in _SHOWS_CONTENT:
        action.secrets |= real is None and _may_be_anything(written, glob or access != "read")
        if glob and text[0] in "*?[" and any("/-" in each for each in real or ()):
            raise NotUnderstood("a glob matches a name that looks like an option", text)
    if access in _CHANGES or access in ("work", "run"):
        climbs = glob and any(is_glob(part) and matches("..", part) for part in path.split("/"))
        scope = MACHINE if real is None or climbs else max(scope_of(p, place) for p in real)
        if access == "run" and all(_is_users_skill(each, place) for each in real or [""]):
            scope = WORKSPACE
        is_own = access == "delete" and not glob and _is_own_file(path, findings)
        spared = real and all(_is_expendable(each, place, is_own) for each in real)
        destroys = access == "delete" and (findings.has_moved or not spared)
        findings.has_moved |= access in ("move", "link")
        device = written.startswith("/dev/") and access != "work"
        action.change(DESTRUCTIVE if destroys or device else WRITE, scope)
        if access == "write" and "/.git/" in written and "/.git/info/" not in written:
            action.change(DESTRUCTIVE, scope)


def _show(
    place: Place, action: Action, access: Access, path: str, glob: bool, hidden: bool
) -> None:
    deep = access != "read"
    # What `find` passes on is searched as its folder would be.
    if access == "search" and "/**/" in path and path.endswith("*") and "/**/." not in path:
        path, hidden = path.partition("/**/")[0] or "/", True
    skipped = access == "search" and not hidden and "/." in (place.guard or "")[len(path) - 1 :]
    if is_guard_data(path, place, glob=glob, above=deep and not skipped):
        action.protected = action.secrets = True
    elif is_secret(path, place, glob=glob, above=deep):
        action.secrets = True
    elif deep and not inside(path, place.workspace):
        action.secrets |= inside(place.workspace or "", path) or inside(place.home or "", path)


def _may_be_anything(path: str, many: bool) -> bool:
    """Whether an unresolved path could be a secret, though its text names none."""
    name = path.rpartition("/")[2]
    return many or (UNKNOWN in name and "." not in name.rpartition(UNKNOWN)[2])


def _is_users_skill(path: str, place: Place) -> bool:
    """The user has installed these for the agent to run, and no change to them goes unasked."""
    return _from_home(path, place).startswith(("~/.claude/skills/", "~/.claude/plugins/"))


def _is_own_file(path: str, findings: Findings) -> bool:
    """Whether the agent has made what is at a located path."""
    if "/../" in path:
        return False
    if normal(path) in findings.place.created:
        return True
    if normal(path) not in findings.replaced:
        return False
    # A redirection may fail or be skipped, so it only counts where the disk has nothing yet.
    findings.paths[path, "list", False] = None
    return path not in (findings.place.found or {}).get("list", {})


def _is_expendable(path: str, place: Place, is_own: bool) -> bool:
    """Whether deleting a real path destroys no work. Outside the workspace, nobody can tell."""
    if not place.workspace or not inside(path, place.workspace):
        return False
    relative = path[len(place.workspace.rstrip("/")) :]
    return is_own or any(path_list(key).covers(relative) for key in ("disposable", "left_over"))
