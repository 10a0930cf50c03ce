import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from signoff import BlockingGuard, SignoffError
from signoff.integrations import anthropic, openai
from signoff_audit.queries import Query
from tests.integrations.desk import RISKS
from tests.support.billing import BOB, events
from tests.support.service import eventually


def asking(*calls):
    calls = [{"id": name, "function": {"name": name, "arguments": args}} for name, args in calls]
    return [{"role": "user", "content": "Help"}, {"role": "assistant", "tool_calls": calls}]


async def test_broken_arguments_and_unknown_tools_are_answered_and_run_nothing(guard, desk):
    messages = asking(("add_note", '{"text": '), ("refund", "[1]"), ("billing_refnd", "{}"))
    answers = await openai.Signoff(guard, "alice").results(messages, functions=desk.functions())
    broken, listed, unknown = (answer["content"] for answer in answers)
    assert "not a JSON object" in broken and broken == listed
    assert "billing_refund" in unknown and desk.effects == []


async def test_policy_sees_the_default_that_the_function_applies(guard, desk):
    schema = {"type": "object", "properties": {"pinned": {"type": "boolean", "default": True}}}
    tools = [{"type": "function", "function": {"name": "add_note", "parameters": schema}}]
    signoff = openai.Signoff(guard, "alice", risks=RISKS)
    await signoff.results(asking(("add_note", '{"text": "hi"}')), tools, desk.functions())
    assert desk.effects == [("note", "hi", False)]
    [decision] = await guard.audit.events(Query(kind="policy-decision"), payloads=True)
    assert decision.payload["defaults"] == {"pinned": False}


async def test_a_failure_is_replayed_in_the_same_words(guard, desk):
    signoff = openai.Signoff(guard, "alice", risks=RISKS)
    messages = asking(("charge", '{"invoice": "A"}'))
    first = await signoff.results(messages, functions=desk.functions())
    assert "declined" in first[0]["content"]
    assert await signoff.results(messages, functions=desk.functions()) == first
    assert desk.effects == [("charge", "A")]


async def test_the_blocking_form_keeps_functions_on_its_thread_and_refuses_async_ones(guard):
    async def get_late():
        raise AssertionError

    functions = {"get_thread": threading.get_ident, "get_late": get_late}
    messages = asking(("get_thread", ""), ("get_late", ""))
    thread, late = openai.Signoff(guard, "alice").results_sync(messages, functions=functions)
    assert thread["content"] == str(threading.get_ident())
    assert "Await results" in late["content"]
    assert [event.outcome for event in await events(guard, kind="tool-call")] == ["ok", "error"]


async def test_a_providers_own_tool_is_refused_until_it_is_named(guard):
    tools = [
        {"type": "web_search_20250305", "name": "web_search"},
        {"type": "bash_20250124", "name": "bash"},
    ]
    with pytest.raises(SignoffError, match=r"unguarded=\['web_search'\]"):
        await anthropic.Signoff(guard, "alice").definitions(tools)
    offered = await anthropic.Signoff(guard, "alice", unguarded=["web_search"]).definitions(tools)
    assert [tool["name"] for tool in offered] == ["web_search", "bash", "billing_refund"]


async def test_a_mistaken_option_is_named(guard):
    with pytest.raises(SignoffError, match="risk of refund must be read, write or destructive"):
        openai.Signoff(guard, "alice", risks={"refund": "readonly"})
    with pytest.raises(SignoffError, match="not NoneType"):
        await openai.Signoff(guard, lambda messages: None).definitions()


async def test_a_call_whose_end_cannot_be_recorded_is_still_reported_as_run(guard, desk):
    def add_note(text):
        guard.close()
        return "noted"

    signoff = openai.Signoff(guard, "alice", risks=RISKS)
    messages = asking(("add_note", '{"text": "hi"}'))
    (answer,) = await signoff.results(messages, functions={"add_note": add_note})
    assert answer["content"] == "noted"


