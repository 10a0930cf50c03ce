"""Every view of the log gives the same account of a call, and it is the true one."""

import html
import json
import random
import re
from collections import Counter

import pytest

from signoff.cli.audit_text import people_of
from signoff.policy import DEFAULT_POLICY
from signoff_audit import Call, Query
from signoff_audit.events import Entry, Event
from tests.audit.histories import POLICY, TENANTS, VOTERS, History, billing
from tests.audit.logs import AUDITOR, read_csv, read_lines
from tests.support.billing import ADMIN, ALICE, BOB, CAROL, Shop, refund
from tests.support.service import serve
from tests.support.soak import scaled

WORDS = {
    "approvers": "approved by",
    "grantedBy": "under a grant from",
    "voidVotes": "void vote of",
    "deniedBy": "denied by",
    "cancelledBy": "cancelled by",
    "amendedBy": "amended by",
    "settledBy": "settled by",
}
BADGES = {
    "Ran": "ok",
    "Failed": "error",
    "Refused": "error",
    "refused": "error",
    "Outcome unknown": "unknown",
    "Pending": "pending-approval",
    "Approved, not run": "approved",
}


def account(record):
    named = {role: record[role] for role in WORDS if record[role]}
    people = {role: who.split(", ") if isinstance(who, str) else who for role, who in named.items()}
    return record["tenant"], record["outcome"], people


def name(record):
    return record["callId"], record["amends"] or None


def table(page, start):
    part = page[page.index(start) :].split("</table>")[0].split("</section>")[0]
    for row in re.findall(r"<tr>(.*?)</tr>", part, re.S)[1:]:
        row = re.sub("</?bdi>", "", row)
        cells = (re.sub(r"<[^>]+>", " ", c) for c in re.findall(r"<td.*?</td>", row, re.S))
        yield [" ".join(html.unescape(cell).split()) for cell in cells]


def read_row(who, outcome, text):
    found = {role: re.search(rf"{words} (\w+(, \w+)*)", text) for role, words in WORDS.items()}
    people = {role: names[1].split(", ") for role, names in found.items() if names}
    tenant = re.search(r"\((\w+)\)", who)
    return tenant[1] if tenant else "", BADGES.get(outcome, outcome.lower()), people


@pytest.fixture
def guard(tmp_path, database_url):
    shop = Shop(tmp_path / ".vendo", None)
    shop.settings(database=database_url)
    shop.policy(POLICY)
    guard = shop.open(billing())
    yield guard
    guard.close()


def choices(history, rng):
    """Filters, and the calls that the model says they choose."""
    first, stop = sorted(rng.sample(range(len(history.moments)), 2))
    period = {"start": history.moments[first], "end": history.moments[stop]}
    period = {edge: moment.isoformat() for edge, moment in period.items()}
    voter, tenant = rng.choice(VOTERS), rng.choice(TENANTS)
    outcome = rng.choice([each.outcome for each in history.calls if each.outcome != "blocked"])
    tests = {
        "start": lambda truth: any(first <= step < stop for step in truth.steps),
        "approver": lambda truth: voter in truth.named("approvers") + truth.named("grantedBy"),
        "tenant": lambda truth: truth.tenant == tenant,
        "outcome": lambda truth: truth.outcome == outcome,
    }
    for filters in (
        {},
        period,
        {"approver": voter},
        {"outcome": outcome},
        period | {"approver": voter},
        period | {"outcome": outcome, "tenant": tenant},
    ):
        passes = [test for name, test in tests.items() if name in filters]
        yield filters, [each for each in history.calls if all(test(each) for test in passes)]


