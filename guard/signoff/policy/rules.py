"""From the text of a policy file to its rules. Cedar reports no positions, so we find them."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import lru_cache
from typing import Literal

import cedarpy

from signoff.policy.syntax import Expr, read_condition, write_policy
from signoff.policy.values import ESCAPE_KEY
from signoff_connectors.durations import parse_duration
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import suggestion

# Cedar's parser recurses without a limit, and a stack overflow there ends the process.
MAX_NESTING = 32
MAX_OPERATORS = 1000

_TOKEN = re.compile(r'//[^\n\r]*|"(?:[^"\\]|\\.)*"|\w+|&&|\|\||::|[=!<>]=|\S', re.DOTALL)
_OPERATORS = frozenset({"&&", "||", "+", "-", "*", ".", "[", "if"})
_UNFINISHED = "unexpected end of input"
_TOO_DEEP = "this policy is nested too deeply. Split it, or test a list with [...].contains(...)"
_KEYWORDS = ("permit", "forbid", "when", "unless", "principal", "action", "resource", "context")
_ADVICE = {
    "#": "Comments start with //",
    "'": 'Cedar needs straight double quotes (")',
    "\u2018": 'Cedar needs straight double quotes (")',
    "\u201c": 'Cedar needs straight double quotes (")',
    "\u201d": 'Cedar needs straight double quotes (")',
    '"': "A quote is not closed",
    "=": "Compare with ==",
    "and": "Write && for and",
    "or": "Write || for or",
}


@dataclass(frozen=True, eq=False)
class Rule:
    """One `permit` or `forbid`."""

    id: str
    line: int
    effect: Literal["permit", "forbid"]
    condition: Expr
    annotations: Mapping[str, str | None] = field(default_factory=dict)
    expires: timedelta | None = None
    tool: str | None = None
    """The one tool that its scope names."""

    @property
    def reason(self) -> str | None:
        """The text of its `@reason`, if it has one."""
        return self.annotations.get("reason")


class RuleIndex:
    """Finds the rules about a tool without looking at those that name another one."""

    def __init__(self, rules: list[Rule]) -> None:
        self.all = rules
        self._positions: dict[str | None, list[int]] = {}
        for position, rule in enumerate(rules):
            self._positions.setdefault(rule.tool, []).append(position)

    def about(self, tool: str) -> list[Rule]:
        """List the rules whose scope names this tool or none, in the file's order."""
        positions = self._positions.get(None, []) + self._positions.get(tool, [])
        return [self.all[position] for position in sorted(positions)]


def compile_rules(rules: Sequence[Rule]) -> cedarpy.PolicySet:
    """Cedar's handle on the rules, in which each one is named by its position."""
    policies = {str(n): write_policy(rule.effect, rule.condition) for n, rule in enumerate(rules)}
    document = {"staticPolicies": policies, "templates": {}, "templateLinks": []}
    return _compiled(json.dumps(document))


@lru_cache(maxsize=128)
def _compiled(document: str) -> cedarpy.PolicySet:
    """Remembered, since most tools of one grade are left with the same rules."""
    return cedarpy.PolicySet.from_json_str(document)


def parse_rules(text: str, source: str) -> list[Rule]:
    """Parse a policy file. Raises `ConfigError`, naming `source`, the line and the cause."""
    rules: dict[str, Rule] = {}
    for statement in _statements(text, source):
        rule = statement.parse(default_id=f"policy{len(rules)}")
        if earlier := rules.get(rule.id):
            cause = f'the id "{rule.id}" is already used on line {earlier.line}. Choose another'
            raise statement.error(cause)
        rules[rule.id] = rule
    return list(rules.values())


def excerpt(text: str, ids: Collection[str]) -> str:
    """The rules of a policy file that have these ids, without any comments."""
    wanted = []
    for position, statement in enumerate(_statements(text, "policy")):
        tokens = statement.tokens
        with suppress(ConfigError):  # Masking a secret can leave a rule that does not parse.
            if statement.parse(default_id=f"policy{position}").id in ids:
                wanted.append(text[tokens[0].start() : tokens[-1].end()] + "\n")
    return _TOKEN.sub(lambda token: "" if token[0][:2] == "//" else token[0], "\n".join(wanted))


def _statements(text: str, source: str) -> Iterator["_Statement"]:
    groups: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(text):
        if not token[0].startswith("//"):
            groups[-1].append(token)
        if token[0] == ";":
            groups.append([])
    line, counted = 1, 0
    for tokens in filter(None, groups):
        line += text.count("\n", counted, tokens[0].start())
        counted = tokens[0].start()
        yield _Statement(text, source, tokens, line)


