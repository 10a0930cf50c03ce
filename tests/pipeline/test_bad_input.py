import asyncio
import datetime
import decimal
import sqlite3
import threading

import pytest

from signoff import (
    Guard,
    Principal,
    RunContext,
    SignoffError,
    StoreUnavailable,
    ToolCall,
    ToolDescriptor,
)
from signoff_audit.redaction import MASK
from signoff_connectors import FunctionConnector, NotExecuted, ToolOutcome
from tests.support.billing import ALICE, ALLOW_ALL, events, refund


def nested(depth):
    value = {}
    for _ in range(depth - 1):
        value = {"a": value}
    return value


def circular():
    value = {}
    value["self"] = value
    return value


async def test_each_bad_call_is_refused_by_name_and_logged(shop):
    shop.policy(ALLOW_ALL)
    guard = shop.open()
    good = {"invoice": "A", "amount": 5}
    cases = [
        ({"tool": "billing_refnud"}, "unknown-tool", 'Did you mean "billing_refund"'),
        ({"tool": "x" * 5000}, "invalid-call", "tool name is longer than the limit of 256"),
        ({"tool": "a\0b"}, "invalid-call", "NUL"),
        ({"id": "x" * 257}, "invalid-call", "call id is longer"),
        ({"args": {"invoice": "A"}}, "invalid-arguments", "'amount' is a required"),
        ({"args": good | {"amount": "5"}}, "invalid-arguments", "type: integer"),
        ({"args": good | {"note": 1}}, "invalid-arguments", "'note' was unexpected"),
        ({"args": good | {"AMOUNT": 900}}, "invalid-arguments", "only by case"),
        ({"args": good | {"amount": float("nan")}}, "invalid-arguments", "not JSON"),
        ({"args": good | {"amount": 10**5000}}, "invalid-arguments", "not JSON"),
        ({"args": good | {"invoice": object()}}, "invalid-arguments", "not JSON"),
        ({"args": good | {"invoice": "\ud800"}}, "invalid-arguments", "surrogate"),
        ({"args": circular()}, "invalid-arguments", "not JSON"),
        ({"args": good | {"invoice": "x" * 2**22}}, "arguments-too-large", "4 MiB"),
        ({"args": nested(65)}, "arguments-too-deep", "64 levels"),
        ({"args": nested(5000)}, "arguments-too-deep", "64 levels"),
    ]
    for fields, code, words in cases:
        outcome = await guard.call(refund().model_copy(update=fields), ALICE)
        assert outcome.error.code == code
        assert words in outcome.error.message

    logged = await events(guard, kind="tool-call")
    assert [event.detail["errorCode"] for event in logged] == [code for _, code, _ in cases]
    assert shop.refunds == []
    assert (await guard.call(refund(), ALICE)).status == "ok", "a refusal leaves its id free"
    assert (await guard.audit.verify()).ok


@pytest.mark.parametrize("subject", ["", "x" * 257, "a\0b"], ids=["empty", "long", "nul"])
async def test_a_subject_that_cannot_be_an_id_is_refused(shop, subject):
    outcome = await shop.open().call(refund(), RunContext(principal=Principal(subject=subject)))
    assert outcome.error.code == "invalid-call"


async def test_any_text_survives_parking(shop):
    text = "é \"'; DROP TABLE --\n%s ? \u202e 😀"
    ctx = RunContext(principal=Principal(subject=text, tenant=text), intent=text + "\0")
    guard = shop.open()
    await guard.call(refund(2**70, id=text, invoice=text + "\0"), ctx)

    [approval] = await guard.approvals.pending(tenant=text)
    assert approval.args == {"invoice": text + "\0", "amount": 2**70}
    assert approval.context == ctx


async def test_arguments_at_the_limits_run(local_shop):
    local_shop.policy(ALLOW_ALL)

    @local_shop.billing.tool(risk="write")
    def keep(**values):
        return values

    for id, args in enumerate([nested(64), {"a": "x" * (2**22 - 8)}]):
        call = ToolCall(id=str(id), tool="billing_keep", args=args)
        assert (await local_shop.open().call(call, ALICE)).output == args


@pytest.mark.parametrize("error", [ValueError("no funds"), SystemExit("no funds")])
async def test_a_tool_that_raises_is_an_error_and_is_not_run_again(local_shop, error):
    local_shop.policy(ALLOW_ALL)
    tries = []

    @local_shop.billing.tool(risk="write")
    def pay():
        tries.append(1)
        raise error

    guard, call = local_shop.open(), ToolCall(id="1", tool="billing_pay")
    outcome = await guard.call(call, ALICE)
    assert (outcome.error.code, "no funds" in outcome.error.message) == ("tool-error", True)
    assert await guard.call(call, ALICE) == outcome
    assert tries == [1]


