"""Reading a whole call: each declared argument in its language, and the sum of them."""

from collections.abc import Mapping
from typing import Any

from signoff.effects import addresses, paths
from signoff.effects.findings import (
    NUMBER,
    READ,
    REMOTE,
    RISKS,
    SCOPES,
    UNKNOWN,
    Findings,
    NotUnderstood,
)
from signoff.effects.place import Place
from signoff.model.reading import Access, Effect, Part, Reading, TouchedPath
from signoff.model.tool import Grade
from signoff_connectors.languages import DIALECTS, is_program

MAX_CHARACTERS = 100_000
MAX_ITEMS = 1_000

_PATHS: dict[str, Access] = {
    "path": "read",
    "path:write": "write",
    "path:delete": "delete",
    "path:search": "search",
}


def read_call(
    declared: Mapping[str, str],
    args: Mapping[str, Any],
    place: Place,
    tool_risk: Grade = "read",
) -> Reading:
    """Say what a call does, given the language of each declared argument. It never raises.

    1. With nothing declared, the call is not understood and keeps `tool_risk`.
    2. An argument that cannot be read makes the call not understood, and so destructive. So does
       an undeclared one beside `shell` or `sql`, unless it is a number, false or null.
    3. With `shell` or `sql`, the strictest part gives the grade.
    4. The other languages can raise `tool_risk`, and never lower it.
    """
    if not declared:
        effect = Effect(understood=False, protected=False)
        reason = "no argument has a declared language"
        return Reading(risk=tool_risk, graded=False, reason=reason, sentence="", effect=effect)
    findings = Findings(place)
    grading = [name for name, language in declared.items() if is_program(language)]
    cwd = place.cwd or place.workspace or UNKNOWN
    # The working directory comes first, since the other arguments are relative to it.
    for name in sorted(args, key=lambda name: declared.get(name) != "cwd"):
        findings.argument = name
        value, language = args[name], declared.get(name)
        try:
            if value is None or language == "text":
                continue
            if language == "cwd":
                cwd = paths.locate(_text(value), cwd, place)
            elif language:
                _read_argument(findings, language, value, cwd)
            elif grading and (value is True or not isinstance(value, int | float)):
                raise NotUnderstood("an argument has no declared language", name)
        except NotUnderstood as doubt:
            findings.begin().doubt = doubt
        except RecursionError:
            findings.begin().doubt = NotUnderstood("it is nested too deeply")
    if grading and all(args.get(name) is None for name in grading):
        findings.argument = grading[0]
        findings.begin().doubt = NotUnderstood("an argument is missing", grading[0])
    return _add_up(findings, None if grading else tool_risk)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise NotUnderstood("an argument is not text")
    if len(value) > MAX_CHARACTERS:
        raise NotUnderstood(f"an argument is longer than {MAX_CHARACTERS:,} characters")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise NotUnderstood("an argument is not valid Unicode") from None
    if UNKNOWN in value or NUMBER in value:
        raise NotUnderstood("an argument holds a control character")
    return value


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) > MAX_ITEMS:
        raise NotUnderstood(f"a list has more than {MAX_ITEMS:,} items")
    texts = [_text(item) for item in items]
    _text("".join(texts))
    return texts


def _read_argument(findings: Findings, language: str, value: object, cwd: str) -> None:
    kind, _, dialect = language.partition(":")
    if language == "shell":
        from signoff.effects.shell.syntax import read_shell

        read_shell(findings, _text(value) if isinstance(value, str) else _texts(value), cwd)
    elif kind == "sql" and (not dialect or dialect in DIALECTS):
        from signoff.effects.sql import read_sql

        read_sql(findings, _text(value), dialect)
    elif language in _PATHS:
        action = findings.begin()
        for text in _texts(value):
            paths.touch(findings, action, _PATHS[language], text, cwd)
    elif language == "url":
        action = findings.begin()
        for text in _texts(value):
            addresses.contact(findings, action, addresses.host_of_url(text))
    elif language == "email":
        found = [each for text in _texts(value) for each in addresses.recipients(text)]
        findings.recipients.update(found)
        if found:
            findings.begin().objects["Addresses"] = found
    else:
        raise NotUnderstood("a declaration is wrong", language)


def _add_up(findings: Findings, tool_risk: Grade | None) -> Reading:
    actions = findings.actions or [findings.begin()]
    gravest = max(actions, key=lambda action: action.weight())
    level = scope = 0
    understood, protected, runs_code, secrets, online = True, False, False, False, False
    for action in actions:
        level, scope = max(level, action.risk), max(scope, action.scope)
        understood &= action.doubt is None
        protected |= action.protected
        runs_code |= action.runs_code
        secrets |= action.secrets
        online |= action.online

    risk: Grade = RISKS[level] if understood else "destructive"
    graded = tool_risk is None or not understood or (tool_risk == "read" and level > READ)
    if tool_risk is not None and not graded:
        risk = tool_risk
        if risk != "read" and (findings.hosts or findings.recipients):
            scope = REMOTE
    if understood:
        effect = Effect(
            understood=True,
            protected=protected,
            commands=sorted(findings.commands),
            scope=SCOPES[scope],
            runs_code=runs_code,
            hosts=sorted(findings.hosts),
            tables=sorted(findings.tables),
            recipients=sorted(findings.recipients),
            domains=sorted({each.rpartition("@")[2] for each in findings.recipients}),
        )
    else:
        effect = Effect(understood=False, protected=protected)
    silent = tool_risk is not None and understood and not gravest.objects
    return Reading(
        risk=risk,
        graded=graded,
        reason=gravest.reason() if graded or protected else "the tool's own grade",
        sentence="" if silent else gravest.sentence(),
        reveals_secrets=secrets,
        open_world=online,
        chooses_host=bool(findings.hosts),
        effect=effect,
        paths=[TouchedPath(path=p, access=access, glob=glob) for p, access, glob in findings.paths],
        part=None if silent else Part(argument=gravest.argument, span=gravest.span),
    )
