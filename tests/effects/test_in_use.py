"""Declared arguments, as the commands, the adapters and the console show them."""

import json
import subprocess
from itertools import pairwise

import pytest

from signoff import SignoffError
from signoff.integrations import openai
from signoff.policy import DEFAULT_POLICY, PRESETS, Policy
from signoff.risk import grade
from signoff.risk.languages import suggest
from signoff_connectors.contract import ToolDescriptor
from signoff_overrides import Overrides
from tests.support import needs
from tests.support.billing import ALICE, Shop
from tests.support.service import serve
from tests.support.workbench import dev, sh, workbench

PUSH = "git add . && git push --force origin main # <b>"


@pytest.fixture
def project(tmp_path):
    project = Shop(tmp_path / ".vendo", None)
    yield project
    for guard in project.guards:
        guard.close()


@pytest.fixture
def parked(project):
    """A guard, with a force-push and a fetch after an untrusted ticket waiting."""
    guard = project.open(workbench())
    calls = sh(PUSH), dev("get_ticket"), dev("fetch", url="https://stranger.example")
    push, _, fetch = [guard.wait(guard.call(call, ALICE)).approval_id for call in calls]
    return guard, push, fetch


def tool(name, *parameters, **described):
    schema = {"properties": {each: {"type": "string"} for each in parameters}}
    descriptor = ToolDescriptor(name=name, input_schema=schema, **described)
    return grade(descriptor, Overrides(), connector="c")


def test_terminal_shows_the_sentence_the_part_and_the_earlier_call(cli, parked):
    _, push, fetch = parked
    lines = cli("approvals", "show", push).out.splitlines()
    assert any("Force-pushes to origin" in line for line in lines)
    command, marks = next(pair for pair in pairwise(lines) if "^" in pair[1])
    assert command[marks.index("^") : len(marks)] == "git push --force origin main"
    assert "Earlier in this run, dev_get_ticket" in cli("approvals", "show", fetch).out


def test_console_shows_them_too_and_offers_no_grant_for_any_command(parked):
    guard, push, fetch = parked
    with serve(guard) as console:
        bob = console.session("bob", "approver")
        page, inbox = bob.get(f"/approvals/{push}").text, bob.get("/").text
        assert '<mark class="part">git push --force origin main</mark> # &lt;b&gt;' in page
        assert "Force-pushes to origin" in page and "Force-pushes to origin" in inbox
        assert 'value="tool"' not in page
        assert "dev_get_ticket" in bob.get(f"/approvals/{fetch}").text.partition("Arguments")[0]


def test_callers_claim_is_read_in_its_folders_without_a_look_at_our_disk(project):
    project.overrides(host_bash={"arguments": {"command": "shell"}})
    body = {"tool": "host_bash", "descriptor": {"name": "host_bash"}, "workspace": "/srv/app"}
    with serve(guard := project.open()) as service:
        http = service.http(service.token("alice", "caller"))
        listing, change = [
            http.post("/v1/claims", json=body | {"args": {"command": command}}).json()
            for command in ("ls", "touch a")
        ]
        approval = guard.wait(guard.approvals.get(change["approvalId"]))
    assert listing["status"] == "claimed"
    assert (approval.context.workspace, approval.effect.scope) == ("/srv/app", "machine")


def test_explain_and_replay_agree_with_the_live_calls(cli, project, parked):
    fetch = "policy", "explain", "dev_fetch", "--args", '{"url": "https://a.example"}', "--json"
    assert cli(*fetch, "--as", "alice").objects[0]["decision"] == "run"
    assert cli(*fetch, "--as", "alice", "--run", "chat-7").objects[0]["decision"] == "ask"
    touch = "policy", "explain", "dev_bash", "--args", '{"command": "touch a"}', "--json"
    [report] = cli(*touch, "--workspace", "/srv/app").objects
    assert (report["risk"], report["effect"]["scope"]) == ("write", "workspace")

    (draft := project.folder / "new.cedar").write_text(
        DEFAULT_POLICY
        + """forbid (principal, action == Action::"call", resource)
        when { context.effect has commands && context.effect.commands.contains("git push") };"""
    )
    changed = cli("policy", "replay", draft, "--json").objects
    assert [(each["tool"], each["wouldBe"]["decision"]) for each in changed] == [
        ("dev_bash", "block")
    ]


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ('context.input has to && context.input.to like "*@example.com"', "context.effect.domains"),
        ('context.input has c && context.input.c like "ls *"', 'Declare it as "shell"'),
        ('resource.risk == "read" && context.effect.hosts.isEmpty()', "`context.effect has hosts`"),
        ("context.run.untrustd", 'Did you mean "untrusted"?'),
        ('context.run.denials == "3"', "a whole number"),
        ('context.run.tools.contains("dev_zrok")', 'Did you mean "dev_zork"?'),
        ('context.effect.understood && context.effect.scope == "local"', "is never"),
        ('context.effect has hosts && context.effect.hosts.contains("A.example")', "lower case"),
    ],
)
def test_check_knows_the_effect_and_the_run(condition, said):
    policy = Policy(
        f'forbid (principal, action == Action::"call", resource) when {{ {condition} }};'
    )
    [finding] = policy.check([tool("dev_zork", "c", "to", arguments={"c": "shell"})])
    assert said in finding.message


