"""The console as people use it, in Chromium."""

import re
import subprocess
import sys

import pytest
from fastapi import FastAPI

from signoff import Principal
from signoff.demo.systems import HelpDesk, Mail
from tests.console.steps import approval, button, call, logged, park, park_note, row
from tests.support import needs
from tests.support.billing import ADMIN, CAROL
from tests.support.databases import free_port
from tests.support.oidc import oidc_provider
from tests.support.service import Served, eventually

expect = needs.module("playwright.sync_api").expect


def test_a_call_appears_is_approved_runs_and_is_found_in_the_audit_page(console, books, visit):
    page = visit(console, who=("bob", "approver", "auditor"))
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    loads = []
    page.once("load", loads.append)

    sent = {"id": "c1", "tool": "billing_refund", "args": {"invoice": "INV-7", "amount": 240}}
    id = console.api("alice", "caller").post("/v1/calls", json=sent).json()["approvalId"]
    expect(row(page, id)).to_contain_text('"INV-7"')
    expect(page).to_have_title("(1) Inbox · signoff")
    assert books.refunds == []
    button(row(page, id), "Approve").click()

    expect(row(page, id)).to_contain_text("You approved it")
    assert eventually(lambda: books.refunds) == [240]
    assert loads == []
    eventually(lambda: logged(console, kind="tool-call"))
    page.get_by_role("link", name="Audit").click()
    expect(page.locator(".chart figcaption")).to_contain_text("Ran 1")
    page.get_by_label("User").fill("alice")
    page.get_by_label("Outcome").select_option("ok")
    button(page, "Filter").click()
    expect(page).to_have_url(re.compile("principal=alice.*outcome=ok"))
    page.locator("#calls").get_by_role("link", name="billing_refund").click()
    expect(page.locator(".timeline h3")).to_contain_text(
        ["Needs 1 approval", "Approved by bob", "Allowed", "Ran"]
    )
    expect(page.locator(".timeline")).to_contain_text("console, signed in by token")


def test_a_large_refund_runs_only_after_two_people_approve(console, books, visit):
    id = park(console, 5000)
    bob = visit(console, f"/approvals/{id}")
    carol = visit(console, f"/approvals/{id}", who=("carol", "approver"))
    carol.get_by_label("Reason or comment").fill("Checked the contract")

    button(bob, "Approve").click()
    expect(bob.get_by_text("It waits for another person")).to_be_visible()
    expect(button(bob, "Approve")).to_have_count(0)
    expect(carol.locator(".standing")).to_contain_text("1 of 2")
    assert books.refunds == []
    button(carol, "Approve").click()

    expect(bob.locator(".standing")).to_have_text("Ran")
    expect(button(bob, "Deny")).to_be_disabled()
    assert books.refunds == [5000]
    assert approval(console, id).votes[1].comment == "Checked the contract"


def test_a_link_to_a_call_survives_sign_in_through_an_oidc_provider(books, start, visit):
    port = free_port()
    url = f"http://localhost:{port}"  # Another site than the provider's, as cookies see it.
    with oidc_provider([url], {"bob": {"roles": ["approver"]}}) as oidc:
        books.settings(auth={"url": url, "oidc": oidc | {"name": "Example ID"}})
        console = start(port=port)
        console.url, link = url, f"/approvals/{park(console)}?from=notice"
        page = visit(console, link, who=None)

        page.get_by_role("link", name="Continue with Example ID").click()
        page.locator("[name=login]").fill("bob")
        page.locator("[name=password]").fill("any")
        button(page, "Sign-in").click()
        button(page, "Continue").click()
        expect(page).to_have_url(url + link)
        assert page.evaluate("document.cookie") == ""
        button(page, "Approve").click()

    assert eventually(lambda: books.refunds) == [500]
    assert logged(console, action="approve")[0].detail["voter"]["signIn"] == "oidc"


def test_updates_move_no_row_and_keep_a_typed_reason_and_a_selection(console, visit):
    guard = console.guard
    first, second, third = (park(console, amount) for amount in (1, 2, 3))
    page = visit(console)
    row(page, second).get_by_role("checkbox").check()
    button(row(page, third), "Deny…").click()
    page.keyboard.type("Ask the bank")
    behind = button(row(page, second), "Approve").bounding_box()
    page.mouse.click(behind["x"] + 5, behind["y"] + 5)
    row(page, third).get_by_label("Reason").focus()
    places = [row(page, id).bounding_box() for id in (first, second, third)]

    guard.wait(guard.approvals.deny(first, by=CAROL))
    guard.wait(guard.freezes.freeze(by=ADMIN, agent="another"))
    fourth = park(console, 4)

    expect(row(page, fourth)).to_be_visible()
    expect(row(page, first)).to_contain_text("Denied by carol")
    expect(button(row(page, first), "Approve")).to_be_hidden()
    assert [row(page, id).bounding_box() for id in (first, second, third)] == places
    expect(row(page, second).get_by_role("checkbox")).to_be_checked()
    page.keyboard.type(" first")
    button(row(page, third), "Deny").click()
    expect(row(page, third)).to_contain_text("You denied it")
    assert approval(console, third).outcome.reason.endswith("Ask the bank first")

    assert approval(console, second).state == "pending"
    button(page, "Show it").click()
    expect(page.get_by_text('agent "another"')).to_be_visible()
    button(page, "Clear decided").click()
    expect(page.locator(".call")).to_have_count(2)


