"""The servers that these tests talk to, and short ways of calling them."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from signoff_connectors.contract import PreparedCall, Principal, RunContext
from signoff_connectors.mcp import mcp_connector
from tests.support import needs

HERE = Path(__file__).parent


def as_user(subject="alice", **context):
    return RunContext(principal=Principal(subject=subject), **context)


async def run(connector, tool, args=None, ctx=None):
    name = f"mcp_{connector.name.removeprefix('mcp:')}_{tool}"
    call = PreparedCall(key="k", tool=name, args=args or {})
    return await connector.execute(call, ctx or as_user())


def text_of(outcome):
    assert outcome.status == "ok", outcome
    return outcome.output["content"][0]["text"]


async def until(condition, seconds=15):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


class Scripted:
    """scripted_server.py, and the folder through which a test steers and watches it."""

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-S", str(HERE / "scripted_server.py"), str(folder)]
        self.connectors = []

    def connector(self, name="s", **options):
        self.connectors.append(mcp_connector(command=self.command, name=name, **options))
        return self.connectors[-1]

    def script(self, **script):
        (self.folder / "script.json").write_text(json.dumps(script))

    def events(self, kind):
        path = self.folder / "events.jsonl"
        lines = path.read_text().splitlines() if path.exists() else []
        return [event[kind] for event in map(json.loads, lines) if kind in event]


@contextmanager
def everything_over_http(transport):
    """The real server-everything, on a loopback port. Yields its address."""
    server = needs.node_path(".bin", "mcp-server-everything")
    command = ["node", "--require", HERE / "loopback_only.cjs", server, transport]
    env = {"PATH": os.environ["PATH"]}
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as node:
        try:
            port = next(line for line in node.stdout if line.startswith("port ")).split()[1]
            yield f"http://127.0.0.1:{port}"
        finally:
            node.kill()


@contextmanager
def serving(app, port=0):
    """An ASGI app on loopback, in a thread. Yields its port."""
    import uvicorn

    config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", port), backlog=512) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()
