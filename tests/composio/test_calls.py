"""Composio's tools, called through a guard."""

import asyncio
import json

import pytest

from signoff import Guard, Principal, RunContext, ToolCall
from signoff_audit.queries import Query
from signoff_connectors import composio_connector
from signoff_connectors.composio.uploads import local_files
from signoff_connectors.errors import SignoffError
from tests.composio.standin import KEY, VERSION, error, rate_limit, tool
from tests.support.references import BROKEN, SOUND, holding
from tests.support.standin import DROP, HANG, Reply

ALICE = RunContext(principal=Principal(subject="alice"))
APPROVER = Principal(subject="bob", roles=["approver"])
SEND = ToolCall(id="send", tool="gmail_GMAIL_SEND_EMAIL", args={"text": "hi"})
FETCH = ToolCall(tool="gmail_GMAIL_FETCH_EMAILS")


@pytest.fixture
async def guard(tmp_path, connector):
    async with Guard(tmp_path, connectors=[connector]) as guard:
        yield guard


async def approve(guard, call=SEND):
    parked = await guard.call(call, ALICE)
    assert parked.status == "pending-approval"
    await guard.approvals.approve(parked.approval_id, by=APPROVER)


async def endings(guard):
    return await guard.audit.events(Query(kind="tool-call"), payloads=True)


async def test_tools_of_every_page_are_graded_by_the_stricter_of_tags_and_slug(guard, composio):
    composio.interrupt("/tools", rate_limit(0))
    assert {each.name: each.risk for each in await guard.tools(ALICE)} == {
        "gmail_GMAIL_FETCH_EMAILS": "read",
        "gmail_GMAIL_SEND_EMAIL": "write",
        "gmail_GMAIL_GET_THREAD": "write",
        "gmail_GMAIL_TIDY": "destructive",
        "gmail_GMAIL_DELETE_MESSAGE": "destructive",
        "gmail_GMAIL_FROBNICATE": "ungraded",
        "slack_SLACK_SEND_MESSAGE": "write",
        "hackernews_HACKERNEWS_GET_USER": "read",
    }


async def test_without_apps_all_but_the_meta_tools_are_offered(tmp_path, composio):
    everything = composio_connector(KEY, base_url=composio.url)
    async with Guard(tmp_path, connectors=[everything]) as guard:
        meta = await guard.call(ToolCall(tool="composio_COMPOSIO_MULTI_EXECUTE_TOOL"), ALICE)
        assert len(await guard.tools(ALICE)) == len(composio.tools) - 1
    assert meta.status == "error"
    assert not composio.seen("POST")


async def test_a_missing_account_gives_a_link_before_anyone_is_asked(guard, composio):
    outcome = await guard.call(SEND, ALICE)
    assert outcome.status == "connect-required"
    assert (outcome.connect.connector, outcome.connect.toolkit) == ("composio", "gmail")
    assert await guard.approvals.pending() == []
    assert (await guard.call(SEND, ALICE)).connect.url == outcome.connect.url
    assert len(composio.accounts) == 1

    composio.follow(outcome.connect.url)
    await approve(guard)
    assert (await guard.call(SEND, ALICE)).status == "ok"
    assert composio.effects == [("GMAIL_SEND_EMAIL", "ca_1", VERSION, {"text": "hi"})]
    assert "lk_" not in str(await endings(guard))


async def test_a_link_that_failed_is_not_offered_again(guard, composio):
    first = await guard.call(SEND, ALICE)
    composio.accounts["ca_1"]["status"] = "FAILED"
    assert (await guard.call(SEND, ALICE)).connect.url not in (None, first.connect.url)


async def test_a_toolkit_without_an_auth_config_says_who_must_act(guard):
    outcome = await guard.call(ToolCall(tool="slack_SLACK_SEND_MESSAGE"), ALICE)
    assert (outcome.status, outcome.connect.url) == ("connect-required", None)
    assert "an operator must enable an auth config" in outcome.connect.message


