"""`signoff install`, on files in the clients' formats."""

import json
import os
import stat
import sys
from pathlib import Path

import pytest

from tests.door.doors import ledger_command
from tests.door.wire import wire

SECRET = "s3cret-value-123"
SERVERS = {
    "git": {"command": "uvx", "args": ["mcp-server-git"]},
    "crm": {"command": "crm", "env": {"API_KEY": SECRET, "REGION": "eu"}, "alwaysAllow": ["x"]},
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return home


def write(path, document):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


def servers(path=".vendo/guard.json"):
    return json.loads(Path(path).read_text())["mcpServers"]


def edit(path, change):
    document = json.loads(Path(path).read_text())
    change(document["mcpServers"])
    write(path, document)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


DESKTOP = "Library/Application Support" if sys.platform == "darwin" else ".config"


@pytest.mark.parametrize(
    ("client", "path"),
    [
        ("claude-desktop", f"home/{DESKTOP}/Claude/claude_desktop_config.json"),
        ("claude-code", ".mcp.json"),
        ("claude-code", "home/.claude.json"),
        ("cursor", ".cursor/mcp.json"),
        ("cursor", "home/.cursor/mcp.json"),
    ],
)
def test_servers_move_behind_the_door_once_and_come_back_exactly(cli, tmp_path, client, path):
    text = "// mine\r\n" + json.dumps({"theme": "dark \ud83d", "mcpServers": SERVERS})
    file = write(path, text)
    original = file.read_bytes()

    printed = cli("install", client)

    document = json.loads(file.read_text())
    assert document["theme"] == "dark \ud83d"
    assert document["mcpServers"] == {
        "signoff": {
            "command": sys.executable,
            "args": ["-P", "-m", "signoff", "--dir", str(tmp_path.resolve() / ".vendo"), "door"],
            "env": {"API_KEY": SECRET},
        }
    }
    assert servers()["crm"]["env"] == {"API_KEY": "${API_KEY}", "REGION": "eu"}
    assert SECRET not in printed.out + Path(".vendo/guard.json").read_text()
    kept = list(Path(".vendo/data/installs").iterdir())
    assert original in [each.read_bytes() for each in kept]
    assert {stat.S_IMODE(each.stat().st_mode) for each in kept} == {0o600}

    installed = snapshot()
    assert "already" in cli("install", client).out
    assert snapshot() == installed

    cli("install", client, "--undo")
    assert (file.read_bytes(), servers()) == (original, {})
    assert "no install" in cli("install", client, "--undo").out


async def test_installed_entry_starts_anywhere_and_its_secret_reaches_the_server(cli, tmp_path):
    command, *args = ledger_command(tmp_path / "ledger")
    check = f'test "$API_KEY" = {SECRET[:3]}"{SECRET[3:]}" && exec "$@"'
    ledger = {"command": "/bin/sh", "args": ["-c", check, "-", command, *args]}
    write(".mcp.json", {"mcpServers": {"ledger": ledger | {"env": {"API_KEY": SECRET}}}})
    cli("install", "claude-code")
    door = servers(".mcp.json")["signoff"]
    elsewhere = write("elsewhere/signoff.py", "raise SystemExit('an impostor')").parent

    env = {"PATH": os.defpath, **door["env"]}
    async with wire([door["command"], *door["args"]], cwd=elsewhere, env=env) as client:
        result = await client.answer(client.call("mcp_ledger_get_entries"))

    assert result["content"][0]["text"] == "done"


def test_undo_respects_what_was_edited_since(cli):
    file = write(".mcp.json", {"mcpServers": SERVERS | {"time": {"command": "time"}}})
    cli("install", "claude-code")
    edit(file, lambda found: found.update(new={"command": "new"}, time={"command": "clock"}))
    edit(file, lambda found: found["signoff"]["env"].update(API_KEY="rotated-value"))
    edit(".vendo/guard.json", lambda found: found["git"].update(startTimeout="5m"))

    cli("install", "claude-code", "--undo")

    assert servers(file) == {
        "new": {"command": "new"},
        "time": {"command": "clock"},
        "git": SERVERS["git"],
        "crm": SERVERS["crm"] | {"env": {"API_KEY": "rotated-value", "REGION": "eu"}},
    }
    assert list(servers()) == ["git"]


def test_later_install_moves_a_new_server_and_keeps_the_doors_options(cli):
    file = write(".mcp.json", {"mcpServers": SERVERS})
    cli("install", "claude-code")
    later = {"command": "docs", "env": {"API_KEY": "another-secret"}}
    edit(file, lambda found: found.update(docs=later))
    edit(file, lambda found: found["signoff"]["args"].extend(["--as", "alice"]))

    cli("install", "claude-code")

    [door] = servers(file).values()
    assert door["args"][-3:] == ["door", "--as", "alice"]
    assert door["env"] == {"API_KEY": SECRET, "DOCS_API_KEY": "another-secret"}
    assert servers()["docs"]["env"] == {"API_KEY": "${DOCS_API_KEY}"}
    cli("install", "claude-code", "--undo")
    assert servers(file) == SERVERS | {"docs": later}


def test_two_clients_share_a_server_until_both_are_undone(cli):
    for client, path in (("claude-code", ".mcp.json"), ("cursor", ".cursor/mcp.json")):
        write(path, {"mcpServers": SERVERS})
        cli("install", client)
        assert servers(path)["signoff"]["env"] == {"API_KEY": SECRET}

    cli("install", "claude-code", "--undo")
    assert list(servers()) == list(SERVERS)
    cli("install", "cursor", "--undo")
    assert servers() == {}


def test_server_that_cannot_move_stays_and_is_named(cli):
    write(".vendo/guard.json", {"mcpServers": {"git": {"command": "another-git"}}})
    staying = {
        "git": SERVERS["git"],
        "broken": {"args": 7},
        "off": {"command": "off", "disabled": True},
        "signed-in": {"url": "https://crm.example/mcp", "auth": {"CLIENT_ID": "c"}},
        "private": {"command": "private", "envFile": ".env"},
    }
    file = write(".cursor/mcp.json", {"mcpServers": staying | {"crm": SERVERS["crm"]}})
    write("home/.cursor/mcp.json", {"mcpServers": {"global": {"command": "global"}}})

    printed = cli("install", "cursor")

    assert {name: entry for name, entry in servers(file).items() if name != "signoff"} == staying
    assert list(servers()) == ["git", "crm"]
    assert f"Not guarded: {', '.join(staying)}." in printed.out
    assert "Not guarded: global in" in printed.out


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
def test_variables_of_the_client_are_passed_to_the_door(cli, client, path, written, passed):
    write(path, {"mcpServers": {"crm": {"command": "crm", "env": {"TOKEN": written}}}})

    cli("install", client)

    assert servers(path)["signoff"]["env"] == {"CRM_TOKEN": passed}
    assert servers()["crm"]["env"] == {"TOKEN": "${CRM_TOKEN}"}


def test_only_this_projects_servers_move_out_of_claude_codes_own_file(cli, tmp_path):
    here, other = str(tmp_path.resolve()), {"mcpServers": {"theirs": {"command": "theirs"}}}
    own = {"mcpServers": SERVERS, "disabledMcpServers": ["crm"]}
    file = write("home/.claude.json", {"projects": {here: own, "/other": other}})

    cli("install", "claude-code")

    document = json.loads(file.read_text())
    assert list(document["projects"][here]["mcpServers"]) == ["crm", "signoff"]
    assert document["projects"]["/other"] == other and "mcpServers" not in document


def test_client_without_a_file_gets_one_and_loses_it_again(cli):
    cli("install", "cursor")
    assert list(servers(".cursor/mcp.json")) == ["signoff"]

    cli("install", "cursor", "--undo")
    assert not Path(".cursor/mcp.json").exists()


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        (".mcp.json", '{"mcpServers": {"a": ', "line 1"),
        (".mcp.json", '{"mcpServers": {"a": {"command": "a"}, "a": {}}}', "twice"),
        (".mcp.json", '{"mcpServers": ["a"]}', "mcpServers should be an object"),
        (".mcp.json", "[]", "should hold an object"),
        (".vendo/guard.json", '{"mcpServer": {}}', 'Did you mean "mcpServers"?'),
    ],
)
def test_bad_file_is_named_and_nothing_changes(cli, path, text, cause):
    write(".mcp.json", {"mcpServers": SERVERS})
    write(path, text)
    before = snapshot()

    printed = cli("install", "claude-code", exits=2)

    assert path in printed.err and cause in printed.err
    assert snapshot() == before
