"""Reading the MCP configuration of Claude Desktop, Claude Code, Cursor and VS Code."""

from signoff_connectors.mcp.clients.files import ClientConfig, read_client_config, read_jsonc
from signoff_connectors.mcp.clients.secrets import MovedSecret

__all__ = ["ClientConfig", "MovedSecret", "read_client_config", "read_jsonc"]