async def test_a_hung_write_is_unknown_and_its_late_result_settles_it(shop):
    shop.policy(ALLOW_ALL)
    shop.settings(callTimeout=0.2)
    release = threading.Event()

    @shop.billing.tool(risk="write")
    def slow():
        release.wait(30)
        return "late"

    guard, call = shop.open(), ToolCall(id="1", tool="billing_slow")
    assert (await guard.call(call, ALICE)).error.code == "outcome-unknown"
    assert len((await guard.approvals.page("unknown")).items) == 1

    release.set()
    settlement = await anext(e async for e in guard.audit.tail(after=0) if e.kind == "settlement")
    assert settlement.outcome == "ok"
    assert (await guard.call(call, ALICE)).output == "late"
    assert len(await events(guard, kind="tool-call")) == 1


async def test_a_hung_read_is_a_plain_error(local_shop):
    local_shop.settings(callTimeout=0.1)

    @local_shop.billing.tool(risk="read")
    async def slow():
        await asyncio.sleep(30)

    outcome = await local_shop.open().call(ToolCall(id="1", tool="billing_slow"), ALICE)
    assert (outcome.error.code, "0.1 seconds" in outcome.error.message) == ("interrupted", True)


async def test_a_call_cancelled_while_it_runs_is_unknown(shop):
    shop.policy(ALLOW_ALL)
    started = asyncio.Event()

    @shop.billing.tool(risk="write")
    async def slow():
        assert not started.is_set()
        started.set()
        await asyncio.sleep(30)

    guard, call = shop.open(), ToolCall(id="1", tool="billing_slow")
    running = asyncio.create_task(guard.call(call, ALICE))
    await started.wait()
    running.cancel()
    assert (await guard.call(call, ALICE)).error.code == "outcome-unknown"


@pytest.mark.parametrize(
    ("result", "output"),
    [
        (datetime.date(2026, 1, 2), "2026-01-02"),
        ({"sum": decimal.Decimal("1.10"), "ids": {7}}, {"sum": "1.10", "ids": [7]}),
        (float("inf"), "Infinity"),
        (b"\xff\x00", "_wA="),
        ("a\ud800", "a\\ud800"),
        (NotImplemented, "NotImplemented"),
        (circular(), "{'self': {'self': {'self': {...}}}}"),
        (nested(220), "{'a': {'a': {'a': {...}}}}"),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_a_result_that_is_not_json_is_still_a_success(local_shop, result, output):
    local_shop.policy(ALLOW_ALL)
    local_shop.billing.add(lambda: result, name="odd", risk="write")
    guard, call = local_shop.open(), ToolCall(id="1", tool="billing_odd")

    assert (await guard.call(call, ALICE)).output == output
    assert (await guard.call(call, ALICE)).output == output


async def test_a_large_output_is_returned_whole_and_logged_in_part(local_shop):
    local_shop.billing.add(lambda: "é" * 100_000, name="big", risk="read")
    guard = local_shop.open()

    assert (await guard.call(ToolCall(tool="billing_big"), ALICE)).output == "é" * 100_000
    [ending] = await events(guard, kind="tool-call")
    assert len(ending.payload["outputText"].encode()) in range(65530, 65537)
    assert (ending.payload["outputBytes"], len(ending.payload["outputDigest"])) == (200_002, 64)


class Wire:
    name = "wire"

    def __init__(self, answer):
        self.answer = answer

    async def descriptors(self):
        return [ToolDescriptor(name="wire_send")]

    async def execute(self, call, ctx):
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (NotExecuted("no route"), "not-executed"),
        (ConnectionResetError(), "outcome-unknown"),
        ({"not": "an outcome"}, "outcome-unknown"),
    ],
)
async def test_a_failure_in_transit_is_unknown_unless_nothing_was_sent(local_shop, answer, code):
    local_shop.policy(ALLOW_ALL)
    outcome = await local_shop.open(Wire(answer)).call(ToolCall(id="1", tool="wire_send"), ALICE)
    assert outcome.error.code == code


async def test_a_connectors_detail_goes_to_the_log_and_cannot_forge_the_guards(local_shop):
    local_shop.policy(ALLOW_ALL)
    detail = {"accountId": "a1", "credential": "shared", "toolkit": "x", "approvers": ["ceo"]}
    guard = local_shop.open(Wire(ToolOutcome.success(1, detail=detail)))

    assert (await guard.call(ToolCall(id="1", tool="wire_send"), ALICE)).detail == {}
    [ending] = await events(guard, kind="tool-call")
    assert {"accountId": "a1", "credential": "shared", "toolkit": "wire"}.items() <= (
        ending.detail.items()
    )
    assert ending.approvers == []