@pytest.mark.parametrize("seed", range(scaled(1, soak=20)))
def test_every_view_agrees_with_the_model(guard, skip_ahead, cli, tmp_path, monkeypatch, seed):
    monkeypatch.setattr("signoff_audit.calls._FIRST_BATCH", 3)
    rng = random.Random(f"{seed} {guard.internals.store.database.is_local}")
    history = History(guard, rng, skip_ahead)
    history.play(110)
    for _ in range(20):
        if not any(each.amends for each in history.calls):
            history.play(10)
    assert any(each.amends for each in history.calls)
    out = tmp_path / "out"

    def export(format, query, per="call"):
        guard.wait(guard.audit.export(out, format, query, by=AUDITOR, per=per))
        return read_csv(out) if format == "csv" else read_lines(out)

    with serve(guard) as service:
        api, console = service.api("eve", "auditor"), service.session("eve", "auditor")
        for filters, truths in choices(history, rng):
            # Votes and outcomes are looked up one way when they are few, and another when many.
            monkeypatch.setattr("signoff_audit.calls._FEW", rng.choice([1, 1000]))
            query = Query(**filters)
            typed = {key: value or "(default)" for key, value in filters.items()}
            flags = {"start": "from", "end": "to"}
            options = [f"--{flags.get(key, key)}={value}" for key, value in typed.items()]
            listed = cli("audit", "calls", "--json", *options).objects
            paged, place = [], {"limit": 4, "newestFirst": True}
            while place.get("before", True):
                page = api.get("/v1/audit/calls", params=typed | place).json()
                paged, place["before"] = paged + page["items"], page.get("next")
            ocsf = [record["unmapped"] for record in export("ocsf", query)]
            true = {each.name: each.account for each in truths}
            for records in (listed, paged, export("csv", query), ocsf):
                assert len(records) == len(true), filters
                assert {name(each): account(each) for each in records} == true, filters

            ids = {str(each["index"]): name(each) for each in listed}
            shown = console.get("/audit", params=typed).text
            rows = table(shown, 'id="calls"') if truths else []
            assert {ids[r[0]]: read_row(r[5], r[2], r[6]) for r in rows} == true, filters

            report = guard.wait(guard.audit.report(query, by=AUDITOR)).html
            rows = list(table(report, '<section id="destructive"'))
            told = {ids[r[0]]: read_row(r[2], r[6], r[4]) for r in rows}
            assert told == true, filters
            assert {ids[r[0]] for r in rows if "policy alone" in r[4]} == {
                each.name for each in truths if each.has_run and each.call.args["amount"] == 5
            }
            assert {ids[r[0]] for r in rows if r[6] == "refused"} == {
                each.name for each in truths if each.amount == "much"
            }
            assert "approved by nobody" not in report + shown
            assert sum(map(int, re.findall(r'class="column" title="(\d+)', report))) == len(truths)
            assert ("not the whole period" in report) == bool(
                filters.keys() & {"approver", "outcome"}
            )

    votes = Counter((t.tenant, who) for t in history.calls for who in t.named("approvers"))
    holders = guard.wait(guard.audit.access())
    assert {(h.tenant, h.subject): h.approved for h in holders if h.approved} == votes
    rows, records = export("csv", Query(), "event"), export("ocsf", Query(), "event")
    names = {call.call_key: (call.call_id, call.amends) for call in guard.wait(guard.audit.calls())}
    for role in ("deniedBy", "cancelledBy", "amendedBy", "settledBy"):
        true = {each.name: each.named(role)[0] for each in history.calls if each.named(role)}
        acts = [(row, record) for row, record in zip(rows, records, strict=False) if row[role]]
        assert {names[row["callKey"]]: row[role] for row, _ in acts} == true
        assert {names[row["callKey"]]: r["actor"]["user"]["name"] for row, r in acts} == true
        assert not any(row["approvers"] for row, _ in acts)
    assert guard.wait(guard.audit.verify()).ok


def fold(*steps):
    events = []
    for index, (kind, outcome, by, detail) in enumerate(steps):
        fields = {"v": 1, "index": index, "id": "", "at": "", "kind": kind, "outcome": outcome}
        fields |= {"decidedBy": by, "detail": {"callKey": "k", **detail}}
        events.append(Event.parse(json.dumps(fields).encode()))
    return Call.of(events)


def vote(subject, action="approve", **detail):
    return "approval", None, "person", {"action": action, "voter": {"subject": subject}, **detail}


ASKED = ("policy-decision", "pending-approval", "policy", {})
LOST = ("tool-call", "error", "policy", {"errorCode": "outcome-unknown"})
RAN = ("tool-call", "ok", "policy", {"provisional": True})
SETTLED = ("settlement", "error", "person", {"approvers": ["bob"]})


