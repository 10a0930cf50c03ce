"""`/v1/connections`, against the stand-in for Composio."""

import pytest

from signoff_connectors.composio import composio_connector
from tests.composio.standin import KEY, Composio
from tests.server.steps import logged
from tests.support.standin import DROP


@pytest.fixture
def composio():
    with Composio() as server:
        yield server


@pytest.fixture
def service(composio, start):
    return start(composio_connector(KEY, ["gmail"], base_url=composio.url))


def test_a_person_connects_an_account_uses_it_and_disconnects_it(service, composio):
    alice, fetch = service.api("alice", "caller"), {"tool": "gmail_GMAIL_FETCH_EMAILS"}
    assert alice.get("/v1/connections/toolkits").json()["items"] == ["gmail"]

    link = alice.post("/v1/connections", json={"toolkit": "gmail"}).json()
    composio.follow(link["url"])

    assert alice.get(f"/v1/connections/{link['id']}").json()["status"] == "active"
    assert alice.post("/v1/calls", json=fetch).json()["status"] == "ok"
    assert alice.delete(f"/v1/connections/{link['id']}").json()["status"] == "revoked"
    assert alice.post("/v1/calls", json=fetch).json()["status"] == "connect-required"
    steps = logged(service, action=["connect", "disconnect"], principal="alice")
    assert [step.detail["accountId"] for step in steps] == [link["id"]] * 2


def test_a_disconnect_is_logged_when_it_happened_whatever_composio_answers(service, composio):
    alice, id = service.api("alice", "caller"), composio.add_account("alice")

    composio.interrupt(id, DROP)
    assert alice.delete(f"/v1/connections/{id}").status_code == 502
    composio.interrupt(id, DROP, after_effect=True)
    assert alice.delete(f"/v1/connections/{id}").json()["status"] == "revoked"

    assert [step.detail["accountId"] for step in logged(service, action=["disconnect"])] == [id]


def test_no_role_reaches_another_persons_account(service, composio):
    id = composio.add_account("alice")
    others = [service.api("ada", "admin"), service.api("alice", "caller", tenant="acme")]

    for other in others:
        assert other.get("/v1/connections").json()["items"] == []
        assert other.get(f"/v1/connections/{id}").status_code == 404
        assert other.delete(f"/v1/connections/{id}").status_code == 404
    assert others[0].get("/v1/connections?onBehalfOf=alice").status_code == 403
    backend = service.api("backend", "caller", acts_for_others=True)
    assert backend.get("/v1/connections?onBehalfOf=alice").json()["items"][0]["id"] == id


def test_a_failure_at_composio_is_a_502_without_the_key(composio, start):
    service = start(composio_connector("ak_wrong_0123456789", ["gmail"], base_url=composio.url))

    reply = service.api("alice", "caller").get("/v1/connections")

    assert reply.status_code == 502 and "ak_wrong" not in reply.text
