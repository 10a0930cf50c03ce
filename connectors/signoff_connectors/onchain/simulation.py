"""Trying transactions on the node before anything is signed."""

from collections.abc import Sequence
from dataclasses import dataclass

from signoff_connectors.onchain.abi import checksummed, from_hex, revert_reason
from signoff_connectors.onchain.chain import Chain
from signoff_connectors.onchain.effects import (
    APPROVE,
    TRANSFER,
    TRANSFER_FROM,
    Effects,
    Grant,
    Step,
)
from signoff_connectors.onchain.node import Node, Reverted, Unsupported
from signoff_connectors.onchain.tool import Declined

_ANSWER_TRUE = (APPROVE.selector, TRANSFER.selector, TRANSFER_FROM.selector)
_UNTRIED_GAS = 500_000


@dataclass(frozen=True)
class DryRun:
    """The gas that each step would use, and the effects of all."""

    gas_used: list[int]
    effects: Effects | None
    """None when the node cannot simulate."""

    @property
    def gas_limits(self) -> list[int]:
        """The gas used, with a margin for refunds and for transactions that land first."""
        return [used * 3 // 2 + 40_000 for used in self.gas_used]


async def dry_run(chain: Chain, sender: str, steps: Sequence[Step]) -> DryRun:
    """Try the steps on the node. Raises `Declined` if one would fail or do nothing."""
    for contract in {step.to for step in steps if step.data != "0x"}:
        if await chain.node.ask("eth_getCode", contract, "latest") == "0x":
            where = f"{checksummed(contract)} on {chain.name}"
            raise Declined("wrong-contract", f"There is no contract at {where}")
    if value := sum(step.value for step in steps):
        await chain.require(chain.coin, sender, value)
    try:
        return await _simulate(chain.node, sender, steps)
    except Unsupported:
        return await _call_first(chain.node, sender, steps)


async def _simulate(node: Node, sender: str, steps: Sequence[Step]) -> DryRun:
    block = {"calls": [step.as_call(sender) for step in steps]}
    request = {"blockStateCalls": [block], "traceTransfers": True}
    results = (await node.ask("eth_simulateV1", request, "latest"))[0]["calls"]
    for step, result in zip(steps, results, strict=True):
        if int(result["status"], 16) != 1:
            in_error = (result.get("error") or {}).get("data")
            raise Reverted(revert_reason(result.get("returnData")) or revert_reason(in_error))
        _check_answer(step, result["returnData"])
    logs = [log for result in results for log in result["logs"]]
    return DryRun([int(result["gasUsed"], 16) for result in results], Effects.logged(logs, sender))


async def _call_first(node: Node, sender: str, steps: Sequence[Step]) -> DryRun:
    """Later steps build on the first, so a plain call cannot try them."""
    call = steps[0].as_call(sender)
    _check_answer(steps[0], await node.ask("eth_call", call, "latest"))
    gas = await node.number("eth_estimateGas", call)
    return DryRun([gas] + [_UNTRIED_GAS] * (len(steps) - 1), None)


def _check_answer(step: Step, answer: str) -> None:
    # Tether answers nothing, which is success. Some tokens answer false instead of reverting.
    if step.data.startswith(_ANSWER_TRUE) and from_hex(answer) == bytes(32):
        raise Reverted("the token answers false")


async def raised_grants(chain: Chain, sender: str, effects: Effects) -> list[Grant]:
    """Return the logged allowances that exceed today's.

    Many tokens also log an approval when an allowance is spent, which grants nothing.
    """

    async def before(grant: Grant) -> int:
        try:
            return await chain.allowance(grant.asset, sender, grant.spender)
        except Declined:
            return 0

    return [grant for grant in effects.grants.values() if grant.amount > await before(grant)]
