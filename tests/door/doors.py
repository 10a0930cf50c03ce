"""A project with a door, and the official client connected to it in each way."""

import asyncio
import json
import sys
from collections.abc import Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from signoff import Guard
from signoff.door.translate import OUTCOME_KEY
from signoff.policy import DEFAULT_POLICY
from tests.support import needs
from tests.support.billing import BOB
from tests.support.service import Served, serve

ERAS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
READ, ALLOWED, PARKED = (f"mcp_ledger_{t}" for t in ("get_entries", "add_entry", "delete_entry"))

_POLICY = f"""{DEFAULT_POLICY}
permit (principal, action == Action::"call", resource) when {{ resource.risk == "write" }};

@reason("Never the books")
forbid (principal, action == Action::"call", resource == Tool::"{ALLOWED}")
when {{ context.input has entry && context.input.entry == "books" }};
"""


def ledger_command(file):
    return [sys.executable, "-S", str(Path(__file__).with_name("ledger_server.py")), str(file)]


def inspector():
    """The Inspector's `--cli` mode, without the launcher that starts it in a second process."""
    return ["node", needs.node_path("@modelcontextprotocol/inspector/cli/build/index.js")]


def write_project(root, policy=_POLICY, **settings):
    """By default writes run, destructive calls ask, and the one server is the ledger."""
    folder = root / ".vendo"
    folder.mkdir(exist_ok=True)
    command, *args = ledger_command(root / "ledger")
    settings.setdefault("mcpServers", {"ledger": {"command": command, "args": args}})
    (folder / "guard.json").write_text(json.dumps(settings))
    (folder / "policy.cedar").write_text(policy)
    (root / "ledger").touch()
    return folder


@dataclass
class Building:
    """One project, its service, and a token for /mcp. A door on stdio shares its database."""

    folder: Path
    service: Served
    token: str
    signoff: Sequence[str]

    @property
    def guard(self):
        return self.service.guard

    @property
    def url(self):
        return f"{self.service.url}/mcp"

    def door_command(self, *options):
        return [*self.signoff, "--dir", str(self.folder), "door", *options]

    def effects(self, entry):
        return (self.folder.parent / "ledger").read_text().splitlines().count(entry)

    @asynccontextmanager
    async def client(self, transport="http", era="modern", token=None, name="chat", **options):
        mode = "legacy" if era == "legacy" else "auto"
        info = types.Implementation(name=name, version="1")
        headers = {"Authorization": f"Bearer {token or self.token}"}
        # Plain HTTP needs no certificates, and loading them is slow.
        async with httpx2.AsyncClient(headers=headers, timeout=60, verify=False) as http:
            command, *args = self.door_command()
            target = StdioServerParameters(command=command, args=args)
            if transport == "http":
                target = streamable_http_client(self.url, http_client=http)
            async with Client(target, mode=mode, client_info=info, **options) as client:
                assert client.protocol_version == ERAS[era]
                yield client

    async def parked(self, **args):
        """The id of the one pending call with these arguments, once there is one."""
        async with asyncio.timeout(30):
            while True:
                pending = await self.guard.approvals.pending()
                if found := [a.id for a in pending if args.items() <= a.args.items()]:
                    assert len(found) == 1
                    return found[0]
                await asyncio.sleep(0.02)

    async def approve(self, **args):
        await self.guard.approvals.approve(await self.parked(**args), by=BOB)


@contextmanager
def building(folder, *, port=0, signoff=(sys.executable, "-m", "signoff"), **options):
    guard = Guard(folder, **options)
    try:
        with serve(guard, port=port) as service:
            yield Building(folder, service, service.token("alice", "caller"), signoff)
    finally:
        guard.close()


def text_of(result):
    return result.content[0].text


def outcome_of(result):
    assert result.is_error
    return result.meta[OUTCOME_KEY]
