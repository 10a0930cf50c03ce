import json
import sys
from contextlib import suppress

import pytest

from signoff import CallStopped, Principal, RunContext, ToolCall
from signoff.cli import main
from signoff.policy import DEFAULT_POLICY, PRESETS
from tests.support.billing import ADMIN, ALICE, BOB, Shop, events, needing, refund

REFUND = {
    "risk": "destructive",
    "inputSchema": {"required": ["amount"], "properties": {"amount": {"type": "integer"}}},
}
DEAD_SERVER = {"files": {"command": "no-such-program-for-signoff"}}
CALLS = '(principal, action == Action::"call", resource)'


class Project(Shop):
    def cases(self, *cases, tools=None):
        written = {"tools": {"billing_refund": REFUND} if tools is None else tools, "cases": cases}
        (self.folder / "policy-tests.json").write_text(json.dumps(written))

    def draft(self, text):
        (file := self.folder / "new.cedar").write_text(text)
        return str(file)

    def calls(self, *calls, ctx=ALICE):
        guard = self.guards[0] if self.guards else self.open()
        return [guard.wait(guard.call(call, ctx)) for call in calls]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / ".vendo", None)
    yield project
    for guard in project.guards:
        guard.close()


@pytest.fixture
def run(project, monkeypatch, capsys):
    """Runs `signoff policy`, and returns its exit code and what it printed."""

    def run(*words):
        monkeypatch.setattr(
            sys, "argv", ["signoff", "--dir", str(project.folder), "policy", *words]
        )
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        printed = (
            [json.loads(line) for line in out.splitlines()] if "--json" in words else out + err
        )
        return stopped.value.code, printed

    return run


def case(amount, expect, **more):
    return {"tool": "billing_refund", "args": {"amount": amount}, "expect": expect, **more}


def test_check_knows_a_hosts_tools_from_the_log_and_fails_on_a_slip(project, run):
    project.policy(DEFAULT_POLICY + needing(2, above=1000))
    project.calls(refund())
    code, printed = run("check")
    assert code == 0
    assert "0 findings, checked against 1 tool." in printed

    slip = project.draft(needing(2).replace("amount", "amont"))
    code, [misspelt, _] = run("check", slip, "--json")
    assert (code, misspelt["file"], misspelt["line"]) == (1, slip, 2)
    assert 'Did you mean "amount"?' in misspelt["message"]


def test_check_names_the_line_of_a_broken_policy(project, run):
    project.policy("\n\npermit (principal, action);")
    code, printed = run("check")
    assert code == 2
    assert "policy.cedar: line 3: " in printed


def test_check_does_not_pass_a_policy_whose_tools_it_cannot_see(project, run):
    project.settings(mcpServers=DEAD_SERVER)
    project.policy(needing(2))
    project.cases()
    assert run("check", "--offline")[0] == 0
    assert not (project.folder / "data").exists()
    code, printed = run("check")
    assert code == 1
    assert "files is not available" in printed


def test_explain_shows_grade_policies_and_approvals_and_runs_nothing(project, run):
    project.policy(PRESETS["autopilot"] + needing(2, above=1000))
    project.calls(refund(5))
    args = ["billing_refund", "--args", '{"invoice": "A", "amount": 5000}']
    code, [report] = run("explain", *args, "--json")
    assert (code, report["risk"], report["riskSource"]) == (0, "destructive", "declared")
    assert (report["decision"], report["approvals"]) == ("ask", 2)
    assert report["policyIds"] == ["refunds-above-1000", "everything-runs"]
    assert "Approvals  2" in run("explain", *args)[1]
    guard = project.guards[0]
    assert (project.refunds, guard.wait(guard.approvals.pending())) == ([5], [])


def test_commands_see_the_tools_of_a_connector(project, run, monkeypatch):
    monkeypatch.setattr("signoff.guard.configured_connectors", lambda *_: [project.billing])
    project.policy(PRESETS["autopilot"] + needing(2, above=1000))
    assert "0 findings, checked against 2 tools." in run("check")[1]
    project.cases(case(5, "invalid"), case(5, "run", args=refund(5).args), tools={})
    assert run("test")[0] == 0
    _, [report] = run(
        "explain", "billing_refund", "--args", json.dumps(refund(5000).args), "--json"
    )
    assert (report["approvals"], project.refunds) == (2, [])


