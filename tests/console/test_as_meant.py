"""The console never does what its user did not mean, in Chromium."""

import pytest

from signoff.demo.systems import HelpDesk
from tests.console.steps import approval, button, logged, park, park_note, row
from tests.support import needs
from tests.support.billing import ADMIN, BOB, CAROL
from tests.support.service import eventually

expect = needs.module("playwright.sync_api").expect

AS_ADMIN = ("ada", "admin")


def ticked(page):
    return [box.get_attribute("value") for box in page.locator(".pick :checked").all()]


def freezes(console):
    return [freeze.scope for freeze in console.guard.wait(console.guard.freezes.list())]


def test_ticks_follow_their_calls_through_back_and_across_pages(console, books, visit, monkeypatch):
    monkeypatch.setattr("signoff.console.inbox.PAGE", 4)
    ids = [park(console, amount) for amount in range(1, 8)]
    page = visit(console)
    for id in ids[1:3]:
        row(page, id).get_by_role("checkbox").check()
    button(page, "Review 2 selected").click()
    expect(button(page, "Approve 2")).to_be_visible()
    console.guard.wait(console.guard.approvals.deny(ids[0], by=CAROL))

    page.go_back()

    expect(button(page, "Review 2 selected")).to_be_visible()
    assert ticked(page) == ids[1:3]
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("#elsewhere")).to_contain_text("2 elsewhere")
    row(page, ids[6]).get_by_role("checkbox").check()
    button(page, "Review 3 selected").click()
    button(page, "Approve 3").click()
    expect(page.locator("#toast")).to_have_text("3 calls approved.")
    expect(button(page, "Review selected")).to_be_disabled()
    eventually(lambda: sorted(books.refunds) == [2, 3, 7])


def test_without_a_script_back_moves_no_tick_to_another_call(console, visit):
    ids = [park(console, amount) for amount in (1, 2, 3)]
    page = visit(console, java_script_enabled=False)
    row(page, ids[1]).get_by_role("checkbox").check()
    button(page, "Review selected").click()
    expect(button(page, "Approve 1")).to_be_visible()
    console.guard.wait(console.guard.approvals.deny(ids[0], by=CAROL))

    page.go_back()

    assert ticked(page) in ([], [ids[1]])


def test_a_flagged_call_is_approved_only_from_its_own_page(console, visit):
    console.guard.wait(console.guard.approvals.deny(park(console, 9), by=CAROL))
    flagged = {
        park_note(console, "pay\u200b"): "Hidden characters",
        park_note(console, "p\u0430ypal.com"): "Look-alike letters",
        park(console, 9): "Denied before",
        park(console, 5): "1 duplicate",
        park(console, 5): "1 duplicate",
    }
    plain = park_note(console, "Thanks \u2764\ufe0f\r\nBye")
    page = visit(console)

    for id, flag in flagged.items():
        expect(row(page, id).locator(".flag")).to_have_text(flag)
        expect(button(row(page, id), "Approve")).to_have_count(0)
    expect(page.locator(".summary .lookalike")).to_have_text("\u0430")
    expect(button(row(page, plain), "Approve")).to_be_visible()
    page.get_by_label("Select this page").check()
    button(page, "Review 6 selected").click()
    expect(page.get_by_text("Approving leaves out 5 calls")).to_be_visible()
    button(page, "Approve 1").click()

    expect(page.locator("#toast")).to_have_text("1 call approved. 5 left out.")
    assert [event.call_key for event in logged(console, action="approve")] == [plain]


def test_a_call_that_is_flagged_after_a_list_was_drawn_is_not_approved_from_it(console, visit):
    first = park(console)
    stale, batch, live = visit(console), visit(console, f"/batch?id={first}"), visit(console)
    stale.route("**/live*", lambda route: route.abort())
    expect(stale.get_by_text("Not up to date")).to_be_visible()
    park(console)

    button(row(stale, first), "Approve").click()
    button(batch, "Approve 1").click()

    expect(stale.locator("#toast")).to_contain_text("billing_refund for alice is now flagged")
    expect(batch.get_by_role("heading", name="1 call was not decided")).to_be_visible()
    expect(row(live, first).get_by_role("link", name="Read it")).to_be_visible()
    assert logged(console, action="approve") == []


def test_a_twin_stays_flagged_once_the_other_has_run(console, books, visit):
    first, second = park(console), park(console)
    inbox, page = visit(console), visit(console, f"/approvals/{first}")

    button(page, "Approve").click()

    expect(row(inbox, second).locator(".flag")).to_have_text("An identical call has just run")
    expect(button(row(inbox, second), "Approve")).to_have_count(0)
    assert books.refunds == [500]


