"""What every adapter does between its framework and the guard. Nothing here decides anything."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Generic, Protocol, TypeVar, get_args

from signoff.base.digests import digest
from signoff.blocking import BlockingGuard
from signoff.guard import Guard
from signoff.integrations.holding import held
from signoff.integrations.providers import portable
from signoff.model.approvals import Claim
from signoff.model.tool import GradedTool
from signoff_connectors.contract import (
    Hints,
    Json,
    Model,
    Principal,
    Risk,
    RunContext,
    ToolCall,
    ToolDescriptor,
    ToolOutcome,
)
from signoff_connectors.errors import SignoffError
from signoff_connectors.languages import check_language
from signoff_connectors.logs import get_logger
from signoff_connectors.names import tool_name
from signoff_connectors.outputs import as_json, as_text

log = get_logger(__name__)

T = TypeVar("T")
C = TypeVar("C")
Who = str | Principal | RunContext

PAUSED = ToolOutcome.failure("paused", "The tool paused for an answer. It continues as a new call.")
NOT_STARTED = ToolOutcome.failure("not-executed", "The framework did not start the tool.")

_MAX_INTENT = 2000
_RANDOM_ID = re.compile(r"[A-Za-z0-9]{16}|[0-9a-f]{8}(-[0-9a-f]{4}){3}")


class Guarding(Protocol):
    """What a `Guard` and a `Client` have in common."""

    async def call(self, call: ToolCall, ctx: RunContext, *, wait: float = 0) -> ToolOutcome:
        """Judge a call to a connector's tool, and run it if it is allowed."""

    async def begin(
        self, call: ToolCall, ctx: RunContext, descriptor: ToolDescriptor, *, wait: float = 0
    ) -> Claim | ToolOutcome:
        """Judge a call that the caller will run. Return a claim, or the outcome instead."""

    async def finish(self, claim: Claim, outcome: ToolOutcome) -> ToolOutcome:
        """Record how a claimed call ended."""

    async def resume(self, approval_id: str, *, wait: float = 0) -> ToolOutcome:
        """Continue a parked call."""

    async def tools(self, ctx: RunContext | None) -> list[GradedTool]:
        """List the connector tools on offer."""

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` on the guard's loop, and block for its result."""


class Parked(Model):
    """A call that waits for a person. Its id, tool and arguments are as the model sent them."""

    approval_id: str
    call_id: str
    tool: str
    args: Json
    reason: str | None = None

    @classmethod
    def of(cls, outcome: ToolOutcome, call_id: str, tool: str, args: Json) -> "Parked":
        """Describe the call whose `outcome` is `pending-approval`."""
        id = outcome.approval_id or ""
        return cls(approval_id=id, call_id=call_id, tool=tool, args=args, reason=outcome.reason)


class Adapter(Generic[C]):
    """The options of every `Signoff`. `C` is what the framework knows about the run."""

    def __init__(
        self,
        guard: Guarding | BlockingGuard | str | os.PathLike[str],
        principal: Who | Callable[[C], Who],
        *,
        wait: float = 0,
        risks: Mapping[str, Risk] | None = None,
        arguments: Mapping[str, Mapping[str, str]] | None = None,
        untrusted: Iterable[str] = (),
        connector_tools: bool = True,
        unguarded: Iterable[str] = (),
    ) -> None:
        """`guard` may be a project's folder. A parked call is held `wait` seconds, then pauses.

        `risks` grades the agent's own tools, by the names that the model uses, and `arguments`
        gives their arguments' languages. A stranger may write the output of those in `untrusted`.
        `unguarded` names tools that never pass through this process, and that the agent may have
        all the same.
        """
        if isinstance(guard, str | os.PathLike):
            guard = Guard(guard)
        elif isinstance(guard, BlockingGuard):
            guard = guard.guard
        for tool, risk in (risks or {}).items():
            if risk not in get_args(Risk):
                raise SignoffError(f"The risk of {tool} must be read, write or destructive")
        languages = {tool: dict(declared) for tool, declared in (arguments or {}).items()}
        for tool, declared in languages.items():
            for name, language in declared.items():
                try:
                    check_language(language)
                except ValueError as error:
                    raise SignoffError(f"{tool}, argument {name}: {error}") from None
        self._gate: Gate[C] = Gate(
            guard,
            principal,
            wait,
            dict(risks or {}),
            connector_tools,
            frozenset(unguarded),
            languages,
            frozenset(untrusted),
        )


@dataclass(eq=False)
class Gate(Generic[C]):
    """An adapter's access to the guard.

    An error from the guard stops the run before the tool, so that resuming it loses nothing.
    """

    guard: Guarding
    principal: Who | Callable[[C], Who]
    wait: float
    risks: dict[str, Risk]
    connector_tools: bool
    unguarded: frozenset[str]
    arguments: dict[str, dict[str, str]] = field(default_factory=dict)
    untrusted: frozenset[str] = frozenset()
    _finishing: set[asyncio.Task[None]] = field(default_factory=set)

    def context(self, run: C, *, run_id: str = "", agent: str = "", intent: str = "") -> RunContext:
        """What the host says of the run, completed with what the framework knows."""
        who = self.principal(run) if callable(self.principal) else self.principal
        if isinstance(who, str):
            who = Principal(subject=who)
        if isinstance(who, Principal):
            who = RunContext(principal=who)
        if not isinstance(who, RunContext):
            kind = type(who).__name__
            raise SignoffError(f"The principal must be a str, Principal or RunContext, not {kind}")
        known = {
            "venue": "agent",
            "run_id": run_id,
            "agent": agent,
            "intent": as_text(intent[:_MAX_INTENT]) or None,
        }
        return who.model_copy(update={k: getattr(who, k) or value for k, value in known.items()})

    def describe(
        self,
        name: str,
        description: str | None = None,
        schema: Json | None = None,
        *,
        hints: Hints | None = None,
        mcp: tuple[str, str] | None = None,
    ) -> ToolDescriptor:
        """Describe one of the agent's own tools. `mcp` is its server, and its name there."""
        server, raw = mcp or (None, name)
        return ToolDescriptor(
            name=tool_name(f"mcp_{server}" if server else "host", raw),
            raw_name=raw,
            description=description or "",
            input_schema=schema or {"type": "object"},
            toolkit=server or "host",
            origin="mcp" if server else "internal",
            risk=self.risks.get(name),
            arguments=self.arguments.get(name) or None,
            untrusted=name in self.untrusted or None,
            hints=hints or Hints(),
        )

    def refuse_unguardable(self, names: Iterable[str]) -> None:
        """Raise `SignoffError` for each of these tools that is not listed as `unguarded`."""
        if refused := sorted(set(names) - self.unguarded):
            raise SignoffError(
                f"signoff cannot stand between the model and {', '.join(refused)}. Use function"
                f" tools instead, or let them run unjudged and unrecorded with unguarded={refused}"
            )

    async def offered(
        self, ctx: RunContext | None, taken: Collection[str] = ()
    ) -> list[GradedTool]:
        """The connector tools whose names the agent does not use, as providers accept them."""
        tools = await self.guard.tools(ctx) if self.connector_tools else []
        return [
            tool.model_copy(update={"input_schema": portable(tool.input_schema)})
            for tool in tools
            if tool.name not in taken
        ]

    async def call(self, id: str | None, tool: str, args: Json, ctx: RunContext) -> ToolOutcome:
        """Judge and run a connector's tool. Raises `SignoffError` if the guard is unavailable."""
        call = ToolCall(id=id, tool=tool, args=args)
        return _answered(await held(partial(self.guard.call, call, ctx), self.wait))

    async def resume(self, approval_id: str) -> ToolOutcome:
        """Continue a parked call. Raises `SignoffError` if the guard is unavailable."""
        return _answered(await held(partial(self.guard.resume, approval_id), self.wait))

    async def begin(
        self,
        id: str | None,
        tool: ToolDescriptor,
        args: Json,
        ctx: RunContext,
        can_run: Callable[[Json], bool] = lambda _: True,
    ) -> Claim | ToolOutcome:
        """Judge a call to the agent's own tool. Return a claim to run it, or its outcome.

        A tool that paused starts again from the top, and each start is a call of its own.
        If a person has amended the arguments and `can_run` refuses them, the model is given them.
        """
        call, starts = ToolCall(id=id, tool=tool.name, args=args), count(2)
        while True:
            step = await held(partial(self.guard.begin, call, ctx, tool), self.wait)
            if isinstance(step, Claim):
                if step.amended is None or can_run(step.args):
                    return step
                await self.finish(step, step.denial())
                return step.denial()
            if not (id and same_failure(step, PAUSED)):
                return _answered(step)
            call = call.model_copy(update={"id": f"{id}#{next(starts)}"})

    async def execute(
        self,
        claim: Claim,
        run: Callable[[], Awaitable[T]],
        returned: Callable[[T], ToolOutcome],
        failed: Callable[[BaseException], ToolOutcome],
    ) -> T:
        """Run a claimed tool and record how it ended. What it returns or raises passes through."""
        try:
            result = await run()
            outcome = returned(result)
        except BaseException as error:
            await self.finish(claim, failed(error))
            raise
        await self.finish(claim, outcome)
        return result

    def execute_sync(
        self,
        claim: Claim,
        run: Callable[[], T],
        returned: Callable[[T], ToolOutcome],
        failed: Callable[[BaseException], ToolOutcome],
    ) -> T:
        """Do as `execute` does, on the calling thread."""
        try:
            result = run()
            outcome = returned(result)
        except BaseException as error:
            self.guard.wait(self.finish(claim, failed(error)))
            raise
        self.guard.wait(self.finish(claim, outcome))
        return result

    async def finish(self, claim: Claim, outcome: ToolOutcome) -> None:
        """Record a claimed call's outcome, even if the caller is cancelled meanwhile."""
        await asyncio.shield(self.finish_soon(claim, outcome))

    def finish_soon(self, claim: Claim, outcome: ToolOutcome) -> asyncio.Task[None]:
        """Start to record a claimed call's outcome. A failure is logged, not raised."""

        async def record() -> None:
            try:
                await self.guard.finish(claim, outcome)
            except Exception as error:
                # The tool has run, and the model must hear so. The claim lapses into `unknown`.
                log.error("outcome not recorded", call=claim.id, error=str(error))

        task = asyncio.create_task(record())
        self._finishing.add(task)
        task.add_done_callback(self._finishing.discard)
        return task


def call_id(id: str, *turn: object) -> str:
    """Make a model's call id unique to its turn, since some models number calls anew.

    `turn` must be the same after a restart.
    """
    return f"{id[:64]}@{digest(id, turn)[:16]}"


def may_recur(id: str) -> bool:
    """Whether another conversation could have this call id too, as with `call_0`."""
    return not _RANDOM_ID.search(id)


def succeeded(output: object) -> ToolOutcome:
    """Return the outcome of a tool that returned `output`."""
    return ToolOutcome.success(as_json(output))


def same_failure(outcome: ToolOutcome, other: ToolOutcome) -> bool:
    """Whether both outcomes are errors with the same code."""
    return bool(outcome.error and other.error and outcome.error.code == other.error.code)


def note_of(step: Claim | ToolOutcome) -> str:
    """What tells the model that a person changed its arguments. Empty if nobody did."""
    outcome = step.told(ToolOutcome.success()) if isinstance(step, Claim) else step
    return outcome.amendment_note


def _answered(outcome: ToolOutcome) -> ToolOutcome:
    # Told to the model, this would answer a parked call for good, and waste its approval.
    if outcome.error and outcome.error.code in ("store-unavailable", "service-unavailable"):
        raise SignoffError(outcome.error.message)
    return outcome