def test_explain_takes_the_principal_and_the_overrides_into_account(project, run):
    project.cases()
    project.policy(f'{DEFAULT_POLICY}permit {CALLS} when {{ principal in Role::"boss" }};')

    def decision(*more):
        return run("explain", "billing_refund", "--args", '{"amount": 5}', *more, "--json")[1][0][
            "decision"
        ]

    assert (decision(), decision("--role", "boss")) == ("ask", "run")
    project.overrides(billing_refund={"confirmEach": True})
    assert decision("--role", "boss") == "ask"
    project.overrides(billing_refund={"disabled": True})
    assert decision("--role", "boss") == "block"


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["nothing"], 1, 'There is no tool named "nothing"'),
        (["billing_refund"], 1, "'amount' is a required property"),
        (["billing_refund", "--args", "[1]"], 2, "--args must be a JSON object"),
    ],
)
def test_explain_says_what_is_wrong_with_a_call(project, run, words, code, message):
    project.cases()
    result = run("explain", *words)
    assert result[0] == code
    assert message in result[1]


def test_described_cases_run_without_a_server_or_a_database(project, run):
    project.settings(mcpServers=DEAD_SERVER)
    project.policy(DEFAULT_POLICY + needing(2, above=1000))
    voters = {"mayApprove": [BOB.to_json()], "mayNotApprove": ["eve"]}
    project.cases(
        case(5000, "ask", approvals=2, **voters), case("5", "invalid"), case(2**70, "error")
    )
    code, printed = run("test")
    assert code == 0
    assert "3 passed, 0 failed." in printed
    assert not (project.folder / "data").exists()
    assert run("test", "--policy", project.draft(DEFAULT_POLICY))[0] == 1


def test_a_described_mcp_tool_has_the_toolkit_and_connector_of_the_real_one(project, run):
    groups = 'resource in Toolkit::"files" && resource in Connector::"mcp:files"'
    project.policy(f"permit {CALLS} when {{ {groups} }};")
    project.cases(
        {"tool": "mcp_files_move_file", "expect": "run"}, tools={"mcp_files_move_file": {}}
    )
    assert run("test")[0] == 0


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (case(5, "run"), "expected run, got ask"),
        (case(5, "invalid"), "expected invalid, got ask"),
        (case("5", "block"), "expected block, got invalid"),
        (case(2**70, "block"), "expected block, got error"),
        (case(5000, "ask", approvals=1), "expected approvals: 1, got 2"),
        (case(5, "ask", policies=["refunds-above-1000"]), "which are: approved-calls-run"),
        (case(5, "ask", mayApprove=["eve"]), "expected that eve may approve"),
        (case(5, "ask", mayNotApprove=[BOB.to_json()]), "bob may not approve, but they may"),
        (case(5, "block", tool="billing_refnd"), 'Did you mean "billing_refund"?'),
    ],
)
def test_a_wrong_expectation_fails_and_says_why(project, run, wrong, message):
    project.policy(DEFAULT_POLICY + needing(2, above=1000))
    project.cases(case(5, "ask"), wrong)
    code, [first, second] = run("test", "--json")
    assert (code, first["passed"], second["passed"]) == (1, True, False)
    assert message in second["failures"][0]


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ([], 'has no "cases"'),
        ([case(5, "ask", aprovals=2)], 'Did you mean "approvals"?'),
        ([case(5, "run", approvals=2)], '"approvals" goes only with'),
        ([case(5, "allow")], "cases.0.expect"),
        ([case(5, "ask", now="2026")], "2026-12-01T09:30:00Z"),
        ([case(5, "ask", now="2026-12-01T09:30")], "timezone"),
    ],
)
def test_a_mistake_in_the_cases_is_bad_configuration(project, run, cases, message):
    project.cases(*cases)
    code, printed = run("test")
    assert code == 2
    assert message in printed


