"""signoff in a hand-written loop. A subclass gives it one API's shapes."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

from signoff.integrations import turn_marks
from signoff.integrations.arguments import NOT_AN_OBJECT, is_json
from signoff.integrations.gate import Adapter, Parked, call_id, may_recur, succeeded
from signoff.integrations.providers import name_of
from signoff.integrations.transcripts import get, user_texts
from signoff.model.approvals import Claim
from signoff.model.tool import GradedTool
from signoff.protect import ending
from signoff_connectors.contract import Json, RunContext, ToolOutcome
from signoff_connectors.errors import NotExecuted, SignoffError
from signoff_connectors.iterators import read, read_off_the_loop

Messages = Sequence[Any]
Functions = Mapping[str, Callable[..., Any]]


class Paused(SignoffError):
    """Some calls wait for a person. Keep the messages, and ask for their results again later."""

    def __init__(self, pending: list[Parked]) -> None:
        super().__init__(pending)
        self.pending = pending

    def __str__(self) -> str:
        return f"Waiting for approval of {', '.join(each.approval_id for each in self.pending)}"


@dataclass(frozen=True)
class ModelCall:
    """A tool call as the model made it."""

    id: str
    name: str
    args: Json | None
    """None when the model's text is not a JSON object."""
    toolset: str | None = None


class Loop(Adapter[Messages], ABC):
    """The adapter for a hand-written loop. A function as the principal receives the messages."""

    max_tools: int | None = None
    """How many tools the provider takes in one request."""

    async def definitions(self, tools: Sequence[Json] = (), messages: Messages = ()) -> list[Json]:
        """The `tools` of a request: the loop's own, then the guard's connector tools.

        Raises `SignoffError` if those take it past `max_tools`.
        """
        taken = self._functions(tools)
        offered = await self._gate.offered(self._context(messages), taken)
        if self.max_tools and len(tools) <= self.max_tools < len(tools) + len(offered):
            raise SignoffError(
                f"{len(offered)} connector tools and {len(tools)} of your own are more than the"
                f" {self.max_tools} that a request may have. List fewer under surfaces.agent in"
                " overrides.json or, if your provider takes more, raise this adapter's max_tools"
            )
        return [*tools, *map(self._definition, offered)]

    def definitions_sync(self, tools: Sequence[Json] = (), messages: Messages = ()) -> list[Json]:
        """Do as `definitions` does, without an event loop."""
        return self._gate.guard.wait(self.definitions(tools, messages))

    async def results(
        self, messages: Messages, tools: Sequence[Json] = (), functions: Functions | None = None
    ) -> list[Json]:
        """The messages that answer the calls at the end of `messages`. Raises `Paused`.

        `functions` runs the loop's own `tools`, by name. Any other call goes to a connector.
        """

        async def run(function: Callable[[], Any]) -> Any:
            abandoned = Event()
            try:
                if inspect.iscoroutinefunction(function):
                    output = function()
                else:  # A cursor may work only on the thread that made it.
                    output = await asyncio.to_thread(lambda: read(function(), abandoned))
            finally:
                abandoned.set()
            return await read_off_the_loop(await output if inspect.isawaitable(output) else output)

        turn = _Turn(self, messages, self._functions(tools), functions or {})
        for call in turn.calls:
            step = await turn.clear(call)
            if isinstance(step, Claim):
                claimed = partial(run, turn.bind(call, step))
                try:
                    ended = succeeded(await self._gate.execute(step, claimed, succeeded, ending))
                except Exception as error:
                    ended = ending(error)
                step = step.told(ended)
            turn.outcomes.append(step)
        return turn.answers()

    def results_sync(
        self, messages: Messages, tools: Sequence[Json] = (), functions: Functions | None = None
    ) -> list[Json]:
        """`results`, with each function run on the calling thread."""

        def run(function: Callable[[], Any]) -> Any:
            if inspect.iscoroutine(output := function()):
                output.close()
                raise NotExecuted("The function is async. Await results instead of results_sync")
            return read(output, Event())

        turn = _Turn(self, messages, self._functions(tools), functions or {})
        for call in turn.calls:
            step = self._gate.guard.wait(turn.clear(call))
            if isinstance(step, Claim):
                claimed = partial(run, turn.bind(call, step))
                try:
                    ended = succeeded(self._gate.execute_sync(step, claimed, succeeded, ending))
                except Exception as error:
                    ended = ending(error)
                step = step.told(ended)
            turn.outcomes.append(step)
        return turn.answers()

    def _context(self, messages: Messages) -> RunContext:
        return self._gate.context(messages, intent="".join(user_texts(messages)[-1:]))

    def _functions(self, tools: Sequence[Json]) -> dict[str, Json]:
        """The loop's own tools by name, without the wrapping that Chat Completions adds."""
        own = [tool.get("function", tool) for tool in tools if self._is_function(tool)]
        self._gate.refuse_unguardable(name_of(t) for t in tools if not self._is_function(t))
        return {name_of(tool): tool for tool in own}

    @abstractmethod
    def _is_function(self, tool: Json) -> bool: ...

    @abstractmethod
    def _definition(self, tool: GradedTool) -> Json: ...

    @abstractmethod
    def _calls(self, messages: Messages) -> list[ModelCall]: ...

    @abstractmethod
    def _answers(self, answered: list[tuple[ModelCall, ToolOutcome]]) -> list[Json]: ...


