"""Tool names, built as Vendo builds them so that its overrides files apply."""

import hashlib
import re

MAX_NAME = 64
_KEPT = 57


def _clean(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]+", "_", text)


def tool_name(prefix: str, raw: str) -> str:
    """`mcp_files` and `read.file` give `mcp_files_read_file`."""
    name = _clean(f"{prefix.lower()}_{raw}")
    if len(name) <= MAX_NAME:
        return name
    return f"{name[:_KEPT]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def name_start(prefix: str) -> str:
    """What every name under `prefix` starts with."""
    return _clean(f"{prefix.lower()}_")[:_KEPT]
