"""Any order of calls, decisions, changes and restarts, held against a model of who must approve.

The model knows nothing of Cedar or of the guard: it has thresholds, sets of people and a clock.
"""

import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from signoff import Principal, RunContext
from signoff.base import clock
from signoff_connectors.errors import Conflict, NotAllowed, SignoffError
from tests.support.billing import ADMIN, Shop, refund
from tests.support.soak import scaled

HOUR = 3600
NEVER = 99
MANAGERS = "alice", "bob", "carol"
JUNIOR, OUTSIDER = "dave", "erin"
TWISTS = "none", "voter barred", "time passes", "quorum raised", "grants revoked"


@dataclass(frozen=True)
class Policy:
    ask_above: int
    two_above: int
    block_above: int
    junior_up_to: int
    barred: str

    def needs(self, amount):
        if amount > self.block_above:
            return NEVER
        return 2 if amount > self.two_above else int(amount > self.ask_above)

    def allows(self, voter, call):
        if voter in (call.owner, self.barred):
            return False
        return voter in MANAGERS or (voter == JUNIOR and call.amount <= self.junior_up_to)

    def counts(self, voter, call):
        may_amend = voter in MANAGERS and call.amount < call.sent
        return self.allows(voter, call) and (voter not in call.authors or may_amend)

    def as_cedar(self):
        call = '(principal, action == Action::"call", resource)'
        approve = 'action == Action::"approve", resource)'
        above = "context.input.amount >"
        return f"""
        permit {call};
        forbid {call} when {{ {above} {self.ask_above} && context.approvals < 1 }};
        forbid {call} when {{ {above} {self.two_above} && context.approvals < 2 }};
        forbid {call} when {{ {above} {self.block_above} }};
        permit (principal in Role::"manager", {approve};
        permit (principal in Role::"junior", {approve} unless {{ {above} {self.junior_up_to} }};
        permit (principal in Role::"manager", action == Action::"amend", resource)
        when {{ context.input.amount < context.original.amount }};
        forbid (principal, {approve} when {{ principal == context.requester }};
        forbid (principal == User::"{self.barred}", {approve};
        """


@dataclass
class Call:
    id: str
    owner: str
    amount: int
    approval: str | None = None
    expires: float = 0
    voters: set = field(default_factory=set)
    ending: str | None = None
    authors: set = field(default_factory=set)
    first_approval: str | None = None
    earlier_grants: set = field(default_factory=set)
    """Those from before it waited. No later one covers it."""

    def __post_init__(self):
        self.sent = self.amount


@dataclass
class Grant:
    owner: str
    voter: str
    amount: int | None
    until: float


def person(name):
    roles = ["manager"] if name in MANAGERS else ["junior"] if name == JUNIOR else []
    return Principal(subject=name, roles=roles)


policies = st.builds(
    Policy,
    ask_above=st.sampled_from([0, 0, 100, 1000]),
    two_above=st.sampled_from([1000, 100, 10_000]),
    block_above=st.sampled_from([10_000, 10_000, 10_000, 1000]),
    junior_up_to=st.sampled_from([100, 1000]),
    barred=st.sampled_from(["nobody", "nobody", "bob", "carol"]),
)
voters = st.sampled_from(["bob", JUNIOR, "carol", "bob", JUNIOR, "alice", OUTSIDER])
panels = st.sampled_from([["bob", "carol"], [JUNIOR, "bob"], ["bob", "bob"]]) | st.lists(
    voters, min_size=1, max_size=3
)
amounts = st.sampled_from([500, 50, 5000])
twists = st.sampled_from(TWISTS)
picks = st.integers(0, 2)
has_parked = precondition(lambda self: self.parked)


