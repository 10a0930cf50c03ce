"""The real Claude Code CLI, before `signoff install`, after it, and after the undo."""

import json
import re
import subprocess
from unittest.mock import AsyncMock

from signoff.door.install import moving
from tests.door.doors import ledger_command
from tests.door.install.files import write
from tests.integrations import claude_cli
from tests.mcp.libraries import library
from tests.support import needs

needs.module("claude_agent_sdk")

CALLS = {
    "allowed": ("books", "get_entries"),
    "denied": ("books", "add_entry"),
    "needs its user": ("books", "delete_entry"),
    "asks": ("books", "test_simple_text"),
    "allowed for the user": ("notes", "get_entries"),
    "not allowed": ("notes", "add_entry"),
    "denied by a wildcard": ("notes", "test_header"),
    "rejected": ("rejected", "get_entries"),
}
# Otherwise the scripted model would make its calls while the servers are still connecting.
ENV = {"FROM_SHELL": "yes", "MCP_CONNECTION_NONBLOCKING": "0", "MCP_CONNECT_TIMEOUT_MS": "60000"}


def server(name, scratch, **more):
    """It notes where and with what it was started."""
    seen = "$PWD $FROM_SHELL $BOOKS_TOKEN${PROFILE+ set}"
    note = f'echo "{seen}" > {scratch}/{name}.started; exec "$@"'
    return {
        "command": "/bin/sh",
        "args": ["-c", note, "-", *ledger_command(scratch / "ledger")],
        **more,
    }


def run_claude(home, names, calls):
    """Return the MCP tools that it has, what came of each call, and how servers were started."""
    for note in home.parent.glob("*.started"):
        note.unlink()
    turn = [(f"call_{n}", names(*tool), {"entry": "e"}) for n, tool in enumerate(calls.values())]
    command = [
        claude_cli.launcher(home, [turn]),
        "-p",
        "go",
        "--verbose",
        "--output-format=stream-json",
    ]
    printed = subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, timeout=120)
    start = next(e for e in map(json.loads, printed.splitlines()) if e.get("subtype") == "init")
    results = dict(claude_cli.results(home))
    return (
        sorted(as_before(tool) for tool in start["tools"] if tool.startswith("mcp__")),
        {case: as_before(results[f"call_{n}"]) for n, case in enumerate(calls)},
        {note.stem: note.read_text() for note in home.parent.glob("*.started")},
    )


def own_name(server, tool):
    return f"mcp__{server}__{tool}"


def door_name(server, tool):
    return f"mcp__{'guarded' if server == 'notes' else 'signoff'}__mcp_{server}_{tool}"


def as_before(text):
    return re.sub(r"mcp__(?:signoff|guarded)__mcp_([a-z]+)_", r"mcp__\1__", text)


def test_same_tools_and_refusals_after_install_and_same_files_after_undo(
    cli, home, tmp_path, monkeypatch
):
    project = tmp_path / "shop"
    subprocess.run(["git", "init", "--quiet", project], check=True)
    monkeypatch.chdir(project)
    # Claude Code itself lists the doors' tools here.
    monkeypatch.setattr(moving, "missing_at_door", AsyncMock(return_value=set()))
    books = server(
        "books", tmp_path, env={"BOOKS_TOKEN": "s3cret-value-123", "MODE": "${PROFILE:-usual}"}
    )
    rules = {
        "allow": ["mcp__books", "mcp__rejected"],
        "deny": ["mcp__books__add_entry"],
        "ask": ["mcp__books__test_simple_text"],
    }
    own_rules = {"allow": ["mcp__notes__get_entries"], "deny": ["mcp__*__test_head*"]}
    committed = [
        write(
            project / ".mcp.json",
            {"mcpServers": {"books": books, "rejected": server("rejected", tmp_path)}},
        ),
        write(project / ".claude/settings.json", {"permissions": rules}),
    ]
    trusted = {str(project): {"hasTrustDialogAccepted": True}}
    files = [
        *committed,
        write(project / ".claude/settings.local.json", {"disabledMcpjsonServers": ["rejected"]}),
        write(
            home / ".claude.json",
            {"mcpServers": {"notes": server("notes", tmp_path)}, "projects": trusted},
        ),
        write(home / ".claude/settings.json", {"permissions": own_rules, "env": ENV}),
    ]
    before = tools, results, started = run_claude(home, own_name, CALLS)
    assert [case for case in CALLS if results[case] == "done"] == [
        "allowed",
        "allowed for the user",
    ]
    assert len(tools) == 25
    assert started == {"books": f"{project} yes s3cret-value-123\n", "notes": f"{project} yes \n"}
    originals = {file: file.read_bytes() for file in files}

    own_guard = ("--dir", str(home / ".vendo"))
    cli("install", "claude-code")
    cli(*own_guard, "install", "claude-code")
    assert all(file.read_bytes() == originals[file] for file in committed)

    tools, results, started = run_claude(home, door_name, CALLS | {"held": ("books", "add_tool")})
    held = results.pop("held")
    assert (tools, results, started) == before
    assert "http" not in held
    decide = re.search(r"(--dir .*) approvals approve (\S+)", held)
    cli(*decide[1].split(), "approvals", "approve", decide[2])

    # Claude Code rewrites its own file as it runs, so that one is compared by its content.
    cli(*own_guard, "install", "claude-code", "--undo")
    cli("install", "claude-code", "--undo")
    own = home / ".claude.json"
    was, now = json.loads(originals.pop(own)), json.loads(own.read_text())
    assert {file: file.read_bytes() for file in originals} == originals
    assert (now["mcpServers"], now["projects"]) == (was["mcpServers"], was["projects"])


def test_instructions_that_fitted_apart_are_not_cut_together(cli, home, tmp_path, monkeypatch):
    project = tmp_path / "shop"
    project.mkdir()
    monkeypatch.chdir(project)
    monkeypatch.setattr(moving, "missing_at_door", AsyncMock(return_value=set()))
    texts = {name: f"{'Read first. ' * 250}The end of {name}." for name in ("docs", "wiki")}
    servers = {name: library(tmp_path, name, instructions=text) for name, text in texts.items()}
    write(project / ".mcp.json", {"mcpServers": servers})
    write(home / ".claude/settings.json", {"enableAllProjectMcpServers": True, "env": ENV})

    cli("install", "claude-code")
    run_claude(home, door_name, {"read": ("docs", "get_state")})

    sent = json.dumps(claude_cli.requests(home)[-1])
    assert [name for name, text in texts.items() if text not in sent] == []
    own = project / ".claude/settings.local.json"
    write(own, json.loads(own.read_text()) | {"model": "mine"})
    cli("install", "claude-code", "--undo")
    assert json.loads(own.read_text()) == {"model": "mine"}
