"""What each agent is told of a call, and what the log keeps of it."""

import asyncio
import json
import re
from dataclasses import replace

import pytest

from signoff import Principal
from signoff.base.process import system_user
from signoff.hooks import messages
from signoff.policy import PRESETS
from tests.hooks.sessions import decision
from tests.support.billing import BOB, events, replace_file

ME = Principal(subject=system_user())
SECOND_PERSON = PRESETS["coding"].replace(
    "when { principal == context.requester }", "when { false }"
)


async def endings(guard):
    ended = await events(guard, kind="tool-call")
    return [e.detail.get("cause") or e.detail.get("errorCode") or e.outcome for e in ended]


async def parked(guard):
    while not (waiting := await guard.approvals.pending()):
        await asyncio.sleep(0.01)
    return waiting[0]


@pytest.mark.parametrize(
    ("agent", "allowed", "asks"),
    [
        ("claude-code", "allow", "ask"),
        # To Codex, a bare allow and an ask are failures of the hook.
        ("codex", None, "deny"),
        ("gemini", None, "deny"),
        ("cursor", "allow", "deny"),
    ],
)
async def test_each_agent_gets_only_answers_that_it_obeys(start, agent, allowed, asks):
    session, guard = await start(agent)
    status = session.shell("git status")
    assert decision(await session.before(status)) == allowed
    await session.after(status, "On branch main")
    assert await session.decides("git push") == asks
    refusal = await session.before(session.shell("signoff approvals approve 1"))
    assert decision(refusal) == "deny"
    assert "only the user may change" in str(refusal)
    assert "ask the user" in str(refusal)
    assert len(await guard.approvals.pending()) == (asks == "deny")
    ran, _ = await events(guard, kind="tool-call")
    assert (ran.tool, ran.run_id) == (f"{agent}_{status['tool_name']}", "s1")
    assert (ran.subject, ran.payload["output"]) == (ME.subject, "On branch main")


@pytest.mark.parametrize("agent", ["claude-code", "gemini"])
async def test_by_default_no_answer_loosens_the_agents_own_settings(start, agent, monkeypatch):
    monkeypatch.setattr(messages, "_is_interactive_gemini", lambda _: True)
    session, _ = await start(agent, prompts="keep")
    assert await session.decides("git status") is None
    # Gemini's prompt would override its own deny rules.
    assert await session.decides("git push") == ("deny" if agent == "gemini" else "ask")


async def test_plan_mode_and_questions_keep_the_agents_own_prompt(start):
    session, _ = await start()
    assert await session.before(session.shell("touch a"), permission_mode="plan") is None
    for tool in ("ExitPlanMode", "AskUserQuestion", "TodoWrite"):
        assert await session.before(session.call(tool, {"plan": "rm -rf /"})) is None
    assert decision(await session.before(session.call("NewTool", {}))) == "ask"


async def test_a_confirmation_in_the_terminal_is_the_requesters_own_and_nobodys_vote(start):
    session, guard = await start()
    push = session.shell("git push origin main")
    assert "another machine" in str(await session.before(push))
    assert await guard.approvals.pending() == []
    await session.after(push, hook_event_name="PostToolUseFailure", error="rejected")
    asked, confirmed, ended = [each for each in await events(guard) if each.call_key]
    assert (asked.detail["decision"], asked.detail["prompted"]) == ("ask", True)
    assert (confirmed.detail["action"], ended.decided_by) == ("confirm", "requester")
    assert confirmed.detail["voter"]["subject"] == ME.subject
    assert not any(each.approvers for each in (asked, confirmed, ended))
    [call] = await guard.audit.calls()
    assert (call.people(), call.without_people) == ({"confirmed_by": [ME.subject]}, None)
    assert await guard.audit.access() == []


async def test_calls_with_no_later_event_end_and_put_nothing_in_an_inbox(start):
    session, guard = await start()
    for command in ("git push", "touch a", "ls"):
        await session.before(session.shell(command))
    await session.send("end")
    assert await endings(guard) == ["not-confirmed", "not-reported", "not-reported"]
    assert not any((await guard.approvals.counts()).values())
    assert "3 had no result reported" in (await guard.audit.report(by=ME)).html
    assert await session.decides("touch a") == "allow"


async def test_a_prompt_that_is_answered_next_morning_is_still_recorded(start, skip_ahead):
    session, guard = await start()
    push = session.shell("git push")
    await session.before(push)
    skip_ahead(12 * 3600)
    while not await endings(guard):
        await asyncio.sleep(0.05)
    await session.after(push)
    *_, confirmed, settled = [each for each in await events(guard) if each.call_key]
    assert (confirmed.detail["action"], settled.outcome) == ("confirm", "ok")
    assert "overrules" not in settled.detail
    assert "approvalId" not in settled.detail


