"""ERC-20 tokens."""

from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.onchain import chain_tools as tools
from signoff_connectors.onchain.abi import ZERO, Function, checksummed
from signoff_connectors.onchain.actions import ChainRead, Transact
from signoff_connectors.onchain.allowances import propose_allowance
from signoff_connectors.onchain.amounts import for_policy, positive, to_units, to_whole
from signoff_connectors.onchain.chain import TOTAL_SUPPLY, Chain, Party
from signoff_connectors.onchain.connector import Caller, OnchainConnector, Read
from signoff_connectors.onchain.effects import TRANSFER, TRANSFER_FROM, Step
from signoff_connectors.onchain.facts import Facts
from signoff_connectors.onchain.plan import Bound, Proposal
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.signers import Signers
from signoff_connectors.onchain.tool import Declined

_NAME = Function("name", "()", "(string)")


class Erc20:
    """Reads of ERC-20 tokens, and proposals to move them."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain

    async def info(self, args: tools.TokenInfo, _: Caller) -> Json:
        """Get a token's symbol, address, decimals and name."""
        token = await self._chain.token(args.symbol)
        (name,) = await self._chain.node.read(token.address, _NAME)
        return {
            "symbol": token.symbol or None,
            "contractAddress": checksummed(token.address),
            "decimals": token.decimals,
            "name": name,
        }

    async def balance(self, args: tools.TokenBalance, caller: Caller) -> Json:
        """Get a wallet's balance, by default the caller's."""
        token = await self._chain.token(args.token_address)
        return await self._chain.holding(token, args.wallet or await caller.address())

    async def total_supply(self, args: tools.TotalSupply, _: Caller) -> Json:
        """Get a token's total supply."""
        token = await self._chain.token(args.token_address)
        return token.amount(*await self._chain.node.read(token.address, TOTAL_SUPPLY))

    async def allowance(self, args: tools.Allowance, _: Caller) -> Json:
        """Get how much a spender may take from an owner."""
        token = await self._chain.token(args.token_address)
        owner, spender = await self._chain.party(args.owner), await self._chain.party(args.spender)
        units = await self._chain.allowance(token.address, owner.address, spender.address)
        return token.amount(units)

    async def transfer(self, args: tools.Transfer | tools.TransferFrom, sender: str) -> Proposal:
        """Propose a transfer. Raises `Declined` if funds are short or the tokens would be lost."""
        token, to = await self._chain.token(args.token_address), await self._chain.party(args.to)
        amount = positive(args.amount)
        resolved = {"token_address": token.address, "to": to.address}
        if isinstance(args, tools.TransferFrom):
            owner = await self._chain.party(args.owner)
            resolved["owner"] = owner.address
            data = TRANSFER_FROM.encode(owner.address, to.address, amount)
            summary = f"Move {token.format(amount)} from {owner} to {to}."
        else:
            owner = Party(sender)
            data = TRANSFER.encode(to.address, amount)
            summary = f"Send {token.format(amount)} to {to}."
        if to.address in (ZERO, token.address):
            raise Declined("invalid-address", f"Tokens sent to {to} would be lost for good")
        if to.address == owner.address:
            raise Declined("invalid-address", f"{to} holds these tokens already")
        await self._chain.require(token, owner.address, amount)
        return Proposal(
            action="transfer",
            args=args.model_copy(update=resolved),
            summary=summary,
            steps=[Step(to=token.address, data=data)],
            facts=Facts(
                token=token.address,
                symbol=token.symbol,
                recipient=to.address,
                amount=for_policy(amount, token.decimals),
            ),
            # Some tokens keep a fee. The preview then shows what arrives.
            bounds=[
                Bound(asset=token.address, holder=owner.address, least=-amount),
                Bound(asset=token.address, holder=to.address, least=1),
            ],
            parties=[owner, to],
        )

    async def approve(self, args: tools.Approve | tools.RevokeApproval, sender: str) -> Proposal:
        """Propose to set or revoke an allowance."""
        token = await self._chain.token(args.token_address)
        spender = await self._chain.party(args.spender)
        wanted = int(args.amount) if isinstance(args, tools.Approve) else 0
        current = await self._chain.allowance(token.address, sender, spender.address)
        args = args.model_copy(update={"token_address": token.address, "spender": spender.address})
        return await propose_allowance(self._chain, args, token, spender, current, wanted)


async def _to_base_unit(args: tools.ToBaseUnit, _: Caller) -> str:
    return str(to_units(args.amount, args.decimals))


async def _from_base_unit(args: tools.FromBaseUnit, _: Caller) -> str:
    return to_whole(to_units(args.amount, 0), args.decimals)


def connect(settings: OnchainSettings, signer: Any) -> OnchainConnector:
    """Build the `goat:erc20` connector."""
    chain = Chain(settings)
    erc20 = Erc20(chain)
    actions = [
        ChainRead(tools.TokenInfo, chain, erc20.info),
        ChainRead(tools.TokenBalance, chain, erc20.balance),
        ChainRead(tools.TotalSupply, chain, erc20.total_supply),
        ChainRead(tools.Allowance, chain, erc20.allowance),
        Transact(tools.Transfer, chain, erc20.transfer),
        Transact(tools.Approve, chain, erc20.approve),
        Transact(tools.RevokeApproval, chain, erc20.approve),
        Transact(tools.TransferFrom, chain, erc20.transfer),
        Read(tools.ToBaseUnit, _to_base_unit),
        Read(tools.FromBaseUnit, _from_base_unit),
    ]
    signers = Signers(settings, signer)
    return OnchainConnector("erc20", settings, actions, target=chain.target(), signers=signers)
