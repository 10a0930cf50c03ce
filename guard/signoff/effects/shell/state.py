"""What is known of a shell at one point of a command, and of the words that it expands."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from signoff.effects.findings import NOWHERE, NUMBER, UNKNOWN, Action, Findings, NotUnderstood
from signoff.effects.names import is_listed

MAX_COMMANDS = 1_000
MAX_DEPTH = 30
MAX_WORK = 10_000
_MAX_FOLDERS = 8
_NUMERIC = re.compile(r"[-+]?[0-9\1]+")
_INERT = re.compile(r"\w*(?:PAGER|EDITOR)=(?:cat|true|:)?|BROWSER=none|VIRTUAL_ENV=")
_SCRATCH_FOLDER = re.compile(r"(?:HOME|TMPDIR|XDG_\w+_HOME)=(?:/private)?/tmp(?:/\w[\w.\1-]*)+")


class Word(NamedTuple):
    """One word after expansion."""

    text: str
    glob: bool = False
    splits: bool = False
    """Whether an unknown part could turn it into several words."""


ANYTHING = Word(UNKNOWN, splits=True)
PIPED = Word(UNKNOWN)


class State(NamedTuple):
    """The shell between two commands."""

    cwds: frozenset[str]
    """Every folder that it may be in. A `cd` that fails leaves it where it was."""
    variables: Mapping[str, Word]
    venv: bool = False
    """Whether packages are installed in the project's own environment."""
    floor: int = NOWHERE
    """The least scope of any change: `machine` under sudo, and `remote` under ssh."""
    away: bool = False
    """Whether it runs on another machine or in a container."""
    stdin: Word | None = None
    """The text of a here-document, or `PIPED`."""
    listed: Word | None = None
    """A glob for the file names that are piped in."""

    def assign(self, name: str, value: Word) -> "State":
        """The state with one more variable."""
        return self._replace(variables={**self.variables, name: value})

    def either(self, other: "State") -> "State":
        """What holds whichever of two ways was taken."""
        if other is self:
            return self
        cwds = self.cwds | other.cwds
        ours, theirs = self.variables, other.variables
        variables = {name: _either(ours.get(name), theirs.get(name)) for name in {*ours, *theirs}}
        return self._replace(
            cwds=cwds if len(cwds) <= _MAX_FOLDERS else frozenset([UNKNOWN]),
            variables=variables,
            venv=self.venv and other.venv,
        )


def is_number(word: Word) -> bool:
    """Whether the word is sure to be a whole number."""
    return _NUMERIC.fullmatch(word.text) is not None


def spaced(words: list[Word]) -> str:
    """The words with a space after each, for a pattern to match."""
    return "".join(f"{word.text} " for word in words)


def _either(one: Word | None, other: Word | None) -> Word:
    if one is None or other is None:
        return Word(UNKNOWN)
    if one == other:
        return one
    return Word(NUMBER if is_number(one) and is_number(other) else UNKNOWN)


@dataclass(slots=True)
class Shell:
    """One argument that is being read, with the shells that it starts."""

    findings: Findings
    read_text: Callable[["Shell", str, State], object]
    span: tuple[int, int] | None = None
    commands: int = 0
    depth: int = 0
    work: int = 0
    printed: Word | None = None
    """A glob for the file names that the last command printed."""
    exported: Action | None = None
    """Where a variable that is not known to be harmless was given to programs."""

    def begin(self, name: str = "") -> Action:
        """Add an action for the current command."""
        self.spend()
        return self.findings.begin(name, self.span)

    def spend(self) -> None:
        """Count one step. Raises TooMuch past the limits."""
        self.commands += 1
        if self.commands > MAX_COMMANDS:
            raise TooMuch(f"it has more than {MAX_COMMANDS:,} commands")
        if self.depth > MAX_DEPTH:
            raise TooMuch(f"it is nested more than {MAX_DEPTH} deep")

    def count_text(self, text: str) -> None:
        """Count a word or a path, the longer the more. Raises TooMuch past the limit."""
        self.work += 1 + len(text) // 50
        if self.work > MAX_WORK:
            raise TooMuch(f"its loops and words come to more than {MAX_WORK:,} words")

    def set_variable(self, name: str, value: Word, exported: bool) -> None:
        """Check an assignment. Raises NotUnderstood if it changes what runs."""
        is_name = name.isascii() and name.isidentifier()
        inert = _INERT.fullmatch(f"{name}={value.text}")
        if is_name and (inert or is_listed(name, "variables", "harmless")):
            return
        # Programs read few lower-case names, and zsh ties these three to the upper-case ones.
        tied = name in ("path", "cdpath", "fpath")
        counts = not name.islower() or tied or name.endswith("_proxy") or "_config_" in name
        # Tests are often given a scratch home, which only code that runs anyway may see.
        counts &= not (exported and _SCRATCH_FOLDER.fullmatch(f"{name}={value.text}"))
        if not is_name or (counts and is_listed(name, "variables", "steering")):
            raise NotUnderstood("a variable changes what runs", name)
        if exported and not self.exported:
            self.exported = self.begin(name)


class TooMuch(Exception):
    """The command is past a limit, so the reading stops."""
