"""The reference servers, listed and called through the guard over every transport."""

import asyncio
import base64
import json
import os
import shlex
import subprocess

import pytest

from signoff import Guard, ToolCall
from signoff_audit.queries import Query
from signoff_connectors import mcp_connector, on_progress
from tests.mcp.accounts import Accounts
from tests.mcp.servers import as_user, everything_over_http, text_of
from tests.support import needs
from tests.support.soak import scaled


@pytest.fixture
def project(tmp_path):
    """Opens a guard that lets every call run, on the servers given."""

    def project(servers=None, connectors=()):
        folder = tmp_path / ".vendo"
        folder.mkdir()
        (folder / "guard.json").write_text(json.dumps({"mcpServers": servers or {}}))
        policy = 'permit (principal, action == Action::"call", resource);'
        (folder / "policy.cedar").write_text(policy)
        return Guard(folder, connectors=connectors)

    return project


def node_server(name):
    return str(needs.node_path(".bin", f"mcp-server-{name}"))


def python_server(python, name):
    return [*python, "-m", needs.module(f"mcp_server_{name}").__name__]


async def call(guard, tool, subject="alice", **args):
    return await guard.call(ToolCall(tool=tool, args=args), as_user(subject))


async def test_five_kinds_of_local_server_work_side_by_side_with_broken_ones(
    project, tmp_path, warm_python
):
    subprocess.run([needs.program("git"), "init", "-q", tmp_path / "repo"], check=True)
    needs.program("npx")
    node_server("memory")
    # The stand-in for uvx runs the installed server, and only if given its package.
    uvx = tmp_path / "bin" / "uvx"
    uvx.parent.mkdir()
    time, (git, *git_args) = (python_server(warm_python, name) for name in ("time", "git"))
    uvx.write_text(f'#!/bin/sh\n[ "$1" = the-package ] && shift && exec {shlex.join(time)} "$@"')
    uvx.chmod(0o755)
    servers = {
        "files": {"command": node_server("filesystem"), "args": ["repo"]},
        "git": {"command": git, "args": [*git_args, "--repository", "repo"]},
        "memory": {
            "package": "@modelcontextprotocol/server-memory@2026.8.31",
            "runtimeArgs": ["--offline"],
            "cwd": str(needs.NODE_MODULES.parent),
            "env": {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")},
        },
        "time": {
            "package": "the-package",
            "type": "uvx",
            "args": ["--local-timezone", "UTC"],
            "env": {"PATH": f"{uvx.parent}{os.pathsep}${{PATH}}"},
        },
        "dead": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 7"]},
        "keyless": {"command": "sh", "env": {"KEY": "${UNSET_KEY}"}},
    }
    async with project(servers) as guard:
        names = [tool.name for tool in await guard.tools(as_user())]
        counts = [sum(name.startswith(f"mcp_{each}_") for name in names) for each in servers]
        assert counts == [14, 12, 9, 2, 0, 0]

        note = tmp_path / "repo" / "note.txt"
        await call(guard, "mcp_files_write_file", path=str(note), content="hello")
        assert note.read_text() == "hello"
        assert "note.txt" in text_of(await call(guard, "mcp_git_git_status", repo_path="repo"))
        entity = {"name": "Ada", "entityType": "person", "observations": []}
        await call(guard, "mcp_memory_create_entities", entities=[entity])
        assert "Ada" in (tmp_path / "memory.jsonl").read_text()
        times = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        assert "21:00" in text_of(await call(guard, "mcp_time_convert_time", **times))

        outside = await call(guard, "mcp_files_read_text_file", path=str(uvx))
        assert (outside.error.code, "Access denied" in outside.error.message) == (
            "tool-error",
            True,
        )
        assert "no licence" in (await call(guard, "mcp_dead_anything")).error.message
        assert "UNSET_KEY" in (await call(guard, "mcp_keyless_anything")).error.message


@pytest.fixture
def everything(request):
    match request.param:
        case "stdio":
            yield {"command": node_server("everything"), "args": ["stdio"]}
        case "http":
            with everything_over_http("streamableHttp") as address:
                yield {"url": f"{address}/mcp"}
        case "sse":
            with everything_over_http("sse") as address:
                yield {"url": f"{address}/sse", "type": "sse"}
        case "sse-undeclared":
            with everything_over_http("sse") as address:
                yield {"url": f"{address}/sse"}


@pytest.mark.parametrize("everything", ["stdio", "http", "sse", "sse-undeclared"], indirect=True)
async def test_images_structured_results_and_progress_pass_through(project, everything):
    steps = []

    async def note_step(done, total, _message):
        steps.append((done, total))

    async with project({"all": everything}) as guard:
        assert len(await guard.tools(as_user())) == 13

        pictured = await call(guard, "mcp_all_get-tiny-image")
        [image] = [block for block in pictured.output["content"] if block["type"] == "image"]
        assert image["mimeType"] == "image/png"
        assert base64.b64decode(image["data"]).startswith(b"\x89PNG")

        weather = await call(guard, "mcp_all_get-structured-content", location="Chicago")
        assert weather.output["structuredContent"] == json.loads(text_of(weather))

        with on_progress(note_step):
            await call(guard, "mcp_all_trigger-long-running-operation", duration=0.15, steps=3)
        assert steps == [(1, 3), (2, 3), (3, 3)]


async def test_many_principals_at_once_each_reach_the_server_as_themselves(project):
    async def own_token(ctx):
        await asyncio.sleep(0)
        return {"Authorization": f"Bearer token-of-{ctx.principal.subject}"}

    users = [f"user{n}" for n in range(scaled(12, soak=50))]
    with Accounts().running() as accounts:
        crm = mcp_connector(accounts.url, headers=own_token, name="crm")
        async with project(connectors=[crm]) as guard:
            outcomes = await asyncio.gather(*(call(guard, "mcp_crm_whoami", who) for who in users))
            events = await guard.audit.events(Query(kind="tool-call"))

    assert [text_of(each) for each in outcomes] == [f"Bearer token-of-{who}" for who in users]
    assert len(accounts.calls) == len(users)
    assert sorted(event.principal.subject for event in events) == sorted(users)
    for event in events:
        expected = {"connector": "mcp:crm", "toolkit": "crm", "credential": "per-principal"}
        expected["entityId"] = event.principal.subject
        assert event.detail.items() >= expected.items()
