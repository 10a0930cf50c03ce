"""A file of cases that pin down what a policy decides. Running them starts nothing."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BeforeValidator, Field, model_validator

from signoff.config.settings import Settings
from signoff.decision.decide import Call, Snapshot, decide
from signoff.decision.judge import Judge
from signoff.effects import Language, Place
from signoff.model.limits import Use
from signoff.model.local_time import utc_offset
from signoff.model.reading import UNREAD
from signoff.model.refusal import Refusal
from signoff.model.runs import Run, StoredRun
from signoff.model.tool import GradedTool
from signoff.pipeline.call_grading import grade_call
from signoff.pipeline.intake import copy_json
from signoff.policy.check_settings import limit_names, unknown_limit
from signoff.policy.engine import Policy
from signoff.policy.request import MAX_APPROVALS, Request, Verdict
from signoff.risk import grade
from signoff.tools.arguments import ArgumentSchema
from signoff_connectors.contract import (
    Folder,
    Json,
    Model,
    Presence,
    Principal,
    Risk,
    ToolDescriptor,
)
from signoff_connectors.files import suggestion
from signoff_overrides import Overrides

Expectation = Literal["run", "ask", "block", "error", "invalid"]


def _as_principal(value: Any) -> Any:
    return {"subject": value} if isinstance(value, str) else value


def _as_time(value: Any) -> datetime:
    # Pydantic alone would take "2026" for seconds since 1970.
    try:
        return datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise ValueError("should be a time such as 2026-12-01T09:30:00Z") from None


Person = Annotated[Principal, BeforeValidator(_as_principal)]


class DescribedTool(Model):
    """Stands in for a tool, so that its server need not start."""

    risk: Risk | None = None
    input_schema: Json = Field(default_factory=lambda: {"type": "object"})
    toolkit: str | None = None
    connector: str | None = None
    open_world: bool = False
    reveals_secrets: bool = False
    arguments: dict[str, Language] | None = None

    def graded(self, name: str, overrides: Overrides) -> GradedTool:
        """The tool under this name, with the project's overrides."""
        prefix, _, rest = name.removeprefix("mcp_").partition("_")
        toolkit = self.toolkit or prefix
        descriptor = ToolDescriptor(
            name=name,
            raw_name=rest or name,
            toolkit=toolkit,
            risk=self.risk,
            arguments=self.arguments,
            input_schema=self.input_schema,
        )
        connector = f"mcp:{toolkit}" if name.startswith("mcp_") else toolkit
        tool = grade(descriptor, overrides, connector=self.connector or connector)
        entry = overrides.for_tool(name)
        stated = self.model_fields_set & {"open_world", "reveals_secrets"}
        flags = {flag: getattr(self, flag) for flag in stated if getattr(entry, flag) is None}
        return tool.model_copy(update=flags)


class ImaginedCall(Model):
    """A call that is only imagined."""

    tool: str
    args: Json = Field(default_factory=dict)
    principal: Person = Principal(subject="someone")
    presence: Presence = "present"
    venue: str = ""
    agent: str = ""
    now: Annotated[AwareDatetime, BeforeValidator(_as_time)] | None = None
    facts: Json = Field(default_factory=dict)
    facts_schema: Json | None = None
    workspace: Folder | None = None
    cwd: Folder | None = None
    run: Run = Field(default_factory=Run)
    limits: list[str] = Field(default_factory=list)
    """The names of the limits that it would pass."""

    def request(
        self, tool: GradedTool, now: float, place: Place | None = None, zone: str | None = None
    ) -> Request:
        """Raises a `Refusal` if the guard would refuse the arguments."""
        now = self.now.timestamp() if self.now else now
        args = ArgumentSchema(tool.input_schema).complete(copy_json(self.args))
        place = (place or Place()).model_copy(update={"workspace": self.workspace, "cwd": self.cwd})
        tool, reading, _ = grade_call(tool, self.args, args, place, on_disk=True)
        return Request(
            principal=self.principal,
            tool=tool,
            args=args,
            effect=reading.effect if reading else UNREAD,
            run=self.run,
            limits=tuple(sorted(self.limits)),
            now=now,
            utc_offset=utc_offset(zone, now),
            facts=self.facts,
            facts_schema=self.facts_schema,
            presence=self.presence,
            venue=self.venue,
            agent=self.agent,
        )


