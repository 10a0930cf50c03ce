import asyncio
from datetime import date

import pytest

from signoff import (
    BlockingGuard,
    CallAmended,
    Client,
    Conflict,
    NotAllowed,
    Principal,
    SignoffError,
    ToolCall,
    ToolDescriptor,
)
from signoff.policy import DEFAULT_POLICY
from signoff.protect import ApprovalPending
from signoff_connectors import FunctionConnector
from tests.support.billing import ALICE, ALLOW_ALL, BOB, CAROL, events, needing, refund
from tests.support.policies import LOWERING
from tests.support.service import serve
from tests.support.soak import scaled

LOWER, ELSEWHERE = {"invoice": "A", "amount": 200}, {"invoice": "B", "amount": 500}
NOTHING = FunctionConnector("other")
CEILING = """
@reason("Nothing above 300")
forbid (principal, action == Action::"call", resource) when { context.input.amount > 300 };
"""


async def parked(shop, policy=DEFAULT_POLICY + LOWERING, id="c1"):
    shop.policy(policy)
    guard = shop.open()
    return guard, (await guard.call(refund(id=id), ALICE)).approval_id


@pytest.mark.parametrize("call_id", ["c1", None])
async def test_a_lowered_refund_runs_once_and_the_model_is_told(shop, call_id):
    guard, id = await parked(shop, id=call_id)
    waiting = asyncio.create_task(guard.call(refund(id=call_id), ALICE, wait=30))

    new = await guard.approvals.amend(id, args=LOWER, by=BOB, comment="Only the shipping")

    assert (new.state, new.amends, new.changed, new.authors) == (
        "approved",
        id,
        ["amount"],
        ["bob"],
    )
    for outcome in (await waiting, await guard.resume(id), await guard.resume(new.id)):
        assert (outcome.output["refunded"], outcome.amended) == (200, {"amount": 200})
        assert '{"amount": 200}' in outcome.to_text()
    assert shop.refunds == [200]
    _, amendment, ending = await events(guard, call_key=id)
    assert (amendment.detail["action"], amendment.detail["amendedBy"]) == ("amend", new.id)
    assert (amendment.detail["voter"]["subject"], ending.detail["cause"]) == ("bob", "amended")
    logged = await events(guard, call_key=new.id)
    assert {event.detail["amends"] for event in logged} == {id}
    assert (logged[0].payload["args"], logged[-1].approvers) == (LOWER, ["bob"])


@pytest.mark.parametrize(
    "policy",
    [
        DEFAULT_POLICY + LOWERING,
        DEFAULT_POLICY + 'permit (principal in Role::"approver", action, resource);',
    ],
    ids=["lowering", "a permit for any action"],
)
async def test_whoever_changes_the_payee_cannot_release_the_money(local_shop, policy):
    guard, id = await parked(local_shop, policy)

    new = await guard.approvals.amend(id, args=ELSEWHERE, by=BOB)

    assert (new.state, new.votes, new.may_decide) == ("pending", [], True)
    assert "Someone else must approve" in new.why_not_approve
    with pytest.raises(NotAllowed, match="bob amended billing_refund for alice"):
        await guard.approvals.approve(new.id, by=BOB)
    assert (await guard.call(refund(), ALICE)).approval_id == new.id
    with pytest.raises(Conflict, match="No grant"):
        await guard.approvals.approve(new.id, by=CAROL, grant="tool")
    await guard.approvals.approve(new.id, by=CAROL)
    assert (await guard.call(refund(), ALICE)).amended == {"invoice": "B"}


async def test_a_chain_compares_with_the_agents_call_and_keeps_every_author(local_shop):
    guard, id = await parked(local_shop)
    second = await guard.approvals.amend(id, args=ELSEWHERE, by=BOB)
    third = await guard.approvals.amend(second.id, args=ELSEWHERE | {"amount": 9}, by=CAROL)

    assert (third.changed, third.original["amount"]) == (["amount", "invoice"], 500)
    for author in BOB, CAROL:
        with pytest.raises(NotAllowed):
            await guard.approvals.approve(third.id, by=author)
    await guard.approvals.cancel(id, by=ALICE.principal)
    assert (await guard.resume(id)).cause == "cancelled"


