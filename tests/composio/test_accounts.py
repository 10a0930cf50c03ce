import pytest
from hypothesis import given
from hypothesis import strategies as st

from signoff_connectors.composio import composio_connector
from signoff_connectors.composio.accounts import user_id
from signoff_connectors.contract import Principal
from signoff_connectors.errors import ConfigError, NotAllowed, NotFound
from signoff_connectors.rest import RestError
from tests.composio.standin import KEY
from tests.support.standin import Reply

ALICE, BOB = Principal(subject="alice"), Principal(subject="bob")


async def test_a_person_connects_checks_and_disconnects_an_account(connector, composio):
    link = await connector.connect(ALICE, "Gmail", callback_url="https://app.example/done")
    assert composio.seen("POST")[0].json["callback_url"] == "https://app.example/done"
    assert (await connector.connection(ALICE, link.id)).status == "initiated"

    composio.follow(link.url)
    [listed] = await connector.connections(ALICE)
    assert listed.to_json() == {
        "id": link.id,
        "connector": "composio",
        "toolkit": "gmail",
        "status": "active",
        "createdAt": "2026-01-01T00:01:00Z",
    }

    assert (await connector.disconnect(ALICE, link.id)).status == "revoked"
    assert composio.seen("DELETE")[0].query == {"revoke_on_delete": "true"}
    assert await connector.connections(ALICE) == []


@pytest.mark.parametrize(
    "stranger",
    [
        BOB,
        Principal(subject="bob,alice"),
        Principal(subject="alice "),
        Principal(subject="alice", tenant="acme"),
        Principal(subject="alice", tenant="x,"),
        Principal(subject="default"),
    ],
    ids=lambda principal: f"{principal.tenant}/{principal.subject}",
)
async def test_nobody_sees_or_removes_an_account_of_another(connector, composio, stranger):
    accounts = [composio.add_account("alice"), composio.add_account("default")]
    assert await connector.connections(stranger) == []
    for account in accounts:
        for operation in (connector.connection, connector.disconnect):
            with pytest.raises(NotFound):
                await operation(stranger, account)
    assert list(composio.accounts) == accounts


async def test_an_empty_subject_does_not_list_everyone(connector, composio):
    composio.add_account("alice")
    with pytest.raises(NotAllowed, match="needs a subject"):
        await connector.connections(Principal(subject=""))


async def test_an_account_that_composio_lists_under_the_wrong_user_is_left_out(connector, composio):
    composio.add_account("alice")
    composio.interrupt("/connected_accounts", Reply(body={"items": [*composio.accounts.values()]}))
    assert await connector.connections(BOB) == []


_AWKWARD = st.lists(st.sampled_from(["a", ",", "/", "%", "2F", "2C", " ", "é", "\ud800"])).map(
    "".join
)


@given(st.sets(st.tuples(_AWKWARD, _AWKWARD.filter(bool)), max_size=30))
def test_different_principals_never_share_a_user_id(people):
    ids = {user_id(Principal(tenant=tenant, subject=subject)) for tenant, subject in people}
    assert len(ids) == len(people)
    assert not any("," in each or " " in each for each in ids)


def test_usual_subjects_are_their_own_user_ids():
    for subject in ("alice", "alice+work@example.com", "auth0|123", "user:42"):
        assert user_id(Principal(subject=subject)) == subject
    assert user_id(Principal(tenant="a", subject="b")) != user_id(Principal(subject="a/b"))


async def test_accounts_on_later_pages_are_listed_newest_first(connector, composio):
    accounts = [composio.add_account("alice") for _ in range(8)]
    assert [each.id for each in await connector.connections(ALICE)] == accounts[::-1]


async def test_an_auth_config_past_the_first_fifty_is_found(connector, composio):
    composio.auth_configs = {f"app{n}": "ENABLED" for n in range(110)} | {"slack": "ENABLED"}
    assert await connector.toolkits() == ["slack"]
    assert (await connector.connect(ALICE, "slack")).toolkit == "slack"


@pytest.mark.parametrize("toolkit", ["slack", "notion"])
async def test_only_offered_and_enabled_toolkits_can_be_connected(connector, composio, toolkit):
    composio.auth_configs["notion"] = "ENABLED"
    with pytest.raises(NotFound, match="cannot be connected"):
        await connector.connect(ALICE, toolkit)
    assert not composio.accounts


async def test_a_malformed_account_is_reported_without_its_tokens(connector, composio):
    del composio.accounts[composio.add_account("alice")]["toolkit"]
    with pytest.raises(RestError, match="not as expected at toolkit") as failure:
        await connector.connections(ALICE)
    assert "ya29" not in str(failure.value)


async def test_a_wrong_key_is_reported_without_being_shown(composio):
    with pytest.raises(RestError, match=r"401: Invalid API key: \[redacted\]"):
        await composio_connector("ak_wrong", base_url=composio.url).connections(ALICE)


@pytest.mark.parametrize(
    ("apps", "cause"),
    [("gmail", "valid list"), (["gmail,slack"], "one per entry"), (["composio"], "unjudged")],
)
def test_mistaken_apps_are_refused_by_name(apps, cause):
    with pytest.raises(ConfigError, match=cause):
        composio_connector(KEY, apps)
