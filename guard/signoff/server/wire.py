"""The bodies that the API and its client exchange, beyond the guard's own values."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from signoff.base.text import MAX_NAME
from signoff.model.approvals import Claim, GrantScope
from signoff_connectors.contract import (
    Connect,
    Folder,
    Json,
    Model,
    Presence,
    Status,
    ToolDescriptor,
    ToolError,
)
from signoff_connectors.durations import Duration
from signoff_connectors.errors import SignoffError

T = TypeVar("T")

MAX_WAIT = 300
_MOST_MISTAKES = 100
STATED = ("run_id", "agent", "presence", "intent", "targets", "metadata", "grant")
"""The fields of a call's context that its caller sends. The rest come from its credential."""


class Unavailable(SignoffError):
    """The service cannot be reached, or is shutting down."""


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL, which is not text")
    return text


# A length makes pydantic refuse lone surrogates too.
Name = Annotated[str, Field(max_length=MAX_NAME), AfterValidator(_without_nul)]
Words = Annotated[str, Field(max_length=4000), AfterValidator(_without_nul)]
Wait = Annotated[
    float,
    Field(ge=0, le=MAX_WAIT, description="Seconds to hold the reply while the call is parked."),
]


class Body(Model):
    """The body of a request."""

    # FastAPI warns of a body's model that is built late.
    model_config = ConfigDict(defer_build=False)

    @model_validator(mode="wrap")
    @classmethod
    def _with_few_mistakes(cls, sent: Any, validate: Callable[[Any], Self]) -> Self:
        """FastAPI describes every mistake, and a million of them would stall the service."""
        try:
            return validate(sent)
        except ValidationError as error:
            if error.error_count() <= _MOST_MISTAKES:
                raise
        raise ValueError(f"more than {_MOST_MISTAKES} of its fields are unknown or malformed")


class Problem(Model):
    """An error, as RFC 9457 describes it."""

    title: str
    status: int
    code: str
    detail: str


class Page(Model, Generic[T]):
    """Some of a list. `next` is there when more follows."""

    items: list[T]
    next: str | None = None


class OnBehalfOf(Model):
    """The person for whom a token that acts for others makes a call.

    `kind`, `roles` and `attributes` take a token that states roles, and `tenant` one for any
    tenant. From another, the call is refused unless the token itself has them.
    """

    subject: Name = Field(min_length=1)
    display: Name | None = None
    kind: Name | None = None
    tenant: Name | None = None
    roles: list[Name] = Field(default_factory=list, fail_fast=True)
    attributes: Json = Field(default_factory=dict)


def _as_person(sent: Any) -> Any:
    return {"subject": sent} if isinstance(sent, str) else sent


_Person = Annotated[
    OnBehalfOf,
    BeforeValidator(
        _as_person, json_schema_input_type=OnBehalfOf | Annotated[Name, Field(min_length=1)]
    ),
]


class CallRequest(Body):
    """A tool call and its circumstances."""

    id: str | None = None
    tool: str
    args: Json = Field(default_factory=dict)
    run_id: str = ""
    agent: str = ""
    presence: Presence = "present"
    intent: str | None = None
    targets: list[str] = Field(default_factory=list, fail_fast=True)
    metadata: Json = Field(default_factory=dict)
    grant: str | None = None
    on_behalf_of: _Person | None = None
    wait: Wait = 0


class ClaimRequest(CallRequest):
    """A call that its caller will run, with the tool's description if the service lacks it."""

    descriptor: ToolDescriptor | None = None
    # Only here: for a tool that the service runs, a caller's own workspace would widen its scope.
    workspace: Folder | None = None
    cwd: Folder | None = None


class Claimed(Model):
    """The answer that lets a caller run its tool, once."""

    status: Literal["claimed"] = "claimed"
    claim: Claim


class ReportedConnect(Connect):
    """An account that the principal must connect first, as a caller reports it."""

    connector: Name
    toolkit: Name
    message: Words
    url: Words | None = None


class ReportedOutcome(Model):
    """An outcome without `detail`, which stays in the log for good and speaks for a connector."""

    model_config = ConfigDict(extra="ignore")

    status: Status
    output: Any = None
    error: ToolError | None = None
    reason: str | None = None
    cause: Name | None = None
    connect: ReportedConnect | None = None


class FinishRequest(Body):
    """How a claimed call ended, with the claim's token."""

    token: Name
    outcome: ReportedOutcome


class ResumeRequest(Body):
    """How long to wait for a parked call, and whether the caller takes its result."""

    wait: Wait = 0
    collect: bool = True


class CursorRequest(Body):
    """A consumer of decisions, and the index of the last one that it has dealt with."""

    name: Name = "default"
    tenant: Name | None = None
    index: int = Field(ge=0)


class ApproveRequest(Body):
    """A vote's comment and, for a grant, its scope and its end."""

    comment: Words | None = None
    grant: GrantScope | None = None
    until: Duration | AwareDatetime = timedelta(hours=1)
    seen: Words | None = None


class AmendRequest(Body):
    """All the arguments that a call is to have instead, and a note for the log."""

    args: Json
    comment: Words | None = None


class DenyRequest(Body):
    """Why a call is denied or cancelled. The agent is told."""

    reason: Words | None = None


class SettleRequest(Body):
    """Whether a call with an unknown outcome took effect."""

    ran: bool
    comment: Words | None = None


class BatchRequest(Body):
    """One decision on several calls."""

    action: Literal["approve", "deny"]
    ids: list[Name] = Field(min_length=1, max_length=500)
    comment: Words | None = None


class ConnectRequest(Body):
    """The toolkit to connect an account for."""

    toolkit: Name


class FreezeScope(Body):
    """The calls that a freeze covers: those that match every field given."""

    tenant: Name | None = None
    agent: Name | None = None
    tool: Name | None = None


class FreezeRequest(FreezeScope):
    """A freeze's scope, and the reason for the log."""

    reason: Words | None = None


class AcceptRequest(Body):
    """A tool, and the hash of the definition that was reviewed."""

    tool: Name
    definition_hash: Name


class SearchRequest(Body):
    """A text to find in payloads, as whole words."""

    text: Words


class ExportRequest(Body):
    """An export's format and contents, and a checkpoint that a partial bundle must extend."""

    format: Literal["bundle", "jsonl", "csv", "ocsf"] = "bundle"
    payloads: bool | None = None
    """By default only a bundle has them."""
    since: Words | None = None
    per: Literal["event", "call"] = "event"
    matching: Words | None = None


class VerifyRequest(Body):
    """The verifier key to trust, and an earlier checkpoint that the log must extend."""

    key: Words | None = None
    since: Words | None = None


class EraseRequest(Body):
    """Whose payloads to erase. Every field given must match."""

    subject: Name | None = None
    target: Words | None = None
    matching: Words | None = None
    call: Name | None = None
    run: Name | None = None
    before: Name | None = None
    tenant: Name | None = None
    reason: Words | None = None
    dry_run: bool = False
    compact: bool = True


class HoldRequest(Body):
    """Why a legal hold is placed, and whose payloads it covers: by default, all."""

    reason: Words
    subject: Name | None = None
    target: Words | None = None
    tenant: Name | None = None
