"""The hook's own process, and the resident guard that it starts."""

import asyncio
import json
import socket
import stat
from pathlib import Path

import pytest

from signoff import Guard
from signoff.hooks import hook, resident
from tests.hooks import sessions
from tests.hooks.residents import kill_resident, resident_of, result, start_hook
from tests.support.billing import events


def message(home, command, id="c1", event="PreToolUse"):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id}
    return {"hook_event_name": event, "session_id": id, "cwd": str(home / "shop"), **call}


async def test_many_sessions_start_one_guard_which_returns_when_killed(folder, home, cli):
    # A repository can set the agent's environment, and so the hook's.
    env = {"HOME": str(home), "SIGNOFF_DATABASE_URL": f"sqlite:///{home}/other.db"}
    hooks = [start_hook(folder, message(home, "ls", f"c{n}"), **env) for n in range(8)]
    assert [result(each) for each in hooks] == [(0, "", "")] * 8
    lines = (file.read_bytes() for file in Path("/proc").glob("[0-9]*/cmdline") if file.exists())
    assert sum(line.endswith(f"resident\0{folder}\0".encode()) for line in lines) == 1
    assert not (folder / "data" / hook.SOCKET).stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)

    killed = kill_resident(folder)
    assert result(start_hook(folder, message(home, "ls", "c0", "PostToolUse"), **env))[0] == 0
    assert resident_of(folder) not in (None, killed)
    async with Guard(folder) as guard:
        assert len(await events(guard, kind="policy-decision")) == 8
        assert [each.outcome for each in await events(guard, kind="tool-call")] == ["ok"]

    for nonsense in ("", "[]", "{", '{"hook_event_name": "PreToolUse"}'):
        code, out, err = result(start_hook(folder, nonsense, **env))
        assert (code, out) == (2, "")
        assert "did not run" in err
    assert "Stopped" in cli("hook", "--stop").out
    assert resident_of(folder) is None
    assert not (folder / "data/signoff.db-wal").exists()


def test_without_a_guard_a_call_is_refused_but_a_prompt_or_result_is_not_lost(home):
    for event, code in [("PreToolUse", 2), ("PostToolUse", 0), ("UserPromptSubmit", 0)]:
        found, out, err = result(start_hook(home / "gone", message(home, "ls", event=event)))
        assert (found, out) == (code, "")
        assert f"no guard at {home}/gone" in err


def test_a_guard_that_hangs_is_given_up_on_before_the_agents_timeout(folder, monkeypatch):
    assert hook._PATIENCE < hook.TIMEOUT
    monkeypatch.setattr(hook, "_PATIENCE", 0.05)
    monkeypatch.chdir(folder / "data")
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(hook.SOCKET)
        silent.listen()
        with pytest.raises(hook.NoDecision, match="in time"):
            hook._ask(str(folder), b"")
    (folder / "data" / hook.SOCKET).unlink()


@pytest.mark.parametrize("change", ["settings", "version", "database"])
async def test_a_guard_that_is_out_of_date_leaves_without_answering(
    folder, home, change, monkeypatch
):
    monkeypatch.chdir(home)
    source = home / "__init__.py"
    source.touch()
    monkeypatch.setattr(resident.signoff, "__file__", str(source))
    session = sessions.Session("claude-code", folder, home / "shop")
    async with sessions.resident(folder) as serving:
        await session.decides("ls")
        if change == "database":
            (folder / "data/signoff.db").unlink()
        else:
            (source if change == "version" else folder / "guard.json").write_text("{}")
        with pytest.raises(AssertionError):
            await session.decides("ls")
        await serving


async def test_an_idle_guard_leaves(folder, home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setattr(resident, "IDLE_SECONDS", 0.3)
    async with sessions.resident(folder) as serving:
        await asyncio.wait_for(asyncio.shield(serving), 60)
    assert not (folder / "data" / hook.SOCKET).exists()


async def test_a_broken_file_refuses_calls_with_its_cause(folder, home, monkeypatch):
    monkeypatch.chdir(home)
    (folder / "guard.json").write_text(json.dumps({"hooks": {"aprovals": "queue"}}))
    async with sessions.resident(folder):
        with pytest.raises(AssertionError, match=r'^F .*Did you mean "approvals"'):
            await sessions.Session("codex", folder, home / "shop").decides("ls")
