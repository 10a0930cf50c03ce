"""`signoff policy`: try a policy before it is in force. None of these commands runs a tool."""

import json
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signoff.base.text import counted
from signoff.cli import common
from signoff.cli.audit_options import From, Tenants, To, make_query
from signoff.cli.resetting import reset
from signoff_connectors.errors import ConfigError, SignoffError

if TYPE_CHECKING:
    from signoff.guard import Guard
    from signoff.model.tool import GradedTool
    from signoff.pipeline.explanation import Explanation
    from signoff.policy import Policy, Verdict
    from signoff.policy.replay import Replayed
    from signoff_connectors.contract import Json
    from signoff_overrides import Overrides

app = typer.Typer(
    help="Check, explain, test, replay and reset the policy, and get suggestions.",
    no_args_is_help=True,
)

_CASES_FILE = "policy-tests.json"
_CALLS_SHOWN = 50


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="Default: the project's policy.")] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help=f"Start nothing: use only the tools in {_CASES_FILE}.")
    ] = False,
    as_json: common.AsJson = False,
) -> None:
    """Find misspelt names, and comparisons that do not fit a tool. Exits 1 on any finding."""
    from signoff.config.settings import read_settings

    policy = _policy(file)
    tools = _described_tools() if offline else common.with_guard(known_tools)
    findings = policy.check(tools.values(), read_settings(common.project()))
    for finding in findings:
        common.print_result(finding, as_json, str(finding))
    if not as_json:
        checked = f"checked against {counted(len(tools), 'tool')}"
        common.say(f"{policy.source}: {counted(len(findings), 'finding')}, {checked}.")
    if findings:
        raise typer.Exit(common.REFUSED)


