import asyncio

import pytest

from signoff import Conflict, NotAllowed, NotFound, Principal, RunContext
from signoff.policy import DEFAULT_POLICY
from tests.support.billing import ALICE, ALLOW_ALL, BOB, CAROL, events, needing, refund


async def park(guard, amount=500, id="c1", ctx=ALICE):
    outcome = await guard.call(refund(amount, id), ctx)
    assert outcome.status == "pending-approval"
    return outcome.approval_id


async def test_a_quorum_needs_distinct_people_and_one_person_cannot_vote_twice(shop):
    shop.policy(DEFAULT_POLICY + needing(2))
    guard = shop.open()
    id = await park(guard)

    assert (await guard.approvals.approve(id, by=BOB)).state == "pending"
    with pytest.raises(Conflict, match="already approved"):
        await guard.approvals.approve(id, by=BOB)
    assert (await guard.resume(id)).status == "pending-approval"

    await guard.approvals.approve(id, by=CAROL)
    assert (await guard.resume(id)).status == "ok"
    assert (await events(guard, kind="tool-call"))[0].approvers == ["bob", "carol"]


@pytest.mark.parametrize(
    "voter",
    [
        Principal(subject="alice", roles=["approver"]),
        Principal(subject="dave", roles=["auditor", "admin"]),
        Principal(subject="bot", kind="agent", roles=["approver"]),
        Principal(subject="helpdesk", roles=["approver"]),
    ],
    ids=["requester", "no approver", "agent", "actor"],
)
async def test_some_people_cannot_decide_a_call(shop, voter):
    guard = shop.open()
    id = await park(guard, ctx=ALICE.model_copy(update={"actor": "helpdesk"}))

    for decide in (guard.approvals.approve, guard.approvals.deny):
        with pytest.raises(NotAllowed):
            await decide(id, by=voter)
    assert (await guard.approvals.get(id, by=voter)).may_decide is False
    assert (await guard.resume(id)).status == "pending-approval"


async def test_a_denied_call_stays_denied_after_the_threshold_is_raised(shop):
    shop.policy(ALLOW_ALL + needing(1, above=100))
    guard = shop.open()
    await guard.approvals.deny(await park(guard), by=BOB, reason="Wrong invoice")
    shop.policy(ALLOW_ALL + needing(1, above=1000))

    outcome = await guard.call(refund(), ALICE)
    assert (outcome.status, outcome.cause) == ("blocked", "denied")
    assert "Wrong invoice" in outcome.reason
    assert shop.refunds == []


async def test_a_parked_call_still_needs_a_person_after_policy_is_loosened(shop):
    guard = shop.open()
    id = await park(guard)
    shop.policy(ALLOW_ALL)
    assert (await guard.resume(id)).status == "pending-approval"


async def test_an_approved_call_is_stopped_by_a_tightened_policy(shop):
    guard = shop.open()
    id = await park(guard)
    await guard.approvals.approve(id, by=BOB)
    shop.policy(DEFAULT_POLICY + needing(9))

    assert (await guard.resume(id)).status == "blocked"
    assert ((await guard.approvals.get(id)).state, shop.refunds) == ("blocked", [])


async def test_a_raised_quorum_sends_an_approved_call_back(shop):
    guard = shop.open()
    id = await park(guard)
    await guard.approvals.approve(id, by=BOB)
    shop.policy(DEFAULT_POLICY + needing(2))

    assert (await guard.resume(id)).status == "pending-approval"
    [approval] = await guard.approvals.pending()
    assert (approval.approvals_needed, len(approval.votes)) == (2, 1)


async def test_a_vote_stops_counting_when_policy_no_longer_allows_its_voter(shop):
    guard = shop.open()
    id = await park(guard)
    await guard.approvals.approve(id, by=BOB)
    shop.policy(DEFAULT_POLICY + 'forbid (principal == User::"bob", action, resource);')

    assert (await guard.resume(id)).status == "pending-approval"
    await guard.approvals.approve(id, by=CAROL)
    await guard.resume(id)
    assert (await events(guard, kind="tool-call"))[0].approvers == ["carol"]


async def test_of_two_parked_calls_the_second_is_approved_and_the_first_denied(shop):
    guard = shop.open()
    first, second = await park(guard, 100, "a"), await park(guard, 200, "b")
    await guard.approvals.approve(second, by=BOB)
    await guard.approvals.deny(first, by=BOB)

    assert (await guard.call(refund(100, "a"), ALICE)).status == "blocked"
    assert (await guard.call(refund(200, "b"), ALICE)).status == "ok"
    assert shop.refunds == [200]


