"""The audit filters in a URL, held to what the viewer may see."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Depends, Request
from pydantic.alias_generators import to_camel

from signoff.server.access import Auditor
from signoff.server.identity import Identity
from signoff_audit.filters import as_meant
from signoff_audit.queries import Query
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import to_model

_TIMES = ("start", "end")
_FIELDS = [to_camel(name) for name in Query.model_fields if name not in _TIMES]
_PAGING = ("after", "before", "limit", "newestFirst", "payloads")

FILTERS = (*_FIELDS, *_TIMES)
OPENAPI_FILTERS: dict[str, Any] = {
    "parameters": [
        {"name": name, "in": "query", "schema": schema}
        for names, schema in (
            (_FIELDS, {"type": "array", "items": {"type": "string"}}),
            (_TIMES, {"type": "string", "examples": ["2026-12-01", "7d"]}),
        )
        for name in names
    ]
}


def within_tenant(query: Query, who: Identity) -> Query:
    """The default tenant keeps the log, and so reads all of it. Any other reads its own events."""
    for tenant in query.filters().get("tenant", ()):
        who.require_tenant(tenant)
    return query.model_copy(update={"tenant": (who.tenant,)}) if who.tenant else query


def query_of(request: Request, who: Identity, others: Sequence[str] = _PAGING) -> Query:
    """Read the audit filters in a request's address, held to what `who` may see.

    A filter may be repeated. An empty one, as a form sends it, is no filter.

    `others` are the other parameters that the address may have.
    """
    sent = request.query_params
    # A misspelt filter, if it were ignored, would list or export everyone's events.
    for name in sent:
        if name not in (*FILTERS, *others):
            raise ConfigError(f'There is no filter "{name[:64]}". Use {", ".join(FILTERS)}')
    asked: dict[str, Any] = {name: sent[name] for name in _TIMES if sent.get(name, "").strip()}
    asked |= {name: as_meant(name, filter(None, sent.getlist(name)), name) for name in _FIELDS}
    query = to_model(asked, Query, "The filter")
    if query.start and query.end and query.start >= query.end:
        raise ConfigError(
            f"The period's start, {sent['start']}, is not before its end, {sent['end']}"
        )
    return within_tenant(query, who)


async def _audit_query(request: Request, who: Auditor) -> Query:
    return query_of(request, who)


AuditQuery = Annotated[Query, Depends(_audit_query)]
