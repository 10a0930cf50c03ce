"""Checking arguments against a tool's schema, so that policy sees what the tool will act on."""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, product
from typing import Any

from jsonschema import ValidationError
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from signoff.base.digests import canonical
from signoff.base.text import fold_key
from signoff.model.refusal import refuse
from signoff.tools.flat_schemas import FlatSchema
from signoff.tools.validation import Checker
from signoff_connectors.contract import Json

Variant = list[Json]
"""Subschemas that apply to a value together. Where several choices fit it, there are several."""

_Ids = tuple[int, ...]

_OTHERS = "additionalProperties"
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf", "if")
_MOST_VARIANTS = 32


class ArgumentSchema:
    """One tool's input schema. `on_step` may raise a `Refusal` to stop a check."""

    def __init__(self, schema: Json, on_step: Callable[[], None] | None = None) -> None:
        self._schema, self._on_step = schema, on_step
        self._checker = Checker(schema, on_step)
        self._flat = FlatSchema.of(schema)
        self._targets: dict[int, Any] = {}
        self._stated: dict[int, list[Any]] = {}

    def complete(self, args: Json) -> Json:
        """`args` as policy sees them. Raises a `Refusal` that says what to correct."""
        if self._flat and self._flat.accepts(args):
            missing = {key: value for key, value in self._all_defaults.items() if key not in args}
            return args | copy.deepcopy(missing) if missing else args
        completed = self.with_defaults(args)
        if mistake := self._checker.mistake(args, self._schema):
            raise refuse("invalid-arguments", _describe(mistake))
        return completed

    def with_defaults(self, args: Json) -> Json:
        """`args` with defaults filled in, unchecked but for the case of their keys."""
        completed: Json = self._fill(args, [self._schema], "", (), {})
        return completed

    @cached_property
    def _all_defaults(self) -> Json:
        return self.with_defaults({})

    def _fill(
        self, value: Any, schemas: list[Any], path: str, within: _Ids, known: dict[_Ids, Any]
    ) -> Any:
        """`within` holds the schemas whose defaults are being filled in, which must not recur."""
        if not schemas or not isinstance(value, dict | list):
            return value

        def fill(item: Any, parts: list[Any], step: object, *entered: int) -> Any:
            return self._fill(item, parts, f"{path}{step}.", (*within, *entered), known)

        def read(parts: Variant) -> Any:
            if isinstance(value, list):
                return [fill(item, _item_schemas(parts, at), at) for at, item in enumerate(value)]
            declared = _declared(parts)
            others = [extra for part in parts if isinstance(extra := part.get(_OTHERS), dict)]
            filled = {key: fill(value[key], declared.get(key, others), key) for key in value}
            for key, own in declared.items():
                if key not in value and id(own[0]) not in within:
                    for default in self._defaults(own)[:1]:
                        filled[key] = fill(default, own, key, id(own[0]))
            return filled

        # Choices that nest would otherwise double the work at each level.
        place = id(value), *map(id, schemas)
        if place not in known:
            variants = self._variants(schemas, value)
            if isinstance(value, dict):
                _refuse_other_cases(value, _declared(list(chain(*variants))), path)
            known[place] = value, _agreed(list(map(read, variants)))
        return known[place][1]

    def _variants(self, schemas: list[Any], value: Any, above: _Ids = ()) -> list[Variant]:
        """The ways in which all of `schemas` apply, through references and combinations."""
        if self._on_step:
            self._on_step()
        factors: list[list[Variant]] = []
        for schema in schemas:
            if not isinstance(schema, dict) or id(schema) in above:
                continue
            factors.append([[schema]])
            if schema.keys().isdisjoint(_COMBINING):
                if len(schemas) == 1:
                    return factors[0]
                continue
            groups = [[part] for part in (self._target(schema), *_listed(schema, "allOf")) if part]
            for keyword in ("anyOf", "oneOf"):
                groups.append([c for c in _listed(schema, keyword) if self._fits(value, c)])
            if "if" in schema:
                groups.append([schema.get("then" if self._fits(value, schema["if"]) else "else")])
            below = (*above, id(schema))
            factors += [
                [each for choice in group for each in self._variants([choice], value, below)]
                for group in groups
                if group
            ]
        return [list(chain(*parts)) for parts in islice(product(*factors), _MOST_VARIANTS)]

    def _target(self, schema: Json) -> Any:
        if "$ref" in schema and id(schema) not in self._targets:
            target = None
            with suppress(Exception):  # A broken reference can fail in any way.
                root = DRAFT202012.create_resource(self._schema)
                target = Registry().resolver_with_root(root).lookup(schema["$ref"]).contents
            self._targets[id(schema)] = target
        return self._targets.get(id(schema))

    def _defaults(self, schemas: list[Any]) -> list[Any]:
        for schema in schemas:
            if id(schema) not in self._stated:
                # Many servers write `"default": null` for "absent".
                self._stated[id(schema)] = [
                    part["default"]
                    for part in self._variants([schema], None)[0]
                    if "default" in part
                    and (part["default"] is not None or self._fits(None, schema))
                ]
        return [copy.deepcopy(each) for schema in schemas for each in self._stated[id(schema)]]

    def _fits(self, value: Any, schema: Any) -> bool:
        return self._checker.mistake(value, schema) is None


