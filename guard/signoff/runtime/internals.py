"""`guard.internals`: all that signoff's own ways in may use beyond `Guard`. It is not public."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from signoff.config.rule_files import Rules
from signoff.model.calls import Record, new_record
from signoff.model.refusal import Refusal
from signoff.model.tool import GradedTool
from signoff.pipeline.explanation import Explanation, explain
from signoff.runtime.core import Core
from signoff.runtime.hooking import Hooking
from signoff.state import records
from signoff.store import StoreUnavailable
from signoff.tools.logged import logged_tools
from signoff_audit.queries import Query
from signoff_connectors.contract import RunContext, ToolCall, ToolDescriptor


class Internals:
    """A way in keeps its own state in `store`, and has `journal` build what it logs."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.store, self.journal = core.store, core.journal
        self.repeat, self.take_back = core.repeat, core.executor.take_back
        self.sweep, self.in_background = core.endings.sweep, core.background.start
        self.hooks = Hooking(core)

    async def rules(self) -> Rules:
        """The policy and overrides in force."""
        return await self._core.rulebook.in_force()

    async def versions(self) -> dict[str, str]:
        """The hashes of the policy, overrides and settings in force."""
        return self._core.rulebook.versions(await self.rules())

    @property
    def broken_files(self) -> dict[Path, str]:
        """The files that failed to reload, and why."""
        return self._core.rulebook.files.faults

    def file_faults(self) -> list[str]:
        """What is wrong with the `broken_files`, with any secret masked."""
        return list(map(self.journal.redact, self.broken_files.values()))

    @property
    def log_fault(self) -> str | None:
        """Why the log cannot be signed, if it cannot. Calls are then blocked."""
        return self._core.signer.broken

    @property
    def key_file(self) -> Path:
        """Where the log's signing key is."""
        return self._core.signer.keyring.key_file

    @property
    def has_detached_calls(self) -> bool:
        """Whether a call without an id is under way, whether or not its caller still waits."""
        return self._core.pipeline.has_detached_calls

    @property
    def catalog_revision(self) -> int:
        """Rises whenever a connector has listed other tools than before."""
        return self._core.catalog.revision

    async def inventory(
        self, ctx: RunContext | None, *, for_agents: bool = False, patience: float | None = None
    ) -> tuple[list[GradedTool], dict[str, str]]:
        """Every tool, and why each connector that could not be listed could not.

        `for_agents` gives each definition as it was accepted, and leaves out those that never were
        and those that only other principals have.
        """
        catalog = self._core.catalog
        found = await (
            catalog.inventory_for(ctx, patience)
            if for_agents and ctx
            else catalog.inventory(ctx, patience)
        )
        listings = (
            await self._core.pins.as_accepted(found.listings) if for_agents else found.listings
        )
        overrides = (await self.rules()).overrides
        tools = await asyncio.to_thread(
            lambda: [each.graded(overrides) for each in listings if each]
        )
        return tools, found.failures

    async def logged_tools(self, tenant: str | None = None) -> dict[str, GradedTool]:
        """The tools of recent calls by name, among them those that agents run themselves."""
        overrides = (await self.rules()).overrides
        return await self.store.read(lambda db: logged_tools(db, overrides, tenant))

    async def unlisted_tools(
        self, listed: list[GradedTool], failures: dict[str, str], tenant: str | None = None
    ) -> list[GradedTool]:
        """The logged tools that an `inventory` lacks, other than those of its failed connectors."""
        names, logged = {tool.name for tool in listed}, (await self.logged_tools(tenant)).values()
        return [
            tool for tool in logged if tool.name not in names and tool.connector not in failures
        ]

    async def unaccepted_tools(self) -> list[str]:
        """The tools whose changes nobody has accepted."""
        return await self._core.pins.changed_tools()

    async def descriptor(self, name: str, ctx: RunContext) -> ToolDescriptor | None:
        """How its connector describes a tool. Raises a `Refusal` if that cannot be found out."""
        listing = await self._core.catalog.find(name, ctx)
        return listing.descriptor if listing else None

    async def explain(
        self, call: ToolCall, ctx: RunContext, described: Callable[[], dict[str, GradedTool]] = dict
    ) -> Explanation:
        """`Guard.explain`, also for another process's tool that is `described` or in the log."""
        try:
            return await explain(self._core.pipeline, call, ctx)
        except Refusal as refusal:
            if refusal.code != "unknown-tool":
                raise
            if not (tool := (await self.logged_tools() | described()).get(call.tool)):
                raise
        return await explain(self._core.pipeline, call, ctx, tool)

    async def stored_call(self, id: str) -> Record | None:
        """The call with this key, as it is stored."""
        return await self.store.lookup(lambda db: records.get(db, id))

    async def approved_calls(self) -> dict[str, str]:
        """The tenant of each call that is approved and has not run, by its key, oldest first."""
        return await self.store.lookup(records.approved)

    async def until_decided(
        self,
        id: str,
        deadline: float,
        goes_on: Callable[[], Awaitable[bool]] | None = None,
        tick: float = math.inf,
    ) -> bool:
        """Wait until a call is no longer pending. False at `deadline`, or once `goes_on` says no.

        `goes_on` is asked at least every `tick` seconds. Giving up here never interrupts a call.
        """
        with suppress(StoreUnavailable), self.store.watcher.watch(Query(call_key=id)) as watch:
            has_news = True
            while (left := deadline - time.monotonic()) > 0 and (not goes_on or await goes_on()):
                if has_news:
                    record = await self.stored_call(id)
                    if record is None or record.state != "pending":
                        return True
                has_news = await watch.wait(min(left, tick))
        return False

    async def put_back(self, call: ToolCall, ctx: RunContext, asked_at: float) -> None:
        """Keep for a retry the result of a call without an id, if it ended after `asked_at`."""
        twin = new_record(call, ctx)
        twin.identify(call.args)
        since = asked_at - self._core.settings.call_timeout.total_seconds()
        await self.store.write(
            lambda tx: records.restore_content_key(
                tx.db, twin, made_after=since, ended_after=asked_at
            )
        )
