"""What the guard would do with a call, worked out without running, parking or logging it."""

from dataclasses import dataclass, field, replace

from signoff.decision.decide import decide
from signoff.model.approvals import Vote
from signoff.model.calls import new_record
from signoff.model.local_time import local_time, utc_offset
from signoff.model.reading import Reading
from signoff.model.runs import Mark, Run
from signoff.model.tool import GradedTool
from signoff.pipeline import intake
from signoff.pipeline.pipeline import Pipeline
from signoff.policy import Verdict
from signoff.state.cases import snapshots
from signoff.tools.listing import Listing
from signoff_audit.sql import Connection
from signoff_connectors.connector import explaining
from signoff_connectors.contract import Json, RunContext, ToolCall, ToolDescriptor


@dataclass(frozen=True)
class Explanation:
    """The decision that a call would get if it were made now."""

    tool: GradedTool
    args: Json
    """As policy sees them, with their defaults."""
    facts: Json
    preview: str | None
    verdict: Verdict
    """Policy's answer. A `concern` raises it to one person, and enough grants make it run."""
    concern: str | None = None
    """Why the guard would ask whatever policy says, such as `confirmEach` or a limit."""
    stop: str | None = None
    """Why the call would not reach policy at all, such as an override or a freeze."""
    grants: list[Vote] = field(default_factory=list)
    """The grants that would count as votes."""
    reading: Reading | None = None
    """What the call does, if its tool declares its arguments' languages."""
    run: Run = field(default_factory=Run)
    after: list[Mark] = field(default_factory=list)
    """The run's earlier calls that would make it ask."""
    limits: list[str] = field(default_factory=list)
    """The names of the limits that it would pass."""
    local: Json = field(default_factory=dict)
    """The local time that policy saw."""


async def explain(
    pipeline: Pipeline, call: ToolCall, ctx: RunContext, known: GradedTool | None = None
) -> Explanation:
    """Decide a call and keep nothing. `known` is a tool that lives in another process."""
    record, cases = new_record(call, ctx), pipeline.admission.cases
    args = intake.take_in(record, call)
    if known:
        found = Listing(
            ToolDescriptor(name=known.name, input_schema=known.input_schema), known.connector
        )
        found.definition_hash = known.definition_hash
    else:
        found = await pipeline.preparation.resolve(call.tool, record.ctx, None)
    rules = await pipeline.rulebook.in_force()
    tool = known or found.graded(rules.overrides)
    token = explaining.set(True)
    try:
        checked = await pipeline.preparation.check(call, args, record.ctx, found, tool)
    finally:
        explaining.reset(token)
    case = await pipeline.admission.prepare(record, checked, tool, found, rules)
    checked = record.request

    def query(db: Connection) -> Explanation:
        ruling = decide(case.call, case.judge, snapshots(db, [case], case.judged_at)[0])
        ruling = cases.unless_full(db, record, ruling)
        verdict = ruling.verdict or case.judge.verdict()
        if ruling.decided_by == "grant":
            givers = " and ".join(vote.voter.subject for vote in ruling.votes)
            verdict = replace(
                verdict, approvals=0, reason=f"A grant from {givers} covers this call."
            )
        return Explanation(
            *(checked.tool, checked.judged_args, checked.facts, checked.preview, verdict),
            concern=ruling.reason if ruling.review and ruling.review.concern else None,
            stop=None if ruling.verdict else ruling.reason,
            grants=list(ruling.votes),
            reading=checked.reading,
            run=ruling.run,
            after=(ruling.review and ruling.review.after) or [],
            limits=list(ruling.limits),
            local=local_time(case.judged_at, utc_offset(cases.settings.timezone, case.judged_at)),
        )

    return await pipeline.store.read(query)
