"""Nodes that stumble, prune their state or withhold a method."""

import pytest

from signoff.state import records
from tests.onchain.devnet import FRIEND, ONE, STRANGER
from tests.onchain.relay import SEND, rpc_error
from tests.onchain.test_sending import PAYMENT, SENDER, in_doubt, paid
from tests.support.standin import Reply

FOLLOWING = "signoff_connectors.onchain.following"


async def test_a_passing_error_that_names_the_method_does_not_skip_the_simulation(agent, relay):
    for words in (
        "eth_simulateV1: header not found",
        "all upstreams failed for method eth_simulateV1: unknown block",
        "method eth_simulateV1 is temporarily not available",
        "unknown error while calling the method",
    ):
        relay.once("eth_simulateV1", lambda *_, words=words: rpc_error(words))
        assert (await agent.park("erc20_transfer", **PAYMENT)).facts["simulated"], words


@pytest.mark.parametrize("nothing", ["0x", None])
async def test_an_empty_answer_does_not_give_a_token_no_decimals(hire, relay, devnet, nothing):
    contracts = {"dai": {"address": devnet.dai.address, "abi": devnet.dai.abi}}
    agent = hire("contract", contracts=contracts, rpcUrl=relay.rpc_url)
    args = {"to": FRIEND, "amount": str(250 * ONE)}

    relay.faults["eth_call"] = lambda _, forward: forward() | {"result": nothing}
    assert (await agent.error("contract_dai_transfer", **args)).code == "wrong-contract"

    relay.once("eth_call", relay.faults["eth_call"])
    assert (await agent.park("contract_dai_transfer", **args)).facts["amount"] == 250


@pytest.mark.parametrize(
    ("reply", "is_watched"),
    [
        (rpc_error("header not found"), True),
        (Reply(502, b"<html></html>"), True),
        (rpc_error("invalid argument 0: hex string without 0x prefix", -32602), False),
        (rpc_error("finalized block not found"), False),
    ],
    ids=["passing", "gateway", "no-such-tag", "never-final"],
)
async def test_only_a_node_without_finality_ends_the_watch_by_the_clock(
    agent, relay, monkeypatch, reply, is_watched
):
    approval = await agent.park("erc20_transfer", **PAYMENT)
    await agent.approve(approval)
    monkeypatch.setattr(f"{FOLLOWING}.REORGANISATION_SECONDS", 0)
    relay.faults["eth_getBlockByNumber"] = lambda params, forward: (
        reply if params[0] == "finalized" else forward()
    )

    await agent.watch()

    assert (approval.id in await agent.guard.internals.store.read(records.watched)) == is_watched


async def test_one_passing_error_does_not_cancel_a_payment_that_is_sent_again(
    agent, relay, devnet, monkeypatch
):
    approval = await agent.park("erc20_transfer", **PAYMENT)
    await agent.approve(approval)
    monkeypatch.setattr(f"{SENDER}.REFUSED_PATIENCE_SECONDS", 0)
    devnet.rpc("anvil_reorg", 1, [])
    relay.once(SEND, lambda *_: rpc_error("header not found"))

    assert ((await agent.settled(approval)).status, paid(devnet)) == ("ok", 7)


async def test_a_speed_up_from_outside_is_found_on_a_node_that_prunes_old_state(
    hasty, relay, devnet
):
    devnet.rpc("evm_setAutomine", False)
    approval = await in_doubt(hasty)
    (slow,) = devnet.pool()
    devnet.rpc("anvil_dropAllTransactions")
    devnet.rpc("anvil_mine", 40)
    faster = devnet.outbid(slow)
    devnet.rpc("anvil_mine", 3)
    oldest = devnet.w3.eth.block_number - 8

    def pruned(params, forward):
        is_gone = params[1].startswith("0x") and int(params[1], 16) < oldest
        return rpc_error("missing trie node") if is_gone else forward()

    relay.faults["eth_getTransactionCount"] = pruned
    outcome = await hasty.guard.resume(approval.id)

    assert (outcome.status, paid(devnet)) == ("ok", 7)
    assert outcome.output["txHash"] == faster


async def test_a_trace_that_is_withheld_holds_a_mined_call_up_only_briefly_and_is_asked_for_again(
    hire, relay, devnet, monkeypatch
):
    vault = devnet.deploy("Vault")
    devnet.run(vault, "setPayee", FRIEND)
    contracts = {"vault": {"address": vault.address, "abi": vault.abi, "functions": ["pay"]}}
    agent = hire("contract", contracts=contracts, rpcUrl=relay.rpc_url, receiptTimeout="0.01s")
    relay.faults["debug_traceTransaction"] = lambda *_: Reply(403, b"Forbidden")
    relay.once(SEND, lambda _, forward: devnet.run(vault, "setPayee", STRANGER) and forward())
    approval = await agent.park("contract_vault_pay", payableValue=str(ONE))
    assert (await agent.approve(approval)).is_unknown

    monkeypatch.setattr(f"{FOLLOWING}.TRACE_PATIENCE_SECONDS", 0, raising=False)
    assert (await agent.settled(approval)).status == "ok"

    relay.faults.clear()
    assert (await agent.guard.resume(approval.id)).error.code == "unexpected-effect"
