"""What a tool's parameters add to the reading of its name."""

import re
from collections.abc import Mapping
from typing import Any

from signoff.base.text import words_in
from signoff.risk.patterns import word_list
from signoff.risk.slugs import Guess, read_slug, strictest
from signoff_connectors.contract import Json
from signoff_connectors.schemas import referenced

_CODE = word_list("parameters", "code")
_SELECTORS = word_list("parameters", "selectors")
_METHODS = word_list("parameters", "methods")
_ADDRESSES = word_list("parameters", "addresses")
_EFFECTS = word_list("parameters", "effects")
_CHECKERS = word_list("words", "checkers")
_URL_WORDS = {"url", "urls", "uri", "uris", "href", "hrefs"}
_URL_NAMES = {"link", "links", "website", "webpage", "webhook", "endpoint"}
_URL_FORMATS = ("uri", "url", "iri", "uri-reference", "iri-reference", "uri-template")
_SUBSCHEMAS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties")


def with_parameters(named: Guess, input_schema: Json) -> Guess:
    """Revise a name's risk by the parameters. They can raise it or cast doubt, not lower it."""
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
            readings.append(Guess("destructive", f'it runs whatever is passed as "{name}"'))
        elif key in _METHODS and has_address:
            readings.append(Guess("destructive", "it sends any HTTP request"))
        elif key in _SELECTORS and named.verb is None:
            readings.append(Guess("destructive", f'it does whatever "{name}" selects'))
        elif key in _EFFECTS:
            readings.append(Guess(None, f'its parameter "{name}" suggests an effect'))
    return strictest(readings)


def takes_address(input_schema: Json, declared: Mapping[str, str]) -> bool:
    """Whether a parameter, at any depth, is a URL: as declared, or else by its name or format."""
    properties = input_schema.get("properties")
    named = properties.items() if isinstance(properties, dict) else ()
    rest = input_schema | {"properties": {k: v for k, v in named if k not in declared}}
    pending: list[tuple[str, Any]] = [("", rest)]
    seen = set()
    for name, part in pending:
        if is_url(name, part, input_schema):
            return True
        schema = _resolve(part, input_schema)
        if schema and id(schema) not in seen:
            seen.add(id(schema))
            if isinstance(schema.get("properties"), dict):
                pending += schema["properties"].items()
            for below in filter(None, map(schema.get, _SUBSCHEMAS)):
                pending += [("", each) for each in (below if isinstance(below, list) else [below])]
    return "url" in declared.values()


def is_url(name: str, schema: Any, root: Json) -> bool:
    """Whether a parameter's name or format says that it holds any URL that the model likes."""
    schema = _resolve(schema, root)
    if schema.get("type") in ("boolean", "integer", "number") or _choices(schema, root):
        return False
    words = words_of(name)
    is_named = not _URL_WORDS.isdisjoint(words) or "".join(words) in _URL_NAMES
    return is_named or schema.get("format") in _URL_FORMATS


def takes_text(schema: Any, root: Json) -> bool:
    """Whether a parameter can be any text, or a list of such."""
    resolved = _resolve(schema, root)
    branches = resolved.get("anyOf") or resolved.get("oneOf")
    for branch in branches if isinstance(branches, list) else [resolved]:
        branch = _resolve(branch, root)
        if "array" in _types(branch):
            branch = _resolve(branch.get("items"), root)
        if "string" in _types(branch) and not _choices(branch, root):
            return True
    return False


def _types(schema: Json) -> list[Any]:
    named = schema.get("type", "string")
    return named if isinstance(named, list) else [named]


def words_of(name: str) -> list[str]:
    """The words of a parameter's name, in lower case, without a lone capital as in `pathA`."""
    return [word.lower() for word in words_in(name) if len(word) > 1 or word.islower()]


def _read_choices(parameter: str, choices: list[str]) -> list[Guess]:
    readings = ((choice, read_slug(choice)) for choice in choices)
    return [
        Guess(reading.risk, f'its parameter "{parameter}" offers "{choice[:64]}"')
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
    if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):
        schema = referenced(schema, root)
    return schema if isinstance(schema, dict) else {}