async def test_an_approval_can_be_taken_back_until_the_call_runs(shop):
    guard = shop.open()
    stopped, ran = await park(guard, 1, "a"), await park(guard, 2, "b")
    await guard.approvals.approve_many([stopped, ran], by=BOB)
    await guard.resume(ran)

    results = await guard.approvals.deny_many([stopped, ran, "nothing"], by=CAROL)
    assert [bool(result.error) for result in results] == [False, True, True]
    assert ((await guard.resume(stopped)).cause, shop.refunds) == ("denied", [2])
    assert all(e.detail["voter"]["batch"] for e in await events(guard, kind="approval"))


async def test_calls_expire_after_an_hour_approved_or_not(shop, skip_ahead):
    guard = shop.open()
    waiting, approved = await park(guard, id="a"), await park(guard, id="b")
    await guard.approvals.approve(approved, by=BOB)
    skip_ahead(3590)
    assert len(await guard.approvals.pending()) == 1
    skip_ahead(11)

    with pytest.raises(Conflict, match="expired"):
        await guard.approvals.approve(waiting, by=BOB)
    assert (await guard.resume(approved)).cause == "expired"
    assert (await guard.approvals.pending(), shop.refunds) == ([], [])
    assert len(await events(guard, kind="tool-call")) == 2


async def test_a_policy_can_set_its_own_expiry(local_shop):
    local_shop.policy(DEFAULT_POLICY + '@expires("8h")' + needing(2))
    guard = local_shop.open()
    approval = await guard.approvals.get(await park(guard))
    assert round((approval.expires_at - approval.created_at).total_seconds() / 3600) == 8


async def test_only_its_maker_or_an_admin_cancels_a_call(shop):
    guard = shop.open()
    id = await park(guard)
    with pytest.raises(NotAllowed):
        await guard.approvals.cancel(id, by=BOB)
    await guard.approvals.cancel(id, by=ALICE.principal)
    assert (await guard.resume(id)).cause == "cancelled"


async def test_tenants_never_see_or_decide_each_others_calls(shop):
    guard = shop.open()
    id = await park(guard, ctx=RunContext(principal=Principal(subject="alice", tenant="acme")))

    for outsider in (BOB, Principal(subject="bob", tenant="globex", roles=["approver", "admin"])):
        assert await guard.approvals.pending(by=outsider, tenant="acme") == []
        for act in ("get", "approve", "deny", "cancel"):
            with pytest.raises(NotFound):
                await getattr(guard.approvals, act)(id, by=outsider)
    insider = BOB.model_copy(update={"tenant": "acme"})
    assert (await guard.approvals.approve(id, by=insider)).state == "approved"


async def test_the_inbox_pages_through_what_one_person_may_decide(shop):
    guard = shop.open()
    own = RunContext(principal=BOB)
    ids = [await park(guard, 5, str(n), own if n % 2 else ALICE) for n in range(6)]

    first = await guard.approvals.page(by=BOB, decidable=True, limit=2)
    rest = await guard.approvals.page(by=BOB, decidable=True, limit=2, after=first.next)
    assert [approval.id for approval in first.items + rest.items] == ids[::2]
    assert (rest.next, first.items[0].duplicates) == (None, 2)
    assert (await guard.approvals.counts())["pending"] == 6


async def test_decided_resumes_after_a_restart_with_what_was_not_handled(shop):
    guard = shop.open()
    a, b, c = [await park(guard, id=id) for id in "abc"]
    await guard.approvals.approve(a, by=BOB)
    await guard.approvals.deny(b, by=BOB)

    stream = guard.approvals.decided()
    seen = [await anext(stream), await anext(stream)]
    assert [(d.approval_id, d.state, d.run_id) for d in seen] == [
        (a, "approved", "chat-7"),
        (b, "denied", "chat-7"),
    ]

    stream = shop.open().approvals.decided()
    assert (await anext(stream)).approval_id == b
    waiting = asyncio.ensure_future(anext(stream))
    await guard.approvals.cancel(c, by=ALICE.principal)
    assert (await waiting).state == "cancelled"
    assert (await anext(guard.approvals.decided("another"))).approval_id == a
