"""What every action that sends transactions does after the approval: sign, send and watch."""

import asyncio
import time
from contextlib import suppress
from itertools import count

from signoff_connectors.backoff import backoff
from signoff_connectors.contract import Json, PreparedCall, ToolOutcome
from signoff_connectors.onchain.chain import Chain
from signoff_connectors.onchain.connector import Action, Caller, failure
from signoff_connectors.onchain.effects import Effects, Movement
from signoff_connectors.onchain.journal import REORGANISATION_SECONDS, Mined, Record
from signoff_connectors.onchain.plan import Plan
from signoff_connectors.onchain.receipts import (
    Settlement,
    earlier_steps,
    final_height,
    find_settlement,
    traced_coin,
)
from signoff_connectors.onchain.sender import Sender
from signoff_connectors.onchain.tool import Declined, Tool
from signoff_connectors.rest import RestError

TRACE_PATIENCE_SECONDS = 30.0
_PLAIN_TRANSFER_GAS = 21_000


class Sending(Action):
    """An action whose plan is signed once, and followed until its block is final."""

    def __init__(self, tool: type[Tool], chain: Chain) -> None:
        super().__init__(tool)
        self._chain = chain

    async def _sign(self, plan: Plan, sender: Sender, caller: Caller) -> Record:
        """Check that the plan still holds, and sign it. Raises `Declined`."""
        raise NotImplementedError

    async def _outcome(
        self, plan: Plan, record: Record, settlement: Settlement, sender: Sender
    ) -> ToolOutcome:
        """Say what the settlement means for the call."""
        raise NotImplementedError

    async def execute(self, call: PreparedCall, caller: Caller) -> ToolOutcome:
        """Sign the plan once, broadcast it, and wait for its receipt."""
        plan = Plan.model_validate(call.plan)
        detail = caller.detail(plan.chain_id, plan.sender)
        if not plan.steps:
            return ToolOutcome.success(plan.output, detail=detail)
        try:
            sender = await Sender.open(self._chain, plan, caller, call.key)
            record = await sender.journal.record(call.key) or await self._sign(plan, sender, caller)
        except (Declined, RestError) as error:
            return failure(error, detail, "Nothing was sent.")
        if not record.hashes:
            return _never_signed(detail)
        return await self._await_settlement(plan, sender, record, detail)

    async def _await_settlement(
        self, plan: Plan, sender: Sender, record: Record, detail: Json
    ) -> ToolOutcome:
        """From here on the bytes may be anywhere, so no error means that nothing was sent."""
        give_up = time.monotonic() + self._chain.settings.receipt_timeout.total_seconds()
        trouble = None
        for tries in count(1):
            try:
                await sender.push(record)
            except (Declined, RestError) as error:
                trouble = str(error)
            try:
                if outcome := await self._look(plan, sender, detail):
                    return outcome
            except (Declined, RestError) as error:
                trouble = str(error)
            pause = backoff(tries, 0.05, 2)
            if time.monotonic() + pause > give_up:
                break
            await asyncio.sleep(pause)
        return _waiting(record, sender.last_refusal or trouble, detail)

    async def reconcile(self, call: PreparedCall, caller: Caller) -> ToolOutcome | None:
        """Return what the chain says of the call now, and send it again if the node lacks it."""
        plan, node = Plan.model_validate(call.plan), self._chain.node
        detail = caller.detail(plan.chain_id, plan.sender)
        sender = await Sender.open(self._chain, plan, caller, call.key)
        record = await sender.journal.record_or_fence(call.key)
        if not record.hashes:
            return _never_signed(detail)
        # Asked first: a receipt from before the answer may be of a block that has since gone.
        final = await final_height(node)
        if outcome := await self._look(plan, sender, detail, final):
            return outcome
        if await node.sent_count(plan.sender) > record.last_nonce:
            return None
        with suppress(Declined, RestError):
            await sender.push(record)
        if outcome := await self._look(plan, sender, detail, final):
            return outcome
        gone = "Its block has left the chain" if record.mined else None
        return _waiting(record, ". ".join(filter(None, (gone, sender.last_refusal))), detail)

    async def _look(
        self, plan: Plan, sender: Sender, detail: Json, final: int | None = None
    ) -> ToolOutcome | None:
        """None until the call's last nonce is mined, and confirmed as deeply as settings ask."""
        node, record = self._chain.node, await sender.journal.record_or_fence(sender.key)
        if not (settlement := await find_settlement(node, plan, record)):
            return None
        later = self._chain.settings.confirmations - 1
        if later and (await node.head()).number < settlement.block + later:
            return None
        mined, block_hash = record.mined, settlement.receipt["blockHash"]
        if not mined or (mined.hash, mined.block_hash) != (settlement.hash, block_hash):
            mined = Mined(
                hash=settlement.hash,
                block_hash=block_hash,
                is_own=settlement.is_own,
                seen_at=time.time(),
                earlier=await earlier_steps(node, plan, record),
            )
            record = await sender.journal.note_mined(sender.key, mined)
        if mined.coin is None and (coin := await self._coin(plan, settlement, mined)) is not None:
            mined = mined.model_copy(update={"coin": coin})
            record = await sender.journal.note_mined(sender.key, mined)
        if final is None:
            is_final = time.time() - mined.seen_at > REORGANISATION_SECONDS
        else:
            is_final = settlement.block <= final
        outcome = await self._outcome(plan, record, settlement, sender)
        return outcome.model_copy(
            update={"detail": detail | outcome.detail, "provisional": not is_final}
        )

    async def _coin(
        self, plan: Plan, settlement: Settlement, mined: Mined
    ) -> list[Movement] | None:
        """How the chain's coin moved, if that matters and the node tells. Each look asks anew."""
        if not (settlement.is_own and plan.moves_coin):
            return None
        if int(settlement.receipt["gasUsed"], 16) == _PLAIN_TRANSFER_GAS:
            return Effects.declared(plan.steps, plan.sender).movements
        try:
            return await traced_coin(self._chain.node, settlement.hash)
        except RestError:
            # Providers withhold traces in too many ways to tell that from a passing error.
            if time.time() - mined.seen_at < TRACE_PATIENCE_SECONDS:
                raise
            return None


def _waiting(record: Record, cause: str | None, detail: Json) -> ToolOutcome:
    waiting = f"Transaction {record.hashes[-1]} is signed, and not confirmed yet"
    why = ". ".join(filter(None, (waiting, cause)))
    return ToolOutcome.unknown(why, detail=detail | {"txHash": record.hashes[-1]})


def _never_signed(detail: Json) -> ToolOutcome:
    message = "The call was interrupted before anything was signed. Nothing was sent."
    return ToolOutcome.failure("not-sent", message, detail=detail, no_effect=True)
