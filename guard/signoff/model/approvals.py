"""What approvers and hosts see of the queue."""

import json
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Literal

from pydantic import Field

from signoff.model.reading import Effect, Part, Reach
from signoff.model.runs import Mark
from signoff.model.tool import Grade
from signoff_connectors.contract import Json, Model, Presence, Principal, RunContext, ToolOutcome
from signoff_connectors.defaults import with_defaults

State = Literal[
    "pending",
    "approved",
    "running",
    "unknown",
    "done",
    "denied",
    "expired",
    "cancelled",
    "blocked",
    "amended",
]
GrantScope = Literal["tool", "arguments"]

MOST_TWINS = 100
"""An agent in a loop can leave any number, and deciding one must not take longer for that."""


class Via(Model):
    """How a decision reached the guard. The log records it."""

    sign_in: str = "host"
    channel: str = "python"
    batch: bool = False


class Vote(Model):
    """One person's approval of a call."""

    voter: Principal
    at: datetime
    comment: str | None = None
    grant_id: str | None = None
    """Set when the vote was given earlier, as a grant."""


class Approval(Model):
    """A call that needs, or needed, a person. Once it ends, only the log has its arguments."""

    id: str
    state: State
    tool: str
    title: str | None = None
    description: str | None = None
    risk: Grade | None = None
    risk_reason: str | None = None
    connector: str | None = None
    toolkit: str | None = None
    principal: Principal
    context: RunContext
    call_id: str | None = None
    args: Json | None = None
    defaults: Json | None = None
    """The tool's defaults for what `args` leave out, laid out like them. They are not sent."""
    languages: dict[str, str] = Field(default_factory=dict)
    """What its tool declares each argument to be, such as `shell` or `sql:postgres`."""
    facts: Json | None = None
    preview: str | None = None
    sentence: str | None = None
    """What the call does, as read from its declared arguments."""
    effect: Effect | None = None
    part: Part | None = None
    """The argument, and the part of its text, that `sentence` is about."""
    reason: str | None = None
    """Why it asks."""
    after: list[Mark] = Field(default_factory=list)
    """The run's earlier calls that make it ask."""
    policy_ids: list[str] = Field(default_factory=list)
    approvals_needed: int = 0
    votes: list[Vote] = Field(default_factory=list)
    """The votes and grants that count under the policy now in force."""
    grantable: bool = False
    reach: Reach | None = None
    """For a shell command or SQL: the most that a grant from this call would cover."""
    batchable: bool = True
    """False when only a vote on this one call counts, as when it would pass a limit."""
    claimed: bool = False
    """Its caller executes it, through `begin` and `finish`."""
    created_at: datetime
    expires_at: datetime | None = None
    outcome: ToolOutcome | None = None
    """Without the output, which is for the caller."""
    duplicates: int = 0
    """How many identical calls of this principal wait or run beside it, up to 100."""
    just_ran: bool = False
    """An identical call has succeeded since this one was made, or in the 15 minutes before."""
    denied_before: int = 0
    """How many identical calls people have denied, up to 100."""
    may_decide: bool | None = None
    """Whether the person who asked for this view may vote on it or settle it."""
    why_not: str | None = None
    why_not_approve: str | None = None
    """Why their approval would not count, though they may deny or amend the call."""
    amends: str | None = None
    """The call that this one replaced."""
    amended_by: str | None = None
    """The call that replaced this one."""
    original: Json | None = None
    """For an amended call: the agent's own arguments, with their defaults."""
    changed: list[str] = Field(default_factory=list)
    """The keys in which it differs from them."""
    authors: list[str] = Field(default_factory=list)
    """The subjects of those who amended it."""

    @property
    def judged_args(self) -> Json:
        """The arguments with their defaults, as `original` has them."""
        judged: Json = with_defaults(self.args or {}, self.defaults)
        return judged


class ApprovalPage(Model):
    """One page of the queue. Pass `next` as `after` for the page that follows."""

    items: list[Approval]
    next: str | None = None


async def every_page(
    read: Callable[..., Awaitable[ApprovalPage]], most: int | None = None
) -> list[Approval]:
    """The items of page after page, as `read(after=, limit=)` gives them, up to `most`."""
    page = await read(after=None, limit=500)
    found = page.items
    while page.next and (most is None or len(found) < most):
        page = await read(after=page.next, limit=500)
        found += page.items
    return found[:most]


class Decision(Model):
    """The news that a parked call can be resumed, to run or to learn why not."""

    index: int
    approval_id: str
    state: State
    by: str | None = None
    principal: Principal
    run_id: str = ""
    call_id: str | None = None
    agent: str = ""
    venue: str = ""
    tool: str


class BatchResult(Model):
    """What came of one call in a batch: its new state, or why it was not decided."""

    id: str
    approval: Approval | None = None
    error: str | None = None


class Grant(Model):
    """One person's standing vote for one principal's calls to one tool."""

    id: str
    tenant: str
    subject: str
    tool: str
    scope: GrantScope
    covers: Reach | None = None
    """For a shell or SQL tool: the commands and hosts, and the gravest call, that it stands for."""
    presence: Presence
    granted_by: Principal
    approval_id: str
    created_at: datetime
    expires_at: datetime


class Claim(Model):
    """Permission to execute one call, once, with exactly these arguments."""

    id: str
    token: str = Field(repr=False)
    tool: str
    args: Json
    amended: Json | None = None
    """As in `ToolOutcome`: where `args` are a person's and not the caller's."""
    plan: Json = Field(default_factory=dict, exclude=True, repr=False)
    """What the tool's connector prepared, if it is in this process."""

    def denial(self) -> ToolOutcome:
        """What to finish an amended claim with, where only the model's own arguments can run."""
        changes = json.dumps(self.amended, ensure_ascii=False)
        reason = (
            f"A person refused your arguments and changed these: {changes}. Nothing ran. Make a"
            " new call with those changes, and no other call for the difference."
        )
        return ToolOutcome.block("amended", reason)

    def told(self, outcome: ToolOutcome) -> ToolOutcome:
        """The claim's outcome, with what a person changed."""
        return outcome.model_copy(update={"amended": self.amended}) if self.amended else outcome


def counted_twins(number: int) -> str:
    """`duplicates` or `denied_before` for people to read. Empty if there are none."""
    return f"{number}+" if number == MOST_TWINS else str(number or "")