class Desk(RuleBasedStateMachine):
    """All examples share one database, each as a tenant of its own."""

    def __init__(self, shop, tenants, opening, skip_ahead, seen):
        super().__init__()
        self.shop, self.skip_ahead, self.seen = shop, skip_ahead, seen
        self.tenant, self.opening = next(tenants), opening
        self.calls, self.grants, self.effects = [], {}, []
        self.frozen = False
        shop.refunds.clear()

    @property
    def guard(self):
        return self.shop.guards[-1]

    @property
    def parked(self):
        return [call for call in self.calls if call.approval]

    @property
    def live_grants(self):
        return [id for id, grant in self.grants.items() if grant.until > clock.now()]

    def pick(self, calls, pick):
        """One of the latest, and one that has not ended if the pick allows."""
        latest_first = calls[::-1]
        return sorted(latest_first, key=lambda call: bool(call.ending))[pick % len(calls)]

    def as_(self, name):
        return person(name).model_copy(update={"tenant": self.tenant})

    def approvers_of(self, call):
        standing = {
            grant.voter
            for id, grant in self.grants.items()
            if grant.owner == call.owner
            and (not call.approval or id in call.earlier_grants)
            and not call.authors
            and grant.amount in (None, call.amount)
            and grant.until > clock.now()
        }
        return {voter for voter in call.voters | standing if self.policy.counts(voter, call)}

    def is_open(self, call):
        if not call.ending and call.approval and call.expires <= clock.now():
            call.ending = "expired"
        return not call.ending

    def expect(self, call):
        """What the model says must come of trying this call now."""
        if not self.is_open(call):
            return call.ending
        if self.frozen:
            return "frozen"
        needs = max(self.policy.needs(call.amount), 1 if call.approval else 0)
        if needs == NEVER:
            call.ending = "policy"
        elif len(self.approvers_of(call)) >= needs:
            call.ending = "ok"
            self.effects.append(call.amount)
            self.seen[f"ran with {needs} needed and {min(len(call.voters), needs)} voting"] += 1
        return call.ending or "pending-approval"

    def attempt(self, call, resume=False):
        expected = self.expect(call)
        request = refund(call.sent, id=call.id), RunContext(principal=self.as_(call.owner))
        work = self.guard.resume(call.first_approval) if resume else self.guard.call(*request)
        outcome = self.guard.wait(work)
        assert (outcome.cause or outcome.status) == expected
        self.seen[expected] += 1
        if outcome.approval_id and not call.approval:
            call.approval, call.expires = outcome.approval_id, clock.now() + HOUR
            call.first_approval, call.earlier_grants = call.approval, set(self.grants)

    def decide(self, call, voter, decision, refusals=(Conflict, NotAllowed)):
        """The guard's answer, or None if it refuses. It must refuse whom the model does."""
        allowed = self.is_open(call) and self.policy.allows(voter, call)
        try:
            answer = self.guard.wait(decision)
        except refusals:
            return None
        assert allowed
        return answer

    @initialize()
    def start(self):
        by_votes, twist = self.opening
        self.change_policy(Policy(0, 1000, 10_000, 100, "nobody"), retry=False)
        for amount in 5000, 500, 50:
            self.call("alice", amount)
        if by_votes:
            self.approve(2, ["bob", "carol"], twist)
        else:
            self.grant(0, JUNIOR, "tool", twist)

    @rule(owner=st.sampled_from(["alice", "alice", "bob"]), amount=amounts)
    def call(self, owner, amount):
        self.calls.append(Call(f"call-{len(self.calls)}", owner, amount))
        self.attempt(self.calls[-1])

    @rule(pick=picks, resume=st.booleans())
    def repeat(self, pick, resume):
        call = self.pick(self.calls, pick)
        self.attempt(call, resume and call.approval)

    @has_parked
    @rule(pick=picks, names=panels, twist=st.none() | twists)
    def approve(self, pick, names, twist):
        call = self.pick(self.parked, pick)
        for voter in names:
            self.vote(call, voter)
        if twist:
            self.take_a_turn(twist, names[0])
            self.attempt(call)

    @has_parked
    @rule(pick=picks, voter=voters, scope=st.sampled_from(["tool", "arguments"]), twist=twists)
    def grant(self, pick, voter, scope, twist):
        call = self.pick(self.parked, pick)
        if self.vote(call, voter, grant=scope, until=timedelta(hours=1)):
            made = self.guard.wait(self.guard.grants.list(tenant=self.tenant))
            (id,) = {grant.id for grant in made} - self.grants.keys()
            amount = call.amount if scope == "arguments" else None
            self.grants[id] = Grant(call.owner, voter, amount, clock.now() + HOUR)
            self.call(call.owner, call.amount)
            self.take_a_turn(twist, voter)
            for amount in 50, 500, 5000:
                self.call(call.owner, amount)

    def take_a_turn(self, twist, voter):
        """What undoes a vote must come right after it, which chance alone would rarely arrange."""
        if twist == "voter barred":
            self.change_policy(replace(self.policy, barred=voter), retry=False)
        elif twist == "quorum raised":
            self.change_policy(replace(self.policy, two_above=0), retry=False)
        elif twist == "time passes":
            self.skip_ahead(1.6 * HOUR)
        elif twist == "grants revoked":
            while self.live_grants:
                self.revoke()

    def vote(self, call, voter, **grant):
        may_decide = self.is_open(call) and self.policy.allows(voter, call)
        wanted = may_decide and self.policy.counts(voter, call) and voter not in call.voters
        wanted = wanted and not (grant and call.authors)
        wanted = wanted and len(self.approvers_of(call)) < max(self.policy.needs(call.amount), 1)
        vote = self.guard.approvals.approve(call.approval, by=self.as_(voter), **grant)
        if counted := self.decide(call, voter, vote):
            call.voters.add(voter)
        if may_decide and self.policy.needs(call.amount) == NEVER:
            assert not counted
            call.ending = "policy"
        # Once a call has enough approvers, or is forbidden, the guard may decline further votes.
        assert counted or not wanted or self.policy.needs(call.amount) == NEVER
        return counted

    @has_parked
    @rule(pick=picks, voter=voters, amount=amounts, then=voters)
    def amend(self, pick, voter, amount, then):
        call = self.pick(self.parked, pick)
        new = replace(call, amount=amount, authors=call.authors | {voter}, voters=set())
        new.sent = call.sent
        is_fit = amount != call.amount and self.policy.needs(amount) != NEVER
        is_fit = is_fit and self.policy.allows(voter, new)
        is_pending = self.guard.wait(self.guard.approvals.get(call.approval)).state == "pending"
        args = refund(amount).args
        change = self.guard.approvals.amend(call.approval, args=args, by=self.as_(voter))
        amended = self.decide(call, voter, change, SignoffError)
        assert bool(amended) == (is_fit and is_pending and self.policy.allows(voter, call))
        if amended:
            new.approval, new.expires = amended.id, clock.now() + HOUR
            new.voters = {voter} if self.policy.counts(voter, new) else set()
            self.calls[self.calls.index(call)] = new
            self.seen["amended alone" if new.voters else "amended for another to approve"] += 1
            self.vote(new, then)
            self.attempt(new, resume=pick == 1)

    @has_parked
    @rule(pick=picks, voter=voters)
    def deny(self, pick, voter):
        call = self.pick(self.parked, pick)
        if self.decide(call, voter, self.guard.approvals.deny(call.approval, by=self.as_(voter))):
            call.ending = "denied"
        else:
            assert not (self.is_open(call) and self.policy.allows(voter, call))

    @precondition(lambda self: self.live_grants)
    @rule()
    def revoke(self):
        id = self.live_grants[0]
        grant = self.grants.pop(id)
        self.guard.wait(self.guard.grants.revoke(id, by=self.as_(grant.voter)))
        self.seen["revoked"] += 1
        self.call(grant.owner, grant.amount or 500)

    @rule()
    def let_time_pass(self):
        """No multiple of this comes near an expiry, so real time cannot tip the balance."""
        self.skip_ahead(0.8 * HOUR)
        for grant in self.grants.values():
            self.call(grant.owner, grant.amount or 500)

    @rule()
    def freeze_or_unfreeze(self):
        switch = self.guard.freezes.unfreeze if self.frozen else self.guard.freezes.freeze
        self.guard.wait(switch(by=ADMIN, tenant=self.tenant))
        self.frozen = not self.frozen
        self.repeat(0, resume=False)

    @rule(policy=policies, retry=st.booleans())
    def change_policy(self, policy, retry):
        self.shop.policy(policy.as_cedar())
        self.policy = policy
        if retry:
            self.repeat(0, resume=True)

    @rule()
    def restart(self):
        self.shop.guards.pop().close()
        self.shop.open()

    @invariant()
    def exactly_the_expected_refunds_were_made(self):
        assert self.shop.refunds == self.effects

    def teardown(self):
        """No call may be left that would run without the approvals that it needs."""
        if self.frozen:
            self.freeze_or_unfreeze()
        for call in self.calls:
            self.attempt(call)
        self.exactly_the_expected_refunds_were_made()


