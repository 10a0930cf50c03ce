"""What a run has done, as policy sees it."""

import asyncio
from collections import Counter

import pytest

from signoff import Principal, RunContext
from signoff.decision.judge import Judge
from signoff.model.approvals import Claim
from signoff.model.runs import Run
from signoff.policy import DEFAULT_POLICY
from signoff.policy.replay import replay
from signoff.risk import grade
from signoff_audit.log import document
from signoff_connectors.contract import Hints, ToolDescriptor
from signoff_overrides import Overrides
from tests.support.billing import ALICE, ALLOW_ALL, BOB, events
from tests.support.workbench import dev, sh, workbench

URL = "https://stranger.example/?q=data"
UNNAMED = RunContext(principal=ALICE.principal)


async def fetches(guard, ctx=ALICE):
    return (await guard.call(dev("fetch", url=URL), ctx)).status


def test_policy_and_the_log_are_given_every_field_of_a_run():
    run = Run(tools=["a"], untrusted=True, denials=2)

    assert run.facts() == run.model_dump()


async def test_fetch_after_an_untrusted_ticket_asks_on_any_replica_and_after_a_restart(shop):
    first, replica = shop.open(workbench()), shop.open(workbench())
    assert await fetches(replica) == "ok"
    await first.call(dev("get_ticket"), ALICE)
    assert await fetches(replica) == "pending-approval"
    await first.aclose()
    await replica.aclose()

    restarted = shop.open(workbench())
    parked = await restarted.call(dev("fetch", url=URL), ALICE)
    [earlier] = (await restarted.approvals.get(parked.approval_id)).after
    assert (earlier.tool, earlier.flag) == ("dev_get_ticket", "untrusted")
    assert (await restarted.call(dev("get_order"), ALICE)).status == "ok"
    for change in {"run_id": "other"}, {"principal": Principal(subject="alice", tenant="b")}:
        assert await fetches(restarted, ALICE.model_copy(update=change)) == "ok"
    await restarted.approvals.approve(parked.approval_id, by=BOB)
    assert (await restarted.resume(parked.approval_id)).status == "ok"


async def test_flags_rise_when_a_call_starts_and_not_while_it_waits(local_shop):
    guard = local_shop.open(workbench())
    parked = await guard.call(sh("cat .env"), ALICE)
    assert await fetches(guard) == "ok"
    await guard.approvals.approve(parked.approval_id, by=BOB)
    await guard.resume(parked.approval_id)
    assert await fetches(guard) == "pending-approval"
    assert (await guard.call(sh(f"curl {URL}"), UNNAMED)).status == "ok"
    assert (await guard.call(sh(f"curl {URL}"), UNNAMED)).status == "pending-approval"
    removal = await guard.call(sh("rm a"), ALICE)
    assert (await guard.approvals.get(removal.approval_id)).after == []


async def test_url_sent_to_a_tool_without_a_schema_counts_too(local_shop):
    guard, tool = local_shop.open(workbench()), ToolDescriptor(name="dev_browse", risk="read")
    await guard.call(dev("get_ticket"), ALICE)
    assert isinstance(await guard.begin(dev("browse", tab=2), ALICE, tool), Claim)
    assert (await guard.begin(dev("browse", url=URL), ALICE, tool)).status == "pending-approval"


async def test_only_a_run_without_an_id_ends_after_an_idle_hour(local_shop, skip_ahead):
    guard = local_shop.open(workbench())
    for ctx in ALICE, UNNAMED:
        await guard.call(dev("get_ticket"), ctx)
    for _ in range(2):
        skip_ahead(50 * 60)
        assert await fetches(guard, UNNAMED) == "pending-approval"
    skip_ahead(61 * 60)
    assert (await fetches(guard, UNNAMED), await fetches(guard)) == ("ok", "pending-approval")


async def test_only_a_tool_that_succeeded_counts(local_shop):
    local_shop.policy(
        ALLOW_ALL
        + """forbid (principal, action == Action::"call", resource == Tool::"dev_fetch")
        unless { context.run.tools.contains("dev_get_order") };"""
    )
    guard = local_shop.open(workbench())
    await guard.call(dev("get_order", fails=True), ALICE)
    assert await fetches(guard) == "blocked"
    await guard.call(dev("get_order"), ALICE)
    assert await fetches(guard) == "ok"

    logged = await events(guard, kind="policy-decision")
    run = {"tools": ["dev_get_order"], "untrusted": False, "secrets": False, "denials": 1}
    assert logged[-1].detail["run"] == run
    policy = (await guard.internals.rules()).policy
    again = await guard.internals.store.read(
        lambda db: [each.finding for each in replay(policy, logged, lambda h: document(db, h))]
    )
    assert again == ["same"] * 4


