"""The roles of operands that are small programs themselves: sed, awk, jq, SQL and inline code."""

import re
from itertools import pairwise

from signoff.effects import paths
from signoff.effects.findings import (
    DESTRUCTIVE,
    MACHINE,
    NUMBER,
    REMOTE,
    UNKNOWN,
    WRITE,
    NotUnderstood,
)
from signoff.effects.names import is_listed
from signoff.effects.shell.command import Command
from signoff.effects.shell.files import Reader
from signoff.effects.shell.state import Word

_BRACKET = r"\[\^?+\]?+(?:\[:\w+:\]|\[(?![:.=])|[^\]\[\n])*+\]"
_SED_ADDRESS = re.compile(
    rf"[0-9]+(?:~[0-9]+)?|\$|[+~][0-9]+|/(?:\\.|{_BRACKET}|[^\\\[/\n])*+/[IM]*"
)
# Every command but those that read a file, write one or run something: r, R, w, W and e.
_SED_COMMAND = re.compile(
    rf"""[{{}}] | \#[^\n]* | [aic](?:\\\n|\\.|[^\n\\])*+\\?
    | (?: [=dDgGhHnNpPxzF] | [lqQ]\ *[0-9]* | [:btT]\ *\w*
        | s([/|\#,:@!%~_=+;])(?:\\.|{_BRACKET}|(?!\1)[^\\\[\n])*+\1
          (?:\\[\s\S]|(?!\1)[^\\\n])*+\1[gpiImM0-9]*
        | y/(?:\\.|[^\\/\n\[])*+/(?:\\.|[^\\/\n\[])*+/
      ) (?=[ \t]*(?:[;\n}}]|\Z))""",
    re.VERBOSE,
)
_SED_SPACE = re.compile(r"[\s;]*")
_SED_JOINT = re.compile(r"[ \t,!]*")
_AWK_LITERAL = re.compile(
    r'"(?:\\.|[^"\\\n])*+"|(?:^|(?<=[(,~!{};&|\n]))[ \t]*+/(?:\\.|\[[^\]/\n\\]*+\]|[^/\\\[\n])++/'
)
_PSQL_DESCRIBES = re.compile(r"\\(?:d[A-Za-z]*|l|list|z|x|conninfo|timing)\+?(?: +[\w.*\"]+)? *;?")
_SQLITE_DESCRIBES = re.compile(
    r"\.(?:tables|schema|fullschema|indexes|indices|databases|dbinfo|dump|headers?|mode|width"
    r"|show|timer|nullvalue|quit|exit)(?: +[\w%'\"-]+)* *"
)
_NAMES_THE_GUARD = re.compile(
    r"\.vendo\b|\bsignoff\W+approvals|\.git/hooks|\.mcp\.json|\.(?:bash|zsh)rc"
    r"|\.(?:claude|codex|gemini|cursor)\W{1,6}(?:settings|hooks|config|mcp|json)"
    r"|\.claude\W{1,6}(?:agents|skills|commands)|\.pre-commit-config"
)
_LASTING = re.compile(
    r"\b(?:rmtree|unlink|unlinkSync|rmSync|rmdirSync|os\.remove|fs\.rm|promises\.rm|rm_rf?)\("
    r"""|\b(?:rmdir|removedirs|File\.delete)\(|\bunlink ['"$@]"""
    r"|\bfrom os import [\w, ]{0,80}remove"
    r"|sys\.executable\W{1,6}m\W{1,4}pip\W{1,4}install"
    r"|\b(?:system|run|call|Popen|check_\w+|exec|execSync|spawnSync)\(\W{0,3}f?\W{0,2}"
    r"(?:[^()\n]{0,200}(?:&&|;) ?)?"
    r"(?:rm\b|git\b[^()\n]{1,200}\bpush\b|pip3?\W{1,4}install"
    r"|npm\b[^()\n]{1,200}(?:publish|-g\b|-global))"
)
_OPENED = re.compile(r"""\b(?:open|Path|expanduser|readFile\w*)\(\s*\\?['"]([^'"\\\n]{1,200})""")
_WRITTEN = re.compile(
    r"""\b(?:(?:open|Path)\((?=[^,)\n]{1,200}(?:, ?['"][wax]|\)\.write_))"""
    r"""|(?:write|append)File\w*\()['"](/[^'"\\\n]{1,200})"""
)
_LOOKED_UP = re.compile(
    r"""\b(?:environ(?:\.get)?|getenv|process\.env)[.(\[]['"]?(\w++)(?!['"]?\]? ?=[^=])"""
)
_ALL_VARIABLES = re.compile(
    r"(?:\A|\b(?:print|log|dumps|stringify|entries)\((?:dict\()?)(?:os\.environ|process\.env)(?:[,)]|\Z)"
    r"|\bos\.environ\.items\(|\bdotenv_values\(|%ENV\b"
)
_OUTPUT_OPTION = re.compile(
    r"-o|--?(?:out|output|dest|destination)[_-]?(?:dir|directory|file|folder|path)?", re.IGNORECASE
)


