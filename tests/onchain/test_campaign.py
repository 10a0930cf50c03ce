"""Seeded transfers under every mishap at once. In the end the log must say what the chain says.

Each transfer pays an address of its own, whose balance tells whether it happened, and how often.
"""

import asyncio
import random
import signal
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import pytest

from signoff.state import records
from signoff_connectors.errors import Conflict
from tests.onchain.agent import Agent
from tests.onchain.devnet import KEY, ONE, WALLET, web3
from tests.onchain.relay import SEND, Relay, rpc_error
from tests.onchain.worker import forked, resume_until_killed
from tests.support.billing import ADMIN, BOB, events
from tests.support.soak import scaled
from tests.support.standin import DROP

MISHAPS = (
    *("transfer", "transfer", "double_spend", "kill", "mine", "mine", "look", "look", "drop"),
    *("reorganise", "speed_up_outside", "cancel_outside", "replace", "settle", "freeze"),
)


class FlakyRelay(Relay):
    """Fails a share of all requests, before or after passing them on."""

    def __init__(self, devnet, seed):
        super().__init__(devnet)
        self.share, self._random = 0.04, random.Random(seed)

    def answer(self, request):
        share = self.share * (6 if request.json["method"] == SEND else 1)
        if self._random.random() >= share:
            return super().answer(request)
        if self._random.random() < 0.5:
            super().answer(request)
        return self._random.choice([DROP, rpc_error("header not found")])


class Campaign:
    def __init__(self, agent, devnet, folder, seed):
        self.agent, self.guard, self.devnet, self.folder = agent, agent.guard, devnet, folder
        self.random = random.Random(seed)
        self.payees, self.replacements, self.outside = {}, [], set()
        self.floor = devnet.w3.eth.block_number

    async def approved(self, tool, **args):
        """None if the call failed before anyone was asked."""
        if id := (await self.agent.call(tool, **args)).approval_id:
            await self.guard.approvals.approve(id, by=BOB)
        return id

    async def approved_transfer(self):
        payee = web3.Web3.to_checksum_address(self.random.randbytes(20))
        id = await self.approved("erc20_transfer", tokenAddress="DAI", to=payee, amount=str(ONE))
        if id:
            self.payees[id] = payee
        return id

    async def transfer(self):
        if id := await self.approved_transfer():
            await self.guard.resume(id)

    async def kill(self):
        """Another process runs a transfer, and dies just before or after one of its requests."""
        while not (id := await self.approved_transfer()):
            await self.mine()  # anvil suggests the last block's tips, which may be past `maxFee`.
        method = self.random.choice(["eth_simulateV1", "eth_getTransactionCount", SEND, SEND])
        passes_on = self.random.random() < 0.5

        def kill(_, forward):
            if passes_on:
                forward()
            process.kill()
            return DROP

        with Relay(self.devnet) as relay:
            relay.once(method, kill)
            relay.once("eth_getTransactionReceipt", kill)
            variables = {"RPC_URL": relay.rpc_url, "WALLET_KEY": KEY}
            with forked(resume_until_killed, self.folder, [id], variables) as (process, _):
                await asyncio.to_thread(process.join, 60)
                assert process.exitcode == -signal.SIGKILL

    async def mine(self):
        self.devnet.rpc("evm_mine")

    async def look(self):
        await self.agent.watch()

    async def drop(self):
        self.devnet.rpc("anvil_dropAllTransactions")

    async def reorganise(self):
        await self.mine()
        await self.look()
        depth = min(self.random.randint(1, 3), self.devnet.w3.eth.block_number - self.floor)
        self.devnet.rpc("anvil_reorg", depth, [])

    async def double_spend(self):
        """A block of transfers leaves the chain, and something else takes the first one's nonce."""
        await self.transfer()
        await self.look()
        await self.mine()
        await self.look()
        self.devnet.rpc("anvil_reorg", 1, [])
        await self.drop()
        rival = {"from": WALLET, "to": WALLET, "nonce": hex(self.devnet.sent())}
        self.devnet.rpc("eth_sendTransaction", rival | {"gasPrice": hex(50 * 10**9)})
        await self.mine()

    async def speed_up_outside(self, **changes):
        if not self.devnet.pool():
            await self.transfer()
        if pool := self.devnet.pool():
            self.outside.add(self.devnet.outbid(self.random.choice(pool), **changes))

    async def cancel_outside(self):
        await self.speed_up_outside(to=WALLET, input="0x")

    async def unknown(self):
        ids = [each.id for each in (await self.guard.approvals.page("unknown")).items]
        transfers = [id for id in ids if id in self.payees]
        return transfers and self.random.choice(transfers)

    async def replace(self):
        tool = self.random.choice(["wallet_speed_up_transaction", "wallet_cancel_transaction"])
        if (stuck := await self.unknown()) and (id := await self.approved(tool, transaction=stuck)):
            self.replacements.append(id)
            await self.guard.resume(id)

    async def settle(self):
        """A person guesses."""
        if id := await self.unknown():
            with suppress(Conflict):
                await self.guard.approvals.settle(id, by=BOB, ran=self.random.random() < 0.5)

    async def freeze(self):
        await self.guard.freezes.freeze(by=ADMIN)
        await self.look()
        await self.guard.freezes.unfreeze(by=ADMIN)

    async def come_to_rest(self):
        """With a sound node, a last transfer clears the queue, and the chain becomes final."""
        await self.transfer()
        async with asyncio.timeout(120):
            for final in False, True:
                while True:
                    self.devnet.finalize() if final else await self.mine()
                    calls = [*self.payees, *self.replacements]
                    outcomes = [await self.guard.resume(id) for id in calls]
                    watched = await self.guard.internals.store.read(records.watched)
                    if not any(each.is_unknown for each in outcomes) and not (final and watched):
                        break


