"""No process outlives its use: not the server, its children, nor those that left its group."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from signoff_connectors.mcp import mcp_connector
from tests.mcp.servers import is_running, run, text_of, until
from tests.support import needs

needs.program("ps")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="adopting orphans needs Linux")

HOST = """
import asyncio, json, sys
from signoff_connectors.contract import PreparedCall, RunContext
from signoff_connectors.mcp import mcp_connector

call = PreparedCall(key="k", tool="mcp_s_spawn")
ctx = RunContext(principal={"subject": "alice"})
outcome = asyncio.run(mcp_connector(command=sys.argv[1:], name="s").execute(call, ctx))
print(json.dumps(outcome.output["structuredContent"]["pids"]), flush=True)
sys.stdin.read()
"""

# Stands in for the docker client: it notes its command line and runs the "image" as a program.
DOCKER = """#!{python} -S
import json, os, sys

with open({log!r}, "a") as log:
    print(json.dumps({{"args": sys.argv[1:], "env": dict(os.environ)}}), file=log)
if sys.argv[1] == "run":
    os.execv({server!r}, [{server!r}])
"""


async def spawn(connector):
    pids = (await run(connector, "spawn")).output["structuredContent"]["pids"]
    assert [is_running(pid) for pid in pids] == [True] * 3
    return pids


async def test_closing_ends_a_server_and_grandchildren_that_all_ignore_sigterm(
    scripted, signal_soon
):
    scripted.script(stubborn=True)
    connector = scripted.connector()
    pids = await spawn(connector)
    await connector.aclose()
    assert not any(map(is_running, pids))

    scripted.script()
    assert (await run(connector, "echo")).status == "ok"


async def test_a_crashed_server_takes_its_children_with_it(scripted):
    connector = scripted.connector()
    pids = await spawn(connector)
    assert (await run(connector, "crash")).is_unknown
    await until(lambda: not any(map(is_running, pids)))


async def test_a_host_killed_with_sigkill_leaves_nothing(scripted, warm_python):
    scripted.script(stubborn=True)
    command = [*warm_python, "-c", HOST, *scripted.command]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        pids = json.loads(host.stdout.readline())
        assert all(map(is_running, pids))
        host.kill()
    await until(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize("written_as", ["image", "command"])
async def test_a_container_is_named_gets_secrets_by_name_and_is_removed(
    tmp_path, monkeypatch, written_as
):
    server = str(needs.node_path(".bin", "mcp-server-memory"))
    log = tmp_path / "docker.jsonl"
    docker = tmp_path / "docker"
    docker.write_text(DOCKER.format(python=sys.executable, log=str(log), server=server))
    docker.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DOCKER_CONTEXT", "stand-in")
    env = {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}
    options = ["-i", "--rm", "--init", "-e", "MEMORY_FILE_PATH", "-v", "a:/a", "mcp/memory", "x"]
    if written_as == "image":
        connector = mcp_connector(
            image="mcp/memory", runtime_args=["-v", "a:/a"], args=["x"], env=env
        )
    else:
        connector = mcp_connector(command=["docker", "run", *options], env=env)

    assert "entities" in text_of(await run(connector, "read_graph"))
    await connector.aclose()

    started, removed = map(json.loads, log.read_text().splitlines())
    container = started["args"][2]
    assert started["args"] == ["run", "--name", container, *options]
    assert started["env"].items() >= {**env, "DOCKER_CONTEXT": "stand-in"}.items()
    assert removed["args"] == ["rm", "-f", container]


@pytest.mark.parametrize(("program", "is_runner"), [("npx", True), ("uvx", True), ("node", False)])
async def test_only_a_package_runner_gets_the_hosts_proxy_and_never_its_password(
    scripted, tmp_path, monkeypatch, program, is_runner
):
    (tmp_path / program).symlink_to(shutil.which("env"))
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example:3128")
    monkeypatch.setenv("HTTP_PROXY", "http://me:hunter2@proxy.example:3128")
    connector = mcp_connector(command=[tmp_path / program, *scripted.command], name="s")
    scripted.connectors.append(connector)

    env = (await run(connector, "env")).output["structuredContent"]["env"]

    assert ("HTTPS_PROXY" in env, "HTTP_PROXY" in env) == (is_runner, False)
