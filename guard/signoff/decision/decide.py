"""Whether a call runs, waits or is blocked.

A first call, a resumed call, a vote, an approver's tally and `explain` all ask `decide`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from typing import Literal

from signoff.decision.judge import Judge
from signoff.model.approvals import Grant, Vote
from signoff.model.calls import Review
from signoff.model.freezes import Freeze
from signoff.model.limits import Backlog, Use, WaitingCaps, names, passed
from signoff.model.runs import NEW_RUN, StoredRun
from signoff.model.tool import GradedTool
from signoff.policy import Verdict
from signoff_connectors.connector import Clearance
from signoff_connectors.contract import Principal, ToolOutcome

TOO_MANY_WAITING = "too-many-waiting"
FULL_AGENTS = 5
"""A caller names its own agent, so one principal's together get only this many times the caps."""

_UNSETTLED = "An identical call may already have taken effect."
_CONFIRM_EACH = "Every call to this tool needs a person's approval."
_UNACCEPTED = "This tool is new or has changed, and nobody has accepted that yet."
_REWORKED = "The tool has made something else of the amended arguments than was shown."
_REDEFINED = (
    "The tool's definition or target has changed since this call was made. Make a new call."
)
_PROTECTED = (
    "This call would read the guard's private data or change its files, which no call may."
    " Do not try another way."
)
_GOES_FURTHER = (
    "A path in this call now leads somewhere else than when it was made. Make a new call."
)
_LOG_BROKEN = "The audit log is damaged. No call runs until an admin has looked into it."


@dataclass(slots=True)
class Call:
    """What is known of a call without the database."""

    tool: GradedTool
    is_offered: bool = True
    """The overrides offer the tool to this kind of caller."""
    log_is_broken: bool = False
    reaches_guard: bool = False
    """An argument is a path into the guard's `data/`, or one by which its files would change."""
    is_redefined: bool = False
    """The tool's definition or target is no longer the one that the call was made for."""
    goes_further: bool = False
    """A link or a glob in it now reaches more than people were shown."""
    unfit: str | None = None
    """Why its tool has refused the arguments that a person gave it."""
    is_reworked: bool = False
    """Its tool has prepared those arguments into something else than people were shown."""
    prompts: Principal | None = None
    """The requester of a new call, if their agent can put it to them."""
    made_at: float = 0
    uses: Sequence[Use] = ()
    expiry: timedelta = timedelta(0)
    """How long it may wait, unless policy says otherwise."""
    cleared_by: int | None = None
    """For a call that has started and has more to send: how many approvals it started with."""


@dataclass(slots=True)
class Snapshot:
    """The state that bears on a call, at one moment."""

    now: float
    review: Review | None = None
    """The votes and reasons so far, if the call is parked."""
    freeze: Freeze | None = None
    is_accepted: bool = True
    """The tool's definition is the pinned one."""
    used: Mapping[str, Decimal] = field(default_factory=dict)
    """How much of each limit has been used, by meter."""
    grants: Sequence[Grant] = ()
    """The live grants for this principal, presence, tool, target, folders and arguments."""
    has_unsettled_twin: bool = False
    """An identical call has an unknown outcome."""
    run: StoredRun = field(default_factory=lambda: NEW_RUN)
    """What the call's run has done before it."""


@dataclass(slots=True)
class Ruling:
    """The decision on a call. `pause` leaves a parked or started call as it is."""

    action: Literal["run", "ask", "block", "pause"]
    decided_by: str
    reason: str
    cause: str = "policy"
    verdict: Verdict | None = None
    """Policy's answer, unless a rule before it applied."""
    votes: Sequence[Vote] = ()
    """The votes and grants that count."""
    review: Review | None = None
    """What to keep with a call that needs people."""
    run: StoredRun = field(default_factory=lambda: NEW_RUN)
    """The run that policy saw."""
    limits: Sequence[str] = ()
    """The names of the limits that the call would pass."""
    is_prompted: bool = False
    """It asks at the agent's own prompt, and is not parked."""

    @property
    def outcome(self) -> ToolOutcome:
        """What the caller of a blocked call is told."""
        return ToolOutcome.block(self.cause, self.reason)


