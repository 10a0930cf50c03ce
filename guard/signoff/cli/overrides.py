"""`signoff overrides`: correct single tools, and check the file that holds the corrections."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signoff.cli import common
from signoff.cli.resetting import refuse_to_recreate

if TYPE_CHECKING:
    from signoff.guard import Guard

app = typer.Typer(help="Correct a tool's grade, wording or availability.", no_args_is_help=True)


def _path() -> Path:
    return common.project().overrides_file


@app.command("set")
def set_(
    tool: Annotated[str, typer.Argument(help="The tool's name, as `signoff tools` prints it.")],
    risk: Annotated[
        Literal["read", "write", "destructive", "ungraded"] | None, typer.Option(help="Its grade.")
    ] = None,
    confirm_each: Annotated[
        bool | None, typer.Option(help="Ask a person on every call, whatever was granted.")
    ] = None,
    disabled: Annotated[
        bool | None, typer.Option("--disabled/--enabled", help="Hide it and refuse its calls.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The label that people see.")] = None,
    description: Annotated[str | None, typer.Option(help="What the model is told.")] = None,
    audience: Annotated[
        Literal["end-user", "operator", "internal"] | None,
        typer.Option(help="Operator and internal tools stay off agents' lists."),
    ] = None,
    reveals_secrets: Annotated[
        bool | None, typer.Option(help="Whether its output holds credentials.")
    ] = None,
    open_world: Annotated[
        bool | None, typer.Option(help="Whether it reaches beyond one closed system.")
    ] = None,
    untrusted: Annotated[
        bool | None,
        typer.Option("--untrusted/--trusted", help="Whether a stranger may write its output."),
    ] = None,
    argument: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LANGUAGE", help="Replaces its declaration. May be repeated."),
    ] = None,
    unset: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Remove a key, such as confirmEach. May be repeated."),
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Change one tool's entry in overrides.json. A running guard picks it up."""
    from signoff_connectors.files import suggestion
    from signoff_overrides import set_override

    given: dict[str, object] = {
        "risk": risk,
        "confirmEach": confirm_each,
        "disabled": disabled,
        "title": title,
        "description": description,
        "audience": audience,
        "revealsSecrets": reveals_secrets,
        "openWorld": open_world,
        "untrusted": untrusted,
        "arguments": dict(each.partition("=")[::2] for each in argument) if argument else None,
    }
    changes: dict[str, object] = {key: value for key, value in given.items() if value is not None}
    for key in unset or ():
        if key not in given:
            advice = suggestion(key, given) or f" The keys are {', '.join(given)}."
            raise typer.BadParameter(f'there is no key "{key}".{advice}', param_hint="--unset")
        if given[key] is not None:
            raise typer.BadParameter(f'"{key}" is also being set.', param_hint="--unset")
        changes[key] = None
    if not tool.strip():
        raise typer.BadParameter("the tool's name is empty.")
    if not changes:
        raise typer.BadParameter("say what to change, such as --risk write or --disabled.")

    refuse_to_recreate(_path())
    entry = set_override(_path(), tool, changes).to_json()
    if as_json:
        common.print_json({"tool": tool, **entry})
    elif entry:
        common.say(f"{_path()}: {tool} is now {json.dumps(entry, ensure_ascii=False)}")
        common.say("`signoff overrides check` confirms that the name matches a tool.")
    else:
        common.say(f"{_path()}: {tool} has no overrides")


@app.command()
def suggest(
    apply: Annotated[bool, typer.Option("--apply", help="Write them to overrides.json.")] = False,
    as_json: common.AsJson = False,
) -> None:
    """Print the argument languages that the project's tools seem to need."""
    from signoff.cli.policy import known_tools
    from signoff.risk.languages import suggest
    from signoff_overrides import read_overrides, set_override

    tools, overrides = common.with_guard(known_tools), read_overrides(_path())
    found = {
        name: arguments
        for name, tool in tools.items()
        if overrides.for_tool(name).arguments is None and (arguments := suggest(tool))
    }
    if apply and found:
        refuse_to_recreate(_path())
        for name, arguments in found.items():
            set_override(_path(), name, {"arguments": arguments})
    if as_json:
        for name, arguments in found.items():
            common.print_json({"tool": name, "arguments": arguments})
        return
    rows = ((name, " ".join(map("=".join, each.items()))) for name, each in found.items())
    common.print_table(("TOOL", "ARGUMENTS"), rows, "No tool seems to need a declaration.")
    if found:
        advice = "These go by names alone. Check them, and write them with --apply."
        common.say(f"\nWritten to {_path()}." if apply else f"\n{advice}")


async def _names(guard: "Guard") -> list[str]:
    """An agent's own tools are known only from the log."""
    listed = await guard.tools(surface=None)
    return [*(tool.name for tool in listed), *await guard.internals.logged_tools()]


@app.command()
def check(
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    as_json: common.AsJson = False,
) -> None:
    """Validate overrides.json, and warn of entries that match no tool."""
    from signoff_overrides import read_overrides

    overrides = read_overrides(_path())
    warnings = []
    if overrides.tools or overrides.surfaces:
        warnings = overrides.unmatched(common.with_guard(_names))

    if as_json:
        entries = len(overrides.tools)
        common.print_json({"file": str(_path()), "entries": entries, "warnings": warnings})
    elif not _path().exists():
        common.say(f"{_path()} does not exist, so no tool is corrected.")
    else:
        for warning in warnings:
            common.say(f"{_path()}: warning: {warning}")
        common.say(
            f"{_path()} is valid. Entries: {len(overrides.tools)}. Warnings: {len(warnings)}."
        )
    if warnings and strict:
        raise typer.Exit(common.REFUSED)


@app.command()
def schema() -> None:
    """Print the file's JSON Schema. Point a "$schema" key at it for completion in an editor."""
    from signoff_overrides import overrides_schema

    print(json.dumps(overrides_schema(), indent=2))
