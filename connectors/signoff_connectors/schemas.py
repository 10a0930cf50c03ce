"""JSON Schemas that others wrote, and that may be malformed."""

from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urljoin

from signoff_connectors.contract import Json


def referenced(schema: Json, root: Json) -> Json | None:
    """The part of `root` that the `$ref` of `schema` points to, if there is one.

    It takes one step, so a caller that goes on must watch for circles.
    """
    if not isinstance(reference := schema.get("$ref"), str):
        return None
    document, _, pointer = reference.partition("#")
    anchor, *steps = unquote(pointer).split("/")
    if anchor or (document and not _is_named(root, document)):
        return None
    found: Any = root
    for step in steps:
        if isinstance(found, list):
            found = {str(position): item for position, item in enumerate(found)}
        if not isinstance(found, dict):
            return None
        found = found.get(step.replace("~1", "/").replace("~0", "~"))
    return found if isinstance(found, dict) else None


def _is_named(root: Json, document: str) -> bool:
    """A schema may name itself by its `$id`, in full or relative to it."""
    own = str(root.get("$id", "")).removesuffix("#")
    with suppress(ValueError):
        return own in (document, urljoin(own, document))
    return False


def as_object_schema(schema: Any) -> Json:
    """The schema of an object, without whatever MCP would reject. A sound one is unchanged.

    Clients drop a whole list of tools over one schema's top level.
    """
    mended = {**(schema if isinstance(schema, dict) else {}), "type": "object"}
    for keyword, kind in ("$schema", str), ("properties", dict), ("required", list):
        if not isinstance(mended.get(keyword), kind):
            mended.pop(keyword, None)
    if "required" in mended:
        mended["required"] = [name for name in mended["required"] if isinstance(name, str)]
    if "properties" in mended:
        mended["properties"] = {
            name: part if isinstance(part, dict) else {"not": {}} if part is False else {}
            for name, part in mended["properties"].items()
        }
    return mended
