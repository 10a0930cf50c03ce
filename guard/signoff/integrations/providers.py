"""What models' providers accept as a tool's schema, and the tools that they run themselves."""

from collections.abc import Iterator, Mapping
from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.schemas import referenced

_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_COMBINATIONS, "$ref", "enum", "const", "not", "if", "then", "else")
_TABLES = ("properties", "$defs", "definitions")

_PASSED_ON = ("extra_body", "extra_args", "model_kwargs")
_TOOL_LISTS = ("tools", "openai_native_tools", "mcp_servers")


def portable(schema: Json) -> Json:
    """An input schema that OpenAI and Anthropic accept: one object, with `properties`.

    It may allow more than `schema` does. Calls are still checked against the original.
    """
    properties, required = _fields(schema, schema, ())
    flat = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    flat["type"] = "object"
    flat["properties"] = {
        name: choices[0] if len(choices) == 1 else {"anyOf": choices}
        for name, choices in properties.items()
    }
    if required:
        flat["required"] = required
    accepted: Json = _with_items(flat)
    return accepted


def _fields(
    part: Any, root: Json, above: tuple[int, ...]
) -> tuple[dict[str, list[Any]], list[str]]:
    """The schemas of each property in any alternative, and the names that all of them require."""
    if not isinstance(part, dict) or id(part) in above:
        return {}, []
    own = {name: [field] for name, field in _typed(part.get("properties"), dict).items()}
    properties, required = dict(own), list(_typed(part.get("required"), list))
    groups = [[each] for each in (referenced(part, root), *_typed(part.get("allOf"), list))]
    groups += [_typed(part.get(keyword), list) for keyword in ("anyOf", "oneOf")]
    for group in filter(None, groups):
        found = [_fields(each, root, (*above, id(part))) for each in group]
        required += [n for n in found[0][1] if all(n in names for _, names in found)]
        for name, choices in (item for fields, _ in found for item in fields.items()):
            if name not in own:
                known = properties.setdefault(name, [])
                known += [choice for choice in choices if choice not in known]
    return properties, list(dict.fromkeys(name for name in required if isinstance(name, str)))


def _with_items(part: Any) -> Any:
    """OpenAI refuses an array that does not say what its items are."""
    if isinstance(part, list):
        return list(map(_with_items, part))
    if not isinstance(part, dict):
        return part
    whole = dict(part)
    for key in part.keys() & {*_COMBINATIONS, "items", "prefixItems", "additionalProperties"}:
        whole[key] = _with_items(part[key])
    for key in part.keys() & _TABLES:
        whole[key] = {name: _with_items(each) for name, each in _typed(part[key], dict).items()}
    if "array" in (part.get("type"), *_typed(part.get("type"), list)):
        whole.setdefault("items", {})
    return whole


def _typed(value: Any, kind: type) -> Any:
    return value if isinstance(value, kind) else kind()


def hosted_tools(settings: object) -> Iterator[str]:
    """Name the tools that a request's settings ask the provider to run.

    A stored prompt may hold any, and is named by its id.
    """
    if not isinstance(settings, Mapping):
        return
    for key in _PASSED_ON:
        yield from hosted_tools(settings.get(key))
    for listed in map(settings.get, _TOOL_LISTS):
        for tool in listed if isinstance(listed, list | tuple) else ():
            if isinstance(tool, Mapping) and not _is_function(tool):
                yield name_of(tool)
    if settings.get("web_search_options") is not None:
        yield "web_search"
    if isinstance(prompt := settings.get("prompt"), Mapping) and "id" in prompt:
        yield str(prompt["id"])


def _is_function(tool: Mapping[str, Any]) -> bool:
    return tool.get("type") == "function" or "input_schema" in tool


def name_of(tool: Mapping[str, Any]) -> str:
    """Return the name of a provider's own tool: its `name`, its `type`, or its only key."""
    return str(tool.get("function", tool).get("name") or tool.get("type") or next(iter(tool), ""))