async def test_no_old_vote_grant_or_permit_clears_an_amended_call(local_shop):
    guard, id = await parked(local_shop, ALLOW_ALL + needing(2, above=300))
    await guard.approvals.approve(id, by=CAROL, grant="tool")

    new = await guard.approvals.amend(id, args=LOWER, by=BOB)

    assert (new.votes, new.approvals_needed) == ([], 1)
    assert (await guard.resume(id)).status == "pending-approval"


@pytest.mark.parametrize(
    ("args", "told"),
    [
        ({"invoice": "A", "amount": "much"}, "was not amended.*amount"),
        ({"invoice": "A", "amount": 500.0}, "has these arguments already"),
        ({"invoice": "A", "amount": 9000}, "would be blocked"),
        ({"invoice": "A", "amount": 900}, "bob may not decide"),
        ([200], "JSON object"),
    ],
)
async def test_a_refused_amendment_changes_nothing(local_shop, args, told):
    limits = CEILING.replace("300", "5000") + CEILING.replace("300", "600").replace(
        "call", "approve"
    )
    guard, id = await parked(local_shop, DEFAULT_POLICY + limits)
    before = await guard.approvals.get(id), await events(guard)

    with pytest.raises(SignoffError, match=told):
        await guard.approvals.amend(id, args=args, by=BOB)

    assert (await guard.approvals.get(id), await events(guard)) == before


@pytest.mark.parametrize("rival", ["approve", "deny", "amend"])
async def test_a_race_between_replicas_has_one_winner(shop, rival):
    (guard, _), other = await parked(shop), shop.open()
    words = {"args": LOWER | {"amount": 100}} if rival == "amend" else {}
    for number in range(scaled(2, soak=12)):
        id = (await guard.call(refund(id=f"r{number}"), ALICE)).approval_id
        tries = {
            200: guard.approvals.amend(id, args=LOWER, by=BOB),
            {"approve": 500, "deny": None, "amend": 100}[rival]: getattr(other.approvals, rival)(
                id, by=CAROL, **words
            ),
        }
        order = list(tries)[:: 1 if number % 2 else -1]
        results = await asyncio.gather(*map(tries.get, order), return_exceptions=True)

        (loser,) = [each for each in results if isinstance(each, Conflict)]
        winner = order[1 - results.index(loser)]
        assert str(loser).startswith("bob " if winner == 200 else "carol ")
        shop.refunds.clear()
        await asyncio.gather(guard.resume(id), other.resume(id))
        assert shop.refunds == ([winner] if winner else [])


async def test_an_amendment_made_without_the_tool_is_prepared_where_it_runs(local_shop):
    paid, payments = [], FunctionConnector("pay")

    @payments.tool(risk="destructive")
    def out(amount: int, on: date) -> None:
        paid.append((amount, on))

    host, desk = local_shop.open(payments), local_shop.open(NOTHING)

    async def amended(**changes):
        args = {"amount": 500, "on": "2027-01-05"}
        call = ToolCall(id=str(changes), tool="pay_out", args=args)
        id = (await host.call(call, ALICE)).approval_id
        new = await desk.approvals.amend(id, args=args | changes, by=BOB)
        await desk.approvals.approve(new.id, by=CAROL)
        return await host.call(call, ALICE)

    assert (await amended(amount=200)).status == "ok"
    assert "The tool refused the change" in (await amended(on="soon")).reason
    reworked = await amended(on="2027-02-01T00:00:00")
    assert (reworked.status, "something else" in reworked.reason) == ("pending-approval", True)
    assert (await desk.approvals.get(reworked.approval_id)).args["on"] == "2027-02-01"
    assert paid == [(200, date(2027, 1, 5))]


