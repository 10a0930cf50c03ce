"""The connections page, against the stand-in for Composio."""

import re

import pytest

from signoff_connectors.composio import composio_connector
from tests.composio.standin import KEY, Composio
from tests.console.steps import call, logged, session_without_roles, words
from tests.support.service import post_form


@pytest.fixture
def composio():
    with Composio() as server:
        yield server


@pytest.fixture
def connector(composio):
    return composio_connector(KEY, ["gmail"], base_url=composio.url)


def test_a_person_connects_and_disconnects_only_their_own_account(start, composio, connector):
    console = start(connector)
    alice, admin = session_without_roles(console, "alice"), console.session("admin", "admin")
    assert call(console, "gmail_GMAIL_FETCH_EMAILS", {}).status == "connect-required"
    assert "An agent needed this account" in words(alice.get("/connections"))
    explained = post_form(admin, "/policy", tool="gmail_GMAIL_FETCH_EMAILS", subject="alice")
    assert "must first connect" in words(explained) and composio.url not in explained.text

    card = post_form(alice, "/connections/connect", toolkit="gmail")
    composio.follow(re.search(r'href="(http[^"]+)', card.text)[1])

    assert call(console, "gmail_GMAIL_FETCH_EMAILS", {}).status == "ok"
    account = next(id for id, each in composio.accounts.items() if each["status"] == "ACTIVE")
    assert account in alice.get("/connections").text
    assert account not in admin.get("/connections").text
    assert post_form(admin, f"/connections/{account}/disconnect").status_code == 404
    post_form(alice, f"/connections/{account}/disconnect")
    assert account not in composio.accounts


def test_a_connect_link_that_is_not_a_plain_web_address_is_never_shown(start, connector):
    alice, real = session_without_roles(start(connector), "alice"), connector.connect

    for url in ("javascript:alert(1)", "//a.example", "https://a.example\\@b.example/"):

        async def connect(*args, url=url, **options):
            return (await real(*args, **options)).model_copy(update={"url": url})

        connector.connect = connect
        reply = post_form(alice, "/connections/connect", toolkit="gmail")
        assert reply.status_code == 502 and url not in reply.text


def test_explaining_a_call_as_someone_else_has_no_effect(start, composio, connector):
    console = start(connector)
    ada, asked = console.session("ada", "admin"), {"tool": "gmail_GMAIL_FETCH_EMAILS"}

    assert "must first connect" in words(post_form(ada, "/policy", subject="alice", **asked))
    assert composio.accounts == {}
    composio.add_account("alice")
    answered = post_form(ada, "/policy", subject="alice", **asked).text

    (account,) = composio.accounts
    assert 'id="answer"' in answered and "must first connect" not in answered
    assert account not in answered
    assert composio.seen("POST") == logged(console, principal="alice") == []
