"""A proposal's effects in words for the approver, and as facts for policy."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from signoff_connectors.onchain.abi import NATIVE, ZERO, checksummed
from signoff_connectors.onchain.amounts import POLICY_MAX, for_policy
from signoff_connectors.onchain.chain import TOTAL_SUPPLY, Chain, Party
from signoff_connectors.onchain.effects import Effects, Grant
from signoff_connectors.onchain.facts import SEVERAL, UNKNOWN, Facts
from signoff_connectors.onchain.plan import Bound, Plan, Proposal
from signoff_connectors.onchain.tool import Declined

_ENDLESS = 2**128
_MOST_LINES = 30


async def is_unlimited(chain: Chain, grant: Grant) -> bool:
    """Whether an allowance is so large that it limits nothing, as the whole supply is."""
    if grant.amount >= _ENDLESS:
        return True
    try:
        (supply,) = await chain.node.read(grant.asset, TOTAL_SUPPLY)
    except Declined:
        return False
    return grant.item is None and bool(0 < supply <= grant.amount)


async def describe_grant(chain: Chain, grant: Grant, spender: object) -> str:
    """Describe an allowance, as in `let SPENDER take up to 5 USDC`."""
    token = await chain.asset(grant.asset)
    if grant.item is not None:
        return f"let {spender} take item {grant.item} {token.label}"
    if await is_unlimited(chain, grant):
        return f"let {spender} take UNLIMITED amounts {'of ' if token.symbol else ''}{token.label}"
    if not grant.amount:
        return f"stop {spender} from taking any {token.label}"
    return f"let {spender} take up to {token.format(grant.amount)}"


async def describe_breach(chain: Chain, bound: Bound, change: int) -> str:
    """Describe a broken bound, as in `the balance of HOLDER by -9 USDC, not -1 USDC`."""
    token = await chain.asset(bound.asset)
    limit = bound.least if change < bound.least else bound.most or 0
    found = f"the balance of {checksummed(bound.holder)} by {token.format(change)}"
    which = "" if bound.item is None else f" (item {bound.item})"
    return f"{found}{which}, not {token.format(limit)}"


def describe_fee(chain: Chain, expected: int, most: int) -> str:
    """Return the line of a preview that states the fee."""
    about = chain.coin.format(_two_digits(expected))
    return f"Network fee: about {about}, at most {chain.coin.format(most)}."


async def preview(chain: Chain, proposal: Proposal, plan: Plan, effects: Effects, fee: int) -> str:
    """Write what the approver reads: the summary, balance changes, allowances and fee."""
    names = {party.address: str(party) for party in proposal.parties}
    names |= {plan.sender: "this wallet", ZERO: "burnt"}

    def name(address: str) -> str:
        return names.get(address) or str(Party(address))

    lines = [proposal.summary, f"Signed by {checksummed(plan.sender)} on {chain.name}."]
    if not plan.steps:
        return "\n".join(lines)
    if not plan.simulated:
        lines.append("NOT SIMULATED: the node lacks eth_simulateV1. More may move than is shown.")
    if changes := await _change_lines(chain, plan, effects, names):
        heading = "Balance changes" + (", as simulated:" if plan.simulated else ":")
        lines += [heading, *_indented(changes)]
    if plan.grants and plan.action != "approve":
        grants = [await describe_grant(chain, grant, name(grant.spender)) for grant in plan.grants]
        lines += ["Allowances:", *_indented(grants)]
    if plan.deadline:
        lines.append(f"Valid until {format_time(plan.deadline)}.")
    lines.append(describe_fee(chain, fee, plan.max_fee))
    return "\n".join(lines)


def format_time(timestamp: int) -> str:
    """Format a Unix time in UTC, to the minute."""
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


async def _change_lines(
    chain: Chain, plan: Plan, effects: Effects, names: dict[str, str]
) -> list[str]:
    lines = []
    # The sender's own losses come first, so that no flood of logs can push them out of sight.
    changes = effects.changes()
    for balance in sorted(changes, key=lambda each: (each.holder != plan.sender, changes[each])):
        holder, change = balance.holder, changes[balance]
        minted = holder == ZERO and change < 0
        if minted or (plan.action == "swap" and holder != plan.sender):
            continue
        words = (await chain.asset(balance.asset)).format(change)
        items = ", ".join(map(str, effects.items(balance)))
        which = f", item {items}" if items else ""
        lines.append(f"{names.get(holder) or Party(holder)}: {'+' * (change > 0)}{words}{which}")
    return lines


def _indented(lines: Sequence[str]) -> list[str]:
    rest = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return [f"  {line}" for line in [*lines[:_MOST_LINES], *rest]]


def _two_digits(number: int) -> int:
    return round(number, 2 - len(str(number)))


async def facts_from_effects(chain: Chain, plan: Plan, effects: Effects) -> Facts:
    """Whatever others gain, or may take afterwards, counts as spent.

    What has no single amount gets the largest, so that no cap and no budget lets it through.
    """
    spent = [
        (asset, holder, change)
        for (asset, holder, _), change in effects.changes().items()
        if holder != plan.sender and change > 0
    ]
    spent += [(grant.asset, grant.spender, grant.amount) for grant in plan.grants]
    unlimited = any([await is_unlimited(chain, grant) for grant in plan.grants])
    assets = {asset for asset, _, _ in spent}
    # Calldata that only pays coin says nothing of the tokens that the contract may take as well.
    if not plan.simulated and assets <= {NATIVE}:
        return Facts(token=UNKNOWN, recipient=UNKNOWN, amount=POLICY_MAX)
    if not spent:
        return Facts()
    recipient = _the_one({holder for _, holder, _ in spent})
    if len(assets) > 1:
        return Facts(token=SEVERAL, recipient=recipient, amount=POLICY_MAX, unlimited=unlimited)
    token = await chain.asset(_the_one(assets))
    return Facts(
        token=token.address,
        symbol=token.symbol,
        recipient=recipient,
        amount=for_policy(sum(amount for _, _, amount in spent), token.decimals),
        unlimited=unlimited,
    )


def _the_one(values: Collection[str]) -> str:
    return next(iter(values)) if len(values) == 1 else SEVERAL
