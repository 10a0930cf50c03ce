"""The one path by which a transaction reaches a chain.

- A call is signed once. After a crash or a lost reply the same bytes are sent again.
- Nothing is broadcast unless the guard still lets it go, and each transaction is logged first.
- Whoever waits for a nonce also sends the ones before it, so a dead process stalls nobody.
- A nonce that cannot be mined is cancelled by an empty transaction to the sender itself.
- So is one that may no longer be sent, once another call waits behind it.
"""

import time
from collections.abc import Sequence
from functools import partial
from typing import Self

from eth_account.signers.local import LocalAccount

from signoff_connectors.connector import Clearance
from signoff_connectors.contract import Json
from signoff_connectors.onchain.abi import checksummed
from signoff_connectors.onchain.chain import Chain
from signoff_connectors.onchain.connector import Caller
from signoff_connectors.onchain.effects import Step
from signoff_connectors.onchain.fees import GasPrice, gas_price
from signoff_connectors.onchain.journal import Journal, Record, Signed
from signoff_connectors.onchain.node import Block, NodeError
from signoff_connectors.onchain.plan import Plan
from signoff_connectors.onchain.tool import Declined

REFUSED_PATIENCE_SECONDS = 10.0
PRICED_OUT_PATIENCE_SECONDS = 300.0
_MOST_AT_ONCE = 64


