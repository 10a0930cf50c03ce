"""The form of an entry in the table of programs, which `commands` in guard.json shares."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from signoff_connectors.contract import Model

EFFECTS = (
    *("read", "write", "destructive", "workspace", "machine", "remote"),
    *("code", "secrets", "online", "protected", "installs", "elevated"),
)
TAKES_THE_REST = (
    *("command", "tool", "project-tool", "module", "script", "words", "elsewhere", "login"),
    *("starter", "ignored"),
)
ROLES = (
    *TAKES_THE_REST,
    *("text", "pattern", "patterns", "include", "exclude", "shell", "cwd", "folder"),
    *("list", "read", "search", "search-all", "copy", "run", "work", "write", "edit", "tree"),
    *("link", "symlink", "move", "delete", "into", "suffix", "archive", "database", "named"),
    *("assignment", "output", "pager", "inline", "scan", "save", "view", "viewer", "listen"),
    *("revision", "checkout", "refspec", "setting", "creates", "untracked"),
    *("url", "host", "server", "repository", "clone", "package", "source", "target", "ssh"),
    *("method", "data", "upload", "header", "cookie", "template", "field", "endpoint"),
    *("columns", "remove", "remove-tree"),
    *("resource", "manifest", "kubeconfig"),
    *("sed", "awk", "jq", "jq-or-file", "psql", "mysql", "sqlite", "code", "task", "task-or-tool"),
    *("variable", "format", "ps", "sysctl"),
)


def _effect(text: str) -> str:
    words = text.split()
    for word in words:
        if word not in EFFECTS:
            raise ValueError(f'"{word}" is not an effect. Use {", ".join(EFFECTS)}')
    if not words:
        raise ValueError("needs an effect, such as read")
    if "read" in words and {"workspace", "machine", "remote", "code"} & set(words):
        raise ValueError("a read changes nothing and runs no code, so it has no scope")
    return text


def _role(role: str) -> None:
    if role not in ROLES:
        raise ValueError(f'"{role}" is not a role. Use {", ".join(ROLES)}')


def _operands(text: str) -> str:
    for word in text.split():
        _role(word.removesuffix("..."))
    if text.count("...") > 1:
        raise ValueError("only one role can repeat")
    return text


def _options(text: str) -> str:
    for word in text.split():
        name, _, role = word.replace("?", "=", 1).partition("=")
        if word != "*" and (not name.startswith("-") or "," in name):
            raise ValueError(f'"{word}" is not an option. Separate options with spaces')
        _role(role or "text")
    return text


Does = Annotated[str, AfterValidator(_effect)]
Operands = Annotated[str, AfterValidator(_operands)]
Options = Annotated[str, AfterValidator(_options)]


class Mode(Model):
    """What a program does instead when it is given certain options."""

    does: Does | None = None
    operands: Operands | None = None
    says: str | None = None


def _mode(value: object) -> object:
    return {"does": value} if isinstance(value, str) else value


ModeOrEffect = Annotated[Mode, BeforeValidator(_mode, json_schema_input_type=Mode | str)]


class Program(Model):
    """A program or one of its subcommands. Lists are split at white space."""

    does: Does | None = None
    """Its effect. Without one, it is understood only with a subcommand."""
    says: str | None = None
    """The approver's sentence. `{0}` is the first operand, and `{all}` is all of them."""
    options: Options | None = None
    """`-a` is a switch, `-n=` takes a value, `-o=write` a value with a role, and `-i?` an attached
    one. `*` says that the manual has no other option that writes or runs something."""
    before: Options = ""
    """Options that are only known before a subcommand."""
    refused: Options = ""
    """Options that `*` does not cover."""
    operands: Operands | None = None
    """A role for each, with `...` after the one that repeats."""
    when: dict[Options, ModeOrEffect] = Field(default_factory=dict)
    verbs: dict[Does, str] = Field(default_factory=dict)
    """Subcommands by effect, such as `get|list` or `pod/describe-*`."""
    groups: str = ""
    """Words that may come before a verb, or with `/` only at the start. `*` is any word."""
    help: Options = ""
    """Options beside `--help` that only show help."""
    also: Does | None = None
    """An effect that every subcommand has too."""
    style: Literal["gnu", "single-dash", "bundled"] | None = None


Commands = dict[str, Program]
"""Entries by name: `mytool`, `mytool sync`, or `one|other`."""
