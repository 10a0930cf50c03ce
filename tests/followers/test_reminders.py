"""Routing, reminders, escalation, expiry and digests, to a mail server and a chat on loopback."""

import asyncio
import email
import email.policy
import threading

import pytest

from signoff import ToolCall, ToolDescriptor
from signoff.cli.checks import examine
from signoff.policy import DEFAULT_POLICY
from signoff_connectors.errors import ConfigError
from tests.followers.receivers import CHAT, PATH, catch_up, following, status_when, until
from tests.support import needs
from tests.support.billing import ALICE, BOB, CAROL, needing, refund
from tests.support.standin import HANG, Reply

FINANCE = CHAT | {"url": "${FINANCE_URL}"}


class Mailbox:
    def __init__(self):
        self.mails, self.gone = [], set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.partition("@")[0] in self.gone:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails += [(to.partition("@")[0], mail) for to in envelope.rcpt_tos]
        return "250 OK"

    def subjects(self, name):
        return [mail["Subject"] for to, mail in self.mails if to == name]


@pytest.fixture
async def mailbox(chat, monkeypatch):
    smtp, box = needs.module("aiosmtpd.smtp"), Mailbox()
    async with await asyncio.get_running_loop().create_server(
        lambda: smtp.SMTP(box, hostname="localhost"), "127.0.0.1"
    ) as server:
        url = f"mailto://127.0.0.1:{server.sockets[0].getsockname()[1]}?from=signoff@example.com"
        monkeypatch.setenv("FINANCE_URL", f"{url}&to=finance@example.com")
        monkeypatch.setenv("MANAGERS_URL", f"{url}&to=ann@example.com,zoe@example.com")
        yield box


async def park(guard, name, risk=None):
    tool = ToolDescriptor(name=name, risk=risk)
    return await guard.begin(ToolCall(id=name, tool=name), ALICE, tool)


async def test_each_notice_is_sent_once_across_restarts_and_two_replicas(
    shop, chat, mailbox, skip_ahead
):
    refunds = {"tool": "billing_refund"}
    chased = {"remindAfter": "10m", "escalate": {"after": "30m", "url": "${MANAGERS_URL}"}}
    notices = {
        "finance": FINANCE | chased | {"filter": refunds},
        "rest": CHAT | {"exclude": refunds},
    }
    shop.settings(notify={"notices": notices})
    shop.policy(DEFAULT_POLICY + needing(2, above=1000))

    async def restart_both():
        async with shop.open() as one, shop.open() as two, following(one), following(two):
            await one.approvals.pending()
            await asyncio.sleep(0.1)
            await status_when(two, lambda each: each.state == "running" and each.lag == 0)

    guard = shop.open()
    large, small = await guard.call(refund(5000, "a"), ALICE), await guard.call(refund(), ALICE)
    await park(guard, "mail_send")
    await restart_both()
    await guard.approvals.approve(large.approval_id, by=BOB)
    await guard.approvals.deny(small.approval_id, by=BOB)
    await restart_both()
    sent = ["Approval needed", "Approval needed", "Another approval needed"]
    assert len(mailbox.mails) == len(sent)

    for minutes, mails in ((10, 4), (20, 6), (30, 7), (1, 7)):
        skip_ahead(minutes * 60)
        await restart_both()
        assert len(mailbox.mails) == mails
    expected = [f"{each}: billing_refund" for each in (*sent, "Still waiting", "Expired")]
    assert mailbox.subjects("finance") == expected
    assert mailbox.subjects("ann") == mailbox.subjects("zoe") == ["Escalated: billing_refund"]
    assert chat.titles == ["Approval needed: mail_send", "Expired: mail_send"]
    assert "Approved so far by: bob" in mailbox.mails[4][1].get_content()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"filter": {"toolkit": "billing"}}, ["billing_refund"]),
        ({"filter": {"tool": "*_send"}}, ["mail_send"]),
        ({"filter": {"policy": "refunds-above-0"}}, ["billing_refund"]),
        ({"filter": {"risk": "destructive"}}, ["billing_refund", "zzz"]),
        ({"filter": {"risk": "write", "tool": ["zzz", "mail_send"]}}, ["mail_send"]),
        ({"exclude": {"policy": "refunds-above-0"}}, ["mail_send", "zzz"]),
    ],
)
async def test_notices_follow_their_route(local_shop, chat, options, expected):
    local_shop.settings(notify={"notices": {"team": CHAT | options}})
    local_shop.policy(DEFAULT_POLICY + needing(2))
    guard = local_shop.open()
    await guard.call(refund(), ALICE)
    await park(guard, "mail_send", "write")
    await park(guard, "zzz")
    await catch_up(guard)
    assert chat.titles == [f"Approval needed: {tool}" for tool in expected]


