"""A Python function's parameters as a JSON Schema, and the way between the two."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    RootModel,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic.fields import FieldInfo

from signoff_connectors.contract import Json, Prepared, RunContext
from signoff_connectors.conversion import as_received, may_convert
from signoff_connectors.defaults import left_out, with_defaults
from signoff_connectors.errors import NotExecuted, SignoffError


@dataclass(frozen=True)
class Credentials:
    """Annotate a parameter with this to receive what the guard's `act_as` hook returned."""

    value: Any

    def __repr__(self) -> str:
        return "Credentials(...)"


class Signature:
    """A function's parameters as a tool's arguments.

    Parameters typed `RunContext` or `Credentials` are supplied by the guard, not the model.
    """

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._signature = inspect.signature(function)
        self.supplied: dict[str, type] = {}
        self._fields: dict[str, str] = {}
        self._positional: list[str] = []
        self._rest: str | None = None
        try:
            annotations = _annotations(function)
            self._returns = annotations.get("return", Any)
            self._model = self._build(name, annotations)
            self.schema: Json = self._model.model_json_schema()
        except (NameError, PydanticUserError) as error:
            cause = str(error).partition("\n")[0]
            raise SignoffError(f"The parameters of {name} must have JSON types: {cause}") from error
        del self.schema["title"]
        self.makes_defaults = _has_factory(self._model.__pydantic_core_schema__)
        """Whether some default comes from a factory, which a JSON Schema does not show."""
        core = self._model.__pydantic_core_schema__
        self.converts = core["type"] != "model" or may_convert(core["schema"])
        """Whether the function may get another value than was sent, as with a `UUID`."""

    def _build(self, tool: str, annotations: Mapping[str, Any]) -> Any:
        fields: dict[str, Any] = {}
        for name, parameter in self._signature.parameters.items():
            kind = annotations.get(name, Any)
            if parameter.kind is parameter.VAR_POSITIONAL:
                raise SignoffError(f"{tool} takes *{name}, which a policy cannot name. Use a list")
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                self._positional.append(name)
            if parameter.kind is parameter.VAR_KEYWORD:
                self._rest = name
            elif given := {RunContext, Credentials}.intersection(_classes(kind)):
                self.supplied[name] = given.pop()
            else:
                # An alias lets a parameter be called `schema` or `_id`, which a field cannot.
                self._fields[name] = f"field{len(fields)}"
                default = ... if parameter.default is parameter.empty else parameter.default
                if isinstance(default, FieldInfo):
                    kind, default = Annotated[kind, default], default.default
                fields[self._fields[name]] = (kind, Field(default, alias=name))
        config = ConfigDict(extra="allow" if self._rest else "forbid")
        return create_model(tool, __config__=config, **fields)

    def named(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a Python call by name, so that policy sees positional ones too."""
        named = dict(self._signature.bind_partial(*args, **kwargs).arguments)
        rest = named.pop(self._rest, {}) if self._rest else {}
        return {name: value for name, value in named.items() if name in self._fields} | rest

    def made_defaults(self, args: Json) -> Json:
        """What factories make for `args`. Raises ValueError if JSON would change that."""
        parsed = self._validate(args)
        whole = parsed.model_dump(mode="json", by_alias=True, round_trip=True)
        made: Json = left_out(args, whole)
        for model, name, defaults, key in list(_unsent(parsed, args, made)):
            if type(model).model_fields[name].default_factory is None:
                del defaults[key]
        if made and self._parse(args, made) != parsed:
            raise ValueError("a default_factory makes a value that cannot be written as JSON")
        return made

    def _validate(self, args: Json) -> Any:
        # A validator may change its input in place.
        return self._model.model_validate(deepcopy(args) if self.converts else args)

    def _parse(self, args: Json, made: Json) -> Any:
        """A model that gets a made default still counts it as unset, as a partial update needs."""
        parsed = self._validate(with_defaults(args, made))
        for model, name, _, _ in _unsent(parsed, args, made) if made else ():
            model.model_fields_set.discard(name)
        return parsed

    def prepare(self, args: Json) -> Prepared:
        """What the function will get for `args`, with the plan by which `bind` makes just that."""
        made = self.made_defaults(args) if self.makes_defaults else {}
        given = with_defaults(args, made)
        received = as_received(self._parse(args, made), given) if self.converts else given
        if received == given:
            return Prepared(args=args, defaults=made, plan={"defaults": made})
        # The function's values are made from what was sent, since converting twice may differ.
        return Prepared(args=received, plan={"sent": args, "defaults": made})

    def bind(
        self, judged: Json, supplied: Mapping[type, Any], plan: Json
    ) -> tuple[list[Any], dict[str, Any]]:
        """Turn JSON arguments into the annotated types: those to pass by position, and by name.

        Raises pydantic's `ValidationError`, or `NotExecuted` if that gives other values than were
        judged.
        """
        args, made = plan.get("sent", judged), plan.get("defaults", {})
        parsed = self._parse(args, made)
        if self.converts:
            received = as_received(parsed, with_defaults(args, made))
            if received not in (judged, with_defaults(judged, made)):
                raise NotExecuted("The arguments no longer convert to the values that were judged")
        values, named = vars(parsed), dict[str, Any]()
        for name, field in self._fields.items():
            named[name] = values[field]
        for name, kind in self.supplied.items():
            named[name] = supplied[kind]
        positional = list(map(named.pop, self._positional))
        if self._rest:
            named |= {k: v for k, v in parsed.model_extra.items() if k not in self.supplied}
        return positional, named

    def restore(self, output: Any) -> Any:
        """A stored result as the annotated return type, where its JSON form allows."""
        try:
            return TypeAdapter(self._returns).validate_python(output)
        except (PydanticUserError, ValidationError):
            return output


def _has_factory(schema: Any) -> bool:
    if isinstance(schema, dict):
        return "default_factory" in schema or any(map(_has_factory, schema.values()))
    return isinstance(schema, list | tuple) and any(map(_has_factory, schema))


def _unsent(value: Any, sent: Any, defaults: Any) -> Iterator[tuple[BaseModel, str, Json, str]]:
    """Each field of a model that `defaults` fill: the model, its name, and its place in them."""
    value = value.root if isinstance(value, RootModel) else value
    if isinstance(defaults, list) and isinstance(value, Sequence):
        for each in zip(value, sent, defaults, strict=False):
            yield from _unsent(*each)
    elif isinstance(defaults, dict) and isinstance(sent, dict):
        fields = type(value).model_fields if isinstance(value, BaseModel) else {}
        names = {field.serialization_alias or name: name for name, field in fields.items()}
        items = value.items() if isinstance(value, Mapping) else ()
        entries = {str(getattr(key, "value", key)): item for key, item in items}
        for key in defaults:
            if key in sent:
                inner = entries.get(key) if entries else getattr(value, names.get(key) or key, None)
                yield from _unsent(inner, sent[key], defaults[key])
            elif key in names:
                yield value, names[key], defaults, key


def _annotations(function: Callable[..., Any]) -> dict[str, Any]:
    while hasattr(function, "func"):  # functools.partial
        function = function.func
    described = function if inspect.isroutine(function) else type(function).__call__
    return get_type_hints(described, include_extras=True)


def _classes(annotation: Any) -> list[type]:
    """The class itself, or the members of `X | None`."""
    return [kind for kind in (annotation, *get_args(annotation)) if isinstance(kind, type)]