def decide(call: Call, judge: Judge, state: Snapshot) -> Ruling:
    """Decide whether a call runs, waits or is blocked. The first rule that applies wins.

    1. A tool that is disabled, or not offered to this caller, is blocked.
    2. While the log is broken, a call that has started is paused, and every other is blocked.
    3. A call that would read the guard's private data or change its files is blocked. So is a
       parked call, once its tool's definition or target has changed or its paths reach further,
       and an amended one whose arguments its tool refuses.
    4. A freeze blocks a new call, and pauses one that is parked or has started.
    5. What policy forbids, given what the run has done by now, is blocked. Nothing turns that
       into an ask. A call that has started goes on while its approvals are enough for policy, and
       is blocked otherwise. One that would pass a limit with `"exceeded": "block"` is blocked too.
    6. What policy permits outright runs, unless it needs a person all the same:
       - the guard has a concern: an identical call is unsettled, the overrides say `confirmEach`,
         the tool's definition is not accepted, the call would pass a limit, or its tool has
         reworked an amendment;
       - or it is amended, or parked other than only for a definition that has now been accepted.
    7. It runs once enough people approve it, and asks until then. In that count:
       - a person counts once, and only if they may approve this very call now (`Judge.refusal`);
       - someone who amended the call counts only if policy also permits them that change;
       - votes cast before approvers were told of a limit or an unsettled call are void, and a
         batch cannot cast new ones (`must_be_read`);
       - a grant counts as its giver's vote, but not for a call that was already waiting, nor for
         one that is amended or has had a concern, an accepted definition aside.
    8. A new call that asks goes to its agent's own prompt, if there is one, one approval is
       enough, and its requester may give that.
    9. Any other new call that asks is blocked, if too much would then be waiting (`overflow`).

    A call that has ended is past these rules, and may have more to send (`after_ending`).
    """
    over = passed(call.uses, state.used) if call.uses else []
    limits = names(over) if over else []
    judge.consider(state.run, limits)
    ruling = _rule(call, judge, state, over)
    ruling.run, ruling.limits = state.run, limits
    return ruling


def overflow(of_agent: Backlog, of_principal: Backlog, caps: WaitingCaps) -> Ruling | None:
    """Rule 9: a new call is blocked instead of parked, if too much would then be waiting."""
    if of_principal.identical > caps.identical:
        full = f"This call is past a limit, and {caps.identical} just like it already wait"
    elif of_agent.calls > caps.calls:
        full = f"{caps.calls} of your calls already wait"
    elif of_agent.bytes > caps.bytes:
        full = f"With this call, over {caps.bytes} bytes of your calls would wait"
    elif (
        of_principal.calls > FULL_AGENTS * caps.calls
        or of_principal.bytes > FULL_AGENTS * caps.bytes
    ):
        full = "This user's agents together have as many calls as can wait"
    else:
        return None
    advice = "Stop making calls that need approval, and tell the user."
    return Ruling("block", "guard", f"{full} for approval. {advice}", TOO_MANY_WAITING)


def after_ending(*, has_failed: bool, is_frozen: bool) -> Clearance:
    """A call that failed sends nothing more. One that succeeded for good waits out a freeze."""
    if has_failed:
        return "block"
    return "pause" if is_frozen else "run"


