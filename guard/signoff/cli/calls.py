"""`signoff tools` and `signoff call`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.cli import common

if TYPE_CHECKING:
    from signoff.guard import Guard
    from signoff_connectors.contract import ToolOutcome


def tools(as_json: common.AsJson = False) -> None:
    """List every tool with its grade, and where the grade comes from."""

    from signoff.base.text import counted
    from signoff.risk.languages import suggest

    async def work(guard: "Guard") -> dict[str, str]:
        graded, failures = await guard.internals.inventory(None)
        listed = {tool.name for tool in graded}
        graded += await guard.internals.unlisted_tools(graded, failures)
        changed = {change.tool for change in await guard.pins.changes()}
        rows = []
        for tool in graded:
            if as_json:
                common.print_json(tool)
                continue
            flags = {
                "disabled": tool.disabled,
                "confirm each": tool.confirm_each,
                "reveals secrets": tool.reveals_secrets,
                "changed": tool.name in changed,
                "seen in the log": tool.name not in listed,
                "graded by each call": tool.takes_programs and "risk" not in tool.fixed,
            }
            notes = ", ".join(flag for flag, raised in flags.items() if raised)
            rows.append((tool.name, tool.risk, tool.risk_source, tool.risk_reason, notes))
        if not as_json:
            none = f"No tools. Add mcpServers or plugins to {guard.project.settings_file}."
            headers = ("NAME", "RISK", "SOURCE", "REASON", "NOTES")
            common.print_table(headers, rows, "" if failures else none)
        if not as_json and (wanting := [tool for tool in graded if suggest(tool)]):
            common.warn(
                f"{counted(len(wanting), 'tool')} could be judged by the command, SQL, path or"
                " address in each call. `signoff overrides suggest` shows how."
            )
        if not failures:
            overrides = (await guard.internals.rules()).overrides
            for warning in overrides.unmatched(tool.name for tool in graded):
                common.warn(f"warning: {warning}")
        return failures

    if failures := common.with_guard(work):
        for connector, cause in failures.items():
            common.warn(f"{connector} is not available: {cause}")
        raise typer.Exit(common.REFUSED)


def call(
    tool: Annotated[str, typer.Argument(help="A name from `signoff tools`.")],
    args: Annotated[
        str,
        typer.Option("--args", metavar="JSON", help="The arguments, or - to read them from stdin."),
    ] = "{}",
    subject: Annotated[str, typer.Option("--as", help="Whom the call is for.")] = "agent",
    call_id: Annotated[
        str | None, typer.Option("--id", help="Repeat a call with its id to continue it.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for an approval.")
    ] = 0,
    tenant: common.Tenant = "",
    roles: common.Roles = None,
    run_id: Annotated[str, typer.Option("--run", help="The run that the call belongs to.")] = "",
    agent: Annotated[str, typer.Option(help="The agent that makes the call.")] = "",
    intent: Annotated[str | None, typer.Option(help="What the user asked for.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """Call a tool through the guard. Exits 3 when the call is parked."""
    from signoff_connectors.contract import Principal, RunContext, ToolCall

    sent = sys.stdin.buffer.read() if args == "-" else args
    request = ToolCall(id=call_id, tool=tool, args=common.json_object(sent, "--args"))
    principal = Principal(subject=subject, tenant=tenant, roles=roles or [])
    ctx = RunContext(principal=principal, venue="cli", run_id=run_id, agent=agent, intent=intent)

    async def work(guard: "Guard") -> "ToolOutcome":
        outcome = await guard.call(request, ctx)
        if wait and outcome.approval_id:
            common.warn(f"Waiting up to {wait:g} s for approval {outcome.approval_id}.")
            outcome = await guard.resume(outcome.approval_id, wait=wait)
        return outcome

    from signoff.pipeline.pipeline import NO_STORE
    from signoff.store import StoreUnavailable

    try:
        outcome = common.with_guard(work)
    except StoreUnavailable as error:
        common.warn(str(error))
        outcome = NO_STORE
    common.print_json(outcome) if as_json else _describe(outcome)
    if outcome.status != "ok":
        raise typer.Exit(common.PARKED if outcome.approval_id else common.REFUSED)


def _describe(outcome: "ToolOutcome") -> None:
    if outcome.status == "ok":
        common.say(_text_of(outcome.output) or outcome.to_text())
        return
    common.warn(outcome.to_text())
    if outcome.approval_id and not outcome.cause:
        common.warn(f"Run `signoff approvals approve {outcome.approval_id}`, then this call again.")


def _text_of(output: object) -> str | None:
    """The words of an MCP result that holds nothing else."""
    blocks = output.get("content") if isinstance(output, dict) else None
    if isinstance(blocks, list) and all(isinstance(b, dict) and "text" in b for b in blocks):
        return "\n".join(str(block["text"]) for block in blocks)
    return None
