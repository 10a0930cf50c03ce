"""A past call from Windows, with its paths as Git Bash writes them: `/c/Users/ann`."""

import re

from signoff_connectors.contract import Json

_DRIVE = re.compile(r"([A-Za-z]):[\\/](.*)", re.DOTALL)
_IN_A_COMMAND = re.compile(
    r"""(?<=")[A-Za-z]:[\\/][^"\n]*|(?<=')[A-Za-z]:[\\/][^'\n]*|(?<![^\s=>])[A-Za-z]:[\\/][^\s"';&|]*"""
)


def posix_path(path: str) -> str:
    """A path that starts with a drive, rewritten. Any other is left as it is."""
    found = _DRIVE.fullmatch(path)
    return f"/{found[1].lower()}/" + re.sub(r"\\+", "/", found[2]) if found else path


def posix_arguments(args: Json) -> Json:
    """A tool's input with its paths rewritten, also inside a shell command."""
    texts = {name: value for name, value in args.items() if isinstance(value, str)}
    changed = {name: posix_path(text) for name, text in texts.items() if name.endswith("path")}
    if "command" in texts:
        changed["command"] = _IN_A_COMMAND.sub(lambda path: posix_path(path[0]), texts["command"])
    return args | changed
