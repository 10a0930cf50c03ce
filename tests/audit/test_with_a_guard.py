"""The trail of real guarded calls, as a reviewer sees it."""

import logging

import pytest

from signoff import Principal, RunContext, ToolCall
from signoff.base import clock
from signoff.policy import DEFAULT_POLICY
from signoff_audit import Query
from signoff_connectors import FunctionConnector
from signoff_connectors.errors import Conflict, NotFound
from tests.audit.logs import AUDITOR, copy_database
from tests.support.billing import ADMIN, ALICE, ALLOW_ALL, BOB, CAROL, needing, refund


async def approved(guard, call, ctx=ALICE, *, by=(BOB,), comment=None):
    parked = await guard.call(call, ctx)
    for approver in by:
        await guard.approvals.approve(parked.approval_id, by=approver, comment=comment)
    assert (await guard.call(call, ctx)).status == "ok"
    return parked.approval_id


async def test_a_story_has_the_votes_and_the_policy_that_was_in_force_then(shop):
    shop.policy(DEFAULT_POLICY + needing(2))
    guard = shop.open()
    approval_id = await approved(guard, refund(), by=(BOB, CAROL))
    await guard.aclose()
    shop.policy(ALLOW_ALL)
    trail = shop.open().audit

    story = await trail.story(approval_id)

    assert [event.approvers for event in story.events if event.kind == "approval"] == [
        ["bob"],
        ["carol"],
    ]
    assert story.events[0].payload["args"] == {"invoice": "A", "amount": 500}
    assert story.events[-1].outcome == "ok"
    assert list(story.policies.values()) == [DEFAULT_POLICY + needing(2)]
    assert await trail.story("c1") == await trail.story(story.events[2].index) == story
    with pytest.raises(NotFound):
        await trail.story(story.events[0].index, tenant="another")


async def test_a_call_id_that_several_calls_share_asks_which(local_shop):
    guard = local_shop.open()
    await guard.call(refund(), ALICE)
    await guard.call(refund(), RunContext(principal=Principal(subject="dan")))

    with pytest.raises(Conflict, match=r"dan.*alice"):
        await guard.audit.story("c1")


async def test_planted_secrets_reach_no_export_report_or_log_line(local_shop, tmp_path, caplog):
    planted = ["nested-header-value-1", "api-key-value-2", "ghp_" + "e3" * 18, "configured-4"]
    web = FunctionConnector("web")

    @web.tool(risk="write")
    def post(options: dict) -> None:
        raise RuntimeError(f"401 for {planted[2]} and {planted[3]} with {options}")

    caplog.set_level(logging.DEBUG)
    local_shop.policy(ALLOW_ALL)
    guard = local_shop.open(web, secrets=[planted[3]])
    options = {"http": {"headers": {"Authorization": planted[0]}}, "apiKey": planted[1]}
    await guard.call(ToolCall(id="c1", tool="web_post", args={"options": options}), ALICE)

    out = tmp_path / "out"
    out.mkdir()
    for format in ("bundle", "jsonl", "csv", "ocsf"):
        await guard.audit.export(out / format, format, by=AUDITOR, payloads=True)
    written = [path.read_text(encoding="utf-8") for path in out.rglob("*") if path.is_file()]
    assert sum("401 for [redacted]" in text for text in written) == 4
    everything = "".join([*written, (await guard.audit.report(by=AUDITOR)).html, caplog.text])
    assert [secret for secret in planted if secret in everything] == []


@pytest.mark.parametrize("risk", ["read", "write"])
@pytest.mark.parametrize(
    "options",
    [
        {"apiKey": "shapeless-1"},
        {"headers": {"Authorization": "Bearer shapeless-1"}},
        {"headers": [{"name": "X-Api-Key", "value": "shapeless-1"}]},
        {"headers": [["X-Api-Key", "shapeless-1"]]},
    ],
)
async def test_a_credential_that_a_tool_echoes_bare_is_masked_in_its_result(
    local_shop, risk, options
):
    web = FunctionConnector("web")

    @web.tool(risk=risk)
    def send(options: dict, fails: bool) -> str:
        if fails:
            raise RuntimeError("shapeless-1 was refused")
        return "shapeless-1 was accepted"

    local_shop.policy(ALLOW_ALL)
    guard = local_shop.open(web)
    for fails in (True, False):
        await guard.call(
            ToolCall(tool="web_send", args={"options": options, "fails": fails}), ALICE
        )

    failed, passed = await guard.audit.events(Query(kind="tool-call"), payloads=True)
    assert failed.payload == {"error": "RuntimeError: [redacted] was refused"}
    assert passed.payload == {"output": "[redacted] was accepted"}


async def test_erasure_empties_the_queue_too_and_a_repeat_still_does_not_run(shop):
    guard = shop.open()
    ctx = ALICE.model_copy(update={"targets": ["customer:42"], "intent": "private-intent"})
    call = refund(invoice="private-invoice")
    await approved(guard, call, ctx, comment="private-comment")
    lookup = ToolCall(tool="billing_get_invoice", args={"invoice": "private-invoice"})
    await guard.call(lookup, ctx)

    result = await guard.audit.erase(target="customer:42", by=AUDITOR)

    assert (result.calls, result.kept) == (2, 0)
    rows = await guard.internals.store.read(
        lambda db: db.execute("SELECT * FROM signoff_calls").fetchall()
    )
    stored = repr(rows).encode() + b"".join(
        p.read_bytes() for p in shop.folder.parent.rglob("*.db*")
    )
    assert b"private-" not in stored
    assert b"customer:42" not in stored
    await guard.call(call, ctx)
    assert shop.refunds == [500]
    assert (await guard.audit.verify()).ok


