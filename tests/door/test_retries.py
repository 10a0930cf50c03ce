"""However a client gives up, its retry causes no second effect."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from itertools import product

import pytest
from mcp.shared.exceptions import RequestTimeoutError

from signoff.base import clock
from signoff.door.retries import Asked, Retries
from signoff.policy import DEFAULT_POLICY
from tests.door.doors import ALLOWED, ERAS, PARKED, text_of
from tests.door.wire import CLIENT, wire
from tests.mcp.servers import until
from tests.support.billing import ALICE, ALLOW_ALL, BOB, events, refund


async def has_ended(house, entry):
    async with asyncio.timeout(30):
        while True:
            logged = await events(house.guard)
            made = {e.detail["callKey"] for e in logged if entry in str(e.payload)}
            if any(e.kind == "tool-call" and e.detail["callKey"] in made for e in logged):
                return
            await asyncio.sleep(0.05)


async def insist(client, tool, args):
    """The result, and how many tries timed out before it."""
    for timeouts in range(30):
        try:
            return await client.call_tool(tool, args, read_timeout_seconds=1), timeouts
        except RequestTimeoutError:
            continue
    raise AssertionError("no try got a result")


async def test_client_with_a_one_second_timeout_causes_one_effect(house, entry):
    async def retries_at_once(client, entry):
        result, timeouts = await insist(client, ALLOWED, {"entry": entry, "seconds": 1.5})
        assert timeouts
        return result

    async def retries_after_the_end(client, entry):
        args = {"entry": entry, "seconds": 1.5}
        with pytest.raises(RequestTimeoutError):
            await client.call_tool(ALLOWED, args, read_timeout_seconds=1)
        await has_ended(house, entry)
        return await client.call_tool(ALLOWED, args)

    async def is_parked(client, entry):
        for _ in range(2):
            with pytest.raises(RequestTimeoutError):
                await client.call_tool(PARKED, {"entry": entry}, read_timeout_seconds=1)
        assert house.effects(entry) == 0
        await house.approve(entry=entry)
        return (await insist(client, PARKED, {"entry": entry}))[0]

    # Most of this is waiting, so every transport and era does it at once.
    async with AsyncExitStack() as stack:
        tries = {}
        for transport, era in product(["stdio", "http"], ERAS):
            client = await stack.enter_async_context(house.client(transport, era))
            await client.list_tools()
            for way in (retries_at_once, retries_after_the_end, is_parked):
                tries[f"{entry} {transport} {era} {way.__name__}"] = partial(way, client)
        results = await asyncio.gather(*(run(name) for name, run in tries.items()))

    assert [text_of(result) for result in results] == ["done"] * 12
    assert {name: house.effects(name) for name in tries} == dict.fromkeys(tries, 1)


async def test_silence_or_a_late_cancellation_on_stdio_causes_one_effect(house, entry, era):
    slow, parked, crossed = (f"{entry} {kind}" for kind in ("slow", "parked", "crossed"))
    async with wire(house.door_command(), era) as door:
        door.call(ALLOWED, entry=slow, seconds=1)
        await until(lambda: house.effects(slow))
        assert not (await door.answer(door.call(ALLOWED, entry=slow, seconds=1)))["isError"]

        door.call(PARKED, entry=parked)
        await house.parked(entry=parked)
        retry = door.call(PARKED, entry=parked)
        await door.answer(door.ask("tools/list"))
        await house.approve(entry=parked)
        assert not (await door.answer(retry))["isError"]

        await door.answer(answered := door.call(ALLOWED, entry=crossed))
        door.cancel(answered)
        assert not (await door.answer(door.call(ALLOWED, entry=crossed)))["isError"]
        assert [house.effects(each) for each in (slow, parked, crossed)] == [1, 1, 1]

        await door.answer(door.call(ALLOWED, entry=crossed))
        assert house.effects(crossed) == 2, "once the client has its result, a repeat is new"


@pytest.mark.parametrize(("leaves", "era"), [("closes", "legacy"), ("terminates", "modern")])
async def test_stdio_door_lets_a_running_call_end_and_keeps_its_result(house, entry, leaves, era):
    parked = f"{entry} parked"
    async with wire(house.door_command("--as", "alice"), era) as door:
        held = door.call(PARKED, entry=parked)
        await house.parked(entry=parked)
        running = door.call(ALLOWED, entry=entry, seconds=1)
        await until(lambda: house.effects(entry))
        door.process.stdin.close() if leaves == "closes" else door.process.terminate()

        assert "Pending" in (await door.answer(held))["content"][0]["text"]
        assert not (await door.answer(running))["isError"]
        assert await door.exit_code() == 0

    async with house.client("http", era) as client:
        assert text_of(await client.call_tool(ALLOWED, {"entry": entry, "seconds": 1})) == "done"
    assert house.effects(entry) == 1


@pytest.mark.parametrize("tool", [ALLOWED, PARKED])
async def test_http_client_that_only_disconnects_causes_one_effect(
    house, entry, era, tool, monkeypatch
):
    monkeypatch.setattr("signoff.server.resumer._HEAD_START_SECONDS", 0.1)
    args = {"entry": entry, "seconds": 0.7}
    http = house.service.http(house.token)
    http.headers["Accept"] = "application/json, text/event-stream"
    http.headers["MCP-Protocol-Version"] = ERAS[era]
    call = {"name": tool, "arguments": args, "_meta": {}}
    if era == "legacy":
        hello = {"protocolVersion": ERAS[era], "capabilities": {}, "clientInfo": CLIENT}
        opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}
        http.headers["Mcp-Session-Id"] = http.post("/mcp", json=opening).headers["mcp-session-id"]
    else:
        http.headers.update({"Mcp-Method": "tools/call", "Mcp-Name": tool})
        envelope = {"protocolVersion": ERAS[era], "clientInfo": CLIENT, "clientCapabilities": {}}
        call["_meta"] |= {f"io.modelcontextprotocol/{k}": v for k, v in envelope.items()}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}

    request = http.build_request("POST", "/mcp", json=message)
    _, socket = await asyncio.open_connection(request.url.host, request.url.port)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    socket.write(f"POST /mcp HTTP/1.1\r\n{head}\r\n".encode() + request.read())
    await (house.parked(entry=entry) if tool == PARKED else until(lambda: house.effects(entry)))
    socket.close()
    if tool == PARKED:
        await house.approve(entry=entry)
    await has_ended(house, entry)

    async with house.client("http", era) as client:
        assert text_of(await client.call_tool(tool, args)) == "done"
    assert house.effects(entry) == 1


async def test_another_client_or_person_never_joins_a_call(house, entry):
    async def call(**who):
        async with house.client(**who) as client:
            await client.call_tool(ALLOWED, {"entry": entry, "seconds": 0.5})

    carol = house.service.token("carol", "caller")
    await asyncio.gather(call(), call(name="editor"), call(token=carol))

    assert house.effects(entry) == 3


@pytest.mark.parametrize("is_parked", [False, True])
async def test_result_that_is_put_back_goes_to_its_own_clients_retry_once(shop, is_parked):
    shop.policy(DEFAULT_POLICY if is_parked else ALLOW_ALL)
    guard, call = shop.open(), refund(id=None)
    chat, editor = (ALICE.model_copy(update={"agent": name}) for name in ("chat", "editor"))

    async def run(ctx):
        outcome = await guard.call(call, ctx)
        if outcome.approval_id:
            await guard.approvals.approve(outcome.approval_id, by=BOB)
            outcome = await guard.call(call, ctx)
        return outcome.output["number"]

    retries, asked = Retries(guard), Asked(call, chat, clock.now())
    assert [await run(chat), await run(editor)] == [1, 2]
    retries.put_back(asked)
    await retries.settle()

    assert [await run(editor), await run(chat), await run(chat)] == [3, 1, 4]