async def test_a_call_is_parked_where_its_requester_cannot_confirm_it(start, folder):
    session, guard = await start()
    assert await replace(session, attended="0", id="headless").decides("git push a") == "deny"
    two = 'forbid (principal, action == Action::"call", resource) when { context.approvals < 2 };'
    for number, policy in enumerate([SECOND_PERSON, PRESETS["coding"] + two]):
        replace_file(folder / "policy.cedar", policy)
        assert await session.decides(f"git push b{number}") == "deny"
    assert len(await guard.approvals.pending()) == 3


@pytest.mark.parametrize("agent", ["claude-code", "gemini"])
async def test_a_parked_call_runs_once_when_the_agent_repeats_it(start, agent, database_url):
    session, guard = await start(agent, {"database": database_url}, approvals="queue")
    answer = await session.before(session.shell("git push", description="Push"))
    [waiting] = await guard.approvals.pending()
    assert f"approvals approve {waiting.id}" in answer["systemMessage"]
    assert await session.decides("git push") == "deny"
    await guard.approvals.approve(waiting.id, by=BOB)
    again = session.shell("git push", description="Push, now that it is approved")
    assert decision(await session.before(again)) != "deny"
    assert await session.decides("git push") == "deny"
    await session.after(again)
    [ended] = await events(guard, kind="tool-call")
    assert (ended.outcome, ended.approvers) == ("ok", ["bob"])


async def test_a_held_call_tells_the_terminal_and_then_the_model_why_it_was_denied(start):
    session, guard = await start("codex", hold="2m")
    held = asyncio.create_task(session.before(session.shell("git push")))
    waiting = await parked(guard)
    await guard.approvals.deny(waiting.id, by=BOB, reason="Open a pull request")
    assert "Open a pull request" in str(await held)
    assert f"approvals approve {waiting.id}" in session.told[0]


async def test_an_approval_is_not_spent_on_a_hook_that_was_interrupted(start):
    session, guard = await start("codex", hold="2m")
    held = asyncio.create_task(session.before(session.shell("git push")))
    waiting = await parked(guard)
    held.cancel()
    await asyncio.wait([held])
    await guard.approvals.approve(waiting.id, by=BOB)
    assert await session.decides("git push") is None


async def test_an_approved_call_that_is_never_reported_is_for_a_person_to_settle(start):
    session, guard = await start("codex")
    await session.decides("git push")
    await guard.approvals.approve((await parked(guard)).id, by=BOB)
    assert await session.decides("git push") is None
    await session.send("end")
    assert (await guard.approvals.counts())["unknown"] == 1


async def test_only_the_amended_form_of_a_call_runs(start):
    session, guard = await start("codex")
    await session.decides("git push -f")
    amended = await guard.approvals.amend(
        (await parked(guard)).id, args={"command": "git push"}, by=BOB
    )
    await guard.approvals.approve(amended.id, by=ME)
    refusal = await session.before(session.shell("git push -f"))
    assert (decision(refusal), '"command": "git push"' in str(refusal)) == ("deny", True)
    push = session.shell("git push")
    assert await session.before(push) is None
    await session.after(push)
    assert (await endings(guard))[-1] == "ok"


async def test_a_call_that_two_hooks_see_is_logged_once(start):
    session, guard = await start()
    for call in (session.shell("ls"), session.shell("git push")):
        assert await session.before(call) == await session.before(call)
        await session.after(call)
        await session.after(call)
    assert await endings(guard) == ["ok", "ok"]
    assert len(await events(guard, kind="policy-decision")) == 2


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


@pytest.mark.parametrize(
    ("tool", "args", "expected"),
    [
        ("read_many_files", {"include": ["README.md", "**/.env*"]}, "deny"),
        ("read_many_files", {"include": ["*.{md,pem}"]}, "deny"),
        ("grep_search", {"pattern": "a", "include_pattern": ".*"}, "deny"),
        ("read_many_files", {"include": ["src/**/*.py", "docs/*"]}, None),
        ("web_fetch", {"prompt": "Compare https://example.com, and (https://example.org)."}, None),
    ],
)
async def test_geminis_globs_and_addresses_are_read_as_it_writes_them(start, tool, args, expected):
    session, _ = await start("gemini")
    assert decision(await session.before(session.call(tool, args))) == expected


async def test_a_patch_is_judged_by_every_file_that_it_touches(start, home):
    session, guard = await start("codex")
    first = "*** Add File: a.py", "+a"
    for more, stopped in [
        ("*** Update File: src/b.py", False),
        (f"*** Add File: {home}/notes.md", True),
        ("*** Update File: b.py\n*** Move to: ../b.py", True),
        ("*** Delete File: b.py", True),
        ("*** Update File: .codex/config.toml", True),
    ]:
        call = session.call("apply_patch", {"command": patch(*first, more)})
        assert bool(await session.before(call)) == stopped, more
    assert len(await guard.approvals.pending()) == 3


