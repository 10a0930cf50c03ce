"""`signoff install AGENT --hooks`, and what `doctor` says of it."""

import json
import shlex
import subprocess
import sys
import tomllib

import pytest

from signoff.hooks.agents import AGENTS
from signoff.policy import PRESETS


def handlers(file, event):
    entries = json.loads(file.read_text())["hooks"][event]
    return [each for entry in entries for each in entry.get("hooks", [entry])]


def before_event(agent):
    return next(iter(AGENTS[agent].events))


@pytest.mark.parametrize("agent", AGENTS)
def test_install_keeps_other_hooks_and_settings_and_undo_gives_them_back(agent, cli, home):
    file, event = AGENTS[agent].settings_file(), before_event(agent)
    theirs = {"command": "lint"} if agent == "cursor" else {"hooks": [{"command": "lint"}]}
    own = {"version": 1, "theme": "dunkelgrün", "hooks": {event: [theirs]}}
    file.parent.mkdir()
    file.write_text(json.dumps(own))
    assert AGENTS[agent].trust in cli("install", agent, "--hooks").out
    assert "already" in cli("install", agent, "--hooks").out
    other, ours = handlers(file, event)
    assert other == {"command": "lint"}
    assert shlex.split(ours["command"])[-2:] == [agent, str(home / ".signoff")]
    # Gemini has no such switch, and counts in milliseconds.
    fails_closed = ours.get("onFailure") == "block" or ours.get("failClosed")
    assert ours["timeout"] == 600_000 if agent == "gemini" else fails_closed
    assert ("approvals list" in ours.get("statusMessage", "")) == (
        agent in ("claude-code", "codex")
    )
    assert (home / ".signoff/policy.cedar").read_text() == PRESETS["coding"]
    cli("install", agent, "--hooks", "--undo")
    assert json.loads(file.read_text()) == own


def test_a_projects_guard_is_written_into_the_command_and_never_looked_for(cli, home, tmp_path):
    cli("init", "--preset", "coding")
    cli("install", "claude-code", "--hooks", "--project")
    [ours] = handlers(tmp_path / ".claude/settings.local.json", "PreToolUse")
    assert shlex.split(ours["command"])[-1] == str(tmp_path / ".vendo")
    assert not (home / ".signoff").exists()
    assert not (home / ".claude").exists()


def test_a_policy_under_which_nobody_here_can_approve_is_pointed_out(cli, home):
    cli("init")
    assert "wait for someone else" in cli("install", "codex", "--hooks").err


@pytest.mark.parametrize("text", ["{", "[]", '{"hooks": {"PreToolUse": "lint"}}'])
def test_a_file_that_cannot_be_read_is_named_and_left_alone(cli, home, text):
    file = home / ".claude/settings.json"
    file.parent.mkdir()
    file.write_text(text)
    assert str(file) in cli("install", "claude-code", "--hooks", exits=2).err
    assert file.read_text() == text
    assert not (home / ".signoff").exists()


def test_a_linked_file_with_comments_stays_linked_and_its_comments_are_kept(cli, home):
    real, file = home / "dotfiles.json", home / ".gemini/settings.json"
    real.write_text('\ufeff{\r\n// Mine\r\n"theme": "dark"}')
    file.parent.mkdir()
    file.symlink_to(real)
    cli("install", "gemini", "--hooks")
    assert json.loads(real.read_text())["theme"] == "dark"
    assert handlers(real, "BeforeTool")
    assert "// Mine" in file.with_name("settings.json.before-signoff").read_text()


@pytest.mark.parametrize("agent", AGENTS)
def test_the_managed_form_is_only_printed(agent, cli, home):
    printed = cli("install", agent, "--hooks", "--managed")
    settings = (tomllib.loads if agent == "codex" else json.loads)(printed.out)
    assert set(settings["hooks"]) == set(AGENTS[agent].events)
    assert AGENTS[agent].managed_file in printed.err
    assert not any(home.iterdir())


@pytest.mark.parametrize(
    ("agent", "name", "text"),
    [
        ("claude-code", ".claude/settings.local.json", '{"disableAllHooks": true}'),
        ("codex", ".codex/config.toml", "features.hooks = false"),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}'),
    ],
)
def test_doctor_tells_installed_from_active(agent, name, text, cli, home, tmp_path):
    cli("install", agent, "--hooks")
    assert "none has run yet" in cli("doctor").out
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_text(text)
    assert f"in {tmp_path / name} switches" in cli("doctor", exits=1).out


def test_doctor_notices_that_the_hooks_program_has_gone(cli, home):
    cli("install", "codex", "--hooks")
    file = AGENTS["codex"].settings_file()
    file.write_text(file.read_text().replace("/signoff/hooks/", "/gone/signoff/hooks/"))
    assert "Install them again" in cli("doctor", exits=1).out


def test_commands_turn_to_the_users_guard_where_a_project_has_none(cli, home, tmp_path):
    cli("install", "codex", "--hooks")
    assert str(home / ".signoff") in cli("freeze").err
    assert "freeze" in cli("--dir", home / ".signoff", "audit", "list").out
    assert not (tmp_path / ".vendo").exists()
    cli("init")
    assert not cli("approvals", "list").err


@pytest.mark.parametrize(
    "command",
    ["overrides set a_b --trusted", "tools", "token create ann --role caller", "pins list"],
)
def test_no_command_makes_a_second_guard_that_would_hide_the_users(cli, home, tmp_path, command):
    cli("install", "codex", "--hooks")

    assert str(home / ".signoff") in cli(*command.split()).err
    assert not (tmp_path / ".vendo").exists()


def test_an_undo_that_would_leave_the_hooks_in_says_how_to_take_them_out(cli, home):
    assert "no install" in cli("install", "claude-code", "--undo").out
    cli("install", "claude-code", "--hooks")

    assert "add --hooks" in cli("install", "claude-code", "--undo", exits=2).err


async def test_an_override_of_an_agents_own_tool_matches_once_it_has_been_called(start, folder):
    session, _ = await start()
    await session.decides("ls")

    def run(*words):
        line = [sys.executable, "-m", "signoff", "--dir", folder, *words]
        return subprocess.run(line, capture_output=True, text=True).stdout

    run("overrides", "set", "claude-code_Bash", "--risk", "ungraded")
    assert "Entries: 1. Warnings: 0." in run("overrides", "check")
    assert "matches no tool" not in run("doctor")


def test_a_folder_that_a_stray_command_made_is_not_taken_for_the_projects_guard(cli, home):
    cli("approvals", "list")
    assert f"the guard in {home}/.signoff" in cli("install", "codex", "--hooks").out
