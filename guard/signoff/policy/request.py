"""What a policy is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from signoff.model.reading import UNREAD, Effect
from signoff.model.runs import NEW_RUN, Run
from signoff.model.tool import GradedTool
from signoff_connectors.contract import Json, Presence, Principal

MAX_APPROVALS = 5

Decision = Literal["run", "ask", "block"]


@dataclass(slots=True)
class Request:
    """Everything that Cedar may see of one call."""

    principal: Principal
    tool: GradedTool
    args: Json
    """Validated, with defaults filled in."""
    now: float
    """Seconds since the epoch."""
    facts: Json = field(default_factory=dict)
    facts_schema: Json | None = None
    presence: Presence = "present"
    venue: str = ""
    agent: str = ""
    effect: Effect = field(default_factory=lambda: UNREAD)
    run: Run = field(default_factory=lambda: NEW_RUN)
    original: Json | None = None
    """For an amended call: its agent's own `args`."""
    limits: tuple[str, ...] = ()
    """The names of the limits that it would pass."""
    utc_offset: int = 0
    """How many seconds local time is ahead of UTC."""
    known_limits: Sequence[str] | None = None
    """If given, the names of all limits. A test for any other name fails to evaluate."""


@dataclass(frozen=True)
class Verdict:
    """What a policy says of one call, and why."""

    approvals: int | None
    """How many different people must approve. 0 runs the call and None blocks it."""
    policy_ids: tuple[str, ...] = ()
    reason: str = ""
    cause: Literal["policy", "policy-error"] = "policy"
    expires: timedelta | None = None
    """How long the call may wait, if a deciding policy says so."""
    policy_hash: str | None = None
    """Set when a stricter version than the policy in force gave this verdict."""

    @property
    def decision(self) -> Decision:
        """Whether the call runs, asks or is blocked."""
        if self.approvals is None:
            return "block"
        return "ask" if self.approvals else "run"


@dataclass(frozen=True)
class Permission:
    """Whether one person's vote counts for one call."""

    allowed: bool
    reason: str = ""
