"""Judging logged calls again under another policy. Nothing runs and nothing is written."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from signoff.policy.engine import Policy
from signoff.policy.logged import Documents, LoggedRequests, Obstacle, must_ask
from signoff.policy.request import Request, Verdict
from signoff_audit.events import Event
from signoff_audit.redaction import MASK
from signoff_connectors.contract import Json


@dataclass(frozen=True)
class Replayed:
    """A logged decision, and the verdict that another policy gives."""

    event: Event
    verdict: Verdict | None = None
    obstacle: Obstacle | None = None
    """Why there is no verdict."""

    @property
    def logged(self) -> Verdict:
        """What the call needed at the time, even if a grant supplied it."""
        detail = self.event.detail
        needed = None if detail["decision"] == "block" else detail.get("approvalsNeeded", 0)
        return Verdict(
            needed, tuple(detail.get("policyIds", ())), "", detail.get("cause", "policy")
        )

    @property
    def finding(self) -> Literal["same", "different", "unjudged"]:
        """Whether the new policy asks for the same number of approvals."""
        if self.verdict is None:
            return "unjudged"
        return "same" if self.verdict.approvals == self.logged.approvals else "different"

    def to_json(self) -> Json:
        """Return the result as `signoff policy replay --json` prints it."""
        event = self.event
        return {
            "index": event.index,
            "at": event.at,
            "callId": event.call_id,
            "callKey": event.call_key,
            "subject": event.subject,
            "tool": event.tool,
            "finding": self.finding,
            "obstacle": self.obstacle,
            "was": _brief(self.logged),
            "wouldBe": self.verdict and _brief(self.verdict) | {"reason": self.verdict.reason},
        }


def _brief(verdict: Verdict) -> Json:
    return {
        "decision": verdict.decision,
        "approvals": verdict.approvals,
        "policyIds": list(verdict.policy_ids),
        "cause": verdict.cause,
    }


def replay(
    policy: Policy, decisions: Iterable[Event], documents: Documents, limits: Sequence[str] = ()
) -> Iterator[Replayed]:
    """One result for each call, from `policy-decision` events with payloads, oldest first.

    `limits` are the names that guard.json gives its limits.
    """
    requests = LoggedRequests(documents)
    parked: set[str] = set()
    for event in decisions:
        # Only a call that was parked is decided more than once.
        if approval_id := event.detail.get("approvalId"):
            if approval_id in parked:
                continue
            parked.add(approval_id)
        if isinstance(request := requests.of(event), Request):
            request = replace(request, known_limits=limits)
        yield _judge_again(policy, event, request)


def _judge_again(policy: Policy, event: Event, request: Request | Obstacle) -> Replayed:
    if event.detail.get("cause") == "limit" and request != "erased":
        return Replayed(event, Verdict(None, reason="A limit blocks it, whatever the policy says."))
    if isinstance(request, str):
        return Replayed(event, obstacle=request)
    if _is_masked(policy.visible(request)):
        return Replayed(event, obstacle="redacted")
    return Replayed(event, policy.judge(request, at_least=int(must_ask(event))))


def _is_masked(value: Any) -> bool:
    if isinstance(value, dict):
        return any(MASK in key or _is_masked(item) for key, item in value.items())
    if isinstance(value, list):
        return any(map(_is_masked, value))
    return isinstance(value, str) and MASK in value
