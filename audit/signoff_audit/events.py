"""An event on its way into the log, and one read back from it."""

from datetime import UTC, datetime
from hashlib import sha256
from itertools import compress
from typing import Any, Self

from pydantic import ConfigDict, Field

from signoff_audit.encoding import column, decode, encode
from signoff_connectors.contract import OUTCOME_UNKNOWN, Json, Model, Principal

VERSION = 1
SALT_BYTES = 32

TENANT_INDEX = "tenantIndex"
UNREADABLE = "unreadable"
"""The kind, and the outcome, that stand in for a row which is not an event any more."""

CITATIONS = ("policyHash", "overridesHash", "settingsHash", "definitionHash")
"""The keys of `detail` that name a stored document by its SHA-256."""


def timestamp(moment: datetime) -> str:
    """`2026-12-01T09:30:00.000000Z`. These sort as text in the order of time."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def payload_digest(salt: bytes, payload: bytes) -> str:
    """Return the salted hash by which an event commits to its payload."""
    return sha256(salt + payload).hexdigest()


def targets_of(payload: Json) -> list[Any] | None:
    """A copy of these is stored beside the payload, so that a search need not read it."""
    targets = payload.get("targets")
    return targets if targets and isinstance(targets, list) else None


def columns_of(event: Json) -> tuple[str | None, ...]:
    """The fields that are copied to columns: `at`, then those of `Entry.columns`."""
    field = event.get
    subject = event["principal"]["subject"] if "principal" in event else None
    return event["at"], event["kind"], subject, field("tool"), field("risk"), field("outcome")


def erased_ranges(event: Json) -> list[tuple[int, int]]:
    """The first and last index of each run of payloads that an erasure event accounts for."""
    if event.get("kind") != "erasure":
        return []
    try:
        return [(int(first), int(last)) for first, last in event["detail"]["ranges"]]
    except (KeyError, TypeError, ValueError):
        return []


class Entry:
    """An event that is not yet in the log. Its secrets have already been redacted.

    Fields that are None or empty are left out, as are None values at the top of `detail` and
    `payload`. `encoded` is more of the payload: a JSON object, made before the log was locked.
    """

    __slots__ = ("columns", "fields", "payload", "targets", "tenant")

    targets: str | None

    def __init__(
        self,
        kind: str,
        *,
        principal: Principal | None = None,
        actor: str | None = None,
        agent: str | None = None,
        presence: str | None = None,
        venue: str | None = None,
        run_id: str | None = None,
        call_id: str | None = None,
        tool: str | None = None,
        risk: str | None = None,
        outcome: str | None = None,
        decided_by: str | None = None,
        detail: Json | None = None,
        payload: Json | None = None,
        encoded: bytes = b"{}",
    ) -> None:
        who = principal and {
            "subject": principal.subject,
            "kind": principal.kind,
            "tenant": principal.tenant,
            "roles": principal.roles,
        }
        fields = {
            "kind": kind,
            "principal": who,
            "actor": actor,
            "agent": agent,
            "presence": presence,
            "venue": venue,
            "runId": run_id,
            "callId": call_id,
            "tool": tool,
            "risk": risk,
            "outcome": outcome,
            "decidedBy": decided_by,
            "detail": detail and _without_none(detail),
        }
        self.fields = encode(dict(compress(fields.items(), fields.values())), ascii_only=True)[1:-1]
        self.tenant = principal.tenant if principal else ""
        subject = column(principal.subject) if principal else None
        self.columns = kind, subject, column(tool or None), risk or None, outcome or None
        self.payload, self.targets = None if encoded == b"{}" else encoded, None
        if payload:
            members = b",".join(filter(None, (encoded[1:-1], encode(_without_none(payload))[1:-1])))
            self.payload = b"{%s}" % members if members else None
            targets = targets_of(payload)
            self.targets = encode(targets).decode() if targets else None


def _without_none(values: Json) -> Json:
    if None not in values.values():
        return values
    return {key: value for key, value in values.items() if value is not None}


class EventPrincipal(Model):
    """The part of a principal that stays in the log for good."""

    model_config = ConfigDict(extra="allow")

    subject: str
    kind: str = "user"
    tenant: str = ""
    roles: list[str] = Field(default_factory=list)


class Event(Model):
    """An event as readers see it. Kinds and fields that this version does not know are kept."""

    model_config = ConfigDict(extra="allow")

    v: int
    index: int
    id: str
    at: str
    clock: str | None = None
    """What the writer's clock read, if that was over a minute before `at`."""
    tenant_index: int | None = None
    """Its place among the events of its tenant, unless that is the default one."""
    kind: str
    principal: EventPrincipal | None = None
    actor: str | None = None
    agent: str | None = None
    presence: str | None = None
    venue: str | None = None
    run_id: str | None = None
    call_id: str | None = None
    tool: str | None = None
    risk: str | None = None
    outcome: str | None = None
    decided_by: str | None = None
    detail: Json = Field(default_factory=dict)
    payload_digest: str | None = None
    payload: Json | None = None
    """Filled in when the reader asked for payloads and this one has not been erased."""
    raw: bytes = Field(default=b"", exclude=True, repr=False)
    """The bytes that were hashed."""

    @classmethod
    def parse(cls, raw: bytes, payload: bytes | None = None) -> Self:
        """Parse a stored event, and its payload if that is given. Raises ValueError."""
        fields: dict[str, Any] = decode(raw)
        return cls.model_validate({**fields, "raw": raw, "payload": payload and decode(payload)})

    @property
    def time(self) -> datetime:
        """When the event was logged."""
        return datetime.fromisoformat(self.at)

    @property
    def subject(self) -> str | None:
        """The subject of the event's principal, if it has one."""
        return self.principal.subject if self.principal else None

    @property
    def tenant(self) -> str:
        """The tenant of the event's principal."""
        return self.principal.tenant if self.principal else ""

    @property
    def call_key(self) -> str | None:
        """The guard's id of the call that the event belongs to, if any."""
        return self.detail.get("callKey")

    @property
    def is_unknown(self) -> bool:
        """The call may or may not have had its effect."""
        return self.detail.get("errorCode") == OUTCOME_UNKNOWN

    @property
    def is_erased(self) -> bool:
        """Meaningful only for an event that was read with payloads."""
        return self.payload_digest is not None and self.payload is None

    @property
    def approvers(self) -> list[str]:
        """The subjects who voted in this event, or who approved its call."""
        return self.detail.get("approvers") or []