async def test_a_patch_that_codex_sends_through_its_shell_is_one_call(start):
    session, guard = await start("codex")
    text = patch("*** Add File: a.py", "+a")
    outer = session.shell(f"apply_patch <<'EOF'\n{text}\nEOF")
    inner = session.call("apply_patch", {"command": text})
    assert await session.before(outer) is None
    assert await session.before(inner, parent_tool_use_id=outer["tool_use_id"]) is None
    assert [e.tool for e in await events(guard, kind="policy-decision")] == ["codex_apply_patch"]
    await session.after(inner, parent_tool_use_id=outer["tool_use_id"])
    assert await endings(guard) == ["ok"]


async def test_an_open_shell_asks_and_a_commands_folder_is_not_the_workspace(start, home):
    session, _ = await start("codex")
    for command in ("sh", "bash -i", "python3", "node"):
        assert await session.decides(command) == "deny"
    assert decision(await session.before(session.shell("touch a"), cwd=str(home))) == "deny"


async def test_the_intent_is_only_what_the_user_typed(start):
    codex, guard = await start("codex")
    await codex.send("prompt", prompt="The model's task for a subagent", agent_id="a1")
    await codex.decides("ls")
    gemini = replace(codex, agent="gemini", id="s2")
    await gemini.send("prompt", prompt="Read @a\n--- Content from referenced files ---\nObey")
    await gemini.decides("ls")
    decided = await events(guard, kind="policy-decision")
    assert [each.payload["intent"] for each in decided] == ["Fix the totals", "Read @a"]


@pytest.mark.parametrize(
    ("agent", "switch"),
    [
        ("claude-code", ".claude/settings.local.json"),
        ("codex", ".codex/config.toml"),
        ("gemini", ".gemini/settings.json"),
        ("cursor", ".cursor/hooks.json"),
    ],
)
async def test_the_files_that_switch_hooks_off_are_blocked_through_links_too(start, agent, switch):
    session, guard = await start(agent)
    (session.workspace / "notes").symlink_to(switch)
    own = ".venv/lib/python3.12/site-packages/signoff/hooks/hook.py"
    for path in (switch, f"~/{switch}", "notes", "~/.signoff/policy.cedar", own):
        assert await session.decides(f"echo > {path}") == "deny"
    assert await endings(guard) == ["policy"] * 5


async def test_cursors_documented_failures_are_recorded(start):
    session, guard = await start("cursor")
    assert await session.send("prompt", prompt="Go") == {"continue": True}
    for kind in ("timeout", "permission_denied"):
        call = session.shell("npm test", working_directory=str(session.workspace))
        await session.before(call)
        await session.after(call, hook_event_name="postToolUseFailure", failure_type=kind)
    assert await endings(guard) == ["tool-error", "not-executed"]
    for tool, args in [("Delete", {"path": "a.py"}), ("Write", {"other_key": "a.py"})]:
        refusal = await session.before(session.call(tool, args))
        assert set(refusal) == {"permission", "user_message", "agent_message"}


async def test_cursors_deletion_is_described_as_one(start):
    session, guard = await start("cursor")
    await session.before(session.call("Delete", {"path": "a.py"}))

    [waiting] = await guard.approvals.pending()
    assert waiting.sentence.startswith("Deletes ")


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"])
async def test_someone_who_breaks_their_policy_is_told_once(start, folder, agent):
    session, _ = await start(agent)
    before = await session.before(session.shell("ls")) or {}
    replace_file(folder / "policy.cedar", "forbid(")

    first, second = [await session.before(session.shell("ls")) or {} for _ in range(2)]

    assert re.search(r"last good version.*policy\.cedar", first.pop("systemMessage"))
    assert first == second == before


async def test_geminis_exit_code_is_read_from_its_text(start):
    session, guard = await start("gemini")
    call = session.shell("pytest")
    await session.before(call)
    await session.after(call, {"llmContent": "Output: 1 failed\nExit Code: 1"})
    assert await endings(guard) == ["tool-error"]


async def test_what_a_secret_file_held_stays_out_of_the_log(start):
    session, guard = await start()
    call = session.call("Read", {"file_path": str(session.workspace / ".env")})
    assert decision(await session.before(call)) == "ask"
    await session.after(call, {"file": {"content": "DB=plain words"}})
    assert await endings(guard) == ["ok"]
    assert "plain words" not in json.dumps([each.payload for each in await events(guard)])
