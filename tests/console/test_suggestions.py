"""From approvers' answers to a rule, on the Policy page and the command line."""

import html
import json
import re

from tests.console.steps import POLICY, call, words
from tests.support.billing import BOB


def refund(service, amount, **context):
    args = {"invoice": f"INV-{amount}", "amount": amount}
    return call(service, "billing_refund", args, **context)


def test_forty_approvals_become_a_rule_that_runs_only_their_like(console, books, cli):
    def policy(*words):
        return cli("policy", *words).out

    guard, bob = console.guard, console.session("bob", "approver")
    assert "None yet" in words(bob.get("/policy"))
    for amount in range(11, 51):
        guard.wait(guard.approvals.approve(refund(console, amount).approval_id, by=BOB))
    for amount in (800, 900):
        guard.wait(guard.approvals.deny(refund(console, amount).approval_id, by=BOB))

    rule = json.loads(policy("suggest", "--json"))
    assert rule["calls"] == 40 and "2 refused calls" in rule["reason"]
    shown = re.search('id="suggestions".*?</section>', bob.get("/policy").text, re.DOTALL)[0]
    assert "Would have saved 40 prompts" in shown
    lines = re.findall("<li.*?>(.*?)</li>", shown)
    assert list(map(html.unescape, lines)) == rule["cedar"].splitlines()
    assert (books.folder / "policy.cedar").read_text() == POLICY

    books.policy(POLICY + policy("suggest"))
    assert "0 findings" in policy("check")
    statuses = [refund(console, amount).status for amount in (25, 800, -25)]
    assert statuses == ["ok", "pending-approval", "pending-approval"]
    assert "None yet" in words(bob.get("/policy"))


def test_only_those_who_read_the_whole_log_see_other_tenants_rules(console):
    guard, theirs = console.guard, BOB.model_copy(update={"tenant": "acme"})
    for amount in range(1, 6):
        id = refund(console, amount, tenant="acme").approval_id
        guard.wait(guard.approvals.approve(id, by=theirs))
    assert '"acme"' in words(console.session("ann", "auditor").get("/policy"))
    assert "None yet" in words(console.session("bob", "approver").get("/policy"))
