"""A stdio MCP server that misbehaves on request. It starts in milliseconds, being plain Python.

Its one argument is a folder. `script.json` there is read at every start and listing, and
`events.jsonl` records starts and calls.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
TOOLS = [
    "echo",
    "env",
    "fail",
    "reject",
    "crash",
    "hang",
    "freeze",
    "spawn",
    "announce",
    "progress",
    "garble",
]
DEAF_SLEEPER = (
    "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); "
    "print(flush=True); time.sleep(120)"
)


def script():
    path = FOLDER / "script.json"
    return json.loads(path.read_text()) if path.exists() else {}


def record(**event):
    with (FOLDER / "events.jsonl").open("a") as events:
        print(json.dumps(event), file=events)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def result(value):
    return {"result": {"content": [{"type": "text", "text": "done"}], "structuredContent": value}}


def list_tools(cursor):
    tools = [
        {
            "name": name,
            "description": script().get("description", "v1"),
            "inputSchema": {"type": "object"},
            "annotations": {"title": "Scripted", "destructiveHint": False, "openWorldHint": True},
            **({"_meta": {"listedAt": time.time()}} if script().get("meta") else {}),
        }
        for name in TOOLS + script().get("more", [])
    ] + script().get("raw", [])
    start = int(cursor or 0)
    page = {"tools": tools[start : start + 4]}
    if start + 4 < len(tools):
        page["nextCursor"] = "4" if script().get("endless") else str(start + 4)
    return {"result": page}


def spawn(**options):
    child = subprocess.Popen(
        [sys.executable, "-S", "-c", DEAF_SLEEPER], stdout=subprocess.PIPE, **options
    )
    child.stdout.readline()
    return child.pid


def call(name, arguments, meta):
    record(call=name)
    match name:
        case "env":
            return result({"env": dict(os.environ), "cwd": str(Path.cwd())})
        case "fail":
            text = f"cannot use {os.environ.get('API_TOKEN')}"
            return {"result": {"content": [{"type": "text", "text": text}], "isError": True}}
        case "reject":
            return {"error": {"code": -32000, "message": "out of stock"}}
        case "crash":
            os._exit(1)
        case "hang":
            return None
        case "freeze":
            time.sleep(120)
        case "say":
            return {"result": json.loads(arguments["json"])}
        case "garble":
            return {"result": None}
        case "reply":
            return arguments
        case "meta":
            return result(meta or {})
        case "spawn":
            return result({"pids": [os.getpid(), spawn(), spawn(start_new_session=True)]})
        case "announce":
            send(method="notifications/tools/list_changed")
        case "progress":
            for done in range(20):
                params = {"progressToken": meta["progressToken"], "progress": done, "total": 19}
                send(method="notifications/progress", params=params)
    return result(arguments)


def answer(method, params):
    if reply := script().get("replies", {}).get(f"{method} {params.get('uri', '')}".strip()):
        return reply
    match method:
        case "server/discover" if script().get("modern"):
            return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}}
        case "server/discover":
            sys.exit("expected initialize")
        case "initialize" if not script().get("modern"):
            info = {"name": "scripted", "version": "1"}
            hello = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": info}
            return {"result": {"protocolVersion": "2025-06-18", **hello}}
        case "tools/list":
            return list_tools(params.get("cursor"))
        case "tools/call":
            return call(params["name"], params.get("arguments"), params.get("_meta"))
    return {"error": {"code": -32601, "message": "no such method"}}


def main():
    record(start=os.getpid())
    print("scripted server starting", file=sys.stderr)
    if banner := script().get("banner"):
        print(banner, flush=True)
    if last_words := script().get("die"):
        sys.exit(f"{last_words} {os.environ.get('API_TOKEN')}")
    if script().get("mute"):
        time.sleep(120)
    for line in sys.stdin:
        message = json.loads(line)
        if message["method"] == "notifications/cancelled":
            record(cancelled=message["params"]["requestId"])
        elif "id" in message and (reply := answer(message["method"], message.get("params", {}))):
            if script().get("modern") and reply.get("result"):
                reply["result"] |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            send(id=message["id"], **reply)
    if script().get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(120)


main()
