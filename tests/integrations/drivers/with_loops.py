"""Hand-written loops. OpenAI's messages are its library's own objects until they are stored."""

import asyncio
import json

from pydantic_core import to_json

from signoff.integrations import anthropic, openai
from signoff_connectors.signatures import Signature
from tests.integrations.drivers.base import PROMPT, Driver


class Loop(Driver):
    async def start(self):
        self.messages, self.taken = [{"role": "user", "content": PROMPT}], 0
        return await self._run()

    async def resume(self):
        self.messages, self.taken = json.loads((self.state / "messages.json").read_text())
        return await self._run()

    async def _run(self):
        signoff = self.adapter(self.guard, self.principal, **self.options)
        functions = self.desk.functions()
        own = [self.define(n, f.__doc__, Signature(f, n).schema) for n, f in functions.items()]
        try:
            while True:
                self.messages += await self.results(signoff, self.messages, own, functions)
                tools = await signoff.definitions(own)
                self.offered = [tool.get("function", tool)["name"] for tool in tools]
                self.seen = self.read([each for each in self.messages if isinstance(each, dict)])
                if not (calls := self.turn(self.taken)):
                    return []
                self.messages += self.respond(calls)
                self.taken += 1
        except openai.Paused as paused:
            (self.state / "messages.json").write_bytes(to_json([self.messages, self.taken]))
            return paused.pending

    async def results(self, signoff, *given):
        return await signoff.results(*given)


class Chat(Loop):
    adapter = openai.Signoff

    def define(self, name, description, schema):
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", "function": function}

    def respond(self, calls):
        from openai.types.chat import ChatCompletionMessage

        calls = [
            {
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(args)},
            }
            for id, name, args in calls
        ]
        return [ChatCompletionMessage(role="assistant", tool_calls=calls)]

    def read(self, messages):
        return [(m["tool_call_id"], m["content"]) for m in messages if m["role"] == "tool"]


class Responses(Loop):
    adapter = openai.ResponsesSignoff

    def define(self, name, description, schema):
        return {"type": "function", "name": name, "description": description, "parameters": schema}

    def respond(self, calls):
        from openai.types.responses import ResponseFunctionToolCall as Call

        return [
            Call(type="function_call", call_id=id, name=name, arguments=json.dumps(args))
            for id, name, args in calls
        ]

    def read(self, messages):
        return [(m["call_id"], m["output"]) for m in messages if "output" in m]


class Anthropic(Loop):
    adapter = anthropic.Signoff

    async def results(self, signoff, *given):
        return await asyncio.to_thread(signoff.results_sync, *given)

    def define(self, name, description, schema):
        return {"name": name, "description": description, "input_schema": schema}

    def respond(self, calls):
        uses = [{"type": "tool_use", "id": id, "name": n, "input": args} for id, n, args in calls]
        return [{"role": "assistant", "content": uses}]

    def read(self, messages):
        results = [block for m in messages[1:] if m["role"] == "user" for block in m["content"]]
        return [(block["tool_use_id"], block["content"]) for block in results]
