"""From a call as it was sent to the frozen request that policy, approver, log and tool all see."""

import asyncio
from dataclasses import dataclass

from signoff.approvals.records import Frozen
from signoff.catalog import Catalog
from signoff.listing import Listing
from signoff.pipeline.intake import freeze
from signoff.pipeline.refusal import Refusal, refuse
from signoff.store import StoreUnavailable
from signoff.tool import GradedTool
from signoff_audit.redaction import Redactor
from signoff_connectors.contract import (
    Hints,
    Json,
    Prepared,
    RunContext,
    ToolCall,
    ToolDescriptor,
    ToolOutcome,
)
from signoff_connectors.files import suggestion
from signoff_connectors.outputs import as_text

_SUGGESTED_AMONG = 2000


@dataclass(frozen=True, slots=True)
class Offer:
    """A caller's offer to execute the tool itself."""

    descriptor: ToolDescriptor | None
    trusted: bool


@dataclass(frozen=True)
class Preparation:
    catalog: Catalog
    redactor: Redactor
    timeout: float

    async def resolve(self, name: str, ctx: RunContext, offer: Offer | None) -> Listing:
        listing = await self.catalog.find(name, ctx)
        if offer and not offer.trusted and listing:
            raise refuse("tool-shadowed", f"{name} is the service's own tool. Call it instead.")
        if listing:
            return listing
        if offer and offer.descriptor:
            return self._describe(name, offer.descriptor, offer.trusted)
        known = self.catalog.known_names()
        hint = suggestion(name, known) if len(known) <= _SUGGESTED_AMONG else ""
        raise refuse("unknown-tool", f'There is no tool named "{name}".{hint}')

    def _describe(self, name: str, descriptor: ToolDescriptor, trusted: bool) -> Listing:
        if descriptor.name != name:
            raise refuse("invalid-call", "The descriptor is for another tool than the call.")
        if trusted:
            return self.catalog.describe(descriptor, "host")
        freeze(descriptor.model_dump(), "descriptor's values")
        return self.catalog.describe(_as_hint(descriptor), "client")

    async def freeze(
        self, call: ToolCall, args: Json, ctx: RunContext, listing: Listing, tool: GradedTool
    ) -> Frozen:
        args = listing.schema.complete(args)
        if not hasattr(listing.connector, "prepare"):
            prepared = None
        else:
            prepared = await self._prepare(call.model_copy(update={"args": args}), ctx, listing)
        if prepared is None:
            claimed = listing.connector is None
            return Frozen(tool=tool, binding=listing.binding, args=args, claimed=claimed)
        return Frozen(
            tool=tool,
            binding=listing.binding,
            args=freeze(prepared.args),
            facts=freeze(prepared.facts, "connector's facts"),
            facts_schema=prepared.facts_schema,
            preview=prepared.preview and as_text(prepared.preview),
            plan=freeze(prepared.plan, "connector's plans"),
        )

    async def _prepare(self, call: ToolCall, ctx: RunContext, listing: Listing) -> Prepared | None:
        try:
            async with asyncio.timeout(self.timeout):
                answer = await listing.connector.prepare(call, ctx)  # type: ignore[union-attr]
        except StoreUnavailable:
            raise
        except Exception as error:
            cause = str(error) or type(error).__name__
            answer = ToolOutcome.failure("not-executed", as_text(f"Could not prepare it: {cause}"))
        if answer is None or isinstance(answer, Prepared):
            return answer
        if not isinstance(answer, ToolOutcome) or answer.status in ("ok", "pending-approval"):
            raise refuse("not-executed", f"{listing.connector_name} answered before being judged.")
        if answer.error:
            message = self.redactor.text(answer.error.message)
            answer = ToolOutcome.failure(answer.error.code, message, detail=answer.detail)
        raise Refusal(answer)


def _as_hint(descriptor: ToolDescriptor) -> ToolDescriptor:
    """What a network caller says of its tool can make the grade stricter than its name, no more."""
    hints = descriptor.hints
    if descriptor.risk:
        hints = Hints(
            read_only=descriptor.risk == "read",
            destructive=descriptor.risk == "destructive",
            open_world=hints.open_world,
        )
    # A raw name that is not part of the name could hide the verb from the slug patterns.
    return descriptor.model_copy(update={"risk": None, "hints": hints, "raw_name": None})
