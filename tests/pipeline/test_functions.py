import asyncio
import datetime
import threading
from functools import partial

import pytest
from pydantic import BaseModel, Field

from signoff import (
    ApprovalPending,
    BlockingGuard,
    CallBlocked,
    CallFailed,
    RunContext,
    SignoffError,
    ToolCall,
)
from signoff_connectors import Credentials, FunctionConnector
from tests.support.billing import ALICE, ALLOW_ALL, BOB, billing_connector, events, refund


class Line(BaseModel):
    due: datetime.date
    amount: int = 10


async def test_a_function_gets_its_annotated_types_and_the_context(local_shop):
    @local_shop.billing.tool(risk="read")
    def quote(line: Line, /, ctx: RunContext, schema: str = "x", *, n: int = Field(2, gt=0)):
        """Price a line."""
        return [line.due.year, line.amount, ctx.principal.subject, schema, n]

    guard = local_shop.open()
    [tool] = [tool for tool in await guard.tools() if tool.name == "billing_quote"]
    assert (tool.description, list(tool.input_schema["properties"])) == (
        "Price a line.",
        ["line", "schema", "n"],
    )
    call = ToolCall(tool=tool.name, args={"line": {"due": "2026-03-01"}})
    assert (await guard.call(call, ALICE)).output == [2026, 10, "alice", "x", 2]
    bad = await guard.call(ToolCall(tool=tool.name, args={"line": {"due": "soon"}}), ALICE)
    assert (bad.error.code, "line.due" in bad.error.message) == ("not-executed", True)


def generate():
    yield 1


def opaque(lock: threading.Event):
    pass


@pytest.mark.parametrize("function", [lambda *amounts: 0, generate, opaque])
def test_a_function_that_cannot_be_judged_is_refused_when_it_is_added(function):
    with pytest.raises(SignoffError):
        FunctionConnector("x").add(function, name="f")


async def test_a_tool_that_needs_credentials_fails_closed_without_them(local_shop):
    @local_shop.billing.tool(risk="read")
    def whoami(credentials: Credentials):
        return credentials.value

    async def act_as(principal, grant):
        return grant and f"{principal.subject} under {grant}"

    call = ToolCall(tool="billing_whoami")
    away = ALICE.model_copy(update={"presence": "away", "grant": "nightly"})
    assert (await local_shop.open().call(call, away)).error.code == "not-executed"
    guard = local_shop.open(act_as=act_as)
    assert (await guard.call(call, away)).output == "alice under nightly"
    assert (await guard.call(call, ALICE)).error.code == "not-executed"


async def test_a_protected_function_raises_until_approved_and_then_runs_once(local_shop):
    guard, paid = local_shop.open(), []

    @guard.protect(risk="destructive")
    async def pay(amount: int, due: datetime.date) -> datetime.date:
        paid.append(amount)
        return due

    call = partial(pay, 5, datetime.date(2026, 3, 1))
    with guard.context(ALICE, call_id="p1"):
        with pytest.raises(ApprovalPending) as parked:
            await call()
        approval = await guard.approvals.approve(parked.value.approval_id, by=BOB)
        assert (approval.toolkit, approval.args) == ("host", {"amount": 5, "due": "2026-03-01"})
        assert await call() == datetime.date(2026, 3, 1)
        assert await call() == datetime.date(2026, 3, 1)
    assert paid == [5]


async def test_a_protected_function_can_be_resumed_or_denied(local_shop):
    guard, paid = local_shop.open(), []
    pay = guard.protect(name="pay")(lambda amount: paid.append(amount))

    ids = []
    with guard.context(ALICE):
        for amount in (1, 2):
            with pytest.raises(ApprovalPending) as parked:
                pay(amount)
            ids.append(parked.value.approval_id)
        await guard.approvals.approve(ids[0], by=BOB)
        await guard.approvals.deny(ids[1], by=BOB, reason="Too much")
        await guard.resume(ids[0])
        with pytest.raises(CallBlocked, match="Too much"):
            pay(2)
    assert paid == [1]


async def test_a_protected_function_keeps_its_thread_and_its_own_errors(local_shop):
    local_shop.policy(ALLOW_ALL)
    guard = local_shop.open()

    @guard.protect
    def pay():
        raise KeyError(threading.get_ident())

    with pytest.raises(SignoffError, match=r"guard\.context"):
        pay()
    with guard.context(ALICE, "p1"):
        with pytest.raises(KeyError, match=str(threading.get_ident())):
            pay()
        with pytest.raises(CallFailed):
            pay()
    assert [event.outcome for event in await events(guard, kind="tool-call")] == ["error"]


async def test_a_protected_coroutine_that_hangs_is_unknown(local_shop):
    local_shop.policy(ALLOW_ALL)
    local_shop.settings(callTimeout=0.1)
    guard = local_shop.open()

    @guard.protect
    async def pay():
        await asyncio.sleep(30)

    with guard.context(ALICE), pytest.raises(CallFailed, match="outcome-unknown"):
        await pay()


def test_the_blocking_twin_needs_no_event_loop(tmp_path):
    refunds = []
    with BlockingGuard(tmp_path / ".vendo", connectors=[billing_connector(refunds)]) as guard:
        parked = guard.call(refund(), ALICE)
        [approval] = guard.approvals.pending()
        guard.approvals.approve(approval.id, by=BOB)
        assert next(guard.approvals.decided()).approval_id == parked.approval_id
        assert guard.resume(parked.approval_id).status == "ok"
        assert guard.audit.verify().ok
    assert refunds == [500]


def test_one_guard_serves_one_event_loop_after_another(tmp_path):
    refunds = []
    twin = BlockingGuard(tmp_path / ".vendo", connectors=[billing_connector(refunds)])
    parked = asyncio.run(twin.guard.call(refund(), ALICE))
    asyncio.run(twin.guard.approvals.approve(parked.approval_id, by=BOB))
    asyncio.run(twin.guard.call(refund(), ALICE))
    twin.close()
    assert refunds == [500]
