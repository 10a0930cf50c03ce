"""The same generated calls go to real servers directly and through the door, under `autopilot`.

Each server runs twice, behind a tap that records its pipes. Notion's talks to a stand-in for its
API on loopback, and no tool is given an address or a path outside its own folder.
"""

import json
import os
import re
import subprocess
from dataclasses import dataclass, field

import pytest
import pytest_asyncio
from hypothesis import Phase, given, settings

from signoff.base.text import fold_key, texts_in
from signoff.door.names import door_name
from signoff.door.translate import OUTCOME_KEY
from signoff.policy.presets import PRESETS
from signoff_connectors.names import tool_name
from tests.door.doors import write_project
from tests.door.wire import wire
from tests.mcp.servers import until
from tests.support import needs
from tests.support.soak import scaled
from tests.support.standin import StandIn

schemathesis = needs.module("schemathesis")

EXAMPLES = scaled(3, soak=60)
PLACES = {"enum": ["work", "work/a.txt", "work/b.txt", "work/sub"]}
ZONES = {"enum": ["UTC", "Asia/Tokyo", "Nowhere"]}
TAP = 'tee received | "$@" | tee sent'


@dataclass
class Server:
    program: str
    args: list = field(default_factory=list)
    env: dict = field(default_factory=dict)
    fixed: dict = field(default_factory=dict)
    """Narrower schemas for the arguments with these names, which are then always sent."""
    unsteady: tuple = ()
    """Parts of the names of tools whose two runs differ by a clock, a random id or a folder."""

    def command(self):
        if self.program in ("mcp-server-git", "mcp-server-time"):
            needs.module(self.program.replace("-", "_"))
            return ["sh", "-c", TAP, "tap", str(needs.SCRIPTS / self.program), *self.args]
        return ["sh", "-c", TAP, "tap", str(needs.node_path(".bin", self.program)), *self.args]


ALL_SERVERS = {
    "files": Server(
        "mcp-server-filesystem",
        ["."],
        fixed=dict.fromkeys(("path", "source", "destination"), PLACES)
        | {"paths": {"type": "array", "items": PLACES, "minItems": 1}},
        unsteady=("get_file_info",),
    ),
    "memory": Server("mcp-server-memory", env={"MEMORY_FILE_PATH": "{folder}/memory.jsonl"}),
    "everything": Server(
        "mcp-server-everything",
        ["stdio"],
        fixed={
            "data": {"const": "data:text/plain,hello"},
            "duration": {"const": 0},
            "steps": {"const": 1},
        },
        unsteady=("get-env", "get-resource"),
    ),
    "git": Server(
        "mcp-server-git",
        ["--repository", "work"],
        fixed={"repo_path": {"const": "work"}, "files": {"const": ["a.txt"]}},
        unsteady=("commit", "log", "show"),
    ),
    "time": Server(
        "mcp-server-time",
        ["--local-timezone", "UTC"],
        fixed=dict.fromkeys(("timezone", "source_timezone", "target_timezone"), ZONES)
        | {"time": {"enum": ["09:30", "25:00"]}},
        unsteady=("current",),
    ),
    "thinking": Server("mcp-server-sequential-thinking", env={"DISABLE_THOUGHT_LOGGING": "true"}),
    "scenarios": Server("mcp-scenario-modeler-server", ["--stdio"]),
    "tasks": Server("mcp-taskmanager", env={"TASK_MANAGER_FILE_PATH": "{folder}/tasks.json"}),
    "clock": Server("time-mcp", unsteady=("current", "timestamp")),
    "notion": Server("notion-mcp-server", env={"BASE_URL": "{api}", "NOTION_TOKEN": "none"}),
}
# Real effects, every kind of content, an early SDK, and large schemas with references.
SERVERS = scaled(
    {name: ALL_SERVERS[name] for name in ("files", "everything", "tasks", "notion")},
    soak=ALL_SERVERS,
)


@pytest.fixture(scope="module")
def api():
    """Answers every request with what it was sent."""
    with StandIn() as standin:
        for method in ("GET", "POST", "PATCH", "DELETE"):
            for depth in range(1, 6):
                path = "".join(f"/{{part{n}}}" for n in range(depth))
                standin.route(method, path)(lambda request, **parts: [parts, str(request.body)])
        yield standin.url


