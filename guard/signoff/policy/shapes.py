"""What a JSON Schema declares about a value and its parts, across all of its alternatives."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from signoff.base.patterns import matches
from signoff_connectors.contract import Json

_JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}


class Shape:
    """The subschemas that may describe one value. A server's schema may be malformed."""

    def __init__(self, parts: list[Json], root: Any, family: dict[tuple[int, ...], "Shape"]):
        self._parts = parts
        self._root = root
        # Shared by all shapes of one schema, so that a recursive schema has finitely many.
        self._family = family
        self._fields: dict[str, Shape] = {}

    @classmethod
    def of(cls, schema: Json | None) -> "Shape":
        """Return the shape of the value that a whole schema describes."""
        return cls([], schema, {})._among([schema])

    @cached_property
    def types(self) -> frozenset[str]:
        """The declared JSON types. Empty when the schema is silent."""
        found: set[str] = set()
        for part in self._parts:
            if "type" in part:
                found.update(name for name in _listed(part["type"]) if isinstance(name, str))
            else:
                found.update(_JSON_TYPES.get(type(value), "") for value in _choices(part))
        return frozenset(found)

    @cached_property
    def is_decimal(self) -> bool:
        """Whether it is "a number, or else text", which is how Pydantic describes a `Decimal`."""
        for part in self._parts:
            choices = [each for each in _listed(part.get("anyOf")) if isinstance(each, dict)]
            if [each.get("type") for each in choices[:2]] == ["number", "string"]:
                return True
        return False

    @cached_property
    def choices(self) -> list[Any]:
        """The only values allowed. Empty when they are not enumerated."""
        if any(part.get("type", "null") != "null" and not _choices(part) for part in self._parts):
            return []
        return [value for part in self._parts for value in _choices(part)]

    @cached_property
    def names(self) -> frozenset[str]:
        """The keys that the schema declares."""
        return frozenset(name for part in self._parts for name in _table(part, "properties"))

    @cached_property
    def required(self) -> frozenset[str]:
        """The keys that the schema, or one of its alternatives, requires."""
        named = (name for part in self._parts for name in _listed(part.get("required")))
        return frozenset(name for name in named if isinstance(name, str))

    @property
    def description(self) -> str:
        """What the schema says of the value in words."""
        said = (part.get("description") for part in self._parts)
        return next((text for text in said if isinstance(text, str)), "")

    @property
    def is_open(self) -> bool:
        """Whether the value is expected to have keys that the schema does not name."""
        if any(p.get("additionalProperties") or p.get("patternProperties") for p in self._parts):
            return True
        describes_keys = any("properties" in part for part in self._parts)
        return not describes_keys and (not self.types or "object" in self.types)

    def always_has(self, name: str) -> bool:
        """Whether a valid value is sure to have this key, with a value that is not null."""
        field = self.field(name)
        required = any(name in _listed(part.get("required")) for part in self._parts)
        has_default = any(part.get("default") is not None for part in field._parts)
        return (required or has_default) and "null" not in field.types

    def field(self, name: str) -> "Shape":
        """Return the shape of the value under a key."""
        if not self._parts:
            return self
        if (shape := self._fields.get(name)) is None:
            shape = self._among(found for part in self._parts for found in _field(part, name))
            if name in self.names:
                self._fields[name] = shape
        return shape

    def element(self, position: int) -> "Shape":
        """Return the shape of a list's element at `position`."""
        return self._among(_element(part, position) for part in self._parts)

    @cached_property
    def leading(self) -> int:
        """How many elements have a schema of their own, as in a tuple."""
        return max((len(_leading(part)) for part in self._parts), default=0)

    def _among(self, schemas: Iterable[Any]) -> "Shape":
        parts: dict[int, Json] = {}
        waiting = list(schemas)
        while waiting:
            part = waiting.pop()
            if isinstance(part, dict) and id(part) not in parts:
                parts[id(part)] = part
                if "$ref" in part:
                    # Imported here, since listing the inbox does without it.
                    from signoff_connectors.schemas import referenced

                    waiting.append(referenced(part, self._root))
                for keyword in ("allOf", "anyOf", "oneOf", "then", "else"):
                    waiting.extend(_listed(part.get(keyword)))
        shape = Shape(list(parts.values()), self._root, self._family)
        return self._family.setdefault(tuple(parts), shape)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _table(part: Json, keyword: str) -> Json:
    table = part.get(keyword)
    return table if isinstance(table, dict) else {}


def _choices(part: Json) -> list[Any]:
    return [part["const"]] if "const" in part else _listed(part.get("enum", []))


def _field(part: Json, name: str) -> Iterator[Any]:
    patterns = _table(part, "patternProperties")
    matching = [schema for pattern, schema in patterns.items() if matches(pattern, name)]
    yield from matching
    if name in _table(part, "properties"):
        yield part["properties"][name]
    elif not matching:
        yield part.get("additionalProperties")


def _leading(part: Json) -> list[Any]:
    leading = part.get("prefixItems", part.get("items"))
    return leading if isinstance(leading, list) else []


def _element(part: Json, position: int) -> Any:
    leading = _leading(part)
    if position < len(leading):
        return leading[position]
    return part.get("additionalItems" if isinstance(part.get("items"), list) else "items")


UNTYPED = Shape.of(None)
