"""Cedar's answers about one call, kept so that they can be used where Cedar must not run."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from signoff.decision.permissions import bar_to_voting
from signoff.model.runs import Mark, Run, StoredRun
from signoff.policy import Policy, Request, Verdict
from signoff.policy.request import Permission
from signoff_connectors.contract import Principal

T = TypeVar("T")

_FURTHEST_AHEAD = 256


class NotJudged(Exception):
    """A judge that may only recall has no answer yet. Calling `ask` gets and keeps it."""

    def __init__(self, ask: Callable[[], object]) -> None:
        self.ask = ask


class Judge:
    """One request before one version of the policy. Each question goes to Cedar once.

    It goes again only for a run, or limits passed, that differ in what policy reads of them.

    With `further` policies, the strictest answer counts.
    """

    def __init__(
        self,
        policy: Policy,
        request: Request,
        actor: str | None = None,
        further: Sequence[Policy] = (),
        authors: Sequence[str] = (),
    ) -> None:
        self.authors = authors
        """Those who amended the call."""
        self._policies, self._request, self._actor = (policy, *further), request, actor
        self._answers: dict[Hashable, Any] = {}
        self.recalls_only = False
        """Set under the write lock. A question that is new then raises `NotJudged`."""
        self._reads, self.reads_limits = policy.reads(request.tool, is_amended=bool(authors))
        """Whether the limits that the call would pass can bear on an answer."""
        for each in further:
            of_run, limits = each.reads(request.tool, is_amended=bool(authors))
            self._reads, self.reads_limits = self._reads | of_run, self.reads_limits or limits
        self._run, self._ahead = request.run, 1
        self._settled: Verdict | None = None
        """The verdict, if neither the run nor limits can change it."""

    @property
    def reads_run(self) -> bool:
        """Whether what the run has done can bear on an answer."""
        return bool(self._reads)

    def consider(self, run: Run, limits: Sequence[str] = ()) -> None:
        """Answer from now on for a run that has done this, and a call that passes these limits."""
        self._run = run
        if self.reads_limits:
            self._request = replace(self._request, limits=tuple(limits))

    def blame(self) -> list[Mark]:
        """The run's earlier calls without which policy would ask for fewer approvals."""
        run = self._run
        marks = (
            [m for m in run.marks if m.flag in self._reads] if isinstance(run, StoredRun) else []
        )
        if not marks:
            return []
        clean = run.model_copy(update={mark.flag: False for mark in marks})
        without = self._answer(0, self._strictest, clean).approvals
        return marks if without is not None and without < (self.verdict().approvals or 0) else []

    def verdict(self, *, must_ask: bool = False) -> Verdict:
        """How many approvals policy wants. With `must_ask`, the least number above zero."""
        alone = self._settled or self._answer(0, self._strictest)
        if not (self._reads or self.reads_limits):
            self._settled = alone
        if not must_ask or alone.approvals != 0:
            return alone
        return self._answer(1, lambda request: self._strictest(request, 1))

    def refusal(self, voter: Principal) -> str | None:
        """Why this person may not decide the call: who they are, or policy. None if they may."""
        if bar := bar_to_voting(voter, self._actor):
            return bar
        return self._answer(
            voter.model_dump_json(), lambda request: self._first_refusal(request, voter)
        )

    def vote_refusal(self, voter: Principal) -> str | None:
        """Why this person's approval does not count. An author's needs `Action::"amend"` too."""
        if (refusal := self.refusal(voter)) or voter.subject not in self.authors:
            return refusal
        return self._answer(
            ("amend", voter.model_dump_json()),
            lambda request: self._first_refusal(request, voter, Policy.may_amend),
        )

    def _strictest(self, request: Request, at_least: int = 0) -> Verdict:
        verdict = self._policies[0].judge(request, at_least)
        for policy in self._policies[1:]:
            other = policy.judge(request, at_least)
            needed = verdict.approvals
            if needed is not None and (other.approvals is None or other.approvals > needed):
                verdict = replace(other, policy_hash=policy.hash)
        return verdict

    def _first_refusal(
        self,
        request: Request,
        voter: Principal,
        ask: Callable[[Policy, Request, Principal], Permission] = Policy.may_approve,
    ) -> str | None:
        answers = (ask(policy, request, voter) for policy in self._policies)
        return next((answer.reason for answer in answers if not answer.allowed), None)

    def _answer(self, question: Hashable, ask: Callable[[Request], T], run: Run | None = None) -> T:
        run = run or self._run
        key: tuple[Hashable, ...] = question, self._request.limits
        for name in self._reads:
            key += (repr(getattr(run, name)),)
        if key not in self._answers:
            if self.recalls_only:
                raise NotJudged(lambda: self._answer_ahead(question, ask, run))
            request = self._request
            self._answers[key] = ask(request if run is request.run else replace(request, run=run))
        answer: T = self._answers[key]
        return answer

    def _answer_ahead(self, question: Hashable, ask: Callable[[Request], object], run: Run) -> None:
        """Flags and tools soon stop changing. Denials need not, so each miss looks further on."""
        for more in range(self._ahead if "denials" in self._reads else 1):
            self._answer(question, ask, run.model_copy(update={"denials": run.denials + more}))
        self._ahead = min(self._ahead * 16, _FURTHEST_AHEAD)
