"""The real app under uvicorn on loopback, with tokens for it and browsers signed in to it."""

import asyncio
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx2
import uvicorn

from signoff import Client, Guard, Principal
from signoff.base.digests import digest
from signoff.server import cookies, create_app
from signoff.server.tokens import Tokens

OPERATOR = Principal(subject="operator", roles=["admin"])


def make_token(guard, subject, *roles, tenant="", attributes=None, display=None, **options):
    """A `NewToken`. Options: `expires`, `agent`, `acts_for_others`."""
    holder = Principal(
        subject=subject, roles=roles, tenant=tenant, attributes=attributes or {}, display=display
    )
    return guard.wait(Tokens(guard).create(holder, by=OPERATOR, **options))


def post_form(http, path, **fields):
    """Post a form as one of the service's own pages would, with its CSRF token."""
    if not (http.cookies.get(cookies.SESSION) or http.cookies.get(cookies.BROWSER)):
        http.cookies.set(cookies.BROWSER, "a-browser")
    return http.post(path, data={"csrf": csrf_of(http), **fields})


def csrf_of(http):
    return digest("csrf", http.cookies.get(cookies.SESSION) or http.cookies.get(cookies.BROWSER))


def eventually(condition, seconds=10):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


@dataclass
class Served:
    """A running service. What it hands out is closed with it."""

    url: str
    guard: Guard
    app: object = None
    opened: list = field(default_factory=list)

    def token(self, subject, *roles, **options):
        return make_token(self.guard, subject, *roles, **options).token

    def http(self, token=None):
        """A blocking HTTP client, anonymous or with a bearer token."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Plain HTTP needs no certificates, and loading them is slow.
        http = httpx2.Client(base_url=self.url, headers=headers, timeout=30, verify=False)
        self.opened.append(http)
        return http

    def api(self, subject, *roles, **options):
        return self.http(self.token(subject, *roles, **options))

    def client(self, subject, *roles, **options):
        """A `signoff.Client`, by default for a caller."""
        self.opened.append(Client(self.url, self.token(subject, *roles or ["caller"], **options)))
        return self.opened[-1]

    def session(self, subject, *roles, **options):
        """An HTTP client that holds a session's cookie. Send its forms with `post_form`."""
        http = self.http()
        reply = post_form(http, "/sign-in", token=self.token(subject, *roles, **options))
        assert cookies.SESSION in reply.cookies, reply.headers.get("location", reply.text)
        return http

    def sign_in(self, browser_context, subject, *roles, **options):
        """Sign a Playwright context in. With the async API, await the result."""
        secret = self.session(subject, *roles, **options).cookies[cookies.SESSION]
        cookie = {"name": cookies.SESSION, "value": secret, "url": self.url, "httpOnly": True}
        return browser_context.add_cookies([cookie])

    def close(self):
        for each in self.opened:
            each.close()


class _Server(uvicorn.Server):
    """uvicorn, without the tenths of a second that it sleeps while it stops."""

    def __init__(self, config):
        super().__init__(config)
        self.is_up, self.may_stop = threading.Event(), Future()

    def run(self, sockets):
        try:
            super().run(sockets)
        finally:
            self.is_up.set()

    async def main_loop(self):
        ticking = asyncio.create_task(super().main_loop())
        self.is_up.set()
        await asyncio.wrap_future(self.may_stop)
        ticking.cancel()

    async def shutdown(self, sockets):
        for server in self.servers:
            server.close()
        state, deadline = self.server_state, time.monotonic() + 10
        while (state.connections or state.tasks) and time.monotonic() < deadline:
            for connection in list(state.connections):
                connection.shutdown()
            await asyncio.sleep(0.005)
        for task in state.tasks:
            task.cancel()
        await self.lifespan.shutdown()


@contextmanager
def serve(guard, *, app=None, host=None, prefix="", port=0, **options):
    """Run `create_app(guard, **options)` in a thread. With `host`, mount it there at `prefix`."""
    app = app or create_app(guard, **options)
    if host:
        host.mount(prefix, app)
    server = _Server(uvicorn.Config(host or app, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        served = Served(f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}", guard, app)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            server.is_up.wait(60)
            assert server.started, "the service did not start"
            yield served
        finally:
            served.close()
            app.state.service.drain()
            server.may_stop.set_result(None)
            thread.join()
