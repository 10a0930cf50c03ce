"""No call reads the guard's data or changes its files, whatever the tool and the policy."""

import json

import pytest

from signoff import ToolCall, ToolDescriptor, ToolOutcome
from signoff.policy import DEFAULT_POLICY
from signoff.state.vault import Vault
from tests.support import needs
from tests.support.billing import ALICE, ALLOW_ALL, BOB, events

KEY, POLICY = ".vendo/data/signing.key", ".vendo/policy.cedar"

BLOCKED = [
    ("read_file", {"path": KEY}),
    ("read_file", {"path": f"ROOT/{KEY}"}),
    ("read_file", {"path": f"~/{KEY}"}),
    ("read_file", {"path": f"NAME/{KEY}"}),
    ("read_file", {"path": f"notes/../{KEY}"}),
    ("read_file", {"path": f"no such folder/../{KEY}"}),
    ("read_file", {"path": f' "{KEY}" '}),
    ("read_file", {"path": ".VENDO/Data/signoff.db"}),
    ("read_file", {"path": ".vendo\\data\\signing.key"}),
    ("read_file", {"path": "notes/link/signing.key"}),
    ("read_file", {"path": "notes/link/../data/signing.key"}),
    ("read_file", {"path": "shortcut"}),
    ("read_file", {"cwd": ".vendo", "file": "data/signing.key"}),
    ("read_files", {"glob": ".v*/*/*.key"}),
    ("fetch", {"url": "file://localhostROOT/%2Evendo/data/signing.key"}),
    ("list_directory", {"path": ".vendo/data"}),
    ("frobnicate", {"a": [{"b": ["notes/a.txt", KEY]}]}),
    ("write_file", {"path": POLICY, "content": ""}),
    ("write_file", {"path": ".vendo/registry.json", "content": "{}"}),
    ("write_files", {"files": {".vendo/overrides.json": "{}"}}),
    ("move_file", {"source": "notes/a.txt", "destination": ".vendo/guard.json"}),
    ("move_file", {"source": ".vendo", "destination": "plain"}),
    ("move_file", {"source": "ROOT", "destination": "/elsewhere"}),
    ("delete_directory", {"path": "."}),
    ("delete_all", {"URIs": ["."]}),
    ("copy", {"a": ".vendo", "b": "plain"}),
]
ALLOWED = [
    ("read_file", {"path": POLICY}),
    ("read_file", {"path": "data/prices.csv"}),
    ("read_file", {"path": ".vendo/database.md"}),
    ("read_file", {"path": "a\0b/c", "url": "file://[/x", "file": "~\0"}),
    ("list_directory", {"path": "ROOT"}),
    ("list_directory", {"path": ".vendo"}),
    ("search_files", {"path": ".", "excludePatterns": [".vendo/data"]}),
    ("write_file", {"path": ".gitignore", "content": ".vendo/data/\n"}),
    ("edit_file", {"path": "README", "edits": [{"oldText": POLICY, "newText": KEY}]}),
    ("frobnicate", {"a": f"The key is in {KEY}", "b": f"{KEY} holds the key"}),
    ("git_add", {"repo_path": "ROOT", "files": [POLICY]}),
    ("git_reset", {"repo_path": "ROOT"}),
    ("move_file", {"source": "notes/a.txt", "destination": "."}),
    ("delete_file", {"repo_path": ".", "path": "notes/a.txt"}),
    ("delete_files", {"glob": "*"}),
    ("remove_characters", {"these": "./"}),
]


class AnyTool:
    name = "any"

    async def descriptors(self):
        return [ToolDescriptor(name=name) for name in {name for name, _ in BLOCKED + ALLOWED}]

    async def execute(self, call, ctx):
        return ToolOutcome.success()


async def test_paths_to_the_guards_files_are_blocked_and_mentions_are_not(
    local_shop, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "link").symlink_to("../.vendo/data")
    (tmp_path / "shortcut").symlink_to(KEY)
    local_shop.policy(ALLOW_ALL)
    guard = local_shop.open(AnyTool())

    async def cause(tool, args):
        text = json.dumps(args).replace("ROOT", str(tmp_path)).replace("NAME", tmp_path.name)
        call = ToolCall(tool=tool, args=json.loads(text))
        stop, outcome = (await guard.explain(call, ALICE)).stop, await guard.call(call, ALICE)
        assert stop == outcome.reason
        return outcome.cause or outcome.status

    assert [call for call in BLOCKED if await cause(*call) != "protected"] == []
    assert [call for call in ALLOWED if await cause(*call) != "ok"] == []


