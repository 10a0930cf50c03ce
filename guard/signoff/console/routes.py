"""Adding the console to the service's app."""

from typing import cast

from fastapi import FastAPI
from fastapi.routing import APIRoute

from signoff.console import (
    amending,
    audit,
    batch,
    calls,
    connections,
    controls,
    inbox,
    public_pages,
    tools,
)

_PARTS = (public_pages, inbox, calls, amending, batch, audit, tools, controls, connections)


def add_console(app: FastAPI) -> None:
    """Add the console's routes and its error page to the service's app."""
    for part in _PARTS:
        for route in part.router.routes:
            cast(APIRoute, route).include_in_schema = False
            app.routes.append(route)
    app.state.service.error_page = public_pages.error_page
