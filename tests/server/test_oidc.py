"""Sign-in through a real OpenID provider."""

from contextlib import ExitStack

import httpx2
import pytest

from signoff import NotAllowed
from signoff.config.auth import OidcSettings
from signoff.server import cookies
from signoff.server.claims import principal_from
from tests.server.steps import logged, park
from tests.support.billing import Shop
from tests.support.databases import free_port
from tests.support.oidc import consent, oidc_provider
from tests.support.service import csrf_of, eventually, serve
from tests.support.standin import closed_url

ACCOUNTS = {
    "bob": {"name": "Bob", "groups": ["finance", "admin"]},
    "eve": {"groups": ["admin", "approver"]},
}


@pytest.fixture(scope="module")
def replicas(common_shop: Shop):
    """Two replicas that people reach under the first one's address."""
    port = free_port()
    url = f"http://localhost:{port}"  # Another site than the provider's, as cookies see it.
    with ExitStack() as stack:
        oidc = stack.enter_context(oidc_provider([url], ACCOUNTS))
        roles = {"rolesClaim": "groups", "roles": {"finance": ["approver"]}}
        common_shop.settings(auth={"url": url, "oidc": oidc | roles})
        guards = [common_shop.open(), common_shop.open()]
        for guard in guards:
            stack.callback(guard.close)
        first = stack.enter_context(serve(guards[0], port=port))
        second = stack.enter_context(serve(guards[1]))
        for replica in (first, second):
            replica.url = replica.url.replace("127.0.0.1", "localhost")
        yield first, second


def callback_for(browser, login, next="/"):
    begun = browser.get("/sign-in/oidc", params={"next": next})
    return consent(browser, begun.headers["location"], login)


def test_a_person_signs_in_lands_where_they_were_going_and_approves(replicas, common_shop):
    service, _ = replicas
    id, browser = park(service.api("alice", "caller")), service.http()

    landed = browser.get(callback_for(browser, "bob", next=f"/approvals/{id}?from=notice"))
    vote = browser.post(f"/v1/approvals/{id}/approve", headers={"X-CSRF-Token": csrf_of(browser)})

    assert landed.headers["location"] == f"/approvals/{id}?from=notice"
    assert vote.json()["votes"][0]["voter"]["display"] == "Bob"
    assert eventually(lambda: common_shop.refunds) == [500]
    voter = logged(service, kind="approval")[-1].detail["voter"]
    assert (voter["subject"], voter["roles"], voter["signIn"]) == ("bob", ["approver"], "oidc")


def test_groups_that_the_mapping_does_not_name_give_no_role(replicas):
    browser = replicas[0].http()
    browser.get(callback_for(browser, "eve"))

    assert browser.get("/v1/me").json()["may"] == []
    assert browser.get("/v1/audit/events").status_code == 403


def test_a_sign_in_that_one_replica_began_is_finished_by_another(replicas):
    first, second = replicas
    browser = first.http()

    browser.get(callback_for(browser, "bob").replace(first.url, second.url))

    assert browser.get("/v1/me").json()["principal"]["subject"] == "bob"


def test_a_callback_signs_in_only_the_browser_that_began_it_and_only_once(replicas):
    service, _ = replicas
    browser, other, copy = service.http(), service.http(), service.http()
    callback = callback_for(browser, "bob")
    other.get("/sign-in/oidc")
    copy.cookies = httpx2.Cookies(browser.cookies)

    assert "error=oidc" in other.get(callback).headers["location"]
    assert cookies.SESSION in browser.get(callback).cookies
    assert "error=oidc" in copy.get(callback).headers["location"]
    assert other.get("/v1/me").status_code == copy.get("/v1/me").status_code == 401
    causes = [event.detail["cause"] for event in logged(service, action="sign-in-failed")]
    assert causes[-2:] == ["state", "provider"]


def test_a_provider_that_is_down_sends_the_person_back_with_the_reason(office, start):
    office.settings(auth={"oidc": {"issuer": closed_url(), "clientId": "signoff"}})

    assert "error=provider" in start().http().get("/sign-in/oidc").headers["location"]


def settings(**chosen):
    return OidcSettings(issuer="https://id.example", client_id="signoff", **chosen)


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("roles", {"roles": "approver"}),
        ("realm_access.roles", {"realm_access": {"roles": ["approver", 7]}}),
        ("https://app.example/roles", {"https://app.example/roles": ["approver"]}),
    ],
)
def test_roles_are_read_from_where_providers_put_them(claim, claims):
    assert principal_from({"sub": "b", **claims}, settings(roles_claim=claim)).roles == ["approver"]


def test_a_missing_tenant_claim_never_means_the_default_tenant():
    assert (
        principal_from({"sub": "b", "org": "acme"}, settings(tenant_claim="org")).tenant == "acme"
    )
    with pytest.raises(NotAllowed, match='"org"'):
        principal_from({"sub": "b"}, settings(tenant_claim="org"))


@pytest.mark.parametrize(
    ("said", "is_verified"),
    [
        ({"email_verified": True}, True),
        ({"email_verified": "true"}, True),
        ({"xms_edov": True}, True),
        ({"email_verified": False}, False),
        ({"email_verified": "false"}, False),
        ({"email_verified": True, "xms_edov": False}, False),
        ({}, False),
    ],
)
def test_only_a_verified_email_is_a_subject(said, is_verified):
    claims, by_email = {"email": "boss@example.com", **said}, settings(subject_claim="email")
    if is_verified:
        assert principal_from(claims, by_email).subject == "boss@example.com"
    else:
        with pytest.raises(NotAllowed, match="verified"):
            principal_from(claims, by_email)
