"""The log and the chain agree, whatever happens to a transaction once it is signed."""

import pytest

from signoff.policy import DEFAULT_POLICY
from tests.followers.receivers import CHAT, PATH, Receiver, catch_up
from tests.onchain.devnet import FRIEND, ONE, STRANGER, WALLET
from tests.onchain.relay import SEND, rpc_error
from tests.onchain.test_sending import PAYMENT, in_doubt, paid
from tests.support import needs
from tests.support.billing import ADMIN, BOB, events

NO_SEVENS = """
forbid (principal, action == Action::"call", resource) when { context.input.amount == "7" };
"""


@pytest.fixture
def notices(local_shop, monkeypatch):
    """Delivers what is due, and returns the titles of all notices so far."""
    needs.module("apprise")
    local_shop.settings(notify={"notices": {"team": CHAT | {"about": "unknown-outcomes"}}})
    with Receiver() as chat:
        monkeypatch.setenv("CHAT_URL", chat.url.replace("http", "json") + PATH)

        async def titles(agent):
            await catch_up(agent.guard)
            return [body["title"].partition(":")[0] for body in chat.bodies]

        yield titles


async def refused_for_now(agent, relay):
    relay.faults[SEND] = lambda *_: rpc_error("txpool is full")
    return await in_doubt(agent)


def recover(relay):
    relay.faults.clear()
    relay.reset()


async def test_nothing_is_broadcast_under_a_freeze(hasty, relay, devnet):
    approval = await refused_for_now(hasty, relay)
    await hasty.guard.freezes.freeze(by=ADMIN)
    recover(relay)

    assert (await hasty.guard.resume(approval.id)).is_unknown
    assert relay.broadcasts() == []

    await hasty.guard.freezes.unfreeze(by=ADMIN)
    assert (await hasty.settled(approval)).status == "ok"
    assert (paid(devnet), devnet.sent()) == (7, 1)


async def test_another_agents_call_does_not_send_a_frozen_one_along(hasty, relay, devnet):
    other = hasty.named("other")
    frozen = await refused_for_now(hasty.named("suspect"), relay)
    await hasty.guard.freezes.freeze(by=ADMIN, agent="suspect")
    recover(relay)

    behind = await other.run("erc20_transfer", **PAYMENT | {"amount": "10"})

    assert "holding back an earlier transaction" in behind.error.message
    assert (await hasty.guard.resume(frozen.id)).is_unknown
    assert relay.broadcasts() == []


async def test_what_policy_now_blocks_is_never_sent_and_its_cancellation_is_logged(
    hasty, relay, devnet, local_shop, hire
):
    blocked = await refused_for_now(hasty, relay)
    await hasty.guard.aclose()
    local_shop.policy(DEFAULT_POLICY + NO_SEVENS)
    agent = hire("erc20", rpcUrl=relay.rpc_url)
    recover(relay)
    assert (await agent.guard.resume(blocked.id)).is_unknown
    assert relay.broadcasts() == []

    later = await agent.park("erc20_transfer", **PAYMENT | {"amount": "10"})
    assert (await agent.approve(later)).status == "ok"

    assert (await agent.settled(blocked)).error.code == "not-mined"
    assert paid(devnet) == 10
    first, cancel, second = sends = await events(agent.guard, kind="send")
    assert [(each.call_key, each.detail["action"], each.detail["nonce"]) for each in sends] == [
        (blocked.id, "transaction", 0),
        (blocked.id, "cancel", 0),
        (later.id, "transaction", 1),
    ]
    assert (cancel.detail["replaces"], cancel.detail["sentBy"]) == (
        first.detail["txHash"],
        later.id,
    )
    assert [cancel.detail["txHash"], second.detail["txHash"]] == devnet.hashes_of(
        relay.broadcasts()
    )
    settled = (await agent.last_event("settlement")).detail
    assert int(settled["fee"]) == devnet.fee(settled["replacedBy"])


async def test_a_transfer_sped_up_from_outside_succeeded_with_the_new_hash(hasty, devnet):
    devnet.rpc("evm_setAutomine", False)
    approval = await in_doubt(hasty)
    faster = devnet.outbid(*devnet.pool())
    devnet.rpc("evm_mine")

    outcome = await hasty.settled(approval)

    assert (outcome.status, outcome.output["txHash"], paid(devnet)) == ("ok", faster, 7)
    assert (await hasty.last_event("settlement")).detail["txHash"] == faster


async def test_the_chain_overrules_a_person_and_someone_is_told(notices, hasty, devnet):
    devnet.rpc("evm_setAutomine", False)
    approval = await in_doubt(hasty)
    await hasty.guard.approvals.settle(approval.id, by=BOB, ran=False)
    assert (await hasty.guard.resume(approval.id)).error.code == "not-executed"
    devnet.rpc("evm_mine")

    settlement = (await hasty.watch())[-1]

    assert (settlement.outcome, settlement.detail["overrules"]) == ("ok", "person")
    assert (await hasty.guard.resume(approval.id)).output["tokenChanges"][0]["baseUnits"] == "-7"
    assert await notices(hasty) == ["Outcome corrected"]


