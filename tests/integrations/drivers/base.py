"""One interface over every framework: a real agent, a scripted model, and its state in a folder."""

import asyncio
import importlib
import shutil

from signoff import Client
from tests.integrations.desk import RISKS, Desk

PROMPT = "Refund invoices A and B"
DRIVERS = {
    "langchain": ("langgraph.checkpoint.sqlite", "with_langchain", "Async"),
    "langchain-sync": ("langgraph.checkpoint.sqlite", "with_langchain", "Sync"),
    "openai-agents": ("agents", "with_openai_agents", "Agents"),
    "pydantic-ai": ("pydantic_ai", "with_pydantic_ai", "Pydantic"),
    "claude-agent-sdk": ("claude_agent_sdk", "with_claude", "Claude"),
    "chat-completions": ("openai", "with_loops", "Chat"),
    "responses": ("openai", "with_loops", "Responses"),
    "anthropic-sync": ("signoff", "with_loops", "Anthropic"),
}
"""What each driver needs, and where it is."""


def driver_class(name):
    _, module, kind = DRIVERS[name]
    return getattr(importlib.import_module(f"tests.integrations.drivers.{module}"), kind)


class Driver:
    """`turns` are the model's responses, each a list of (id, tool, arguments). Then it stops.

    `start` and `resume` return the parked calls. `seen` is the (id, text) of each tool result in
    the model's latest request, and `offered` the names of that request's tools.
    """

    def __init__(self, guard, desk, turns, principal="alice", **options):
        self.guard, self.desk, self.turns, self.principal = guard, desk, turns, principal
        self.options = {"risks": RISKS} | options
        self.state = desk.folder / "state"
        self.state.mkdir(exist_ok=True)
        self.seen, self.offered = [], []

    def turn(self, number):
        return self.turns[number] if number < len(self.turns) else []

    def snapshot(self):
        """A function that puts the saved state back, as a second worker would find it."""
        copy = shutil.copytree(self.state, self.desk.folder / "snapshot", symlinks=True)

        def restore():
            shutil.rmtree(self.state)
            shutil.copytree(copy, self.state, symlinks=True)

        return restore


def start_and_exit(name, folder, turns, service):
    """The first half of a run, for a process of its own."""
    desk = Desk(folder)
    guard = Client(*service) if service else desk.guard()
    try:
        return asyncio.run(driver_class(name)(guard, desk, turns).start())
    finally:
        guard.close()
