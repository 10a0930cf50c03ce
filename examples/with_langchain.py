"""A LangChain agent. The marked lines are all that signoff adds.

    pip install ".[langchain]" langchain-openai
    export OPENAI_API_KEY=...
    python examples/with_langchain.py

The refund waits up to ten minutes for a person. In another terminal, in the same folder, run
`signoff approvals list`, then `signoff approvals approve ID`.
"""

from langchain.agents import create_agent

from signoff.integrations.langchain import Signoff  # signoff


def refund(invoice: str, amount: int) -> str:
    """Refund part of an invoice."""
    print(f"Refunding {amount} on {invoice}")
    return "refunded"


agent = create_agent(
    "openai:gpt-5.6-luna",
    tools=[refund],
    middleware=[Signoff(".vendo", "alice", wait=600)],  # signoff
)
result = agent.invoke({"messages": [("user", "Refund 600 on invoice A")]})
print(result["messages"][-1].text)