@app.command()
def explain(
    tool: Annotated[str, typer.Argument(help="A name from `signoff tools`.")],
    args: Annotated[str, typer.Option("--args", metavar="JSON", help="The arguments.")] = "{}",
    subject: Annotated[str, typer.Option("--as", help="Whom the call is for.")] = "agent",
    roles: common.Roles = None,
    attributes: Annotated[str, typer.Option(metavar="JSON", help="The principal's tags.")] = "{}",
    tenant: common.Tenant = "",
    presence: Annotated[
        Literal["present", "away"], typer.Option(help="Whether the user is there.")
    ] = "present",
    venue: Annotated[str, typer.Option(help="Where the call is made.")] = "cli",
    agent: Annotated[str, typer.Option(help="The agent that makes the call.")] = "",
    run_id: Annotated[str, typer.Option("--run", help="The run that the call belongs to.")] = "",
    workspace: Annotated[
        Path | None, typer.Option(help="The folder that the agent works in.")
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Show a call's grade, the policies that decide it and the approvals that it needs."""
    from signoff_connectors.contract import Principal, RunContext, ToolCall

    call = ToolCall(tool=tool, args=common.json_object(args, "--args"))
    tags = common.json_object(attributes, "--attributes")
    principal = Principal(subject=subject, tenant=tenant, roles=roles or [], attributes=tags)
    ctx = RunContext(
        principal=principal,
        presence=presence,
        venue=venue,
        agent=agent,
        run_id=run_id,
        workspace=workspace and str(workspace.absolute()),
    )

    report = _report(
        common.with_guard(lambda it: it.internals.explain(call, ctx, _described_tools))
    )
    if as_json:
        common.print_json(report)
        return
    flags = {
        "open world": report["openWorld"],
        "reveals secrets": report["revealsSecrets"],
        "chooses a host": report["choosesHost"],
        "untrusted": report["untrusted"],
    }
    common.print_fields(
        {
            "Tool": report["tool"],
            "Toolkit": report["toolkit"],
            "Connector": report["connector"],
            "Grade": f"{report['risk']} ({report['riskSource']}): {report['riskReason']}",
            "Flags": ", ".join(flag for flag, raised in flags.items() if raised),
            "Arguments": json.dumps(report["args"], ensure_ascii=False),
            "Facts": report["facts"] and json.dumps(report["facts"], ensure_ascii=False),
            "It does": report["sentence"],
            "Effect": report["effect"] and json.dumps(report["effect"], ensure_ascii=False),
            "Run so far": json.dumps(report["run"]) if any(report["run"].values()) else None,
            "Limits passed": ", ".join(report["limits"]),
            "Preview": report["preview"],
            "Decision": report["decision"],
            "Approvals": report["approvals"],
            "Expires": report["expires"],
            "Grants from": ", ".join(report["grantedBy"]),
            "Policies": ", ".join(report["policyIds"]),
            "Reason": report["reason"],
        }
    )


@app.command()
def test(
    file: Annotated[
        Path | None, typer.Argument(help=f"The cases. Default: the project's {_CASES_FILE}.")
    ] = None,
    policy_file: Annotated[
        Path | None, typer.Option("--policy", help="Default: the project's policy.")
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Run a file of cases against the policy. Exits 1 if one fails."""
    from signoff.base import clock
    from signoff.config.settings import read_settings
    from signoff.pipeline.call_grading import CallGrader
    from signoff.pipeline.policy_cases import CaseFile, run_case
    from signoff_connectors.files import read_model

    file = file or common.options.folder / _CASES_FILE
    policy, written = _policy(policy_file), read_model(file, CaseFile)
    if not written.cases:
        raise ConfigError(f'{file}: has no "cases", so it would pass whatever the policy said')
    tools = written.described(_overrides())
    if any(case.tool not in tools for case in written.cases):
        tools = common.with_guard(known_tools) | tools

    failed, project = 0, common.project()
    settings = read_settings(project)
    grader = CallGrader(project.folder.absolute(), settings.commands)
    for case in written.cases:
        failures = run_case(case, policy, tools, clock.now(), grader.here(), settings)
        failed += bool(failures)
        if as_json:
            common.print_json({"name": case.label, "passed": not failures, "failures": failures})
        else:
            common.print_fields(
                {"FAIL" if failures else "ok  ": "\n".join([case.label, *failures])}
            )
    if not as_json:
        common.say(f"{len(written.cases) - failed} passed, {failed} failed.")
    if failed:
        raise typer.Exit(common.REFUSED)


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(metavar="NEW.cedar", help="The policy to try.")],
    start: From = None,
    end: To = None,
    tool: Annotated[list[str] | None, typer.Option(help="Only this tool's calls.")] = None,
    tenant: Annotated[list[str] | None, typer.Option(help="Only this tenant's calls.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """List the logged calls that another policy would decide differently, or cannot judge."""
    from signoff.policy.check_settings import limit_names
    from signoff.policy.replay import replay
    from signoff_audit.log import document
    from signoff_audit.queries import stream

    policy = _policy(file)
    query = make_query(start, end, kind=["policy-decision"], tool=tool, tenant=tenant)
    totals: Counter[str] = Counter()
    groups: Counter[tuple[str, ...]] = Counter()
    rows: list[tuple[object, ...]] = []
    # The database alone, so that a replay adds nothing to the log and needs no signing key.
    store, settings, _ = common.open_store()
    with closing(store), store.snapshot() as db:
        decisions = (row.event() for row in stream(db, query, payloads=True))
        for call in replay(policy, decisions, partial(document, db), limit_names(settings)):
            totals[call.finding] += 1
            if call.finding != "same" and as_json:
                common.print_json(call)
            elif call.finding != "same":
                event, change = call.event, _change(call)
                groups[change] += 1
                if len(rows) < _CALLS_SHOWN:
                    rows.append((event.index, event.call_id, event.subject, *change))

    headers = ("TOOL", "WAS", "WOULD BE", "POLICIES")
    common.print_table(("EVENT", "CALL", "PRINCIPAL", *headers), rows)
    if groups.total() > len(rows):
        common.say(f"\nThose are the first {len(rows)}; --json lists every call. In all:\n")
        common.print_table(("CALLS", *headers), ((n, *each) for each, n in groups.most_common()))
    (common.warn if as_json else common.say)(
        f"{counted(totals.total(), 'call')}: {totals['different']} would be decided differently, "
        f"{totals['same']} the same, and {totals['unjudged']} cannot be judged."
    )


@app.command()
def suggest(
    start: From = None,
    tool: Annotated[list[str] | None, typer.Option(help="Only this tool's calls.")] = None,
    tenant: Tenants = None,
    as_json: common.AsJson = False,
) -> None:
    """Propose permits for the calls that people keep approving. It changes no file."""
    from signoff.approvals import suggestions

    query = make_query(start or f"{suggestions.PERIOD_DAYS}d", None, tool=tool, tenant=tenant)
    policy, file = _policy(None), common.project().policy_file
    with closing(common.open_store()[0]) as store, store.snapshot() as db:
        found = suggestions.suggest(db, query, policy, _overrides())

    for each in found:
        saving = f"It would have saved {counted(each.calls, 'prompt')}."
        common.print_result(each, as_json, f"\n// {saving} {each.reason}\n{each.cedar}")
    if not found:
        needs = f"A rule needs {suggestions.FEWEST} like calls that people approved"
        common.warn(f"Nothing to suggest. {needs}, and must cover none that anyone refused.")
    elif file.exists():
        common.warn(f"\nRead each rule, and add those that you want to {file}.")
    else:
        common.warn(f"\nThere is no {file}. Run `signoff init`, and add the rules that you want.")


app.command()(reset)


def _policy(file: Path | None) -> "Policy":
    from signoff.config.rule_files import read_policy
    from signoff.policy import DEFAULT_POLICY, Policy

    own = common.project().policy_file
    if file or own.exists() or own.is_symlink():
        return read_policy(file or own)
    return Policy(DEFAULT_POLICY, "the default policy")


def _overrides() -> "Overrides":
    from signoff_overrides import read_overrides

    return read_overrides(common.project().overrides_file)


def _described_tools() -> dict[str, "GradedTool"]:
    from signoff.pipeline.policy_cases import CaseFile
    from signoff_connectors.files import read_model

    file = common.options.folder / _CASES_FILE
    return read_model(file, CaseFile).described(_overrides()) if file.exists() else {}


async def known_tools(guard: "Guard") -> dict[str, "GradedTool"]:
    """The connectors' tools, and those that live in a host's process: described, or logged."""

    tools, failures = await guard.internals.inventory(None)
    if down := [f"{name} is not available: {why}" for name, why in failures.items()]:
        advice = f"Or describe the tools in {_CASES_FILE}, and give `check` the option --offline."
        raise SignoffError("\n".join([*down, advice]))
    hosts = await guard.internals.logged_tools() | _described_tools()
    return hosts | {tool.name: tool for tool in tools}


def _report(explanation: "Explanation") -> "Json":
    from signoff_connectors.durations import format_duration

    tool, verdict, reading = explanation.tool, explanation.verdict, explanation.reading
    asks = verdict.decision == "ask" and not explanation.stop
    return {
        "tool": tool.name,
        "toolkit": tool.toolkit,
        "connector": tool.connector,
        "risk": tool.risk,
        "riskSource": tool.risk_source,
        "riskReason": tool.risk_reason,
        "openWorld": tool.open_world,
        "revealsSecrets": tool.reveals_secrets,
        "choosesHost": tool.chooses_host,
        "untrusted": tool.untrusted,
        "sentence": reading and reading.sentence,
        "effect": reading and reading.effect.to_json(),
        "run": explanation.run.facts(),
        "limits": explanation.limits,
        "local": explanation.local,
        "args": explanation.args,
        "facts": explanation.facts,
        "preview": explanation.preview,
        "decision": "block" if explanation.stop else verdict.decision,
        "approvals": None if explanation.stop else verdict.approvals,
        "grantedBy": [vote.voter.subject for vote in explanation.grants],
        "expires": format_duration(verdict.expires) if asks and verdict.expires else None,
        "policyIds": [] if explanation.stop else list(verdict.policy_ids),
        "reason": explanation.stop or (asks and explanation.concern) or verdict.reason,
    }


def _change(call: "Replayed") -> tuple[str, ...]:
    tool, was = call.event.tool or "", _decision(call.logged)
    if call.verdict is None:
        return tool, was, f"cannot be judged ({call.obstacle})", ""
    return tool, was, _decision(call.verdict), ", ".join(call.verdict.policy_ids)


def _decision(verdict: "Verdict") -> str:
    if verdict.approvals:
        return f"ask {verdict.approvals}"
    return "block (policy-error)" if verdict.cause == "policy-error" else verdict.decision
