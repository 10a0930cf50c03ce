"""An agent's messages, answered by a resident guard in the test's own process."""

import asyncio
import json
import os
import socket
from contextlib import asynccontextmanager, chdir
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from signoff.hooks import hook
from signoff.hooks.agents import AGENTS
from signoff.hooks.resident import Resident

SHELLS = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command", "cursor": "Shell"}


@asynccontextmanager
async def resident(folder):
    made = Resident(folder)
    serving = asyncio.create_task(made.serve())
    while not (folder / "data" / hook.SOCKET).exists():
        assert not serving.done(), serving.result()
        await asyncio.sleep(0.005)
    try:
        yield serving
    finally:
        made.leave()
        await serving


def decision(answer):
    """In any agent's words. None is silence."""
    said = (answer or {}).get("hookSpecificOutput", answer or {})
    return said.get("permissionDecision") or said.get("decision") or said.get("permission")


@dataclass
class Session:
    agent: str
    folder: Path
    workspace: Path
    attended: str = "1"
    id: str = "s1"
    told: list = field(default_factory=list)
    """What the person at the terminal was told."""
    numbers: count = field(default_factory=count)

    async def send(self, kind, **fields):
        name = next(name for name, each in AGENTS[self.agent].events.items() if each == kind)
        message = {"hook_event_name": name, "session_id": self.id, "cwd": str(self.workspace)}
        if self.agent == "cursor":
            message["conversation_id"] = message.pop("session_id")
            message |= {"cursor_version": "3.0", "workspace_roots": [str(self.workspace)]}
        facts = self.agent, os.getpid(), hook.__file__, self.workspace, self.attended
        line = " ".join(str(fact).encode().hex() for fact in facts)
        request = f"{line}\n{json.dumps(message | fields)}".encode()
        with chdir(self.folder):
            connection = hook.connect(".")
        own = socket.socket(fileno=connection.detach())
        reader, writer = await asyncio.open_unix_connection(sock=own)
        try:
            writer.write(b"%d\n%b" % (len(request), request))
            while (reply := (await reader.readline()).decode()).startswith("T"):
                self.told.append(reply[2:])
        finally:
            writer.close()
        assert reply.startswith("A"), reply
        return json.loads(reply[2:].strip() or "null")

    def call(self, tool, args):
        id = {} if self.agent == "gemini" else {"tool_use_id": f"call-{next(self.numbers)}"}
        return {"tool_name": tool, "tool_input": args, **id}

    def shell(self, command, **more):
        return self.call(SHELLS[self.agent], {"command": command, **more})

    async def before(self, call, **more):
        return await self.send("before", **call, **more)

    async def after(self, call, response="done", **more):
        return await self.send("after", **call, tool_response=response, **more)

    async def decides(self, command):
        return decision(await self.before(self.shell(command)))