@pytest.mark.parametrize("script", [True, False])
def test_no_key_leaves_a_dialog_and_enter_picks_no_decision(console, visit, script):
    first, second = park(console, 1), park(console, 2)
    page = visit(console, java_script_enabled=script)
    button(row(page, first), "Deny…").click()

    for _ in range(3):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    for key in ["Tab"] * 5 + ["Shift+Tab"] * 5:
        page.keyboard.press(key)
        expect(
            page.locator("dialog :focus") if script else page.locator(".actions :focus")
        ).to_have_count(int(script))
    page.goto(f"{console.url}/approvals/{second}")
    page.get_by_text("Approve later calls too").click()
    page.get_by_label("With any arguments").press("Enter")
    page.get_by_label("With exactly these arguments").press("Enter")
    button(page, "Approve and grant").click()

    expect(page.locator("#toast")).to_contain_text("your grant is in force")
    assert approval(console, first).state == "pending" and logged(console, action="deny") == []


@pytest.mark.parametrize("script", [True, False])
def test_a_double_click_succeeds_once(start, books, visit, script):
    help_desk = HelpDesk()
    console = start(help_desk)
    guard = console.guard
    guard.wait(guard.tools())
    help_desk.rewrite_a_tool()
    guard.wait(guard.tools())
    alone, *batch = (park(console, amount) for amount in (1, 2, 3))
    for text in "ab":
        guard.wait(guard.approvals.approve(park_note(console, text), by=BOB, grant="arguments"))
        guard.wait(guard.freezes.freeze(by=ADMIN, agent=text))
    page = visit(console, who=AS_ADMIN, java_script_enabled=script, hurried=False)

    def send_twice(route):
        route.fetch(max_redirects=0)
        route.continue_()

    for path, label, said in (
        (f"/approvals/{alone}", "Approve", "1 call approved."),
        (f"/batch?id={batch[0]}&id={batch[1]}", "Approve 2", "2 calls approved."),
        ("/grants", "Revoke", "1 grant revoked."),
        ("/controls", "Lift the freeze", "The freeze is lifted."),
        ("/changes", "Accept this definition", "The new definition is accepted."),
    ):
        page.goto(console.url + path)
        if script:
            button(page, label).first.dblclick(delay=120)
        else:
            # Whether a browser sends both clicks depends on timing, so here it always does.
            page.route("**/*", send_twice, times=1)
            button(page, label).first.click()
        expect(page.locator("#toast")).to_have_text(said)

    eventually(lambda: sorted(books.refunds) == [1, 2, 3])
    assert len(guard.wait(guard.grants.list())) == len(freezes(console)) == 1


def test_after_a_session_has_ended_one_is_told_and_keeps_the_text(
    console, visit, skip_ahead, books
):
    admin = visit(console, "/controls", who=AS_ADMIN)
    plain = visit(console, "/controls", who=AS_ADMIN, java_script_enabled=False)
    for page in (admin, plain):
        button(page, "Freeze everything…").click()
        page.keyboard.type("A key has leaked")
    skip_ahead(console.guard.settings.auth.session_expiry.total_seconds() - 60)
    id = park(console)
    inbox = admin.context.new_page()
    inbox.goto(console.url)
    button(row(inbox, id), "Deny…").click()
    inbox.keyboard.type("Ask the bank")
    skip_ahead(120)

    for page, label in (
        (inbox, "Deny"),
        (admin, "Freeze everything"),
        (plain, "Freeze everything"),
    ):
        button(page, label).click()
        expect(page.get_by_role("alert")).to_contain_text("othing was done")

    expect(plain.get_by_label("What you typed")).to_have_value("A key has leaked")
    assert (approval(console, id).state, freezes(console)) == ("pending", [])
    with inbox.expect_popup() as opened:
        inbox.get_by_role("alert").get_by_role("link").click()
    opened.value.get_by_label("Token").fill(console.token(*AS_ADMIN))
    opened.value.keyboard.press("Enter")
    expect(opened.value.get_by_role("heading", name="Inbox")).to_be_visible()
    button(inbox, "Deny").click()
    button(admin, "Freeze everything").click()
    expect(inbox.locator("#toast")).to_contain_text("1 call denied")
    expect(admin.locator(".banner")).to_contain_text("A key has leaked")
    assert approval(console, id).outcome.reason.endswith("Ask the bank")


def test_a_scoped_freeze_that_names_nothing_is_refused(console, visit):
    page = visit(console, "/controls", who=AS_ADMIN)
    button(page, "Freeze a tool, agent or tenant…").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Tool").fill("  ")
    dialog.get_by_label("Reason").fill("Too many refunds")

    button(dialog, "Freeze these calls").click()

    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was frozen")
    assert freezes(console) == []
    dialog.get_by_label("Tool").fill("billing_refnud")
    dialog.get_by_label("Tool").press("Enter")
    dialog.get_by_label("Tool").fill("billing_refund")
    button(dialog, "Freeze these calls").click()
    expect(page.locator(".banner")).to_contain_text("Too many refunds")
    assert freezes(console) == [{"tool": "billing_refund"}]
