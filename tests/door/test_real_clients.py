"""The official clients, through the door, to the official filesystem server."""

import json
import subprocess

import pytest

from signoff.policy import DEFAULT_POLICY
from tests.door.doors import building, inspector, outcome_of, text_of, write_project
from tests.support import needs
from tests.support.billing import BOB, events

READ, EDIT = "mcp_files_read_text_file", "mcp_files_edit_file"


@pytest.fixture(scope="module")
def files(tmp_path_factory, warm_signoff):
    root = tmp_path_factory.mktemp("files").resolve()
    (root / "work").mkdir()
    server = {"command": str(needs.node_path(".bin", "mcp-server-filesystem")), "args": ["work"]}
    folder = write_project(root, DEFAULT_POLICY, mcpServers={"files": server}, door={"hold": 0})
    with building(folder, signoff=warm_signoff) as made:
        yield made


@pytest.fixture
def note(files, request):
    path = files.folder.parent / "work" / request.node.name
    path.write_text("tally: ")
    return path


def tally(note):
    """An edit that adds a mark each time that it runs."""
    return {"path": str(note), "edits": [{"oldText": "tally: ", "newText": "tally: |"}]}


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_python_client_gets_one_write_after_approval_on_a_new_connection(
    files, note, transport, era
):
    async with files.client(transport, era) as client:
        read = await client.call_tool(READ, {"path": str(note)})
        parked = outcome_of(await client.call_tool(EDIT, tally(note)))
    assert (text_of(read), read.structured_content) == ("tally: ", {"content": "tally: "})
    assert (parked["status"], note.read_text()) == ("pending-approval", "tally: ")

    await files.guard.approvals.approve(parked["approvalId"], by=BOB)
    async with files.client(transport, era) as client:
        done = await client.call_tool(EDIT, tally(note))

    assert not done.is_error and "+tally: |" in text_of(done)
    assert note.read_text() == "tally: |"
    [ending] = await events(files.guard, kind="tool-call", call_key=parked["approvalId"])
    who = ("agent:mcp", "agent") if transport == "stdio" else ("alice", "user")
    assert (ending.principal.subject, ending.principal.kind) == who
    assert (ending.venue, ending.agent) == ("mcp", "chat")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_inspector_gets_one_write_after_approval(files, note, transport, tmp_path):
    target = [files.url, "--transport", "http", "--header", f"Authorization: Bearer {files.token}"]
    command = [*inspector(), *(files.door_command() if transport == "stdio" else target)]

    def call(tool, args):
        pairs = [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in args.items()]
        words = ["--method", "tools/call", "--tool-name", tool, "--tool-arg", *pairs]
        ran = subprocess.run([*command, *words], capture_output=True, text=True, timeout=120)
        assert ran.stdout.startswith("{"), ran.stderr
        return json.loads(ran.stdout)

    assert call(READ, {"path": str(note)})["content"][0]["text"] == "tally: "
    parked = call(EDIT, tally(note))
    id = parked["_meta"]["signoff/outcome"]["approvalId"]
    where = f"approvals approve {id}" if transport == "stdio" else f"/approvals/{id}"
    assert where in parked["content"][0]["text"]
    assert parked["isError"] and note.read_text() == "tally: "

    files.guard.wait(files.guard.approvals.approve(id, by=BOB))

    assert not call(EDIT, tally(note))["isError"]
    assert note.read_text() == "tally: |"
