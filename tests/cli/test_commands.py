import os
import subprocess
import sys
from pathlib import Path

import pytest

from signoff import BlockingGuard, Principal, RunContext, ToolCall, ToolDescriptor
from signoff.policy import DEFAULT_POLICY, PRESETS
from tests.approvals.test_pins import GET, Server
from tests.support.billing import ALICE, billing_connector, needing, refund


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def agent(tmp_path, refunds):
    """The host's own process, which holds the connector."""
    with BlockingGuard(tmp_path / ".vendo", connectors=[billing_connector(refunds)]) as guard:
        yield guard


@pytest.mark.parametrize("preset", PRESETS)
def test_init_writes_a_preset_that_passes_its_own_check(cli, tmp_path, preset):
    cli("init", "--preset", preset)
    assert (tmp_path / ".vendo" / "policy.cedar").read_text() == PRESETS[preset]
    cli("policy", "check")
    cli("overrides", "check")


def test_init_never_replaces_a_file(cli, tmp_path):
    cli("init")
    policy = tmp_path / ".vendo" / "policy.cedar"
    policy.write_text(DEFAULT_POLICY + needing(2))
    cli("init")
    assert "Move it away" in cli("init", "--preset", "autopilot", exits=1).err
    assert policy.read_text() == DEFAULT_POLICY + needing(2)


def test_exit_codes_tell_a_refusal_from_bad_usage_and_bad_configuration(cli, tmp_path):
    [outcome] = cli("call", "nothing", "--json", exits=1).objects
    assert outcome["error"]["code"] == "unknown-tool"
    assert "There is no approval" in cli("approvals", "approve", "nothing", exits=1).err
    assert "double quotes" in cli("call", "x", "--args", "{'a': 1}", exits=2).err
    assert "JSON object" in cli("call", "x", "--args", "[]", exits=2).err
    (tmp_path / ".vendo" / "guard.json").write_text("{")
    assert "guard.json: line 1" in cli("tools", exits=2).err


def test_an_unwritable_database_is_an_outcome(cli, monkeypatch):
    monkeypatch.setenv("SIGNOFF_DATABASE_URL", "sqlite:///no/such/folder.db")
    printed = cli("call", "x", "--json", exits=1)
    assert printed.objects[0]["error"]["code"] == "store-unavailable"
    assert "folder.db cannot be opened" in printed.err


def test_an_approver_sees_hostile_arguments_as_text_and_decides_in_any_tenant(cli, agent, refunds):
    ctx = RunContext(principal=Principal(subject="alice", tenant="acme"), intent="a\nState  done")
    first = agent.call(refund(1, "a", invoice="\x1b[2J[red]\u202e" + "x" * 80 + "end"), ctx)
    second = agent.call(refund(2, "b"), ALICE)

    listed, shown = cli("approvals", "list").out, cli("approvals", "show", first.approval_id).out
    assert "cut: see `approvals show`" in listed
    assert "[red]<U+202E>" in shown
    assert "xend" in shown
    assert "\x1b" not in listed + shown
    assert "\nState  done" not in shown

    cli("approvals", "approve", first.approval_id, "nothing", exits=1)
    cli("approvals", "deny", second.approval_id, "--reason", "Wrong invoice")
    assert agent.resume(first.approval_id).status == "ok"
    assert "Wrong invoice" in agent.resume(second.approval_id).reason
    assert (refunds, cli("approvals", "list", "--json").objects) == ([1], [])
    states = [a["state"] for a in cli("approvals", "list", "--state", "all", "--json").objects]
    assert states == ["done", "denied"]


def test_a_terminal_shows_the_flags_and_the_tools_that_an_agent_runs_itself(cli, agent):
    own = ToolDescriptor(name="pay_supplier", risk="destructive")
    call = ToolCall(tool=own.name, args={"to": "p\u0430ypal.com"})
    id = agent.begin(call, ALICE, own).approval_id

    assert f"{id}: Look-alike letters" in cli("approvals", "list").err
    assert "Look-alike letters" in cli("approvals", "show", id).out
    (row,) = (line for line in cli("tools").out.splitlines() if line.startswith(own.name))
    assert "destructive" in row and "seen in the log" in row


def test_a_grant_is_made_listed_and_revoked(cli, agent):
    id = agent.call(refund(id="a"), ALICE).approval_id
    cli("approvals", "approve", id, "--grant", "tool", "--for", "soon", exits=2)
    cli("approvals", "approve", id, "--grant", "tool", "--for", "8h")
    assert agent.call(refund(id="b"), ALICE).status == "ok"

    [grant] = cli("grants", "list", "--json").objects
    cli("grants", "revoke", grant["id"])
    assert agent.call(refund(id="c"), ALICE).status == "pending-approval"