class _Turn:
    """The calls of the model's latest response, and what has become of them so far."""

    def __init__(
        self, loop: Loop, messages: Messages, tools: dict[str, Json], functions: Functions
    ) -> None:
        self._loop, self._tools, self._functions = loop, tools, functions
        self._ctx = loop._context(messages)
        self._messages, self._place = messages, (len(messages), user_texts(messages))
        self.calls = loop._calls(messages)
        self.outcomes: list[ToolOutcome] = []
        is_ambiguous = not self._ctx.run_id and any(may_recur(call.id) for call in self.calls)
        self._marks = [turn_marks.mark(messages)] if is_ambiguous else []

    async def clear(self, call: ModelCall) -> Claim | ToolOutcome:
        if call.args is None:
            return ToolOutcome.failure("invalid-arguments", NOT_AN_OBJECT)
        # Some models give every call of a turn the same id.
        twins = [
            at for at, each in enumerate(self.calls[: len(self.outcomes)]) if each.id == call.id
        ]
        gate, id = self._loop._gate, call_id(call.id, self._place, *self._marks, *twins)
        name = self._name(call)
        if name not in self._functions:
            return await gate.call(id, name, call.args, self._ctx)
        tool = self._tools.get(name, {})
        schema = get(tool, "parameters") or get(tool, "input_schema")
        schema = schema and _with_own_defaults(schema, self._functions[name])
        descriptor = gate.describe(name, get(tool, "description"), schema)
        return await gate.begin(id, descriptor, call.args, self._ctx)

    def bind(self, call: ModelCall, claim: Claim) -> Callable[[], Any]:
        return partial(self._functions[self._name(call)], **claim.args)

    def _name(self, call: ModelCall) -> str:
        """Two toolsets may each have a member of one name, such as `screenshot`."""
        qualified = f"{call.toolset}_{call.name}"
        return qualified if call.toolset and qualified in self._functions else call.name

    def answers(self) -> list[Json]:
        answered = list(zip(self.calls, self.outcomes, strict=True))
        if pending := [
            Parked.of(outcome, call.id, call.name, call.args or {})
            for call, outcome in answered
            if outcome.status == "pending-approval"
        ]:
            raise Paused(pending)
        for mark in self._marks:
            turn_marks.unmark(self._messages, mark)
        return self._loop._answers(answered) if answered else []


def _with_own_defaults(schema: Json, function: Callable[..., Any]) -> Json:
    """Where a handwritten schema and its function differ on a default, the function's applies."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions have no signature.
        return schema
    declared = schema.get("properties")
    corrected = {
        each.name: declared[each.name] | {"default": each.default}
        for each in parameters
        if isinstance(declared, dict) and isinstance(declared.get(each.name), dict)
        if "default" in declared[each.name] and each.default is not None and is_json(each.default)
    }
    return {**schema, "properties": schema["properties"] | corrected} if corrected else schema
