"""`.vendo/overrides.json`: a person's corrections to single tools, in Vendo's format."""

from signoff_overrides.model import Overrides, Surface, ToolOverride, parse_overrides

__all__ = ["Overrides", "Surface", "ToolOverride", "parse_overrides"]
