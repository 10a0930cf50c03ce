"""`signoff preview`, and the coding preset on calls in Claude Code's manner."""

import json
from pathlib import Path

import pytest

WORKSPACE = "/Users/dev/shop"
CASES = Path(__file__).parent / "cases" / "claude-code.txt"


def turn(id, tool, args, session="s", cwd=WORKSPACE, **more):
    content = [{"type": "tool_use", "id": id, "name": tool, "input": args}]
    line = {"type": "assistant", "sessionId": session, "cwd": cwd, "message": {"content": content}}
    return {"parentUuid": None, **line, **more}


def bash(id, command, **more):
    return turn(id, "Bash", {"command": command}, **more)


def save(file, lines):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return file


@pytest.fixture
def decisions(cli, home):
    def preview(agent, *paths):
        calls = cli("preview", agent, *paths, "--json").objects
        return {call["id"]: call["decision"] for call in calls}

    return preview


def test_the_coding_preset_asks_only_when_it_matters(decisions, tmp_path):
    lines, expected = [], {}
    for line in CASES.read_text().splitlines():
        if line and not line.startswith("#"):
            label, _, text = line.partition(" ")
            tool, args = "Bash", {"command": text.replace("↵", "\n")}
            if text.startswith("@"):
                tool, _, given = text[1:].partition(" ")
                args = json.loads(given)
            lines.append(turn(text, tool, args, session=text))
            expected[text] = label.rstrip("?")
    assert decisions("claude-code", save(tmp_path / "all.jsonl", lines)) == expected


def test_code_and_addresses_ask_once_a_session_has_read_a_strangers_text(decisions, tmp_path):
    fetch = {"url": "https://example.com", "prompt": "What?"}
    lines = [
        bash("before", "pytest"),
        turn("fetch", "WebFetch", fetch),
        bash("after", "pytest"),
        turn("second fetch", "WebFetch", fetch),
        bash("own server", "curl localhost:3000"),
        bash("and another", "curl localhost:3000 https://example.com"),
        bash("edit", "touch a"),
        bash("other session", "pytest", session="t"),
    ]
    found = decisions("claude-code", save(tmp_path / "a.jsonl", lines))
    asking = [id for id, decision in found.items() if decision != "run"]
    assert asking == ["after", "second fetch", "and another"]


@pytest.mark.parametrize(("name", "decision"), [("cap", "run"), ("other", "block")])
def test_a_rule_about_a_missing_limit_blocks_as_it_would_live(decisions, tmp_path, name, decision):
    (folder := tmp_path / ".vendo").mkdir()
    limit = {"name": name, "count": "calls", "max": 5, "window": "1d"}
    (folder / "guard.json").write_text(json.dumps({"limits": [limit]}))
    rule = 'permit (principal, action, resource) unless { context.limits.contains("cap") };'
    (folder / "policy.cedar").write_text(rule)
    transcript = save(tmp_path / "a.jsonl", [bash("list", "ls")])
    assert decisions("claude-code", transcript) == {"list": decision}


def test_the_workspace_is_the_first_directory_and_subagents_share_it(decisions, home):
    folder = home / ".claude/projects/-Users-dev-shop"
    moved = bash("moved", "touch a", cwd="/Users/dev/other")
    save(folder / "s.jsonl", [bash("first", "touch a"), moved])
    side = bash("side", "touch ../a", cwd=f"{WORKSPACE}/src", isSidechain=True)
    save(folder / "s/subagents/agent-1.jsonl", [side])
    save(folder / "resumed.jsonl", [bash("first", "touch a", session="t")])
    assert decisions("claude-code") == {"first": "run", "moved": "ask", "side": "run"}


def test_the_summary_tells_a_newcomer_what_would_have_asked_and_records_nothing(
    cli, home, tmp_path
):
    commands = ["ls", "git push", "git push -f", "rm -rf ~/notes\x1b[2J"]
    file = save(tmp_path / "a.jsonl", [bash(each, each) for each in commands])
    before = set(tmp_path.rglob("*"))
    said = cli("preview", "claude-code", file).out
    assert "Ask          3 (75%)" in said
    assert "2  It changes something on another machine." in said
    assert said.partition("The gravest calls")[2].split()[:4] == ["ask", "git", "push", "-f"]
    assert "\x1b" not in said
    assert set(tmp_path.rglob("*")) == before
    [call, *_] = cli("preview", "claude-code", file, "--json").objects
    assert list(call) == ["id", "tool", "decision", "risk", "reason"]


def test_a_projects_own_policy_is_the_one_previewed(cli, decisions, tmp_path):
    cli("init", "--preset", "readonly")
    file = save(tmp_path / "a.jsonl", [bash("read", "ls"), bash("write", "touch a")])
    assert decisions("claude-code", file) == {"read": "run", "write": "block"}


def test_a_line_that_a_crash_cut_short_loses_no_other(cli, home, tmp_path):
    first, second, third = (json.dumps(bash(id, "ls")) for id in "abc")
    file = tmp_path / "a.jsonl"
    file.write_text(f"\ufeff{first}\r\n\r\n{second[:60]}{third}\n[1]\n")
    printed = cli("preview", "claude-code", file, "--json")
    assert [call["id"] for call in printed.objects] == ["a", "c"]
    assert f"{file}:3 and 1 more" in printed.err


def test_missing_or_foreign_transcripts_are_named(cli, home, tmp_path):
    assert ".codex/sessions" in cli("preview", "codex", exits=2).err
    assert "is not known" in cli("preview", "cursor", exits=2).err
    file = save(tmp_path / "a.jsonl", [bash("a", "ls")])
    assert "no calls of Codex's" in cli("preview", "codex", file, exits=2).err


def test_codex_transcripts_are_read_in_old_and_new_forms(decisions, tmp_path):
    def call(id, name, **args):
        item = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(args)}
        return {"type": "response_item", "payload": item}

    patch = "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch"
    custom = {"type": "custom_tool_call", "call_id": "patch", "name": "apply_patch", "input": patch}
    lines = [
        {"type": "session_meta", "payload": {"cwd": WORKSPACE}},
        call("new", "exec_command", cmd="git push"),
        call("elsewhere", "exec_command", cmd="touch a", workdir="/Users/dev/other"),
        call("old", "shell", command=["bash", "-lc", "ls"], timeout_ms=1000),
        call("old patch", "shell", command=["apply_patch", patch]),
        {"type": "response_item", "payload": custom},
    ]
    found = decisions("codex", save(tmp_path / "rollout.jsonl", lines))
    assert [id for id in found if found[id] == "run"] == ["old", "old patch", "patch"]
    assert found["new"] == found["elsewhere"] == "ask"


def test_a_gemini_call_counts_once_though_its_line_is_written_again(cli, home):
    project = home / ".gemini/tmp/shop"
    call = {"id": "a", "name": "write_file", "args": {"file_path": "a.py"}}
    lines = [{"type": "gemini", "toolCalls": [call | {"status": s}]} for s in ("executing", "ok")]
    save(project / "chats/session-1.jsonl", lines)
    (project / ".project_root").write_text(WORKSPACE)
    assert [each["decision"] for each in cli("preview", "gemini", "--json").objects] == ["run"]
