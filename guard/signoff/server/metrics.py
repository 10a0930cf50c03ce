"""`/metrics`. No label holds a subject, a tenant, a tool or anything else that a caller wrote."""

import hmac
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import get_args

from fastapi import APIRouter, Request
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.base.digests import digest
from signoff.guard import Guard
from signoff.model.tool import Grade
from signoff.server.access import bearer_token, signed_in
from signoff.server.openapi import operation_id
from signoff.server.replicas import disagreements, live_replicas
from signoff_audit import queries
from signoff_audit.sql import Connection
from signoff_connectors.contract import Json

router = APIRouter(tags=["operations"], generate_unique_id_function=operation_id)

_COUNTED = queries.Query(kind=["tool-call", "approval"])
_OUTCOMES = ("ok", "error", "blocked", "connect-required")
_METHODS = ("GET", "HEAD", "POST", "DELETE")
_HUMAN_SECONDS = (5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)
_TOOL_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 30, 120)


class Metrics:
    """Requests are this replica's. The rest comes from the database, and covers them all."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.token = guard.settings.auth.scrape_token()
        self._registry = ours = CollectorRegistry()
        ProcessCollector(registry=ours)
        self.requests = Histogram(
            "signoff_request_seconds",
            "Time until this replica began to answer.",
            ["method", "route", "status"],
            buckets=_TOOL_SECONDS,
            registry=ours,
        )
        self._calls = Counter(
            "signoff_calls", "Calls that ended.", ["risk", "outcome"], registry=ours
        )
        self._durations = Histogram(
            "signoff_tool_seconds", "Time that tools ran.", buckets=_TOOL_SECONDS, registry=ours
        )
        self._waits = Histogram(
            "signoff_decision_seconds",
            "Time from parking to a vote, cancellation or expiry.",
            ["action"],
            buckets=_HUMAN_SECONDS,
            registry=ours,
        )
        self._queue = Gauge("signoff_queue", "Calls that are open.", ["state"], registry=ours)
        self._alarms = Gauge("signoff_alarm", "1 while it holds.", ["name"], registry=ours)
        self._log_size = Gauge("signoff_log_events", "Events in the log.", registry=ours)
        # A series that first appears at 1 hides that call from `rate`.
        for risk in get_args(Grade):
            for outcome in _OUTCOMES:
                self._calls.labels(risk, outcome)
        self._counted = 0
        self._counting = threading.Lock()

    @asynccontextmanager
    async def from_now_on(self) -> AsyncIterator[None]:
        """Start counting at the log's present end, as a lifespan of the app."""
        self._counted = await self._guard.internals.store.log_size()
        yield

    async def text(self) -> bytes:
        """Bring the metrics up to date, and return them in Prometheus's text format."""
        guard, internals = self._guard, self._guard.internals
        await internals.store.read(self._catch_up)
        for state, count in (await guard.approvals.counts()).items():
            self._queue.labels(state).set(count)
        alarms = {
            "log-broken": internals.log_fault,
            "file-broken": internals.broken_files,
            "frozen": await guard.freezes.list(),
            "replicas-disagree": disagreements(await live_replicas(self._guard)),
        }
        for name, holds in alarms.items():
            self._alarms.labels(name).set(bool(holds))
        self._log_size.set(self._counted)
        return generate_latest(self._registry)

    def _catch_up(self, db: Connection) -> None:
        with self._counting:
            span = queries.period(db, _COUNTED, after=self._counted - 1)
            for row in queries.fetch(db, queries.matching(db, _COUNTED, span)):
                self._count(row.fields())
                self._counted = row.idx + 1
            self._counted = span.stop

    def _count(self, event: Json) -> None:
        detail = event.get("detail", {})
        if event["kind"] == "tool-call":
            self._calls.labels(event.get("risk", "ungraded"), event["outcome"]).inc()
            if "durationMs" in detail:
                self._durations.observe(detail["durationMs"] / 1000)
        elif "waitedMs" in detail:
            self._waits.labels(detail["action"]).observe(detail["waitedMs"] / 1000)


class Timing:
    """ASGI middleware that measures the time until each response begins."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._requests = app, metrics.requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request on, and record when its response begins."""
        began = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                method = scope["method"] if scope["method"] in _METHODS else "other"
                route = getattr(scope.get("route"), "name", None) or "none"
                series = self._requests.labels(method, route, message["status"])
                series.observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, timed)


@router.get(
    "/metrics", response_class=PlainTextResponse, openapi_extra={"security": [{"token": []}]}
)
async def scrape(request: Request) -> Response:
    """Prometheus text, for `auth.metricsToken` or an auditor of the default tenant."""
    metrics: Metrics = request.app.state.metrics
    sent = digest(bearer_token(request))
    if not (metrics.token and hmac.compare_digest(sent, digest(metrics.token))):
        who = await signed_in(request)
        who.require("auditor")
        who.require_tenant(None)
    return Response(await metrics.text(), media_type=CONTENT_TYPE_LATEST)
