"""A parsed policy. It is immutable apart from its memory of answers, and safe across threads."""

import hashlib
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, TypeVar

from signoff.model.tool import GradedTool
from signoff.policy import verdicts
from signoff.policy.check_settings import Configured
from signoff.policy.folding import AMEND, APPROVE, CALL
from signoff.policy.request import Permission, Request, Verdict
from signoff.policy.rules import RuleIndex, parse_rules
from signoff.policy.slices import Answer, Slice, View
from signoff.policy.syntax import Entity
from signoff_connectors.contract import Json, Principal
from signoff_connectors.errors import ConfigError

if TYPE_CHECKING:
    from signoff.policy.check import Finding

V = TypeVar("V")
Reads = tuple[frozenset[str], bool]

REMEMBERED = 4096
"""How many slices, and how many verdicts, a policy keeps."""
_LONGEST_REMEMBERED_VIEW = 2048


class Policy:
    """A Cedar policy that judges calls and votes."""

    def __init__(self, text: str, source: str = "policy.cedar") -> None:
        """Raises ConfigError, naming `source`, the line and the cause."""
        self.source = source
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        try:
            self.hash = hashlib.sha256(self.text.encode()).hexdigest()
        except UnicodeEncodeError:
            raise ConfigError(f"{source}: is not UTF-8 text. Save it as UTF-8") from None
        self._rules = RuleIndex(parse_rules(self.text, source))
        self._slices: dict[Hashable, Slice] = {}
        self._latest: dict[Hashable, tuple[GradedTool, Slice]] = {}
        """By action and name. A tool stays the same object until it is graded again."""
        self._reads: dict[Hashable, tuple[GradedTool, Reads]] = {}
        self._verdicts: dict[Hashable, Verdict] = {}

    def judge(self, request: Request, at_least: int = 0) -> Verdict:
        """How many approvals the call needs, if any number will do."""
        part = self._slice(CALL, request.tool)
        view = None if part.is_constant else part.view(request)
        seen = "" if view is None else repr(view)
        key = (part, at_least, seen)
        if (verdict := self._verdicts.get(key)) is None:
            verdict = _decide(part, view or part.view(request), at_least)
            if not part.reads_clock and len(seen) <= _LONGEST_REMEMBERED_VIEW:
                _remember(self._verdicts, key, verdict)
        return verdict

    def may_approve(self, request: Request, voter: Principal) -> Permission:
        """Whether this person's vote counts for this call."""
        answer = self._ask_about(APPROVE, request, voter)
        return verdicts.permission(answer, request.tool, voter.subject == request.principal.subject)

    def may_amend(self, request: Request, author: Principal) -> Permission:
        """Whether this person's vote counts although they changed the call's arguments."""
        return verdicts.authors_permission(self._ask_about(AMEND, request, author))

    def _ask_about(self, action: Entity, request: Request, voter: Principal) -> Answer:
        part = self._slice(action, request.tool)
        # Asked at the number that the call needs. At 0, a forbid that asks for two approvals and
        # names no action would forbid the approvals too.
        needed = self.judge(request, at_least=1).approvals if part.reads_approvals else None
        return part.broken or part.question(part.view(request, voter)).at(needed or 0)

    def check(
        self, tools: Iterable[GradedTool], settings: Configured | None = None
    ) -> "list[Finding]":
        """Mistakes that Cedar would pass over in silence, in the order of their lines."""
        from signoff.policy.check import check_rules

        return check_rules(self._rules.all, list(tools), self.source, settings)

    def visible(self, request: Request) -> Json:
        """The values of this request that can bear on its verdict, as Cedar receives them."""
        return self._slice(CALL, request.tool).view(request).data

    def reads(self, tool: GradedTool, *, is_amended: bool = False) -> Reads:
        """The fields of `context.run` that can bear on a call or a vote, and whether limits can."""
        latest = self._reads.get((tool.name, is_amended))
        if latest and latest[0] is tool:
            return latest[1]
        actions = (CALL, APPROVE, AMEND) if is_amended else (CALL, APPROVE)
        parts = [self._slice(action, tool) for action in actions]
        of_run = frozenset[str]().union(*(part.reads_of_run for part in parts))
        reads = of_run, any(part.reads_limits for part in parts)
        _remember(self._reads, (tool.name, is_amended), (tool, reads))
        return reads

    def _slice(self, action: Entity, tool: GradedTool) -> Slice:
        latest = self._latest.get((action, tool.name))
        if latest and latest[0] is tool:
            return latest[1]
        key = (
            action,
            tool.name,
            tool.toolkit,
            tool.connector,
            tool.risk,
            tool.risk_source,
            tool.open_world,
            tool.reveals_secrets,
            tool.chooses_host,
            tool.definition_hash,
        )
        part = self._slices.get(key)
        if part is None or (part.tool is not tool and part.tool.input_schema != tool.input_schema):
            part = Slice(self._rules.about(tool.name), action, tool)
            _remember(self._slices, key, part)
        _remember(self._latest, (action, tool.name), (tool, part))
        return part


def _decide(part: Slice, view: View, at_least: int) -> Verdict:
    if broken := part.broken:
        return verdicts.search(lambda _: broken, part.tool, at_least)
    return verdicts.search(part.question(view).at, part.tool, at_least)


def _remember(memory: dict[Hashable, V], key: Hashable, value: V) -> None:
    # Starting afresh needs no lock, as evicting the oldest entry would.
    if len(memory) >= REMEMBERED:
        memory.clear()
    memory[key] = value