def test_doctor_tells_a_policy_that_lacks_the_rule_on_addresses(cli, project):
    rules = DEFAULT_POLICY.split("\n\n")
    older = "\n\n".join(rule for rule in rules if "chooses_host" not in rule)
    for text in older, *PRESETS.values():
        project.policy(text)
        assert ("chooses_host" in cli("doctor").out) == (text == older)


@pytest.mark.parametrize(
    ("described", "expected"),
    [
        (tool("mcp_fetch_fetch", "url"), {"url": "url"}),
        (tool("host_bash", "command", "cwd", "env"), {"command": "shell", "cwd": "cwd"}),
        (tool("host_run_powershell", "command"), {}),
        (
            tool("mcp_postgres_query", "query", "params"),
            {"query": "sql:postgres", "params": "text"},
        ),
        (tool("mcp_docs_search", "query"), {}),
        (
            tool("gmail_send", "recipient_email", "cc", "body"),
            {"recipient_email": "email", "cc": "email"},
        ),
        (tool("mcp_github_get_file_contents", "owner", "repo", "path"), {}),
    ],
)
def test_suggestions_by_name(described, expected):
    assert suggest(described) == expected


def test_suggestions_fit_the_real_filesystem_and_git_servers(cli, project, tmp_path, warm_python):
    needs.module("mcp_server_git")
    subprocess.run(["git", "init", "-q", work := tmp_path / "work"], check=True)
    (work / ".env").write_text("KEY=1")
    (work / "notes.txt").symlink_to(".env")
    files = {"command": str(needs.node_path(".bin", "mcp-server-filesystem")), "args": [str(work)]}
    git = {"command": warm_python[0], "args": [*warm_python[1:], "-m", "mcp_server_git"]}
    project.settings(mcpServers={"files": files, "git": git})

    found = {
        e["tool"]: e["arguments"] for e in cli("overrides", "suggest", "--apply", "--json").objects
    }
    assert found["mcp_files_read_multiple_files"] == {"paths": "path"}
    assert found["mcp_files_search_files"] == {"path": "path"}
    assert found["mcp_files_edit_file"] == {"path": "path:write"}
    assert found["mcp_files_move_file"] == {"source": "path:write", "destination": "path:write"}
    assert found["mcp_git_git_diff"] == {"repo_path": "path"}
    assert found["mcp_git_git_add"] == {"repo_path": "path:write", "files": "path"}
    assert "mcp_files_list_allowed_directories" not in found

    cli("call", "mcp_files_list_directory", "--args", json.dumps({"path": str(work)}))
    linked = json.dumps({"path": str(work / "notes.txt")})
    cli("call", "mcp_files_read_text_file", "--args", linked, exits=3)


async def test_adapter_declares_for_the_agents_own_tools(local_shop):
    guard, ran = local_shop.open(), []
    signoff = openai.Signoff(guard, "alice", arguments={"run_sql": {"sql": "sql"}})
    call = {"id": "1", "function": {"name": "run_sql", "arguments": '{"sql": "SELECT 1"}'}}
    messages = [{"role": "user", "content": "Count"}, {"role": "assistant", "tool_calls": [call]}]
    await signoff.results(messages, functions={"run_sql": lambda sql: ran.append(sql)})
    assert ran == ["SELECT 1"]
    with pytest.raises(SignoffError, match="not a SQL dialect"):
        openai.Signoff(guard, "alice", arguments={"run_sql": {"sql": "sql:pg"}})
