"""What the door lists, and how outcomes come back."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import types

from signoff_connectors import Credentials, FunctionConnector
from tests.door.doors import (
    ALLOWED,
    ERAS,
    PARKED,
    READ,
    building,
    outcome_of,
    text_of,
    write_project,
)
from tests.door.wire import CLIENT, wire
from tests.support.billing import ALLOW_ALL, BOB, events, replace_file
from tests.support.service import eventually

OWN_DOOR = """
import asyncio, os
from signoff import Guard
from signoff.door import serve_stdio
from signoff_connectors import FunctionConnector

noisy = FunctionConnector("noisy")

@noisy.tool
def get_noise() -> str:
    print("printed", flush=True)
    os.system("echo from a child; cat")
    return "quiet"

async def main():
    async with Guard(connectors=[noisy]) as guard:
        await serve_stdio(guard)

asyncio.run(main())
"""


@pytest.fixture
def overrides(house):
    file = house.folder / "overrides.json"
    yield lambda **sections: replace_file(file, json.dumps(sections))
    replace_file(file, "{}")


async def listed(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


async def test_annotations_follow_our_grade(house, overrides, era):
    overrides(tools={ALLOWED: {"title": "Add", "description": "Ours", "openWorld": True}})
    async with house.client(era=era) as client:
        tools = await listed(client)

    hints = [tools[name].annotations for name in (READ, ALLOWED, PARKED)]
    assert [(h.read_only_hint, h.destructive_hint, h.open_world_hint) for h in hints] == [
        (True, False, False),
        (False, False, True),
        (False, True, False),
    ]
    assert (tools[ALLOWED].title, tools[ALLOWED].description) == ("Add", "Ours")


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"tools": {ALLOWED: {"disabled": True}}}, "disabled"),
        ({"tools": {ALLOWED: {"audience": "operator"}}}, "not-offered"),
        ({"surfaces": {"mcp": {"tools": [READ]}}}, "not-offered"),
    ],
)
async def test_withheld_tool_is_unlisted_and_blocked(house, overrides, entry, sections, cause):
    overrides(**sections)
    async with house.client() as client:
        tools = await listed(client)
        result = await client.call_tool(ALLOWED, {"entry": entry})

    assert READ in tools and ALLOWED not in tools
    assert (outcome_of(result)["cause"], house.effects(entry)) == (cause, 0)


async def test_blocks_and_mistakes_are_in_band_with_their_reasons(house, era):
    async with house.client(era=era) as client:
        blocked = await client.call_tool(ALLOWED, {"entry": "books"})
        misspelt = await client.call_tool("mcp_ledger_add_entri", {})
        huge = await client.call_tool(ALLOWED, {"entry": "x" * (4 * 2**20 + 1)})

    assert blocked.is_error and "Never the books" in text_of(blocked)
    assert misspelt.is_error and f'Did you mean "{ALLOWED}"?' in text_of(misspelt)
    assert outcome_of(huge)["error"]["code"] == "arguments-too-large"
    assert house.effects("books") == 0


@asynccontextmanager
async def hearing_changes(house, transport, era):
    """A client, and a function that waits for its next notice of a change."""
    heard = asyncio.Queue()

    async def hear(message):
        if isinstance(message, types.ToolListChangedNotification):
            heard.put_nowait(message)

    async with house.client(transport, era, message_handler=hear) as client:
        if era == "legacy":
            assert client.server_capabilities.tools.list_changed
            yield client, lambda: asyncio.wait_for(heard.get(), 20)
        else:
            async with client.listen(tools_list_changed=True) as changes:
                yield client, lambda: asyncio.wait_for(anext(aiter(changes)), 20)


@pytest.mark.parametrize(
    ("transport", "era"), [("http", "legacy"), ("http", "modern"), ("stdio", "legacy")]
)
async def test_client_hears_when_the_tools_change(house, overrides, transport, era):
    async with hearing_changes(house, transport, era) as (client, notice):
        assert READ in await listed(client)

        await client.call_tool("mcp_ledger_add_tool", {"name": f"get_{transport}_{era}"})
        added, pins = f"mcp_ledger_get_{transport}_{era}", house.guard.pins

        def unaccepted():
            return [change for change in house.guard.wait(pins.changes()) if change.tool == added]

        [change] = await asyncio.to_thread(eventually, unaccepted, 20)
        assert added not in await listed(client)
        await pins.accept(added, change.definition_hash, by=BOB)
        await notice()
        assert added in await listed(client)

        overrides(tools={READ: {"disabled": True}})
        await notice()
        assert READ not in await listed(client)


@pytest.fixture
def crm():
    crm = FunctionConnector("crm")

    @crm.tool
    def get_account(credentials: Credentials) -> dict:
        return {"content": ["not MCP"], "as": credentials.value}

    return crm


async def test_host_tool_acts_with_the_hooks_credentials_never_the_bearer(tmp_path, crm, era):
    def act_as(principal, grant):
        return f"key of {principal.subject}"

    folder = write_project(tmp_path, ALLOW_ALL, mcpServers={})
    with building(folder, connectors=[crm], act_as=act_as) as house:
        async with house.client(era=era) as client:
            result = await client.call_tool("crm_get_account", {})
        logged = await events(house.guard)

    assert result.structured_content == {"content": ["not MCP"], "as": "key of alice"}
    assert json.loads(text_of(result)) == result.structured_content
    assert house.token not in repr(logged)


async def test_host_tool_that_needs_credentials_fails_closed_without_the_hook(tmp_path, crm):
    with building(write_project(tmp_path, ALLOW_ALL, mcpServers={}), connectors=[crm]) as house:
        async with house.client() as client:
            result = await client.call_tool("crm_get_account", {})

    assert outcome_of(result)["error"]["code"] == "not-executed" and "act_as" in text_of(result)


async def test_stdio_carries_only_protocol_whatever_tools_and_clients_write(tmp_path, warm_python):
    options = {"cwd": tmp_path, "stderr": asyncio.subprocess.PIPE}
    async with wire([*warm_python, "-c", OWN_DOOR], **options) as door:
        door.process.stdin.write(b"\xff not JSON\n\n[]\n" + b"[" * 100_000 + b"\n")
        result = await door.answer(door.call("noisy_get_noise"))
        broken = await door.answer(door.call("noisy_get_noise", text="\ud800"))
        malformed = await door.answer(door.ask("tools/call", name=7))

    assert result["content"] == [{"type": "text", "text": "quiet"}]
    assert broken["error"]["code"] == types.PARSE_ERROR
    assert malformed["error"]["code"] == types.INVALID_PARAMS
    assert await door.process.stdout.read() == b""
    assert b"printed\nfrom a child\n" in await door.process.stderr.read()


def test_door_refuses_a_missing_folder(cli, tmp_path):
    printed = cli("door", exits=2)

    assert printed.out == "" and f"There is no folder {tmp_path / '.vendo'}" in printed.err
    assert not (tmp_path / ".vendo").exists()


def test_requests_from_a_file_are_answered_before_the_door_exits(house, tmp_path):
    hello = {"protocolVersion": ERAS["legacy"], "capabilities": {}, "clientInfo": CLIENT}
    requests = [("initialize", hello), ("tools/list", {}), ("tools/call", {"name": READ})]
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        for id, (method, params) in enumerate(requests)
    ]
    (tmp_path / "requests").write_bytes("\r\n".join(lines).encode())

    with (tmp_path / "requests").open() as stdin:
        ran = subprocess.run(house.door_command(), stdin=stdin, capture_output=True, timeout=60)

    results = {reply["id"]: reply["result"] for reply in map(json.loads, ran.stdout.splitlines())}
    assert READ in [tool["name"] for tool in results[1]["tools"]]
    assert (results[2]["content"][0]["text"], ran.returncode) == ("done", 0)


def test_door_exits_when_its_client_leaves_without_a_word(house):
    ran = subprocess.run(house.door_command(), input=b"", capture_output=True, timeout=60)

    assert (ran.stdout, ran.returncode) == (b"", 0)
