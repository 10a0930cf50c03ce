import asyncio
import json
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE

from tests.onchain.agent import Agent
from tests.onchain.devnet import FRIEND, KEY
from tests.onchain.relay import SEND
from tests.support.billing import BOB
from tests.support.standin import HANG


@asynccontextmanager
async def worker(shop, approvals):
    script, ids = Path(__file__).with_name("worker.py"), [each.id for each in approvals]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", script, shop.folder, *ids, stdin=PIPE, stdout=PIPE
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def start(*workers):
    for each in workers:
        assert await each.stdout.readline() == b"ready\n"
    for each in workers:
        each.stdin.write(b"\n")


def open_agent(shop, onchain, monkeypatch, **settings):
    monkeypatch.setenv("WALLET_KEY", KEY)
    onchain = onchain | {"privateKey": "${WALLET_KEY}"}
    shop.settings(plugins=["goat:erc20"], onchain=onchain, database=shop.database, **settings)
    return Agent(shop.open())


async def approved_transfer(agent, amount):
    approval = await agent.park("erc20_transfer", tokenAddress="DAI", to=FRIEND, amount=str(amount))
    await agent.guard.approvals.approve(approval.id, by=BOB)
    return approval


async def test_twenty_concurrent_transfers_from_two_processes_all_land_once(
    shop, devnet, monkeypatch
):
    agent = open_agent(shop, devnet.settings(), monkeypatch)
    approvals = [await approved_transfer(agent, 10**place) for place in range(20)]

    async with worker(shop, approvals[::2]) as first, worker(shop, approvals[1::2]) as second:
        await start(first, second)
        printed = await first.stdout.read() + await second.stdout.read()

    outcomes = [json.loads(line) for line in printed.splitlines()]
    assert [outcome["status"] for outcome in outcomes] == ["ok"] * 20
    assert len({outcome["output"]["txHash"] for outcome in outcomes}) == devnet.sent() == 20
    # Each transfer has a digit of its own.
    assert str(devnet.balance(devnet.dai, FRIEND)) == "1" * 20


async def test_a_process_killed_before_its_broadcast_stalls_nobody_and_its_call_settles(
    local_shop, devnet, relay, monkeypatch
):
    onchain = devnet.settings() | {"rpcUrl": relay.rpc_url}
    agent = open_agent(local_shop, onchain, monkeypatch, lease="2s")
    orphan = await approved_transfer(agent, 1)
    relay.once(SEND, lambda *_: HANG)
    async with worker(local_shop, [orphan]) as doomed:
        await start(doomed)
        while SEND in relay.faults:
            await asyncio.sleep(0.02)
    assert devnet.sent() == 0

    later = await agent.run("erc20_transfer", tokenAddress="DAI", to=FRIEND, amount="10")

    assert later.status == "ok"
    assert (await agent.settled(orphan)).status == "ok"
    assert (devnet.sent(), devnet.balance(devnet.dai, FRIEND)) == (2, 11)
    assert len(relay.broadcasts()) == 2
