"""Limits on how much may run, past which a call asks or is blocked, and on how much may wait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal, InvalidOperation
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, StringConstraints, model_validator

from signoff.base.digests import digest
from signoff.base.text import matches
from signoff.model.tool import GradedTool
from signoff_connectors.contract import Json, Model, RunContext
from signoff_connectors.durations import Duration, format_duration

# Wide enough that running totals of amounts in wei stay exact.
EXACT = Context(prec=400)
_LARGEST = Decimal("1e100")


class Limit(Model):
    """One entry of `limits` in guard.json."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None = None
    """What policy finds in `context.limits` when a call would pass it."""
    exceeded: Literal["ask", "block"] = "ask"
    count: Literal["calls", "writes"] | None = None
    sum: str | None = None
    """An argument's name or dotted path, or `facts.NAME` for a connector's fact."""
    max: Decimal = Field(ge=0, allow_inf_nan=False)
    each: str | None = None
    """Named as `sum` is. Each of its values has a total of its own."""
    max_for: dict[str, Annotated[Decimal, Field(ge=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )
    """For these values of `each`, in place of `max`."""
    per: Literal["principal", "run", "agent", "tenant"] = "principal"
    window: Duration | None = None
    tools: list[str] = Field(default_factory=list)
    """Names, with `*` as a wildcard. Empty means every tool."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.count) == bool(self.sum):
            raise ValueError('a limit needs either "count" or "sum"')
        if self.sum and not self.tools:
            raise ValueError('a limit on a sum needs "tools"')
        if self.max_for and not self.each:
            raise ValueError('"maxFor" needs "each"')
        if not self.window and self.per != "run":
            raise ValueError('a limit needs a "window", unless it is "per": "run"')
        return self

    def covers(self, tool: GradedTool) -> bool:
        """Whether calls to this tool count towards the limit. A sum takes a read only by name."""
        if self.count != "calls" and tool.risk == "read":
            return bool(self.sum) and tool.name in self.tools
        return not self.tools or any(matches(tool.name, name) for name in self.tools)

    def __str__(self) -> str:
        amount = f"{self.max:f} {self.count}" if self.count else f"{self.max:f} in total {self.sum}"
        window = f" in {format_duration(self.window)}" if self.window else ""
        each = f" for each {self.each}" if self.each else ""
        name = f" ({self.name})" if self.name else ""
        return f"{amount}{each} per {self.per}{window}{name}"


class WaitingCaps(Model):
    """`waiting` in guard.json: how much one principal's agent can have waiting for people."""

    calls: int = Field(default=1000, ge=1)
    bytes: int = Field(default=64 * 2**20, ge=1)
    identical: int = Field(default=10, ge=1, le=1000)
    """Of calls that are the same, once they would pass a limit."""


class Backlog(NamedTuple):
    """How much of each of `WaitingCaps` is taken."""

    calls: int
    bytes: int
    identical: int


@dataclass(frozen=True)
class Use:
    """What one call would add to one limit."""

    limit: Limit
    meter: str
    amount: Decimal | None
    """None when the argument is missing or is no number."""


class Share(NamedTuple):
    """What a call did add to a limit, and the row that holds it."""

    meter: str
    number: int
    at: float
    amount: Decimal


def uses(
    limits: Sequence[Limit], tool: GradedTool, ctx: RunContext, args: Json, facts: Json
) -> list[Use]:
    """What a call would add to each limit that covers it."""
    return [_use(limit, ctx, args, facts) for limit in limits if limit.covers(tool)]


def passed(wanted: Sequence[Use], used: Mapping[str, Decimal]) -> list[Use]:
    """Those that would take their limit past its `max`, or cannot be checked against it.

    What adds nothing passes nothing: a spent budget must not stop an allowance's revocation.
    """
    return [
        use
        for use in wanted
        if use.amount is None
        or (use.amount and EXACT.add(used.get(use.meter, 0), use.amount) > use.limit.max)
    ]


def names(over: Sequence[Use]) -> list[str]:
    """Policy's `context.limits`."""
    return sorted({use.limit.name for use in over if use.limit.name})


def _use(limit: Limit, ctx: RunContext, args: Json, facts: Json) -> Use:
    meter = _meter(limit, ctx)
    if limit.each:
        value = str(_value_at(limit.each, args, facts))
        meter = digest(meter, limit.each, value)
        limit = limit.model_copy(update={"max": limit.max_for.get(value, limit.max)})
    return Use(limit, meter, _amount(limit, args, facts))


def _meter(limit: Limit, ctx: RunContext) -> str:
    """Leaves `max` out, so that raising or lowering it keeps what has been used."""
    subject = ctx.principal.subject
    owner = {"principal": subject, "run": [subject, ctx.run_id], "agent": ctx.agent, "tenant": ""}
    what = limit.count, limit.sum, sorted(limit.tools), str(limit.window)
    return digest(what, ctx.principal.tenant, limit.per, owner[limit.per])


def _value_at(path: str, args: Json, facts: Json) -> Any:
    value: Any = facts if path.startswith("facts.") else args
    for key in path.removeprefix("facts.").split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _amount(limit: Limit, args: Json, facts: Json) -> Decimal | None:
    if not limit.sum:
        return Decimal(1)
    value = _value_at(limit.sum, args, facts)
    try:
        # A negative amount counts by its size, or it would make room for more.
        amount = Decimal(str(value)).copy_abs()
        return amount if amount < _LARGEST else None
    except InvalidOperation:
        return None
