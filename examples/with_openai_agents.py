"""An agent of the OpenAI Agents SDK. The marked lines are all that signoff adds.

    pip install ".[openai-agents]"
    export OPENAI_API_KEY=...
    python examples/with_openai_agents.py

The refund waits up to ten minutes for a person. In another terminal, in the same folder, run
`signoff approvals list`, then `signoff approvals approve ID`.
"""

import asyncio

from agents import Agent, Runner, function_tool

from signoff.integrations.openai_agents import Signoff  # signoff


@function_tool
def refund(invoice: str, amount: int) -> str:
    """Refund part of an invoice."""
    print(f"Refunding {amount} on {invoice}")
    return "refunded"


agent = Agent("support", tools=[refund])
Signoff(".vendo", "alice", wait=600).attach(agent)  # signoff
result = asyncio.run(Runner.run(agent, "Refund 600 on invoice A"))
print(result.final_output)
