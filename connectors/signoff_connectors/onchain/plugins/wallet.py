"""The wallet itself: the chain's own coin, and transactions that are stuck."""

from typing import Any

from signoff_connectors.contract import Json, Prepared, ToolCall, ToolOutcome
from signoff_connectors.onchain import chain_tools as tools
from signoff_connectors.onchain.abi import NATIVE, ZERO, checksummed
from signoff_connectors.onchain.actions import ChainRead, Transact
from signoff_connectors.onchain.amounts import for_policy, positive
from signoff_connectors.onchain.chain import Chain
from signoff_connectors.onchain.connector import Caller, OnchainConnector
from signoff_connectors.onchain.effects import Effects, Step
from signoff_connectors.onchain.facts import Facts, facts_schema
from signoff_connectors.onchain.following import Sending
from signoff_connectors.onchain.journal import Journal, Record, Signed
from signoff_connectors.onchain.plan import Bound, Plan, Proposal
from signoff_connectors.onchain.preview import describe_fee
from signoff_connectors.onchain.receipts import Settlement
from signoff_connectors.onchain.sender import Sender, outbid
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.signers import Signers
from signoff_connectors.onchain.tool import Declined


class Coin:
    """Reads of the chain's own coin, and proposals to send it."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain

    async def balance(self, args: tools.CoinBalance, caller: Caller) -> Json:
        """Get a wallet's balance, by default the caller's."""
        return await self._chain.holding(self._chain.coin, args.wallet or await caller.address())

    async def send(self, args: tools.SendCoin, sender: str) -> Proposal:
        """Propose a payment. Raises `Declined` if the coin would be lost or go nowhere."""
        coin, to, amount = self._chain.coin, await self._chain.party(args.to), positive(args.amount)
        if to.address in (ZERO, NATIVE):
            raise Declined("invalid-address", f"{coin.symbol} sent to {to} would be lost for good")
        if to.address == sender:
            raise Declined("invalid-address", f"{to} is this wallet")
        return Proposal(
            action="transfer",
            args=args.model_copy(update={"to": to.address}),
            summary=f"Send {coin.format(amount)} to {to}.",
            steps=[Step(to=to.address, data="0x", value=amount)],
            facts=Facts(
                token=NATIVE,
                symbol=coin.symbol,
                recipient=to.address,
                amount=for_policy(amount, coin.decimals),
            ),
            bounds=[Bound(asset=NATIVE, holder=sender, least=-amount)],
            parties=[to],
        )


class Replace(Sending):
    """The action that outbids another call's transactions, with the same ones or empty ones."""

    @property
    def _cancels(self) -> bool:
        return self.tool is tools.CancelTransaction

    async def prepare(self, call: ToolCall, caller: Caller) -> Prepared:
        """Find the call that is stuck, and return the price of replacing it."""
        chain, args, sender = self._chain, self.parse(call.args), await caller.address()
        journal = await Journal.open(chain.node, caller.store, sender)
        waiting = await self._waiting(journal, sender, args.transaction.lower(), caller)
        work = await outbid(chain, sender, waiting, chain.max_fee, self._cancels)
        last, action = waiting[-1], "cancel" if self._cancels else "speed-up"
        plan = Plan(
            chain_id=chain.id,
            sender=sender,
            action=action,
            steps=[step for step, _, _ in work],
            max_fee=chain.max_fee,
            replaces=last.call,
        )
        means = "an empty transaction" if self._cancels else "the same one, at a higher fee"
        lines = [
            f"{'Cancel' if self._cancels else 'Speed up'} transaction {last.hash} of call "
            f"{last.call}: replace it with {means}. The first may still be mined instead.",
            *await self._purpose(last, sender),
            f"Signed by {checksummed(sender)} on {chain.name}.",
            describe_fee(chain, sum(gas * price.expected for _, gas, price in work), plan.max_fee),
        ]
        return Prepared(
            args={"transaction": last.call},
            facts=Facts(action=action, chain=chain.id, sender=sender).to_json(),
            facts_schema=facts_schema(),
            preview="\n".join(lines),
            plan=plan.to_json(),
        )

    async def _purpose(self, signed: Signed, sender: str) -> list[str]:
        """What the stuck transaction does, as far as its calldata says."""
        if signed.cancels or not signed.step:
            return []
        payments = [
            f"It sends {(await self._chain.asset(each.asset)).format(each.amount)} "
            f"to {checksummed(each.destination)}."
            for each in Effects.declared([signed.step], sender).movements
        ]
        return payments or [f"It calls {checksummed(signed.step.to)}."]

    async def _waiting(
        self, journal: Journal, sender: str, name: str, caller: Caller
    ) -> list[Signed]:
        waiting = await journal.waiting(name, await self._chain.node.sent_count(sender))
        if not waiting:
            none = f"{checksummed(sender)} has no transaction {name} that waits to be mined"
            raise Declined("not-pending", f"{none}. It is mined already, or was not signed here")
        if not self._cancels and await caller.may_send(waiting[-1].call or "") != "run":
            raise Declined("not-sent", "Its call is frozen, blocked or settled as not run")
        return waiting

    async def _sign(self, plan: Plan, sender: Sender, caller: Caller) -> Record:
        waiting = await self._waiting(sender.journal, plan.sender, plan.replaces or "", caller)
        return await sender.sign_again(waiting, plan.max_fee, cancel=self._cancels)

    async def _outcome(
        self, plan: Plan, record: Record, settlement: Settlement, sender: Sender
    ) -> ToolOutcome:
        """The effects and the fee belong to the call that was replaced, so they count once."""
        tx_hash = record.hashes[-1]
        detail = {"txHash": tx_hash, "replacesCall": plan.replaces}
        if settlement.hash != tx_hash:
            message = (
                f"{settlement.hash} was mined before this replacement could be. "
                f"Call {plan.replaces} says what came of it."
            )
            detail["replacedBy"] = settlement.hash
            return ToolOutcome.failure("not-mined", message, detail=detail, no_effect=True)
        mined = {"chainId": plan.chain_id, "blockNumber": settlement.block}
        return ToolOutcome.success(detail | mined, detail=detail)


def connect(settings: OnchainSettings, signer: Any) -> OnchainConnector:
    """Build the `goat:wallet` connector."""
    chain = Chain(settings)
    coin = Coin(chain)
    actions = [
        ChainRead(tools.CoinBalance, chain, coin.balance),
        Transact(tools.SendCoin, chain, coin.send),
        Replace(tools.SpeedUpTransaction, chain),
        Replace(tools.CancelTransaction, chain),
    ]
    return OnchainConnector("wallet", settings, actions, chain.target(), Signers(settings, signer))
