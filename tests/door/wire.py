"""A door on stdio, spoken to line by line, by a client that may give up without a word."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager

from tests.door.doors import ERAS

CLIENT = {"name": "chat", "version": "1"}


class Wire:
    def __init__(self, process, era):
        self.process, self._era = process, era
        self._ids = itertools.count(1)
        self._answers = {}

    def send(self, method, params, **id):
        if self._era == "modern":
            envelope = {"protocolVersion": ERAS["modern"], "clientInfo": CLIENT}
            envelope["clientCapabilities"] = {}
            meta = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
            params = params | {"_meta": meta}
        message = {"jsonrpc": "2.0", "method": method, "params": params, **id}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    def ask(self, method, **params):
        self.send(method, params, id=(id := next(self._ids)))
        return id

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def cancel(self, id):
        self.send("notifications/cancelled", {"requestId": id})

    async def answer(self, id):
        """Anything on stdout that is not a message fails here."""
        async with asyncio.timeout(60):
            while id not in self._answers:
                message = json.loads(await self.process.stdout.readline())
                self._answers[message.get("id")] = message
        return self._answers[id].get("result") or self._answers[id]

    async def exit_code(self):
        return await asyncio.wait_for(self.process.wait(), 60)


@asynccontextmanager
async def wire(command, era="legacy", **options):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, limit=2**24, **options
    )
    door = Wire(process, era)
    try:
        if era == "legacy":
            hello = {"protocolVersion": ERAS[era], "capabilities": {}, "clientInfo": CLIENT}
            await door.answer(door.ask("initialize", **hello))
            door.send("notifications/initialized", {})
        await door.answer(door.ask("tools/list"))
        yield door
        process.stdin.close()
        assert await door.exit_code() == 0
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
