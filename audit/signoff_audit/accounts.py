"""The one account of a call: who did what, and how it ended. No I/O. The rules:

1. A vote counts from when it is cast until a decision leaves it out, its giver's token is revoked
   or the call is reopened. A vote that has stopped counting is void.
2. A grant is not a review of the call. A requester's confirmation in their terminal is nobody's
   vote, and their own vote or grant is always marked as theirs.
3. Whoever denies, cancels, amends or settles a call has not thereby approved it.
4. The last settlement holds. One that contradicts a person overrules them.
"""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field

from signoff_audit.events import UNREADABLE, Event
from signoff_audit.filters import STOPPED
from signoff_connectors.contract import Json, Model

ROLES = {
    "approvers": "approved by",
    "granted_by": "under a grant from",
    "confirmed_by": "confirmed by its requester",
    "void_votes": "void vote of",
    "denied_by": "denied by",
    "cancelled_by": "cancelled by",
    "amended_by": "amended by",
    "settled_by": "settled by",
    "overruled": "its connector overruled",
}
"""The fields of a `Call` that name people, and the words that go before the names."""

REFUSED = "refused"
"""The ending of a call that was turned away with an error, as for bad arguments, and never ran."""
UNSENT = "unsent"
"""Of one whose connector is certain that it sent nothing."""
UNREPORTED = "unreported"
"""Of one that was left to a coding agent or its user's prompt, and of which no more was heard."""

_BY_CAUSE = {"not-executed": UNSENT, "not-confirmed": UNREPORTED, "not-reported": UNREPORTED}
_WITHOUT_PEOPLE = {"Nobody": "approved by nobody", "Policy alone": "policy alone"}
_ACTS = {
    "approve": "approvers",
    "grant": "granted_by",
    "confirm": "confirmed_by",
    "deny": "denied_by",
    "cancel": "cancelled_by",
    "amend": "amended_by",
}
_WAITING = {"pending": "pending-approval", "approved": "approved"}


class Call(Model):
    """A call as all of its events tell it. People are subjects in the call's tenant."""

    index: int
    """Of its first event."""
    cursor: int = 0
    """Its place in the list that was asked for, to pass as `after` or `before`."""
    at: str
    ended_at: str | None = None
    call_key: str | None = None
    call_id: str | None = None
    run_id: str | None = None
    tenant: str = ""
    principal: str | None = None
    actor: str | None = None
    agent: str | None = None
    tool: str | None = None
    toolkit: str | None = None
    connector: str | None = None
    risk: str | None = None
    outcome: str
    cause: str | None = None
    """Why it was blocked, or its error's code."""
    allowed: bool = False
    """The guard let it start."""
    decided_by: str | None = None
    policy_hash: str | None = None
    policy_ids: list[str] = Field(default_factory=list)
    approvers: list[str] = Field(default_factory=list)
    """Those who reviewed this very call, and whose votes count."""
    granted_by: list[str] = Field(default_factory=list)
    """Those whose standing grants counted as votes."""
    confirmed_by: str | None = None
    void_votes: list[str] = Field(default_factory=list)
    denied_by: str | None = None
    cancelled_by: str | None = None
    amended_by: str | None = None
    amended_to: str | None = None
    """The key of the call that replaced it."""
    amends: str | None = None
    """The key of the call that it replaced."""
    was_unknown: bool = False
    settled_by: str | None = None
    """Nobody, if its connector found the outcome."""
    overruled: str | None = None
    """Whose settlement the connector found to be wrong."""
    waited_ms: float | None = None
    """Until people had approved or denied it."""
    self_approved: bool = False
    """A vote or grant that counts is that of its principal or its actor."""

    @classmethod
    def of(cls, events: Sequence[Event], cursor: int = 0) -> Self:
        """Fold the events of one call, oldest first."""
        if events[0].kind != UNREADABLE:
            try:
                return cls(cursor=cursor, **_Fold(events).fields)
            except (ValueError, TypeError, AttributeError):
                pass  # Someone has edited an event, which verification reports.
        return cls(index=events[0].index, cursor=cursor, at="", outcome=UNREADABLE)

    def to_json(self) -> Json:
        """Every field, so that a role which nobody had reads as null."""
        return self.model_dump(mode="json")

    def people(self) -> dict[str, list[str]]:
        """Those who had a part in it, by their field in `ROLES`."""
        named = ((role, getattr(self, role)) for role in ROLES)
        return {role: [who] if isinstance(who, str) else who for role, who in named if who}

    @property
    def without_people(self) -> str | None:
        """What to say of a call that ran, or may have, on nobody's vote, grant or confirmation."""
        if self.approvers or self.granted_by or self.confirmed_by:
            return None
        if self.allowed:
            return "Policy alone"
        return "Nobody" if self.was_unknown or self.outcome == "ok" else None


def ending_of(call: Call) -> str:
    """A call's outcome for people, to whom `error` says that it ran, and `blocked` that not."""
    if call.cause in _BY_CAUSE and call.outcome in ("error", "blocked") and not call.was_unknown:
        return _BY_CAUSE[call.cause]
    is_refused = call.outcome == "error" and not (call.allowed or call.was_unknown)
    return REFUSED if is_refused else call.outcome


def parts_of(people: dict[str, list[str]]) -> list[str]:
    """Each role with those who had it, as in `approved by bob`."""
    return [f"{ROLES[role]} {', '.join(names)}" for role, names in people.items()]