async def test_an_amended_command_is_graded_by_its_own_text(local_shop):
    bash = ToolDescriptor(name="host_bash", arguments={"command": "shell"})
    host, desk = local_shop.open(NOTHING), local_shop.open(NOTHING)
    call = ToolCall(id="c", tool=bash.name, args={"command": "rm -rf /srv/data"})
    id = (await host.begin(call, ALICE, bash)).approval_id

    new = await desk.approvals.amend(id, args={"command": "ls /srv/data"}, by=BOB)
    await desk.approvals.approve(new.id, by=CAROL)

    assert (new.risk, (await host.begin(call, ALICE, bash)).args) == ("read", new.args)


def test_a_protected_function_runs_amended_and_its_caller_cannot_miss_that(local_shop):
    local_shop.policy(DEFAULT_POLICY + LOWERING)
    paid = []
    with BlockingGuard(local_shop.folder) as guard, guard.context(ALICE, "c1"):

        @guard.protect(risk="destructive")
        def pay(invoice: str, amount: int) -> str:
            paid.append(amount)
            return "sent"

        with pytest.raises(ApprovalPending) as pending:
            pay("A", 500)
        guard.approvals.amend(pending.value.approval_id, args=LOWER, by=BOB)
        for _ in range(2):
            with pytest.raises(CallAmended, match=r'(?s)"amount": 200.*sent'):
                pay("A", 500)
    assert paid == [200]


async def test_the_service_and_the_terminal_amend(local_shop, cli, monkeypatch):
    local_shop.policy(DEFAULT_POLICY + LOWERING)
    own = ToolDescriptor(name="host_pay")
    with (
        serve(local_shop.open()) as service,
        Client(service.url, service.token("alice", "caller")) as agent,
        Client(service.url, service.token("bob", "approver")) as bob,
    ):
        id = (await agent.call(refund(), ALICE)).approval_id
        await bob.approvals.amend(id, args=LOWER)
        assert (await agent.resume(id, wait=30)).amended == {"amount": 200}

        # A caller that has not promised to run a claim's arguments may run its own.
        body = {"id": "c2", "tool": own.name, "args": ELSEWHERE, "descriptor": own.to_json()}
        http = service.api("alice", "caller")
        id = http.post("/v1/claims", json=body).json()["approvalId"]
        lower = '{"invoice": "B", "amount": 7}'
        said = await asyncio.to_thread(cli, "approvals", "amend", id, "--args", lower)
        assert "is approved" in said.out
        denial = http.post("/v1/claims", json=body).json()
        assert (denial["cause"], '{"amount": 7}' in denial["reason"]) == ("amended", True)
    assert local_shop.refunds == [200]


async def test_a_vote_on_a_call_that_policy_now_blocks_is_refused_and_ends_it(local_shop):
    guard, id = await parked(local_shop)
    local_shop.policy(DEFAULT_POLICY + CEILING)

    assert "Nothing above 300" in (await guard.approvals.get(id, by=BOB)).why_not_approve
    (result,) = await guard.approvals.approve_many([id], by=BOB)

    assert "Policy now blocks billing_refund for alice" in result.error
    assert (await anext(guard.approvals.decided())).state == "blocked"
    assert (await guard.resume(id)).reason == "Nothing above 300"


async def test_a_refusal_names_the_colleague_and_the_call(local_shop):
    guard, id = await parked(local_shop)
    await guard.approvals.deny(id, by=Principal(subject="7f3a", display="Dana", roles=["approver"]))

    with pytest.raises(Conflict, match=r"^Dana has already denied billing_refund for alice\.$"):
        await guard.approvals.approve(id, by=BOB)


async def test_a_preview_says_what_amending_would_do_and_stores_nothing(shop):
    guard, id = await parked(shop)
    before = await guard.approvals.pending(), await events(guard)

    lower = await guard.approvals.preview_amendment(id, args=LOWER, by=BOB)
    moved = await guard.approvals.preview_amendment(id, args=ELSEWHERE, by=BOB)

    assert (lower.state, moved.state, moved.changed) == ("approved", "pending", ["invoice"])
    assert (await guard.approvals.pending(), await events(guard)) == before
