"""`.vendo/overrides.json`: a person's corrections to single tools, in Vendo's format."""

from signoff_overrides.editing import set_override
from signoff_overrides.model import (
    Overrides,
    Surface,
    ToolOverride,
    overrides_schema,
    parse_overrides,
    read_overrides,
)

__all__ = [
    "Overrides",
    "Surface",
    "ToolOverride",
    "overrides_schema",
    "parse_overrides",
    "read_overrides",
    "set_override",
]