def prepared(folder, server, api):
    """Makes a server's folder, and returns its environment."""
    (folder / "work").mkdir(parents=True)
    (folder / "work" / "a.txt").write_text("one\ntwo\n")
    if server.program == "mcp-server-git":
        git = [needs.program("git"), "-C", folder / "work", "-c", "user.name=A"]
        for words in (
            ["init"],
            ["-c", "user.email=a@example.com", "commit", "--allow-empty", "-m."],
        ):
            subprocess.run([*git, *words], check=True, capture_output=True)
    env = {name: value.format(folder=folder, api=api) for name, value in server.env.items()}
    return env | {"HOME": str(folder), "PATH": os.environ["PATH"]}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def door(tmp_path_factory, api, warm_signoff):
    root, entries = tmp_path_factory.mktemp("door").resolve(), {}
    for name, server in SERVERS.items():
        command, *args = server.command()
        env = prepared(root / name, server, api)
        entries[name] = {"command": command, "args": args, "env": env, "cwd": name}
    folder = write_project(root, PRESETS["autopilot"], mcpServers=entries)
    async with wire([*warm_signoff, "--dir", str(folder), "door"]) as client:
        yield client, root


def examples(schema, fixed):
    own = {name: part for name, part in fixed.items() if name in schema.get("properties", {})}
    narrowed = schema | {
        "properties": schema.get("properties", {}) | own,
        "required": sorted({*schema.get("required", ()), *own}),
    }
    body = {"required": True, "content": {"application/json": {"schema": narrowed}}}
    document = {"openapi": "3.1.0", "paths": {"/": {"post": {"requestBody": body}}}}
    # A schema's references to its own parts start from the document's root.
    document |= {"$defs": narrowed.pop("$defs", {}), "properties": narrowed["properties"]}
    found = []

    @settings(max_examples=EXAMPLES, derandomize=True, database=None, phases=[Phase.generate])
    @given(schemathesis.openapi.from_dict(document)["/"]["POST"].as_strategy())
    def collect(case):
        args = case.body
        assert own.keys() <= args.keys()
        # Refused on purpose: keys that differ only by case, and deleting "/" with the guard in it.
        if len(set(map(fold_key, args))) == len(args) and "/" not in map(str.strip, texts_in(args)):
            found.append(args)

    collect()
    return found


def recorded(folder):
    """Each call that a server received, and its answer."""
    received, sent = (
        [json.loads(line) for line in (folder / name).read_bytes().splitlines() if line[:1] == b"{"]
        for name in ("received", "sent")
    )
    answers = {each["id"]: each.get("result", each) for each in sent if "method" not in each}
    calls = [each for each in received if each.get("method") == "tools/call"]
    return [(each["params"], answers.get(each["id"])) for each in calls]


def plain(answer, folder):
    """An answer without the names of its folder and temporary files, or what the door adds."""
    if "jsonrpc" in answer:
        answer = {"error": answer["error"]}
    meta = {key: value for key, value in answer.get("_meta", {}).items() if key != OUTCOME_KEY}
    whole = {"isError": False, **answer, "_meta": meta}
    text = json.dumps(whole, sort_keys=True).replace(str(folder), "FOLDER")
    return re.sub(r"\w{32}\.tmp", "TEMPORARY", text)


@pytest.mark.asyncio(loop_scope="module")
@pytest.mark.parametrize("name", SERVERS)
async def test_tool_and_client_get_the_same_with_the_door_as_without(name, door, api, tmp_path):
    server, (guarded, root), own = SERVERS[name], door, tmp_path.resolve()
    calls, got = [], []
    async with wire(
        server.command(), cwd=own, env=prepared(own, server, api), ours=False
    ) as direct:
        tools = (await direct.answer(direct.ask("tools/list")))["tools"]
        for tool in tools:
            listed = door_name(tool_name(f"mcp_{name}", tool["name"]))
            for args in examples(tool["inputSchema"], server.fixed):
                calls.append({"name": tool["name"], "arguments": args})
                expected = await direct.answer(direct.ask("tools/call", **calls[-1]))
                answer = await guarded.answer(
                    guarded.ask("tools/call", name=listed, arguments=args)
                )
                got.append(plain(answer, root / name))
                if not any(part in tool["name"] for part in server.unsteady):
                    assert got[-1] == plain(expected, own), calls[-1]

    offered = (await guarded.answer(guarded.ask("tools/list")))["tools"]
    offered = [each for each in offered if each["name"].startswith(f"mcp_{name}_")]
    for part in ("inputSchema", "outputSchema"):
        assert [each.get(part) for each in offered] == [tool.get(part) for tool in tools]
    await until(lambda: all(answer for _, answer in recorded(root / name)))
    received, sent = zip(*recorded(root / name), strict=True)
    assert json.dumps(received, sort_keys=True) == json.dumps(calls, sort_keys=True)
    assert [plain(answer, root / name) for answer in sent] == got
    assert any('"isError": false' in answer for answer in got)
