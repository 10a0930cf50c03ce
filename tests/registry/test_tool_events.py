import asyncio
import json
from contextlib import aclosing

import pytest

from signoff import Guard, Principal, RunContext, ToolCall, parse_tool_event
from signoff_connectors import FunctionConnector
from signoff_connectors.contract import ToolDescriptor, ToolOutcome

ALICE = Principal(subject="alice")
APPROVER = Principal(subject="bob", roles=["approver"])

shop = FunctionConnector("shop")


@shop.tool(risk="read")
def echo(text: str = "", api_key: str = "") -> str:
    return text


@shop.tool(risk="destructive")
def refund() -> str:
    return "refunded"


@pytest.fixture
async def guard(folder):
    async with Guard(folder, connectors=[shop]) as guard:
        yield guard


async def call(guard, tool="shop_echo", who=ALICE, call_id=None, run_id="", **args):
    ctx = RunContext(principal=who, run_id=run_id)
    return await guard.call(ToolCall(id=call_id, tool=tool, args=args), ctx)


async def take(stream, count):
    async with aclosing(stream), asyncio.timeout(10):
        return [await anext(stream) for _ in range(count)]


async def test_a_call_has_a_start_and_an_end_that_survive_json(guard):
    await call(guard, text="hello", api_key="sk-0123456789abcdef")
    start, end = await take(guard.tool_events(after=-1), 2)

    assert (start.type, end.type, start.call_key) == ("tool_start", "tool_end", end.call_key)
    assert start.to_json()["toolName"] == "shop_echo"
    assert start.to_json()["display"] == {
        "name": "shop",
        "summary": "Running echo",
        "kind": "internal",
    }
    assert start.args["text"] == "hello"
    assert "sk-0123456789abcdef" not in start.model_dump_json()
    assert parse_tool_event(start).start
    assert parse_tool_event(json.dumps(end.to_json())).model_dump() == {
        "start": False,
        "connector": "shop",
        "action": "echo",
        "result": "hello",
        "error": None,
    }


async def test_a_parked_call_starts_only_when_it_runs_and_a_replay_adds_nothing(guard):
    parked = await call(guard, "shop_refund", call_id="r")
    await call(guard)
    await guard.approvals.approve(parked.approval_id, by=APPROVER)
    for _ in range(2):
        await call(guard, "shop_refund", call_id="r")
    await call(guard)
    events = await take(guard.tool_events(after=-1), 6)
    assert [parse_tool_event(each).action for each in events[::2]] == ["echo", "refund", "echo"]
    assert [each.type for each in events] == ["tool_start", "tool_end"] * 3


async def test_a_call_that_never_ran_has_only_an_end_which_says_why(guard):
    parked = await call(guard, "shop_refund", call_id="r")
    await guard.approvals.deny(parked.approval_id, by=APPROVER, reason="Not this one")
    await call(guard, "no_such_tool")
    denied, unknown = await take(guard.tool_events(after=-1), 2)
    assert (denied.type, denied.status) == ("tool_end", "blocked")
    assert "Not this one" in parse_tool_event(denied).error
    assert (unknown.status, unknown.display.name) == ("error", "no_such_tool")


@pytest.mark.parametrize(
    ("filters", "heard"),
    [
        ({"principal": ALICE}, ["alice", "end"]),
        ({"principal": "alice"}, ["alice", "end"]),
        ({"principal": Principal(subject="alice", tenant="acme")}, ["acme's alice", "end"]),
        ({"tenant": ""}, ["carol", "alice", "end"]),
        ({"run_id": "last"}, ["end"]),
    ],
)
async def test_a_listener_hears_only_the_calls_that_it_asked_for(guard, filters, heard):
    namesake = Principal(subject="alice", tenant="acme")
    await call(guard, who=Principal(subject="carol"), text="carol")
    await call(guard, who=namesake, text="acme's alice")
    await call(guard, text="alice")
    for who in (ALICE, namesake):
        await call(guard, who=who, run_id="last", text="end")
    events = await take(guard.tool_events(after=-1, **filters), 2 * len(heard))
    assert [each.output for each in events[1::2]] == heard


async def test_a_listener_resumes_on_another_replica_and_hears_calls_as_they_come(guard, folder):
    await call(guard, text="first")
    [seen] = await take(guard.tool_events(after=-1), 1)
    async with Guard(folder) as replica:
        listening = asyncio.create_task(take(replica.tool_events(after=seen.index), 3))
        await call(guard, text="second")
        assert [each.output for each in await listening] == ["first", None, "second"]


async def test_an_output_too_long_for_the_log_is_marked_as_cut(guard):
    await call(guard, text="word " * 20_000)
    _, end = await take(guard.tool_events(after=-1), 2)
    assert end.truncated
    assert end.output.startswith('"word word')


@pytest.mark.parametrize(
    ("name", "origin", "toolkit", "action"),
    [
        ("mcp_my_files_read_file", "mcp", "My.Files", "read_file"),
        ("goat_erc20_transfer", "goat", "erc20", "transfer"),
        ("gmail_GMAIL_SEND_EMAIL", "composio", "gmail", "GMAIL_SEND_EMAIL"),
    ],
)
async def test_each_origin_gives_its_connector_and_action(folder, name, origin, toolkit, action):
    class Outside:
        name = "outside"

        async def descriptors(self):
            return [ToolDescriptor(name=name, origin=origin, toolkit=toolkit, risk="read")]

        async def execute(self, call, ctx):
            return ToolOutcome.failure("tool-error", "It broke")

    async with Guard(folder, connectors=[Outside()]) as guard:
        await call(guard, name)
        _, end = await take(guard.tool_events(after=-1), 2)
    parsed = parse_tool_event(end)
    assert end.display.kind == origin
    assert (parsed.connector, parsed.action, parsed.error) == (toolkit, action, "It broke")


def test_other_events_in_the_same_stream_are_passed_over():
    assert parse_tool_event({"type": "text", "delta": "Hi"}) is None
