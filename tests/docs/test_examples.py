"""The manual's Python examples, run as written. Those of frameworks.md run from examples/."""

import asyncio
import json
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from signoff import Guard, ToolCall
from tests.composio.standin import KEY, Composio
from tests.docs.pages import blocks, run
from tests.support import needs
from tests.support.billing import ALICE, BOB, refund
from tests.support.databases import free_port
from tests.support.service import serve

READ = ToolCall(tool="billing_get_invoice", args={"invoice": "A"})


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def test_the_readmes_wrap_holds_a_refund_until_it_is_approved(local_shop):
    needs.module("langchain")
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    def pay(amount: int) -> str:
        """Pay."""
        local_shop.refunds.append(amount)
        return "paid"

    asks = AIMessage("", tool_calls=[{"id": "1", "name": "pay", "args": {"amount": 5}}])
    names = await run("README.md", model=Scripted(messages=iter([asks, "Done"])), tools=[pay])
    turn = asyncio.create_task(names["agent"].ainvoke({"messages": ["Pay 5"]}))
    guard = local_shop.open()
    parked = await anext(e async for e in guard.audit.tail(after=0) if e.outcome)

    assert local_shop.refunds == []
    await guard.approvals.approve(parked.detail["approvalId"], by=BOB)
    await turn
    assert local_shop.refunds == [5]


def test_embedding_runs_as_a_script_and_runs_again():
    script = "\n".join(blocks(needs.ROOT / "docs/guides/embedding.md", "python"))
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
        assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", script)


async def test_the_auditors_query(local_shop):
    guard = local_shop.open()
    await guard.call(refund(), ALICE)
    key = (await guard.audit.checkpoint()).verifier_key
    names = await run("docs/reference/audit-queries.md", guard=guard, pinned_key=key)
    assert (names["page"][0].tool, names["result"].ok) == ("billing_refund", True)


async def test_editing_overrides(tmp_path):
    await run("docs/reference/risk.md")
    assert "confirmEach" in (tmp_path / ".vendo" / "overrides.json").read_text()


async def test_an_mcp_server(monkeypatch):
    needs.module("mcp_server_git")
    subprocess.run([needs.program("git"), "init", "--quiet"], check=True)
    monkeypatch.setenv("PATH", str(needs.SCRIPTS), prepend=":")
    async with (await run("docs/guides/mcp.md"))["guard"] as guard:
        status = ToolCall(tool="mcp_git_git_status", args={"repo_path": "."})
        assert "No commits yet" in (await guard.call(status, ALICE)).to_text()


async def test_composio_accounts():
    with Composio() as composio:
        composio.reset()
        here = ('"slack"]', f'"slack"], base_url="{composio.url}"')
        names = await run("docs/guides/composio.md", "", here, api_key=KEY, alice=ALICE.principal)
        assert names["link"].toolkit == "gmail"
        assert await names["composio"].connections(ALICE.principal) == []


async def test_an_onchain_connector(monkeypatch):
    needs.module("web3")
    monkeypatch.setenv("RPC_URL", f"http://127.0.0.1:{free_port()}")
    async with (await run("docs/guides/onchain.md", keys={}))["guard"] as guard:
        assert [connector.name for connector in guard.connectors] == ["host", "goat:erc20"]


async def test_running_followers():
    names = await run("docs/guides/notifications.md", "run_followers", Guard=Guard, asyncio=asyncio)
    assert names["followers"].done()


async def test_the_client(local_shop, monkeypatch):
    script = blocks(needs.ROOT / "docs/guides/service.md", "python")[0]
    script = script.replace("mcp_files_read_text_file", READ.tool).replace('"path"', '"invoice"')
    with serve(local_shop.open()) as service:
        monkeypatch.setenv("TOKEN", service.token("alice", "caller"))
        command = [sys.executable, "-c", script.replace("http://localhost:8484", service.url)]
        printed = await asyncio.to_thread(subprocess.check_output, command, timeout=60)
    assert json.loads(printed)["total"] == 900


async def test_mounting_the_service(local_shop):
    import httpx2

    async def current_user(request):
        return SimpleNamespace(id="bob", roles=["approver"])

    names = await run(
        "docs/guides/service.md", "app.mount", billing=local_shop.billing, current_user=current_user
    )
    app = names["app"]
    async with (
        names["service"].state.service.guard,
        app.router.lifespan_context(app),
        httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as http,
    ):
        assert "bob" in (await http.get("http://localhost/signoff/v1/me")).text


async def test_tool_events(local_shop):
    guard, lines = local_shop.open(), asyncio.Queue()
    await guard.tools()
    watching = asyncio.create_task(
        run(
            "docs/reference/tool-events.md",
            guard=guard,
            alice=ALICE.principal,
            print=lambda *words: lines.put_nowait(words),
        )
    )
    while lines.empty():
        await guard.call(READ, ALICE)
        await asyncio.sleep(0.1)
    watching.cancel()
    assert lines.get_nowait() == ("billing", "get_invoice", "started")
