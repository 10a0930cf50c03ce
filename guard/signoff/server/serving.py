"""Running the app as a process of its own."""

import signal
import socket
from collections.abc import Awaitable, Callable
from types import FrameType

import uvicorn
from fastapi import FastAPI
from sse_starlette.sse import AppStatus

from signoff.server.app import running
from signoff.server.service import Service
from signoff_connectors.errors import ConfigError


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket, on a free port if `port` is 0. Raises `ConfigError`."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        bound = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another with --host or --port"
        ) from error
    # asyncio turns Nagle's delay off only for a socket that names its protocol.
    return socket.socket(family, kind, protocol, bound.detach())


def address_of(listener: socket.socket) -> str:
    """Return a URL at which this machine reaches a listening socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def run(
    app: FastAPI, listener: socket.socket, announce: Callable[[], Awaitable[None]]
) -> None:
    """Serve until SIGTERM or SIGINT, then let running calls end. The guard is left open."""
    settings = app.state.service.guard.settings
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        # Addresses hold one-time codes and the subjects that an auditor looks for.
        access_log=False,
        server_header=False,
        ws="none",
        # Longer than a proxy keeps an idle connection, so that it never reuses a closed one.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=int((settings.call_timeout + settings.lease).total_seconds()) + 1,
    )
    app.state.service.listening_at = address_of(listener)
    # Left on, it would cut off the answers of the door's running calls at the first signal.
    AppStatus.enable_automatic_graceful_drain = False
    server = _Server(config, app.state.service)
    # uvicorn lets go of the signals when it is done, which is before resumed calls have ended.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    async with running(app):
        await announce()
        await server.serve([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit and sig == signal.SIGINT:
            raise KeyboardInterrupt
        self._service.drain()
        self.should_exit = True