async def test_a_call_that_asks_again_is_chased_once_and_an_approved_one_not_at_all(
    local_shop, chat, skip_ahead
):
    local_shop.settings(notify={"notices": {"team": CHAT | {"remindAfter": "5m"}}})
    guard = local_shop.open()
    await guard.call(refund(), ALICE)
    approved = await guard.call(refund(7, "b"), ALICE)
    await guard.approvals.approve(approved.approval_id, by=CAROL)
    skip_ahead(240)
    local_shop.policy(DEFAULT_POLICY + needing(2, above=100))
    await guard.call(refund(), ALICE)
    for _ in range(2):
        skip_ahead(240)
        await catch_up(guard)
    assert sorted(chat.titles) == [
        "Approval needed: billing_refund",
        "Still waiting: billing_refund",
    ]

    skip_ahead(3600)
    await guard.approvals.pending()
    await catch_up(guard)
    undecided, unused = (body["message"] for body in chat.bodies[2:])
    assert "not decided in time" in undecided and "its agent did not come back" in unused


async def test_a_burst_becomes_one_digest(local_shop, chat, skip_ahead):
    team = CHAT | {"gather": "1m", "remindAfter": "10m"}
    local_shop.settings(notify={"notices": {"team": team}}, auth={"url": "https://signoff.example"})
    guard = local_shop.open()
    async with following(guard):
        for n in range(30):
            await guard.call(refund(n, f"c{n}"), ALICE)
        await park(guard, "mail_send")
        skip_ahead(61)
        await until(lambda: chat.requests)
        skip_ahead(600)
        await until(lambda: len(chat.requests) > 1)
        skip_ahead(3000)
        assert await guard.approvals.pending() == []
        skip_ahead(601)
        await status_when(guard, lambda each: each.lag == 0)

    assert chat.titles == [
        f"{t}: 31 calls" for t in ("Approval needed", "Still waiting", "Expired")
    ]
    refunds, mail, expiry, link = chat.bodies[0]["message"].splitlines()
    assert (refunds, mail) == ("billing_refund: 30", "mail_send: 1")
    assert expiry.startswith("The first expires") and link.endswith("https://signoff.example/")


async def test_a_flood_that_never_pauses_is_still_told(local_shop, chat, skip_ahead):
    local_shop.settings(notify={"notices": {"team": CHAT | {"gather": "1m"}}})
    guard = local_shop.open()
    for n in range(20):
        skip_ahead(50)
        await guard.call(refund(n, f"c{n}"), ALICE)
    await catch_up(guard)
    assert chat.titles == ["Approval needed: 20 calls"]


async def test_a_digest_that_one_recipient_refused_reaches_each_once_after_a_restart(shop, mailbox):
    shop.settings(notify={"notices": {"team": CHAT | {"url": "${MANAGERS_URL}"}}})
    guard, mailbox.gone = shop.open(), {"ann"}
    for n in range(5):
        await guard.call(refund(n, f"c{n}"), ALICE)
    await catch_up(guard)
    mailbox.gone = set()
    await park(guard, "mail_send")
    async with following(shop.open()):
        await status_when(guard, lambda each: each.state == "running" and each.lag == 0)
    for name in ("ann", "zoe"):
        assert sorted(mailbox.subjects(name)) == [
            f"Approval needed: {what}" for what in ("5 calls", "mail_send")
        ]


async def test_stopping_during_a_delivery_does_not_repeat_it(local_shop, chat):
    local_shop.settings(notify={"notices": {"team": CHAT}})
    guard, taken = local_shop.open(), threading.Event()
    chat.answer = lambda request: taken.wait(30) and "ok"
    await guard.call(refund(), ALICE)
    async with following(guard):
        await until(lambda: chat.requests)
        asyncio.get_running_loop().call_later(0.2, taken.set)
    await catch_up(local_shop.open())
    assert len(chat.requests) == 1


async def test_a_killed_replica_costs_only_the_notice_in_flight(
    local_shop, chat, skip_ahead, killed_replica
):
    local_shop.settings(notify={"notices": {"team": CHAT}})
    guard = local_shop.open()
    for name in ("a_send", "b_send", "c_send"):
        await park(guard, name)
    chat.interrupt(PATH, Reply(200), HANG)
    await killed_replica(once=lambda: len(chat.requests) == 2)
    skip_ahead(16)
    await catch_up(guard)
    assert [title[-6] for title in chat.titles] == list("abbc")


async def test_doctor_finds_notices_that_would_never_be_sent(local_shop):
    team = CHAT | {"filter": {"policy": "refunds-abov-0"}, "remindAfter": "2h"}
    team["exclude"] = {"tool": "billing_*", "toolkit": "Billing"}
    local_shop.settings(notify={"notices": {"team": team}})
    local_shop.policy(DEFAULT_POLICY + needing(2))
    await local_shop.open().call(refund(), ALICE)
    said = " ".join([f.message async for f in examine(local_shop.folder) if f.check == "notify"])
    assert said.count('Did you mean "refunds-above-0"') == 1 and "calls expire after 1h" in said
    assert 'no known toolkit. Did you mean "billing"' in said and "billing_*" not in said


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exclude": {}}, "name a tool"),
        ({"filter": {"tools": "x"}}, 'Did you mean "tool"'),
        ({"remindAfter": "soon"}, "not a duration"),
        ({"escalate": {"after": "1m", "url": "slack://a/b/c"}}, "environment variable"),
    ],
)
async def test_a_mistaken_setting_is_named(local_shop, options, cause):
    local_shop.settings(notify={"notices": {"team": CHAT | options}})
    with pytest.raises(ConfigError, match=cause):
        await local_shop.open().tools()
