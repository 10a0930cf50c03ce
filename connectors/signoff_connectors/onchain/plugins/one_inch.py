"""1inch. Its API builds the swap, so the transaction is taken apart before anyone approves it."""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from signoff_connectors.contract import Json
from signoff_connectors.files import expand_env
from signoff_connectors.onchain import chain_tools as tools
from signoff_connectors.onchain.abi import NATIVE, Function, checksummed
from signoff_connectors.onchain.actions import ChainRead, Transact
from signoff_connectors.onchain.amounts import positive, to_whole
from signoff_connectors.onchain.chain import Chain, Party, Token
from signoff_connectors.onchain.connector import Caller, OnchainConnector, parsing_reply
from signoff_connectors.onchain.effects import Step
from signoff_connectors.onchain.plan import Proposal
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.signers import Signers
from signoff_connectors.onchain.swaps import (
    Terms,
    less_slippage,
    propose_swap,
    require_distinct,
    swap_deadline,
)
from signoff_connectors.onchain.tool import Declined
from signoff_connectors.rest import RestClient

_SWAP = Function(
    "swap", "(address,(address,address,address,address,uint256,uint256,uint256),bytes)"
)
_PARTIAL_FILL = 1
_ADDRESS_BITS = 2**160 - 1


class Order(NamedTuple):
    """The terms that the router's calldata states."""

    source: str
    destination: str | None
    """None for an `unoswap`, which pays out whatever its last pool gives."""
    receiver: str
    amount: int
    least_out: int
    flags: int = 0


def read_order(step: Step, sender: str) -> Order | None:
    """Decode a call of the router's `swap`, or of one of its twelve `unoswap` functions."""
    if arguments := _SWAP.arguments(step.data):
        source, destination, _, receiver, amount, least_out, flags = arguments[1]
        return Order(source, destination, receiver, amount, least_out, flags)
    for pays_coin, to, pools in product((False, True), ("", "To"), (1, 2, 3)):
        name = f"{'ethUnoswap' if pays_coin else 'unoswap'}{to}{pools if pools > 1 else ''}"
        words = ["uint256"] * (bool(to) + (1 if pays_coin else 3) + pools)
        if arguments := Function(name, f"({','.join(words)})").arguments(step.data):
            given = iter(arguments)
            receiver = _address(next(given)) if to else sender
            source = NATIVE if pays_coin else _address(next(given))
            amount = step.value if pays_coin else next(given)
            return Order(source, None, receiver, amount, next(given))
    return None


def _address(word: int) -> str:
    """The router keeps flags in the bits above an address."""
    return f"0x{word & _ADDRESS_BITS:040x}"


class OneInch:
    """A client of 1inch's balance and swap APIs."""

    def __init__(self, chain: Chain) -> None:
        settings = chain.settings.one_inch
        key = expand_env(settings.api_key, "onchain.1inch.apiKey").strip()
        router = chain.configured(chain.addresses.one_inch_router, "oneInchRouter")
        self.router = Party(router, "1inch")
        self._chain = chain
        self._swap_api = f"/swap/{settings.version}/{chain.id}"
        headers = {"authorization": f"Bearer {key}"}
        self._api = RestClient("1inch", settings.base_url, headers=headers, secrets=[key])

    async def balances(self, args: tools.OneInchBalances, caller: Caller) -> Json:
        """Get a wallet's balances that are not zero."""
        wallet = await self._chain.party(args.wallet_address or await caller.address())
        found = await self._api.get(f"/balance/v1.2/{self._chain.id}/balances/{wallet.address}")
        return {token: str(units) for token, units in found.items() if int(units)}

    async def quote(self, args: tools.OneInchQuote, _: Caller) -> Json:
        """Get what a swap would pay out."""
        token_in, token_out, amount = await self._order(args)
        query = {"src": token_in.address, "dst": token_out.address, "amount": str(amount)}
        reply = await self._api.get(f"{self._swap_api}/quote", query)
        amount_out = token_out.amount(int(reply["dstAmount"]))
        return {"amountIn": token_in.amount(amount), "amountOut": amount_out}

    async def swap(self, args: tools.OneInchSwap, sender: str) -> Proposal:
        """Propose 1inch's transaction. Raises `Declined` if it is not the swap asked for."""
        token_in, token_out, amount = await self._order(args)
        query = {
            "src": token_in.address,
            "dst": token_out.address,
            "amount": str(amount),
            "from": sender,
            "origin": sender,
            "slippage": to_whole(args.slippage_bps, 2),
            # The allowance is not there yet.
            "disableEstimate": True,
            # Asks for the general `swap`. It is not in v6.0's specification, so it may be ignored.
            "compatibility": True,
        }
        reply = await self._api.get(f"{self._swap_api}/swap", query)
        with parsing_reply():
            tx, quoted = reply["tx"], int(reply["dstAmount"])
            step = Step(to=tx["to"].lower(), data=tx["data"].lower(), value=tx["value"])
        order = self._checked_order(step, sender, token_in, token_out, amount)
        least_out = order.least_out
        # 1inch may round its minimum the other way.
        if least_out < max(1, less_slippage(quoted, args.slippage_bps) - 1):
            raise _mismatch(f"accepts as little as {token_out.format(least_out)}")
        deadline = await swap_deadline(self._chain)
        terms = Terms(token_in, token_out, amount, least_out, args.slippage_bps, deadline)
        proposal = await propose_swap(self._chain, args, sender, terms, self.router, step)
        return replace(proposal, must_simulate=order.destination is None)

    def _checked_order(
        self, step: Step, sender: str, token_in: Token, token_out: Token, amount: int
    ) -> Order:
        """The terms that the router will enforce, if they are those that were asked for."""
        if step.to != self.router.address:
            raise _mismatch(f"does not go to the router {checksummed(self.router.address)}")
        if step.value != (amount if token_in.address == NATIVE else 0):
            raise _mismatch(f"sends {self._chain.coin.format(step.value)}")
        if not (order := read_order(step, sender)):
            raise _mismatch("is not a call of the router's swap or unoswap functions")
        stated = order.source, order.destination or token_out.address, order.amount
        if stated != (token_in.address, token_out.address, amount):
            raise _mismatch("swaps other tokens, or another amount")
        if order.receiver != sender:
            raise _mismatch(f"pays out to {checksummed(order.receiver)}")
        if order.flags & _PARTIAL_FILL:
            raise _mismatch("may be filled in part, below its minimum")
        return order

    async def _order(self, args: tools.OneInchQuote) -> tuple[Token, Token, int]:
        token_in, token_out = await self._token(args.token_in), await self._token(args.token_out)
        require_distinct(token_in, token_out)
        return token_in, token_out, positive(args.amount)

    async def _token(self, text: str) -> Token:
        coin = self._chain.coin
        is_coin = text.lower() in (coin.address, coin.symbol.lower())
        return coin if is_coin else await self._chain.token(text)


def _mismatch(what: str) -> Declined:
    return Declined(
        "unexpected-transaction", f"The transaction from 1inch {what}. It was not signed"
    )


def connect(settings: OnchainSettings, signer: Any) -> OnchainConnector:
    """Build the `goat:1inch` connector."""
    chain = Chain(settings)
    one_inch = OneInch(chain)
    actions = [
        ChainRead(tools.OneInchBalances, chain, one_inch.balances),
        ChainRead(tools.OneInchQuote, chain, one_inch.quote),
        Transact(tools.OneInchSwap, chain, one_inch.swap),
    ]
    target = chain.target(one_inch.router.address)
    return OnchainConnector("1inch", settings, actions, target, Signers(settings, signer))
