"""Every connector's tools under one set of names. A connector is listed only when needed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field

from signoff.model.refusal import Refusal, refuse
from signoff.store import StoreUnavailable
from signoff.tools.listing import Listing
from signoff.tools.pins import Pins
from signoff_audit.redaction import Redactor
from signoff_connectors.accounts import ConnectRequired
from signoff_connectors.connector import Connector, listing_for
from signoff_connectors.contract import RunContext, ToolDescriptor
from signoff_connectors.errors import error_text
from signoff_connectors.mcp import McpConnector

# A connector without a `revision` cannot announce changes, so its listing is renewed this often.
_FRESH_SECONDS = 5
_CALLERS_TOOLS_KEPT = 1024

_Cause = str | ConnectRequired


@dataclass(eq=False)
class _Source:
    """A connector, and the tools that it last listed."""

    connector: Connector
    tools: dict[str, list[Listing]] = field(default_factory=dict)
    revision: object = None
    listed_at: float | None = None
    listing: "asyncio.Task[_Cause | None] | None" = None
    """A listing that goes on by itself, and that nobody waits for past `awaited_until`."""
    awaited_until: float = 0
    was_late: bool = False

    @property
    def is_overdue(self) -> bool:
        is_under_way = self.listing is not None and not self.listing.done()
        return is_under_way and time.monotonic() >= self.awaited_until

    def may_own(self, name: str) -> bool:
        may_own = getattr(self.connector, "may_own", None)
        return may_own is None or bool(may_own(name))

    @property
    def is_stale(self) -> bool:
        if self.listed_at is None:
            return True
        if (revision := getattr(self.connector, "revision", None)) is None:
            return time.monotonic() - self.listed_at > _FRESH_SECONDS
        return bool(revision != self.revision)


@dataclass(frozen=True)
class Inventory:
    """The tools of every connector that answered."""

    listings: list[Listing]
    failures: dict[str, str]
    """Why each connector that could not be listed could not, and each tool that is left out."""


class Catalog:
    """Finds tools by name."""

    def __init__(
        self, connectors: Iterable[Connector], pins: Pins, redactor: Redactor, timeout: float
    ) -> None:
        self._sources = [_Source(connector) for connector in connectors]
        self.pins, self._redactor, self._timeout = pins, redactor, timeout
        self._callers_tools: dict[tuple[str, str], Listing] = {}
        self.revision = 0
        """Rises whenever a connector has listed other tools than before."""
        self.on_listed: Callable[[], Awaitable[None]] | None = None
        """Awaited when a connector's tools are first known, and when they change."""

    async def find(self, name: str, ctx: RunContext | None) -> Listing | None:
        """Refuses when the name is ambiguous, or might belong to a connector that is down."""
        found: list[Listing] = []
        failure: Refusal | None = None
        owners = [source for source in self._sources if source.may_own(name)]
        for source in sorted(owners, key=lambda owner: owner.is_overdue):
            if found and source.is_overdue:
                break
            if source.is_stale and (why := await self._refresh(source, ctx)):
                failure = _unavailable(source, why)
            else:
                found += source.tools.get(name, ())
        if len(found) > 1:
            raise refuse("ambiguous-tool", _clash(found))
        if failure and not found:
            raise failure
        return found[0] if found else None

    async def is_accepted(self, listing: Listing) -> bool:
        """Whether the tool's definition is the pinned one by now."""
        [accepted] = await self.pins.as_accepted([listing])
        return accepted is not None and accepted.definition_hash == listing.definition_hash

    def is_at_hand(self, name: str) -> bool:
        """Whether a call can be resolved and frozen without a word to any connector."""
        for source in self._sources:
            if source.may_own(name) and (source.is_stale or hasattr(source.connector, "prepare")):
                return False
        return True

    def known_names(self) -> list[str]:
        """The names listed so far, but for tools that await acceptance. No connector is started."""
        return [
            name
            for source in self._sources
            for name, found in source.tools.items()
            if not found[0].unaccepted
        ]

    def may_yet_list(self, pattern: str) -> bool:
        """Whether a connector that has not been listed may have a tool that fits the pattern."""
        owners = [source for source in self._sources if source.may_own(pattern)]
        if "*" in pattern and not owners:
            owners = self._sources
        return any(source.listed_at is None for source in owners)

    def describe(self, descriptor: ToolDescriptor, connector: str) -> Listing:
        """The listing of a tool that its caller executes."""
        key = connector, descriptor.name
        listing = self._callers_tools.get(key)
        if listing is None or listing.descriptor != descriptor:
            if len(self._callers_tools) >= _CALLERS_TOOLS_KEPT:
                self._callers_tools.clear()
            listing = Listing(descriptor.model_copy(deep=True), connector)
            self._callers_tools[key] = listing
        return listing

    async def inventory(self, ctx: RunContext | None, patience: float | None = None) -> Inventory:
        """List every connector at once. One that is down does not hide the others.

        One that takes more than `patience` seconds is left to finish by itself.
        """
        stale = [source for source in self._sources if source.is_stale]
        causes = await asyncio.gather(
            *(self._refresh_within(source, ctx, patience) for source in stale)
        )
        down = {source: why for source, why in zip(stale, causes, strict=True) if why}
        by_name: dict[str, list[Listing]] = {}
        for source in self._sources:
            for name, listings in source.tools.items() if source not in down else ():
                by_name.setdefault(name, []).extend(listings)
        failures = {source.connector.name: str(why) for source, why in down.items()}
        failures |= {name: _clash(found) for name, found in by_name.items() if len(found) > 1}
        return Inventory([found[0] for found in by_name.values() if len(found) == 1], failures)

    async def inventory_for(self, ctx: RunContext, patience: float | None = None) -> Inventory:
        """`inventory`, without the tools that a server offers only to other principals."""
        found = await self.inventory(ctx, patience)
        personal = [
            source.connector
            for source in self._sources
            if isinstance(source.connector, McpConnector) and source.connector.is_per_principal
            if source.tools and source.connector.name not in found.failures
        ]
        if not personal:
            return found
        seconds = patience / 2 if patience else self._timeout
        names = await asyncio.gather(*(each.offered_to(ctx, seconds) for each in personal))
        theirs = {each.name: own for each, own in zip(personal, names, strict=True)}
        shown = {listing.name for listing in found.listings}
        if not all(own <= shown for own in names):  # This principal is the first to have some.
            found = await self.inventory(ctx, patience)
        listings = [t for t in found.listings if t.name in theirs.get(t.connector_name, [t.name])]
        return Inventory(listings, found.failures)

    async def _refresh_within(
        self, source: _Source, ctx: RunContext | None, patience: float | None
    ) -> _Cause | None:
        if patience is None:
            return await self._refresh(source, ctx)
        task = source.listing
        if task is None or task.done() or task.get_loop() is not asyncio.get_running_loop():
            task = source.listing = asyncio.create_task(self._refresh(source, ctx))
            task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
            source.awaited_until = time.monotonic() + (
                patience / 8 if source.was_late else patience
            )
        await asyncio.wait([task], timeout=max(source.awaited_until - time.monotonic(), 0))
        source.was_late = not task.done()
        if task.done():
            return task.result()
        return None if source.tools else "it has not listed its tools yet"

    async def _refresh(self, source: _Source, ctx: RunContext | None) -> _Cause | None:
        """List a connector again. Returns the cause if that fails."""
        connector = source.connector
        revision = getattr(connector, "revision", None)
        token = listing_for.set(ctx)
        try:
            descriptors = await self._list(connector)
        except StoreUnavailable:
            raise
        except ConnectRequired as need:
            return need
        except TimeoutError:
            return f"it did not list its tools within {self._timeout:g} seconds"
        except Exception as error:
            return self._redactor.text(error_text(error))
        finally:
            listing_for.reset(token)

        before = [listing for listings in source.tools.values() for listing in listings]
        is_new = list(descriptors) != [listing.descriptor for listing in before]
        if is_new:
            listings = [Listing(d, connector.name, connector) for d in descriptors]
            await self.pins.compare(listings)
            tools: dict[str, list[Listing]] = {}
            for listing in listings:
                tools.setdefault(listing.name, []).append(listing)
            source.tools = tools
            self.revision += 1
        if isinstance(told := getattr(connector, "instructions", None), ToolDescriptor):
            await self.pins.compare([Listing(told, connector.name)])
        source.revision, source.listed_at = revision, time.monotonic()
        if is_new and self.on_listed:
            await self.on_listed()
        return None

    async def _list(self, connector: Connector) -> Sequence[ToolDescriptor]:
        try:
            async with asyncio.timeout(self._timeout):
                return await connector.descriptors()
        finally:
            # A connector that starts on first use knows its secrets only now.
            self._redactor.learn(getattr(connector, "secrets", ()))


def _unavailable(source: _Source, why: _Cause) -> Refusal:
    if isinstance(why, ConnectRequired):
        return Refusal(why.outcome)
    return refuse("connector-unavailable", f"{source.connector.name} is not available: {why}")


def _clash(listings: list[Listing]) -> str:
    owners = [f"{t.descriptor.raw_name or t.name} of {t.connector_name}" for t in listings]
    return f"Two tools are named {listings[0].name}: {' and '.join(owners)}. Rename one."
