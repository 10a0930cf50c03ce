"""One decision and one set of permissions, whether a person uses Python, HTTP or a terminal."""

import json
import re
from dataclasses import dataclass

import pytest

from signoff import Conflict, Principal, ToolCall
from signoff.policy import DEFAULT_POLICY
from tests.console.steps import AS_BROWSER, call, park, words
from tests.support.billing import ALICE, BOB, CAROL, Shop, needing
from tests.support.service import post_form, serve

LIMIT = {"sum": "amount", "max": 3000, "window": "1d", "tools": ["billing_refund"]}
NAMED = "the limit of 3000 in total amount"
SECRET = "correct-horse-battery"


@pytest.fixture
def books(tmp_path, monkeypatch):
    monkeypatch.setenv("BANK_KEY", SECRET)
    shop = Shop(tmp_path / ".vendo", None)
    shop.policy(DEFAULT_POLICY + needing(2, above=1000))
    shop.settings(limits=[LIMIT], secrets=["${BANK_KEY}"])
    yield shop
    for guard in shop.guards:
        guard.close()


@pytest.fixture
def service(books):
    with serve(books.open()) as served:
        yield served


@dataclass
class Way:
    """Carol's view of a call as text, and her vote on one call or on a batch."""

    show: object
    approve: object
    approve_many: object


def in_python(service, cli):
    queue, wait = service.guard.approvals, service.guard.wait

    def show(id):
        seen = wait(queue.get(id, by=CAROL))
        granted = [f"{vote.voter.subject} grant" for vote in seen.votes if vote.grant_id]
        return f"{len(seen.votes)} of {seen.approvals_needed} {granted} {seen.reason}"

    return Way(
        show,
        lambda id: wait(queue.approve(id, by=CAROL)),
        lambda ids: wait(queue.approve_many(ids, by=CAROL)),
    )


def by_api(service, cli):
    http = service.api("carol", "approver")

    def show(id):
        seen = http.get(f"/v1/approvals/{id}").json()
        granted = [f"{v['voter']['subject']} grant" for v in seen["votes"] if v["grantId"]]
        return f"{len(seen['votes'])} of {seen['approvalsNeeded']} {granted} {seen['reason']}"

    return Way(
        show,
        lambda id: http.post(f"/v1/approvals/{id}/approve").raise_for_status(),
        lambda ids: http.post("/v1/approvals/batch", json={"action": "approve", "ids": ids}),
    )


def in_the_console(service, cli):
    http = service.session("carol", "approver")

    def approve(id):
        (seen,) = re.findall(r'name="seen" value="([^"]*)"', http.get(f"/approvals/{id}").text)
        assert post_form(http, f"/approvals/{id}/approve", seen=seen).status_code == 303

    return Way(
        lambda id: words(http.get(f"/approvals/{id}")),
        approve,
        lambda ids: post_form(http, "/batch/approve", approve=ids),
    )


def in_a_terminal(service, cli, *options):
    def approve_many(ids):
        cli(*options, "approvals", "approve", *ids, exits=1)

    return Way(
        lambda id: " ".join(cli(*options, "approvals", "show", id).out.split()),
        lambda id: cli(*options, "approvals", "approve", id),
        approve_many,
    )


def in_a_remote_terminal(service, cli):
    return in_a_terminal(service, cli, "--url", service.url)


@pytest.fixture(params=[in_python, by_api, in_the_console, in_a_terminal, in_a_remote_terminal])
def carol(request, service, cli, monkeypatch):
    monkeypatch.setenv("SIGNOFF_TOKEN", service.token("carol", "approver"))
    return request.param(service, cli)


def resume(service, id):
    return service.guard.wait(service.guard.resume(id))


def test_a_grant_shows_in_the_tally_before_the_vote_that_completes_it(books, service, carol):
    guard = service.guard
    guard.wait(guard.approvals.approve(park(service, 1500), by=BOB, grant="tool"))
    second = park(service, 1200)

    assert re.search("1 of 2.*bob.{0,3} grant", carol.show(second))
    carol.approve(second)

    assert (resume(service, second).status, books.refunds) == ("ok", [1200])


def test_calls_approved_past_a_limit_ask_again_and_no_batch_answers(books, service, carol):
    guard = service.guard
    ids = [park(service, 900, run_id="r") for _ in range(5)]
    guard.wait(guard.approvals.approve_many(ids, by=CAROL))
    outcomes = {id: resume(service, id) for id in ids}
    held = [id for id, outcome in outcomes.items() if outcome.status == "pending-approval"]

    assert (books.refunds, len(held)) == ([900] * 3, 2)
    for id in held:
        assert NAMED in outcomes[id].reason
        assert re.search("0 of 1", carol.show(id))
        assert NAMED in carol.show(id)

    carol.approve_many(held)
    assert [resume(service, id).status for id in held] == ["pending-approval"] * 2

    carol.approve(held[0])
    assert [resume(service, id).status for id in held] == ["ok", "pending-approval"]
    assert books.refunds == [900] * 4


