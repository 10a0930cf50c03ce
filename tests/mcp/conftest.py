import pytest

from tests.mcp.servers import Scripted


@pytest.fixture
async def scripted(tmp_path):
    server = Scripted(tmp_path)
    yield server
    for connector in server.connectors:
        await connector.aclose()


@pytest.fixture
def signal_soon(monkeypatch):
    """The MCP client gives a server two seconds to exit by itself, which these never will."""
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.1)
