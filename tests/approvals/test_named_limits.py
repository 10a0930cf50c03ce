"""Limits that block, and what policy sees of limits and of the local time."""

import asyncio
import json
from datetime import datetime

import pytest

from signoff import ConfigError, Conflict, NotAllowed, Principal
from signoff.base import clock
from tests.approvals.test_limits import DAILY
from tests.support.billing import ALICE, ALLOW_ALL, BOB, events, needing, refund
from tests.support.policies import CALLS

CAP = DAILY | {"name": "daily-cap"}
HARD = CAP | {"exceeded": "block"}
CFO = Principal(subject="cleo", roles=["approver", "cfo"])
ONLY_THE_CFO = """
@id("cfo") forbid (principal, action == Action::"approve", resource)
when { context.limits.contains("daily-cap") } unless { principal in Role::"cfo" };
"""
TWO_OVER_THE_CAP = """
@id("two") forbid (principal, action == Action::"call", resource)
when { context.limits.contains("daily-cap") } unless { context.approvals >= 2 };
"""
NOT_AT_NIGHT = """
@id("night") forbid (principal, action == Action::"call", resource)
when { context.local.hour < 8 || context.local.weekday == "sunday" };
"""


def opened(shop, rules="", **settings):
    shop.policy(ALLOW_ALL + rules)
    shop.settings(**settings)
    return shop.open()


async def test_nothing_passes_a_hard_cap_even_in_a_race_of_two_replicas(shop):
    guards = [opened(shop, limits=[HARD]), shop.open()]
    calls = (guards[n % 2].call(refund(40, str(n)), ALICE) for n in range(8))
    blocked = [outcome for outcome in await asyncio.gather(*calls) if outcome.status != "ok"]
    assert shop.refunds == [40, 40] and await guards[0].approvals.pending() == []
    assert {(each.status, each.cause) for each in blocked} == {("blocked", "limit")}
    logged = (await events(guards[0], kind="policy-decision", outcome="blocked"))[0]
    assert (logged.decided_by, logged.detail["limits"]) == ("limit", ["daily-cap"])


async def test_no_approval_takes_a_call_past_a_hard_cap(local_shop):
    guard = opened(local_shop, needing(1, above=50), limits=[HARD])
    ids = [(await guard.call(refund(60, id), ALICE)).approval_id for id in "abc"]
    for id in ids[:2]:
        await guard.approvals.approve(id, by=CFO)
    assert [(await guard.resume(id)).cause for id in ids[:2]] == [None, "limit"]
    with pytest.raises(Conflict, match="daily-cap"):
        await guard.approvals.approve(ids[2], by=CFO)
    assert local_shop.refunds == [60]


async def test_an_amount_that_is_no_number_cannot_slip_past_a_hard_cap(local_shop):
    guard = opened(local_shop, limits=[HARD | {"sum": "invoice"}])
    assert (await guard.call(refund(1), ALICE)).cause == "limit"


async def test_over_the_cap_needs_the_cfo_even_for_a_call_that_parked_under_it(shop):
    guard = opened(shop, needing(1, above=50) + ONLY_THE_CFO, limits=[CAP])
    first, second, third = [(await guard.call(refund(60, id), ALICE)).approval_id for id in "abc"]
    for id in (first, second):
        await guard.approvals.approve(id, by=BOB)
    assert [(await guard.resume(id)).status for id in (first, second)] == ["ok", "pending-approval"]
    for id in (second, third):
        assert not (await guard.approvals.get(id, by=BOB)).may_decide
        with pytest.raises(NotAllowed, match="cfo"):
            await guard.approvals.approve(id, by=BOB)
    await guard.approvals.approve(second, by=CFO)
    assert (await guard.resume(second)).status == "ok" and shop.refunds == [60, 60]


async def test_policy_sees_what_the_calls_just_before_it_used(local_shop):
    guard = opened(local_shop, TWO_OVER_THE_CAP, limits=[CAP | {"name": "daily-cap "}])
    await asyncio.gather(*(guard.call(refund(60, id), ALICE) for id in "abcd"))
    assert [each.approvals_needed for each in await guard.approvals.pending()] == [2, 2, 2]


@pytest.mark.parametrize("limits", [[], [DAILY], [CAP | {"name": "daily_cap"}]])
async def test_a_rule_about_a_limit_that_is_not_there_lets_nothing_through(local_shop, limits):
    lacking = 'no limit named "daily-cap"'
    guard = opened(local_shop, needing(1, above=50) + ONLY_THE_CFO, limits=limits)
    id = (await guard.call(refund(600), ALICE)).approval_id
    with pytest.raises(NotAllowed, match=lacking):
        await guard.approvals.approve(id, by=BOB)

    local_shop.policy(ALLOW_ALL + TWO_OVER_THE_CAP)
    blocked = await guard.call(refund(1, "b"), ALICE)
    assert blocked.cause == "policy-error" and lacking in blocked.reason

    local_shop.policy(f'permit {CALLS} unless {{ context.limits.containsAny(["daily-cap"]) }};')
    assert (await guard.call(refund(1, "c"), ALICE)).status == "blocked"
    assert local_shop.refunds == []


