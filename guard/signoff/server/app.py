"""The app, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from signoff.console.routes import add_console
from signoff.door.http import mount_door
from signoff.followers import run_followers
from signoff.guard import Guard
from signoff.server import health, metrics, oidc, sign_in
from signoff.server.api import (
    approvals,
    audit,
    calls,
    connections,
    controls,
    decisions,
    hooks,
    streams,
)
from signoff.server.edge import Edge
from signoff.server.openapi import DescribedApp
from signoff.server.problems import handle_errors
from signoff.server.replicas import Heartbeat
from signoff.server.resumer import Resumer
from signoff.server.service import Authenticate, Service
from signoff.server.tracing import is_untraced

_API = (calls, approvals, decisions, audit, hooks, streams, connections, controls)


def create_app(guard: Guard, *, authenticate: Authenticate | None = None) -> FastAPI:
    """The service as an app to run, or to mount under any prefix. Closing the guard is up to you.

    `authenticate` is a host's own sign-in: given a request, it returns a `Principal` or None.
    signoff's tokens keep working beside it.
    """
    app = DescribedApp(
        title="signoff",
        version=version("signoff"),
        lifespan=running,
        # These two pages would load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"logs": False, "operation_spans": False, "exclude": is_untraced},
    )
    app.state.service = service = Service(guard, authenticate)
    app.state.oidc = oidc.Provider(service.settings.oidc) if service.settings.oidc else None
    app.state.metrics = measured = metrics.Metrics(guard)
    app.add_middleware(Edge, service=service)
    app.add_middleware(metrics.Timing, metrics=measured)
    handle_errors(app)

    # `include_router` would build each route a second time, during the app's first request.
    for part in (*_API, health, metrics, sign_in, oidc):
        app.routes.extend(part.router.routes)
    mount_door(app, service)
    add_console(app)

    heartbeat = Heartbeat(service)
    service.lifespans += [measured.from_now_on, heartbeat.listed]
    service.chores += [
        (1, heartbeat.beat),
        (0.02, Resumer(service).look),
        (1, lambda: run_followers(guard, url=service.listening_at)),
        (60, service.failures.end_minute),
        (10, service.throttle.forget_full),
        (600, lambda: service.sessions.forget_expired()),
    ]
    return app


@asynccontextmanager
async def running(app: FastAPI) -> AsyncIterator[None]:
    """The app's lifespan, for a host to enter in its own.

    A mounted app works without it, but then resumes approved calls only from its first request on,
    and nothing waits for those calls at shutdown.
    """
    service: Service = app.state.service
    await service.start()
    try:
        yield
    finally:
        await service.failures.end_minute()
        await service.stop()
