"""An MCP server as a connector."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from signoff_connectors.contract import PreparedCall, RunContext, ToolDescriptor, ToolOutcome
from signoff_connectors.files import to_model
from signoff_connectors.mcp.settings import McpServer, Transport
from signoff_connectors.names import name_start

HeaderResolver = Callable[[RunContext], Awaitable[Mapping[str, str]] | Mapping[str, str]]


class McpConnector:
    def __init__(self, name: str, server: McpServer, *, root: Path) -> None:
        self.name = f"mcp:{name}"
        self.revision = 0
        self._start = name_start(f"mcp_{name}")

    def may_own(self, name: str) -> bool:
        return name.startswith(self._start)

    async def descriptors(self) -> Sequence[ToolDescriptor]:
        raise NotImplementedError

    async def execute(self, call: PreparedCall, ctx: RunContext) -> ToolOutcome:
        raise NotImplementedError


def configured_connector(name: str, server: McpServer, *, root: Path) -> McpConnector:
    """The connector for an entry of `mcpServers`. Relative paths start at `root`."""
    return McpConnector(name, server, root=root)


def mcp_connector(
    url: str | None = None,
    *,
    command: str | Sequence[str] | None = None,
    args: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
    name: str = "mcp",
    env: Mapping[str, str] | None = None,
    transport: Transport | None = None,
) -> McpConnector:
    """The tools of the MCP server at `url`, or of the one that `command` starts."""
    if command is not None and not isinstance(command, str):
        command, args = command[0], [*command[1:], *args]
    entry = {"url": url, "command": command, "args": list(args), "type": transport}
    server = to_model({**entry, "env": env or {}, "headers": headers or {}}, McpServer, name)
    return McpConnector(name, server, root=Path.cwd())
