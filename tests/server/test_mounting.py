"""The app inside a host's own FastAPI, under a prefix and behind the host's sign-in."""

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from signoff import Principal
from signoff.server import create_app, running
from tests.server.steps import logged, park
from tests.support.billing import BOB
from tests.support.service import eventually, post_form, serve

PEOPLE = {
    "alice": Principal(subject="alice", roles=["caller"]),
    "bob": BOB,
    "bot": Principal(subject="bot", kind="agent", roles=["admin"]),
}


def by_cookie(request):
    return PEOPLE.get(request.cookies.get("user"))


async def by_cookie_async(request):
    return by_cookie(request)


def as_user(service, name):
    http = service.http()
    http.cookies.set("user", name)
    return http


@pytest.mark.parametrize("hook", [by_cookie, by_cookie_async])
def test_a_mounted_app_uses_the_hosts_sign_in_and_resumes_without_a_lifespan(office, start, hook):
    service = start(host=FastAPI(), prefix="/admin/guard", authenticate=hook)
    path, bob = f"/v1/approvals/{park(as_user(service, 'alice'))}/approve", as_user(service, "bob")

    assert as_user(service, "nobody").post(path, json={}).status_code == 401
    assert as_user(service, "bot").post(path, json={}).status_code == 403
    assert bob.post(path).status_code == 403, "another site could have sent this"
    assert bob.post(path, json={}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert bob.post(path, json={}).status_code == 200

    assert eventually(lambda: office.refunds) == [500]
    assert logged(service, kind="approval")[0].detail["voter"]["signIn"] == "host"
    assert service.api("aud", "auditor").get("/v1/audit/events").status_code == 200


def test_redirects_and_cookies_stay_under_the_prefix(start):
    service = start(host=FastAPI(), prefix="/guard")
    token = service.token("bob", "approver")

    inside = post_form(service.http(), "/sign-in", token=token, next="/guard/audit?tool=x")
    outside = post_form(service.http(), "/sign-in", token=token, next="/logout")

    assert inside.headers["location"] == "/guard/audit?tool=x"
    assert outside.headers["location"] == "/guard/"
    assert "Path=/guard;" in inside.headers["set-cookie"]


def test_a_host_that_enters_the_lifespan_resumes_before_any_request(office):
    with serve(office.open()) as first:
        id = park(first.api("alice", "caller"))
    guard = office.open()
    guard.wait(guard.approvals.approve(id, by=BOB))
    app = create_app(guard)

    with serve(guard, app=app, host=FastAPI(lifespan=lambda _: running(app)), prefix="/guard"):
        assert eventually(lambda: office.refunds) == [500]


def test_a_hosts_tests_can_use_a_client_that_makes_a_loop_for_each_request(office):
    host = FastAPI()
    host.mount("/guard", create_app(office.open(), authenticate=by_cookie))
    http = TestClient(host, cookies={"user": "bob"})

    assert [http.get("/guard/v1/approvals").status_code for _ in range(2)] == [200, 200]
