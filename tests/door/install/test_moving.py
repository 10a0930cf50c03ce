"""`signoff install` moves servers behind the door, and `--undo` puts them back."""

import hashlib
import json
import stat
import sys
from pathlib import Path

import pytest

from signoff.door.install import moving
from tests.door.doors import ledger_command
from tests.door.install.files import (
    DESKTOP,
    DOOR_ENV,
    SECRET,
    SERVERS,
    edit,
    read,
    servers,
    snapshot,
    write,
)

PACKAGED = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming"


@pytest.mark.parametrize(
    ("client", "kind", "path"),
    [
        ("claude-desktop", "file", f"home/{DESKTOP}/Claude/claude_desktop_config.json"),
        ("claude-desktop", "file", f"home/{PACKAGED}/Claude/claude_desktop_config.json"),
        ("claude-code", "project", ".mcp.json"),
        ("claude-code", "user", "home/.claude.json"),
        ("cursor", "project", ".cursor/mcp.json"),
        ("cursor", "user", "home/.cursor/mcp.json"),
        ("vscode", "project", ".vscode/mcp.json"),
        ("vscode", "user", f"home/{DESKTOP}/Code/User/mcp.json"),
    ],
)
def test_servers_move_behind_the_door_once_and_come_back_exactly(cli, tmp_path, client, kind, path):
    key = "servers" if client == "vscode" else "mcpServers"
    text = "// mine\r\n" + json.dumps({"theme": "dark \ud83d", key: SERVERS})
    file = write(path, text)
    original = file.read_bytes()

    printed = cli("install", client)

    document = json.loads(file.read_text())
    assert document["theme"] == "dark \ud83d"
    signoff = ["-P", "-m", "signoff", "--dir", str(tmp_path.resolve() / ".vendo")]
    assert document[key] == {
        "guarded" if kind == "user" else "signoff": {
            **({"type": "stdio"} if client == "vscode" else {}),
            "command": sys.executable,
            "args": [*signoff, "door", "--install", f"{client}/{kind}"],
            "env": DOOR_ENV,
        }
    }
    assert all(servers()["git"][setting] for setting in ("resources", "prompts", "roots"))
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


def test_undo_respects_what_was_edited_since(cli):
    file = write(".mcp.json", {"mcpServers": SERVERS | {"time": {"command": "absent-time"}}})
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
    assert door["args"][-3:] == ["claude-code/project", "--as", "alice"]
    assert door["env"] == {
        "API_KEY": SECRET,
        "DOCS_API_KEY": "another-secret",
        "SIGNOFF_PRIVATE_ENV": "API_KEY,DOCS_API_KEY",
    }
    assert servers()["docs"]["env"] == {"API_KEY": "${DOCS_API_KEY}"}
    cli("install", "claude-code", "--undo")
    assert servers(file) == SERVERS | {"docs": later}


def test_two_clients_share_a_server_until_both_are_undone(cli):
    for client, path in (("claude-code", ".mcp.json"), ("cursor", ".cursor/mcp.json")):
        write(path, {"mcpServers": SERVERS})
        cli("install", client)
        assert servers(path)["signoff"]["env"] == DOOR_ENV

    cli("install", "claude-code", "--undo")
    assert list(servers()) == list(SERVERS)
    cli("install", "cursor", "--undo")
    assert servers() == {}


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
    assert not Path(".cursor").exists()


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


def test_install_of_the_first_release_is_added_to_and_undone(cli, tmp_path):
    folder, here = tmp_path.resolve() / ".vendo", str(tmp_path.resolve())
    door = {"command": "python", "args": ["-P", "-m", "signoff", "--dir", str(folder), "door"]}
    file = write(
        tmp_path / "home/.claude.json", {"projects": {here: {"mcpServers": {"signoff": door}}}}
    )
    write(".vendo/guard.json", {"mcpServers": {"git": SERVERS["git"]}})
    place = ["projects", here, "mcpServers"]
    moved = {"name": "git", "place": place, "entry": SERVERS["git"], "added": SERVERS["git"]}
    name = hashlib.sha256(str(file).encode()).hexdigest()[:16]
    write(f".vendo/data/installs/{name}.receipt", {"file": str(file), "moved": [moved]})
    write(file, {"projects": {here: {"mcpServers": {"signoff": door, "crm": SERVERS["crm"]}}}})

    assert "install again" in cli("install", "claude-code").out
    assert read(file)["projects"][here]["mcpServers"]["signoff"]["args"] == door["args"]
    cli("install", "claude-code", "--undo")

    assert (read(file), servers()) == ({"projects": {here: {"mcpServers": SERVERS}}}, {})
    assert not list(folder.glob("data/installs/*.receipt"))


def test_servers_at_the_top_level_are_imported_moved_and_put_back(cli):
    file = write(".mcp.json", {"git": SERVERS["git"]})

    cli("init", "--from", ".mcp.json")
    cli("install", "claude-code")
    assert list(read(file)) == ["signoff"] and servers()["git"]["inheritEnv"]

    cli("install", "claude-code", "--undo")
    assert read(file) == servers() == {"git": SERVERS["git"]}


def test_install_whose_door_does_not_start_is_undone(cli, tmp_path, monkeypatch):
    command, *args = ledger_command(tmp_path / "ledger")
    file = write(".mcp.json", {"mcpServers": {"db": {"command": command, "args": args}}})
    original = file.read_bytes()
    monkeypatch.setattr(moving.entry, "local_command", lambda _: ["/bin/sh", "-c", "echo no >&2"])

    assert "its tools. no\nThe install was undone" in cli("install", "claude-code", exits=2).err
    assert (file.read_bytes(), servers()) == (original, {})