def parts_in(call: Call) -> list[str]:
    """Who had which part in a call, and which call it replaced or was replaced by."""
    parts = [
        _WITHOUT_PEOPLE.get(call.without_people or ""),
        *parts_of(call.people()),
        "self-approved" if call.self_approved else None,
        call.amended_to and f"replaced by {call.amended_to}",
        call.amends and f"amends {call.amends}",
    ]
    return list(filter(None, parts))


def voter_of(event: Event) -> str | None:
    """The person whose own act an event of a call or a grant records."""
    if event.kind not in ("approval", "settlement") or event.decided_by in ("guard", "connector"):
        return None
    return event.detail.get("voter", {}).get("subject") or next(iter(event.approvers), None)


def people_in(event: Event) -> dict[str, list[str]]:
    """Those whom one event names, by their field in `ROLES`."""
    if event.kind in ("policy-decision", "tool-call"):
        # A ruling lists the votes that were cast, and then one for each grant.
        cast = len(event.approvers) - len(event.detail.get("grantIds") or ())
        named = {"approvers": event.approvers[:cast], "granted_by": event.approvers[cast:]}
        return {role: people for role, people in named.items() if people}
    role = "settled_by" if event.kind == "settlement" else _ACTS.get(event.detail.get("action", ""))
    voter = voter_of(event)
    return {role: [voter]} if role and voter else {}


class _Fold:
    def __init__(self, events: Sequence[Event]) -> None:
        first = events[0]
        self.fields: dict[str, Any] = {
            "index": first.index,
            "at": first.at,
            "call_key": first.call_key,
            "call_id": first.call_id,
            "run_id": first.run_id,
            "tenant": first.tenant,
            "principal": first.subject,
            "actor": first.actor,
            "agent": first.agent,
            "tool": first.tool,
            "toolkit": first.detail.get("toolkit"),
            "connector": first.detail.get("connector"),
            "outcome": "running",
        }
        self._actions: set[str | None] = set()
        self._cast: list[str] = []
        self._counted: list[str] = []
        for event in events:
            self.fields["risk"] = event.risk or self.fields.get("risk")
            if event.kind == "policy-decision":
                self._decide(event)
            elif event.kind == "approval":
                self._step(event)
            elif event.kind == "tool-call":
                self._end(event)
            elif event.kind == "settlement":
                self._settle(event)
        self.fields["approvers"] = self._counted
        agreed = {*self._counted, *self.fields.get("granted_by", ())}
        self.fields["self_approved"] = first.subject in agreed or first.actor in agreed
        void = (who for who in self._cast if who not in self._counted)
        self.fields["void_votes"] = list(dict.fromkeys(void))

    def _count(self, event: Event) -> None:
        named = people_in(event)
        self._counted = named.get("approvers", [])
        self.fields["granted_by"] = named.get("granted_by", [])

    def _decide(self, event: Event) -> None:
        detail = event.detail
        self.fields.update(
            outcome=event.outcome or "running",
            allowed=event.outcome is None,
            decided_by=event.decided_by,
            policy_hash=detail.get("policyHash"),
            policy_ids=detail.get("policyIds", []),
            amends=detail.get("amends"),
        )
        # A block counts no votes, and takes none back.
        if event.outcome != "blocked":
            self._count(event)

    def _step(self, event: Event) -> None:
        fields, detail, voter = self.fields, event.detail, voter_of(event)
        action, state = detail.get("action"), detail.get("state", "")
        self._actions.add(action)
        if action == "approve" and voter:
            self._cast.append(voter)
            self._counted = list(dict.fromkeys([*self._counted, voter]))
            fields["granted_by"] = [who for who in fields.get("granted_by", ()) if who != voter]
        elif action == "withdraw":
            self._counted = [who for who in self._counted if who != detail.get("withdrawn")]
        elif action == "reopen":
            self._counted = []
        elif action == "unclaim":
            fields["allowed"] = False
        elif action in _ACTS and action != "grant":
            fields[_ACTS[action]] = voter
        if action == "amend":
            fields["amended_to"] = detail.get("amendedBy")
        elif action == "confirm":
            fields.update(allowed=True, decided_by="requester")
        if action in ("approve", "deny") and state != "pending":
            fields["waited_ms"] = detail.get("waitedMs")
        fields["outcome"] = _WAITING.get(state, fields["outcome"])

    def _end(self, event: Event) -> None:
        fields = self.fields
        if event.approvers:
            self._count(event)
        if event.outcome == "blocked" or "decided_by" not in fields:
            fields["decided_by"] = event.decided_by
        fields.setdefault("policy_hash", event.detail.get("policyHash"))
        fields["allowed"] = fields.get("allowed") or event.outcome == "ok"
        fields["ended_at"] = event.at
        self._conclude(event)

    def _settle(self, event: Event) -> None:
        fields = self.fields
        if voter := voter_of(event):
            fields["settled_by"] = voter
        elif fields.get("settled_by") and (fields["outcome"] == "ok") != (event.outcome == "ok"):
            fields["overruled"] = fields.pop("settled_by")
        self._conclude(event)

    def _conclude(self, event: Event) -> None:
        cause = event.detail.get("cause") if event.outcome == "blocked" else None
        is_stopped = cause in STOPPED and STOPPED[cause] in self._actions
        outcome = "unknown" if event.is_unknown else cause if is_stopped else event.outcome
        self.fields.update(outcome=outcome, cause=cause or event.detail.get("errorCode"))
        if event.is_unknown:
            self.fields["was_unknown"] = True