def tour(desk):
    """The quorums and endings that no opening comes to."""
    desk.approve(0, ["bob"], "none")
    desk.amend(0, "bob", 50, "carol")
    desk.call("alice", 500)
    desk.amend(0, "bob", 5000, "carol")
    desk.restart()
    desk.freeze_or_unfreeze()
    desk.deny(0, "bob")
    desk.freeze_or_unfreeze()
    for amount in 500, 50:
        desk.call("alice", amount)
    desk.grant(0, "bob", "tool", "none")
    desk.change_policy(Policy(100, 1000, 1000, 100, "nobody"), retry=False)
    for amount in 50, 5000:
        desk.call("alice", amount)


def test_no_call_runs_without_the_approvals_it_needs_at_that_moment(
    tmp_path, database_url, skip_ahead
):
    shop, seen = Shop(tmp_path / ".vendo", database_url), Counter()
    tenants = map("tenant-{}".format, itertools.count())
    openings = itertools.product([True, False], TWISTS)
    desks = [partial(Desk, shop, tenants, opening, skip_ahead, seen) for opening in openings]
    shop.open()
    try:
        # Each twist and each ending comes in turn, so that none depends on the luck of the draw.
        for new_desk in desks:
            (desk := new_desk()).start()
            if new_desk is desks[0]:
                tour(desk)
            desk.teardown()
        few = settings(max_examples=scaled(2, soak=10), stateful_step_count=20)
        for number, new_desk in enumerate(desks[:: scaled(5, soak=1)]):
            run_state_machine_as_test(seed(number)(new_desk), settings=few)
    finally:
        shop.guards.pop().close()

    quorums = [(0, 0), (1, 0), (1, 1), (2, 2)]
    ran = {f"ran with {needs} needed and {voting} voting" for needs, voting in quorums}
    assert seen.keys() >= ran | {"denied", "expired", "frozen", "policy", "revoked"}
    assert seen.keys() >= {"amended alone", "amended for another to approve"}
