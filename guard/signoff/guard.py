"""The guard as a host sees it."""

import asyncio
import atexit
import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, overload

from signoff.approvals.freezes import Freezes
from signoff.approvals.grants import Grants
from signoff.approvals.voting import Approvals
from signoff.audit.trail import Trail
from signoff.base.process import this_process
from signoff.config.project import Project
from signoff.config.settings import database_url, read_settings
from signoff.model.approvals import Claim
from signoff.model.tool import GradedTool
from signoff.pipeline.explanation import Explanation, explain
from signoff.pipeline.pipeline import NO_STORE
from signoff.pipeline.preparation import Offer
from signoff.pipeline.readings import Prompts, Resources
from signoff.protect import calling_as, protect
from signoff.runtime.core import Core
from signoff.runtime.internals import Internals
from signoff.runtime.plugins import configured_connectors
from signoff.store import StoreUnavailable
from signoff.tools.events import ToolEvent, follow_tools
from signoff.tools.instructions import accepted_instructions
from signoff.tools.pins import Pins
from signoff_connectors.connector import ActAs, Connector
from signoff_connectors.contract import (
    Principal,
    Risk,
    RunContext,
    ToolCall,
    ToolDescriptor,
    ToolOutcome,
)
from signoff_connectors.errors import SignoffError
from signoff_connectors.functions import FunctionConnector
from signoff_connectors.logs import get_logger
from signoff_connectors.mcp.connector import mcp_servers
from signoff_connectors.mcp.readers import is_reader

