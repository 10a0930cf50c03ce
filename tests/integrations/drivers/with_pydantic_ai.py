from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.conversation import Conversation
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from signoff.integrations.pydantic_ai import Signoff
from tests.integrations.drivers.base import PROMPT, Driver

STORED = TypeAdapter(Conversation)


def scripted(turn, saw=lambda messages, info: None):
    def respond(messages, info):
        saw(messages, info)
        calls = turn(sum(message.kind == "response" for message in messages))
        parts = [ToolCallPart(name, args, id) for id, name, args in calls]
        return ModelResponse(parts or [TextPart("Done.")])

    return FunctionModel(respond)


class Pydantic(Driver):
    tools = None
    toolsets = capabilities = ()

    def saw(self, messages, info):
        self.parts = [part for message in messages for part in message.parts]
        self.seen = [
            (
                p.tool_call_id,
                p.model_response_str() if hasattr(p, "outcome") else p.model_response(),
            )
            for p in self.parts
            if p.part_kind in ("tool-return", "retry-prompt")
        ]
        self.offered = [tool.name for tool in info.function_tools]

    async def run(self, *prompt, **options):
        agent = Agent(
            scripted(self.turn, self.saw),
            name="support",
            tools=self.tools or self.desk.functions().values(),
            toolsets=self.toolsets,
            output_type=[str, DeferredToolRequests],
            capabilities=[Signoff(self.guard, self.principal, **self.options), *self.capabilities],
        )
        self.result = await agent.run(*prompt, **options)
        (self.state / "conversation.json").write_bytes(STORED.dump_json(self.result.conversation))
        return Signoff.pending(self.result)

    async def start(self):
        return await self.run(PROMPT)

    async def resume(self, answer=Signoff.resume):
        conversation = STORED.validate_json((self.state / "conversation.json").read_bytes())
        results = answer(conversation.deferred_tool_requests)
        return await self.run(conversation=conversation, deferred_tool_results=results)
