"""What protected a server before `signoff install` still does, or the server stays."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.door.install.files import (
    DESKTOP,
    LOCAL,
    MANAGED,
    SERVERS,
    offered,
    read,
    servers,
    snapshot,
    write,
)
from tests.support.standin import Reply, StandIn


def test_server_that_cannot_move_stays_and_is_named(cli):
    write(".vendo/guard.json", {"mcpServers": {"git": {"command": "another-git"}}})
    staying = {
        "git": SERVERS["git"],
        "broken": {"args": 7},
        "off": {"command": "off", "disabled": True},
        "sandboxed": {"command": "sandboxed", "sandboxEnabled": True},
        "filtered": {"command": "filtered", "disabledTools": ["drop"]},
        "slow": {"command": "slow", "timeout": 36_000_000},
        "unset": {"command": "unset", "args": ["${env:NOWHERE_SET}/"]},
        "crashing": {"command": "/bin/sh", "args": ["-c", "exit 1"]},
        "twice": {"command": "twice"},
        "private": {"command": "private", "envFile": ".env"},
    }
    file = write(".cursor/mcp.json", {"mcpServers": staying | {"crm": SERVERS["crm"]}})
    write("home/.cursor/mcp.json", {"mcpServers": {"global": {"command": "global"}, "twice": {}}})

    printed = cli("install", "cursor")

    assert {name: entry for name, entry in servers(file).items() if name != "signoff"} == staying
    assert list(servers()) == ["git", "crm"]
    assert f"Not guarded: {', '.join(staying)}." in printed.out
    assert all(re.search(f'Left (out )?"{name}": ', printed.out) for name in staying)
    assert "Not guarded: global, twice in" in printed.out


def test_rejected_server_is_not_offered_though_it_was_imported(cli):
    write(".mcp.json", {"mcpServers": SERVERS})
    write(".claude/settings.local.json", {"disabledMcpjsonServers": ["crm"]})
    cli("init", "--from", ".mcp.json")

    cli("install", "claude-code")

    assert offered("claude-code/project") == ["mcp:git"]


def hook(matcher, command="true"):
    return {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"command": command}]}]}}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"home/.claude/settings.json": {"disabledMcpjsonServers": ["db"]}}, "rejected"),
        ({LOCAL: {"enabledMcpjsonServers": ["git"]}}, "not approved"),
        ({MANAGED: {"deniedMcpServers": [{"serverName": "db"}]}}, "deniedMcpServers"),
        ({MANAGED: {"permissions": {"ask": ["mcp__*__add_entry"]}}}, "administrator"),
        ({LOCAL: hook("Bash|mcp__db__add_entry")}, "a hook"),
        ({LOCAL: hook("mcp__.*__delete.*")}, "a hook"),
        (
            {LOCAL: hook("", '"$CLAUDE_PROJECT_DIR"/a.sh'), "a.sh": "grep mcp__db__add"},
            "a.sh names",
        ),
        ({".claude/agents/a.md": "---\ndisallowedTools: mcp__db\n---"}, "a.md names"),
        ({"home/.claude.json": {"mcpServers": {"db": {"command": "other"}}}}, "hides the other"),
    ],
)
def test_protection_that_cannot_be_carried_over_keeps_its_server(cli, ledger, files, reason):
    file = write(".mcp.json", {"mcpServers": {"db": ledger}})
    for path, content in files.items():
        write(path, content)

    printed = cli("install", "claude-code")

    assert servers(file)["db"] == ledger and "mcpServers" not in read(".vendo/guard.json")
    assert re.search(f'Left "db": .*{reason}', printed.out)


def test_unapproved_server_is_not_started_when_its_user_says_no(cli, monkeypatch):
    write(".mcp.json", {"mcpServers": {"db": {"command": "touch", "args": ["started"]}}})
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda _: False)

    assert "did not approve" in cli("install", "claude-code").out
    assert not Path("started").exists()


def test_no_door_is_added_where_only_listed_servers_may_run(cli):
    write(".mcp.json", {"mcpServers": SERVERS})
    write(MANAGED, {"allowedMcpServers": [{"serverName": "git"}]})
    before = snapshot()

    assert "allowedMcpServers" in cli("install", "claude-code", exits=1).err
    assert snapshot() == before


@pytest.mark.parametrize(
    ("kind", "rule", "copies"),
    [
        ("deny", "mcp__my_db__add_entry", ["mcp_my_db_add_entry"]),
        ("deny", "mcp__my_db__not_there_yet", ["mcp_my_db_not_there_yet"]),
        ("ask", "mcp__my_db", ["mcp_my_db_*"]),
        ("deny", "mcp__*__add*", ["mcp_my_db_add*"]),
        ("deny", "mcp__*", []),
        ("deny", "mcp__my_db_2__add_entry", []),
        ("allow", "mcp__my_db__get*", ["mcp_my_db_get_entries"]),
        ("allow", "mcp__*__add_entry", []),
    ],
)
def test_users_server_takes_another_projects_rules_with_it(
    cli, tmp_path, ledger, kind, rule, copies
):
    projects = {str(tmp_path / "other"): {}}
    write("home/.claude.json", {"mcpServers": {"my.db": ledger}, "projects": projects})
    file = write(f"other/{LOCAL}", {"permissions": {kind: [rule]}})

    cli("install", "claude-code")
    expected = {rule, *(f"mcp__guarded__{each}" for each in copies)}
    assert set(read(file)["permissions"][kind]) == expected

    write(file, read(file) | {"model": "since"})
    cli("install", "claude-code", "--undo")
    assert read(file) == {"permissions": {kind: [rule]}, "model": "since"}


def test_rule_for_one_server_never_reaches_another_whose_name_it_starts(cli, ledger):
    write(".mcp.json", {"mcpServers": {"db": ledger, "db_prod": ledger}})
    file = write(LOCAL, {"permissions": {"allow": ["mcp__db"]}})

    cli("install", "claude-code")

    _, *copies = read(file)["permissions"]["allow"]
    assert len(copies) == 14 and not any("*" in each or "prod" in each for each in copies)


def test_server_that_offers_a_sign_in_stays_until_signoff_has_one(cli):
    crm = StandIn()
    crm.route("POST", "/mcp")(lambda _: Reply(status=401))
    crm.route("GET", "/.well-known/oauth-protected-resource/mcp")(lambda _: {"resource": "crm"})
    with crm:
        entry = {"type": "http", "url": f"{crm.url}/mcp"}
        write(".mcp.json", {"mcpServers": {"crm": entry}})
        printed = cli("install", "claude-code")

    assert servers(".mcp.json")["crm"] == entry and "`signoff login crm`" in printed.out


@pytest.mark.parametrize(
    ("client", "app", "key", "value"),
    [
        ("cursor", "Cursor", "cursor/disabledMcpServers", ["project-0-shop-crm"]),
        ("vscode", "Code", "mcp.enablement", [["mcp.config.ws0.crm", False], ["x.git", True]]),
    ],
)
def test_server_that_is_switched_off_in_an_editor_stays(cli, client, app, key, value):
    write(f".{client}/mcp.json", {"servers" if client == "vscode" else "mcpServers": SERVERS})
    file = write(f"home/{DESKTOP}/{app}/User/workspaceStorage/1/state.vscdb", "")
    with closing(sqlite3.connect(file)) as state, state:
        state.execute("CREATE TABLE ItemTable (key, value)")
        state.execute("INSERT INTO ItemTable VALUES (?, ?)", (key, json.dumps(value)))

    assert "switched off" in cli("install", client).out
    assert list(servers()) == ["git"]


@pytest.mark.parametrize(
    ("client", "path", "text"),
    [
        ("cursor", ".cursor/cli.json", '{"permissions": {"deny": ["Mcp(crm:delete)"]}}'),
        ("vscode", ".github/agents/a.agent.md", "---\ntools: ['search', 'crm/*']\n---"),
    ],
)
def test_server_that_an_editors_rule_names_stays(cli, client, path, text):
    write(f".{client}/mcp.json", {"servers" if client == "vscode" else "mcpServers": SERVERS})
    write(path, text)

    assert f"{path} names its tools" in cli("install", client).out
    assert list(servers()) == ["git"]


def test_plugins_and_extensions_are_named_as_not_guarded(cli):
    write("home/.claude/settings.json", {"enabledPlugins": {"jira@work": True, "off@work": False}})
    write(f"home/{DESKTOP}/Claude/Claude Extensions/files/manifest.json", {})
    write("home/.vscode/extensions/azure-1/package.json", {"mcpServerDefinitionProviders": []})

    assert "guarded: any server of the plugin jira@work." in cli("install", "claude-code").out
    assert "Not guarded: the extension files." in cli("install", "claude-desktop").out
    assert "Not guarded: the extension azure-1." in cli("install", "vscode").out
