"""One program's run, as the readers of its operands see it."""

from collections.abc import Iterator
from dataclasses import dataclass

from signoff.effects import paths
from signoff.effects.findings import (
    DESTRUCTIVE,
    MACHINE,
    REMOTE,
    UNKNOWN,
    WRITE,
    Action,
    NotUnderstood,
)
from signoff.effects.shell.options import Arguments
from signoff.effects.shell.state import Shell, State, Word
from signoff.model.reading import Access

SOME_FILES = "/**/?*"
"""After a folder, stands for those of its files that git or a search has picked."""


def touch(
    shell: Shell, action: Action, access: Access, word: Word, state: State, hidden: bool = False
) -> None:
    """Add what follows from a path, in every folder that the shell may be in."""
    if word.text == "-" and access in ("read", "search"):
        return
    if word.glob and word.text.endswith(SOME_FILES):
        folder = word.text.removesuffix(SOME_FILES) or "/"
        is_known = access in ("list", "work", "search")
        word = word._replace(text=folder if is_known else f"{folder}/{UNKNOWN}")
    if not state.away:
        for cwd in sorted(state.cwds):
            text = UNKNOWN if word.splits else word.text
            shell.count_text(cwd + text)
            paths.touch(shell.findings, action, access, text, cwd, glob=word.glob, hidden=hidden)
    elif access in ("read", "search", "copy"):
        secret = paths.is_secret(word.text, shell.findings.place, glob=word.glob, above=True)
        action.secrets |= secret or UNKNOWN in word.text
    elif access != "list" and word.text != "/dev/null":
        action.change(DESTRUCTIVE if access == "delete" else WRITE, state.floor)
    if action.risk:
        action.change(action.risk, state.floor)


@dataclass(slots=True)
class Command:
    """A command whose words have been sorted."""

    shell: Shell
    state: State
    action: Action
    arguments: Arguments
    roles: list[tuple[str, Word]]
    """The options' values and the operands, each with its role."""

    def words(self, *roles: str) -> list[Word]:
        """The words that have one of these roles."""
        return [word for role, word in self.roles if role in roles]

    def touch(self, access: Access, word: Word, hidden: bool = False) -> None:
        """Add what follows from one of its paths."""
        touch(self.shell, self.action, access, word, self.state, hidden)

    def located(self, word: Word) -> Iterator[str]:
        """The word as a normal path, from each folder that the shell may be in."""
        place = self.shell.findings.place
        return (paths.normal(paths.locate(word.text, cwd, place)) for cwd in self.state.cwds)

    def literal(self, word: Word) -> str:
        """The word's text. Raises NotUnderstood if part of it is computed."""
        if UNKNOWN in word.text or (word.glob and word.text[:1] in "*?["):
            raise NotUnderstood("a word that matters is computed", self.arguments.name)
        return word.text

    def do(self, does: frozenset[str]) -> None:
        """Apply an effect from the table."""
        action = self.action
        action.secrets |= "secrets" in does
        action.online |= "online" in does
        action.protected |= "protected" in does
        action.runs_code |= "code" in does
        if "elevated" in does:
            self.state = self.state._replace(floor=max(self.state.floor, MACHINE), venv=False)
        if does.isdisjoint(("write", "destructive", "code", "workspace", "machine", "remote")):
            return
        risk = DESTRUCTIVE if "destructive" in does else WRITE
        action.change(risk, self.state.floor)
        if "remote" in does:
            action.change(risk, REMOTE)
        elif "machine" in does or ("installs" in does and not self.state.venv):
            action.change(risk, MACHINE)
        else:
            self.touch("work", Word("."))