@pytest.mark.parametrize(
    ("tool", "change", "told"),
    [
        ("buy", ("setPrice", 9000 * ONE), f"{WALLET} by -9000 DAI, not -100 DAI"),
        ("buy", ("setPayee", STRANGER), f"{FRIEND} by 0 DAI"),
        ("pay", ("setPayee", STRANGER), f"{FRIEND} by 0 ETH"),
    ],
    ids=["price", "payee", "payee-of-coin"],
)
async def test_what_was_mined_is_held_against_the_preview(
    notices, hire, relay, devnet, tool, change, told
):
    vault = devnet.deploy("Vault")
    devnet.run(vault, "setPayee", FRIEND)
    devnet.run(vault, "setPrice", 100 * ONE)
    devnet.run(devnet.dai, "approve", vault.address, 2**256 - 1, sender=WALLET)
    contracts = {"vault": {"address": vault.address, "abi": vault.abi, "functions": [tool]}}
    agent = hire("contract", contracts=contracts, rpcUrl=relay.rpc_url)
    relay.once(SEND, lambda _, forward: devnet.run(vault, *change) and forward())
    args = {"token": devnet.dai.address} if tool == "buy" else {"payableValue": str(ONE)}

    error = (await agent.run(f"contract_vault_{tool}", **args)).error

    assert (error.code, told in error.message) == ("unexpected-effect", True), error
    assert await notices(agent) == ["Unexpected effect"]


async def test_a_payment_that_is_reorganised_away_is_sent_again_and_watched_until_final(
    agent, relay, devnet
):
    approval = await agent.park("erc20_transfer", **PAYMENT)
    first = (await agent.approve(approval)).output
    devnet.rpc("anvil_reorg", 1, [])
    assert paid(devnet) == 0

    await agent.watch()

    again = (await agent.settled(approval)).output
    assert (again["txHash"], again["blockNumber"]) == (first["txHash"], first["blockNumber"] + 1)
    assert (paid(devnet), len(await events(agent.guard, kind="send"))) == (7, 2)
    devnet.finalize()
    await agent.guard.resume(approval.id)
    relay.reset()
    await agent.watch()
    assert ((await agent.guard.resume(approval.id)).output, relay.requests) == (again, [])


async def test_a_reorganised_payment_that_cannot_be_sent_again_is_flagged(notices, agent, devnet):
    approval = await agent.park("erc20_transfer", **PAYMENT)
    await agent.approve(approval)
    await agent.guard.freezes.freeze(by=ADMIN)
    devnet.rpc("anvil_reorg", 1, [])

    (doubt,) = await agent.watch()

    assert (doubt.is_unknown, doubt.detail["overrules"]) == (True, "connector")
    assert (await agent.guard.approvals.get(approval.id)).state == "unknown"
    assert (await notices(agent), paid(devnet)) == (["Outcome unknown"], 0)


async def test_a_call_that_was_reported_as_failed_is_not_sent_after_a_reorganisation(
    hasty, relay, devnet
):
    approval = await refused_for_now(hasty, relay)
    devnet.run(devnet.dai, "transfer", STRANGER, 1, sender=WALLET)
    assert (await hasty.settled(approval)).error.code == "not-mined"
    devnet.rpc("anvil_reorg", 1, [])
    recover(relay)

    assert (await hasty.guard.resume(approval.id)).error.code == "not-mined"
    repeat = await hasty.park("erc20_transfer", **PAYMENT)
    await hasty.approve(repeat)

    assert ((await hasty.settled(repeat)).status, paid(devnet)) == ("ok", 7)


@pytest.mark.parametrize("method", ["eth_call", "eth_simulateV1"])
async def test_a_passing_error_is_never_taken_for_a_missing_feature(hire, relay, devnet, method):
    contracts = {"dai": {"address": devnet.dai.address, "abi": devnet.dai.abi}}
    agent = hire("contract", contracts=contracts, rpcUrl=relay.rpc_url)
    args = {"to": FRIEND, "amount": str(250 * ONE)}

    relay.faults[method] = lambda *_: rpc_error("header not found")
    assert (await agent.error("contract_dai_transfer", **args)).code == "node-refused"

    relay.once(method, lambda *_: rpc_error("header not found"))
    facts = (await agent.park("contract_dai_transfer", **args)).facts
    assert (facts["amount"], facts["symbol"], facts["simulated"]) == (250, "DAI", True)


@pytest.mark.parametrize(
    "words",
    ["Unsupported method: eth_simulateV1", "eth_simulateV1 is not available on the Free tier"],
)
async def test_a_provider_may_say_in_its_own_words_that_it_cannot_simulate(agent, relay, words):
    relay.faults["eth_simulateV1"] = lambda *_: rpc_error(words, -32600)
    assert "NOT SIMULATED" in (await agent.park("erc20_transfer", **PAYMENT)).preview
