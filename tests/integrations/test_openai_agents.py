# ruff: noqa: E402
import asyncio
import sys

import pytest
from pydantic import BaseModel

from signoff import SignoffError
from tests.integrations.drivers.base import PROMPT
from tests.support import needs
from tests.support.billing import BOB, events

needs.module("agents")

from agents import (
    Agent,
    Runner,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    ToolOutputImage,
    WebSearchTool,
    function_tool,
    handoff,
    tool_input_guardrail,
)
from agents.mcp import MCPServerStdio

from signoff.integrations.openai_agents import Signoff
from tests.integrations.drivers.with_openai_agents import Agents, scripted

REFUND = ("a", "refund", {"invoice": "A", "amount": 600})
NOTE = ("n", "add_note", {"text": "called"})


def clerk(desk):
    return Agent(
        "clerk", model=scripted([[REFUND]]), tools=[function_tool(desk.functions()["refund"])]
    )


async def endings(guard):
    return [event.detail.get("errorCode") for event in await events(guard, kind="tool-call")]


async def test_the_sdks_own_approval_runs_nothing(guard, desk):
    agent = Signoff(guard, "alice").attach(clerk(desk))
    result = await Runner.run(agent, PROMPT)
    state = result.to_state()
    state.approve(result.interruptions[0], always_approve=True)
    result = await Runner.run(agent, state)
    assert "Waiting for approval" in result.to_input_list()[-2]["output"]
    assert desk.effects == []


@pytest.mark.parametrize("way", ["handoff", "handoff()", "as_tool", "clone"])
async def test_every_agent_that_a_guarded_one_leads_to_is_guarded(guard, desk, way):
    def build():
        signoff, other = Signoff(guard, "alice"), clerk(desk)
        if way == "clone":
            return signoff, signoff.attach(other).clone(name="twin")
        if way == "as_tool":
            model = scripted([[("t", "ask", {"input": PROMPT})]])
            front = Agent("front", model=model, tools=[other.as_tool("ask", "Ask the clerk")])
        else:
            model = scripted([[("t", "transfer_to_clerk", {})]])
            target = other if way == "handoff" else handoff(other)
            front = Agent("front", model=model, handoffs=[target])
        return signoff, signoff.attach(front)

    signoff, agent = build()
    result = await Runner.run(agent, PROMPT)
    (parked,), saved = signoff.pending(result), signoff.save(result)
    assert desk.effects == []
    await guard.approvals.approve(parked.approval_id, by=BOB)
    for _ in range(2):
        signoff, agent = build()
        result = await Runner.run(agent, await signoff.resume(agent, saved))
        assert result.final_output == "Done."
    assert desk.effects == [("refund", "A", 600)]


async def test_a_streamed_run_with_a_session_resumes_its_call(guard, desk):
    session, signoff = SQLiteSession("chat"), Signoff(guard, lambda run: run.context["user"])
    options = {"session": session, "context": {"user": "dana"}}
    await Runner.run(Agent("greeter", model=scripted([])), "Hello", **options)
    agent = signoff.attach(clerk(desk))
    result = Runner.run_streamed(agent, PROMPT, **options)
    async for _ in result.stream_events():
        pass
    (parked,) = signoff.pending(result)
    approval = await guard.approvals.approve(parked.approval_id, by=BOB)
    await Runner.run(agent, await signoff.resume(agent, signoff.save(result)), session=session)
    session.close()
    assert (approval.principal.subject, approval.context.agent) == ("dana", "clerk")
    assert desk.effects == [("refund", "A", 600)]


async def test_an_id_used_again_in_the_next_run_is_a_new_call(guard, desk):
    driver = Agents(guard, desk, [[NOTE]])
    agent = Signoff(guard, "alice", **driver.options).attach(driver.plain_agent())
    for prompt in ("Note the call", "Note the second call"):
        await Runner.run(agent, prompt)
    assert len(desk.effects) == 2


