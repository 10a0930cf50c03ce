"""A Pydantic AI agent. The marked lines are all that signoff adds.

    pip install ".[pydantic-ai]" "pydantic-ai-slim[openai]"
    export OPENAI_API_KEY=...
    python examples/with_pydantic_ai.py

The refund waits up to ten minutes for a person. In another terminal, in the same folder, run
`signoff approvals list`, then `signoff approvals approve ID`.
"""

from pydantic_ai import Agent

from signoff.integrations.pydantic_ai import Signoff  # signoff


def refund(invoice: str, amount: int) -> str:
    """Refund part of an invoice."""
    print(f"Refunding {amount} on {invoice}")
    return "refunded"


agent = Agent(
    "openai:gpt-5.6-luna",
    tools=[refund],
    capabilities=[Signoff(".vendo", "alice", wait=600)],  # signoff
)
print(agent.run_sync("Refund 600 on invoice A").output)
