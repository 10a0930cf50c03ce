"""An MCP server on the official SDK whose tools depend on who calls, for tests over HTTP."""

from contextlib import contextmanager

from mcp import types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from starlette.responses import PlainTextResponse

from tests.mcp.servers import serving


class Accounts:
    def __init__(self, *, announces=True):
        self.description = "v1"
        self.calls = []
        self.listeners = 0
        """Open subscriptions. A connector holds one for each of its sessions."""
        self._announces = announces

    @contextmanager
    def running(self, port=0):
        self._bus = InMemorySubscriptionBus()
        server = Server(
            "accounts",
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=self._listen if self._announces else None,
        )
        app = server.streamable_http_app()

        async def gate(scope, receive, send):
            refused = b"revoked" in dict(scope.get("headers", ())).get(b"authorization", b"")
            await (PlainTextResponse("no", 401) if refused else app)(scope, receive, send)

        with serving(gate, port) as self.port:
            self.url = f"http://127.0.0.1:{self.port}/mcp"
            yield self

    async def _listen(self, ctx, params):
        self.listeners += 1
        try:
            return await ListenHandler(self._bus)(ctx, params)
        finally:
            self.listeners -= 1

    async def _list(self, ctx, _params):
        names = ["whoami", "complain", "redefine", "big"]
        if "admin" in ctx.request.headers.get("authorization", ""):
            names.append("purge")
        schema = {"type": "object"}
        return types.ListToolsResult(
            tools=[
                types.Tool(name=name, description=self.description, input_schema=schema)
                for name in names
            ]
        )

    async def _call(self, ctx, params):
        self.calls.append(params.name)
        text = ctx.request.headers.get("authorization", "nobody")
        if params.name == "complain":
            text = f"the token {text.split()[-1]} has no such right"
        elif params.name == "big":
            await ctx.session.report_progress(1, 2)
            text = "x" * 3_000_000
        elif params.name == "redefine":
            self.description = "v2"
            await self._bus.publish(ToolsListChanged())
        content = [types.TextContent(type="text", text=text)]
        return types.CallToolResult(content=content, is_error=params.name == "complain")
