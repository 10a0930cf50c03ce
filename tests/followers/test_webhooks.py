import math
import time
from base64 import b64encode

import pytest

from signoff import Principal, RunContext
from signoff.followers import webhooks
from signoff.followers.follower import LONGEST_PAUSE_SECONDS, pause_after
from tests.followers.receivers import (
    HOOK,
    PATH,
    SECRET,
    Receiver,
    catch_up,
    following,
    status_when,
    until,
)
from tests.support import needs
from tests.support.billing import ADMIN, ALICE, ALLOW_ALL, BOB, events, refund
from tests.support.standin import DROP, HANG, Reply, closed_url


def with_webhook(shop, **options):
    shop.settings(notify={"events": {"siem": HOOK | options}})
    return shop.open()


async def test_every_event_arrives_in_order_and_verifies_under_old_and_new_secret(
    shop, hook, monkeypatch
):
    standard = needs.module("standardwebhooks")
    newer = "whsec_" + b64encode(bytes(range(32))).decode()
    monkeypatch.setenv("HOOK_SECRET", f"{newer} {SECRET}\n")
    guard = with_webhook(shop)
    parked = await guard.call(refund(), RunContext(principal=Principal(subject="zoë")))
    await guard.approvals.approve(parked.approval_id, by=BOB)
    await guard.resume(parked.approval_id)
    await catch_up(guard)

    logged = await events(guard)
    assert [body["type"].removeprefix("audit.") for body in hook.bodies] == [
        *("config", "policy_decision", "approval", "policy_decision", "tool_call")
    ]
    for request, event in zip(hook.requests, logged, strict=True):
        headers = dict(request.headers)
        for secret in (SECRET, newer):
            body = standard.Webhook(secret).verify(request.body, headers)
        assert (headers["webhook-id"], body["timestamp"]) == (f"evt_{event.id}", event.at)
        assert event.raw.replace(b"\\u00eb", "ë".encode()) in request.body
        assert "payload" not in body["data"]
        with pytest.raises(standard.WebhookVerificationError):
            standard.Webhook(SECRET).verify(request.body + b" ", headers)


async def test_a_filter_and_a_tenant_narrow_the_feed_and_payloads_come_when_asked_for(
    local_shop, hook
):
    local_shop.policy(ALLOW_ALL)
    guard = with_webhook(local_shop, filter={"kind": "tool-call"}, tenant="acme", payloads=True)
    acme = RunContext(principal=Principal(subject="alice", tenant="acme"))
    for amount in range(110):
        await guard.call(refund(amount, id=str(amount)), acme if amount % 2 else ALICE)
    await catch_up(guard)

    refunded = [body["data"]["payload"]["output"]["refunded"] for body in hook.bodies]
    assert refunded == list(range(1, 110, 2))


async def test_a_failed_message_is_repeated_with_its_id_before_any_later_one(local_shop, hook):
    guard = with_webhook(local_shop)
    await guard.call(refund(), ALICE)
    hook.interrupt(PATH, Reply(500), DROP, Reply(429))
    [status] = await catch_up(guard)

    assert hook.indexes == [0, 0, 0, 0, 1]
    assert len({(r.headers["webhook-id"], r.body) for r in hook.requests[:4]}) == 1
    assert (status.failures, status.last_error) == (0, "The endpoint answered 429")


async def test_retry_after_is_obeyed(local_shop, hook):
    guard = with_webhook(local_shop)
    hook.interrupt(PATH, Reply(503, headers={"retry-after": "0.5"}))
    async with guard, following(guard):
        [failed] = await status_when(guard, lambda each: each.last_error)
        await until(lambda: len(hook.requests) == 2)
        assert time.time() >= failed.last_error_at.timestamp() + 0.5


def test_pauses_grow_up_to_a_limit():
    pauses = [pause_after(failures) for failures in range(1, 12)]
    assert pauses == sorted(pauses) and pauses[-1] > 500 * pauses[0]
    assert pause_after(10**6) == pause_after(1, asked=math.inf) == LONGEST_PAUSE_SECONDS


async def test_a_redirect_is_not_followed(local_shop, hook):
    guard = with_webhook(local_shop)
    with Receiver() as elsewhere:
        hook.reply = Reply(307, headers={"location": elsewhere.url})
        async with following(guard):
            [status] = await status_when(guard, lambda each: each.failures)

    assert "Redirects are not followed" in status.last_error
    assert (status.lag, elsewhere.requests) == (1, [])


@pytest.mark.parametrize("fault", ["did not answer", "could not be reached", "certificate"])
async def test_the_last_error_names_the_cause(local_shop, hook, monkeypatch, tmp_path, fault):
    if fault == "did not answer":
        monkeypatch.setattr(webhooks, "_TIMEOUT_SECONDS", 0.1)
        hook.reply = HANG
    elif fault == "certificate":
        hook.use_tls(tmp_path)
    monkeypatch.setenv("HOOK_URL", closed_url() if "reached" in fault else hook.url)
    guard = with_webhook(local_shop)
    async with following(guard):
        [status] = await status_when(guard, lambda each: each.state == "failing")
    assert fault in status.last_error


async def test_a_payload_erased_during_an_outage_is_not_sent(local_shop, hook):
    local_shop.policy(ALLOW_ALL)
    guard = with_webhook(local_shop, filter={"kind": "tool-call"}, payloads=True)
    await guard.call(refund(), ALICE)
    hook.reply = Reply(503)
    async with following(guard):
        await until(lambda: hook.requests)
        await guard.audit.erase(by=ADMIN, subject="alice", compact=False)
        tried = len(hook.requests)
        await until(lambda: len(hook.requests) > tried + 1)
    assert "payload" in hook.bodies[0]["data"]
    assert "payload" not in hook.bodies[-1]["data"]


async def test_a_received_checkpoint_is_what_verify_since_needs(shop, hook, skip_ahead):
    standard = needs.module("standardwebhooks")
    shop.settings(notify={"checkpoints": {"witness": HOOK | {"every": "1m"}}})
    guard = shop.open()
    first = await guard.audit.checkpoint()
    async with following(guard):
        await status_when(guard, lambda each: each.delivered_at)
        for id in "ab":
            await guard.call(refund(id=id), ALICE)
            last = await guard.audit.checkpoint()
        skip_ahead(61)
        await status_when(guard, lambda each: each.lag == 0)

    bodies = [standard.Webhook(SECRET).verify(r.body, dict(r.headers)) for r in hook.requests]
    assert [body["data"] for body in bodies] == [first.to_json(), last.to_json()]
    assert {body["type"] for body in bodies} == {"audit.checkpoint"}
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 2
    kept = bodies[0]["data"]
    assert (await guard.audit.verify(key=kept["verifierKey"], since=kept["note"])).ok
