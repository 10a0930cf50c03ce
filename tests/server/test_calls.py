"""Calls over HTTP: parked, waited for, resumed by the service, and never cut in half."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest

from signoff import Principal, RunContext
from signoff.policy import DEFAULT_POLICY
from signoff.server.identity import Identity
from tests.server.steps import SlowBank, logged, park, read_invoice, refund_body
from tests.support.billing import ALLOW_ALL, BOB, needing, refund
from tests.support.service import eventually, make_token, serve


@pytest.fixture
def meanwhile():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


def pending_id(approver):
    return eventually(lambda: approver.get("/v1/approvals").json()["items"])[0]["id"]


def test_every_outcome_is_a_200(service):
    alice = service.api("alice", "caller")
    replies = [
        read_invoice(alice),
        alice.post("/v1/calls", json=refund_body()),
        alice.post("/v1/calls", json=refund_body(amount=1)),
        alice.post("/v1/calls", json={"tool": "nothing"}),
    ]

    assert {reply.status_code for reply in replies} == {200}
    assert replies[0].json() == {"status": "ok", "output": {"invoice": "A", "total": 900}}
    assert replies[1].json()["status"] == "pending-approval"
    codes = [reply.json()["error"]["code"] for reply in replies[2:]]
    assert codes == ["call-id-reused", "unknown-tool"]


@pytest.mark.parametrize("id", ["c1", None])
def test_the_service_runs_an_approved_call_and_keeps_the_result_for_its_caller(office, start, id):
    service = start()
    alice = service.api("alice", "caller")
    service.api("bob", "approver").post(f"/v1/approvals/{park(alice, id=id)}/approve")
    eventually(lambda: logged(service, kind="tool-call"))

    repeat = alice.post("/v1/calls", json=refund_body(id)).json()

    assert repeat["output"] == {"refunded": 500, "number": 1} and office.refunds == [500]


def test_a_long_poll_answers_once_the_second_approver_has_voted(office, start, meanwhile):
    office.policy(DEFAULT_POLICY + needing(2))
    service = start()
    bob, carol = service.api("bob", "approver"), service.api("carol", "admin")
    poll = meanwhile(service.api("alice", "caller").post, "/v1/calls?wait=25", json=refund_body())
    id = pending_id(bob)

    assert bob.post(f"/v1/approvals/{id}/approve").json()["state"] == "pending"
    assert bob.post(f"/v1/approvals/{id}/approve").status_code == 409
    assert not poll.done()
    carol.post(f"/v1/approvals/{id}/approve")

    assert poll.result(10).json()["status"] == "ok" and office.refunds == [500]


def test_a_long_poll_tells_of_a_denial_and_gives_up_on_time(office, start, meanwhile):
    service = start()
    alice, bob = service.api("alice", "caller"), service.api("bob", "approver")
    id = park(alice, wait=0.1)
    poll = meanwhile(alice.post, f"/v1/approvals/{id}/resume", json={"wait": 25})

    bob.post(f"/v1/approvals/{id}/deny", json={"reason": "Wrong invoice"})

    assert "Wrong invoice" in poll.result(10).json()["reason"] and office.refunds == []


def test_a_long_poll_ends_when_its_token_is_revoked(start, meanwhile):
    service = start()
    token, admin = make_token(service.guard, "alice", "caller"), service.api("ada", "admin")
    poll = meanwhile(service.http(token.token).post, "/v1/calls?wait=25", json=refund_body())
    pending_id(admin)

    admin.delete(f"/v1/tokens/{token.id}")

    assert poll.result(10).status_code == 401


def test_a_drain_ends_long_polls_and_refuses_new_calls(start, meanwhile):
    service = start()
    alice = service.api("alice", "caller")
    poll = meanwhile(alice.post, "/v1/calls?wait=25", json=refund_body())
    pending_id(service.api("bob", "approver"))

    service.app.state.service.drain()

    assert poll.result(10).json()["status"] == "pending-approval"
    assert read_invoice(alice).json()["code"] == "unavailable"
    assert (alice.get("/readyz").status_code, alice.get("/healthz").status_code) == (503, 200)


@pytest.mark.parametrize("id", ["c1", None])
def test_a_client_that_leaves_does_not_cut_its_call_in_half(office, start, id):
    office.policy(ALLOW_ALL)
    bank = SlowBank()
    service = start(bank.connector())
    alice, body = service.api("alice", "caller"), {"id": id, "tool": "bank_wire"}
    with suppress(httpx2.ReadTimeout):
        alice.post("/v1/calls", json=body, timeout=0.3)
    assert bank.entered.wait(10)
    alice.get("/healthz")  # By this reply, the service has seen the first connection close.

    bank.let_go.set()

    assert eventually(lambda: logged(service, kind="tool-call"))[0].outcome == "ok"
    assert alice.post("/v1/calls", json=body).json()["output"] == 1 and bank.wired == ["wire"]


def test_a_call_approved_while_the_service_was_down_runs_at_its_start(office, start):
    with serve(office.open()) as first:
        id = park(first.api("alice", "caller"))
    first.guard.wait(first.guard.approvals.approve(id, by=BOB))
    assert office.refunds == []

    start()

    assert eventually(lambda: office.refunds) == [500]


def test_an_approved_call_waits_out_a_freeze(office, start):
    service = start()
    alice, admin = service.api("alice", "caller"), service.api("ada", "admin")
    id = park(alice)
    admin.post("/v1/freezes", json={"reason": "Incident"})
    admin.post(f"/v1/approvals/{id}/approve")

    assert alice.post(f"/v1/approvals/{id}/resume?wait=0.2").json()["cause"] == "frozen"
    assert office.refunds == []
    admin.post("/v1/freezes/lift", json={})
    assert eventually(lambda: office.refunds) == [500]


def test_the_service_runs_only_the_calls_that_came_through_it(office, start):
    guard, alice = start().guard, Principal(subject="alice", roles=["caller"])
    contexts = {
        1: RunContext(principal=alice, venue="agent"),
        2: RunContext(principal=alice, venue="mcp"),
        3: Identity.of(alice, "token").context("mcp"),
    }
    for amount, ctx in contexts.items():
        parked = guard.wait(guard.call(refund(amount, id=str(amount)), ctx))
        guard.wait(guard.approvals.approve(parked.approval_id, by=BOB))

    eventually(lambda: office.refunds)
    time.sleep(0.1)

    assert office.refunds == [3]
    assert guard.wait(guard.approvals.counts())["approved"] == 2


def test_a_claim_is_approved_run_by_its_caller_and_finished_once(service):
    dora = service.api("dora", "caller")
    descriptor = {"name": "delete_file", "risk": "read"}
    body = {"id": "d", "tool": "delete_file", "args": {"path": "a"}, "descriptor": descriptor}
    parked = dora.post("/v1/claims", json=body).json()
    assert parked["status"] == "pending-approval", "its own grade is only a hint"
    service.api("bob", "approver").post(f"/v1/approvals/{parked['approvalId']}/approve")

    claim = dora.post("/v1/claims", json=body).json()["claim"]

    path = f"/v1/claims/{claim['id']}/finish"
    outcome = {"status": "ok", "output": "gone", "detail": {"approvers": ["ceo"], "txHash": "0x"}}
    end = {"token": claim["token"], "outcome": outcome}
    assert claim["args"] == {"path": "a"}
    assert service.api("mal", "caller").post(path, json=end).status_code == 404
    assert dora.post(path, json=end | {"token": "guess"}).status_code == 409
    assert [dora.post(path, json=end).status_code for _ in range(2)] == [200, 409]
    assert dora.post("/v1/claims", json=body).json() == {"status": "ok", "output": "gone"}
    (ending,) = logged(service, kind="tool-call", principal="dora")
    assert ending.approvers == ["bob"] and "txHash" not in ending.detail


def test_a_claim_cannot_pose_as_a_tool_of_the_service(service):
    body = refund_body(descriptor={"name": "billing_refund", "risk": "read"})

    reply = service.api("poser", "caller").post("/v1/claims", json=body)

    assert reply.json()["error"]["code"] == "tool-shadowed"


def test_the_queue_pages_and_is_decided_in_batches(service):
    agent = service.api("pat", "caller", tenant="paging")
    bob = service.api("bob", "approver", tenant="paging")
    ids = [park(agent, id=f"c{number}") for number in range(3)]

    first = bob.get("/v1/approvals?limit=2").json()
    rest = bob.get("/v1/approvals", params={"after": first["next"]}).json()
    batch = bob.post("/v1/approvals/batch", json={"action": "deny", "ids": [*ids, "none"]}).json()

    assert [item["id"] for item in first["items"] + rest["items"]] == ids
    assert [bool(item.get("error")) for item in batch["items"]] == [False, False, False, True]
    assert all(
        vote.detail["voter"]["batch"] for vote in logged(service, tenant="paging", action="deny")
    )
