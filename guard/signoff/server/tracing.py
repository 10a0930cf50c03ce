"""OpenTelemetry spans for calls. FastAPI makes those for requests. Both need a provider."""

import os
from collections.abc import Awaitable, Mapping
from typing import Any, TypeVar

from opentelemetry import trace

from signoff.model.approvals import Claim
from signoff_connectors.contract import ToolOutcome
from signoff_connectors.errors import ConfigError, extra

Step = TypeVar("Step", bound=Claim | ToolOutcome)

_NAMELESS = ("unknown-tool", "invalid-call")
_TRACED = ("/calls", "/claims", "/finish", "/resume", "/mcp")


def is_untraced(scope: Mapping[str, Any]) -> bool:
    """A request's span holds its address, where other routes keep codes and subjects."""
    return scope.get("method") != "POST" or not scope["path"].endswith(_TRACED)


def export_spans() -> None:
    """Send spans where OpenTelemetry's own environment variables say, if they name a place."""
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{part}ENDPOINT") for part in ("", "TRACES_")):
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ModuleNotFoundError as error:
        raise ConfigError(f"Exporting spans needs {extra('otel')}") from error
    name = os.environ.get("OTEL_SERVICE_NAME") or "signoff"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


async def traced(tool: str, venue: str, attempt: Awaitable[Step]) -> Step:
    """One attempt at a call as a span, which holds no subject, argument, output or message."""
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return await attempt  # There is no provider, and even a span that goes nowhere costs time.
    attributes = {"gen_ai.operation.name": "execute_tool", "signoff.venue": venue}
    with trace.get_tracer("signoff").start_as_current_span(
        "execute_tool", attributes=attributes, record_exception=False
    ) as span:
        step = await attempt
        if span.is_recording():
            _describe(span, tool, step)
        return step


def _describe(span: trace.Span, tool: str, step: Claim | ToolOutcome) -> None:
    if isinstance(step, Claim):
        facts = {"signoff.status": "claimed"}
    else:
        found = {
            "signoff.status": step.status,
            "signoff.cause": step.cause,
            "signoff.approval_id": step.approval_id,
            "error.type": step.error.code if step.error else None,
        }
        facts = {name: value for name, value in found.items() if value}
    if "error.type" in facts:
        span.set_status(trace.StatusCode.ERROR)
    # A name that is no tool's is whatever the caller wrote.
    if facts.get("error.type") not in _NAMELESS:
        span.update_name(f"execute_tool {tool}")
        facts["gen_ai.tool.name"] = tool
    span.set_attributes(facts)
