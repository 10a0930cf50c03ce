import re
from decimal import Decimal

import pytest

from signoff.policy import DEFAULT_POLICY
from tests.onchain.devnet import FRIEND, ONE, WALLET
from tests.onchain.relay import SEND, rpc_error
from tests.support.standin import Reply

SWAP, QUOTE = "uniswap_uniswap_swap_tokens", "uniswap_uniswap_get_quote"
ORDER = {"tokenIn": "DAI", "tokenOut": "WETH", "amount": str(1000 * ONE)}
START = 10_000 * ONE


@pytest.fixture
def agent(hire, relay):
    return hire("uniswap", rpcUrl=relay.rpc_url)


def previewed(approval):
    changes = re.findall(r"this wallet: ([-+][0-9.]+) (\w+)", approval.preview)
    return {symbol: int(Decimal(amount).scaleb(18)) for amount, symbol in changes}


def changes(devnet):
    tokens = {"DAI": devnet.dai, "WETH": devnet.weth, "UNI": devnet.uni}
    moved = {symbol: devnet.balance(token) - START for symbol, token in tokens.items()}
    return {symbol: change for symbol, change in moved.items() if change}


@pytest.mark.parametrize("kind", ["EXACT_INPUT", "EXACT_OUTPUT"])
@pytest.mark.parametrize("wanted", ["WETH", "UNI"])
async def test_a_swap_parks_and_moves_what_its_preview_and_its_quote_say(
    agent, devnet, kind, wanted
):
    order = ORDER | {"type": kind, "tokenOut": wanted}
    quote = await agent.read(QUOTE, **order)
    approval = await agent.park(SWAP, **order)
    assert devnet.sent() == 0

    assert (await agent.approve(approval)).status == "ok"

    paid, received = (int(quote[side]["baseUnits"]) for side in ("amountIn", "amountOut"))
    assert changes(devnet) == previewed(approval) == {"DAI": -paid, wanted: received}
    assert (paid if kind == "EXACT_INPUT" else received) == 1000 * ONE
    unused = int(quote["maximumIn"]["baseUnits"]) - paid
    assert devnet.allowance(devnet.dai, devnet.router.address) == unused


async def test_the_best_pool_depends_on_the_amount(agent):
    assert (await agent.read(QUOTE, **ORDER))["poolFees"] == [3000]
    assert (await agent.read(QUOTE, **ORDER | {"amount": str(ONE // 100)}))["poolFees"] == [500]


async def test_the_approver_and_policy_see_the_minimum(local_shop, hire, devnet):
    rule = """forbid (principal, action == Action::"call", resource in Toolkit::"uniswap")
              when { resource.risk != "read" && context.facts.slippageBps > 100 };"""
    local_shop.policy(DEFAULT_POLICY + rule)
    agent = hire("uniswap")

    approval = await agent.park(SWAP, **ORDER)

    assert re.match(
        r"Swap 1000 DAI for at least 991\.0269\d* WETH through Uniswap v3", approval.preview
    )
    assert f"let Uniswap v3, {devnet.router.address} take up to 1000 DAI" in approval.preview
    assert "Valid until" in approval.preview
    facts = approval.facts
    assert (facts["amount"], facts["minimumOut"]) == (1000, 991.0269)
    assert (facts["recipient"], facts["tokenOut"]) == (WALLET.lower(), devnet.weth.address.lower())
    assert (await agent.call(SWAP, **ORDER, slippageBps=101)).status == "blocked"


@pytest.mark.parametrize("kind", ["EXACT_INPUT", "EXACT_OUTPUT"])
async def test_a_price_that_moved_past_the_approved_limit_signs_nothing(agent, devnet, kind):
    approval = await agent.park(SWAP, **ORDER, type=kind)
    devnet.move_the_price()

    error = (await agent.approve(approval)).error
    assert (error.code, error.message.endswith("Nothing was sent.")) == ("reverted", True)
    assert (changes(devnet), devnet.sent()) == ({}, 0)


async def test_a_price_that_moved_within_the_approved_slippage_swaps(agent, devnet):
    approval = await agent.park(SWAP, **ORDER, slippageBps=2000)
    devnet.move_the_price()

    assert (await agent.approve(approval)).status == "ok"
    assert 0.8 < changes(devnet)["WETH"] / previewed(approval)["WETH"] < 0.95


@pytest.mark.parametrize("delay", ["price", "time"])
async def test_the_router_itself_holds_a_signed_swap_to_its_terms(agent, relay, devnet, delay):
    def meanwhile(_, forward):
        if delay == "price":
            devnet.move_the_price()
        else:
            devnet.rpc("evm_increaseTime", 7200)
        return forward()

    devnet.run(devnet.dai, "approve", devnet.router.address, 1000 * ONE, sender=WALLET)
    relay.once(SEND, meanwhile)

    assert "was mined and reverted" in (await agent.run(SWAP, **ORDER)).error.message
    assert changes(devnet) == {}


async def test_a_swap_approved_after_its_deadline_signs_nothing(agent, devnet):
    approval = await agent.park(SWAP, **ORDER)
    devnet.rpc("evm_increaseTime", 7200)
    devnet.rpc("evm_mine")

    assert (await agent.approve(approval)).error.code == "expired"
    assert devnet.sent() == 0


async def test_a_node_that_cannot_simulate_says_so_and_still_swaps(agent, relay, devnet):
    simulated = await agent.park(SWAP, **ORDER)
    relay.lack("eth_simulateV1")
    assert (await agent.approve(simulated)).error.code == "unavailable"

    approval = await agent.park(SWAP, **ORDER)

    assert "NOT SIMULATED" in approval.preview
    assert approval.facts["simulated"] is False
    assert (await agent.approve(approval)).status == "ok"
    assert changes(devnet) == previewed(simulated)


async def test_a_provider_that_forbids_simulating_is_one_that_cannot(agent, relay):
    forbidden = Reply(403, rpc_error("rpc method is not whitelisted", -32601))
    relay.faults["eth_simulateV1"] = lambda *_: forbidden

    assert "NOT SIMULATED" in (await agent.park(SWAP, **ORDER)).preview


async def test_check_approval_asks_first_and_allows_only_the_amount(agent, devnet):
    tool, args = "uniswap_uniswap_check_approval", {"token": "DAI", "amount": "500"}
    assert (await agent.error(tool, **args, walletAddress=FRIEND)).code == "wrong-wallet"

    for _ in range(2):
        assert (await agent.run(tool, **args, walletAddress=WALLET)).output["status"] == "approved"
        assert (devnet.allowance(devnet.dai, devnet.router.address), devnet.sent()) == (500, 1)


async def test_swaps_that_make_no_sense_are_refused(agent):
    cases = [
        ({"amount": "0"}, "invalid-amount"),
        ({"tokenOut": "DAI"}, "invalid-arguments"),
        ({"tokenOut": "USDT"}, "no-route"),
        ({"tokenOutChainId": 8453}, "wrong-chain"),
        ({"amount": str(START + 1)}, "insufficient-funds"),
        ({"amount": str(10**50)}, "no-route"),
    ]
    for change, code in cases:
        assert (await agent.error(SWAP, **ORDER | change)).code == code