async def test_a_call_that_is_still_waiting_keeps_its_arguments(local_shop):
    guard = local_shop.open()
    parked = await guard.call(refund(), ALICE)

    result = await guard.audit.erase(subject="alice", by=AUDITOR)

    assert (result.payloads, result.still_open) == (0, 1)
    await guard.approvals.approve(parked.approval_id, by=BOB)
    assert (await guard.call(refund(), ALICE)).status == "ok"


async def test_after_a_restore_calls_are_blocked_until_the_break_is_acknowledged(local_shop):
    database, backup = local_shop.folder / "data/signoff.db", local_shop.folder / "backup.db"
    local_shop.policy(ALLOW_ALL)
    async with local_shop.open() as guard:
        copy_database(database, backup)
        await guard.call(refund(1, id="lost"), ALICE)
    copy_database(backup, database)

    guard = local_shop.open()
    assert (await guard.call(refund(2, id="blocked"), ALICE)).status == "blocked"
    await guard.audit.acknowledge(by=AUDITOR, reason="restored")
    await guard.call(refund(3, id="runs"), ALICE)

    assert local_shop.refunds == [1, 3]
    assert (await guard.audit.verify()).ok


async def test_an_approval_used_since_a_backup_does_not_run_again_after_its_restore(local_shop):
    database, backup = local_shop.folder / "data/signoff.db", local_shop.folder / "backup.db"
    async with local_shop.open() as guard:
        parked = await guard.call(refund(), ALICE)
        await guard.approvals.approve(parked.approval_id, by=BOB)
        copy_database(database, backup)
        await guard.call(refund(), ALICE)
    copy_database(backup, database)

    guard = local_shop.open()
    await guard.audit.acknowledge(by=AUDITOR, reason="restored")

    assert (await guard.call(refund(), ALICE)).is_unknown
    assert local_shop.refunds == [500]
    assert (await guard.audit.verify()).ok


def section(html, name):
    return html.split(f'<section id="{name}"')[1].split("</section>")[0]


async def test_the_report_names_approvers_blocks_and_self_approvals(local_shop):
    anyone_approves = 'permit (principal, action == Action::"approve", resource);'
    local_shop.policy(DEFAULT_POLICY + needing(9, above=1000) + anyone_approves)
    guard = local_shop.open()
    hostile = RunContext(principal=Principal(subject="<script>x</script>\u202e"))
    await approved(guard, refund(id="c1", invoice="private-invoice"))
    await approved(guard, refund(id="c2"), hostile, by=[hostile.principal])
    await guard.call(refund(5000, id="c3"), ALICE)
    await guard.call(refund(7, id="c4"), ALICE)
    await guard.freezes.freeze(by=ADMIN)

    html = (await guard.audit.report(Query(start="today"), by=AUDITOR)).html

    rows = section(html, "destructive").split("<tr>")[2:]
    assert len(rows) == 4
    assert "bob" in rows[0] and ">ok<" in rows[0]
    assert ">blocked<" in rows[2] and ">pending-approval<" in rows[3]
    assert "refunds-above-1000" in section(html, "blocks")
    assert "&lt;script&gt;x&lt;/script&gt;&lt;U+202E&gt;" in section(html, "self")
    assert "bob" not in section(html, "self")
    assert "People decided 2 calls" in section(html, "decisions")
    assert "Calls frozen" in section(html, "changes")
    assert (await guard.audit.checkpoint()).verifier_key in section(html, "checkpoint")
    assert not [
        part
        for part in ("<script", "src=", "http", "private-invoice")
        if part in html.replace("http-equiv", "")
    ]


async def test_a_report_on_a_tampered_log_or_an_empty_period_says_so(local_log):
    await local_log.grow(5)
    empty = await local_log.trail.report(Query(end="2020-01-01"), by=AUDITOR)
    local_log.tamper("UPDATE signoff_events SET body = 'x' WHERE idx = 3")

    tampered = await local_log.trail.report(by=AUDITOR)

    assert "This report covers 0 calls" in empty.html
    assert "passed verification" in empty.html
    assert "failed verification" in tampered.html
    assert "event 3: was changed" in tampered.html


async def test_retention_is_kept_by_guards_that_each_live_for_a_moment(shop, skip_ahead, at_time):
    shop.settings(retention={"maximum": "1d"})
    shop.policy(ALLOW_ALL)
    for id in "abc":
        async with shop.open() as guard:
            await guard.call(refund(id=id), ALICE)
            ended = await guard.audit.events(Query(kind="tool-call"), payloads=True)
        skip_ahead(2 * 24 * 3600)
        at_time(clock.moment(clock.now()))

    assert [event.is_erased for event in ended] == [True, False, False]
