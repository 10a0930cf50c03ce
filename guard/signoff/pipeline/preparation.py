"""From a call as it was sent to the checked call that policy, approver, log and tool all see."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from signoff.base.offload import offload
from signoff.model.calls import CheckedCall, Hooked, Record
from signoff.model.refusal import Refusal, refuse
from signoff.model.tool import GradedTool
from signoff.pipeline.intake import copy_json
from signoff.store import StoreUnavailable
from signoff.tools.catalog import Catalog
from signoff.tools.listing import NETWORK_CALLER, Listing
from signoff_audit.redaction import Redactor
from signoff_connectors.contract import (
    Json,
    Prepared,
    RunContext,
    ToolCall,
    ToolDescriptor,
    ToolOutcome,
)
from signoff_connectors.defaults import left_out, with_defaults
from signoff_connectors.errors import error_text
from signoff_connectors.files import suggestion
from signoff_connectors.outputs import as_text

_SUGGESTED_AMONG = 2000
_PREPARED = ("args", "defaults", "facts", "facts_schema", "preview", "plan")


@dataclass(frozen=True, slots=True)
class Offer:
    """A caller's offer to execute the tool itself."""

    descriptor: ToolDescriptor | None
    trusted: bool
    hooked: Hooked | None = None


@dataclass(frozen=True)
class Preparation:
    """The steps before the decision. Each raises a `Refusal` to end the call."""

    catalog: Catalog
    redactor: Redactor
    timeout: float
    replica: str
    """This process's name."""

    async def resolve(self, name: str, ctx: RunContext, offer: Offer | None) -> Listing:
        """Find the tool, or take the caller's word for it."""
        listing = None if offer and offer.hooked else await self.catalog.find(name, ctx)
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
        from signoff.pipeline.offers import as_hint

        return self.catalog.describe(as_hint(descriptor), NETWORK_CALLER)

    async def check(
        self, call: ToolCall, args: Json, ctx: RunContext, listing: Listing, tool: GradedTool
    ) -> CheckedCall:
        """Validate the arguments, find their defaults, and let the connector prepare."""
        screen = getattr(listing.connector, "screen", None)
        if screen and (mistake := screen(call.model_copy(update={"args": args}))):
            raise refuse("invalid-arguments", mistake)
        defaults = await _checked_defaults(args, listing)
        checked = CheckedCall(
            tool=tool,
            binding=listing.binding,
            checked_by=self.replica,
            # A connector that was shown the arguments may have changed or kept them.
            args=dict(args) if screen else args,
            defaults=defaults,
            claimed=listing.connector is None,
        )
        if not hasattr(listing.connector, "prepare"):
            return checked
        prepared = await self._prepare(call.model_copy(update={"args": args}), ctx, listing)
        if prepared is None:
            return replace(checked, args=dict(args))
        return await _as_prepared(checked, prepared, listing)

    async def complete(self, record: Record, listing: Listing) -> CheckedCall | Refusal:
        """`check` a call that was amended in a process without its tool."""
        shown = record.request
        assert shown.amendment
        call = ToolCall(id=record.header.call_id, tool=listing.name, args=shown.args)
        try:
            checked = await self.check(call, copy_json(shown.args), record.ctx, listing, shown.tool)
        except Refusal as refusal:
            return refusal
        made = {name: getattr(checked, name) for name in _PREPARED}
        amendment = shown.amendment.model_copy(update={"is_prepared": True})
        return replace(shown, **made, amendment=amendment)

    async def _prepare(self, call: ToolCall, ctx: RunContext, listing: Listing) -> Prepared | None:
        try:
            async with asyncio.timeout(self.timeout):
                answer = await listing.connector.prepare(call, ctx)  # type: ignore[union-attr]
        except StoreUnavailable:
            raise
        except Exception as error:
            cause = as_text(f"Could not prepare it: {error_text(error)}")
            answer = ToolOutcome.failure("not-executed", cause)
        if answer is None or isinstance(answer, Prepared):
            return answer
        if not isinstance(answer, ToolOutcome) or answer.status in ("ok", "pending-approval"):
            raise refuse("not-executed", f"{listing.connector_name} answered before being judged.")
        if answer.error:
            message = self.redactor.text(answer.error.message)
            answer = ToolOutcome.failure(answer.error.code, message, detail=answer.detail)
        raise Refusal(answer)


async def _as_prepared(checked: CheckedCall, prepared: Prepared, listing: Listing) -> CheckedCall:
    args, own = copy_json(prepared.args), copy_json(prepared.defaults, "connector's defaults")
    whole = await offload(args, lambda: listing.schema.with_defaults(with_defaults(args, own)))
    return replace(
        checked,
        args=args,
        defaults=left_out(args, whole) or None,
        facts=copy_json(prepared.facts, "connector's facts"),
        facts_schema=prepared.facts_schema,
        preview=prepared.preview and as_text(prepared.preview),
        plan=copy_json(prepared.plan, "connector's plans"),
    )


def _checked_defaults(args: Json, listing: Listing) -> Awaitable[Json | None]:
    """A check that may take seconds is made on a thread, so that other calls go on meanwhile."""
    if listing.connector is None and listing.connector_name == NETWORK_CALLER:
        from signoff.pipeline.offers import LimitedCheck

        check = LimitedCheck(listing.descriptor.input_schema)
        return asyncio.to_thread(_defaults, args, check.complete)
    return offload(args, _defaults, args, listing.schema.complete)


def _defaults(args: Json, complete: Callable[[Json], Json]) -> Json | None:
    return left_out(args, complete(args)) or None
