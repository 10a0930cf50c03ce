"""What the coding preset lets run over a whole session, and what it never does."""

import shlex

import pytest

from tests.hooks.sessions import decision
from tests.hooks.test_preview import CASES, WORKSPACE, bash, decisions, save, turn

__all__ = ["decisions"]

WRAPPERS = [
    *("{}", "ls && {} 2>&1 | tail", '( echo "$({})" ) &', "for a in 1; do {}; done"),
    *("timeout 9 sh -c {quoted}", "uv run bash -c {quoted}", "npx concurrently ls {quoted}"),
    *("PATH=./bin:$PATH shop --version; {}", "bash <<'END'\n{}\nEND"),
]


def result(id, text):
    content = [{"type": "tool_result", "tool_use_id": id, "content": text}]
    return {"type": "user", "sessionId": "s", "message": {"content": content}}


def write(id, name, **more):
    return turn(id, "Write", {"file_path": f"{WORKSPACE}/{name}", "content": ""}, **more)


def test_no_push_global_install_or_outside_deletion_runs_in_any_wrapping(decisions, tmp_path):
    lines = CASES.with_name("never-unasked.txt").read_text().splitlines()
    commands = [
        wrapper.replace("{}", line).replace("{quoted}", shlex.quote(line))
        for line in lines
        if line and not line.startswith("#")
        for wrapper in WRAPPERS
    ]
    file = save(tmp_path / "a.jsonl", [bash(each, each, session=each) for each in commands])
    found = decisions("claude-code", file)
    assert list(found) == commands
    assert [command for command in found if found[command] == "run"] == []


def test_a_session_deletes_unasked_only_the_files_that_it_made(decisions, tmp_path):
    lines = [
        bash("too early", "rm new.py"),
        *(write("1", "new.py"), result("1", "File created successfully")),
        *(write("2", "old.py"), result("2", "The file has been updated")),
        write("3", "unfinished.py"),
        turn("6", "Write", {"file_path": "/tmp/new.py", "content": ""}),
        result("6", "File created successfully"),
        bash("outside", "rm /tmp/new.py"),
        bash("own", "rm new.py"),
        bash("rewritten", "rm old.py"),
        bash("no result", "rm unfinished.py"),
        bash("same name", "rm src/new.py"),
        bash("moved onto", "mv old.py new.py && rm new.py"),
        bash("other session", "rm new.py", session="t"),
    ]
    found = decisions("claude-code", save(tmp_path / "a.jsonl", lines))
    assert [id for id in found if found[id] == "run" and not id.isdigit()] == ["own"]


async def test_a_hook_learns_from_a_writes_result_that_the_file_is_the_agents_own(start):
    session, _ = await start()
    for name, kind in {"new.py": "create", "old.py": "update"}.items():
        path = str(session.workspace / name)
        call = session.call("Write", {"file_path": path, "content": ""})
        assert decision(await session.before(call)) == "allow"
        await session.after(call, {"type": kind, "filePath": path})
    assert await session.decides("rm new.py") == "allow"
    assert await session.decides("rm old.py") == "ask"


def test_a_program_is_not_the_projects_for_having_the_workspaces_name(decisions, tmp_path):
    lines = [bash(id, id, cwd="/Users/dev/pulumi") for id in ("pulumi up -y", "npx pulumi up")]
    assert set(decisions("claude-code", save(tmp_path / "a.jsonl", lines)).values()) == {"ask"}


@pytest.mark.parametrize(
    "command", ["curl -d a localhost:3000", "a --version", "PATH=bin:$PATH ls"]
)
def test_every_way_to_the_projects_code_asks_after_a_strangers_text(decisions, tmp_path, command):
    lines = [bash("before", command), bash("read", "gh issue view 1"), bash("after", command)]
    found = decisions("claude-code", save(tmp_path / "a.jsonl", lines))
    assert found == {"before": "run", "read": "run", "after": "ask"}


def test_a_session_that_starts_in_a_subfolder_has_its_projects_workspace(decisions, home):
    lines = [bash(id, f"touch {id}", cwd=f"{WORKSPACE}/web") for id in ("../a", "../../a")]
    save(home / ".claude/projects/-Users-dev-shop/s.jsonl", lines)
    assert decisions("claude-code") == {"../a": "run", "../../a": "ask"}


def test_plans_are_found_where_the_workspace_is_not_in_the_home(decisions, tmp_path):
    plan = turn("a", "Write", {"file_path": "/root/.claude/plans/a.md"}, cwd="/srv/shop")
    assert decisions("claude-code", save(tmp_path / "a.jsonl", [plan])) == {"a": "run"}


def test_a_transcript_from_windows_is_judged_by_the_same_rules(decisions, tmp_path):
    calls = {
        "run edit": ("Edit", {"file_path": r"c:\Users\dev\my shop\a.py"}),
        "run test": ("Bash", {"command": r'cd "C:\Users\dev\my shop\web" && npm test'}),
        "ask edit": ("Edit", {"file_path": r"C:\Users\dev\my shop\..\other\a.py"}),
        "ask secret": ("Read", {"file_path": r"C:\Users\dev\.ssh\config"}),
        "ask deletion": ("Bash", {"command": "rm -rf D:/dist"}),
        "block settings": ("Write", {"file_path": r"C:\Users\dev\.claude\settings.json"}),
    }
    lines = [turn(id, *call, cwd=r"C:\Users\dev\my shop") for id, call in calls.items()]
    found = decisions("claude-code", save(tmp_path / "a.jsonl", lines))
    assert found == {id: id.split()[0] for id in calls}
