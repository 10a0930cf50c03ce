import asyncio

import pytest

from signoff import NotFound, Principal, RunContext, SignoffError, ToolCall
from tests.support.billing import ALICE, ALLOW_ALL, BOB, events, needing, refund

READ = ToolCall(id="r1", tool="billing_get_invoice", args={"invoice": "A"})


async def test_a_read_runs_and_is_logged_with_principal_and_toolkit(shop):
    guard = shop.open()
    outcome = await guard.call(READ, ALICE)

    assert outcome.to_json() == {"status": "ok", "output": {"invoice": "A", "total": 900}}
    decision, ending = await events(guard, tool=READ.tool)
    assert (decision.kind, decision.payload["args"]) == ("policy-decision", {"invoice": "A"})
    assert decision.detail["policyIds"] == ["reads-run"]
    assert (ending.kind, ending.outcome, ending.subject) == ("tool-call", "ok", "alice")
    assert (ending.detail["connector"], ending.detail["toolkit"]) == ("billing", "billing")


async def test_a_refund_parks_runs_once_when_approved_and_then_replays(shop):
    guard = shop.open()
    parked = await guard.call(refund(), ALICE)
    assert parked.status == "pending-approval"
    assert await guard.call(refund(), ALICE) == parked

    await guard.approvals.approve(parked.approval_id, by=BOB)
    assert shop.refunds == []

    first = await guard.call(refund(), ALICE)
    assert first.output == {"refunded": 500, "number": 1}
    assert await guard.call(refund(), ALICE) == first
    assert await shop.open().resume(parked.approval_id) == first
    assert shop.refunds == [500]
    story = await events(guard, tool="billing_refund")
    assert [e.kind for e in story] == [
        "policy-decision",
        "approval",
        "policy-decision",
        "tool-call",
    ]
    assert (story[-1].decided_by, story[-1].approvers) == ("approval", ["bob"])


async def test_the_decision_is_committed_before_the_tool_starts(shop):
    shop.policy(ALLOW_ALL)
    guard, replica = shop.open(), shop.open()

    @shop.billing.tool(risk="write")
    async def look_back() -> list:
        return [event.kind for event in await events(replica, tool="billing_look_back")]

    outcome = await guard.call(ToolCall(id="1", tool="billing_look_back"), ALICE)
    assert outcome.output == ["policy-decision"]


async def test_concurrent_repeats_share_one_effect(shop):
    shop.policy(ALLOW_ALL)
    guards = [shop.open(), shop.open()]
    outcomes = await asyncio.gather(*(guard.call(refund(), ALICE) for guard in guards * 10))

    assert shop.refunds == [500]
    assert {outcome.output["number"] for outcome in outcomes} == {1}


async def test_the_model_cannot_replay_with_900_what_was_approved_as_500(shop):
    guard = shop.open()
    parked = await guard.call(refund(500), ALICE)
    await guard.approvals.approve(parked.approval_id, by=BOB)

    assert (await guard.call(refund(900), ALICE)).error.code == "call-id-reused"
    assert shop.refunds == []
    await guard.call(refund(500), ALICE)
    assert shop.refunds == [500]


async def test_the_same_id_in_another_run_subject_or_tenant_is_another_call(shop):
    shop.policy(ALLOW_ALL)
    guard = shop.open()
    for ctx in (
        ALICE,
        RunContext(principal=ALICE.principal, run_id="chat-8"),
        RunContext(principal=Principal(subject="dave"), run_id="chat-7"),
        RunContext(principal=Principal(subject="alice", tenant="acme"), run_id="chat-7"),
    ):
        await guard.call(refund(), ctx)
    assert len(shop.refunds) == 4


async def test_arguments_changed_by_the_caller_mid_call_do_not_reach_the_tool(local_shop):
    local_shop.policy(ALLOW_ALL)
    guard, call = local_shop.open(), refund(5)
    await guard.tools()
    running = asyncio.create_task(guard.call(call, ALICE))
    await asyncio.sleep(0)
    call.args["amount"] = 900
    await running
    assert local_shop.refunds == [5]


async def test_a_block_by_policy_is_final_for_its_id(shop):
    shop.policy(ALLOW_ALL + needing(9))
    guard = shop.open()
    blocked = await guard.call(refund(), ALICE)
    assert (blocked.status, blocked.cause) == ("blocked", "policy")

    shop.policy(ALLOW_ALL)
    assert await guard.call(refund(), ALICE) == blocked
    assert (await guard.call(refund(7, id="c2"), ALICE)).status == "ok"
    assert shop.refunds == [7]


async def test_an_unasked_read_is_not_kept_so_its_repeat_reads_again(shop):
    guard = shop.open()
    await guard.call(READ, ALICE)
    await guard.call(READ, ALICE)
    assert len(await events(guard, kind="tool-call")) == 2


async def test_a_waiting_call_runs_when_another_guard_approves_it(shop):
    guard, console = shop.open(), shop.open()
    parked = await guard.call(refund(), ALICE)
    waiting = asyncio.create_task(guard.resume(parked.approval_id, wait=30))
    await asyncio.sleep(0.05)
    await console.approvals.approve(parked.approval_id, by=BOB)

    assert (await waiting).status == "ok"
    assert shop.refunds == [500]


async def test_a_wait_that_runs_out_leaves_the_call_pending(local_shop):
    outcome = await local_shop.open().call(refund(), ALICE, wait=0.05)
    assert outcome.status == "pending-approval"


async def test_an_approval_given_while_present_does_not_run_away(local_shop):
    guard = local_shop.open()
    parked = await guard.call(refund(), ALICE)
    await guard.approvals.approve(parked.approval_id, by=BOB)

    away = await guard.call(refund(), ALICE.model_copy(update={"presence": "away"}))
    assert (away.status, local_shop.refunds) == ("blocked", [])


async def test_a_process_without_the_connector_leaves_an_approved_call_for_one_with_it(local_shop):
    guard = local_shop.open()
    parked = await guard.call(refund(), ALICE)
    await guard.approvals.approve(parked.approval_id, by=BOB)

    other = local_shop.open(type(local_shop.billing)("other"))
    assert (await other.resume(parked.approval_id)).error.code == "tool-not-here"
    assert (await guard.resume(parked.approval_id)).status == "ok"


async def test_misuse_raises(local_shop):
    guard = local_shop.open()
    with pytest.raises(NotFound):
        await guard.resume("nothing")
    await guard.aclose()
    with pytest.raises(SignoffError, match="closed"):
        await guard.call(READ, ALICE)


async def test_a_call_that_ran_still_replays_after_its_tool_is_disabled(local_shop):
    local_shop.policy(ALLOW_ALL)
    guard = local_shop.open()
    first = await guard.call(refund(), ALICE)
    local_shop.overrides(billing_refund={"disabled": True})
    assert await guard.call(refund(), ALICE) == first