async def test_fifty_people_at_once_each_use_their_own_account(guard, composio):
    people = [Principal(subject=f"user,{n // 2}", tenant="ab"[n % 2]) for n in range(50)]
    users = [f"{person.tenant}/{person.subject.replace(',', '%2C')}" for person in people]
    accounts = [composio.add_account(user) for user in users]
    await guard.tools(ALICE)

    calls = (guard.call(FETCH, RunContext(principal=person)) for person in people)
    assert [outcome.output["account"] for outcome in await asyncio.gather(*calls)] == accounts

    keys = ("connector", "toolkit", "credential", "entityId", "accountId")
    assert {tuple(event.detail[key] for key in keys) for event in await endings(guard)} == {
        ("composio", "gmail", "per-principal", *pair) for pair in zip(users, accounts, strict=True)
    }


async def test_a_tool_that_needs_no_account_runs_on_the_shared_key(guard):
    assert (await guard.call(ToolCall(tool="hackernews_HACKERNEWS_GET_USER"), ALICE)).status == "ok"
    assert (await endings(guard))[0].detail["credential"] == "shared"


async def test_the_approved_account_and_version_run_after_a_restart(tmp_path, composio):
    def guard():
        connector = composio_connector(KEY, ["gmail"], base_url=composio.url)
        return Guard(tmp_path, connectors=[connector])

    approved = composio.add_account("alice")
    async with guard() as before:
        await approve(before)
    composio.add_account("alice")
    composio.tools[1] = tool("GMAIL_SEND_EMAIL", "gmail", ["createHint"], version="20261201_00")
    async with guard() as after:
        assert (await after.call(SEND, ALICE)).status == "ok"
    assert composio.effects == [("GMAIL_SEND_EMAIL", approved, VERSION, {"text": "hi"})]


async def test_an_approval_is_not_spent_on_an_account_that_replaced_the_approved_one(
    tmp_path, connector, composio
):
    approved = composio.add_account("alice")
    once = {"count": "calls", "max": 1, "window": "1d", "exceeded": "block"}
    (tmp_path / "guard.json").write_text(json.dumps({"limits": [once]}))
    async with Guard(tmp_path, connectors=[connector]) as guard:
        await approve(guard)
        del composio.accounts[approved]
        composio.add_account("alice")
        assert (await guard.call(SEND, ALICE)).error.code == "account-changed"
        assert not composio.effects
        again = await guard.call(SEND.model_copy(update={"id": "again"}), ALICE)
        assert again.status == "pending-approval"


async def test_an_account_that_went_away_after_approval_gives_a_link(guard, composio):
    account = composio.add_account("alice")
    await approve(guard)
    composio.accounts[account]["status"] = "EXPIRED"
    outcome = await guard.call(SEND, ALICE)
    assert outcome.status == "connect-required"

    composio.follow(outcome.connect.url)
    assert (await guard.call(SEND, ALICE)).status == "pending-approval"
    assert not composio.effects


async def test_a_dead_token_gives_a_link_to_an_account_that_then_works(guard, composio):
    composio.add_account("alice")
    dead = {"successful": False, "error": "Invalid Credentials", "data": {"status_code": 401}}
    composio.interrupt("/execute", Reply(body=dead))
    composio.follow((await guard.call(FETCH, ALICE)).connect.url)
    assert (await guard.call(FETCH, ALICE)).output == {"account": "ca_2"}


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (error(404, "Tool_ToolNotFound", 2401, "Tool not found"), "tool-not-found", "Nothing ran"),
        (rate_limit(7), "rate-limited", "try again in 7 s"),
        (Reply(body={"successful": False, "error": "No such label"}), "tool-error", "such label"),
    ],
)
async def test_a_refused_execute_is_a_plain_error_and_is_not_resent(
    guard, composio, reply, code, words
):
    composio.add_account("alice")
    composio.interrupt("/execute", reply)
    outcome = await guard.call(FETCH, ALICE)
    assert outcome.error.code == code
    assert words in outcome.error.message
    assert len(composio.seen("POST", "/execute")) == 1