log = get_logger(__name__)

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class _Opening:
    """A guard's state in one process."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    core: Core | None = None


# An MCP client that waits much longer for the list starts with no tools at all.
_CLIENTS_PATIENCE = 8


class Guard:
    """Grades, judges, runs and records tool calls. Any thread, event loop or fork may use it.

    It opens with `async with` or on first use, and closes with the block or when Python exits.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] = ".vendo",
        *,
        connectors: Iterable[Connector] = (),
        database: str | None = None,
        secrets: Iterable[str] = (),
        act_as: ActAs | None = None,
    ) -> None:
        """`database` wins over guard.json and the environment. `secrets` never reach the log."""
        named = Project(Path(folder))
        named.check_is_meant()
        self.settings = read_settings(named)
        self.project = Project(Path(folder).absolute())
        self._host = FunctionConnector("host")
        configured = configured_connectors(self.settings, self.project.folder)
        self.connectors: tuple[Connector, ...] = (self._host, *connectors, *configured)
        self._database = database or database_url(self.project, self.settings)
        self._secrets, self._act_as = tuple(secrets), act_as
        # A fork opens its own. It keeps its parent's, whose clean-up would disturb the parent.
        self._openings: dict[tuple[int, int], _Opening] = {}
        self._closed = False

    async def call(self, call: ToolCall, ctx: RunContext, *, wait: float = 0) -> ToolOutcome:
        """Run a call if it may run. A parked call is held for up to `wait` seconds.

        Repeating a call continues it, waits for it or replays its outcome. It never runs twice.
        """
        _check_types(call, ctx)
        core = await self._ready()
        return await core.pipeline.call(call, ctx, wait) if core else NO_STORE

    async def resume(
        self, approval_id: str, *, wait: float = 0, collect: bool = True
    ) -> ToolOutcome:
        """Continue a parked call without repeating it.

        Pass `collect=False` when resuming for someone else: if the call had no id, its result is
        then kept for that caller's retry.
        """
        core = await self._ready()
        return await core.pipeline.resume(approval_id, wait, collect) if core else NO_STORE

    async def begin(
        self,
        call: ToolCall,
        ctx: RunContext,
        descriptor: ToolDescriptor | None = None,
        *,
        wait: float = 0,
        trusted: bool = True,
    ) -> Claim | ToolOutcome:
        """The first half of `call`, for a tool that the caller executes, with the claim's `args`.

        A descriptor that came over the network is not `trusted`: its grade is only a hint.
        """
        _check_types(call, ctx)
        core = await self._ready()
        offer = Offer(descriptor, trusted)
        return await core.pipeline.begin(call, ctx, offer, wait) if core else NO_STORE

    async def finish(self, claim: Claim, outcome: ToolOutcome) -> ToolOutcome:
        """Record the end of a claimed call. Returns the outcome as repeats will see it."""
        return claim.told(await self._core.executor.finish(claim.id, claim.token, outcome))

    async def tools(
        self, ctx: RunContext | None = None, *, surface: Literal["agent", "mcp"] | None = "agent"
    ) -> list[GradedTool]:
        """The tools on offer to agents or to MCP clients, as they were last accepted.

        With `surface=None`, for people to review: all of them, as they are now. For MCP
        clients, a connector that takes over eight seconds is left out until it has answered.
        """
        await self._open()
        tools, failures = await self.internals.inventory(
            ctx,
            for_agents=surface is not None,
            patience=_CLIENTS_PATIENCE if surface == "mcp" else None,
        )
        for connector, cause in failures.items():
            log.warning("connector not available", connector=connector, error=cause)
        overrides = (await self.internals.rules()).overrides
        if surface is None:
            return tools
        offered = [tool for tool in tools if overrides.offers(tool.name, surface)]
        return [tool for tool in offered if not is_reader(tool.name, tool.toolkit)]

    async def instructions(self, ctx: RunContext) -> dict[str, str]:
        """What each MCP server tells a model about its use, by the server's name.

        The text is pinned, and a change is not passed on until someone has accepted it.
        """
        core = await self._open()
        return await accepted_instructions(mcp_servers(self.connectors), ctx, core.pins)

    def tool_events(
        self,
        *,
        principal: Principal | str | None = None,
        tenant: str | None = None,
        run_id: str | None = None,
        after: int | None = None,
    ) -> AsyncGenerator[ToolEvent, None]:
        """Each call's start and end, on any replica: from the first read on, or past `after`."""
        return follow_tools(self.audit, principal, tenant, run_id, after)

    async def explain(self, call: ToolCall, ctx: RunContext) -> Explanation:
        """What would happen to a call. Nothing runs, and nothing is parked."""
        return await explain((await self._open()).pipeline, call, ctx)

    @overload
    def protect(self, function: F, /) -> F: ...

    @overload
    def protect(
        self,
        /,
        *,
        risk: Risk | None = None,
        name: str | None = None,
        arguments: Mapping[str, str] | None = None,
        untrusted: bool | None = None,
    ) -> Callable[[F], F]: ...

    def protect(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        risk: Risk | None = None,
        name: str | None = None,
        arguments: Mapping[str, str] | None = None,
        untrusted: bool | None = None,
    ) -> Any:
        """Guard a function as `host_<name>`. If it may not run, `CallStopped` is raised."""

        def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
            tool = self._host.add(
                function, risk=risk, name=name, arguments=arguments, untrusted=untrusted
            )
            return protect(self, self._host, tool)

        return decorate(function) if function else decorate

    def context(self, ctx: RunContext, call_id: str | None = None) -> AbstractContextManager[None]:
        """Say whom protected functions are called for. Without an id, content tells repeats."""
        return calling_as(ctx, call_id)

    @property
    def resources(self) -> Resources:
        """MCP servers' resources. Reading one is a guarded call."""
        return self._core.resources

    @property
    def prompts(self) -> Prompts:
        """MCP servers' prompts. Getting one is a guarded call."""
        return self._core.prompts

    @property
    def approvals(self) -> Approvals:
        """The calls that wait for people, and deciding them."""
        return self._core.approvals

    @property
    def grants(self) -> Grants:
        """The votes that stand for later calls."""
        return self._core.grants

    @property
    def freezes(self) -> Freezes:
        """The stop switch."""
        return self._core.freezes

    @property
    def pins(self) -> Pins:
        """Changes to remote tools, and accepting them."""
        return self._core.pins

    @property
    def audit(self) -> Trail:
        """The audit log."""
        return self._core.audit

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Block for one of the guard's coroutines, from code that cannot await."""
        try:
            core = self._core
        except BaseException:
            work.close()
            raise
        with core.store.standing_by():
            return core.background.wait(work)

    async def aclose(self) -> None:
        """Let running calls end, close the connectors and sign the log."""
        if core := self._take_for_closing():
            try:
                await core.wind_down()
            finally:
                self._closed = True
                await asyncio.to_thread(core.release)

    def close(self) -> None:
        """`aclose`, for code without an event loop."""
        if core := self._take_for_closing():
            with core.store.standing_by():
                try:
                    core.background.wait(core.wind_down())
                finally:
                    self._closed = True
                    core.release()

    async def __aenter__(self) -> Self:
        await self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @property
    def internals(self) -> Internals:
        """For signoff's own ways in: not a public name. It opens the guard, which blocks."""
        return Internals(self._core)

    @property
    def _core(self) -> Core:
        if self._closed:
            raise SignoffError("The guard is closed")
        opening = self._opening
        if opening.core is None:
            with opening.lock:
                opening.core = opening.core or self._build()
        return opening.core

    @property
    def _opening(self) -> _Opening:
        process = this_process()
        return self._openings.get(process) or self._openings.setdefault(process, _Opening())

    def _build(self) -> Core:
        core = Core(
            self.project,
            self.settings,
            self._database,
            self.connectors,
            self._secrets,
            self._act_as,
        )
        atexit.register(self.close)
        return core

    async def _open(self) -> Core:
        return self._core if self._opening.core else await asyncio.to_thread(lambda: self._core)

    async def _ready(self) -> Core | None:
        """None when the database cannot be opened, which for a call is an outcome."""
        if (core := self._opening.core) and not self._closed:
            return core
        try:
            return await self._open()
        except StoreUnavailable as error:
            log.error("call refused", error=str(error))
            return None

    def _take_for_closing(self) -> Core | None:
        with self._opening.lock:
            core = self._opening.core
            if core is None or core.closing:
                self._closed |= core is None
                return None
            core.closing = True
        atexit.unregister(self.close)
        return core


def _check_types(call: object, ctx: object) -> None:
    if not (isinstance(call, ToolCall) and isinstance(ctx, RunContext)):
        given = f"{type(call).__name__} and {type(ctx).__name__}"
        raise SignoffError(f"A call takes a ToolCall and then a RunContext, not {given}")