def changes(printed):
    return {
        call["callId"]: call["obstacle"] or (call["was"]["approvals"], call["wouldBe"]["approvals"])
        for call in printed
    }


def test_replay_shows_what_a_strict_policy_would_have_stopped_and_writes_nothing(project, run):
    project.policy(PRESETS["autopilot"])
    lookup = ToolCall(id="read", tool="billing_get_invoice", args={"invoice": "A"})
    project.calls(lookup, refund(5, "small"), refund(5000, "large"), refund(2**70, "huge"))
    guard = project.guards[0]
    before = guard.wait(events(guard))
    strict = project.draft(DEFAULT_POLICY + needing(2, above=1000))

    code, printed = run("replay", strict, "--json")
    assert (code, changes(printed)) == (0, {"small": (0, 1), "large": (0, 2), "huge": (0, None)})
    _, table = run("replay", strict)
    assert "block (policy-error)" in table
    assert "4 calls: 3 would be decided differently, 1 the same, and 0 cannot be judged." in table
    assert run("replay", strict, "--tool", "billing_get_invoice", "--json") == (0, [])
    assert guard.wait(events(guard)) == before


def test_replay_of_the_policy_in_force_finds_no_difference_and_counts_each_call_once(project, run):
    text = f"""{DEFAULT_POLICY}{needing(9, above=1000)}
    permit {CALLS} when {{
      context.presence == "away" && context.venue == "cron" && context.agent == "clerk" &&
      context.tenant == "acme" && principal in Role::"staff" && principal.getTag("level") > 1 &&
      context.now > datetime("2020-01-01")
    }};"""
    project.policy(text)
    project.overrides(billing_get_invoice={"confirmEach": True})
    clerk = Principal(subject="x", tenant="acme", roles=["staff"], attributes={"level": 2})
    night = RunContext(principal=clerk, presence="away", venue="cron", agent="clerk")
    lookup = ToolCall(id="read", tool="billing_get_invoice", args={"invoice": "A"})
    parked, _, _ = project.calls(refund(5), refund(5000, "blocked"), lookup)
    guard = project.guards[0]
    guard.wait(guard.approvals.approve(parked.approval_id, by=BOB))
    project.calls(refund(5))
    project.calls(refund(7), ctx=night)
    assert project.refunds == [5, 7]
    assert (
        "4 calls: 0 would be decided differently, 4 the same"
        in run("replay", project.draft(text))[1]
    )


def test_replay_does_not_guess_at_what_was_redacted_or_erased(project, run):
    project.policy(PRESETS["autopilot"])
    guard = project.open()

    @guard.protect(risk="write")
    def sign_in(user: str, password: str): ...

    with guard.context(ALICE, call_id="secret"), suppress(CallStopped):
        sign_in("root", "correct horse")
    project.calls(refund(5, "forgotten"), ctx=RunContext(principal=Principal(subject="gone")))
    guard.wait(guard.audit.erase(by=ADMIN, subject="gone"))

    def forbidding(condition):
        text = f"{PRESETS['autopilot']}forbid {CALLS} when {{ {condition} }};"
        return changes(run("replay", project.draft(text), "--json")[1])

    assert forbidding('context.input.password like "correct*"') == {
        "secret": "redacted",
        "forgotten": "erased",
    }
    assert forbidding('context.input.user == "root"') == {
        "secret": (0, None),
        "forgotten": "erased",
    }


def test_a_long_replay_is_summed_up(project, run):
    project.policy(PRESETS["autopilot"])
    project.calls(*(refund(n, f"c{n}") for n in range(52)))
    _, printed = run("replay", project.draft(PRESETS["readonly"]))
    assert "Those are the first 50" in printed
    assert printed.splitlines()[-2].split() == [
        "52",
        "billing_refund",
        "run",
        "block",
        "only-reads",
    ]


def test_replay_without_a_log_says_so(project, run):
    code, printed = run("replay", project.draft(DEFAULT_POLICY))
    assert code == 1
    assert "There is no audit log" in printed