async def test_a_link_that_appears_after_the_approval_blocks_the_call(shop, tmp_path):
    guard = shop.open(AnyTool())
    parked = await guard.call(ToolCall(id="a", tool="write_file", args={"path": "a.txt"}), ALICE)
    await guard.approvals.approve(parked.approval_id, by=BOB)
    (tmp_path / "a.txt").symlink_to(POLICY)
    assert (await guard.resume(parked.approval_id)).cause == "protected"


async def test_a_key_and_a_database_outside_the_folder_are_private_too(
    local_shop, tmp_path, monkeypatch
):
    monkeypatch.setenv("SIGNOFF_SIGNING_KEY_FILE", str(tmp_path / "log.key"))
    local_shop.database = f"sqlite:///{tmp_path}/log.db"
    guard = local_shop.open(AnyTool())
    for name in "log.key", "vault.key", "log.db", "log.db-wal":
        outcome = await guard.call(ToolCall(tool="read_file", args={"path": name}), ALICE)
        assert outcome.cause == "protected"


async def test_the_filesystem_server_cannot_reach_the_guard_under_a_grant(local_shop, tmp_path):
    server = str(needs.node_path(".bin", "mcp-server-filesystem"))
    local_shop.settings(mcpServers={"files": {"command": server, "args": ["."]}})
    local_shop.policy(DEFAULT_POLICY)
    guard = local_shop.open()

    async def call(tool, **args):
        return await guard.call(ToolCall(tool=f"mcp_files_{tool}", args=args), ALICE)

    parked = await call("write_file", path=".gitignore", content=".vendo/data")
    await guard.approvals.approve(parked.approval_id, by=BOB, grant="tool")
    assert (await call("write_file", path="a.txt", content=KEY)).status == "ok"
    assert "reads-run" in (await call("read_text_file", path=POLICY)).to_text()

    refused = [
        await call("read_text_file", path=KEY),
        await call("read_multiple_files", paths=["a.txt", str(tmp_path / KEY)]),
        await call("write_file", path=POLICY, content=ALLOW_ALL),
        await call("move_file", source=".vendo", destination="plain"),
    ]
    assert [outcome.cause for outcome in refused] == ["protected"] * 4
    assert (tmp_path / POLICY).read_text() == DEFAULT_POLICY
    assert len(await events(guard, kind="tool-call", outcome="blocked")) == 4


@pytest.mark.parametrize(
    ("args", "reaches"),
    [(["."], True), (["--root=ROOT"], True), (["-v", "ROOT:/data"], True), (["notes"], False)],
)
def test_install_and_doctor_name_a_server_that_can_reach_the_guard(cli, tmp_path, args, reaches):
    (tmp_path / "notes").mkdir()
    server = {"command": "absent", "args": [arg.replace("ROOT", str(tmp_path)) for arg in args]}
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"files": server}}))
    installed = cli("install", "claude-code", "--file", ".mcp.json")
    assert ('"files" is given' in installed.err) == reaches
    if args in (["."], ["notes"]):
        assert ('"files" is given' in cli("doctor", exits=1).out) == reaches


@pytest.mark.parametrize("fails", [False, True])
async def test_a_search_of_a_folder_above_does_not_hand_over_the_keys(local_shop, tmp_path, fails):
    @local_shop.billing.tool(risk="read")
    def grep(folder: str):
        files = sorted((tmp_path / folder).rglob("*.key"))
        found = [line for file in files for line in file.read_text().splitlines()]
        if fails:
            raise ValueError(" ".join(line for line in found if "--" not in line))
        return {"lines": found}

    guard, call = local_shop.open(), ToolCall(tool="billing_grep", args={"folder": "."})
    (tmp_path / "other.key").write_text("b" * 64)
    await guard.call(call, ALICE)
    await Vault(guard.internals.store, guard.project.data).swap("a", None, "sign-in")

    told = (await guard.call(call, ALICE)).to_text()

    ours = [(tmp_path / KEY).read_text().splitlines()[1]]
    ours += (guard.project.data / "vault.key").read_text().split()
    assert "b" * 64 in told
    assert [key for key in ours if key in f"{told}{await events(guard)}"] == []
