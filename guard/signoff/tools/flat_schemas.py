"""Recognising plain arguments that plainly fit, in a fraction of a validator's time.

Most calls have only texts, numbers and switches, of which the schema states no more than a type.
This never refuses anything: what it does not recognise goes to the validator.
"""

from dataclasses import dataclass
from typing import Any, Self

from signoff_connectors.contract import Json

_NOTES = {"title", "description", "default", "examples", "format", "deprecated"}
_OF_A_ROOT = _NOTES | {"$schema", "type", "properties", "required", "additionalProperties"}
_TYPES: dict[str, set[type]] = {
    "string": {str},
    "integer": {int},
    "number": {int, float},
    "boolean": {bool},
    "null": {type(None)},
}


@dataclass(frozen=True, slots=True)
class FlatSchema:
    """The part of a schema that can be checked by types alone."""

    required: set[str]
    types: dict[str, set[type]]
    """For each parameter, the types of which any value fits it."""

    @classmethod
    def of(cls, schema: Json) -> Self | None:
        """None if the schema says more of the arguments as a whole than which there are."""
        properties, required = schema.get("properties", {}), schema.get("required", [])
        if not (schema.keys() <= _OF_A_ROOT and schema.get("type", "object") == "object"):
            return None
        if not (isinstance(properties, dict) and isinstance(required, list)):
            return None
        types = {name: _free_types(part) for name, part in properties.items()}
        return cls({name for name in required if isinstance(name, str)}, types)

    def accepts(self, args: Json) -> bool:
        """Whether the arguments are certain to be valid."""
        types = self.types
        for name, value in args.items():
            if type(value) not in types.get(name, ()):
                return False
        return args.keys() >= self.required


def _free_types(schema: Any) -> set[type]:
    rules = schema.keys() - _NOTES if isinstance(schema, dict) else None
    if rules == {"anyOf"} and isinstance(schema["anyOf"], list):
        return set().union(*map(_free_types, schema["anyOf"]))
    if rules == {"type"}:
        names = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return set().union(*(_TYPES.get(str(name), ()) for name in names))
    return set()
