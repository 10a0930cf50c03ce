"""Setting an ERC-20 allowance, always to an exact amount."""

from signoff_connectors.onchain.amounts import for_policy
from signoff_connectors.onchain.chain import Chain, Party, Token
from signoff_connectors.onchain.effects import APPROVE, Grant, Step
from signoff_connectors.onchain.facts import Facts
from signoff_connectors.onchain.plan import Proposal
from signoff_connectors.onchain.preview import grant_words, is_unlimited
from signoff_connectors.onchain.tool import Tool


def allowance_steps(token: Token, spender: str, current: int, wanted: int) -> list[Step]:
    """Tether refuses to change an allowance that is not zero, so it is cleared first."""
    amounts = [0, wanted] if current and wanted else [wanted]
    return [Step(to=token.address, data=APPROVE.encode(spender, amount)) for amount in amounts]


async def propose_allowance(
    chain: Chain, args: Tool, token: Token, spender: Party, current: int, wanted: int
) -> Proposal:
    grant = Grant(asset=token.address, spender=spender.address, amount=wanted)
    words = await grant_words(chain, grant, spender)
    return Proposal(
        action="approve",
        args=args,
        summary=f"{words[0].upper()}{words[1:]}.",
        steps=allowance_steps(token, spender.address, current, wanted),
        facts=Facts(
            token=token.address,
            symbol=token.symbol,
            recipient=spender.address,
            amount=for_policy(wanted, token.decimals),
            unlimited=await is_unlimited(chain, grant),
        ),
    )
