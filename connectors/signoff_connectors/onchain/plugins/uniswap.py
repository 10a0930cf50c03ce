"""Uniswap v3, through its QuoterV2 and SwapRouter02 contracts. It needs no API and no key."""

import asyncio
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.onchain import chain_tools as tools
from signoff_connectors.onchain.abi import Function, checksummed, from_hex
from signoff_connectors.onchain.actions import ChainRead, Transact
from signoff_connectors.onchain.allowances import propose_allowance
from signoff_connectors.onchain.amounts import positive
from signoff_connectors.onchain.chain import Chain, Party, Token
from signoff_connectors.onchain.connector import Caller, OnchainConnector
from signoff_connectors.onchain.effects import Step
from signoff_connectors.onchain.node import Reverted
from signoff_connectors.onchain.plan import Proposal
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.signers import Signers
from signoff_connectors.onchain.swaps import (
    Terms,
    less_slippage,
    plus_slippage,
    propose_swap,
    require_distinct,
    swap_deadline,
)
from signoff_connectors.onchain.tool import Declined

_QUOTE = "(uint256,uint160[],uint32[],uint256)"
_QUOTE_INPUT = Function("quoteExactInput", "(bytes,uint256)", _QUOTE)
_QUOTE_OUTPUT = Function("quoteExactOutput", "(bytes,uint256)", _QUOTE)
_EXACT_INPUT = Function("exactInput", "((bytes,address,uint256,uint256))")
_EXACT_OUTPUT = Function("exactOutput", "((bytes,address,uint256,uint256))")
_UNTIL = Function("multicall", "(uint256,bytes[])")

_FEES = (100, 500, 3000, 10000)
_HOP_FEES = (500, 3000)
# A pool that runs dry stops at one of these prices, having swapped only part of the amount.
_PRICE_LIMITS = (4295128739 + 1, 1461446703485210103287273052203988822378723970342 - 1)


@dataclass(frozen=True)
class Route:
    """The tokens that a swap passes through, and the fee of each pool between them."""

    tokens: tuple[str, ...]
    fees: tuple[int, ...]

    def path(self, *, backwards: bool) -> bytes:
        """Encode the route for Uniswap's contracts. An exact output takes it `backwards`."""
        parts = [from_hex(self.tokens[0])]
        for fee, token in zip(self.fees, self.tokens[1:], strict=True):
            parts += [fee.to_bytes(3), from_hex(token)]
        return b"".join(reversed(parts) if backwards else parts)


@dataclass(frozen=True)
class Quote:
    """What a route takes in and pays out, in base units."""

    route: Route
    amount_in: int
    amount_out: int