@pytest.mark.parametrize("seed", range(scaled(1, soak=12)))
async def test_each_calls_logged_outcome_matches_the_chain(local_shop, devnet, monkeypatch, seed):
    monkeypatch.setattr("signoff_connectors.onchain.sender.REFUSED_PATIENCE_SECONDS", 1)
    secrets = {"rpcUrl": "${RPC_URL}", "privateKey": "${WALLET_KEY}", "receiptTimeout": "0.01s"}
    local_shop.settings(
        plugins=["goat:erc20", "goat:wallet"],
        onchain=devnet.settings() | secrets,
        limits=[{"sum": "facts.amount", "max": 10**6, "window": "1d", "tools": ["goat_*"]}],
        lease="2s",
    )
    devnet.rpc("evm_setAutomine", False)
    with FlakyRelay(devnet, seed) as node:
        monkeypatch.setenv("RPC_URL", node.rpc_url)
        monkeypatch.setenv("WALLET_KEY", KEY)
        agent = Agent(local_shop.open())
        campaign = Campaign(agent, devnet, local_shop.folder, seed)
        for _ in range(scaled(1, soak=4)):
            for mishap in campaign.random.sample(MISHAPS, len(MISHAPS)):
                await getattr(campaign, mishap)()
        node.share = 0
        await campaign.come_to_rest()
        log = await events(agent.guard)
        used = await agent.guard.internals.store.read(
            lambda db: db.execute(
                "SELECT total_after FROM signoff_usage ORDER BY number"
            ).fetchall()
        )
        await agent.guard.aclose()

    last = {event.call_key: event for event in log if event.kind in ("tool-call", "settlement")}
    logged = {id: last[id].outcome == "ok" for id in campaign.payees}
    arrived = {id: devnet.balance(devnet.dai, payee) for id, payee in campaign.payees.items()}
    assert arrived == {id: ONE * is_ok for id, is_ok in logged.items()}
    assert devnet.balance(devnet.dai) == (10_000 - sum(logged.values())) * ONE
    assert Decimal(used[-1][0]) == sum(logged.values())
    for id in (*campaign.payees, *campaign.replacements):
        detail = last[id].detail
        is_mined = "txHash" in detail and devnet.rpc("eth_getTransactionReceipt", detail["txHash"])
        assert bool(is_mined) == (last[id].outcome == "ok"), detail
    announced = {event.detail["txHash"] for event in log if event.kind == "send"}
    assert set(devnet.hashes_of(node.broadcasts())) <= announced
    endings = Counter(last[id].detail.get("errorCode", "ok") for id in campaign.payees)
    overruled = Counter(event.detail.get("overrules") for event in log)
    print(dict(endings), dict(overruled), len(campaign.replacements), len(campaign.outside))
    assert endings["ok"]
