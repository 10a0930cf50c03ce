import codecs
import json
import re
import stat

import pytest

from signoff import ConfigError, Guard, ToolCall
from signoff.policy import DEFAULT_POLICY
from tests.support.billing import ALICE, ALLOW_ALL, events, refund


async def test_a_missing_folder_means_defaults_and_a_private_data_folder(tmp_path):
    async with Guard(tmp_path / ".vendo") as guard:
        assert await guard.tools() == []
    data = tmp_path / ".vendo" / "data"
    assert stat.S_IMODE(data.stat().st_mode) == 0o700
    assert (data / ".gitignore").read_text() == "*\n"


async def test_a_slip_of_the_folder_never_gives_a_guard_the_defaults(tmp_path, monkeypatch):
    (tmp_path / ".vendo").mkdir()
    (tmp_path / ".vendo" / "policy.cedar").write_text("forbid (principal, action, resource);")
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")

    for slip in ".vendo", tmp_path:
        with pytest.raises(ConfigError, match=re.escape(f"Did you mean {tmp_path / '.vendo'}?")):
            Guard(slip)
    assert not list((tmp_path / "src").iterdir())

    (tmp_path / "src" / ".vendo").mkdir()
    async with Guard(".vendo") as separate:
        assert await separate.tools() == []


def test_commands_do_not_take_a_project_for_its_guards_folder(cli, tmp_path):
    cli("init")

    assert "Did you mean" in cli("--dir", tmp_path, "doctor", exits=2).err
    assert not (tmp_path / "data").exists()


def test_a_shell_without_the_databases_variable_freezes_no_other(cli, tmp_path, monkeypatch):
    cli("init")
    monkeypatch.setenv("SIGNOFF_DATABASE_URL", f"sqlite:///{tmp_path}/shared.db")
    cli("tools")
    monkeypatch.delenv("SIGNOFF_DATABASE_URL")

    for command in "freeze", "approvals list", "audit acknowledge --reason r":
        refusal = cli(*command.split(), exits=2).err
        assert "shared.db, but SIGNOFF_DATABASE_URL is not set" in refusal
    assert not (tmp_path / ".vendo" / "data" / "signoff.db").exists()


async def test_files_saved_on_windows_are_the_same_version(local_shop):
    local_shop.policy(ALLOW_ALL)
    local_shop.overrides(billing_refund={"risk": "write"})
    local_shop.settings(approvalExpiry="8h")
    await local_shop.open().tools()
    for file in local_shop.folder.glob("*.*"):
        text = file.read_text().replace("{", "{\n") if file.suffix == ".json" else file.read_text()
        file.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())

    guard = local_shop.open()
    assert (await guard.call(refund(), ALICE)).status == "ok"
    assert len(await events(guard, kind="config")) == 1


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("guard.json", '{\n  "plugins": [],\n}', "line [23], .*: JSON allows no comma"),
        ("guard.json", '{"mcpservers": {}}', 'unknown key "mcpservers". Did you mean "mcpServers"'),
        ("guard.json", '{"lease": 5, "lease": 6}', '"lease" appears twice'),
        ("guard.json", '{"callTimeout": "soon"}', 'callTimeout: "soon" is not a duration'),
        ("guard.json", '{"database": "${NO_SUCH_URL}"}', "database needs .* NO_SUCH_URL"),
        ("guard.json", json.dumps({"limits": [{"max": 1}]}), 'limits.0: .* "count" or "sum"'),
        ("policy.cedar", "\n\npermit (principal, action resource);", "line 3"),
        ("overrides.json", "{", "line 1"),
    ],
)
async def test_a_broken_file_stops_the_start_and_names_its_cause(local_shop, name, text, words):
    (local_shop.folder / name).write_text(text)
    with pytest.raises(ConfigError, match=f"{name}.*{words}"):
        await local_shop.open().tools()


async def test_a_broken_reload_keeps_the_last_good_version_and_is_audited(local_shop):
    local_shop.policy(ALLOW_ALL)
    guard = local_shop.open()
    await guard.tools()

    local_shop.policy("permit (")
    for id in "ab":
        assert (await guard.call(refund(id=id), ALICE)).status == "ok"
    local_shop.policy(DEFAULT_POLICY)
    assert (await guard.call(refund(id="c"), ALICE)).status == "pending-approval"

    failures = await events(guard, kind="config", action="reload-failed")
    assert any("line 1" in event.payload["error"] for event in failures)


async def test_an_override_wins_over_a_declared_grade_and_can_disable(local_shop):
    guard = local_shop.open()
    read = ToolCall(tool="billing_get_invoice", args={"invoice": "A"})
    local_shop.overrides(billing_refund={"risk": "read"}, billing_get_invoice={"disabled": True})

    assert (await guard.call(refund(), ALICE)).status == "ok"
    assert (await guard.call(read, ALICE)).cause == "disabled"
    assert [tool.name for tool in await guard.tools(ALICE)] == ["billing_refund"]


async def test_a_tool_kept_off_an_agents_list_is_blocked_for_agents_only(local_shop):
    local_shop.overrides(billing_get_invoice={"audience": "operator"})
    guard = local_shop.open()
    read = ToolCall(tool="billing_get_invoice", args={"invoice": "A"})
    for venue, status in ("agent", "blocked"), ("mcp", "blocked"), ("cli", "ok"):
        assert (await guard.call(read, ALICE.model_copy(update={"venue": venue}))).status == status
