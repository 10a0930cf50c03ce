from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from signoff.integrations.openai_agents import Signoff
from tests.integrations.drivers.base import PROMPT, Driver

set_tracing_disabled(True)


def scripted(turns, saw=lambda call: None):
    def respond(call):
        saw(call)
        answered = {i["call_id"] for i in call.input if i.get("type") == "function_call_output"}
        calls = next((turn for turn in turns if turn[0][0] not in answered), [])
        output = [function_call(name, args, call_id=id) for id, name, args in calls]
        return output or [assistant_message("Done.")]

    return ScriptedModel([ModelStep.respond(respond)] * 10)


class Agents(Driver):
    tools = None

    def saw(self, call):
        results = [item for item in call.input if item.get("type") == "function_call_output"]
        self.seen = [(item["call_id"], item["output"]) for item in results]
        self.offered = [tool.name for tool in call.tools]

    def plain_agent(self):
        tools = self.tools or [function_tool(each) for each in self.desk.functions().values()]
        return Agent("support", model=scripted(self.turns, self.saw), tools=tools)

    async def start(self):
        signoff = Signoff(self.guard, self.principal, **self.options)
        return self._keep(signoff, await Runner.run(signoff.attach(self.plain_agent()), PROMPT))

    async def resume(self):
        signoff = Signoff(self.guard, self.principal, **self.options)
        agent = signoff.attach(self.plain_agent())
        state = await signoff.resume(agent, (self.state / "run.json").read_text())
        return self._keep(signoff, await Runner.run(agent, state))

    def _keep(self, signoff, result):
        self.result = result
        (self.state / "run.json").write_text(signoff.save(result))
        return signoff.pending(result)
