import asyncio

import pytest

from signoff import Principal, RunContext, ToolCall, ToolDescriptor
from signoff.model.limits import Limit
from signoff.risk import grade
from signoff_overrides import Overrides
from tests.support.billing import ALICE, ALLOW_ALL, BOB, needing, refund

DAILY = {"sum": "amount", "max": 100, "window": "1d", "tools": ["billing_ref*"]}
READ = ToolCall(tool="billing_get_invoice", args={"invoice": "A"})


def limited(shop, *limits):
    shop.policy(ALLOW_ALL)
    shop.settings(limits=limits)
    return shop.open()


async def test_ten_refunds_of_99_on_two_replicas_cannot_slip_under_100(shop):
    guards = [limited(shop, DAILY), shop.open()]
    outcomes = await asyncio.gather(
        *(guards[n % 2].call(refund(99, str(n)), ALICE) for n in range(10))
    )
    assert shop.refunds == [99]
    asks = [outcome for outcome in outcomes if outcome.status == "pending-approval"]
    assert len(asks) == 9
    assert "100 in total amount per principal in 1d" in asks[0].reason


def test_a_limit_covers_the_tool_that_it_names_though_the_name_looks_like_a_pattern():
    tool = grade(ToolDescriptor(name="pay[eu]"), Overrides(), connector="a")
    assert Limit(count="calls", max=1, per="run", tools=["pay[eu]"]).covers(tool)


async def test_the_window_slides_and_each_principal_has_their_own(shop, skip_ahead):
    guard = limited(shop, DAILY, DAILY | {"max": 1000})
    await guard.call(refund(60, "a"), ALICE)
    skip_ahead(80_000)
    await guard.call(refund(40, "b"), ALICE)
    await guard.call(refund(1, "c"), ALICE)
    await guard.call(refund(100, "d"), RunContext(principal=Principal(subject="dave")))
    skip_ahead(7_000)
    await guard.call(refund(61, "e"), ALICE)
    await guard.call(refund(60, "f"), ALICE)
    assert shop.refunds == [60, 40, 100, 60]


async def test_a_person_can_pass_a_limit_and_what_they_approve_counts(shop):
    guard = limited(shop, DAILY)
    parked = await guard.call(refund(2**70, "a"), ALICE)
    await guard.approvals.approve(parked.approval_id, by=BOB)
    assert (await guard.resume(parked.approval_id)).status == "ok"
    assert (await guard.call(refund(1, "b"), ALICE)).status == "pending-approval"


@pytest.mark.parametrize("amount", [-900, "900", "lots", None, True, "NaN", "1e999999", [1]])
async def test_an_amount_that_is_negative_or_no_number_makes_no_room(local_shop, amount):
    local_shop.billing.add(lambda amount: None, name="refill", risk="write")
    call = ToolCall(tool="billing_refill", args={"amount": amount})
    assert (await limited(local_shop, DAILY).call(call, ALICE)).status == "pending-approval"


async def test_writes_per_run_leave_reads_and_other_runs_alone(shop):
    guard = limited(shop, {"count": "writes", "max": 2, "per": "run"})
    for id in "abc":
        assert (await guard.call(READ, ALICE)).status == "ok"
        await guard.call(refund(1, id), ALICE)
    await guard.call(refund(2), ALICE.model_copy(update={"run_id": "chat-8"}))
    assert shop.refunds == [1, 1, 2]


async def test_calls_per_window_count_reads_but_not_replays(shop):
    guard = limited(shop, {"count": "calls", "max": 2, "window": "1m"})
    for _ in range(3):
        assert (await guard.call(refund(), ALICE)).status == "ok"
    assert [(await guard.call(READ, ALICE)).status for _ in range(2)] == ["ok", "pending-approval"]


async def test_a_limit_never_turns_a_block_into_an_ask(local_shop):
    guard = limited(local_shop, DAILY)
    local_shop.policy(ALLOW_ALL + needing(9))
    assert (await guard.call(refund(900), ALICE)).status == "blocked"


@pytest.mark.parametrize(
    ("tools", "status"), [("billing_*", "ok"), ("billing_get_invoice", "pending-approval")]
)
async def test_a_sum_ignores_a_read_unless_it_names_it_in_full(local_shop, tools, status):
    guard = limited(local_shop, DAILY | {"tools": [tools]})
    assert (await guard.call(READ, ALICE)).status == status


async def test_each_value_has_a_sum_and_a_maximum_of_its_own(local_shop):
    guard = limited(local_shop, DAILY | {"each": "invoice", "maxFor": {"C": 9000}})
    refunds = [(100, "A"), (100, "B"), (9000, "C"), (1, "A"), (2, "C"), (101, "D")]
    outcomes = [await guard.call(refund(n, None, invoice), ALICE) for n, invoice in refunds]
    assert local_shop.refunds == [100, 100, 9000]
    assert "9000 in total amount for each invoice per principal in 1d" in outcomes[4].reason
