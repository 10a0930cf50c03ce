"""What a call to a local server gives back, whatever the server does."""

import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from signoff_connectors.connector import on_progress
from signoff_connectors.contract import Hints
from signoff_connectors.errors import ConfigError, NotExecuted
from signoff_connectors.mcp import mcp_connector
from tests.mcp.servers import run, until


def test_making_a_connector_imports_no_mcp_and_starts_nothing(scripted):
    code = (
        "import sys, threading; from signoff_connectors.mcp import mcp_connector\n"
        "made = mcp_connector(command=sys.argv[1:], name='Files', env={'A': '${UNSET}'})\n"
        "print(made.name, made.may_own('mcp_files_x'), made.may_own('mcp_git_x'),"
        " len(made.secrets), 'mcp' in sys.modules, threading.active_count())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, *scripted.command], text=True)
    assert printed.split() == ["mcp:Files", "True", "False", "0", "False", "1"]
    assert scripted.events("start") == []


async def test_every_page_of_tools_is_listed(scripted):
    scripted.script(more=[f"extra.{n}" for n in range(30)])
    tools = await scripted.connector().descriptors()
    assert len(tools) == 41
    last = tools[-1]
    assert (last.name, last.raw_name, last.toolkit) == ("mcp_s_extra_29", "extra.29", "s")
    assert (last.origin, last.remote, last.risk, last.title) == ("mcp", True, None, "Scripted")
    assert last.hints == Hints(destructive=False, open_world=True)


@pytest.mark.parametrize("script", [{"modern": True}, {"banner": "Listening on stdio"}])
async def test_a_server_with_only_the_2026_protocol_or_a_banner_works(scripted, script):
    scripted.script(**script)
    assert (await run(scripted.connector(), "echo")).status == "ok"


async def test_pages_that_go_in_a_circle_are_refused(scripted):
    scripted.script(endless=True)
    with pytest.raises(NotExecuted, match="never ends"):
        await scripted.connector().descriptors()


async def test_arguments_and_results_pass_unchanged(scripted):
    args = {"none": None, "big": 2**70, "half": 0.5, "text": "é\u2028😀\n", "long": "x" * 3_000_000}
    outcome = await run(scripted.connector(), "echo", args)
    content = [{"type": "text", "text": "done"}]
    assert outcome.output == {"content": content, "structuredContent": args}
    assert outcome.detail == {"credential": "shared", "entityId": "alice"}


async def test_text_that_cannot_be_encoded_is_not_sent_and_harms_no_other_call(scripted):
    connector = scripted.connector()
    await run(connector, "echo")
    with pytest.raises(NotExecuted, match="UTF-8"):
        await run(connector, "echo", {"text": "\ud800"})
    await run(connector, "echo")
    assert (len(scripted.events("start")), len(scripted.events("call"))) == (1, 2)


@pytest.mark.parametrize(
    ("tool", "code", "words"),
    [
        ("fail", "tool-error", "cannot use [redacted]"),
        ("reject", "server-error", "out of stock"),
        ("crash", "outcome-unknown", "before it answered"),
        ("garble", "outcome-unknown", "not valid MCP"),
    ],
)
async def test_a_failure_is_definite_only_when_the_server_says_so(scripted, tool, code, words):
    connector = scripted.connector(env={"API_TOKEN": "hunter2-hunter2"})
    outcome = await run(connector, tool)
    assert outcome.error.code == code
    assert words in outcome.error.message
    assert outcome.detail["credential"] == "shared"
    assert (await run(connector, "echo")).status == "ok"
    assert scripted.events("call") == [tool, "echo"]


async def test_a_server_gets_only_the_environment_configured(scripted, monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "not for servers")
    monkeypatch.setenv("WANTED", "yes")
    env = {"GIVEN": "${WANTED}", "FALLBACK": "${UNSET_HERE:-default}"}
    connector = scripted.connector(env=env, cwd=scripted.folder)
    seen = (await run(connector, "env")).output["structuredContent"]
    basics = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LC_CTYPE"}
    assert {k: v for k, v in seen["env"].items() if k not in basics} == {
        "GIVEN": "yes",
        "FALLBACK": "default",
    }
    assert seen["cwd"] == str(scripted.folder)


async def test_a_missing_variable_is_named_when_the_server_is_needed(scripted, monkeypatch):
    connector = scripted.connector(env={"API_TOKEN": "${LATE_TOKEN}"})
    with pytest.raises(ConfigError, match=r'"s" needs the environment variable LATE_TOKEN'):
        await connector.descriptors()
    with pytest.raises(NotExecuted, match="LATE_TOKEN"):
        await run(connector, "echo")
    monkeypatch.setenv("LATE_TOKEN", "now-it-is-set")
    assert (await run(connector, "echo")).status == "ok"
    assert connector.secrets == {"now-it-is-set"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"command": "no-such-program"}, '"no-such-program" was not found'),
        ({"command": "node server.js"}, 'Put its arguments in "args"'),
        ({"command": "sh", "cwd": "/no/such/folder"}, "/no/such/folder does not exist"),
        ({"package": "x", "env": {"PATH": "/no/such/folder"}}, "Install Node.js"),
    ],
)
async def test_a_command_that_cannot_run_says_why(options, words):
    with pytest.raises(NotExecuted, match=words):
        await mcp_connector(**options).descriptors()


