"""Probes. They are open to anyone, so they say no more than a word."""

from fastapi import APIRouter, Request

from signoff.server.openapi import operation_id
from signoff.server.service import service_of
from signoff.server.wire import Unavailable
from signoff_connectors.contract import Model

router = APIRouter(tags=["operations"], generate_unique_id_function=operation_id)


class Health(Model):
    """The answer to a probe that passes."""

    status: str = "ok"


@router.get("/healthz")
async def alive() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def ready(request: Request) -> Health:
    """The database answers and the service is not draining. Otherwise 503."""
    service = service_of(request)
    if service.draining:
        raise Unavailable("The service is shutting down")
    await service.guard.internals.store.log_size()
    return Health()
