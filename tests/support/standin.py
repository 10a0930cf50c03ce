"""A stand-in for an outside HTTP API, served on loopback from a thread.

api = StandIn()

@api.route("GET", "/coins/{id}")
def coin(request, id):
    return {"id": id} if id == "eth" else Reply(404, {"error": "no such coin"})

with api:
    ...  # call api.url, then look at api.requests
"""

import json
import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass(frozen=True)
class Reply:
    """A `body` of bytes goes as it is, any other as JSON."""

    status: int = 200
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


DROP = object()
"""Returned by a route to close the connection without an answer."""

HANG = object()
"""Returned by a route to stay silent until the client gives up."""


class StandIn:
    def __init__(self):
        self.requests = []
        self._routes = []
        self._interruptions = []
        self._lock = threading.Lock()

    def route(self, method, path):
        """Register `handler(request, **parts)`. It returns JSON, a `Reply`, `DROP` or `HANG`."""
        pattern = re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(path)))

        def register(handler):
            self._routes.append((method, pattern, handler))
            return handler

        return register

    def interrupt(self, path, *replies, after_effect=False):
        """Answer the next requests whose path contains `path` with these replies, in turn.

        With `after_effect` the route runs first, as when a service acts and its answer is lost.
        """
        self._interruptions += [(path, reply, after_effect) for reply in replies]

    def seen(self, method, path=""):
        return [each for each in self.requests if each.method == method and path in each.path]

    def reset(self):
        """Forget requests and unused interruptions, so that tests can share one server."""
        self.requests.clear()
        self._interruptions.clear()

    def answer(self, request):
        """Run the route. Override this for what all routes share, such as checking a key."""
        for method, pattern, handler in self._routes:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                return handler(request, **{k: unquote(v) for k, v in match.groupdict().items()})
        return Reply(404, {"message": f"no route for {request.method} {request.path}"})

    def _respond(self, request):
        with self._lock:
            self.requests.append(request)
            for position, (path, reply, after_effect) in enumerate(self._interruptions):
                if path in request.path:
                    del self._interruptions[position]
                    if after_effect:
                        self.answer(request)
                    return reply
            return self.answer(request)

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.respond = self._respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def closed_url():
    """A loopback address that was ours a moment ago, and on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return f"http://127.0.0.1:{taken.getsockname()[1]}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        reply = self.server.respond(Request(self.command, url.path, query, self.headers, body))
        with suppress(ConnectionError):
            if reply is HANG:
                self.rfile.read()
            elif reply is not DROP:
                self._send(reply if isinstance(reply, Reply) else Reply(body=reply))

    def _send(self, reply):
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        headers = {"content-type": "application/json", "content-length": len(content)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def log_message(self, *_):
        pass
