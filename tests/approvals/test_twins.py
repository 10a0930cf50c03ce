"""Which calls count as identical."""

import pytest

from signoff import ToolCall, ToolOutcome
from tests.support.billing import ALICE, ALLOW_ALL, BOB


@pytest.fixture
def pay(shop):
    @shop.billing.tool(risk="destructive")
    async def pay(amount: float, currency: str = "EUR"): ...

    return lambda id, **args: ToolCall(id=id, tool="billing_pay", args=args)


async def test_another_spelling_of_an_unknown_call_asks(shop, pay):
    shop.policy(ALLOW_ALL)
    guard = shop.open()
    await guard.finish(await guard.begin(pay("a", amount=5), ALICE), ToolOutcome.unknown("Lost"))

    for twin in pay("b", amount=5.0), pay("c", amount=5, currency="EUR"):
        assert "An identical call" in (await guard.call(twin, ALICE)).reason
    for other in pay("d", amount=5.5), pay("e", amount=5, currency="USD"):
        assert (await guard.call(other, ALICE)).status == "ok"
    assert (await guard.call(pay("a", amount=5.0), ALICE)).error.code == "call-id-reused"


async def test_an_approver_is_shown_duplicates_and_denials_however_they_were_spelt(shop, pay):
    guard = shop.open()
    calls = pay("a", amount=5), pay("b", amount=5.0), pay("c", amount=5, currency="EUR")
    denied, _, last = [(await guard.call(call, ALICE)).approval_id for call in calls]
    await guard.call(pay("d", amount=6), ALICE)
    await guard.approvals.deny(denied, by=BOB)

    shown = await guard.approvals.get(last)
    assert (shown.duplicates, shown.denied_before) == (1, 1)


async def test_a_duplicate_stays_flagged_once_its_twin_has_run_but_not_if_that_failed(shop, pay):
    guard = shop.open()
    for amount, outcome in (5, ToolOutcome.success()), (6, ToolOutcome.failure("declined", "No")):
        first, second = pay(f"a{amount}", amount=amount), pay(f"b{amount}", amount=amount)
        ids = [(await guard.call(call, ALICE)).approval_id for call in (first, second)]
        await guard.approvals.approve(ids[0], by=BOB)
        await guard.finish(await guard.begin(first, ALICE), outcome)

        shown = await guard.approvals.get(ids[1])
        assert (shown.duplicates, shown.just_ran) == (0, outcome.status == "ok")


@pytest.mark.parametrize("hook", ["screen", "prepare"])
async def test_calls_that_their_connector_makes_identical_are_twins(shop, pay, hook):
    def tidy(call):
        call.args["currency"] = call.args["currency"].upper()

    async def prepare(call, ctx):
        tidy(call)

    setattr(shop.billing, hook, prepare if hook == "prepare" else tidy)
    shop.policy(ALLOW_ALL)
    guard = shop.open()
    claim = await guard.begin(pay("a", amount=5, currency="usd"), ALICE)
    await guard.finish(claim, ToolOutcome.unknown("Lost"))

    twin = await guard.call(pay("b", amount=5, currency="Usd"), ALICE)

    assert "An identical call" in twin.reason
