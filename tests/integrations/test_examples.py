"""The examples as they are, with their providers' addresses pointed at a scripted server."""

import json
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from signoff import BlockingGuard
from tests.integrations import claude_cli
from tests.support import needs
from tests.support.billing import BOB
from tests.support.service import eventually
from tests.support.standin import StandIn

EXAMPLES = Path(__file__).parents[2] / "examples"
NEEDS = {
    "with_langchain.py": "langchain_openai",
    "with_openai_agents.py": "agents",
    "with_pydantic_ai.py": "pydantic_ai.models.openai",
    "with_claude_agent_sdk.py": "claude_agent_sdk",
    "openai_loop.py": "openai",
    "anthropic_loop.py": "anthropic",
}
ARGS = {"invoice": "A", "amount": 600}
REFUNDING = "Refunding 600 on A\n"


def scripted_providers():
    """Each API asks for one refund, and says "Done." once it has a result."""
    api = StandIn()
    call = {"name": "refund", "arguments": json.dumps(ARGS)}

    @api.route("POST", "/chat/completions")
    def chat(request):
        message = {"role": "assistant", "content": "Done."}
        if request.json["messages"][-1]["role"] != "tool":
            calls = [{"id": "c", "type": "function", "function": call}]
            message = {"role": "assistant", "content": None, "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return {"id": "r", "object": "chat.completion", "model": "m", "choices": [choice]}

    @api.route("POST", "/responses")
    def responses(request):
        text = {"type": "output_text", "text": "Done.", "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [text]}
        if request.json["input"][-1].get("type") != "function_call_output":
            item = {"type": "function_call", "call_id": "c", **call}
        id = f"r{len(api.requests)}"
        output = [item | {"id": id, "status": "completed"}]
        return {"id": id, "created_at": 1, "model": "m", "status": "completed", "output": output}

    @api.route("POST", "/v1/messages")
    def messages(request):
        block, stop = {"type": "text", "text": "Done."}, "end_turn"
        if len(request.json["messages"]) == 1:
            block = {"type": "tool_use", "id": "c", "name": "refund", "input": ARGS}
            stop = "tool_use"
        return {"type": "message", "role": "assistant", "content": [block], "stop_reason": stop}

    return api


@pytest.fixture
def approver(tmp_path, monkeypatch):
    """A guard on the folder that the example will use, as the command line would open it."""
    monkeypatch.chdir(tmp_path)
    with scripted_providers() as api, BlockingGuard(".vendo") as guard:
        for provider in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{provider}_BASE_URL", api.url)
            monkeypatch.setenv(f"{provider}_API_KEY", "scripted")
        monkeypatch.delenv("OPENAI_API_BASE", raising=False)
        yield guard


@pytest.fixture(params=NEEDS)
def example(request, tmp_path, monkeypatch):
    sdk = needs.module(NEEDS[request.param])
    if sdk.__name__ == "claude_agent_sdk":
        cli = claude_cli.launcher(tmp_path / "home", [[("c", "mcp__shop__refund", ARGS)]])
        monkeypatch.setattr(
            sdk, "ClaudeAgentOptions", partial(sdk.ClaudeAgentOptions, cli_path=cli)
        )
    return EXAMPLES / request.param


def test_an_example_refunds_once_a_person_has_approved(example, approver, capsys):
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(runpy.run_path, str(example))
        (waiting,) = eventually(
            lambda: approver.approvals.pending() or (run.done() and run.result()), 60
        )
        before = capsys.readouterr().out
        approver.approvals.approve(waiting.id, by=BOB)
        run.result()
    assert (before, capsys.readouterr().out) == ("", f"{REFUNDING}Done.\n")
    assert (waiting.args, waiting.context.intent) == (ARGS, "Refund 600 on invoice A")


def test_an_example_adds_at_most_three_lines_to_a_plain_agent(example, approver, capsys):
    lines = example.read_text().split('"""\n', 1)[1].splitlines()
    plain = [line for line in lines if not line.endswith("# signoff")]
    assert len(lines) - len(plain) <= 3
    assert not [line for line in plain if "signoff" in line.lower()]
    if not example.stem.endswith("loop"):  # A loop would need its own dispatch back.
        Path("plain.py").write_text("\n".join(plain))
        with ThreadPoolExecutor(1) as thread:
            thread.submit(runpy.run_path, "plain.py").result()
        assert capsys.readouterr().out == f"{REFUNDING}Done.\n"


def test_a_held_agent_says_why_it_waits_and_stops_on_ctrl_c(approver):
    # LangChain runs a tool on a thread, which the interrupt does not reach.
    needs.module("langchain_openai")
    line = [sys.executable, EXAMPLES / "with_langchain.py"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as agent:
        try:
            notice = next(said for said in agent.stderr if "waits for a person" in said)
            agent.send_signal(signal.SIGINT)
            printed, complaint = agent.communicate(timeout=30)
        finally:
            agent.kill()

    [waiting] = approver.approvals.pending()
    assert f"signoff approvals show {waiting.id}" in notice
    assert (printed, "KeyboardInterrupt" in complaint) == ("", True)
