import asyncio
from collections.abc import Callable

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from signoff.integrations.langchain import Signoff
from tests.integrations.drivers.base import PROMPT, Driver

CONFIG = {"configurable": {"thread_id": "chat-7"}}
ASK = {"messages": [("user", PROMPT)]}


class Scripted(BaseChatModel):
    turn: Callable
    saw: Callable = lambda results: None
    bound: Callable = lambda tools: None

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        self.bound(tools)
        return self

    def _generate(self, messages, *_, **__):
        self.saw([(m.tool_call_id, m.text) for m in messages if m.type == "tool"])
        calls = self.turn(sum(message.type == "ai" for message in messages))
        calls = [{"id": id, "name": name, "args": args} for id, name, args in calls]
        message = AIMessage("" if calls else "Done.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


class Async(Driver):
    tools = None
    before = after = ()

    def agent(self, checkpointer):
        def bound(tools):
            self.offered = [convert_to_openai_function(tool)["name"] for tool in tools]

        model = Scripted(turn=self.turn, saw=lambda seen: setattr(self, "seen", seen), bound=bound)
        signoff = Signoff(self.guard, self.principal, **self.options)
        return create_agent(
            model,
            self.tools or list(self.desk.functions().values()),
            middleware=[*self.before, signoff, *self.after],
            checkpointer=checkpointer,
            name="support",
        )

    async def invoke(self, input):
        async with AsyncSqliteSaver.from_conn_string(str(self.state / "threads.db")) as saver:
            return await self.agent(saver).ainvoke(input, CONFIG)

    async def start(self):
        return Signoff.pending(await self.invoke(ASK))

    async def resume(self):
        return Signoff.pending(await self.invoke(None))


class Sync(Async):
    async def invoke(self, input):
        with SqliteSaver.from_conn_string(str(self.state / "threads.db")) as saver:
            return await asyncio.to_thread(self.agent(saver).invoke, input, CONFIG)
