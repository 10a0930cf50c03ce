"""The start and end of each call, for a live view of an agent at work.

They are read from the log, so they cover every replica, can be resumed, and cost a call nothing.
"""

import json
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ConfigDict

from signoff_audit.events import Event
from signoff_audit.queries import Query
from signoff_connectors.contract import Json, Model, Principal, ToolError
from signoff_connectors.names import name_start

if TYPE_CHECKING:
    from signoff.audit.trail import Trail

_SUMMARY_LENGTH = 200


class Display(Model):
    """How an interface may label a call."""

    model_config = ConfigDict(extra="ignore")

    name: str
    """The toolkit, or the tool's own name when the guard knows no such tool."""
    summary: str = ""
    kind: str | None = None
    """The origin: `internal`, `mcp`, `composio` or `goat`."""


class ToolEvent(Model):
    """The start or the end of a call.

    A call that is refused has an end and no start. One that waits for approval has neither.
    """

    model_config = ConfigDict(extra="ignore")

    type: Literal["tool_start", "tool_end"]
    tool_name: str
    display: Display
    index: int
    """Its place in the log. Pass the last one seen as `after` to resume."""
    at: str
    call_key: str | None = None
    """The same on a call's start and end."""
    call_id: str | None = None
    run_id: str | None = None
    subject: str | None = None
    tenant: str = ""
    args: Json | None = None
    status: str | None = None
    output: Any = None
    truncated: bool = False
    """`output` is the start of the text of an output that was too long for the log."""
    error: ToolError | None = None


class ParsedToolEvent(Model):
    """A tool event, reduced to what an interface shows."""

    start: bool
    connector: str
    action: str
    """The tool's name without its connector's prefix."""
    result: Any = None
    error: str | None = None


def parse_tool_event(event: ToolEvent | Mapping[str, Any] | str | bytes) -> ParsedToolEvent | None:
    """What an interface shows of an event, or of its JSON. None for any other kind of event."""
    if not isinstance(event, ToolEvent):
        fields = json.loads(event) if isinstance(event, str | bytes) else event
        if not isinstance(fields, Mapping) or fields.get("type") not in ("tool_start", "tool_end"):
            return None
        event = ToolEvent.model_validate(fields)
    return ParsedToolEvent(
        start=event.type == "tool_start",
        connector=event.display.name,
        action=_action(event.tool_name, event.display.name, event.display.kind),
        result=event.output,
        error=event.error.message if event.error else None,
    )


async def follow_tools(
    trail: "Trail",
    principal: Principal | str | None,
    tenant: str | None,
    run_id: str | None,
    after: int | None,
) -> AsyncGenerator[ToolEvent, None]:
    """The events of `Guard.tool_events`."""
    if isinstance(principal, Principal):
        tenant, principal = principal.tenant, principal.subject
    elif principal is not None:
        # A subject names someone only within one tenant.
        tenant = tenant or ""
    kinds = ["policy-decision", "tool-call", "approval"]
    query = Query(kind=kinds, principal=principal, tenant=tenant, run=run_id)
    async with aclosing(trail.tail(query, after=after, payloads=True)) as logged:
        async for event in logged:
            has_ended = event.kind == "tool-call" or event.detail.get("action") == "unclaim"
            if has_ended or event.detail.get("decision") == "run":
                yield _tool_event(event)


def _tool_event(event: Event) -> ToolEvent:
    tool, payload = event.tool or "", event.payload or {}
    toolkit, origin = event.detail.get("toolkit") or tool, event.detail.get("origin")
    action, started = _action(tool, toolkit, origin), event.kind == "policy-decision"
    error = None
    if started:
        summary = payload.get("preview") or f"Running {action}"
    elif event.outcome == "ok":
        summary = f"Finished {action}"
    else:
        code = event.detail.get("errorCode") or event.outcome or "not-executed"
        summary = payload.get("error") or payload.get("reason") or code
        error = ToolError(code=code, message=summary)
    return ToolEvent(
        type="tool_start" if started else "tool_end",
        tool_name=tool,
        display=Display(
            name=toolkit, summary=" ".join(summary.split())[:_SUMMARY_LENGTH], kind=origin
        ),
        index=event.index,
        at=event.at,
        call_key=event.call_key,
        call_id=event.call_id,
        run_id=event.run_id,
        subject=event.subject,
        tenant=event.tenant,
        args=payload.get("args"),
        status=event.outcome,
        output=payload.get("output", payload.get("outputText")),
        truncated="outputText" in payload,
        error=error,
    )


def _action(tool: str, toolkit: str, origin: str | None) -> str:
    prefix = f"{origin}_{toolkit}" if origin in ("mcp", "goat") else toolkit
    return tool.removeprefix(name_start(prefix))