def _sed(command: Command, word: Word) -> None:
    script = command.literal(word).replace(NUMBER, "0")
    at = _skip(_SED_SPACE, script, 0)
    while at < len(script):
        for _ in range(2):
            at = _skip(_SED_JOINT, script, _skip(_SED_ADDRESS, script, at))
        known = _SED_COMMAND.match(script, at)
        if not known:
            raise NotUnderstood("a sed command may write or run something", script[at:])
        at = _skip(_SED_SPACE, script, known.end())


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _awk(command: Command, word: Word) -> None:
    program = command.literal(word)
    if len(program) > 5_000:
        raise NotUnderstood("an awk program is too long to read")
    bare = _AWK_LITERAL.sub(" _ ", program)
    # Where a slash or a comment is left, it is not sure what is a string, so all of it counts.
    if re.search(r'[/#"\\]', bare):
        bare = program
        redirects = ">" in bare.partition("print")[2]
    else:
        joined = re.sub(r"([,&|?:(])\s+", r"\1", bare)
        redirects = any(">" in part.partition("print")[2] for part in re.split(r"[;}\n]", joined))
    pipes = "|" in bare.replace("||", "")
    if redirects or pipes or re.search(r"system|getline|extension|ARG[VC]|SYMTAB|@|\\\n", bare):
        raise NotUnderstood("an awk program may write or run something", program)
    command.action.secrets |= "ENVIRON" in bare


def _jq(command: Command, word: Word) -> None:
    # Without an escape or a comment, it is sure what is a string.
    text = word.text if re.search(r"[\\#\0]", word.text) else re.sub(r'"[^"]*"', '""', word.text)
    if re.search(r"(?<![.\w\"])(?:import|include|system|eval)\b", text):
        raise NotUnderstood("a filter loads or runs something", text)
    reads_more = re.search(r"(?<![.\w\"])(?:\$ENV|env|strenv|envsubst|load\w*)\b(?!:)|\$ENV", text)
    command.action.secrets |= reads_more is not None or UNKNOWN in text


def _jq_or_file(command: Command, word: Word) -> None:
    """An operand of yq, whose filter is optional, or of jq where options take two words."""
    edits = command.arguments.given & {"-i", "--inplace", "--in-place"}
    if word.text in ("eval", "eval-all"):
        return
    _jq(command, word)
    if word.glob or re.fullmatch(r"[\w./~@ \0-]*[\w\0]", word.text):
        command.touch("write" if edits else "read", word)


def code(command: Command, word: Word) -> None:
    """Inline code. It is not read, but a few things that it may plainly say are no routine."""
    command.do(frozenset(["code"]))
    command.action.says = f"Runs inline {command.arguments.name} code"
    place = command.shell.findings.place
    command.action.secrets |= (
        _ALL_VARIABLES.search(word.text) is not None
        or any(paths.is_secret(path, place) for path in _OPENED.findall(word.text))
        or any(is_listed(name, "variables", "secret") for name in _LOOKED_UP.findall(word.text))
    )
    for path in _WRITTEN.findall(word.text):
        command.touch("write", Word(path))
    if word.text.strip().startswith(UNKNOWN) or _NAMES_THE_GUARD.search(word.text):
        command.action.change(DESTRUCTIVE, MACHINE)
        command.action.says += ", which is computed or names the guard's or an agent's files"
    elif _LASTING.search(word.text):
        command.action.change(DESTRUCTIVE, MACHINE)
        command.action.says += ", which seems to delete, push or install something"


