"""What the readers find in a call, part by part, and how the parts add up. The strictest wins."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from signoff.base.text import visible
from signoff.effects.place import Place
from signoff.model.reading import Access, Scope
from signoff_connectors.contract import Risk

RISKS: tuple[Risk, ...] = ("read", "write", "destructive")
SCOPES: tuple[Scope, ...] = ("none", "workspace", "machine", "remote")
READ, WRITE, DESTRUCTIVE = range(3)
NOWHERE, WORKSPACE, MACHINE, REMOTE = range(4)

UNKNOWN = "\0"
"""Stands in a text for what is only known when the call runs."""
NUMBER = "\1"
"""Stands for digits that are only known when the call runs."""

_WHERE = ("something", "the workspace", "this machine outside the workspace", "something remote")


class NotUnderstood(Exception):
    """A part that is not recognised. `cause` holds none of the call's text, and `detail` may."""

    def __init__(self, cause: str, detail: str = "") -> None:
        self.cause, self.detail = cause, detail


@dataclass(slots=True)
class Action:
    """One command, statement or argument."""

    name: str
    argument: str
    span: tuple[int, int] | None
    risk: int = READ
    scope: int = NOWHERE
    protected: bool = False
    runs_code: bool = False
    secrets: bool = False
    online: bool = False
    doubt: NotUnderstood | None = None
    says: str = ""
    objects: dict[str, list[str]] = field(default_factory=dict)
    """What it acts on, by verb, for when `says` is empty."""

    def change(self, risk: int, scope: int) -> None:
        """Raise the grade and the scope to at least these."""
        self.risk, self.scope = max(self.risk, risk), max(self.scope, scope)

    def weight(self) -> tuple[int, ...]:
        """Orders actions by how much they need a person's attention."""
        grave = self.risk == DESTRUCTIVE or self.scope > WORKSPACE
        return (
            *(self.protected, self.doubt is not None, grave and self.risk, grave and self.scope),
            *(self.secrets, self.runs_code, self.risk, self.online, bool(self.objects)),
        )

    def reason(self) -> str:
        """Why it has its grade, without paths or other values."""
        if self.doubt and not self.protected:
            return f"not understood: {self.doubt.cause}"
        return f"{self.name or 'the call'} {self._does()}"

    def sentence(self) -> str:
        """What it does, for an approver."""
        if self.doubt:
            detail = f": {shown([self.doubt.detail])}" if self.doubt.detail else ""
            return f"Not understood, because {self.doubt.cause}{detail}"
        text = self.says
        for verb in ("Deletes", "Moves", "Writes", "Links to", "Runs", "Contacts"):
            if not text and verb in self.objects:
                text = f"{verb} {shown(self.objects[verb])}"
        if not text and self.risk == READ and self.objects:
            verb = next(iter(self.objects))
            text = f"{verb} {shown(self.objects[verb])}"
        if not text:
            return (
                f"Runs {self.name}, which {self._does()}"
                if self.name
                else self._does().capitalize()
            )
        if self.protected:
            return f"{text}, which is protected"
        if self.secrets:
            return f"{text}, and may reveal secrets"
        outside = self.scope == MACHINE and ", which" not in text
        return f"{text}, outside the workspace" if outside else text

    def _does(self) -> str:
        if self.protected:
            return "touches the guard, an agent's settings or what runs later unasked"
        if self.risk == READ:
            return "may reveal secrets" if self.secrets else "only reads"
        if self.runs_code and self.scope <= WORKSPACE and self.risk == WRITE:
            return "runs code that the guard cannot read"
        lasting = " in a way that may not be undone" if self.risk == DESTRUCTIVE else ""
        return f"changes {_WHERE[self.scope]}{lasting}"


@dataclass(slots=True)
class Findings:
    """Everything found in one call so far."""

    place: Place
    argument: str = ""
    actions: list[Action] = field(default_factory=list)
    commands: set[str] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)
    tables: set[str] = field(default_factory=set)
    recipients: set[str] = field(default_factory=set)
    paths: dict[tuple[str, Access, bool], None] = field(default_factory=dict)
    replaced: set[str] = field(default_factory=set)
    """Files whose whole content the call has written."""
    has_moved: bool = False
    """Whether it has moved or linked something, which may now lie under any name."""

    def begin(self, name: str = "", span: tuple[int, int] | None = None) -> Action:
        """Add an action of the current argument, as a read."""
        action = Action(name, self.argument, span)
        self.actions.append(action)
        return action


def shown(values: Iterable[str]) -> str:
    """A few values for a sentence: short, on one line, and with nothing hidden."""
    texts = list(dict.fromkeys(values))
    short = (text if len(text) <= 90 else f"{text[:45]}…{text[-44:]}" for text in texts[:3])
    listed = ", ".join(short).replace(UNKNOWN, "…").replace(NUMBER, "N")
    return visible(listed) + (f" and {len(texts) - 3} more" if len(texts) > 3 else "")
