import time

import pytest

from signoff_connectors.onchain import onchain_connector
from tests.onchain.agent import Agent
from tests.onchain.devnet import CHAIN_ID, FRIEND, STRANGER, anvil

PRICE = "chainlink_get_price"


@pytest.fixture
def feed(devnet):
    return devnet.deploy("MockV3Aggregator", 8, 3141_59265358)


def addresses(feed, **more):
    return {
        str(CHAIN_ID): {"feeds": {"ETH/USD": {"address": feed.address, "maxAge": "1h"}}, **more}
    }


async def test_a_price_is_scaled_by_its_feeds_own_decimals(hire, feed):
    agent = hire("chainlink", addresses=addresses(feed))

    assert (await agent.read(PRICE, pair="eth / usd"))["price"] == "3141.59265358"
    assert [each["pair"] for each in await agent.read("chainlink_list_feeds")] == ["ETH/USD"]
    assert "There are: ETH/USD" in (await agent.error(PRICE, pair="BTC/USD")).message


@pytest.mark.parametrize(
    ("answer", "age", "code"),
    [(0, 0, "invalid-price"), (-5, 0, "invalid-price"), (1, 3700, "stale-price"), (1, 3000, None)],
)
async def test_a_stale_or_non_positive_answer_is_refused(hire, devnet, feed, answer, age, code):
    updated = int(time.time()) - age
    devnet.run(feed, "updateRoundData", 2, answer, updated, updated)
    outcome = await hire("chainlink", addresses=addresses(feed)).call(PRICE, pair="ETH/USD")
    assert (outcome.error and outcome.error.code) == code


async def test_a_rollups_prices_wait_for_its_sequencer(hire, devnet, feed):
    sequencer = devnet.deploy("MockV3Aggregator", 0, 0)
    agent = hire("chainlink", addresses=addresses(feed, sequencerFeed=sequencer.address))
    for down, age, status in (1, 9000, "error"), (0, 60, "error"), (0, 9000, "ok"):
        since = int(time.time()) - age
        devnet.run(sequencer, "updateRoundData", 2, down, since, since)
        assert (await agent.call(PRICE, pair="ETH/USD")).status == status


async def test_a_name_on_another_chain_needs_a_record_for_that_chain(local_shop, devnet, relay):
    relay.faults["eth_chainId"] = lambda _, forward: forward() | {"result": "0x1"}
    tool, name = "ens_get_address_from_ens", {"ensName": "alice.eth"}
    with anvil("--chain-id", "8453") as base:
        settings = {"rpcUrl": base.url, "chainId": 8453}
        alone = Agent(local_shop.open(onchain_connector("ens", settings)))
        assert "set onchain.ensRpcUrl" in (await alone.error(tool, **name)).message

        settings["ensRpcUrl"] = relay.rpc_url
        agent = Agent(local_shop.open(onchain_connector("ens", settings)))
        assert (await agent.error(tool, **name)).message == "alice.eth has no address on chain 8453"

        record = (devnet.alice_node, 0x80000000 | 8453, bytes.fromhex(STRANGER[2:]))
        devnet.run(devnet.resolver, "setAddr(bytes32,uint256,bytes)", *record)
        assert (await agent.read(tool, **name))["address"] == STRANGER


async def test_names_resolve_as_they_do_in_web3(hire, devnet):
    found = await hire("ens").read("ens_get_address_from_ens", ensName="ALICE.eth")
    assert found["address"] == devnet.w3.ens.address("ALICE.eth") == FRIEND
