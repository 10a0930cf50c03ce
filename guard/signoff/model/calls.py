"""A call as the queue stores it."""

import os
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from signoff.base import clock
from signoff.base.digests import both_digests, digest, digest_by_value
from signoff.model.approvals import State, Vote
from signoff.model.encoded import Encoded, Storable, dump
from signoff.model.limits import Share
from signoff.model.reading import Reach, Reading
from signoff.model.runs import Mark
from signoff.model.tool import Grade, GradedTool
from signoff_connectors.contract import Json, Model, Origin, RunContext, ToolCall, ToolOutcome
from signoff_connectors.defaults import with_defaults

PARKED: tuple[State, ...] = ("pending", "approved")
OPEN = (*PARKED, "running", "unknown")

_PERSONAL: Any = {
    "shares": True,
    "reconciles": True,
    "ctx": {
        **dict.fromkeys(("intent", "targets", "metadata", "grant", "workspace", "cwd"), True),
        "principal": {"display": True, "attributes": True},
    },
}


@dataclass(slots=True, kw_only=True)
class Header(Storable):
    """What every event of a call says about it. A transaction replaces it, and never changes it."""

    ctx: RunContext
    call_id: str | None = None
    tool: str
    risk: Grade | None = None
    connector: str | None = None
    toolkit: str | None = None
    origin: Origin | None = None
    policy_hash: str | None = None
    approvers: tuple[str, ...] = ()
    grant_ids: tuple[str, ...] = ()
    shares: tuple[Share, ...] = ()
    """What it added to limits."""
    reconciles: bool = False
    """Its connector can look its outcome up."""
    withheld: bool = False
    """The outcome held a secret, so the row has only a part of it."""
    prompted: bool = False
    """It was handed to its agent's own prompt, for its requester to confirm."""
    amends: str | None = None
    """The key of the call that this one replaced."""
    amended_by: str | None = None
    """The key of the call that replaced this one."""

    def note_tool(self, tool: GradedTool, policy_hash: str) -> None:
        """Fill in what a new call's tool says of it."""
        self.risk, self.policy_hash = tool.risk, policy_hash
        self.connector, self.toolkit, self.origin = tool.connector, tool.toolkit, tool.origin

    def text(self, *, has_ended: bool = False) -> str:
        """Its JSON. Once a call has ended, what is personal is only where erasure finds it."""
        return dump(self, exclude_defaults=True, exclude=_PERSONAL if has_ended else None)


class Amendment(Model):
    """How a call came to have other arguments than its agent's."""

    original: Json
    """The agent's own, as they were judged."""
    authors: list[str]
    """Everyone who has amended it, or a call that it replaced."""
    is_prepared: bool
    """False until a process that has the tool has checked it."""


class Hooked(Model):
    """The circumstances of a call that a coding agent runs itself, and may never report."""

    can_prompt: bool
    """The agent can put it to its requester."""
    place: Json
    """The folders on the agent's machine."""


@dataclass(slots=True, kw_only=True)
class CheckedCall(Storable):
    """Exactly what was judged, and what will run. It is kept only until the call ends."""

    tool: GradedTool
    """With this call's own grade."""
    reading: Reading | None = None
    """What the call does, if its tool declares its arguments' languages."""
    place: Json | None = None
    """Where its paths were looked up, and what was found behind them."""
    binding: str
    """A digest of the tool's definition and of where the call lands."""
    document_hash: str | None = None
    """What events cite the definition by, if a secret had to be masked in it."""
    args: Json
    """What the tool gets."""
    defaults: Json | None = None
    """What policy sees besides. It is never sent."""
    facts: Json = field(default_factory=dict)
    facts_schema: Json | None = None
    preview: str | None = None
    plan: Json = field(default_factory=dict)
    claimed: bool = False
    """The tool has no connector here: it is for its caller to execute."""
    checked_by: str | None = None
    """The name of the replica that had this definition."""
    amendment: Amendment | None = None
    hooked: Hooked | None = None

    @property
    def judged_args(self) -> Json:
        """The arguments with their defaults."""
        judged: Json = with_defaults(self.args, self.defaults) if self.defaults else self.args
        return judged

    @property
    def program_reach(self) -> Reach | None:
        """How far the call goes, if it is a shell command or SQL."""
        return self.reading.reach if self.reading and self.tool.takes_programs else None


class Review(Model):
    """Why a call asks, and the answers so far."""

    needed: int
    reason: str
    policy_ids: list[str]
    concern: str | None = None
    """The guard's own reasons to ask, one a line, which its approvers have been shown."""
    votes: list[Vote] = Field(default_factory=list)
    expires_at: float
    after: list[Mark] | None = None
    """The run's earlier calls without which policy would ask for less."""
    pin_only: bool | None = None
    """It waits only because its tool's definition has not been accepted."""
    amended: Json | None = None
    """What its agent is told that people changed, without secrets. Erasure removes it."""

    @property
    def concerns(self) -> list[str]:
        """The lines of `concern`."""
        return self.concern.split("\n") if self.concern else []