def task(command: Command, word: Word) -> None:
    """The name of a task or script, which may say that it leaves the workspace."""
    variable, equals, value = word.text.partition("=")
    if variable.startswith("-"):  # An option for the task itself, after `--`.
        return
    if equals:
        command.shell.set_variable(variable, Word(value), exported=True)
    elif UNKNOWN in word.text or is_listed(word.text, "tasks", "machine"):
        command.action.change(WRITE, MACHINE)
    elif word.text.startswith("test"):
        return
    elif is_listed(word.text, "tasks", "destructive"):
        command.action.change(DESTRUCTIVE, REMOTE)
    elif is_listed(word.text, "tasks", "remote"):
        command.action.change(WRITE, REMOTE)


def own_program(command: Command, words: list[Word]) -> None:
    """A script or tool of the project's. Its name and its subcommand are read as tasks."""
    task(command, Word(words[0].text.rpartition("/")[2].partition(".")[0]))
    if words[1:] and re.fullmatch(r"[A-Za-z:_]+", words[1].text):
        task(command, words[1])
    if words[0].text.endswith("setup.py") and Word("develop") in words:
        command.do(frozenset(["write", "installs"]))
    is_bare = len(words) == 2 and command.state.stdin is None
    if is_bare and is_listed(words[1].text, "tasks", "interactive"):
        command.action.change(DESTRUCTIVE, MACHINE)
        command.action.says = f"Starts a {words[1].text}, which runs whatever it is given"
    outputs(command, words)


def outputs(command: Command, words: list[Word]) -> None:
    """Code that is told where to put its output, as by `-o ~/a`, writes there."""
    for word, following in pairwise([*words, Word("")]):
        name, equals, attached = word.text.partition("=")
        value = word._replace(text=attached) if equals else following
        if value.text.startswith(("/", "~", ".")) and _OUTPUT_OPTION.fullmatch(name):
            command.touch("write", value)


def _variable(command: Command, word: Word) -> None:
    named = is_listed(word.text, "variables", "secret")
    command.action.secrets |= named or not word.text.isidentifier()


def _ps(command: Command, word: Word) -> None:
    """BSD's options have no dash, and `e` among them shows each process's environment."""
    command.action.secrets |= "e" in word.text or UNKNOWN in word.text


def _sysctl(command: Command, word: Word) -> None:
    if "=" in command.literal(word):
        command.action.change(WRITE, MACHINE)


def _format(command: Command, word: Word) -> None:
    """The operand of `date`, which sets the clock unless it is a format."""
    if not word.text.startswith("+"):
        raise NotUnderstood("an operand is not a format", word.text)


def _sql(command: Command, word: Word) -> None:
    from signoff.effects.sql import read_sql

    name, findings = command.arguments.name, command.shell.findings
    text = command.literal(word).replace(NUMBER, "0").strip()
    dialect = {"psql": "postgres", "sqlite3": "sqlite"}.get(name, "mysql")
    describes = {"postgres": _PSQL_DESCRIBES, "sqlite": _SQLITE_DESCRIBES}.get(dialect)
    lines = text.split("\n")
    while lines and describes and describes.fullmatch(lines[0].strip()):
        lines.pop(0)
    text = "\n".join(lines).removesuffix("\\G")
    # The clients have commands of their own, some of which run a shell.
    if "\\" in text or re.search(
        r"^\s*(?:\.|(?:system|source|pager|tee|edit)\b)", text, re.M | re.I
    ):
        raise NotUnderstood("a database client's own command is not known", text)
    if not text.strip():
        return
    first = len(findings.actions)
    read_sql(findings, text, dialect)
    for action in findings.actions[first:]:
        action.span = command.action.span
        if action.risk and dialect == "sqlite":
            for file in command.words("database"):
                command.touch("work", file)
                command.touch("write", file)
            action.scope = command.action.scope


def database_input(command: Command) -> None:
    """A database client that is given no statement runs whatever it reads."""
    lists = command.arguments.given & {"-l", "--list", "-V", "-version"}
    if command.words("psql", "mysql", "sqlite") or lists:
        return
    if command.state.stdin is None:
        raise NotUnderstood("a database client runs statements that the command does not show")
    _sql(command, command.state.stdin)


ROLES: dict[str, Reader] = {
    "sed": _sed,
    "awk": _awk,
    "jq": _jq,
    "jq-or-file": _jq_or_file,
    "ps": _ps,
    "sysctl": _sysctl,
    "code": code,
    "task": task,
    "variable": _variable,
    "format": _format,
    "psql": _sql,
    "mysql": _sql,
    "sqlite": _sql,
}
