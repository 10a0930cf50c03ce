"""A caller is its token, and nothing that it sends makes it more."""

import io
import zipfile

import pytest

from signoff import Principal, RunContext
from signoff.policy import DEFAULT_POLICY
from tests.server.steps import logged, park, read_invoice, refund_body
from tests.support.billing import refund
from tests.support.service import eventually


@pytest.mark.parametrize(
    "claim",
    [
        {"principal": {"subject": "bob", "roles": ["admin"]}},
        {"subject": "bob"},
        {"roles": ["admin"]},
        {"tenant": "acme"},
        {"venue": "cli"},
        {"actor": "bob"},
        {"grant": "bobs-key"},
        {"onBehalfOf": {"subject": "bob"}},
        {"onBehalfOf": {"subject": "liar", "roles": ["admin"]}},
    ],
)
def test_a_body_that_claims_more_than_its_token_makes_no_call(service, claim):
    reply = read_invoice(service.api("liar", "caller"), runId="lies", **claim)

    assert reply.status_code in (403, 422)
    assert logged(service, run="lies") == []


def test_policy_sees_the_roles_attributes_and_agent_of_the_token(office, start):
    office.policy(
        DEFAULT_POLICY
        + """permit (principal in Role::"finance", action == Action::"call", resource) when {
            principal.hasTag("desk") && principal.getTag("desk") == "eu" && context.agent == "bot"
        };"""
    )
    service, eu = start(), {"desk": "eu"}
    trusted = service.api("fay", "caller", "finance", attributes=eu, agent="bot")
    other_agent = service.api("fay", "caller", "finance", attributes=eu, agent="chat")

    assert trusted.post("/v1/calls", json=refund_body()).json()["status"] == "ok"
    park(other_agent, id="c2", agent="bot")
    assert office.refunds == [500]


def test_a_token_that_can_call_never_votes_even_for_someone_elses_call(service):
    id = park(service.api("ann", "caller"))
    agent = service.api("boss", "caller", "approver", "admin")

    reply = agent.post(f"/v1/approvals/{id}/approve")

    assert reply.status_code == 403 and "agent's" in reply.json()["detail"]
    assert service.api("bob", "approver").get(f"/v1/approvals/{id}").json()["votes"] == []
    (refusal,) = logged(service, action="refused", principal="boss")
    assert refusal.detail["route"] == "POST /v1/approvals/{id}/approve"


def test_a_persons_second_token_does_not_approve_their_own_call(service):
    id = park(service.api("dual", "caller"))

    assert service.api("dual", "admin").post(f"/v1/approvals/{id}/approve").status_code == 403


@pytest.mark.parametrize("stranger", [{"subject": "mal"}, {"subject": "owen", "tenant": "acme"}])
def test_another_callers_call_cannot_be_seen_resumed_or_cancelled(service, stranger):
    id = park(service.api("owen", "caller"))
    other = service.api(stranger["subject"], "caller", tenant=stranger.get("tenant", ""))

    assert other.get(f"/v1/approvals/{id}").status_code == 404
    assert other.post(f"/v1/approvals/{id}/resume").status_code == 404
    assert other.post(f"/v1/approvals/{id}/cancel").status_code == 404
    assert other.get("/v1/approvals", params={"subject": "owen"}).json()["items"] == []
    assert other.get("/v1/approvals", params={"state": "all"}).json()["items"] == []
    assert park(other) != id


def test_a_caller_sees_who_voted_but_not_their_attributes_and_can_withdraw(office, start):
    service = start()
    alice, descriptor = service.api("alice", "caller"), {"name": "send_mail"}
    body = {"id": "m", "tool": "send_mail", "descriptor": descriptor}
    id = alice.post("/v1/claims", json=body).json()["approvalId"]
    service.api("bob", "approver", attributes={"pay": 9}).post(f"/v1/approvals/{id}/approve")

    (seen,) = alice.get("/v1/approvals", params={"state": "approved"}).json()["items"]

    assert seen["votes"][0]["voter"]["subject"] == "bob" and not seen["mayDecide"]
    assert seen["votes"][0]["voter"]["attributes"] == {}
    assert alice.post(f"/v1/approvals/{id}/cancel").json()["state"] == "cancelled"


def test_a_token_that_acts_for_others_is_their_actor_inside_its_tenant(service):
    backend = service.api("backend", "caller", tenant="acme", acts_for_others=True)
    own = park(service.api("uma", "caller", tenant="acme"), id="her-own")

    id = park(backend, onBehalfOf={"subject": "uma", "display": "Uma"})

    (event,) = logged(service, call_key=id)
    assert (event.subject, event.actor, event.principal.tenant) == ("uma", "backend", "acme")
    assert [item["id"] for item in backend.get("/v1/approvals").json()["items"]] == [id]
    assert backend.get(f"/v1/approvals/{own}").status_code == 404
    as_person = service.api("backend", "approver", tenant="acme")
    assert as_person.post(f"/v1/approvals/{id}/approve").status_code == 403


def test_a_call_that_a_host_parked_in_its_own_process_is_not_resumed_over_http(service):
    ctx = RunContext(principal=Principal(subject="hal"), venue="agent")
    id = service.guard.wait(service.guard.call(refund(), ctx)).approval_id

    assert service.api("hal", "caller").post(f"/v1/approvals/{id}/resume").status_code == 404


def test_one_tenants_admin_sees_and_changes_nothing_of_anothers(office, start):
    service = start()
    agent = service.api("secret-agent", "caller", tenant="globex")
    theirs = service.api("gil", "admin", tenant="globex")
    granted = park(agent)
    theirs.post(f"/v1/approvals/{granted}/approve", json={"grant": "arguments"})
    eventually(lambda: office.refunds)
    id = park(agent, id="c2", amount=7)
    theirs.post("/v1/freezes", json={"agent": "secret-agent"})
    (grant,) = theirs.get("/v1/grants").json()["items"]
    token = theirs.get("/v1/tokens").json()["items"][0]
    ours = service.api("ada", "admin", tenant="acme")

    for path in ("approvals?state=all", "grants", "freezes", "tokens", "audit/events?payloads=1"):
        assert "globex" in theirs.get(f"/v1/{path}").text
        assert "globex" not in ours.get(f"/v1/{path}").text
    assert ours.post(f"/v1/approvals/{id}/approve").status_code == 404
    assert ours.get("/v1/audit/story", params={"call": id}).status_code == 404
    assert ours.get("/v1/audit/events?tenant=globex").status_code == 403
    assert ours.delete(f"/v1/grants/{grant['id']}").status_code == 404
    assert ours.delete(f"/v1/tokens/{token['id']}").status_code == 404
    assert ours.post("/v1/freezes", json={"tenant": "globex"}).status_code == 403
    with zipfile.ZipFile(io.BytesIO(ours.post("/v1/audit/export").content)) as bundle:
        contents = b"".join(map(bundle.read, bundle.namelist()))
    assert b"acme" in contents and b"globex" not in contents
    since = ours.get("/v1/audit/checkpoint").json()["note"]
    assert ours.post("/v1/audit/export", json={"since": since}).status_code == 403
