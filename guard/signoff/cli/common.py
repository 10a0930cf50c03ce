"""What every command shares: the folder, who is acting, and output that is safe for a terminal."""

import json
import os
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from signoff.base.process import system_user
from signoff.base.text import visible
from signoff_connectors.errors import ConfigError, NotFound

if TYPE_CHECKING:
    from signoff.approvals.inbox import Inbox
    from signoff.config.project import Project
    from signoff.config.settings import Settings
    from signoff.guard import Guard
    from signoff.model.approvals import Via
    from signoff.store import Store
    from signoff_connectors.contract import Principal

T = TypeVar("T")

REFUSED, BAD_USAGE, PARKED = 1, 2, 3

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Roles = Annotated[list[str] | None, typer.Option("--role", help="A role of the principal.")]
Tenant = Annotated[str, typer.Option(help="The principal's tenant.")]


@dataclass
class Options:
    """The options that come before a command."""

    folder: Path = Path(".vendo")
    url: str | None = None


options = Options()


def project() -> "Project":
    """Return the project that `--dir` names."""
    from signoff.config.project import Project

    return Project(options.folder)


def require_folder() -> None:
    """Raise `ConfigError` unless the project's folder exists."""

    if not options.folder.is_dir():
        raise ConfigError(
            f"There is no folder {options.folder.absolute()}. Make it with `signoff init`,"
            " or name it with --dir"
        )


def with_guard(
    work: Callable[["Guard"], Awaitable[T]], prepare: Callable[["Guard"], None] | None = None
) -> T:
    """Open the project's guard, run `work`, and close it. Connectors start only when used.

    `prepare` gets the guard before it opens.
    """
    import asyncio

    from signoff.guard import Guard

    # A freeze that was meant for the service must not quietly land in a local folder.
    if options.url:
        raise ConfigError(
            "Only `approvals` and `audit` work on a service, and this command works on a folder."
            " Run it without --url and SIGNOFF_URL"
        )

    if not options.folder.exists():
        warn(f"note: there was no {options.folder} here, so this starts an empty one. See --dir")

    async def run() -> T:
        guard = Guard(options.folder)
        if prepare:
            prepare(guard)
        async with guard:
            return await work(guard)

    return asyncio.run(run())


def with_inbox(work: Callable[["Inbox"], Awaitable[T]]) -> T:
    """`with_guard`, for work that only reads the queue. Mostly, no guard has to be opened."""
    import asyncio

    with _without_pydantic_plugins():
        from signoff.runtime.reading_only import NeedsGuard, read_inbox

        if options.folder.exists():
            with suppress(NeedsGuard):
                return asyncio.run(read_inbox(options.folder, work))
    return with_guard(lambda guard: work(guard.approvals))


@contextmanager
def _without_pydantic_plugins() -> Iterator[None]:
    """Finding them reads every installed package's metadata, and loading one can take longer."""
    switch = "PYDANTIC_DISABLE_PLUGINS"
    is_ours = switch not in os.environ
    os.environ.setdefault(switch, "1")
    try:
        yield
    finally:
        if is_ours:
            del os.environ[switch]


def open_store(
    of: "Project | None" = None, *, may_create: bool = False
) -> tuple["Store", "Settings", str]:
    """Open a project's database alone, with no policy or connector. Returns its URL too."""
    from signoff.config.settings import database_url, read_settings
    from signoff.store import Store
    from signoff.store.database import database_at

    of = of or project()
    settings = read_settings(of)
    url = database_url(of, settings)
    database = database_at(url, of.folder)
    if database.is_local and not Path(database.name).exists():
        if not (may_create and of.folder.is_dir()):
            raise NotFound(f"There is no audit log at {database.name}. Name the folder with --dir")
        of.make_data_folder()
    return Store(url, of.folder), settings, url


def local_user(tenant: str = "") -> "Principal":
    """The operating-system user, who can write the database and so holds every role."""
    from signoff_connectors.contract import Principal

    roles = ["caller", "approver", "auditor", "admin"]
    return Principal(subject=system_user(), tenant=tenant, roles=roles)


def local_via(*, batch: bool = False) -> "Via":
    """How a decision of `local_user` reaches the guard."""
    from signoff.model.approvals import Via

    return Via(sign_in="os-user", channel="cli", batch=batch)


def log_to_stderr() -> None:
    """Send warnings and errors from `logging` to standard error."""
    import logging

    logging.basicConfig(
        stream=sys.stderr, level=logging.WARNING, format="%(levelname)s %(message)s"
    )
    # It logs a traceback for every stray line from a server, which our own errors already name.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)


def say(text: str = "") -> None:
    """Print text from anywhere. Its control characters are shown, not obeyed."""
    print(visible(text.replace("\r\n", "\n"), keep="\n\t"))


def warn(text: str) -> None:
    """Print to standard error, with control characters shown and not obeyed."""
    print(visible(text, keep="\n"), file=sys.stderr)


def print_json(value: Any) -> None:
    """Print a model or plain JSON on one line."""
    print(json.dumps(value.to_json() if hasattr(value, "to_json") else value))


def print_result(value: Any, as_json: bool, text: str) -> None:
    """Print a command's result as JSON, or say `text` in its place."""
    print_json(value) if as_json else say(text)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Print rows, or `empty` when there are none. No cell is cut short or read as markup."""
    from rich.cells import cell_len, set_cell_size

    cells = [["" if cell is None else visible(str(cell)) for cell in row] for row in rows]
    if not cells:
        if empty:
            say(empty)
        return
    widths = [max(map(cell_len, column)) for column in zip(headers, *cells, strict=True)]
    heading, *lines = ("  ".join(map(set_cell_size, row, widths)) for row in (headers, *cells))
    if sys.stdout.isatty() and len(heading) > shutil.get_terminal_size().columns:
        _print_folded(headers, cells)
    else:
        typer.secho(heading, bold=True)
        print("\n".join(lines))


def _print_folded(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Only for a table that is too wide, since this layout is slow to load and to run."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        # Ids and names are copied from here, so they stay whole on one line.
        table.add_column(header, overflow="fold", no_wrap=header in ("ID", "NAME", "TOOL"))
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def print_all(
    items: Sequence[T],
    as_json: bool,
    headers: Sequence[str],
    row: Callable[[T], Sequence[object]],
    empty: str,
) -> None:
    """Print models one JSON object a line, or as a table."""
    if as_json:
        for item in items:
            print_json(item)
    else:
        print_table(headers, map(row, items), empty)


def print_fields(fields: Mapping[str, object]) -> None:
    """Print labelled values, leaving out the empty ones. A value cannot pose as another label."""
    shown = {label: value for label, value in fields.items() if value not in (None, "", [], {})}
    width = max(map(len, shown), default=0) + 2
    for label, value in shown.items():
        say(f"{label:<{width}}{value}".replace("\n", "\n" + " " * width))


def json_object(text: str | bytes, option: str) -> dict[str, Any]:
    """Parse an option's value. Raises `ConfigError` unless it is a JSON object."""
    from signoff_connectors.files import parse_json

    if not isinstance(parsed := parse_json(text, option), dict):
        raise ConfigError(f'{option} must be a JSON object, such as {{"name": "value"}}')
    return parsed


def duration(text: str, option: str) -> timedelta:
    """Parse an option's value, such as `8h`. Raises `typer.BadParameter`."""
    from signoff_connectors.durations import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None
