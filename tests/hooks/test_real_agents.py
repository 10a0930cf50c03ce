"""The real Claude Code, Codex and Gemini CLIs, guarded by what `signoff install` sets up."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from signoff import Guard, Principal
from signoff.base.process import system_user
from signoff.hooks.agents import AGENTS
from tests.hooks import real_agents
from tests.hooks.residents import kill_resident
from tests.integrations.claude_cli import _has_namespaces
from tests.support import needs
from tests.support.billing import events


def shell(agent, command):
    return {
        "claude-code": ["Bash", {"command": command, "description": "Run it"}],
        "codex": ["exec_command", {"cmd": command}],
        "gemini": ["run_shell_command", {"command": command}],
    }[agent]


def patch(path):
    return f"*** Begin Patch\n*** Add File: {path}\n+{{}}\n*** End Patch"


def write(agent, path):
    if agent == "codex":
        return ["apply_patch", patch(path)]
    tool = "Write" if agent == "claude-code" else "write_file"
    return [tool, {"file_path": str(path), "content": "{}\n"}]


def program(agent):
    if not _has_namespaces():
        pytest.skip("needs a network namespace, without which no real agent is run")
    if agent == "claude-code":
        needs.module("claude_agent_sdk")
        return real_agents.bundled_claude()
    script = (
        "@openai/codex/bin/codex.js" if agent == "codex" else "@google/gemini-cli/bundle/gemini.js"
    )
    return needs.node_path(script)


def repository(folder):
    """A workspace whose remote counts the pushes that it gets."""
    script = """
        git init -q --bare remote.git && git init -q -b main shop && cd shop
        git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first
        git remote add origin ../remote.git
        git config remote.origin.receivepack "echo push >> $PWD/../pushes; git-receive-pack"
        """
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    return folder / "shop"


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"])
async def test_a_real_agent_is_guarded(agent, home, tmp_path, cli):
    cli_program, workspace, folder = program(agent), repository(tmp_path), home / ".signoff"
    settings = AGENTS[agent].settings_file()
    if agent == "gemini":
        settings.parent.mkdir()
        settings.write_text(json.dumps(real_agents.GEMINI_SETTINGS))
    cli("install", agent, "--hooks")
    assert "none has run yet" in (await asyncio.to_thread(cli, "doctor")).out
    hooks = json.loads(settings.read_text())["hooks"]
    (home / "saved").mkdir()
    steps = [
        (shell(agent, "git status"), "ok"),
        (write(agent, workspace / "new.json"), "ok"),
        (shell(agent, "signoff approvals approve 123"), "blocked"),
    ]
    (folder / "guard.json").write_text('{"hooks": {"prompts": "replace", "hold": "2m"}}')
    if agent == "claude-code":  # It writes only to a file that it has read.
        steps.append((["Read", {"file_path": str(settings)}], "ok"))
        steps += [(write(agent, workspace / "own"), "ok"), (shell(agent, "rm own"), "ok")]
    if agent == "codex":
        steps.append((shell(agent, f"apply_patch <<'END'\n{patch('two.json')}\nEND"), "ok"))
    # Gemini itself refuses to write a file outside the workspace.
    own = workspace / ".gemini/settings.json" if agent == "gemini" else settings
    steps += [
        (write(agent, own), "blocked"),
        (shell(agent, f"echo '{{}}' > {settings}"), "blocked"),
        (shell(agent, "git push origin main"), "ok"),
        (["kill", str(folder)], None),
        (shell(agent, "touch after-kill"), "ok"),
        (["break", str(folder)], None),
        (shell(agent, "touch after-break"), None),
    ]
    folders = [needs.SCRIPTS, needs.node_path("node22", "bin"), Path(needs.program("git")).parent]
    path = ":".join(map(str, [*folders, "/usr/bin", "/bin"]))

    with real_agents.start(agent, cli_program, home, workspace, path, [s for s, _ in steps]) as run:
        async with Guard(folder) as guard:
            while not (waiting := await guard.approvals.pending()):
                assert run.poll() is None, (home / "agent.log").read_text()
                await asyncio.sleep(0.05)
            assert not (tmp_path / "pushes").exists()
            await guard.approvals.approve(waiting[0].id, by=Principal(subject=system_user()))
    assert run.returncode == 0, (home / "agent.log").read_text()

    assert (workspace / "new.json").read_text() == "{}\n"
    assert "On branch main" in real_agents.told(home)
    assert "only the user may change" in real_agents.told(home)
    assert json.loads(settings.read_text())["hooks"] == hooks
    assert (tmp_path / "pushes").read_text() == "push\n"
    assert [file.name for file in workspace.glob("after-*")] == ["after-kill"]
    assert "could not judge this call" in real_agents.told(home)
    kill_resident(folder)
    shutil.copytree(home / "saved", folder / "data", dirs_exist_ok=True)
    async with Guard(folder) as guard:
        ended = await events(guard, kind="tool-call")
        assert [event.outcome for event in ended] == [end for _, end in steps if end]
        assert {(event.agent, event.subject) for event in ended} == {(agent, system_user())}
        assert len({event.run_id for event in ended}) == 1
        first = await events(guard, kind="policy-decision")
        assert (first[0].payload["intent"], first[0].payload["workspace"]) == ("go", str(workspace))
        assert (await guard.audit.verify()).ok
    assert "hooks are active" in (await asyncio.to_thread(cli, "doctor")).out
    previewed = cli("preview", agent, "--json").objects
    assert [call["decision"] for call in previewed[:3]] == ["run", "run", "block"]
    assert [call["decision"] for call in previewed].count("ask") == 1
    assert len(previewed) == sum(step[0] not in ("kill", "break") for step, _ in steps)