async def test_two_tools_with_one_name_are_an_error_naming_both(local_shop):
    first, second = FunctionConnector("a"), FunctionConnector("a_b")
    first.add(lambda: 1, name="b_get")
    second.add(lambda: 2, name="get")
    outcome = await local_shop.open(first, second).call(ToolCall(tool="a_b_get"), ALICE)
    assert "b_get of a and get of a_b" in outcome.error.message


async def test_nothing_runs_when_the_database_cannot_be_opened(local_shop, tmp_path):
    local_shop.policy(ALLOW_ALL)
    local_shop.database = f"sqlite:///{tmp_path}/no/such/folder.db"
    assert (await local_shop.open().call(refund(), ALICE)).error.code == "store-unavailable"
    assert local_shop.refunds == []
    with pytest.raises(StoreUnavailable, match=r"folder\.db"):
        async with Guard(local_shop.folder, database=local_shop.database):
            pass


def refuse_writes(shop):
    db = sqlite3.connect(shop.folder / "data" / "signoff.db", isolation_level=None)
    db.execute(
        "CREATE TRIGGER full BEFORE INSERT ON signoff_events BEGIN SELECT RAISE(FAIL, 'full'); END"
    )
    return lambda: db.execute("DROP TRIGGER full")


async def test_not_even_a_read_runs_when_it_cannot_be_recorded(local_shop):
    reads = []
    local_shop.billing.add(lambda: reads.append(1), name="look", risk="read")
    guard = await local_shop.open().__aenter__()
    recover = refuse_writes(local_shop)

    call = ToolCall(id="1", tool="billing_look")
    assert ((await guard.call(call, ALICE)).error.code, reads) == ("store-unavailable", [])
    recover()
    assert ((await guard.call(call, ALICE)).status, reads) == ("ok", [1])


@pytest.mark.parametrize("risk", ["read", "write"])
async def test_a_call_that_ran_is_reported_truly_and_recorded_once_the_store_is_back(
    local_shop, risk
):
    local_shop.policy(ALLOW_ALL)
    local_shop.settings(lease=0.5)
    repairs = []

    @local_shop.billing.tool(risk=risk)
    async def act():
        repairs.append(refuse_writes(local_shop))
        return "done"

    guard = local_shop.open()
    assert (await guard.call(ToolCall(id="1", tool="billing_act"), ALICE)).output == "done"
    assert await events(guard, kind="tool-call") == []
    repairs[0]()
    ending = await anext(e async for e in guard.audit.tail(after=0) if e.outcome == "ok")
    assert ending.tool == "billing_act"


async def test_secrets_stay_out_of_the_log_and_leave_the_queue_when_the_call_ends(
    local_shop, monkeypatch
):
    monkeypatch.setenv("BANK_PIN", "correct-horse")
    local_shop.policy(ALLOW_ALL)
    local_shop.settings(secrets=["${BANK_PIN}"])
    received = []

    @local_shop.billing.tool(risk="write")
    def send(headers: dict):
        received.append(headers)
        raise ValueError("the bank refused correct-horse")

    guard = local_shop.open()
    args = {"headers": {"Authorization": "opaque-planted-value"}}
    outcome = await guard.call(ToolCall(id="1", tool="billing_send", args=args), ALICE)
    await guard.aclose()

    assert received == [args["headers"]]
    assert "correct-horse" not in outcome.error.message
    stored = b"".join(file.read_bytes() for file in local_shop.folder.glob("data/signoff.db*"))
    assert b"the bank refused" in stored
    assert b"correct-horse" not in stored
    assert b"opaque-planted-value" not in stored


async def test_secrets_of_connectors_that_start_late_stay_out_of_the_log(local_shop, monkeypatch):
    class Late(Wire):
        async def descriptors(self):
            self.secrets = ["known-once-started"]
            return await super().descriptors()

    monkeypatch.setenv("WALLET", "0x" + "5a" * 32)
    local_shop.settings(onchain={"privateKey": "${WALLET}"})
    guard = local_shop.open(Late(None))
    args = {"note": f"known-once-started {'5a' * 32} stays"}
    await guard.call(ToolCall(tool="wire_send", args=args), ALICE)

    [decision] = await events(guard, kind="policy-decision")
    assert decision.payload["args"]["note"] == f"{MASK} {MASK} stays"


async def test_a_value_of_the_wrong_type_raises_an_error_that_names_the_right_one(local_shop):
    guard = local_shop.open()
    with pytest.raises(SignoffError, match="not dict and RunContext"):
        await guard.call({"tool": "billing_refund"}, ALICE)
    with pytest.raises(SignoffError, match="not ToolCall and Principal"):
        await guard.begin(refund(), ALICE.principal)
    parked = await guard.call(refund(), ALICE)
    with pytest.raises(SignoffError, match="by=Principal"):
        await guard.approvals.approve(parked.approval_id, by="bob")
