import asyncio

from signoff import ToolCall
from tests.support.billing import ALICE, ALLOW_ALL, BOB, refund

SAME = refund(id=None)


async def test_identical_calls_join_one_approval_and_the_next_one_is_new(shop):
    guard = shop.open()
    parked = await guard.call(SAME, ALICE)
    reordered = ToolCall(tool=SAME.tool, args={"amount": 500, "invoice": "A"})
    assert (await guard.call(reordered, ALICE)).approval_id == parked.approval_id
    await guard.approvals.approve(parked.approval_id, by=BOB)

    assert (await guard.call(SAME, ALICE)).status == "ok"
    again = await guard.call(SAME, ALICE)
    assert again.approval_id not in (None, parked.approval_id)
    assert shop.refunds == [500]


async def test_a_result_that_someone_else_resumed_is_collected_once(shop):
    guard = shop.open()
    parked = await guard.call(SAME, ALICE)
    await guard.approvals.approve(parked.approval_id, by=BOB)
    ran = await guard.resume(parked.approval_id, collect=False)

    assert await guard.call(SAME, ALICE) == ran
    assert (await guard.call(SAME, ALICE)).status == "pending-approval"
    assert shop.refunds == [500]


async def test_an_uncollected_result_does_not_answer_a_call_made_much_later(local_shop, skip_ahead):
    guard = local_shop.open()
    parked = await guard.call(SAME, ALICE)
    await guard.approvals.approve(parked.approval_id, by=BOB)
    await guard.resume(parked.approval_id, collect=False)
    skip_ahead(3601)
    assert (await guard.call(SAME, ALICE)).status == "pending-approval"


async def test_a_denial_is_heard_once_and_flags_the_next_try(shop):
    guard = shop.open()
    parked = await guard.call(SAME, ALICE)
    await guard.approvals.deny(parked.approval_id, by=BOB, reason="Not today")

    assert "Not today" in (await guard.call(SAME, ALICE)).reason
    again = await guard.call(SAME, ALICE)
    assert (await guard.approvals.get(again.approval_id)).denied_before == 1


async def test_a_caller_that_gives_up_and_retries_causes_one_effect(shop):
    shop.policy(ALLOW_ALL)
    started, release, effects = asyncio.Event(), asyncio.Event(), []

    @shop.billing.tool(risk="write")
    async def slow():
        started.set()
        await release.wait()
        effects.append(1)
        return len(effects)

    guard, call = shop.open(), ToolCall(tool="billing_slow")
    first = asyncio.create_task(guard.call(call, ALICE))
    await started.wait()
    first.cancel()
    await asyncio.wait([first])
    release.set()
    await anext(e async for e in guard.audit.tail(after=0) if e.kind == "tool-call")

    assert (await guard.call(call, ALICE)).output == 1
    assert (await guard.call(call, ALICE)).output == 2


async def test_after_an_unknown_outcome_the_same_call_asks_a_person(local_shop):
    local_shop.policy(ALLOW_ALL)
    local_shop.settings(callTimeout=0.1)

    @local_shop.billing.tool(risk="write")
    async def slow():
        await asyncio.sleep(30)

    guard, call = local_shop.open(), ToolCall(tool="billing_slow")
    assert (await guard.call(call, ALICE)).is_unknown
    again = await guard.call(call, ALICE)
    assert again.status == "pending-approval"
    assert "may already have taken effect" in again.reason
