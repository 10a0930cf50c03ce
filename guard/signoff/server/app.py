"""The app, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from signoff.guard import Guard
from signoff.server import health, sign_in
from signoff.server.api import approvals, calls
from signoff.server.edge import Edge
from signoff.server.problems import handle_errors
from signoff.server.resumer import Resumer
from signoff.server.service import Authenticate, Service

_API = (calls, approvals)


def create_app(guard: Guard, *, authenticate: Authenticate | None = None) -> FastAPI:
    """The service as an app to run, or to mount under any prefix. Closing the guard is up to you.

    `authenticate` is a host's own sign-in: given a request, it returns a `Principal` or None.
    signoff's tokens keep working beside it.
    """
    app = FastAPI(
        title="signoff",
        version=version("signoff"),
        lifespan=running,
        # These two pages would load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.service = service = Service(guard, authenticate)
    app.add_middleware(Edge, service=service)
    handle_errors(app)

    for part in _API:
        app.include_router(part.router, prefix="/v1")
    app.include_router(health.router)
    app.include_router(sign_in.router)

    service.chores += [
        (0.02, Resumer(service).look),
        (60, service.failures.end_minute),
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