@dataclass(frozen=True)
class _Statement:
    """The tokens of one policy, up to and including its semicolon."""

    file: str
    source: str
    tokens: list[re.Match[str]]
    line: int

    def parse(self, default_id: str) -> Rule:
        try:
            rule = _parse_alone(self._through(-1))
        except ConfigError:
            rule = self.parse_afresh()  # For the fault's place in the file.
        return replace(rule, id=rule.id or default_id, line=self.line)

    def parse_afresh(self) -> Rule:
        self._refuse_deep_nesting()
        try:
            document = cedarpy.policies_to_json_str(self._through(-1))
        except ValueError as error:
            raise self._syntax_error(str(error)) from None
        try:
            policies = json.loads(document)["staticPolicies"]
            if not policies:
                cause = "templates (?principal, ?resource) are never linked. Name the entity itself"
                raise self.error(cause, self._find("?"))
            [policy] = policies.values()
            notes = policy.get("annotations", {})
            resource = policy["resource"].get("entity", {})
            rule = Rule(
                id=notes.get("id") or "",
                line=self.line,
                effect=policy["effect"],
                condition=read_condition(policy),
                annotations=notes,
                expires=self._expiry(notes),
                tool=resource["id"] if resource.get("type") == "Tool" else None,
            )
            compile_rules([rule])
        except (RecursionError, ValueError):
            raise self.error(_TOO_DEEP) from None
        self._refuse_escape_keys(rule.condition)
        return rule

    def error(self, cause: str, at: int = 0) -> ConfigError:
        below = self.file.count("\n", self.tokens[0].start(), self.tokens[at].start())
        return ConfigError(f"{self.source}: line {self.line + below}: {cause}")

    def _through(self, last: int) -> str:
        return self.file[self.tokens[0].start() : self.tokens[last].end()]

    def _find(self, word: str) -> int:
        return next((n for n, token in enumerate(self.tokens) if token[0].strip('"') == word), 0)

    def _expiry(self, notes: Mapping[str, str | None]) -> timedelta | None:
        try:
            return parse_duration(notes["expires"] or "") if "expires" in notes else None
        except ValueError as error:
            raise self.error(f"@expires: {error}", self._find("expires")) from None

    def _refuse_deep_nesting(self) -> None:
        depth = 0
        for token in self.tokens:
            depth += (token[0] in "([{") - (token[0] in ")]}")
            if depth > MAX_NESTING:
                raise self.error(_TOO_DEEP)
        words = [token[0] for token in self.tokens]
        if words.count("if") > MAX_NESTING:
            raise self.error(_TOO_DEEP)
        if sum(word in _OPERATORS for word in words) > MAX_OPERATORS:
            raise self.error(f"this policy has more than {MAX_OPERATORS} operators. Split it")

    def _refuse_escape_keys(self, condition: Expr) -> None:
        for node in condition.walk():
            names = node.value if node.op == "Record" else node.path or node.tested_path or ()
            for name in filter(ESCAPE_KEY.fullmatch, names):
                cause = f'Cedar reserves the key "{name}", so a policy cannot read it'
                raise self.error(cause, self._find(name))

    def _syntax_error(self, message: str) -> ConfigError:
        if message == _UNFINISHED:
            return self.error("this policy is not finished. Does it end with a semicolon?", -1)
        last = len(self.tokens) - 1
        if message == "unexpected token `;`":
            at = last
        elif message.startswith(("unexpected token", "invalid token")):
            # The fault is in the first token that gives this error when the policy is cut there.
            at = bisect_left(range(last), True, key=lambda n: _fault(self._through(n)) == message)
        else:
            # The grammar is kept, so the fault is one of meaning, and Cedar quotes the culprit.
            quoted = re.search(r"[`'](\w+|[^`'])|: @?(\w+)$", message)
            at = self._find(quoted[1] or quoted[2]) if quoted else 0
        return self.error(message + self._advice(at), at)

    def _advice(self, at: int) -> str:
        word, before = self.tokens[at][0], self.tokens[at - 1][0] if at else ""
        if word.isdigit() and before == ".":
            return '. Write a fraction as decimal("1.5")'
        if (word == "@" and at) or (word == "(" and before in ("permit", "forbid")):
            return ". Does the policy before it end with a semicolon?"
        if not word.isprintable():
            return f". Remove the invisible character U+{ord(word[0]):04X}"
        if word in _ADVICE:
            return f". {_ADVICE[word]}"
        close = "" if word in _KEYWORDS else suggestion(word, _KEYWORDS)
        return close and f".{close}"


@lru_cache(maxsize=2000)
def _parse_alone(text: str) -> Rule:
    """Remembered, since each version of a file has mostly the rules of the one before."""
    return next(_statements(text, "")).parse_afresh()


def _fault(beginning: str) -> str | None:
    try:
        cedarpy.policies_to_json_str(f"{beginning};")
    except ValueError as error:
        return str(error)
    return None
