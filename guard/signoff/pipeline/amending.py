"""The call that takes a waiting one's place when an approver changes its arguments.

An approver's process often lacks the tool, which lives with the agent. The new call is then checked
against the definition in the log, and prepared by the process that comes to run it.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from signoff.base import clock
from signoff.base.offload import offload
from signoff.config.rule_files import Rules
from signoff.model.calls import Amendment, Header, Record, new_id
from signoff.model.refusal import Refusal, refuse
from signoff.pipeline.admission import Admission
from signoff.pipeline.intake import copy_json
from signoff.pipeline.preparation import Preparation
from signoff.state.cases import Case
from signoff.state.documents import stored_text
from signoff.tools.listing import Listing
from signoff_connectors.contract import Json, ToolCall, ToolDescriptor

_KEPT = ("claimed", "checked_by", "document_hash", "hooked")


@dataclass(frozen=True)
class Amending:
    """Takes an amended call through the steps before the decision."""

    preparation: Preparation
    admission: Admission

    async def draft(self, old: Record, args: Json, author: str, rules: Rules) -> Case:
        """Validate, prepare, grade and judge `old` with these arguments. Raises a `Refusal`."""
        before, name, call_id = old.request, old.header.tool, old.header.call_id
        new = Record(
            new_id(),
            clock.now(),
            Header(ctx=old.ctx, call_id=call_id, tool=name, amends=old.id),
            # The agent's repeats still send its own arguments, and must find this call.
            identity=old.identity,
            content_key=old.content_key,
            fingerprint=old.fingerprint,
        )
        args = await offload(args, lambda: copy_json(args))
        own = await self._own_listing(old)
        listing = own or await self._logged_listing(old)
        tool = self.admission.grade(new, listing, rules)
        call = ToolCall(id=call_id, tool=name, args=args)
        checked = await self.preparation.check(call, args, old.ctx, listing, tool)
        earlier = before.amendment
        amendment = Amendment(
            original=earlier.original if earlier else before.judged_args,
            authors=sorted({author, *(earlier.authors if earlier else ())}),
            is_prepared=own is not None,
        )
        kept = {name: getattr(before, name) for name in _KEPT}
        checked = replace(checked, amendment=amendment, **kept)
        return await self.admission.prepare(new, checked, tool, listing, rules)

    async def _own_listing(self, old: Record) -> Listing | None:
        with suppress(Refusal):
            listing = await self.preparation.resolve(old.header.tool, old.ctx, None)
            return listing if listing.binding == old.request.binding else None
        return None

    async def _logged_listing(self, old: Record) -> Listing:
        checked, store = old.request, self.admission.cases.store
        text = await store.lookup(lambda db: stored_text(db, checked.tool.definition_hash))
        # Policy and approvers go by facts and previews, which only the connector can work out.
        if text is None or checked.facts or checked.preview:
            why = f"Only a process that has {old.header.tool} can prepare other arguments for it."
            raise refuse("tool-not-here", why)
        listing = Listing(ToolDescriptor.model_validate_json(text), checked.tool.connector)
        listing.definition_hash, listing.binding = checked.tool.definition_hash, checked.binding
        return listing
