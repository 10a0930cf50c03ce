"""The stand-in is only worth testing against if Composio's own client takes it for Composio."""

import pytest

from tests.composio.standin import KEY, VERSION, rate_limit
from tests.support import needs


@pytest.fixture
def official():
    return needs.module("composio_client")


@pytest.fixture
def client(composio, official):
    with official.Composio(
        api_key=KEY, base_url=composio.url, max_retries=0, _strict_response_validation=True
    ) as client:
        yield client


def test_the_official_client_pages_through_the_tools(client, composio):
    page = client.tools.list(limit=1000, toolkit_versions="latest")
    slugs = [each.slug for each in page.items]
    while page.next_cursor:
        page = client.tools.list(limit=1000, cursor=page.next_cursor)
        slugs += [each.slug for each in page.items]
    assert slugs == [each["slug"] for each in composio.tools]


def test_the_official_client_connects_executes_and_disconnects(client, composio):
    config = client.auth_configs.list().items[0]
    link = client.link.create(auth_config_id=config.id, user_id="alice")
    composio.follow(link.redirect_url)
    [account] = client.connected_accounts.list(user_ids=["alice"], toolkit_slugs=["gmail"]).items
    result = client.tools.execute(
        "GMAIL_SEND_EMAIL",
        user_id="alice",
        connected_account_id=account.id,
        version=VERSION,
        arguments={"text": "hi"},
    )
    assert result.successful
    assert composio.effects == [("GMAIL_SEND_EMAIL", account.id, VERSION, {"text": "hi"})]
    assert client.connected_accounts.delete(account.id, revoke_on_delete=True).success


def test_the_official_client_recognises_the_errors(official, client, composio):
    for slug, name in [
        ("GMAIL_SEND_EMAIL", "ActionExecute_ConnectedAccountNotFound"),
        ("GMAIL_NOTHING", "Tool_ToolNotFound"),
    ]:
        with pytest.raises(official.NotFoundError) as failure:
            client.tools.execute(slug, user_id="alice", arguments={})
        assert failure.value.body["error"]["slug"] == name
    composio.interrupt("/tools", rate_limit(1))
    with pytest.raises(official.RateLimitError):
        client.tools.list()


def test_the_strict_client_would_refuse_a_reply_of_the_wrong_shape(official, client, composio):
    del composio.tools[0]["version"]
    with pytest.raises(official.APIResponseValidationError):
        client.tools.list()
