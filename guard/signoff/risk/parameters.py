"""What a tool's parameters add to the reading of its name."""

import re
from typing import Any

from signoff.risk.patterns import word_list
from signoff.risk.slugs import Reading, read_slug, strictest
from signoff_connectors.contract import Json

_CODE = word_list("parameters", "code")
_SELECTORS = word_list("parameters", "selectors")
_METHODS = word_list("parameters", "methods")
_ADDRESSES = word_list("parameters", "addresses")
_EFFECTS = word_list("parameters", "effects")
_CHECKERS = word_list("words", "checkers")


def with_parameters(named: Reading, input_schema: Json) -> Reading:
    """Parameters can raise the risk that the name gave, or cast doubt on it, but never lower it."""
    properties = input_schema.get("properties")
    if not isinstance(properties, dict):
        return named
    keys = {name: re.sub(r"[^a-z]", "", str(name).lower()) for name in properties}
    has_address = not _ADDRESSES.isdisjoint(keys.values())
    readings = [named]
    for name, key in keys.items():
        choices = _choices(properties[name], input_schema)
        if choices and key in _CODE | _SELECTORS | _METHODS:
            readings += _read_choices(name, choices)
        elif key in _CODE and named.verb not in _CHECKERS:
            readings.append(Reading("destructive", f'it runs whatever is passed as "{name}"'))
        elif key in _METHODS and has_address:
            readings.append(Reading("destructive", "it sends any HTTP request"))
        elif key in _SELECTORS and named.verb is None:
            readings.append(Reading("destructive", f'it does whatever "{name}" selects'))
        elif key in _EFFECTS:
            readings.append(Reading(None, f'its parameter "{name}" suggests an effect'))
    return strictest(readings)


def _read_choices(parameter: str, choices: list[str]) -> list[Reading]:
    readings = ((choice, read_slug(choice)) for choice in choices)
    return [
        Reading(reading.risk, f'its parameter "{parameter}" offers "{choice[:64]}"')
        for choice, reading in readings
        if reading.risk in ("write", "destructive")
    ]


def _choices(schema: Any, root: Json) -> list[str]:
    """The texts that a parameter is limited to, in the forms that schema generators write."""
    schema = _resolve(schema, root)
    branches = schema.get("anyOf") or schema.get("oneOf")
    options = [_resolve(b, root) for b in branches] if isinstance(branches, list) else [schema]
    choices: list[str] = []
    for option in options:
        values = [option["const"]] if "const" in option else option.get("enum")
        if isinstance(values, list):
            choices += [value for value in values if isinstance(value, str)]
        elif option.get("type") != "null":
            return []
    return choices


def _resolve(schema: Any, root: Json) -> Json:
    if isinstance(schema, dict) and isinstance(reference := schema.get("$ref"), str):
        schema = root
        for key in reference.split("/")[1:]:
            schema = schema.get(key) if isinstance(schema, dict) else None
    return schema if isinstance(schema, dict) else {}