class Sender:
    """Signs and broadcasts the transactions of one wallet, on behalf of the call `key`."""

    def __init__(
        self, chain: Chain, address: str, journal: Journal, caller: Caller, key: str
    ) -> None:
        self.journal = journal
        self.key = key
        self.last_refusal: str | None = None
        self._chain = chain
        self._node = chain.node
        self._address = address
        self._caller = caller

    @classmethod
    async def open(cls, chain: Chain, plan: Plan, caller: Caller, key: str) -> Self:
        """Return the plan's sender. Raises `Declined` if the plan or the node has another chain."""
        if plan.chain_id != chain.id:
            raise Declined("wrong-chain", f"This was approved for chain {plan.chain_id} only")
        journal = await Journal.open(chain.node, caller.store, plan.sender)
        return cls(chain, plan.sender, journal, caller, key)

    async def sign(
        self, plan: Plan, gas_limits: Sequence[int], price: GasPrice, head: Block
    ) -> Record:
        """Sign and store the steps under consecutive nonces, so that no call comes between."""
        sign = partial(self._sign, await self._account(), price, self.key, plan.deadline)
        return await self.journal.sign(
            self.key,
            [partial(sign, step, gas) for step, gas in zip(plan.steps, gas_limits, strict=True)],
            mined=await self._node.sent_count(self._address),
            pending=await self._node.sent_count(self._address, "pending"),
            block=head.number,
        )

    async def sign_again(self, waiting: Sequence[Signed], max_fee: int, *, cancel: bool) -> Record:
        """Sign and store a dearer transaction for each of `waiting`: the same, or an empty one."""
        head, account = await self._node.head(), await self._account()
        pairs = []
        for old, (step, gas, price) in zip(
            waiting, await outbid(self._chain, self._address, waiting, max_fee, cancel), strict=True
        ):
            deadline = None if cancel else old.deadline
            new = self._sign(account, price, old.call, deadline, step, gas, old.nonce)
            pairs.append((old, new.model_copy(update={"cancels": cancel, "by": self.key})))
        return await self.journal.replace_for(self.key, pairs, head.number)

    async def push(self, record: Record) -> None:
        """Give the node what it lacks, up to the record's last nonce, and clear what blocks it."""
        mined = await self._node.sent_count(self._address)
        pending = max(mined, await self._node.sent_count(self._address, "pending"))
        pooled = range(mined, min(pending, record.last_nonce + 1))[:_MOST_AT_ONCE]
        lacking = range(pending, record.last_nonce + 1)[:_MOST_AT_ONCE]
        queued = await self.journal.queued([*pooled, *lacking])
        if (first := queued.get(mined)) and await self._priced_out(first):
            await self._cancel(mined, first)
            return
        for nonce in pooled:
            if nonce in queued:
                await self._mend_pool(queued[nonce])
        for nonce in lacking:
            if not await self._fill(nonce, queued.get(nonce)):
                return

    async def _mend_pool(self, signed: Signed) -> None:
        """The node holds something under this nonce, which may not be what should be mined."""
        if not signed.cancels and signed.call and await self._caller.has_failed(signed.call):
            # Its caller has been told that it failed, and may be repeating it.
            await self._cancel(signed.nonce, signed)
        elif (
            (signed.cancels or signed.by)
            and not await self._is_known(signed)
            and await self._clearance(signed) == "run"
        ):
            await self._broadcast(signed)

    async def _fill(self, nonce: int, signed: Signed | None) -> bool:
        """Give the node a transaction for a nonce that it lacks. False if it still lacks one.

        A nonce without bytes belongs to a transaction from elsewhere that the node has dropped.
        """
        clearance = await self._clearance(signed) if signed else "block"
        if clearance == "pause":
            self.last_refusal = "The guard is holding back an earlier transaction of this wallet"
            return False
        if signed and clearance == "run":
            if await self._broadcast(signed):
                return True
            since = signed.logged_at
            if signed.cancels or not since or time.time() - since < REFUSED_PATIENCE_SECONDS:
                return False
        is_next = await self._node.sent_count(self._address, "pending") == nonce
        return is_next and await self._cancel(nonce, signed)

    async def _clearance(self, signed: Signed) -> Clearance:
        """What the other calls that these bytes were signed for allow now."""
        owners = {signed.by, None if signed.cancels else signed.call} - {self.key}
        answers = [await self._caller.may_send(key) for key in owners if key]
        if "pause" in answers:
            return "pause"
        expired = signed.deadline is not None and (await self._node.head()).now > signed.deadline
        return "block" if expired or "block" in answers else "run"

    async def _may_send(self) -> bool:
        clearance = await self._caller.may_send(self.key)
        if clearance != "run":
            cause = "calls are stopped" if clearance == "pause" else "it is no longer allowed"
            self.last_refusal = f"The guard is holding it back, since {cause}"
        return clearance == "run"

    async def _broadcast(self, signed: Signed) -> bool:
        if not await self._may_send():
            return False
        if not signed.logged_at:
            await self._log(signed)
        try:
            await self._node.ask_once("eth_sendRawTransaction", signed.raw)
        except (Declined, NodeError) as refusal:
            # Nodes word "I have it already" in many ways, so ask instead of reading the message.
            if await self._node.sent_count(self._address, "pending") > signed.nonce:
                return True
            if await self._is_known(signed):
                return True
            self.last_refusal = str(refusal)
            return False
        return True

    async def _log(self, signed: Signed) -> None:
        owner = signed.by or signed.call or self.key
        action = "cancel" if signed.cancels else "speed-up" if signed.by else "transaction"
        detail = self._caller.detail(self._chain.id, self._address) | {
            "txHash": signed.hash,
            "nonce": signed.nonce,
            "replaces": signed.replaces,
            "sentBy": None if owner == self.key else self.key,
        }
        await self._caller.log_send(owner, action, detail)
        await self.journal.note_logged(signed)

    async def _is_known(self, signed: Signed) -> bool:
        return bool(await self._node.ask("eth_getTransactionByHash", signed.hash))

    async def _priced_out(self, signed: Signed) -> bool:
        if time.time() - signed.at < PRICED_OUT_PATIENCE_SECONDS:
            return False
        base_fee = (await self._node.head()).base_fee
        return signed.ceiling < (base_fee or await self._node.number("eth_gasPrice"))

    async def _cancel(self, nonce: int, old: Signed | None) -> bool:
        if not await self._may_send():
            return False
        chain, call = self._chain, old.call if old else None
        ((step, gas, price),) = await outbid(chain, self._address, [old], chain.max_fee, True)
        signed = self._sign(await self._account(), price, call, None, step, gas, nonce)
        stored = await self.journal.replace(old, signed.model_copy(update={"cancels": True}))
        return stored is not None and await self._broadcast(stored)

    async def _account(self) -> LocalAccount:
        return await self._caller.approved_account(self._address)

    def _sign(
        self,
        account: LocalAccount,
        price: GasPrice,
        call: str | None,
        deadline: int | None,
        step: Step,
        gas: int,
        nonce: int,
    ) -> Signed:
        fields: Json = {"to": checksummed(step.to), "data": step.data, "value": step.value}
        fields |= {"chainId": self._chain.id, "nonce": nonce, "gas": gas, **price.fields()}
        signed = account.sign_transaction(fields)
        return Signed(
            nonce=nonce,
            hash=signed.hash.to_0x_hex(),
            raw=signed.raw_transaction.to_0x_hex(),
            step=step,
            gas=gas,
            ceiling=price.ceiling,
            tip=price.tip,
            at=time.time(),
            deadline=deadline,
            call=call,
        )


async def outbid(
    chain: Chain, sender: str, waiting: Sequence[Signed | None], budget: int, cancel: bool
) -> list[tuple[Step, int, GasPrice]]:
    """The step, gas limit and price that replace each transaction, all within one `budget`."""
    if cancel:
        empty = Step(to=sender, data="0x")
        gas = await chain.node.number("eth_estimateGas", empty.as_call(sender))
        work = [(empty, gas)] * len(waiting)
    else:
        work = [(old.step, old.gas) for old in waiting if old and old.step and not old.cancels]
    if len(work) < len(waiting):
        raise Declined("not-sent", "This transaction can only be cancelled, not sped up")
    head, total = await chain.node.head(), sum(gas for _, gas in work)
    bids = [GasPrice(old.ceiling, old.ceiling, old.tip) if old else None for old in waiting]
    return [
        (step, gas, await gas_price(chain, head, total, budget, outbid=bid))
        for (step, gas), bid in zip(work, bids, strict=True)
    ]
