"""The figures of a report agree with each other, and with the console and the command line."""

import re

import pytest

from signoff import ToolCall
from signoff.policy import DEFAULT_POLICY
from signoff_audit import Query
from signoff_audit.events import Entry
from signoff_connectors import FunctionConnector
from signoff_connectors.contract import ToolOutcome
from signoff_connectors.errors import NotExecuted
from tests.audit.logs import AUDITOR
from tests.audit.test_accounts import table
from tests.support.billing import ADMIN, ALICE, BOB, Shop, needing, refund
from tests.support.service import serve


def words(html):
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


def tiles(html):
    return {label: int(n) for n, label in re.findall(r"<b>(\d+)</b>([^<]+)</a>", html)}


@pytest.fixture
def guard(tmp_path, skip_ahead):
    """Its log has a call with each kind of ending, and a replacement that still waits."""
    shop, odd = Shop(tmp_path / ".vendo", None), FunctionConnector("odd")

    @odd.tool(risk="read")
    async def fail():
        raise RuntimeError("No")

    @odd.tool(risk="read")
    async def connect():
        return ToolOutcome(status="connect-required")

    @odd.tool(risk="write")
    async def lose():
        return ToolOutcome.unknown("The line went dead")

    shop.policy(DEFAULT_POLICY + needing(9, above=1000))
    guard = shop.open(shop.billing, odd)
    wait, approvals = guard.wait, guard.approvals

    def ask(call):
        return wait(guard.call(call, ALICE)).approval_id

    def run(call):
        wait(approvals.approve(key := ask(call), by=BOB))
        ask(call)
        return key

    ask(late := refund(id="late", invoice="late"))
    skip_ahead(400 * 86400)
    ask(late)
    run(refund(id="ok"))
    run(ToolCall(id="lost", tool="odd_lose"))
    for tool in ("odd_fail", "odd_connect", "no_such_tool"):
        ask(ToolCall(tool=tool))
    ask(refund("much", id="invalid"))
    ask(refund(5000, id="blocked"))
    wait(approvals.deny(ask(refund(1, id="denied")), by=BOB))
    wait(approvals.cancel(ask(refund(2, id="cancelled")), by=ADMIN))
    wait(approvals.amend(ask(refund(3, id="amended")), args=refund(4).args, by=BOB))
    yield guard
    guard.close()


def test_every_figure_adds_up_to_the_calls_of_the_period(guard):
    html = guard.wait(guard.audit.report(Query(start="7d"), by=AUDITOR)).html

    assert (
        "This report covers 12 calls. Of these, 1 succeeded, 1 failed, 1 may or may not have run,"
        " 2 were refused before running, 1 needed an account, 1 was blocked, 1 was denied,"
        " 1 was amended, 1 expired, 1 was cancelled and 1 had not ended"
    ) in words(html)
    assert "Of 8 calls that could do lasting harm, the guard allowed 1." in html
    assert tiles(html) == {
        "Calls": 12,
        "Destructive or ungraded": 8,
        "Blocked or denied": 2,
        "Self-approvals": 0,
        "Unknown outcomes": 1,
        "Changes to the guard": 0,
    }
    assert sum(map(int, re.findall(r'class="column" title="(\d+)', html))) == 12
    for bars in html.split('<div class="bars">')[1:4]:
        assert sum(map(int, re.findall(r'"number">(\d+)', bars.split("</div>")[0]))) == 12
    assert sorted(row[1] for row in table(html, 'id="blocks"')) == [
        *("amended", "blocked", "cancelled", "connect-required", "denied", "expired"),
        *("refused", "refused"),
    ]
    assert [row[3] for row in table(html, 'id="blocks"') if row[3]] == ["refunds-above-1000"]
    assert len(list(table(html, 'id="destructive"'))) == 8


def test_an_amendment_is_no_block_and_a_refusal_no_failure_in_any_list(guard, cli):
    with serve(guard) as service:
        console = service.session("eve", "auditor")
        page, story = words(console.get("/audit").text), words(console.get("/audit/invalid").text)
    blocked = cli("audit", "calls", "--outcome", "blocked", "--json").objects

    assert "Ran 1 Blocked, denied, expired or cancelled 4 Amended 1" in page
    assert [each["outcome"] for each in blocked] == ["expired", "blocked", "denied", "cancelled"]
    assert "Outcome Refused" in story
    for out in (cli("audit", "calls").out, cli("audit", "show", "invalid").out):
        assert "refused (invalid-arguments)" in out
        assert "approved by nobody" not in out


async def test_a_call_that_its_connector_never_sent_is_no_failure(local_shop):
    @local_shop.billing.tool(risk="read")
    async def ping():
        raise NotExecuted("No route")

    guard = local_shop.open()
    await guard.call(ToolCall(tool="billing_ping"), ALICE)

    html = (await guard.audit.report(by=AUDITOR)).html
    assert "1 could not be started" in words(html)
    assert [row[1] for row in table(html, 'id="blocks"')] == ["unsent"]


async def test_set_up_is_listed_but_is_no_change(local_log):
    def config(action, **detail):
        return Entry("config", detail={"action": action, **detail})

    await local_log.append(config("load", policyHash="a"), config("pin"), config("pin"))
    fresh = (await local_log.trail.report(by=AUDITOR)).html
    [last] = await local_log.trail.events(limit=1, newest_first=True)
    await local_log.append(config("load", policyHash="b"))

    assert "no change to the guard itself" in fresh
    steps = [row[2] for row in table(fresh, "<h3>Set-up")]
    assert steps == ["Rules loaded", "Tools pinned", "Tools pinned"]
    for query in (Query(), Query(start=last.time)):
        html = (await local_log.trail.report(query, by=AUDITOR)).html
        assert tiles(html)["Changes to the guard"] == 1