class Uniswap:
    """Quotes and swaps through Uniswap v3 pools."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._quoter = chain.configured(chain.addresses.uniswap_quoter, "uniswapQuoter")
        router = chain.configured(chain.addresses.uniswap_router, "uniswapRouter")
        self.router = Party(router, "Uniswap v3")

    async def quote(self, args: tools.UniswapQuote, _: Caller) -> Json:
        """Quote the best route. Raises `Declined` if there is none."""
        quote, terms = await self._terms(args)
        return {
            "amountIn": terms.token_in.amount(quote.amount_in),
            "amountOut": terms.token_out.amount(quote.amount_out),
            "maximumIn": terms.token_in.amount(terms.most_in),
            "minimumOut": terms.token_out.amount(terms.least_out),
            "route": [checksummed(token) for token in quote.route.tokens],
            "poolFees": list(quote.route.fees),
        }

    async def swap(self, args: tools.UniswapSwap, sender: str) -> Proposal:
        """Propose a swap along the best route."""
        quote, terms = await self._terms(args)
        path = quote.route.path(backwards=terms.exact_output)
        if terms.exact_output:
            swap = _EXACT_OUTPUT.encode((path, sender, terms.least_out, terms.most_in))
        else:
            swap = _EXACT_INPUT.encode((path, sender, terms.most_in, terms.least_out))
        # The router's swaps take no deadline. Only its multicall does.
        step = Step(to=self.router.address, data=_UNTIL.encode(terms.deadline, [from_hex(swap)]))
        return await propose_swap(self._chain, args, sender, terms, self.router, step)

    async def approve(self, args: tools.UniswapApproval, sender: str) -> Proposal:
        """Propose the router's allowance, with no transaction if it is enough already."""
        token, wanted = await self._chain.token(args.token), positive(args.amount)
        if (await self._chain.party(args.wallet_address or sender)).address != sender:
            raise Declined("wrong-wallet", f"walletAddress must be your own, {checksummed(sender)}")
        current = await self._chain.allowance(token.address, sender, self.router.address)
        args = args.model_copy(update={"token": token.address, "wallet_address": sender})
        proposal = await propose_allowance(self._chain, args, token, self.router, current, wanted)
        proposal = replace(proposal, output={"status": "approved"})
        if current < wanted:
            return proposal
        summary = f"Sign nothing: {self.router} may already take {token.format(wanted)}."
        return replace(proposal, summary=summary, steps=[])

    async def _terms(self, args: tools.UniswapQuote) -> tuple[Quote, Terms]:
        if args.token_out_chain_id not in (None, self._chain.id):
            raise Declined("wrong-chain", f"Swaps stay on {self._chain.name}")
        token_in = await self._chain.token(args.token_in)
        token_out = await self._chain.token(args.token_out)
        require_distinct(token_in, token_out)
        # To the router, an amount of zero means whatever it holds itself.
        amount, exact_output = positive(args.amount), args.type == "EXACT_OUTPUT"
        routes = self._routes(token_in, token_out)
        found = await asyncio.gather(*(self._quote(each, amount, exact_output) for each in routes))
        quotes = [quote for quote in found if quote]
        if not quotes:
            raise Declined("no-route", "No Uniswap v3 pool can swap this amount of these tokens")
        best = max(quotes, key=lambda quote: (quote.amount_out, -quote.amount_in))
        bps = args.slippage_bps
        return best, Terms(
            token_in,
            token_out,
            most_in=plus_slippage(best.amount_in, bps) if exact_output else amount,
            least_out=amount if exact_output else less_slippage(best.amount_out, bps),
            slippage_bps=bps,
            deadline=await swap_deadline(self._chain),
            exact_output=exact_output,
        )

    def _routes(self, token_in: Token, token_out: Token) -> list[Route]:
        ends = (token_in.address, token_out.address)
        routes = [Route(ends, (fee,)) for fee in _FEES]
        if (hub := self._chain.listed.get("WETH")) and hub not in ends:
            hops = product(_HOP_FEES, repeat=2)
            routes += [Route((ends[0], hub, ends[1]), fees) for fees in hops]
        return routes

    async def _quote(self, route: Route, amount: int, exact_output: bool) -> Quote | None:
        function = _QUOTE_OUTPUT if exact_output else _QUOTE_INPUT
        path = route.path(backwards=exact_output)
        try:
            other, prices, *_ = await self._chain.node.read(self._quoter, function, path, amount)
        except Reverted:
            return None
        if not other or any(price in _PRICE_LIMITS for price in prices):
            return None
        return Quote(route, other, amount) if exact_output else Quote(route, amount, other)


def connect(settings: OnchainSettings, signer: Any) -> OnchainConnector:
    """Build the `goat:uniswap` connector."""
    chain = Chain(settings)
    uniswap = Uniswap(chain)
    actions = [
        Transact(tools.UniswapApproval, chain, uniswap.approve),
        ChainRead(tools.UniswapQuote, chain, uniswap.quote),
        Transact(tools.UniswapSwap, chain, uniswap.swap),
    ]
    target = chain.target(uniswap.router.address)
    return OnchainConnector("uniswap", settings, actions, target, Signers(settings, signer))