async def test_what_cannot_be_guarded_is_refused(guard, desk):
    agent = Signoff(guard, "alice").attach(Agent("a", model=scripted([]), tools=[WebSearchTool()]))
    with pytest.raises(SignoffError, match=r"unguarded=\['web_search'\]"):
        await Runner.run(agent, PROMPT)
    agent.handoffs.append(clerk(desk))
    with pytest.raises(SignoffError, match="clerk joined a after attach"):
        await Runner.run(agent, PROMPT)
    with pytest.raises(SignoffError, match="guarded already"):
        Signoff(guard, "bob").attach(agent)


async def test_a_guardrail_that_stops_a_cleared_call_leaves_no_claim_open(guard, desk):
    refuse = tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("No"))
    driver = Agents(guard, desk, [[NOTE]])
    driver.tools = [function_tool(desk.functions()["add_note"], tool_input_guardrails=[refuse])]
    await driver.start()
    async with asyncio.timeout(10):
        while not await endings(guard):
            await asyncio.sleep(0.01)
    assert (await endings(guard), desk.effects) == (["not-executed"], [])


async def test_a_tools_own_need_for_approval_still_pauses(guard, desk):
    driver = Agents(guard, desk, [[NOTE]])
    driver.tools = [function_tool(desk.functions()["add_note"], needs_approval=True)]
    assert await driver.start() == await driver.resume() == []
    assert len(driver.result.interruptions) == 1 and desk.effects == []


async def test_a_tool_that_times_out_has_an_unknown_outcome(guard, desk):
    @function_tool(timeout=0.01)
    async def add_note(text: str):
        await asyncio.Event().wait()

    driver = Agents(guard, desk, [[NOTE]])
    driver.tools = [add_note]
    await driver.start()
    assert await endings(guard) == ["outcome-unknown"]


async def test_an_image_is_replayed_as_an_image(guard, desk):
    @function_tool
    def refund(invoice: str, amount: int):
        desk.record("refund")
        return ToolOutputImage(image_url="data:image/png;base64,AAAA")

    driver = Agents(guard, desk, [[REFUND]])
    driver.tools = [refund]
    await guard.approvals.approve((await driver.start())[0].approval_id, by=BOB)
    restore = driver.snapshot()
    for _ in range(2):
        restore()
        await driver.resume()
        image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
        assert driver.seen == [("a", [image])]
    assert desk.effects == [("refund",)]


async def test_a_denial_reaches_the_model_though_the_tool_has_an_output_type(guard, desk):
    class Receipt(BaseModel):
        number: int

    @function_tool(output_type=Receipt)
    def refund(invoice: str, amount: int) -> Receipt:
        return Receipt(number=1)

    driver = Agents(guard, desk, [[REFUND, ("b", *REFUND[1:])]])
    driver.tools = [refund]
    a, b = await driver.start()
    await guard.approvals.deny(a.approval_id, by=BOB, reason="Too late")
    await guard.approvals.approve(b.approval_id, by=BOB)
    await driver.resume()
    assert "Too late" in dict(driver.seen)["a"] and dict(driver.seen)["b"] == '{"number":1}'


async def test_arguments_that_are_not_json_are_answered_on_resume(guard, desk):
    driver = Agents(guard, desk, [[("a", "refund", '{"invoice": ')]])
    assert await driver.start() == await driver.resume() == []
    assert "not a JSON object" in dict(driver.seen)["a"]


async def test_an_mcp_tool_has_the_name_that_the_connector_would_give_it(guard, desk):
    needs.module("mcp_server_time")
    command = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}
    driver = Agents(guard, desk, [[("t", "get_current_time", {"timezone": "UTC"})]])
    async with MCPServerStdio(command, name="time", client_session_timeout_seconds=60) as server:
        agent = driver.plain_agent().clone(mcp_servers=[server])
        await Runner.run(Signoff(guard, "alice").attach(agent), PROMPT)
    (ended,) = await events(guard, kind="tool-call")
    assert (ended.tool, ended.outcome) == ("mcp_time_get_current_time", "ok")
    assert ended.detail["toolkit"] == "time" and "UTC" in str(driver.seen)
