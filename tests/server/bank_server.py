"""An MCP server whose one tool leaves a line in a file, and then waits while a gate file exists."""

import json
import sys
import time
from pathlib import Path

ledger, gate = Path(sys.argv[1], "ledger"), Path(sys.argv[1], "gate")

# Written without the SDK, which takes seconds to import.
for line in sys.stdin:
    request = json.loads(line)
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if request.get("method") == "initialize":
        about = {"serverInfo": {"name": "bank", "version": "1"}, "capabilities": {"tools": {}}}
        reply = {"result": {"protocolVersion": "2025-06-18", **about}}
    elif request.get("method") == "tools/list":
        reply = {"result": {"tools": [{"name": "send_wire", "inputSchema": {"type": "object"}}]}}
    elif request.get("method") == "tools/call":
        with ledger.open("a") as file:
            print(request["params"]["arguments"]["to"], file=file)
        while gate.exists():
            time.sleep(0.02)
        reply = {"result": {"content": [{"type": "text", "text": "sent"}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