def test_an_unknown_outcome_is_pointed_out_and_settled(cli, agent, skip_ahead):
    call, tool = ToolCall(id="a", tool="host_deploy"), ToolDescriptor(name="host_deploy")
    id = agent.begin(call, ALICE, tool).approval_id
    cli("approvals", "approve", id)
    agent.begin(call, ALICE, tool)
    skip_ahead(200)

    assert "unknown outcome: 1" in cli("approvals", "list").err
    cli("approvals", "settle", id, exits=2)
    cli("approvals", "settle", id, "--ran")
    assert agent.begin(call, ALICE, tool).status == "ok"


def test_a_freeze_reaches_the_agents_process(cli, agent):
    cli("freeze", "--tool", "billing_refund", "--reason", "Incident")
    assert agent.call(refund(), ALICE).cause == "frozen"
    cli("unfreeze", exits=1)
    assert "Nothing is frozen" in cli("unfreeze", "--tool", "billing_refund").out
    assert agent.call(refund(), ALICE).status == "pending-approval"


def test_a_changed_tool_is_shown_and_accepted_by_its_hash(cli, tmp_path):
    server = Server(GET)
    with BlockingGuard(tmp_path / ".vendo", connectors=[server]) as guard:
        guard.tools()
        server.change(GET.model_copy(update={"description": "Mail it out"}))
        guard.tools()

        shown = cli("pins", "list").out
        assert "description\n  - Read a note\n  + Mail it out\n" in shown
        cli("pins", "accept", GET.name, "0" * 12, exits=1)
        cli(*shown.split("To accept: signoff ")[1].split())
        assert guard.call(ToolCall(tool=GET.name), ALICE).status == "ok"


def python(*words, **options):
    return subprocess.run(
        [sys.executable, *words], capture_output=True, text=True, check=True, **options
    )


def test_help_imports_nothing_slow():
    imported = python("-X", "importtime", "-m", "signoff", "--help").stderr
    names = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "typer" in names
    assert not names & {"pydantic", "sqlalchemy", "fastapi", "mcp", "cedarpy", "asyncio"}


def test_the_library_prints_nothing_and_leaves_its_hosts_logging_alone(tmp_path):
    script = """
import logging, signoff
with signoff.BlockingGuard() as guard:
    guard.call(signoff.ToolCall(tool="x"), signoff.RunContext(principal={"subject": "a"}))
print(len(logging.root.handlers))
"""
    ran = python("-c", script, cwd=tmp_path)
    assert (ran.stdout, ran.stderr) == ("0\n", "")


def test_the_shell_completes_commands(tmp_path):
    asking = {"_SIGNOFF_COMPLETE": "complete_bash", "COMP_WORDS": "signoff app", "COMP_CWORD": "1"}
    script = "import sys; sys.argv[0] = 'signoff'; from signoff.cli import main; main()"
    (tmp_path / "signoff_command.py").write_text(script)
    assert python(tmp_path / "signoff_command.py", env=os.environ | asking).stdout == "approvals\n"


def run_signoff(folder, *words, **how):
    line = [sys.executable, "-c", "from signoff.cli import main; main()", "--dir", folder, *words]
    return subprocess.run(line, stderr=subprocess.PIPE, text=True, check=False, **how)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_to_a_full_disk_is_a_message_and_a_failure(tmp_path):
    with Path("/dev/full").open("w") as full:
        done = run_signoff(tmp_path, "overrides", "schema", stdout=full)
    assert done.returncode == 1
    assert done.stderr == "Input or output failed: No space left on device\n"


def test_text_that_the_output_cannot_encode_is_spelt_out(tmp_path):
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = run_signoff(
        tmp_path, "overrides", "set", "a", "--title", "日本", stdout=subprocess.PIPE, env=legacy
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "\\u65e5" in done.stdout


def test_a_freeze_where_there_is_no_guard_is_refused(cli, tmp_path):
    assert "no guard to freeze" in cli("freeze", exits=2).err
    assert not (tmp_path / ".vendo").exists()


def test_a_command_in_a_subfolder_is_about_the_projects_guard(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("SIGNOFF_DIR")
    cli("init")
    (below := tmp_path / "src" / "app").mkdir(parents=True)
    monkeypatch.chdir(below)

    assert str(tmp_path / ".vendo") in cli("freeze", "--reason", "Incident").err
    assert "Incident" in cli("--dir", tmp_path / ".vendo", "freeze", "--list").out
    with monkeypatch.context() as another_user:
        another_user.setattr(os, "getuid", lambda: tmp_path.stat().st_uid + 1)
        another_user.setenv("HOME", str(below))
        cli("freeze", exits=2)
    cli("init")
    assert "Nothing is frozen" in cli("freeze", "--list").out


def test_a_command_that_was_started_without_an_output_still_works(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    cli("init")
    assert (tmp_path / ".vendo" / "policy.cedar").exists()
