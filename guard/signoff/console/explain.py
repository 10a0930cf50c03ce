"""The Policy page's question: what the guard would do with a call. Asking has no effect."""

from pydantic import BaseModel

from signoff.guard import Guard
from signoff.model.refusal import Refusal
from signoff.pipeline.explanation import Explanation
from signoff.server.identity import Identity
from signoff_connectors.contract import Json, Presence, Principal, RunContext, ToolCall
from signoff_connectors.errors import SignoffError
from signoff_connectors.files import parse_json


class ExplainForm(BaseModel):
    """The explain form, as it was filled in."""

    tool: str = ""
    args: str = ""
    subject: str = ""
    roles: str = ""
    tenant: str = ""
    attributes: str = ""
    agent: str = ""
    venue: str = ""
    presence: Presence = "present"

    def context(self, who: Identity) -> RunContext:
        """A connector prepares the call as its principal, and may read their data to do so."""
        principal, subject, tenant = who.principal, self.subject.strip(), self.tenant.strip()
        if subject or tenant or self.roles.strip() or self.attributes.strip():
            who.require_may_explain_as_another()
            principal = Principal(
                subject=subject or who.subject,
                tenant=tenant,
                roles=[role.strip() for role in self.roles.split(",") if role.strip()],
                attributes=_object(self.attributes, "Attributes", '{"team": "sales"}'),
            )
        agent, venue = self.agent.strip(), self.venue.strip() or "api"
        return RunContext(principal=principal, agent=agent, presence=self.presence, venue=venue)


async def answer(guard: Guard, question: ExplainForm, ctx: RunContext) -> Explanation:
    """Explain a call to a connector's tool, or to one that an agent runs itself."""
    args = _object(question.args, "Arguments", '{"amount": 500}')
    call = ToolCall(tool=question.tool.strip(), args=args)
    try:
        return await guard.internals.explain(call, ctx)
    except Refusal as refusal:
        if link := refusal.outcome.connect:
            # Whoever opened the link would attach their account to the call's principal.
            raise SignoffError(
                f"This person must first connect an account for {link.toolkit}."
            ) from None
        raise


def _object(typed: str, label: str, example: str) -> Json:
    value = parse_json(typed.removeprefix("\ufeff").strip() or "{}", label)
    if not isinstance(value, dict):
        raise SignoffError(f"{label}: write one JSON object, such as {example}")
    return value