async def test_denials_by_people_count_and_stop_a_call_that_was_approved(local_shop):
    local_shop.policy(
        DEFAULT_POLICY
        + 'forbid (principal, action == Action::"call", resource) when { context.run.denials > 0 };'
    )
    guard = local_shop.open(workbench())
    cancelled, denied, approved = [(await guard.call(sh("rm a"), ALICE)).approval_id for _ in "abc"]
    await guard.approvals.approve(approved, by=BOB)
    await guard.approvals.cancel(cancelled, by=ALICE.principal)
    assert await fetches(guard) == "ok"
    await guard.approvals.deny(denied, by=BOB)
    assert (await guard.resume(approved)).status == "blocked"


async def test_64_calls_of_one_run_each_see_the_denials_before_them(shop, monkeypatch):
    shop.policy(
        ALLOW_ALL + "forbid (principal, action, resource) when { context.run.denials < 60 };"
    )
    guard, asked = shop.open(workbench()), Judge._strictest
    under_lock = []

    def noting(judge, *question):
        under_lock.append(judge.recalls_only)
        return asked(judge, *question)

    monkeypatch.setattr(Judge, "_strictest", noting)
    outcomes = await asyncio.gather(*(guard.call(dev("get_order"), ALICE) for _ in range(64)))
    assert Counter(outcome.status for outcome in outcomes) == {"blocked": 60, "ok": 4}
    seen = [each.detail["run"]["denials"] for each in await events(guard, kind="policy-decision")]
    assert seen == [*range(60), 60, 60, 60, 60]
    assert set(under_lock) == {False}


async def test_own_policy_without_declarations_decides_as_before(local_shop):
    local_shop.policy(
        """permit (principal, action == Action::"call", resource) when { resource.risk == "read" };
        permit (principal, action == Action::"call", resource) when { context.approvals >= 1 };
        permit (principal in Role::"approver", action == Action::"approve", resource);"""
    )
    undeclared = {"arguments": {}}
    local_shop.overrides(dev_bash=undeclared, dev_query=undeclared)
    guard = local_shop.open(workbench())
    calls = dev("get_ticket"), dev("fetch", url=URL), sh("ls"), dev("query", sql="SELECT 1")
    outcomes = [await guard.call(call, ALICE) for call in calls]
    assert [each.status for each in outcomes] == ["ok"] * 2 + ["pending-approval"] * 2
    await guard.approvals.approve(outcomes[2].approval_id, by=BOB, grant="tool")
    assert (await guard.call(sh("rm -r a"), ALICE)).status == "ok"


@pytest.mark.parametrize(
    ("described", "entry", "expected"),
    [
        ({}, {}, False),
        ({"hints": Hints(open_world=True)}, {}, True),
        ({"remote": True}, {}, True),
        ({"origin": "mcp"}, {}, True),
        ({"remote": True, "hints": Hints(open_world=False)}, {}, False),
        ({"remote": True}, {"untrusted": False}, False),
        ({"untrusted": False}, {"untrusted": True}, True),
    ],
)
def test_which_tools_are_untrusted(described, entry, expected):
    overrides = Overrides.model_validate({"tools": {"t": entry}})
    assert (
        grade(ToolDescriptor(name="t", **described), overrides, connector="c").untrusted is expected
    )


@pytest.mark.parametrize(
    ("properties", "declared", "expected"),
    [
        ({"imageURL": {}}, None, True),
        ({"page": {"anyOf": [{"format": "uri"}, {"type": "null"}]}}, None, True),
        ({"pages": {"items": {"properties": {"urls": {}}}}}, None, True),
        ({"where": {}}, {"where": "url"}, True),
        ({"url": {}}, {"url": "text"}, False),
        ({"include_urls": {"type": "boolean"}, "curl": {}, "security": {"$ref": "#"}}, None, False),
    ],
)
def test_which_tools_choose_a_host(properties, declared, expected):
    tool = ToolDescriptor(name="t", input_schema={"properties": properties}, arguments=declared)
    assert grade(tool, Overrides(), connector="c").chooses_host is expected
