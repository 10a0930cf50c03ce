"""Moving an MCP client's servers behind the door, and back."""