@dataclass
class Record:
    """One call: parked, running or ended."""

    id: str
    created_at: float
    header: Header
    state: State = "pending"
    identity: str | None = None
    """Set for a call with an id: what a repeat is found by."""
    content_key: str | None = None
    """Set for a call without one, until its caller has the result."""
    fingerprint: str | None = None
    """Covers the principal, the tool, the arguments as sent and the folders. Erasure removes it."""
    twin_key: str | None = None
    """Covers the arguments as they were judged instead. Identical calls share either key."""
    attended: bool = False
    """People see it: it was parked, ran under a grant, or its outcome was unknown."""
    deadline: float | None = None
    """When a parked call expires, a running one's lease lapses, or an ended one's watch stops."""
    claim: str | None = None
    started_at: float | None = None
    ended_at: float | None = None
    checked: Encoded[CheckedCall] | None = None
    review: Review | None = None
    result: Encoded[ToolOutcome] | None = None
    stored: bool = False
    adds_to_run: bool = True
    """False once its run is known to have its tool for good, so that success changes nothing."""
    credentials: list[Any] = field(default_factory=list, repr=False)
    """Those that its tool was lent in this process, which are masked and never stored."""
    _twin_args: Json | None = field(default=None, repr=False)

    def copy(self) -> "Record":
        """A copy for a transaction to change, since it may be rolled back and run again."""
        copy = object.__new__(Record)
        copy.__dict__ = self.__dict__.copy()
        return copy

    def identify(self, args: Json) -> None:
        """Set the keys by which repeats find this call."""
        ctx, call_id, tool = self.header.ctx, self.header.call_id, self.header.tool
        owner = ctx.principal.tenant, ctx.principal.subject
        if folders := ctx.folders:
            self.fingerprint = digest(owner, tool, args, *folders)
        else:
            self.fingerprint, self.twin_key = both_digests(owner, tool, args)
            self._twin_args = args
        if call_id:
            self.identity = digest(owner, ctx.run_id, call_id)
        else:
            self.content_key = self.key_by_content()

    def identify_twins(self, judged: Json) -> None:
        """Set what it has in common with a call that spells out a default, or has `5.0` for `5`."""
        if judged is not self._twin_args:
            owner = self.ctx.principal.tenant, self.ctx.principal.subject
            self.twin_key = digest_by_value(owner, self.header.tool, judged)
            self._twin_args = judged

    def key_by_content(self) -> str:
        """What a repeat of a call without an id has in common with it."""
        return digest(self.fingerprint, self.ctx.run_id, self.ctx.agent, self.ctx.presence)

    def close(self, state: State, result: Encoded[ToolOutcome], now: float) -> None:
        """End the call. Nothing is saved."""
        self.state, self.result, self.ended_at, self.deadline = state, result, now, None
        self.attended |= state == "unknown"

    def interrupted(self, why: str) -> ToolOutcome:
        """The outcome if the call is cut off. Only an unasked read is safe to repeat."""
        if self.is_unasked_read:
            return ToolOutcome.failure("interrupted", f"{why.rstrip('.')}.")
        return ToolOutcome.unknown(why)

    @property
    def ctx(self) -> RunContext:
        """The circumstances of the call."""
        return self.header.ctx

    @property
    def request(self) -> CheckedCall:
        """What was judged. Only an open call has it."""
        assert self.checked, "a call that has ended keeps no request"
        return self.checked.value()

    @property
    def outcome(self) -> ToolOutcome | None:
        """How the call ended, unless it has not or that was erased."""
        return self.result.value() if self.result else None

    @property
    def amended(self) -> Json | None:
        """The arguments that people changed, with their new values."""
        return (self.review and self.review.amended) or None

    @property
    def is_watched(self) -> bool:
        """Whether it has ended in a way that its connector may yet correct."""
        return self.state == "done" and self.deadline is not None

    @property
    def may_change(self) -> bool:
        """Whether its connector is still to be asked what became of it."""
        return self.state == "unknown" or self.is_watched

    @property
    def has_failed(self) -> bool:
        """Whether it has ended without success. One whose outcome was erased counts too."""
        return self.state == "done" and (self.outcome is None or self.outcome.status != "ok")

    @property
    def is_unasked_read(self) -> bool:
        """Whether it is a read that needed nobody, and so is not kept."""
        return self.fingerprint is None and self.header.risk == "read" and not self.attended


def new_id() -> str:
    """An id that sorts by time, which orders the inbox and keeps the indexes compact."""
    return id_start(clock.now()) + os.urandom(5).hex()


def id_start(moment: float) -> str:
    """What the ids made at this moment start with."""
    return f"{int(moment * 1e6):013x}"


def new_record(call: ToolCall, ctx: RunContext) -> Record:
    """The record of a call that has just arrived."""
    return Record(new_id(), clock.now(), Header(ctx=ctx, call_id=call.id or None, tool=call.tool))
