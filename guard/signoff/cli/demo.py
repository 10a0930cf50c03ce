"""`signoff demo`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.cli import common
from signoff.cli.approvals import describe

if TYPE_CHECKING:
    from signoff.blocking import BlockingGuard
    from signoff.demo.billing import Books
    from signoff_connectors.contract import ToolCall, ToolOutcome


def demo(
    web: Annotated[
        bool, typer.Option("--web", help="Open the console, filled with sample activity.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port for --web, or 0 for a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="With --web, open a browser.")] = True,
) -> None:
    """Watch scripted agents work under the guard, in a scratch folder."""
    import asyncio
    from tempfile import TemporaryDirectory

    from signoff.blocking import BlockingGuard
    from signoff.demo.billing import Books, create_project

    books = Books()
    with TemporaryDirectory(prefix="signoff-demo-") as scratch:
        folder = create_project(Path(scratch))
        if web:
            asyncio.run(_serve_console(folder, books, port, browser))
        else:
            with BlockingGuard(folder, connectors=[books.connector], database=_DATABASE) as guard:
                _play(guard, books)
                _show_trail(guard)
    common.say("\nTo guard your own agent, start with `signoff init`.")


# Named, so that SIGNOFF_DATABASE_URL cannot send the demo's calls to a real log.
_DATABASE = "sqlite:///data/signoff.db"
_RESULTS = ("decision", "state", "action")


async def _serve_console(folder: Path, books: "Books", port: int, browser: bool) -> None:
    import threading
    import webbrowser

    from signoff.demo.activity import DEMO_ADMIN, Office
    from signoff.server import serving
    from signoff.server.app import create_app

    async def announce() -> None:
        link = await app.state.service.sessions.link(serving.address_of(listener), DEMO_ADMIN)
        common.say(f"The demo console is running. Sign in as {DEMO_ADMIN.subject}, once: {link}")
        common.say("Its people and systems are made up. Ctrl-C stops it and deletes its data.")
        sys.stdout.flush()
        if browser:
            # A browser that runs in the terminal returns only when it is closed.
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    office = Office(folder, books, _DATABASE)
    with serving.listen("127.0.0.1", port) as listener:
        async with office.guard as guard:
            await office.fill()
            app = create_app(guard)
            app.state.service.chores.append((5, office.carry_on))
            await serving.run(app, listener, announce)


def _play(guard: "BlockingGuard", books: "Books") -> None:
    from signoff_connectors.contract import Principal, RunContext, ToolCall

    intent = "Invoice INV-7 was paid twice. Please put that right."
    ctx = RunContext(
        principal=Principal(subject="demo-user"), agent="billing-agent", run_id="1", intent=intent
    )

    def attempt(heading: str, call: "ToolCall") -> "ToolOutcome":
        _heading(heading)
        common.say(f"-> {call.tool} {json.dumps(call.args)}")
        outcome = guard.call(call, ctx)
        common.say(f"<- {outcome.to_text()}")
        return outcome

    read = ToolCall(id="1", tool="billing_get_invoice", args={"invoice": "INV-7"})
    delete = ToolCall(id="2", tool="billing_delete_customer", args={"customer": "customer:42"})
    refund = ToolCall(id="3", tool="billing_refund", args={"invoice": "INV-7", "amount": 240})

    common.say(f'A user tells a billing agent: "{intent}"')
    attempt("1. A read runs at once", read)
    attempt("2. Policy blocks a bad idea", delete)
    parked = attempt("3. A refund waits for a person", refund)
    _decide(guard, parked.approval_id or "")
    attempt("4. The agent repeats its call", refund)
    attempt("5. And again, as after a crash: the outcome is replayed", refund)
    common.say(f"Refunds paid: {len(books.refunds)}. Customers deleted: {len(books.deleted)}.")


def _decide(guard: "BlockingGuard", approval_id: str) -> None:

    common.say()
    describe(guard.approvals.get(approval_id))
    common.say()
    by, via = common.local_user(), common.local_via()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        common.say(f"There is no terminal to ask on, so the demo approves as {by.subject}.")
    elif not typer.confirm("Approve this refund?", default=True):
        guard.approvals.deny(approval_id, by=by, reason="Check with the bank first.", via=via)
        return
    guard.approvals.approve(approval_id, by=by, via=via)


def _show_trail(guard: "BlockingGuard") -> None:
    _heading("6. The trail")
    rows = [
        (
            *(event.index, event.kind, event.subject, event.detail.get("toolkit"), event.tool),
            event.outcome or next(filter(None, map(event.detail.get, _RESULTS)), None),
            ", ".join(event.approvers),
        )
        for event in guard.audit.events()
    ]
    common.print_table(("#", "KIND", "FOR", "TOOLKIT", "TOOL", "RESULT", "BY"), rows)
    head = guard.audit.checkpoint()
    verification = guard.audit.verify(key=head.verifier_key)
    if not verification.ok:
        common.warn(f"The log does not verify: {verification.to_json()}")
        raise typer.Exit(common.REFUSED)
    common.say(f"\nVerified: all {head.size} events match the signed root {head.root}")


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)
