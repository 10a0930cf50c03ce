from datetime import timedelta

import pytest

from signoff import Conflict, NotAllowed, NotFound, Principal, RunContext
from signoff.policy import DEFAULT_POLICY
from signoff_connectors import FunctionConnector
from tests.support.billing import ALICE, BOB, CAROL, events, needing, refund


async def granted(guard, scope="tool", amount=50, by=BOB):
    parked = await guard.call(refund(amount, id=f"for {by.subject}"), ALICE)
    await guard.approvals.approve(parked.approval_id, by=by, grant=scope, until=timedelta(hours=2))
    return (await guard.grants.list())[-1]


async def status(guard, amount, id, ctx=ALICE):
    return (await guard.call(refund(amount, id), ctx)).status


async def test_a_grant_covers_one_principal_while_present_until_it_ends(shop, skip_ahead):
    guard = shop.open()
    grant = await granted(guard)

    assert await status(guard, 70, "a") == "ok"
    [ending] = await events(guard, kind="tool-call")
    assert (ending.decided_by, ending.approvers) == ("grant", ["bob"])
    assert ending.detail["grantIds"] == [grant.id]
    for ctx in (
        RunContext(principal=Principal(subject="dave")),
        RunContext(principal=Principal(subject="alice", tenant="acme")),
        RunContext(principal=ALICE.principal, presence="away"),
        RunContext(principal=ALICE.principal, run_id="own", actor="bob"),
    ):
        assert await status(guard, 70, "b", ctx) == "pending-approval"
    skip_ahead(7201)
    assert await status(guard, 70, "c") == "pending-approval"


async def test_a_grant_of_exact_arguments_covers_no_others(shop):
    guard = shop.open()
    await granted(guard, "arguments")
    assert [await status(guard, 50, "a"), await status(guard, 51, "b")] == [
        "ok",
        "pending-approval",
    ]


async def test_a_revoked_grant_covers_nothing(shop):
    guard = shop.open()
    grant = await granted(guard)
    with pytest.raises(NotAllowed):
        await guard.grants.revoke(grant.id, by=Principal(subject="dave"))
    with pytest.raises(NotFound):
        await guard.grants.revoke(grant.id, by=CAROL.model_copy(update={"tenant": "acme"}))
    await guard.grants.revoke(grant.id, by=CAROL)
    assert (await status(guard, 50, "a"), await guard.grants.list()) == ("pending-approval", [])


async def test_whoever_may_approve_under_100_cannot_grant_900(shop):
    shop.policy(
        DEFAULT_POLICY
        + 'forbid (principal == User::"bob", action == Action::"approve", resource)'
        + " when { context.input.amount >= 100 };"
    )
    guard = shop.open()
    await granted(guard)
    assert [await status(guard, 99, "a"), await status(guard, 900, "b")] == [
        "ok",
        "pending-approval",
    ]


async def test_one_persons_grant_is_one_vote_of_a_quorum(shop):
    shop.policy(DEFAULT_POLICY + needing(2, above=100))
    guard = shop.open()
    await granted(guard)
    parked = await guard.call(refund(900, "a"), ALICE)

    assert (await guard.approvals.approve(parked.approval_id, by=BOB)).state == "pending"
    await granted(guard, amount=900, by=CAROL)
    assert await status(guard, 900, "b") == "ok"


async def test_the_inbox_counts_a_grant_of_very_large_arguments(shop):
    shop.policy(DEFAULT_POLICY + needing(2))
    guard = shop.open()
    first = await guard.call(refund(invoice="a" * 2**20), ALICE)
    await guard.approvals.approve(first.approval_id, by=BOB, grant="arguments")

    for letter in "ab":
        await guard.call(refund(id=letter, invoice=letter * 2**20), ALICE)

    assert [len(each.votes) for each in await guard.approvals.pending()] == [1, 1, 0]


async def test_a_grant_is_void_once_the_tool_changes(shop):
    await granted(shop.open())
    changed = FunctionConnector("billing")

    @changed.tool(risk="destructive")
    def refund(invoice: str, amount: int, currency: str = "BTC"): ...

    assert await status(shop.open(changed), 50, "a") == "pending-approval"


async def test_no_grant_covers_confirm_each(shop):
    guard = shop.open()
    await granted(guard)
    shop.overrides(billing_refund={"confirmEach": True})
    parked = await guard.call(refund(50, "a"), ALICE)

    with pytest.raises(Conflict, match="No grant"):
        await guard.approvals.approve(parked.approval_id, by=CAROL, grant="tool")
    assert (await guard.approvals.get(parked.approval_id)).votes == []
