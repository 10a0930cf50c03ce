"""Reading a resource and getting a prompt, described as tools so that the guard judges them."""

from hashlib import sha256
from typing import Literal

from signoff_connectors.contract import Hints, Json, ToolDescriptor
from signoff_connectors.names import name_start

Kind = Literal["resources", "prompts"]
KINDS: tuple[Kind, ...] = ("resources", "prompts")

RESOURCE_NOT_FOUND = -32002
"""The error code of older versions of MCP. The SDK has no name for it."""

_TEXT = {"type": "string"}
_READERS: dict[Kind, tuple[str, str, Json]] = {
    "resources": ("read_resource", "Read a resource", {"uri": _TEXT}),
    "prompts": (
        "get_prompt",
        "Get a prompt",
        {"name": _TEXT, "arguments": {"type": "object", "additionalProperties": _TEXT}},
    ),
}


def own_start(server: str) -> str:
    """What starts the guard's own names for a server. Any two in Chinese would be spelt alike."""
    mark = "" if server.isascii() else f"{_mark(server)[:6]}_"
    return name_start(f"mcp_{server}") + mark


def _mark(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def reader_name(server: str, kind: Kind) -> str:
    """`mcp_files__read_resource`. No name of a server's own tool has two underscores there."""
    return f"{own_start(server)}_{_READERS[kind][0]}"


def is_reader(name: str, toolkit: str) -> bool:
    """Whether this is a reader, which is judged as a tool is but is on no agent's list of them."""
    return "__" in name and any(name == reader_name(toolkit, kind) for kind in KINDS)


def reader(server: str, kind: Kind, target: str) -> ToolDescriptor:
    """The descriptor of the call that reads a server's resources or prompts."""
    _, action, properties = _READERS[kind]
    return ToolDescriptor(
        name=reader_name(server, kind),
        raw_name=_READERS[kind][0],
        description=f'{action} of the MCP server "{server}".',
        input_schema={
            "type": "object",
            "properties": properties,
            "required": [next(iter(properties))],
            "additionalProperties": False,
        },
        toolkit=server,
        origin="mcp",
        risk="read",
        # The protocol has no hints for these, so a stranger may have written what they return.
        hints=Hints(open_world=True),
        target=target,
    )


def instructions(server: str, text: str) -> ToolDescriptor:
    """A server's instructions in the form in which they are pinned. Nothing can call it."""
    return ToolDescriptor(
        name=f"{own_start(server)}_instructions",
        description=text,
        # Under the tools' toolkit, they would count as new on a server that is pinned already.
        toolkit=f"{server} (instructions)",
        origin="mcp",
        remote=True,
    )


def list_entry(server: str, listed: str, own: str, entry: Json) -> ToolDescriptor:
    """A prompt or a template in the form in which it is pinned. `own` is its name or URI."""
    return ToolDescriptor(
        name=f"{own_start(server)}_{listed}_{_mark(own)}",
        input_schema=entry,
        toolkit=f"{server} ({listed})",
        origin="mcp",
        remote=True,
    )