def test_a_double_click_approves_one_call_and_a_late_click_says_why_not(console, books, visit):
    first, second = park(console, 1), park(console, 2)
    page = visit(console, hurried=False)
    page.route("**/live*", lambda route: route.abort())
    expect(page.get_by_text("Not up to date")).to_be_visible()

    button(row(page, first), "Approve").dblclick(delay=150)
    assert eventually(lambda: books.refunds) == [1]
    assert approval(console, second).state == "pending"

    console.guard.wait(console.guard.approvals.deny(second, by=CAROL))
    button(row(page, second), "Approve").click()
    expect(page.locator("#toast")).to_contain_text("carol has already denied")


def test_a_batch_picked_by_keyboard_leaves_out_what_was_cut_and_says_so(console, books, visit):
    short, long, unpicked = park(console, 1), park_note(console, "x" * 5000), park(console, 3)
    page = visit(console)
    expect(row(page, long)).to_contain_text("Not all of this call is shown")
    expect(button(row(page, long), "Approve")).to_have_count(0)

    page.keyboard.type("jxjx")
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    button(page, "Review 2 selected").press("Enter")
    expect(page.get_by_text("too long to show here in full")).to_be_visible()
    button(page, "Approve 1").press("Enter")

    assert eventually(lambda: books.refunds) == [1]
    assert [approval(console, id).state for id in (long, unpicked)] == ["pending", "pending"]
    assert logged(console, call_key=short, action="approve")[0].detail["voter"]["batch"]


def test_without_a_script_one_can_sign_in_deny_approve_and_sign_out(console, books, visit):
    first, second = park(console, 1), park(console, 2)
    page = visit(console, who=None, java_script_enabled=False)
    page.get_by_label("Token").fill(console.token("bob", "approver"))
    page.keyboard.press("Enter")

    button(row(page, first), "Deny…").click()
    page.keyboard.type("Too early")
    button(row(page, first), "Deny").click()
    expect(page.locator(".standing")).to_have_text("Denied")
    page.get_by_role("link", name="Back to the inbox").click()
    row(page, second).get_by_role("checkbox").check()
    button(page, "Review selected").click()
    button(page, "Approve 1").click()
    button(page, "Sign out").click()

    assert eventually(lambda: books.refunds) == [2]
    page.goto(console.url)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_it_works_under_a_hosts_prefix_and_sign_in(start, books, visit):
    bob = Principal(subject="bob", roles=["admin"])
    console = start(host=FastAPI(), prefix="/ops/guard", authenticate=lambda request: bob)
    page = visit(console, who=None)
    id = park(console)

    button(row(page, id), "Approve").click()

    assert eventually(lambda: books.refunds) == [500]
    expect(button(page, "Sign out")).to_have_count(0)
    for path in ("/", f"/approvals/{id}", "/audit", f"/audit/{id}", "/tools", "/controls"):
        text = console.http().get(path).text
        addresses = re.findall(r' (?:href|src|action|data-poll|data-source)="([^#"]+)', text)
        assert {each[:11] for each in addresses} == {"/ops/guard/"}, path


def test_no_page_runs_or_hides_hostile_text_or_overflows_a_phone(start, visit):
    hostile = '"><img src=x id=planted>\u202e\u200b' + "W" * 120
    help_desk = HelpDesk()
    console = start(help_desk, Mail())
    guard = console.guard
    guard.wait(guard.tools())
    help_desk.search_description, help_desk.revision = hostile, 1
    context = {"subject": hostile, "agent": hostile, "intent": hostile, "targets": [hostile]}
    email = {"to": hostile, "subject": "", "body": hostile, hostile: {hostile: [hostile]}}
    id = call(console, "mail_send_email", email, **context).approval_id
    granted = call(console, "billing_refund", {"invoice": "A", "amount": 5000}, **context)
    voter = Principal(subject="v" + hostile, display=hostile, roles=["approver"])
    guard.wait(
        guard.approvals.approve(granted.approval_id, by=voter, comment=hostile, grant="tool")
    )
    guard.wait(guard.freezes.freeze(by=ADMIN, agent=hostile, reason=hostile))
    guard.wait(guard.tools())
    page = visit(console, who=("a" + hostile, "admin"), viewport={"width": 360, "height": 700})

    for path in (
        *("/", "/?view=history", "/changes", f"/batch?id={id}", "/audit", "/grants", "/controls"),
        *(f"/{part}/{key}" for part in ("approvals", "audit") for key in (id, granted.approval_id)),
        "/tools/helpdesk_search_tickets",
    ):
        page.goto(console.url + path)
        text = page.locator("main").inner_text()
        assert "<img src=x id=planted><U+202E><U+200B>" in text, path
        assert not {"\u202e", "\u200b"} & set(page.content()), path
        assert page.locator("#planted").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path


def test_the_largest_argument_is_cut_in_the_inbox_and_whole_on_its_page(console, visit):
    text = "start " + "0123456789" * 419_000 + " end"
    id = park_note(console, text, intent="Approve this." + "\n" * 500)
    page = visit(console)
    assert len(page.content()) < 20_000

    row(page, id).get_by_role("link", name="Read all").click()

    expect(page.locator("#arguments dd").first).to_be_in_viewport()
    assert page.locator("#arguments dd").all_text_contents() == [text, "inbox"]


@pytest.mark.skipif(sys.platform == "win32", reason="stops the demo with a signal")
def test_the_web_demo_signs_its_visitor_in_and_runs_what_they_approve(
    visit, tmp_path, monkeypatch, warm_signoff
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*warm_signoff, "demo", "--web", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = re.search(r"http://\S+", demo.stdout.readline())[0]
            page = visit(Served(link, guard=None), "", who=None)
            button(page, "Continue").click()
            page.locator(".call", has_text="1 of 2").get_by_role("link").click()
            button(page, "Approve").click()
            expect(page.locator(".standing")).to_have_text("Ran")
        finally:
            demo.terminate()
            demo.communicate()

    assert demo.returncode == 0
    assert list(tmp_path.iterdir()) == []
