"""Listing the servers' tools before they move, and the door's afterwards."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.auth.utils import build_protected_resource_metadata_discovery_urls

from signoff.config.project import Project
from signoff.config.settings import read_settings
from signoff.door.names import door_name
from signoff.guard import Guard
from signoff_connectors.errors import ConfigError, NotExecuted
from signoff_connectors.files import expand_env
from signoff_connectors.mcp.connector import McpConnector, mcp_servers
from signoff_connectors.mcp.readers import is_reader
from signoff_connectors.mcp.settings import McpServer
from signoff_connectors.rest import tls_context

_DOOR_SECONDS = 90
# An answer that took this long may have gone without a slow server's tools.
_SLOW_SECONDS = 7


@dataclass(frozen=True)
class ServerTools:
    """What came of asking one server for its tools."""

    tools: dict[str, str] | None = None
    """The door's name for each, by the server's own. None if it could not be listed."""
    failure: str = ""
    was_tried: bool = True
    """False if only the client can start it: it alone has the program or an input."""
    offers_sign_in: bool = False
    is_signed_in: bool = False
    instructions: str = ""


async def list_servers(
    servers: Mapping[str, McpServer], project: Project, env: Mapping[str, str]
) -> dict[str, ServerTools]:
    """Start each server as the door would, with `env` added to this process's variables."""
    settings = read_settings(project)

    async def list_one(connector: McpConnector) -> ServerTools:
        try:
            tools = {
                tool.raw_name or tool.name: door_name(tool.name, settings.door)
                for tool in await connector.descriptors()
                if not is_reader(tool.name, connector.server_name)
            }
            told = connector.instructions
            account = connector.logins and await connector.logins.connection(None)
        except (ConfigError, NotExecuted) as error:
            offered = await _offers_sign_in(connector.server)
            was_tried = isinstance(error, NotExecuted) and not _is_absent(connector.server)
            return ServerTools(None, str(error), was_tried, offered)
        finally:
            await connector.aclose()
        offered = await _offers_sign_in(connector.server)
        said = told.description if told else ""
        return ServerTools(
            tools, offers_sign_in=offered, is_signed_in=bool(account), instructions=said
        )

    root = project.folder.resolve().parent
    connectors = {name: McpConnector(name, server, root=root) for name, server in servers.items()}
    # Only a guard has the sign-ins, and only for the servers that are in guard.json.
    remote = {name for name in settings.mcp_servers if name in servers and servers[name].url}
    with _environment(env):
        async with AsyncExitStack() as stack:
            if remote:
                guard = await stack.enter_async_context(Guard(project.folder))
                known = mcp_servers(guard.connectors)
                connectors |= {c.server_name: c for c in known if c.server_name in remote}
            listings = await asyncio.gather(*map(list_one, connectors.values()))
    return dict(zip(connectors, listings, strict=True))


def _is_absent(server: McpServer) -> bool:
    """A client's PATH, which its door gets, may have a program that this shell's lacks."""
    program = server.command or ""
    return bool(program) and Path(program).name == program and not shutil.which(program)


async def _offers_sign_in(server: McpServer) -> bool:
    """Such a server may list its tools for anyone, and still refuse every call."""
    if not server.may_sign_in:
        return False
    try:
        url = expand_env(server.url or "", "url")
        async with httpx2.AsyncClient(verify=tls_context()) as http:
            for place in build_protected_resource_metadata_discovery_urls(None, url):
                async with http.stream("GET", place) as answer:
                    if answer.is_success and "json" in answer.headers.get("content-type", ""):
                        return True
    except (ConfigError, httpx2.HTTPError, httpx2.InvalidURL):
        return False
    return False


@contextmanager
def _environment(added: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in added if name in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
        os.environ.update(before)


async def missing_at_door(
    command: list[str], env: Mapping[str, str], wanted: Collection[str]
) -> set[str]:
    """Start the door as a client would, and return those of `wanted` that it does not list.

    Raises `ConfigError`, with the end of its output, if it does not answer.
    """
    door = StdioServerParameters(command=command[0], args=command[1:], env={**os.environ, **env})
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        try:
            async with asyncio.timeout(_DOOR_SECONDS):
                async with Client(stdio_client(door, errlog=errors), cache=None) as client:
                    while True:
                        asked_at = time.monotonic()
                        listed = await client.list_tools()
                        missing = set(wanted) - {tool.name for tool in listed.tools}
                        if not missing or time.monotonic() - asked_at < _SLOW_SECONDS:
                            return missing
        except Exception as error:  # The library wraps each cause in groups of its own.
            errors.seek(0)
            output = errors.read()[-2000:].strip()
            raise ConfigError(f"The door does not list its tools. {output}") from error