@pytest.mark.parametrize(
    "reply",
    [
        HANG,
        DROP,
        Reply(502, b"<html>"),
        Reply(body={"data": {}}),
        Reply(body={"successful": False, "error": "Timed out", "data": {"status_code": 504}}),
    ],
    ids=["timeout", "dropped", "502", "malformed", "app-timeout"],
)
async def test_an_effect_whose_answer_is_lost_is_unknown_and_happens_once(
    tmp_path, composio, reply
):
    account = composio.add_account("alice")
    impatient = composio_connector(KEY, ["gmail"], base_url=composio.url, timeout=1.5)
    composio.interrupt("/execute", reply, after_effect=True)
    async with Guard(tmp_path, connectors=[impatient]) as guard:
        await approve(guard)
        assert (await guard.call(SEND, ALICE)).is_unknown
        assert (await guard.call(SEND, ALICE)).is_unknown
        assert (await endings(guard))[0].detail["accountId"] == account
    assert len(composio.effects) == 1


async def test_guard_json_configures_composio_and_keeps_its_key_out_of_the_log(
    tmp_path, composio, monkeypatch
):
    settings = {"composio": {"apps": ["gmail"], "baseUrl": composio.url}}
    (tmp_path / "guard.json").write_text(json.dumps(settings))
    composio.add_account("alice")
    monkeypatch.delenv("COMPOSIO_API_KEY", raising=False)
    async with Guard(tmp_path) as guard:
        assert "COMPOSIO_API_KEY" in (await guard.call(FETCH, ALICE)).error.message

    monkeypatch.setenv("COMPOSIO_API_KEY", KEY)
    async with Guard(tmp_path) as guard:
        call = ToolCall(tool=FETCH.tool, args={"text": f"find {KEY}"})
        assert (await guard.call(call, ALICE)).status == "ok"
        assert KEY not in str(await guard.audit.events(Query(), payloads=True))


async def test_a_cursor_goes_back_as_it_came_and_none_is_made_up(composio):
    first, second = composio.tools[:2]
    pages = [([first], "a+b/="), ([], "c"), ([second], None)]
    replies = [{"items": items, "next_cursor": cursor, "total_items": 9} for items, cursor in pages]
    composio.interrupt("/tools", *(Reply(body=each) for each in replies))
    assert len(await composio_connector(KEY, ["gmail"], base_url=composio.url).descriptors()) == 2
    assert [each.query.get("cursor") for each in composio.requests] == [None, "a+b/=", "c"]


async def test_a_local_path_in_place_of_an_upload_is_refused_clearly(guard, composio):
    file = {"type": "object", "file_uploadable": True}
    composio.tools[1]["input_parameters"] = {
        "type": "object",
        "$defs": {"File": file},
        "properties": {
            "file": file,
            "more": {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/File"}]}},
            "path": {"type": "string", "file_uploadable": True},
            "body": {"anyOf": [file, {"type": "string"}]},
        },
    }
    composio.add_account("alice", "gmail")
    uploaded = {"name": "a.pdf", "mimetype": "application/pdf", "s3key": "47/gmail/a.pdf"}
    refused = {
        "file": "report.pdf",
        "more.1": [uploaded, uploaded | {"s3key": "C:\\Users\\a.pdf"}],
        "path": "~/a.pdf",
    }
    for place, value in refused.items():
        call = ToolCall(tool=SEND.tool, args={place.partition(".")[0]: value})
        assert (
            f'"{place}" takes a file that is already' in (await guard.call(call, ALICE)).to_text()
        )
    await approve(guard, ToolCall(tool=SEND.tool, args={"file": uploaded, "body": "/ is a slash"}))


@pytest.mark.parametrize("reference", SOUND + BROKEN)
def test_an_upload_is_found_behind_a_reference(reference):
    schema = holding({"file_uploadable": True}) | {"properties": {"file": {"$ref": reference}}}
    found = list(local_files({"file": "~/a.pdf"}, schema, schema))
    assert found == (["file"] if reference in SOUND else [])


async def test_explaining_makes_no_account_and_names_none(guard, composio):
    with pytest.raises(SignoffError, match="no working gmail account"):
        await guard.explain(SEND, ALICE)
    assert composio.seen("POST") == []

    composio.add_account("alice")
    assert (await guard.explain(SEND, ALICE)).preview.endswith("the requester's gmail account.")