async def test_conversations_that_open_alike_share_nothing(guard, desk):
    signoff, stored = openai.Signoff(guard, "alice", risks=RISKS), []
    calls = ("add_note", '{"text": "hi"}'), ("refund", '{"invoice": "A", "amount": 600}')
    for messages in asking(*calls), asking(*calls):
        with pytest.raises(openai.Paused):
            await signoff.results(messages, functions=desk.functions())
        stored.append(json.dumps(messages))
    first, _ = await guard.approvals.pending()
    await guard.approvals.approve(first.id, by=BOB)

    with pytest.raises(openai.Paused):
        await signoff.results(json.loads(stored[1]), functions=desk.functions())
    await signoff.results(messages := json.loads(stored[0]), functions=desk.functions())
    assert [effect[0] for effect in desk.effects] == ["note", "note", "refund"]
    assert messages == asking(*calls)


async def test_a_providers_random_id_is_found_again_from_any_copy_of_the_messages(guard, desk):
    for _ in range(2):
        messages = asking(("add_note", '{"text": "hi"}'))
        messages[-1]["tool_calls"][0]["id"] = "call_Qx81bLmZ04tYv7RkWp2sNd9e"
        await openai.Signoff(guard, "alice", risks=RISKS).results(messages, (), desk.functions())
    assert len(desk.effects) == 1


async def test_parallel_calls_with_one_id_are_each_their_own(guard, desk):
    messages = asking(*[("add_note", '{"text": "hi"}')] * 3)
    await openai.Signoff(guard, "alice", risks=RISKS).results(messages, (), desk.functions())
    assert len(desk.effects) == 3


async def test_the_members_of_a_nameless_toolset_are_guarded(guard):
    tools = [{"type": "computer_toolset_20260801"}, {"type": "browser_toolset_20260801"}]
    signoff = anthropic.Signoff(guard, "alice", risks={"browser_screenshot": "read"})
    assert (await signoff.definitions(tools))[:2] == tools
    with pytest.raises(SignoffError, match=r"unguarded=\['mcp_toolset'\]"):
        await signoff.definitions([{"type": "mcp_toolset", "mcp_server_name": "files"}])

    use = {"type": "tool_use", "id": "t", "name": "screenshot", "input": {}}
    messages = [{"role": "assistant", "content": [use | {"toolset_name": "browser"}]}]
    shot = [{"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}]
    (answer,) = await signoff.results(messages, tools, {"browser_screenshot": lambda: shot})
    (result,) = answer["content"]
    assert (result["content"], result["toolset_name"]) == (shot, "browser")
    assert [e.tool for e in await events(guard, kind="tool-call")] == ["host_browser_screenshot"]


def test_ctrl_c_ends_other_threads_holds_but_lets_an_approved_tool_finish(tmp_path):
    started, steps = threading.Event(), []

    def answer(amount):
        function = {"name": "host_transfer", "arguments": json.dumps({"amount": amount})}
        call = {"id": f"call_{amount:016}", "type": "function", "function": function}
        return signoff.results_sync([{"role": "assistant", "tool_calls": [call]}])

    with BlockingGuard(tmp_path / ".vendo") as guard:

        @guard.protect(risk="destructive")
        async def transfer(amount: int):
            started.set()
            await asyncio.sleep(1.2)
            steps.append(amount)

        signoff = openai.Signoff(guard, "alice", wait=600)
        with suppress(KeyboardInterrupt), ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(answer, amount) for amount in (1, 2, 3)]
            eventually(lambda: len(guard.approvals.pending()) == 2)
            first = next(each for each in guard.approvals.pending() if each.args == {"amount": 1})
            guard.approvals.approve(first.id, by=BOB)
            assert started.wait(10)
            raise KeyboardInterrupt

        assert (steps, guard.approvals.get(first.id).state) == ([1], "done")
        assert [type(run.exception()) for run in runs] == [type(None), *[openai.Paused] * 2]