async def test_a_limit_keeps_its_count_when_it_is_named_hardened_or_raised(local_shop):
    await opened(local_shop, limits=[DAILY]).call(refund(90, "a"), ALICE)
    guard = opened(local_shop, limits=[HARD | {"max": 120}])
    outcomes = [await guard.call(refund(amount, str(amount)), ALICE) for amount in (31, 30)]
    assert [each.status for each in outcomes] == ["blocked", "ok"]


@pytest.mark.parametrize(
    ("moment", "status"),
    [
        ("2027-01-12T06:30Z", "blocked"),
        ("2027-07-13T06:30Z", "ok"),
        ("2027-07-17T21:59Z", "ok"),
        ("2027-07-18T12:00Z", "blocked"),
    ],
)
async def test_local_time_follows_the_zone_through_the_year(
    local_shop, monkeypatch, moment, status
):
    monkeypatch.setattr(clock, "now", datetime.fromisoformat(moment).timestamp)
    guard = opened(local_shop, NOT_AT_NIGHT, timezone="Europe/Berlin")
    assert (await guard.call(refund(), ALICE)).status == status


@pytest.mark.parametrize("zone", ["Europe/Berlim", "europe/berlin"])
async def test_a_misspelt_zone_stops_the_start(local_shop, zone):
    with pytest.raises(ConfigError, match=r"timezone.*Did you mean .Europe/Berlin"):
        opened(local_shop, timezone=zone)


async def test_explain_and_replay_agree_with_the_live_call(local_shop, cli, monkeypatch):
    monkeypatch.setattr(clock, "now", datetime.fromisoformat("2027-07-13T06:30Z").timestamp)
    limits = [CAP, HARD | {"name": "ceiling", "max": 500}]
    rules = TWO_OVER_THE_CAP + NOT_AT_NIGHT
    guard = opened(local_shop, rules, limits=limits, timezone="Europe/Berlin")
    outcomes = [await guard.call(refund(n, str(n)), ALICE) for n in (50, 60, 600)]
    assert [each.status for each in outcomes] == ["ok", "pending-approval", "blocked"]

    async def run(*words):
        return await asyncio.to_thread(cli, "policy", *words, "--json")

    args = json.dumps(refund(60).args)
    [told] = (await run("explain", "billing_refund", "--as", "alice", "--args", args)).objects
    assert (told["limits"], told["approvals"], told["local"]["hour"]) == (["daily-cap"], 2, 8)

    local_shop.settings(limits=limits, timezone="America/New_York")
    assert "3 the same" in (await run("replay", ".vendo/policy.cedar")).err
    (local_shop.folder / "new.cedar").write_text(ALLOW_ALL)
    [changed] = (await run("replay", ".vendo/new.cedar")).objects
    assert (changed["was"]["approvals"], changed["wouldBe"]["approvals"]) == (2, 1)

    (local_shop.folder / "new.cedar").write_text(ALLOW_ALL + rules.replace("daily-", "daily_"))
    misspelt = (await run("replay", ".vendo/new.cedar")).objects[0]["wouldBe"]
    assert misspelt["cause"] == "policy-error" and 'mean "daily-cap"' in misspelt["reason"]


def test_check_and_test_know_the_projects_limits_and_zone(tmp_path, cli):
    (folder := tmp_path / ".vendo").mkdir()
    day = {"tool": "billing_refund", "now": "2027-07-13T06:30:00Z"}
    over = {"limits": ["daily-cap"], "approvals": 2, "mayNotApprove": [BOB.to_json()]}
    cases = [
        day | {"expect": "run"},
        day | over | {"expect": "ask", "mayApprove": [CFO.to_json()]},
        day | {"expect": "block", "limits": ["ceiling"]},
        day | {"expect": "block", "now": "2027-01-12T06:30:00Z"},
    ]
    tests = {"tools": {"billing_refund": {"risk": "destructive"}}, "cases": cases}
    settings = {"timezone": "Europe/Berlin", "limits": [CAP, HARD | {"name": "ceiling"}]}
    rules = ALLOW_ALL + ONLY_THE_CFO + TWO_OVER_THE_CAP + NOT_AT_NIGHT
    (folder / "policy-tests.json").write_text(json.dumps(tests))
    (folder / "guard.json").write_text(json.dumps(settings))
    (folder / "policy.cedar").write_text(rules)
    assert "4 passed" in cli("policy", "test").out
    assert "0 findings" in cli("policy", "check", "--offline").out

    (folder / "guard.json").write_text(json.dumps({"limits": [CAP | {"name": "daily_cap"}]}))
    (folder / "policy.cedar").write_text(rules.replace("sunday", "Sun").replace(".hour", ".hours"))
    found = cli("policy", "check", "--offline", exits=1).out
    for mistake in ('mean "daily_cap"', 'no "timezone"', 'never "Sun"', 'has no "hours"'):
        assert mistake in found
    assert 'no limit named "ceiling"' in cli("policy", "test", exits=1).out
