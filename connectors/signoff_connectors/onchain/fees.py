"""The price of gas, within a budget."""

from dataclasses import dataclass

from signoff_connectors.contract import Json
from signoff_connectors.onchain.chain import Chain
from signoff_connectors.onchain.node import Block
from signoff_connectors.onchain.tool import Declined


@dataclass(frozen=True)
class GasPrice:
    """A price for each unit of gas, in wei: what is expected, and the most that is paid."""

    expected: int
    ceiling: int
    tip: int | None
    """None on a chain without EIP-1559."""

    def fields(self) -> Json:
        """Return the price as fields of a transaction."""
        if self.tip is None:
            return {"gasPrice": self.ceiling}
        return {"maxFeePerGas": self.ceiling, "maxPriorityFeePerGas": self.tip}


async def gas_price(
    chain: Chain, head: Block, gas: int, budget: int, *, outbid: GasPrice | None = None
) -> GasPrice:
    """A price at which `gas` costs no more than `budget`, and which replaces `outbid` in a pool."""
    if head.base_fee is None:
        tip = None
        expected = wanted = await chain.node.number("eth_gasPrice")
    else:
        tip = await chain.node.number("eth_maxPriorityFeePerGas")
        if outbid:
            tip = max(tip, _raised(outbid.tip or 0))
        expected, wanted = head.base_fee + tip, 2 * head.base_fee + tip
    least = max(expected, _raised(outbid.ceiling) if outbid else 0)
    if least * gas > budget:
        cost, limit = chain.coin.format(least * gas), chain.coin.format(budget)
        advice = "Try again when gas is cheaper, or raise onchain.maxFee"
        raise Declined("fee-too-high", f"The fee could reach {cost}, above {limit}. {advice}")
    return GasPrice(expected, min(max(wanted, least), budget // gas), tip)


def _raised(price: int) -> int:
    """Nodes replace a waiting transaction only for 10% more."""
    return price * 9 // 8 + 1
