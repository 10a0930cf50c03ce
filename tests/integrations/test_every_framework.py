"""The promises that hold on every framework, with a local guard and through the service."""

import asyncio
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext

import pytest

from signoff import Client, Principal, RunContext, SignoffError
from tests.integrations.drivers.base import DRIVERS, PROMPT, driver_class, start_and_exit
from tests.support import needs
from tests.support.billing import BOB, CAROL, events
from tests.support.forks import ForkServer
from tests.support.service import serve
from tests.support.standin import closed_url

CLAUDE = "claude-agent-sdk"
REASON = "B was refunded last week"
NOTE = ("n", "add_note", {"text": "called"})


def refund(id, invoice, amount, tool="refund"):
    return id, tool, {"invoice": invoice, "amount": amount}


@pytest.fixture(params=DRIVERS)
def name(request):
    needs.module(DRIVERS[request.param][0])
    return request.param


@pytest.fixture
def agent(name, guard, desk):
    return lambda *turns, **options: driver_class(name)(guard, desk, turns, **options)


@pytest.fixture(scope="module")
def in_another_process():
    """Each run gets a new process, forked from one that has done the slow imports."""
    forks = ForkServer("tests.integrations.drivers.preload")

    async def run(*work):
        with forks.context() as context:
            process = ProcessPoolExecutor(1, context)
            result = process.submit(*work)
        with process:
            return await asyncio.wrap_future(result)

    return run


@pytest.fixture(params=["local", "remote"])
def service(request, guard):
    """The address and token of a service, or None."""
    if request.param == "local":
        yield None
    else:
        with serve(guard) as served:
            yield served.url, served.token("alice", "caller")


async def test_after_a_restart_and_two_resumes_each_effect_happens_once(
    name, service, guard, desk, in_another_process
):
    # Between them, the two runs approve and deny both an agent's own tool and a connector's.
    first, second = ("billing_refund", "refund") if service else ("refund", "billing_refund")
    read = ("r", "get_invoice", {"invoice": "A"})
    turns = [[read, NOTE, refund("a", "A", 600, first), refund("b", "B", 700, second)]]
    if name == CLAUDE:  # It holds one call, and tells the model to make the other again.
        turns.append([refund("b2", "B", 700, second)])

    parked = await in_another_process(start_and_exit, name, desk.folder, turns, service)

    assert desk.effects == [("note", "called", False)]
    assert {p.approval_id for p in parked} == {a.id for a in await guard.approvals.pending()}
    by_invoice = {each.args["invoice"]: each.approval_id for each in parked}
    await guard.approvals.approve(by_invoice["A"], by=BOB)
    with Client(*service) if service else nullcontext() as client:
        driver = driver_class(name)(client or guard, desk, turns)
        if name == CLAUDE:
            (again,) = await driver.resume()
            by_invoice["B"] = again.approval_id
        await guard.approvals.deny(by_invoice["B"], by=BOB, reason=REASON)
        restore = driver.snapshot()
        assert await driver.resume() == []
        first_time, driver.seen = driver.seen, []
        restore()
        assert await driver.resume() == []

    assert desk.effects == [("note", "called", False), ("refund", "A", 600)]
    assert sorted(driver.seen) == sorted(first_time)
    seen = dict(driver.seen)
    assert "900" in seen["r"] and "noted" in seen["n"] and "R-2" in seen["a"]
    assert REASON in seen["b2" if name == CLAUDE else "b"]
    ended = [event.outcome for event in await events(guard, kind="tool-call")]
    assert ended.count("blocked") == 1 and set(ended) == {"ok", "blocked"}
    assert await guard.approvals.counts() == {"pending": 0, "approved": 0, "unknown": 0}


@pytest.mark.parametrize("tool", ["refund", "billing_refund"])
async def test_resuming_runs_nothing_until_approved_and_then_once_as_amended(
    name, agent, guard, desk, tool
):
    driver = agent([refund("a", "A", 500, tool)])
    (parked,) = await driver.start()
    assert await driver.resume() == [parked]
    assert desk.effects == []

    lower = {"invoice": "A", "amount": 200}
    amended = await guard.approvals.amend(parked.approval_id, args=lower, by=BOB)
    await guard.approvals.approve(amended.id, by=CAROL)

    restore = driver.snapshot()
    for _ in range(2):
        restore()
        driver.seen = []
        assert await driver.resume() == []
        assert desk.effects == [("refund", "A", 200)]
        said = dict(driver.seen)["a"]
        if name == CLAUDE:  # A hook's words come beside the result.
            said = str(driver.last_request["messages"])
        assert "A person changed" in said and "R-1" in said


