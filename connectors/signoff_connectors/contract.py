"""The values that pass between an agent, the guard and a connector."""

import json
import os
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from signoff_connectors.languages import Language
from signoff_connectors.outputs import for_model

Json = dict[str, Any]
Risk = Literal["read", "write", "destructive"]
Presence = Literal["present", "away"]
Origin = Literal["internal", "mcp", "composio", "goat"]
Status = Literal["ok", "error", "blocked", "pending-approval", "connect-required"]

OUTCOME_UNKNOWN = "outcome-unknown"
UNEXPECTED_EFFECT = "unexpected-effect"


class Model(BaseModel):
    """An immutable value: snake_case in Python, camelCase in JSON."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        extra="forbid",
        defer_build=True,
    )

    def to_json(self) -> Json:
        """The form that is stored and sent. Fields that hold None are left out."""
        return self.model_dump(mode="json", exclude_none=True)


class Principal(Model):
    """Who a call is made for, or who decides one. Subjects stay in the log for good."""

    subject: str
    kind: str = "user"
    tenant: str = ""
    display: str | None = None
    roles: list[str] = Field(default_factory=list)
    attributes: Json = Field(default_factory=dict)


def _folder(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str) and not (value.startswith("/") or PurePath(value).is_absolute()):
        raise ValueError("should be an absolute path")
    if isinstance(value, str) and (len(value) > 4096 or "\0" in value):
        raise ValueError("should be a path of at most 4,096 characters, without a null")
    return value


Folder = Annotated[str, BeforeValidator(_folder)]


class RunContext(Model):
    """The circumstances of a call."""

    principal: Principal
    presence: Presence = "present"
    venue: str = ""
    run_id: str = ""
    agent: str = ""
    actor: str | None = None
    """The subject who acts for the principal. An actor never votes on its own call."""
    grant: str | None = None
    """The host's name for the authority that a run acts under. Credential hooks receive it."""
    intent: str | None = None
    targets: list[str] = Field(default_factory=list)
    metadata: Json = Field(default_factory=dict)
    workspace: Folder | None = None
    """The folder that the agent works in. Approvals and grants are bound to it, and to `cwd`."""
    cwd: Folder | None = None
    """Where relative paths start. Defaults to the workspace."""

    @property
    def folders(self) -> tuple[str | None, ...]:
        """The workspace and the working directory, or nothing if neither is set."""
        return (self.workspace, self.cwd or self.workspace) if self.workspace or self.cwd else ()


class ToolCall(Model):
    """One request to run a tool. A call without an id is matched by its content."""

    id: str | None = None
    tool: str
    args: Json = Field(default_factory=dict)


class PreparedCall(ToolCall):
    """A call as its connector receives it, holding the arguments that were judged."""

    key: str
    """The guard's own id for this call: the same in every process, and never used again."""
    plan: Json = Field(default_factory=dict)


class Hints(Model):
    """What a tool's publisher says about it. None means that it says nothing."""

    read_only: bool | None = None
    destructive: bool | None = None
    idempotent: bool | None = None
    open_world: bool | None = None


class ToolDescriptor(Model):
    """A tool as its connector describes it."""

    name: str
    description: str = ""
    input_schema: Json = Field(default_factory=lambda: {"type": "object"})
    output_schema: Json | None = None
    title: str | None = None
    raw_name: str | None = None
    """The name at its source, without our prefix. Slug patterns read this one."""
    toolkit: str | None = None
    """Defaults to the connector's name."""
    origin: Origin = "internal"
    risk: Risk | None = None
    """A grade declared in code. What a remote party claims belongs in `hints`."""
    arguments: dict[str, Language] | None = None
    """The language of each argument, by which each call is read. Only the host's code may say."""
    untrusted: bool | None = None
    """Whether a stranger may have written its output. Only the host's code may say."""
    hints: Hints = Hints()
    remote: bool = False
    """Someone else can change this definition, so the guard pins it."""
    target: str = Field(default="", exclude=True, repr=False)
    """Where the call lands: a URL, command or chain. Approvals are bound to its digest."""
    meta: Json | None = Field(default=None, exclude=True, repr=False)
    """MCP's `_meta`. It is for clients and not for models, so it is no part of what is pinned."""


