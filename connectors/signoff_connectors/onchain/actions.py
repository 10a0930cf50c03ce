"""What tools do on a chain: read it, or take a transaction from proposal to signature."""

from collections.abc import Awaitable, Callable
from typing import Any

from signoff_connectors.contract import (
    UNEXPECTED_EFFECT,
    Prepared,
    PreparedCall,
    ToolCall,
    ToolOutcome,
)
from signoff_connectors.onchain.abi import checksummed
from signoff_connectors.onchain.amounts import for_policy
from signoff_connectors.onchain.chain import Chain
from signoff_connectors.onchain.connector import Caller, Read
from signoff_connectors.onchain.effects import Effects
from signoff_connectors.onchain.facts import NONE, facts_schema
from signoff_connectors.onchain.fees import GasPrice, gas_price
from signoff_connectors.onchain.following import Sending
from signoff_connectors.onchain.journal import Record
from signoff_connectors.onchain.node import Block
from signoff_connectors.onchain.outcomes import mined_outcome
from signoff_connectors.onchain.plan import Plan, Proposal, bounds_as_previewed
from signoff_connectors.onchain.preview import (
    describe_breach,
    describe_grant,
    facts_from_effects,
    format_time,
    preview,
)
from signoff_connectors.onchain.receipts import Settlement
from signoff_connectors.onchain.sender import Sender
from signoff_connectors.onchain.simulation import DryRun, dry_run, raised_grants
from signoff_connectors.onchain.tool import Declined, Tool


class ChainRead(Read):
    """A read that first checks that the node is on the configured chain."""

    def __init__(
        self, tool: type[Tool], chain: Chain, read: Callable[[Any, Caller], Awaitable[Any]]
    ) -> None:
        super().__init__(tool, read)
        self._chain = chain

    async def execute(self, call: PreparedCall, caller: Caller) -> ToolOutcome:
        """Read, and record the chain's id in the outcome's detail."""
        await self._chain.node.verify()
        outcome = await super().execute(call, caller)
        return outcome.model_copy(update={"detail": {"chain": self._chain.id}})


class Transact(Sending):
    """An action that sends transactions. `propose` takes the arguments and the sender."""

    def __init__(
        self, tool: type[Tool], chain: Chain, propose: Callable[[Any, str], Awaitable[Proposal]]
    ) -> None:
        super().__init__(tool, chain)
        self._propose = propose

    async def prepare(self, call: ToolCall, caller: Caller) -> Prepared:
        """Simulate the call, and return its plan, its facts and its preview."""
        chain, args, sender = self._chain, self.parse(call.args), await caller.address()
        await chain.node.verify()
        proposal = await self._propose(args, sender)
        plan, effects, fee = await self._plan(proposal, sender)
        facts = proposal.facts or await facts_from_effects(chain, plan, effects)
        common = {
            "action": plan.action,
            "chain": chain.id,
            "sender": sender,
            "contract": plan.steps[-1].to if plan.steps else NONE,
            "value": for_policy(sum(step.value for step in plan.steps), chain.coin.decimals),
            "simulated": plan.simulated,
        }
        return Prepared(
            args=proposal.args.to_json(),
            facts=facts.to_json() | common,
            facts_schema=facts_schema(),
            preview=await preview(chain, proposal, plan, effects, fee),
            plan=plan.to_json(),
        )

    async def _plan(self, proposal: Proposal, sender: str) -> tuple[Plan, Effects, int]:
        """The plan, its expected effects and its expected fee."""
        declared = Effects.declared(proposal.steps, sender)
        plan = Plan(
            chain_id=self._chain.id,
            sender=sender,
            action=proposal.action,
            steps=list(proposal.steps),
            max_fee=self._chain.max_fee,
            simulated=not proposal.steps,
            bounds=list(proposal.bounds),
            grants=list(declared.grants.values()),
            deadline=proposal.deadline,
            output=proposal.output,
        )
        if not plan.steps:
            return plan, declared, 0
        trial = await dry_run(self._chain, sender, plan.steps)
        price = await self._affordable(plan, trial, await self._chain.node.head())
        fee = price.expected * sum(trial.gas_used)
        if trial.effects is None:
            if proposal.must_simulate:
                lacks = "Only a simulation can show what this pays out, and the node lacks"
                raise Declined("unexpected-transaction", f"{lacks} eth_simulateV1")
            return plan, declared, fee
        if plan.action == "call":
            raised = await raised_grants(self._chain, sender, trial.effects)
            # The logs know better: calldata cannot tell an NFT's number from an amount.
            logged = {(grant.asset, grant.spender) for grant in raised}
            rest = [grant for grant in plan.grants if (grant.asset, grant.spender) not in logged]
            plan = plan.model_copy(update={"grants": [*rest, *raised]})
        else:
            await self._check(plan, trial.effects, UNEXPECTED_EFFECT)
        if plan.action != "swap":
            bounds = bounds_as_previewed(trial.effects.changes(), sender)
            plan = plan.model_copy(update={"bounds": bounds, "closed": True})
        return plan.model_copy(update={"simulated": True}), trial.effects, fee

    async def _sign(self, plan: Plan, sender: Sender, caller: Caller) -> Record:
        """The chain has moved on since the approval, so everything is tried again first."""
        head = await self._chain.node.head()
        if plan.deadline and head.now > plan.deadline:
            ended = f"This was valid until {format_time(plan.deadline)}"
            raise Declined("expired", f"{ended}. Make a new call for a new price")
        trial = await dry_run(self._chain, plan.sender, plan.steps)
        if plan.simulated:
            if trial.effects is None:
                raise Declined("unavailable", "The node no longer simulates")
            await self._check(plan, trial.effects, "effects-changed")
        price = await self._affordable(plan, trial, head)
        return await sender.sign(plan, trial.gas_limits, price, head)

    async def _affordable(self, plan: Plan, trial: DryRun, head: Block) -> GasPrice:
        gas = sum(trial.gas_limits)
        price = await gas_price(self._chain, head, gas, plan.max_fee)
        value = sum(step.value for step in plan.steps)
        await self._chain.require(self._chain.coin, plan.sender, value + gas * price.ceiling)
        return price

    async def _check(self, plan: Plan, effects: Effects, code: str) -> None:
        if breach := plan.breach(effects.changes()):
            raise Declined(code, f"This would change {await describe_breach(self._chain, *breach)}")
        for grant in await raised_grants(self._chain, plan.sender, effects):
            if not plan.allows(grant):
                words = await describe_grant(self._chain, grant, checksummed(grant.spender))
                raise Declined(code, f"This would also {words}")
        if not plan.shown_by(effects):
            raise Declined(code, "The token would log no such approval")

    async def _outcome(
        self, plan: Plan, record: Record, settlement: Settlement, sender: Sender
    ) -> ToolOutcome:
        return await mined_outcome(self._chain, plan, record, settlement, sender.last_refusal)
