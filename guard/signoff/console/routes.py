"""Adding the console to the service's app."""

from fastapi import FastAPI

from signoff.console import audit, batch, calls, connections, controls, entrance, inbox, rules

_PARTS = (entrance, inbox, calls, batch, audit, rules, controls, connections)


def add_console(app: FastAPI) -> None:
    for part in _PARTS:
        app.include_router(part.router, include_in_schema=False)
    app.state.service.error_page = entrance.error_page