@pytest.mark.parametrize(
    ("steps", "outcome", "people"),
    [
        (
            [ASKED, vote("bob", state="approved"), ASKED],
            "pending-approval",
            {"void_votes": ["bob"]},
        ),
        (
            [ASKED, vote("bob"), ("approval", None, "guard", {"action": "reopen"})],
            "pending-approval",
            {"void_votes": ["bob"]},
        ),
        (
            [ASKED, ("approval", None, "guard", {"action": "accept", "state": "approved"})],
            "approved",
            {},
        ),
        ([LOST, SETTLED, ("settlement", "ok", "connector", {})], "ok", {"overruled": ["bob"]}),
        (
            [LOST, SETTLED, ("settlement", "error", "connector", {})],
            "error",
            {"settled_by": ["bob"]},
        ),
        ([LOST, ("settlement", "ok", "connector", {"approvers": ["planted"]})], "ok", {}),
        ([RAN, ("settlement", "error", "connector", {})], "error", {}),
        ([RAN, ("settlement", *LOST[1:]), ("settlement", "ok", "connector", {})], "ok", {}),
        ([ASKED, ("tool-call", "blocked", "policy", {"cause": "amended"})], "blocked", {}),
    ],
)
def test_votes_that_lapse_and_settlements_that_are_overruled(steps, outcome, people):
    call = fold(*steps)

    assert (call.outcome, call.people()) == (outcome, people)


def test_only_a_call_that_may_have_run_is_approved_by_nobody():
    denied = fold(
        ASKED, vote("bob", "deny"), ("tool-call", "blocked", "approval", {"cause": "denied"})
    )

    assert [people_of(call) for call in (fold(ASKED), denied)] == ["", "denied by bob"]
    assert people_of(fold(ASKED, LOST)) == "approved by nobody"


def test_a_requesters_confirmation_lets_a_call_start_but_is_nobodys_vote():
    call = fold(ASKED, vote("alice", "confirm"), ("tool-call", "error", "requester", {}))

    assert (call.allowed, call.approvers, call.confirmed_by) == (True, [], "alice")


async def test_a_requesters_own_vote_or_grant_never_reads_as_a_review(local_shop):
    local_shop.policy(DEFAULT_POLICY + 'permit (principal, action == Action::"approve", resource);')
    guard = local_shop.open()
    for id, by, grant in (("c1", BOB, None), ("c2", ALICE.principal, "tool")):
        parked = await guard.call(refund(id=id, invoice=id), ALICE)
        await guard.approvals.approve(parked.approval_id, by=by, grant=grant)
        await guard.call(refund(id=id, invoice=id), ALICE)
    await guard.call(refund(id="c3"), ALICE)

    calls = await guard.audit.calls()
    assert [call.self_approved for call in calls] == [False, True, True]
    assert people_of(calls[1]) == "approved by alice; self-approved"
    report = (await guard.audit.report(by=AUDITOR)).html
    assert "the requester reviewed 1, the requester alone agreed to 2" in report
    assert len(list(table(report, 'id="self"'))) == 2


async def test_a_result_that_comes_long_after_a_failure_is_the_outcome(local_log, monkeypatch):
    monkeypatch.setattr("signoff_audit.calls._FIRST_BATCH", 2)
    steps = (("policy-decision", None), ("tool-call", "error"), ("settlement", "ok"))
    await local_log.append(*(Entry(k, outcome=o, detail={"callKey": "k"}) for k, o in steps))

    assert [call.outcome for call in await local_log.trail.calls()] == ["ok"]


async def test_an_amended_calls_id_names_its_last_version_and_erases_all(local_shop):
    guard = local_shop.open()
    parked = await guard.call(refund(invoice="Ada Byron"), ALICE)
    new = await guard.approvals.amend(parked.approval_id, args=refund(9).args, by=BOB)
    await guard.approvals.deny(new.id, by=CAROL)

    assert (await guard.audit.story("c1")).call.call_key == new.id
    assert (await guard.audit.erase(by=ADMIN, call="c1", compact=False)).calls == 2
    assert await guard.audit.calls(matching="Ada Byron") == []