async def test_two_workers_that_resume_at_once_cause_one_effect(agent, guard, desk):
    turn = [refund("a", "A", 600)]
    (parked,) = await agent(turn).start()
    await guard.approvals.approve(parked.approval_id, by=BOB)
    one, other = agent(turn), agent(turn)
    other.state = shutil.copytree(one.state, desk.folder / "other")

    assert await asyncio.gather(one.resume(), other.resume()) == [[], []]
    assert desk.effects == [("refund", "A", 600)]
    assert "R-1" in dict(one.seen)["a"] and "R-1" in dict(other.seen)["a"]


async def test_a_decided_call_goes_ahead_while_another_still_waits(name, agent, guard, desk):
    if name == CLAUDE:
        pytest.skip("the Claude Agent SDK holds one call at a time")
    driver = agent([refund("a", "A", 600), refund("b", "B", 700)])
    a, b = sorted(await driver.start(), key=lambda parked: parked.call_id)
    await guard.approvals.approve(b.approval_id, by=BOB)
    assert await driver.resume() == [a]
    assert desk.effects == [("refund", "B", 700)]
    await guard.approvals.approve(a.approval_id, by=BOB)
    assert await driver.resume() == []
    assert desk.effects == [("refund", "B", 700), ("refund", "A", 600)]


async def test_with_wait_the_run_goes_on_as_soon_as_a_person_decides(agent, guard, desk):
    driver = agent([refund("a", "A", 600), refund("h", "B", 6000)], wait=60)
    run = asyncio.create_task(driver.start())
    while not (waiting := await guard.approvals.pending()):
        assert not run.done(), run.result()
        await asyncio.sleep(0.02)
    await guard.approvals.approve(waiting[0].id, by=BOB)

    assert await run == []
    assert desk.effects == [("refund", "A", 600)]
    assert "No refund may exceed 5,000" in dict(driver.seen)["h"]
    assert {"refund", "billing_refund"} <= set(driver.offered)


async def test_the_approver_learns_who_asked_for_what(name, agent, guard):
    def principal(run):
        return RunContext(principal=Principal(subject="dana", roles=["staff"]), targets=["c:42"])

    driver = agent([refund("a", "A", 600)], principal=principal, connector_tools=False)
    await driver.start()

    (approval,) = await guard.approvals.pending()
    named = ("mcp_desk_refund", "desk") if name == CLAUDE else ("host_refund", "host")
    assert (approval.tool, approval.toolkit) == named
    assert approval.args == {"invoice": "A", "amount": 600}
    context = approval.context
    assert (context.principal.subject, context.targets) == ("dana", ["c:42"])
    assert (context.venue, context.intent) == ("agent", PROMPT)
    assert "refund" in driver.offered and "billing_refund" not in driver.offered


async def test_a_number_sent_as_text_does_not_slip_past_policy(name, agent, desk):
    driver = agent([refund("a", "A", "6000")])
    assert await driver.start() == []
    coerces = name.startswith(("langchain", "openai-agents", "pydantic", "claude"))
    assert ("exceed 5,000" if coerces else "not valid") in dict(driver.seen)["a"]
    assert desk.effects == []


async def test_an_id_used_again_in_a_later_turn_is_a_new_call(name, agent, desk):
    if name in (CLAUDE, "openai-agents"):
        pytest.skip("the framework itself does not allow an id twice in one run")
    await agent([NOTE], [NOTE], [("n", "add_note", {"text": "wrote"})]).start()
    assert [text for _, text, _ in desk.effects] == ["called", "called", "wrote"]


async def test_a_tool_that_raises_is_logged_as_an_error(name, agent, guard, desk):
    driver = agent([("c", "charge", {"invoice": "A"})])
    if name.startswith(("langchain", "pydantic")):
        with pytest.raises(ValueError, match="declined"):
            await driver.start()
    else:
        await driver.start()
    (ended,) = await events(guard, kind="tool-call")
    assert (ended.outcome, ended.detail["errorCode"]) == ("error", "tool-error")
    assert desk.effects == [("charge", "A")]


async def test_nothing_runs_while_the_service_is_down(name, desk):
    with Client(closed_url(), "a-token", retry_for=0) as client:
        driver = driver_class(name)(client, desk, [[NOTE]], connector_tools=False)
        if name == CLAUDE:
            await driver.start()
            assert "could not judge" in dict(driver.seen)["n"]
        else:
            with pytest.raises(Exception, match="did not answer") as stopped:
                await driver.start()
            assert SignoffError in (stopped.type, type(stopped.value.__cause__))
    assert desk.effects == []
