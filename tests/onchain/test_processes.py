import asyncio

from tests.onchain.agent import Agent
from tests.onchain.devnet import FRIEND, KEY
from tests.onchain.relay import SEND
from tests.onchain.worker import forked, resume_until_killed, resume_when_told
from tests.support.billing import BOB
from tests.support.soak import scaled
from tests.support.standin import HANG

TRANSFERS = scaled(6, soak=20)


def worker(work, shop, approvals):
    return forked(work, shop.folder, [each.id for each in approvals], {"WALLET_KEY": KEY})


def open_agent(shop, onchain, monkeypatch, **settings):
    monkeypatch.setenv("WALLET_KEY", KEY)
    onchain = onchain | {"privateKey": "${WALLET_KEY}"}
    shop.settings(plugins=["goat:erc20"], onchain=onchain, database=shop.database, **settings)
    return Agent(shop.open())


async def approved_transfer(agent, amount):
    approval = await agent.park("erc20_transfer", tokenAddress="DAI", to=FRIEND, amount=str(amount))
    await agent.guard.approvals.approve(approval.id, by=BOB)
    return approval


async def test_concurrent_transfers_from_two_processes_all_land_once(shop, devnet, monkeypatch):
    agent = open_agent(shop, devnet.settings(), monkeypatch)
    approvals = [await approved_transfer(agent, 10**place) for place in range(TRANSFERS)]

    with (
        worker(resume_when_told, shop, approvals[::2]) as (_, first),
        worker(resume_when_told, shop, approvals[1::2]) as (_, second),
    ):
        assert first.recv() == second.recv() == "ready"
        first.send("go")
        second.send("go")
        outcomes = first.recv() + second.recv()

    assert [outcome.status for outcome in outcomes] == ["ok"] * TRANSFERS
    assert len({outcome.output["txHash"] for outcome in outcomes}) == devnet.sent() == TRANSFERS
    # Each transfer has a digit of its own.
    assert str(devnet.balance(devnet.dai, FRIEND)) == "1" * TRANSFERS


async def test_a_process_killed_before_its_broadcast_stalls_nobody_and_its_call_settles(
    local_shop, devnet, relay, monkeypatch
):
    onchain = devnet.settings() | {"rpcUrl": relay.rpc_url}
    agent = open_agent(local_shop, onchain, monkeypatch, lease="2s")
    orphan = await approved_transfer(agent, 1)
    relay.once(SEND, lambda *_: HANG)
    with worker(resume_until_killed, local_shop, [orphan]):
        while SEND in relay.faults:
            await asyncio.sleep(0.02)
    assert devnet.sent() == 0

    later = await agent.run("erc20_transfer", tokenAddress="DAI", to=FRIEND, amount="10")

    assert later.status == "ok"
    assert (await agent.settled(orphan)).status == "ok"
    assert (devnet.sent(), devnet.balance(devnet.dai, FRIEND)) == (2, 11)
    assert len(relay.broadcasts()) == 2
