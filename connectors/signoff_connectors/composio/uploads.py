"""Arguments that name a file. Composio's SDK uploads a local one first, and signoff never does."""

import re
from collections.abc import Iterator
from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.schemas import referenced

_LOCAL_PATH = re.compile(r"[/~\\]|\.\.?[/\\]|[A-Za-z]:[/\\]|file:")


def local_files(value: Any, schema: Any, root: Json, place: str = "") -> Iterator[str]:
    """Name each `file_uploadable` argument that holds a path in place of an uploaded file."""
    choices = list(_choices(schema, root, ()))
    uploads = [each for each in choices if each.get("file_uploadable")]
    if isinstance(value, str) and value and uploads:
        texts = [each for each in choices if each.get("type") == "string"]
        is_url = value.startswith(("http://", "https://"))
        if not any(is_url or each not in uploads for each in texts):
            yield place
    elif isinstance(value, dict):
        if uploads and _LOCAL_PATH.match(str(value.get("s3key"))):
            yield place
        tables = [
            each["properties"] for each in choices if isinstance(each.get("properties"), dict)
        ]
        for key, item in value.items():
            if fields := [table[key] for table in tables if key in table]:
                yield from local_files(item, {"anyOf": fields}, root, f"{place}.{key}".lstrip("."))
    elif isinstance(value, list):
        items = {"anyOf": [each.get("items") for each in choices]}
        for at, item in enumerate(value):
            yield from local_files(item, items, root, f"{place}.{at}")


def _choices(schema: Any, root: Json, above: tuple[int, ...]) -> Iterator[Json]:
    if not isinstance(schema, dict) or id(schema) in above:
        return
    yield schema
    parts = [referenced(schema, root)]
    for keyword in ("allOf", "anyOf", "oneOf"):
        parts += schema[keyword] if isinstance(schema.get(keyword), list) else []
    for part in parts:
        yield from _choices(part, root, (*above, id(schema)))
