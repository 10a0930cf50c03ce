import logging
import sys

import httpx2
import pytest

from signoff import ConfigError, Principal, RunContext, ToolCall
from signoff.followers import follower_status
from signoff_audit.log import document
from signoff_connectors import FunctionConnector
from tests.followers.receivers import CHAT, HOOK, PATH, SECRET, catch_up, following, status_when
from tests.support.billing import ALICE, BOB, events, refund
from tests.support.standin import DROP, Reply

TOKEN = "ghp_" + "plantedInAnException0123456789abcdef"
ARGS = {"request": {"headers": {"Authorization": "Bearer planted-1"}}, "apiKey": "planted-2"}


async def test_no_secret_reaches_a_webhook_a_notice_a_log_line_or_the_audit_log(
    local_shop, hook, chat, caplog
):
    caplog.set_level(1)
    web = FunctionConnector("web")

    @web.tool
    async def send(request: dict, apiKey: str) -> None:
        raise RuntimeError(f"refused {TOKEN} at {hook.url}{PATH}")

    notify = {"events": {"siem": HOOK | {"payloads": True}}, "notices": {"team": CHAT}}
    local_shop.settings(notify=notify)
    guard = local_shop.open(web)
    for receiver in (hook, chat):
        receiver.interrupt(PATH, Reply(404, f"no {PATH}", {"location": PATH}), DROP)
    parked = await guard.call(ToolCall(id="c", tool="web_send", args=ARGS), ALICE)
    await catch_up(guard)
    await guard.approvals.approve(parked.approval_id, by=BOB)
    await guard.resume(parked.approval_id)
    await catch_up(guard)

    [load] = await events(guard, action="load")
    settings = await guard.internals.store.read(
        lambda db: document(db, load.detail["settingsHash"])
    )
    places = {
        "webhooks": ("refused [redacted]", str(hook.bodies)),
        "notices": ("web_send", str(chat.bodies)),
        "log lines": ("answered 404", caplog.text),
        "status": ("The connection", str(await follower_status(guard))),
        "events": ("refused [redacted]", str(await events(guard))),
        "settings": ("${HOOK_URL}", settings),
    }
    ports = [receiver.url.removeprefix("http://") for receiver in (hook, chat)]
    for place, (expected, text) in places.items():
        assert expected in text, place
        for secret in ("planted", "t0ken", SECRET.removeprefix("whsec_"), *ports):
            assert secret not in text, place

    async with httpx2.AsyncClient() as the_hosts_own:
        await the_hosts_own.post(hook.url + "/its-own")
    assert "/its-own" in caplog.text


async def test_a_token_used_as_a_name_is_masked_in_a_notice(local_shop, chat):
    local_shop.settings(notify={"notices": {"team": CHAT}})
    guard = local_shop.open()
    await guard.call(refund(), RunContext(principal=Principal(subject="alice"), agent=TOKEN))
    await catch_up(guard)
    assert "redacted" in str(chat.bodies) and "planted" not in str(chat.bodies)


@pytest.mark.parametrize(
    ("notify", "message"),
    [
        ({"notices": {"a": {"url": "slack://planted"}}}, "notices.a.url: .*environment variable"),
        ({"notices": {"a": {"url": "${URL:-slack://planted}"}}}, "environment variable"),
        ({"notices": {"a": {"url": "json://host/planted/${X}"}}}, "environment variable"),
        ({"events": {"a": HOOK | {"secret": "whsec_planted"}}}, "events.a.secret"),
        ({"events": {"a": {"url": "${URL}"}}}, 'needs the key "secret"'),
        ({"events": {"a": HOOK | {"filter": {"kind": "toolcall"}}}}, "'tool-call'"),
        ({"events": {"a": HOOK | {"filter": {"tool": []}}}}, "at least 1"),
        ({"events": {"a b": HOOK}}, "a follower's name"),
        ({"notice": {}}, 'Did you mean "notices"'),
    ],
)
async def test_a_mistake_in_the_settings_is_named_without_its_value(local_shop, notify, message):
    local_shop.settings(notify=notify)
    with pytest.raises(ConfigError, match=message) as refusal:
        local_shop.open()
    assert "planted" not in str(refusal.value)


async def test_a_follower_that_is_set_up_wrongly_says_why_and_the_others_run(
    local_shop, hook, chat, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("BAD", "slak://planted/value")
    monkeypatch.delenv("UNSET", raising=False)
    broken = {
        "address": HOOK | {"url": "${BAD}"},
        "secret": HOOK | {"secret": "${BAD}"},
        "unset": HOOK | {"url": "${UNSET}"},
    }
    notices = {"team": {"url": "${BAD}"}}
    local_shop.settings(notify={"notices": notices, "events": broken | {"good": HOOK}})
    guard = local_shop.open()
    async with following(guard):
        found = await status_when(guard, lambda each: each.last_error or each.delivered_at)

    advice = ["one Apprise URL", "https:// address", "openssl rand", "UNSET, which is not set"]
    for status, words in zip(found[:4], advice, strict=True):
        assert status.state == "stopped" and words in status.last_error and words in caplog.text
    assert hook.indexes == [0]
    assert "planted" not in caplog.text + str(found)


async def test_without_apprise_the_message_names_the_extra(local_shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    local_shop.settings(notify={"notices": {"team": CHAT}})
    guard = local_shop.open()
    async with following(guard):
        [status] = await status_when(guard, lambda each: each.last_error)
    assert "pip install '.[notify]'" in status.last_error