class PolicyCase(ImaginedCall):
    """A call, and what policy is expected to say of it."""

    name: str | None = None
    expect: Expectation
    approvals: int | None = Field(default=None, ge=1, le=MAX_APPROVALS, strict=True)
    policies: list[str] = Field(default_factory=list)
    may_approve: list[Person] = Field(default_factory=list)
    may_not_approve: list[Person] = Field(default_factory=list)
    original: Json | None = None
    """The agent's own arguments, if `args` are what a person amended them to."""
    may_amend: list[Person] = Field(default_factory=list)
    may_not_amend: list[Person] = Field(default_factory=list)

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if self.approvals and self.expect != "ask":
            raise ValueError('"approvals" goes only with "expect": "ask"')
        if self.expect == "invalid" and (self.policies or self.may_approve or self.may_not_approve):
            raise ValueError("no policy is asked about invalid arguments, so expect nothing more")
        if (self.may_amend or self.may_not_amend) and self.original is None:
            raise ValueError('"mayAmend" and "mayNotAmend" need the agent\'s own "original"')
        return self

    @property
    def label(self) -> str:
        """What reports call it."""
        return self.name or f"{self.tool} {json.dumps(self.args, ensure_ascii=False)}"


class CaseFile(Model):
    """The file that `signoff policy test` runs."""

    tools: dict[str, DescribedTool] = Field(default_factory=dict)
    cases: list[PolicyCase] = Field(default_factory=list)

    def described(self, overrides: Overrides) -> dict[str, GradedTool]:
        """The tools that the file describes, by name."""
        return {name: tool.graded(name, overrides) for name, tool in self.tools.items()}


def _first_ruling(policy: Policy, request: Request, settings: Settings) -> Verdict:
    """What policy, overrides and the limits that it names say, with no grant or freeze in play."""
    over = [Use(each, "", each.max + 1) for each in settings.limits if each.name in request.limits]
    state = Snapshot(0, run=StoredRun(**request.run.facts()))
    judge = Judge(policy, request, authors=() if request.original is None else ["someone"])
    ruling = decide(Call(request.tool, uses=over), judge, state)
    return ruling.verdict or Verdict(None, reason=ruling.reason)


def run_case(
    case: PolicyCase,
    policy: Policy,
    tools: Mapping[str, GradedTool],
    now: float,
    place: Place | None = None,
    settings: Settings | None = None,
) -> list[str]:
    """Each way in which the policy does not do what the case expects."""
    return list(_failures(case, policy, tools, now, place, settings or Settings()))


def _failures(
    case: PolicyCase,
    policy: Policy,
    tools: Mapping[str, GradedTool],
    now: float,
    place: Place | None,
    settings: Settings,
) -> Iterator[str]:
    known = limit_names(settings)
    yield from filter(None, (unknown_limit(name, known) for name in case.limits))
    if (tool := tools.get(case.tool)) is None:
        advice = suggestion(case.tool, tools) or ' Describe it under "tools".'
        yield f'there is no tool "{case.tool}".{advice}'
        return
    try:
        request = replace(case.request(tool, now, place, settings.timezone), known_limits=known)
        if case.original is not None:
            original = ArgumentSchema(tool.input_schema).complete(copy_json(case.original))
            request = replace(request, original=original)
    except Refusal as refusal:
        if case.expect != "invalid":
            yield f"expected {case.expect}, got invalid: {refusal}"
        return
    yield from _verdict_failures(case, _first_ruling(policy, request, settings))
    for voter in case.may_approve:
        if not (permission := policy.may_approve(request, voter)).allowed:
            yield f"expected that {voter.subject} may approve: {permission.reason}"
    for voter in case.may_not_approve:
        if policy.may_approve(request, voter).allowed:
            yield f"expected that {voter.subject} may not approve, but they may"
    for author in (*case.may_amend, *case.may_not_amend):
        why_not = Judge(policy, request, authors=[author.subject]).vote_refusal(author)
        if why_not and author in case.may_amend:
            yield f"expected that {author.subject} may amend it and approve it: {why_not}"
        elif not why_not and author in case.may_not_amend:
            yield f"expected that {author.subject} may not both amend and approve it, but they may"


def _verdict_failures(case: PolicyCase, verdict: Verdict) -> Iterator[str]:
    # A forbid that fails blocks too, but a case that expects a block must not pass by a fault.
    got = "error" if verdict.cause == "policy-error" else verdict.decision
    if got != case.expect:
        yield f"expected {case.expect}, got {got}: {verdict.reason}"
    elif case.approvals not in (None, verdict.approvals):
        yield f"expected approvals: {case.approvals}, got {verdict.approvals}: {verdict.reason}"
    elif missing := [name for name in case.policies if name not in verdict.policy_ids]:
        deciding = ", ".join(verdict.policy_ids) or "none"
        yield f"expected {', '.join(missing)} among the deciding policies, which are: {deciding}"