async def test_a_server_that_dies_at_start_is_quoted_without_its_secret(scripted, capfd):
    scripted.script(die="bad key")
    with pytest.raises(NotExecuted) as raised:
        await scripted.connector(env={"API_TOKEN": "hunter2-hunter2"}).descriptors()
    assert "bad key [redacted]" in str(raised.value)
    assert "exit code 1" in str(raised.value)
    assert capfd.readouterr() == ("", "")


async def test_a_server_that_never_answers_times_out(scripted, signal_soon):
    scripted.script(mute=True)
    with pytest.raises(NotExecuted, match=r"no answer came within 0\.3s"):
        await scripted.connector(start_timeout=0.3).descriptors()


async def test_a_server_that_keeps_dying_is_started_with_pauses_until_it_recovers(scripted):
    scripted.script(die="not yet")
    connector = scripted.connector()
    errors = []
    while not errors or "tried again in" not in errors[-1]:
        with pytest.raises(NotExecuted, match="not yet") as raised:
            await run(connector, "echo")
        errors.append(str(raised.value))
    assert len(scripted.events("start")) == len(errors) - 1 >= 2

    scripted.script()
    await asyncio.sleep(int(errors[-1].split()[-2]))
    assert (await run(connector, "echo")).status == "ok"


async def kill(scripted, connector):
    revision = connector.revision
    os.kill(scripted.events("start")[-1], signal.SIGKILL)
    await until(lambda: connector.revision > revision)


async def test_a_killed_server_is_restarted_once_for_all_who_wait(scripted):
    connector = scripted.connector()
    await run(connector, "echo")
    await kill(scripted, connector)
    outcomes = await asyncio.gather(*(run(connector, "echo", {"n": n}) for n in range(20)))
    assert [each.output["structuredContent"]["n"] for each in outcomes] == list(range(20))
    assert len(scripted.events("start")) == 2


@pytest.mark.parametrize("how", ["restart", "announcement"])
async def test_a_tool_does_not_run_under_a_definition_that_was_not_listed(scripted, how):
    connector = scripted.connector()
    await connector.descriptors()
    revision = connector.revision
    scripted.script(description="v2")
    await (kill(scripted, connector) if how == "restart" else run(connector, "announce"))

    with pytest.raises(NotExecuted, match="changed the definition"):
        await run(connector, "echo")
    assert "echo" not in scripted.events("call")
    assert connector.revision > revision
    assert {tool.description for tool in await connector.descriptors()} == {"v2"}
    assert (await run(connector, "echo")).status == "ok"


async def test_the_revision_rests_while_nothing_changes(scripted):
    connector = scripted.connector()
    for _ in range(3):
        await connector.descriptors()
        await run(connector, "echo")
    assert connector.revision == 0


async def test_cancelling_a_call_tells_the_server_and_keeps_the_session(scripted):
    connector = scripted.connector()
    call = asyncio.create_task(run(connector, "hang"))
    await until(lambda: scripted.events("call"))
    call.cancel()
    await until(lambda: scripted.events("cancelled"))
    assert (await run(connector, "echo")).status == "ok"
    assert len(scripted.events("start")) == 1


async def test_a_frozen_server_is_replaced_after_a_call_is_given_up(scripted, signal_soon):
    connector = scripted.connector(start_timeout=3)
    call = asyncio.create_task(run(connector, "freeze"))
    await until(lambda: scripted.events("call"))
    call.cancel()
    await asyncio.sleep(0.1)
    assert (await run(connector, "echo")).status == "ok"
    assert scripted.events("call") == ["freeze", "echo"]
    assert len(scripted.events("start")) == 2


async def test_progress_arrives_in_order_on_the_callers_loop_before_the_result(scripted):
    seen = []

    async def listen(done, total, _message):
        await asyncio.sleep(0)
        seen.append((done, total, asyncio.get_running_loop()))
        if done == 3:
            raise RuntimeError("a listener's fault")

    with on_progress(listen):
        assert (await run(scripted.connector(), "progress")).status == "ok"
    assert seen == [(done, 19, asyncio.get_running_loop()) for done in range(20)]


def test_one_server_serves_successive_and_simultaneous_event_loops(scripted):
    connector = scripted.connector()

    def echo(n):
        return asyncio.run(run(connector, "echo", {"n": n})).output["structuredContent"]["n"]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(echo, range(40))) == list(range(40))
    assert len(scripted.events("start")) == 1


@pytest.mark.parametrize("program", ["node", "/usr/bin/docker", "podman", "ssh", "wsl.exe"])
def test_a_server_in_a_container_or_on_another_host_has_not_the_guards_disk(program):
    assert mcp_connector(command=[program, "files"]).is_local == (program == "node")
