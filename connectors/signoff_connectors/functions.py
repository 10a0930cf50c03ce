"""The host's own functions as tools."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any, TypeVar, overload

from pydantic import ValidationError

from signoff_connectors.background import in_thread
from signoff_connectors.connector import ActAs, Host
from signoff_connectors.contract import (
    Prepared,
    PreparedCall,
    Risk,
    RunContext,
    ToolCall,
    ToolDescriptor,
    ToolOutcome,
)
from signoff_connectors.errors import NotExecuted, SignoffError
from signoff_connectors.iterators import read
from signoff_connectors.languages import check_language
from signoff_connectors.lent import note_credential
from signoff_connectors.names import name_start, tool_name
from signoff_connectors.outputs import as_text
from signoff_connectors.signatures import Credentials, Signature

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class FunctionTool:
    """A function that is offered as a tool."""

    function: Callable[..., Any]
    signature: Signature
    descriptor: ToolDescriptor
    is_async: bool


class FunctionConnector:
    """Tools made from functions. `def` runs on a thread of its own, `async def` on the loop."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.revision = 0
        self._start = name_start(name)
        self._tools: dict[str, FunctionTool] = {}
        self._act_as: ActAs | None = None

    @overload
    def tool(self, function: F, /) -> F: ...

    @overload
    def tool(
        self,
        /,
        *,
        risk: Risk | None = None,
        name: str | None = None,
        description: str | None = None,
        arguments: Mapping[str, str] | None = None,
        untrusted: bool | None = None,
    ) -> Callable[[F], F]: ...

    def tool(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        risk: Risk | None = None,
        name: str | None = None,
        description: str | None = None,
        arguments: Mapping[str, str] | None = None,
        untrusted: bool | None = None,
    ) -> Any:
        """Offer a function as a tool. The function itself is returned, and is not guarded."""

        def register(function: F) -> F:
            self.add(
                function,
                risk=risk,
                name=name,
                description=description,
                arguments=arguments,
                untrusted=untrusted,
            )
            return function

        return register(function) if function else register

    def add(
        self,
        function: Callable[..., Any],
        *,
        risk: Risk | None = None,
        name: str | None = None,
        description: str | None = None,
        arguments: Mapping[str, str] | None = None,
        untrusted: bool | None = None,
    ) -> FunctionTool:
        """Offer a function as a tool.

        `arguments` gives the language of each parameter, and `untrusted` says whether a stranger
        may have written the result. Raises `SignoffError` for a generator, a name that is taken,
        parameters without JSON types, or a language or parameter that does not exist.
        """
        raw = name or function.__name__
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise SignoffError(f"{raw} is a generator, so it would run after its call had ended")
        full = tool_name(self.name, raw)
        if twin := self._tools.get(full):
            both = f"{twin.descriptor.raw_name} and {raw}"
            raise SignoffError(f"{both} of {self.name} are both named {full}. Rename one")
        signature = Signature(function, raw)
        _check_declared(raw, arguments or {}, signature)
        descriptor = ToolDescriptor(
            name=full,
            raw_name=raw,
            description=description or inspect.getdoc(function) or "",
            input_schema=signature.schema,
            risk=risk,
            arguments=dict(arguments) if arguments else None,
            untrusted=untrusted,
        )
        tool = FunctionTool(function, signature, descriptor, inspect.iscoroutinefunction(function))
        if signature.makes_defaults or signature.converts:
            # Set only when needed, since a connector that prepares makes each call slower.
            self.prepare = self._prepare
        self._tools[full] = tool
        self.revision += 1
        return tool

    def attach(self, host: Host) -> None:
        """Keep the guard's `act_as` hook."""
        self._act_as = host.act_as

    def may_own(self, name: str) -> bool:
        """Whether a tool's name has this connector's prefix."""
        return name.startswith(self._start)

    async def descriptors(self) -> Sequence[ToolDescriptor]:
        """List the functions that were added."""
        return [tool.descriptor for tool in self._tools.values()]

    async def _prepare(self, call: ToolCall, ctx: RunContext) -> Prepared | None:
        """Left to `bind`, a converted value or a made default would escape policy."""
        signature = self._tools[call.tool].signature
        if not (signature.makes_defaults or signature.converts):
            return None
        try:
            return signature.prepare(call.args)
        except ValidationError as invalid:
            raise _not_valid(invalid) from None

    async def execute(self, call: PreparedCall, ctx: RunContext) -> ToolOutcome:
        """Call the function. What it raises becomes a failed outcome."""
        try:
            run = await self.bind(call, ctx)
        except asyncio.CancelledError:
            raise NotExecuted("The call was cancelled while it waited for credentials") from None
        try:
            output = run() if self._tools[call.tool].is_async else await _on_a_thread(run)
            if inspect.isawaitable(output):
                output = await output
        except (Exception, SystemExit) as error:
            return raised(error)
        return output if isinstance(output, ToolOutcome) else ToolOutcome.success(output)

    async def bind(self, call: PreparedCall, ctx: RunContext) -> Callable[[], Any]:
        """Return the function with its arguments in place. Raises `NotExecuted`."""
        tool = self._tools[call.tool]
        supplied: dict[type, Any] = {RunContext: ctx}
        if Credentials in tool.signature.supplied.values():
            supplied[Credentials] = await self._credentials(call.tool, ctx)
        try:
            positional, named = tool.signature.bind(call.args, supplied, call.plan)
        except ValidationError as invalid:
            raise _not_valid(invalid) from None
        return partial(tool.function, *positional, **named)

    async def _credentials(self, tool: str, ctx: RunContext) -> Credentials:
        if self._act_as is None:
            raise NotExecuted(f"{tool} needs credentials, and the guard has no act_as hook")
        try:
            value = self._act_as(ctx.principal, ctx.grant)
            value = await value if inspect.isawaitable(value) else value
        except Exception as error:
            # The hook handles secrets that the redactor has never seen, so its words stay out.
            raise NotExecuted(f"The act_as hook raised {type(error).__name__}") from error
        if value is None:
            raise NotExecuted(f"The act_as hook has no credentials for {ctx.principal.subject}")
        note_credential(value)
        return Credentials(value)


def _check_declared(tool: str, arguments: Mapping[str, str], signature: Signature) -> None:
    parameters = signature.schema.get("properties", {})
    for name, language in arguments.items():
        if name not in parameters:
            has = ", ".join(parameters) or "none"
            raise SignoffError(f'{tool} has no parameter "{name}" to declare. It has {has}')
        try:
            check_language(language)
        except ValueError as error:
            raise SignoffError(f"{tool}, argument {name}: {error}") from None


def _not_valid(invalid: ValidationError) -> NotExecuted:
    first = invalid.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return NotExecuted(f"The argument {place} is not valid: {first['msg']}")


def raised(error: BaseException) -> ToolOutcome:
    """The outcome of a tool that raised."""
    if isinstance(error, NotExecuted):
        return ToolOutcome.failure("not-executed", f"{str(error).rstrip('.')}. Nothing ran.")
    return ToolOutcome.failure("tool-error", as_text(f"{type(error).__name__}: {error}"))


async def _on_a_thread(run: Callable[[], Any]) -> Any:
    abandoned = Event()

    def work() -> Any:
        output = run()
        # Here, since a cursor may work only on the thread that made it.
        if isinstance(output, ToolOutcome):
            return output.model_copy(update={"output": read(output.output, abandoned)})
        return read(output, abandoned)

    running = in_thread(work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        abandoned.set()
        # A thread cannot be stopped. Outlasting one cancellation lets its result be recorded.
        return await running