def test_a_vote_from_a_page_that_did_not_name_the_limit_does_not_answer_it(books, service):
    guard, http = service.guard, service.session("carol", "approver")
    *others, last = (park(service, 900) for _ in range(4))
    (seen,) = re.findall(r'name="seen" value="([^"]*)"', http.get(f"/approvals/{last}").text)
    for id in others:
        guard.wait(guard.approvals.approve(id, by=BOB))
        resume(service, id)
    assert NAMED in resume(service, last).reason

    http.headers.update(AS_BROWSER)
    reply = post_form(http, f"/approvals/{last}/approve", seen=seen)

    assert (reply.status_code, NAMED in words(reply)) == (409, True)
    assert (resume(service, last).status, books.refunds) == ("pending-approval", [900] * 3)


def test_the_terminal_names_a_limit_in_the_list_and_before_it_counts_a_vote(books, service, cli):
    *others, last = (park(service, 900) for _ in range(4))
    for id in others:
        cli("approvals", "approve", id)
        resume(service, id)

    assert NAMED in cli("approvals", "list").err
    assert NAMED in cli("approvals", "approve", last, exits=1).out
    assert NAMED in cli("approvals", "approve", last).out
    assert (resume(service, last).status, books.refunds) == ("ok", [900] * 4)


def test_explain_counts_a_grant_everywhere(service, cli):
    guard, args = service.guard, {"invoice": "A", "amount": 500}
    parked = call(service, "billing_refund", args).approval_id
    guard.wait(guard.approvals.approve(parked, by=BOB, grant="tool"))

    here = guard.wait(guard.explain(ToolCall(tool="billing_refund", args=args), ALICE))
    question = {"tool": "billing_refund", "args": json.dumps(args), "subject": "alice"}
    page = post_form(service.session("root", "admin"), "/policy", **question)
    words_typed = "billing_refund", "--args", question["args"], "--as", "alice", "--json"
    (printed,) = cli("policy", "explain", *words_typed).objects

    assert (here.verdict.decision, [v.voter.subject for v in here.grants]) == ("run", ["bob"])
    assert "It would run. A grant from bob covers this call." in words(page)
    assert (printed["decision"], printed["grantedBy"]) == ("run", ["bob"])


@pytest.mark.parametrize("roles", [("caller", "auditor"), ("caller", "admin")])
def test_an_agents_token_holds_no_persons_powers(service, roles):
    theirs = park(service)
    bot = service.api("bot", *roles)

    for path in "/v1/audit/events", "/v1/audit/checkpoint", "/v1/grants", "/metrics":
        assert bot.get(path).status_code == 403, path
    assert bot.get("/v1/approvals").json()["items"] == []
    assert bot.post(f"/v1/approvals/{theirs}/cancel").status_code == 404
    assert bot.post("/v1/freezes", json={}).status_code == 403
    assert bot.get("/v1/me").json()["may"] == ["caller"]


def test_no_way_in_stores_a_configured_secret_from_a_reason_or_a_target(books, service, cli):
    guard, http = service.guard, service.api("root", "admin")
    said = f"It leaked as {SECRET} today"
    call(service, "billing_get_invoice", {"invoice": "A"}, subject="dan", targets=[said])
    cli("audit", "erase", "--subject", "dan", "--reason", said)
    call(service, "billing_get_invoice", {"invoice": "A"}, subject="eve", targets=[said])
    http.post("/v1/audit/erase", json={"target": said, "reason": said}).raise_for_status()
    park(service, targets=[said])
    cli("audit", "hold", "--reason", said)
    http.post("/v1/audit/holds", json={"reason": said}).raise_for_status()
    cli("freeze", "--agent", "one", "--reason", said)
    http.post("/v1/freezes", json={"agent": "two", "reason": said}).raise_for_status()
    with pytest.raises(Conflict):
        guard.wait(guard.audit.acknowledge(by=Principal(subject="root"), reason=said))
    (books.folder / "data" / "checkpoint").write_text("damaged")
    cli("audit", "acknowledge", "--reason", said)

    logged = guard.wait(guard.audit.events(limit=1000, payloads=True))
    comments = [e.payload["comment"] for e in logged if "comment" in (e.payload or {})]
    assert comments == ["It leaked as [redacted] today"] * 7
    for file in (books.folder / "data").glob("signoff.db*"):
        assert SECRET.encode() not in file.read_bytes()