def _rule(call: Call, judge: Judge, state: Snapshot, over: Sequence[Use]) -> Ruling:
    if stop := screen(call):
        return stop
    if call.reaches_guard:
        return Ruling("block", "guard", _PROTECTED, "protected")
    if call.is_redefined:
        return Ruling("block", "guard", _REDEFINED, "changed")
    if call.goes_further:
        return Ruling("block", "guard", _GOES_FURTHER, "changed")
    if call.unfit:
        return Ruling("block", "guard", f"The tool refused the change. {call.unfit}", "changed")
    before = state.review
    if state.freeze:
        frozen = f"Calls are frozen ({state.freeze})."
        if before or call.cleared_by is not None:
            reason = f"{frozen} This one waits until the freeze is lifted."
            return Ruling("pause", "freeze", reason, "frozen")
        reason = f"{frozen} Try again once a person has lifted the freeze."
        return Ruling("block", "freeze", reason, "frozen")

    if call.cleared_by is not None:
        verdict = judge.verdict()
        is_enough = verdict.approvals is not None and verdict.approvals <= call.cleared_by
        return Ruling("run" if is_enough else "block", "policy", verdict.reason, verdict=verdict)

    raised = dict(_concerns(call, state, over))
    told = before.concerns if before else []
    news = [concern for concern in raised if concern not in told]
    concerns = [each for each in [*told, *news] if each != _UNACCEPTED or not state.is_accepted]
    was_pin_only = not judge.authors and (before is None or bool(before.pin_only))
    verdict = judge.verdict(must_ask=bool(concerns) or not was_pin_only)
    if not verdict.approvals:
        action: Literal["run", "block"] = "block" if verdict.approvals is None else "run"
        return Ruling(action, "policy", verdict.reason, verdict.cause, verdict)
    if hard := [use for use in over if use.limit.exceeded == "block"]:
        reason = f"{_past(hard[0])} No approval can lift that limit."
        overruled = replace(verdict, approvals=None, policy_ids=(), reason=reason)
        return Ruling("block", "limit", reason, "limit", overruled)

    cast = before.votes if before and not must_be_read(news) else []
    grants = [] if concerns or judge.authors else state.grants
    standing = [g for g in grants if not before or g.created_at.timestamp() <= call.made_at]
    votes = _count(judge, cast, standing, verdict.approvals)
    pin_only = was_pin_only and concerns == [_UNACCEPTED] and judge.verdict().approvals == 0
    wait = (verdict.expires or call.expiry).total_seconds()
    review = Review(
        needed=verdict.approvals,
        reason=" ".join(concerns) or verdict.reason,
        policy_ids=list(verdict.policy_ids),
        concern="\n".join(concerns) or None,
        votes=cast,
        expires_at=before.expires_at if before else state.now + wait,
        after=judge.blame() or None,
        pin_only=pin_only or None,
        amended=before.amended if before else None,
    )
    if len(votes) < review.needed:
        asker = next(iter(raised.values()), "policy")
        ruling = Ruling("ask", asker, review.reason, verdict=verdict, votes=votes, review=review)
        if call.prompts and not before and review.needed == 1:
            ruling.is_prompted = not judge.refusal(call.prompts)
        return ruling
    approver = "grant" if all(vote.grant_id for vote in votes) else "approval"
    return Ruling("run", approver, review.reason, verdict=verdict, votes=votes, review=review)


def screen(call: Call) -> Ruling | None:
    """Rules 1 and 2, which also come first so that no connector prepares a call that they block."""
    name = call.tool.name
    if call.tool.disabled:
        return Ruling("block", "override", f"{name} is disabled. Do not try it again.", "disabled")
    if not call.is_offered:
        return Ruling("block", "override", f"{name} is not offered to this agent.", "not-offered")
    if not call.log_is_broken:
        return None
    has_started = call.cleared_by is not None
    return Ruling("pause" if has_started else "block", "guard", _LOG_BROKEN, "log-broken")


def must_be_read(concerns: Sequence[str]) -> list[str]:
    """The concerns that are answered only by a vote on this one call, cast knowing of them."""
    return [concern for concern in concerns if concern not in (_CONFIRM_EACH, _UNACCEPTED)]


def awaits_acceptance(review: Review | None) -> bool:
    """Whether the call was last found to ask because its tool's definition is not accepted."""
    return review is not None and _UNACCEPTED in review.concerns


def _concerns(call: Call, state: Snapshot, over: Sequence[Use]) -> Iterator[tuple[str, str]]:
    """Each of the guard's own reasons to ask, with what the log says decided it."""
    if state.has_unsettled_twin:
        yield _UNSETTLED, "guard"
    if call.is_reworked:
        yield _REWORKED, "guard"
    if call.tool.confirm_each:
        yield _CONFIRM_EACH, "override"
    if not state.is_accepted:
        yield _UNACCEPTED, "guard"
    for use in over:
        yield _past(use), "limit"


def _past(use: Use) -> str:
    if use.amount is None:
        return f"{use.limit.sum} is not a number, so the limit of {use.limit} cannot be checked."
    return f"This call would pass the limit of {use.limit}."


def _count(judge: Judge, cast: Sequence[Vote], grants: Sequence[Grant], needed: int) -> list[Vote]:
    counted = {vote.voter.subject: vote for vote in cast if not judge.vote_refusal(vote.voter)}
    for grant in grants:
        giver = grant.granted_by
        if len(counted) < needed and giver.subject not in counted and not judge.refusal(giver):
            counted[giver.subject] = Vote(voter=giver, at=grant.created_at, grant_id=grant.id)
    return list(counted.values())
