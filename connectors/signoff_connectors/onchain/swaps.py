"""The terms of a swap, whichever exchange carries it out."""

from dataclasses import dataclass

from signoff_connectors.onchain.abi import NATIVE
from signoff_connectors.onchain.allowances import allowance_steps
from signoff_connectors.onchain.amounts import for_policy
from signoff_connectors.onchain.chain import Chain, Party, Token
from signoff_connectors.onchain.effects import Step
from signoff_connectors.onchain.facts import Facts
from signoff_connectors.onchain.plan import Bound, Proposal
from signoff_connectors.onchain.tool import Declined, Tool

_WHOLE = 10_000


def less_slippage(amount: int, bps: int) -> int:
    """Return `amount` less `bps` hundredths of a percent, and at least 1."""
    return max(1, amount * (_WHOLE - bps) // _WHOLE)


def plus_slippage(amount: int, bps: int) -> int:
    """Return `amount` plus `bps` hundredths of a percent."""
    return amount * (_WHOLE + bps) // _WHOLE


def require_distinct(token_in: Token, token_out: Token) -> None:
    """Raise `Declined` if a swap's two tokens are the same."""
    if token_in.address == token_out.address:
        raise Declined("invalid-arguments", "tokenIn and tokenOut are the same token")


async def swap_deadline(chain: Chain) -> int:
    """Return the Unix time at which a swap proposed now expires."""
    return (await chain.node.head()).now + int(chain.settings.swap_deadline.total_seconds())


@dataclass(frozen=True)
class Terms:
    """The most that a swap may take, the least that it must pay out, and until when."""

    token_in: Token
    token_out: Token
    most_in: int
    least_out: int
    slippage_bps: int
    deadline: int
    exact_output: bool = False


async def propose_swap(
    chain: Chain, args: Tool, sender: str, terms: Terms, router: Party, swap: Step
) -> Proposal:
    """Propose `swap`, after the allowance that the router needs for it."""
    token_in, token_out = terms.token_in, terms.token_out
    paid, received = token_in.format(terms.most_in), token_out.format(terms.least_out)
    deal = f"{paid} for at least {received}"
    if terms.exact_output:
        deal = f"at most {paid} for {received}"
    return Proposal(
        action="swap",
        args=args.model_copy(update={"token_in": token_in.address, "token_out": token_out.address}),
        summary=f"Swap {deal} through {router}.",
        steps=[*await _funding(chain, sender, terms, router.address), swap],
        facts=Facts(
            token=token_in.address,
            symbol=token_in.symbol,
            recipient=sender,
            amount=for_policy(terms.most_in, token_in.decimals),
            token_out=token_out.address,
            minimum_out=for_policy(terms.least_out, token_out.decimals, round_up=False),
            slippage_bps=terms.slippage_bps,
        ),
        bounds=[
            Bound(asset=token_in.address, holder=sender, least=-terms.most_in),
            Bound(asset=token_out.address, holder=sender, least=terms.least_out),
        ],
        parties=[router],
        deadline=terms.deadline,
    )


async def _funding(chain: Chain, sender: str, terms: Terms, router: str) -> list[Step]:
    token = terms.token_in
    if token.address == NATIVE:
        return []
    await chain.require(token, sender, terms.most_in)
    current = await chain.allowance(token.address, sender, router)
    return (
        [] if current >= terms.most_in else allowance_steps(token, router, current, terms.most_in)
    )