def _listed(schema: Json, keyword: str) -> list[Any]:
    found = schema.get(keyword)
    return found if isinstance(found, list) else []


def _declared(parts: Variant) -> dict[str, list[Any]]:
    declared: dict[str, list[Any]] = {}
    for part in parts:
        if isinstance(properties := part.get("properties"), dict):
            for key, schema in properties.items():
                declared.setdefault(key, []).append(schema)
    return declared


def _item_schemas(parts: Variant, index: int) -> list[Any]:
    found = []
    for part in parts:
        leading = _listed(part, "items") or _listed(part, "prefixItems")
        found.append(leading[index] if index < len(leading) else part.get("items"))
    return [schema for schema in found if isinstance(schema, dict)]


def _agreed(values: list[Any]) -> Any:
    """Only the tool knows which choice it takes, so a default on which they differ lists them all.

    That has another type than a rule expects, which makes a rule that reads it fail closed.
    """
    first, *others = values
    if all(value == first for value in others):
        return first
    if all(isinstance(value, dict) for value in values):
        keys = dict.fromkeys(chain(*values))
        return {key: _agreed([value.get(key) for value in values]) for key in keys}
    if all(isinstance(value, list) and len(value) == len(first) for value in values):
        return [_agreed(list(items)) for items in zip(*values, strict=True)]
    return {"anyOf": list({canonical(value): value for value in values}.values())}


def _refuse_other_cases(value: Json, declared: Json, path: str) -> None:
    """Some servers match keys without case, and would act on a value that policy never read."""
    undeclared = [key for key in value if key not in declared]
    if not undeclared:
        return
    known = {fold_key(key): key for key in declared}
    for key in undeclared:
        # Deeper down, an open object may well be data whose keys differ only by case.
        twin = known.get(fold_key(key), key) if path else known.setdefault(fold_key(key), key)
        if twin != key:
            message = f'The argument "{path}{key[:80]}" differs from "{twin[:80]}" only by case.'
            raise refuse("invalid-arguments", message)


def _describe(mistake: ValidationError) -> str:
    """Says where and which rule, but not the value, which may be huge or secret."""
    place = ".".join(map(str, mistake.absolute_path))[:200]
    subject = f'The argument "{place}" is' if place else "The arguments are"
    if mistake.validator in ("required", _OTHERS):
        return f"{subject} not valid: {mistake.message[:300]}."
    if mistake.validator is None:
        return f"{subject} not allowed."
    rule = f"{mistake.validator}: {mistake.validator_value}"
    return f"{subject} not valid: the schema asks for {rule[:300]}."