class Prepared(Model):
    """What a connector works out, by reading only, before a call is judged."""

    args: Json
    defaults: Json = Field(default_factory=dict)
    """What the tool will use for keys that `args` leave out, where its schema does not say."""
    facts: Json = Field(default_factory=dict)
    """Cedar sees these as `context.facts`."""
    facts_schema: Json | None = None
    """Types the facts for Cedar as an input schema types the arguments."""
    preview: str | None = None
    """What will happen, in words for the approver."""
    plan: Json = Field(default_factory=dict)
    """Stored with the call and handed back to `execute` and `reconcile`."""


class ToolError(Model):
    """Why a call failed: a stable code, and a message for the model."""

    code: str
    message: str


class Connect(Model):
    """An account that the principal must connect first."""

    connector: str
    toolkit: str
    message: str
    url: str | None = None


class ToolOutcome(Model):
    """What became of a call. Its messages are written for the model that reads them."""

    status: Status
    output: Any = None
    error: ToolError | None = None
    reason: str | None = None
    cause: str | None = None
    approval_id: str | None = None
    connect: Connect | None = None
    amended: Json | None = None
    """The arguments that a person changed, with their new values. None stands for left out."""
    detail: Json = Field(default_factory=dict, exclude=True)
    """Moves to the log for good and is hidden from the model. Never personal data."""
    no_effect: bool = Field(default=False, exclude=True)
    """The call is known not to have run, so it gives its share of limits back."""
    provisional: bool = Field(default=False, exclude=True)
    """This may still change, so the guard goes on asking the connector's `reconcile`."""

    @classmethod
    def success(cls, output: Any = None, *, detail: Json | None = None) -> Self:
        """Return the outcome of a call that ran and gave `output`."""
        return cls(status="ok", output=output, detail=detail or {})

    @classmethod
    def failure(
        cls, code: str, message: str, *, detail: Json | None = None, no_effect: bool = False
    ) -> Self:
        """Return the outcome of a call that failed."""
        error = ToolError(code=code, message=message)
        return cls(status="error", error=error, detail=detail or {}, no_effect=no_effect)

    @classmethod
    def unknown(cls, why: str, *, detail: Json | None = None) -> Self:
        """Return the outcome of a call that may or may not have had its effect."""
        advice = "The call may have taken effect. Do not repeat it; ask a person to check."
        return cls.failure(OUTCOME_UNKNOWN, f"{why.rstrip('.')}. {advice}", detail=detail)

    @classmethod
    def block(cls, cause: str, reason: str) -> Self:
        """Return the outcome of a call that the guard did not let run."""
        return cls(status="blocked", cause=cause, reason=reason)

    @property
    def is_unknown(self) -> bool:
        """Whether the call may or may not have had its effect."""
        return self.error is not None and self.error.code == OUTCOME_UNKNOWN

    @property
    def amendment_note(self) -> str:
        """What tells a model that a person changed its arguments. Empty if nobody did."""
        if not self.amended or self.cause == "amended":
            return ""
        changes = json.dumps(self.amended, ensure_ascii=False)
        return (
            f"A person changed these arguments of your call on purpose: {changes}. This outcome is"
            " for the changed call. Do not make another call for the difference."
        )

    def to_text(self) -> str:
        """The outcome as the text of a tool result."""
        if self.amendment_note and self.status != "pending-approval":
            return f"{self.amendment_note}\n\n{self._own_text()}"
        return self._own_text()

    def _own_text(self) -> str:
        if self.status == "ok":
            if isinstance(self.output, str):
                return self.output
            return json.dumps(for_model(self.output), ensure_ascii=False)
        if self.error:
            return f"Error ({self.error.code}): {self.error.message}"
        if self.connect:
            return f"{self.connect.message} {self.connect.url or ''}".rstrip()
        if self.status == "blocked":
            return f"Blocked: {self.reason}"
        return f"Waiting for approval {self.approval_id}. {self.reason or ''}".rstrip()
