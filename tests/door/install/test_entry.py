"""The door's entry in a client's file: its command, its variables, and what it offers."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from signoff import Guard
from signoff.door.install.serving import fit_to_install
from tests.door.doors import ledger_command
from tests.door.install.files import (
    DESKTOP,
    SECRET,
    SERVERS,
    offered,
    read,
    servers,
    snapshot,
    write,
)
from tests.door.wire import wire


async def test_installed_entry_starts_anywhere_and_its_secret_reaches_the_server(cli, tmp_path):
    command, *args = ledger_command(tmp_path / "ledger")
    check = f'test "$API_KEY" = {SECRET[:3]}"{SECRET[3:]}" && exec "$@"'
    ledger = {"command": "/bin/sh", "args": ["-c", check, "-", command, *args]}
    write(".mcp.json", {"mcpServers": {"ledger": ledger | {"env": {"API_KEY": SECRET}}}})
    printed = await asyncio.to_thread(cli, "install", "claude-code")
    assert "The door lists 14 of their 14 tools." in printed.out
    door = servers(".mcp.json")["signoff"]
    elsewhere = write("elsewhere/signoff.py", "raise SystemExit('an impostor')").parent

    env = {"PATH": os.defpath, **door["env"]}
    async with wire([door["command"], *door["args"]], cwd=elsewhere, env=env) as client:
        result = await client.answer(client.call("mcp_ledger_get_entries"))

    assert result["content"][0]["text"] == "done"


@pytest.mark.parametrize(
    "door",
    [
        {"command": "signoff", "args": ["door"]},
        {"command": "uvx", "args": ["signoff@0.1.0", "door"]},
        {"command": "signoff door"},
    ],
)
def test_door_is_never_put_behind_itself(cli, door):
    file = write(".mcp.json", {"mcpServers": {"guard": door, "git": SERVERS["git"]}})

    cli("install", "claude-code")

    assert (list(servers(file)), list(servers())) == (["guard"], ["git"])


def test_door_of_another_project_is_left_alone(cli):
    write(".mcp.json", {"mcpServers": SERVERS})
    cli("install", "claude-code")
    before = snapshot()

    printed = cli("--dir", "other", "install", "claude-code", exits=1)

    assert "is the door of" in printed.err and snapshot() == before


@pytest.mark.parametrize(
    ("client", "path", "written", "passed"),
    [
        ("claude-code", ".mcp.json", "${CRM_TOKEN}", "${CRM_TOKEN:-}"),
        ("cursor", ".cursor/mcp.json", "${env:CRM_TOKEN}", "${env:CRM_TOKEN}"),
    ],
)
def test_variables_of_the_client_are_passed_to_the_door(
    cli, monkeypatch, client, path, written, passed
):
    monkeypatch.setenv("CRM_TOKEN", "t0ken-of-the-shell")
    write(path, {"mcpServers": {"crm": {"command": "crm", "env": {"TOKEN": written}}}})

    cli("install", client)

    unless_empty = {"SIGNOFF_PRIVATE_ENV": "CRM_TOKEN="}
    assert servers(path)["signoff"]["env"] == {"CRM_TOKEN": passed, **unless_empty}
    assert servers()["crm"]["env"] == {"TOKEN": "${CRM_TOKEN}"}


def test_each_door_offers_only_what_its_own_list_had(cli, tmp_path):
    project = {"mcpServers": {"local": {"command": "absent"}}}
    own = {"mcpServers": {"git": SERVERS["git"]}, "projects": {str(tmp_path.resolve()): project}}
    original = write("home/.claude.json", own).read_bytes()
    write(".cursor/mcp.json", {"mcpServers": {"crm": SERVERS["crm"]}})

    for client in ("claude-code", "cursor", "vscode"):
        cli("install", client)

    assert offered("claude-code/local") == ["mcp:local"]
    assert offered("claude-code/user") == ["mcp:git"]
    assert offered("cursor/project") == ["mcp:crm"]
    assert offered("vscode/project") == ["mcp:local", "mcp:git", "mcp:crm"]
    cli("install", "claude-code", "--undo")
    assert Path("home/.claude.json").read_bytes() == original


def test_editor_goes_on_filling_in_its_own_variables(cli, tmp_path):
    files = {
        "command": "absent",
        "args": ["${workspaceFolder}/docs"],
        "env": {"KEY": "${input:key}"},
    }
    inputs = [{"id": "key", "type": "promptString", "password": True}]
    file = write(
        f"home/{DESKTOP}/Code/User/mcp.json", {"servers": {"files": files}, "inputs": inputs}
    )

    cli("install", "vscode")

    env = servers(file, "servers")["guarded"]["env"]
    assert env["WORKSPACE_FOLDER"] == "${workspaceFolder}" and read(file)["inputs"] == inputs
    assert env[servers()["files"]["env"]["KEY"].strip("${}")] == "${input:key}"
    assert servers()["files"]["args"] == ["${WORKSPACE_FOLDER:-.}/docs"]
    assert str(tmp_path) not in Path(".vendo/guard.json").read_text()


def test_committed_file_of_an_editor_gets_no_path_of_this_machine(cli, tmp_path, monkeypatch):
    subprocess.run(["git", "init", "--quiet"], check=True)
    file = write(".cursor/mcp.json", {"mcpServers": {"git": SERVERS["git"]}})
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    assert "is committed" in cli("install", "cursor", exits=1).err

    write(programs / "signoff", "").chmod(0o755)
    cli("install", "cursor")

    args = ["--dir", "${workspaceFolder}/.vendo", "door", "--install", "cursor/project"]
    assert servers(file) == {"signoff": {"command": "signoff", "args": args}}


@pytest.mark.parametrize(
    ("settings", "hold", "timeout"),
    [
        ({}, 0, 3600),
        ({"auth": {"url": "https://signoff.example"}, "callTimeout": "2m"}, 45, 120),
        ({"door": {"hold": "20s"}}, 20, 3600),
    ],
)
def test_installed_door_holds_a_call_only_where_someone_can_see_it(settings, hold, timeout):
    write(".vendo/guard.json", settings)
    fit_to_install(guard := Guard(".vendo"), "cursor/project")

    waits = guard.settings.door.hold, guard.settings.call_timeout
    assert [each.total_seconds() for each in waits] == [hold, timeout]


def test_door_that_a_team_has_committed_keeps_its_command(cli):
    subprocess.run(["git", "init", "--quiet"], check=True)
    door = {"command": "uvx", "args": ["signoff", "door"]}
    file = write(".mcp.json", {"mcpServers": {"guard": door, "git": SERVERS["git"]}})

    cli("install", "claude-code")

    assert (servers(file), list(servers())) == ({"guard": door}, ["git"])


def test_shells_variable_is_never_overridden_by_a_moved_secret(cli, monkeypatch):
    monkeypatch.setenv("API_KEY", "for-the-other-servers")
    fallback = {"command": "absent", "env": {"TOKEN": "${DOCS_TOKEN:-fallback-secret}"}}
    file = write(".mcp.json", {"mcpServers": {"crm": SERVERS["crm"], "docs": fallback}})

    cli("install", "claude-code")

    env = servers(file)["signoff"]["env"]
    assert "API_KEY" not in env and env["CRM_API_KEY"] == SECRET
    assert env["DOCS_TOKEN"] == "${DOCS_TOKEN:-fallback-secret}"
