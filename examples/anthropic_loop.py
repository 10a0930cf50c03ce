"""A hand-written loop on Anthropic's Messages API. The marked lines replace its dispatch.

    pip install . anthropic
    export ANTHROPIC_API_KEY=...
    python examples/anthropic_loop.py

The refund waits up to ten minutes for a person. In another terminal, in the same folder, run
`signoff approvals list`, then `signoff approvals approve ID`.
"""

from anthropic import Anthropic

from signoff.integrations.anthropic import Signoff  # signoff


def refund(invoice: str, amount: int) -> str:
    print(f"Refunding {amount} on {invoice}")
    return "refunded"


SCHEMA = {
    "type": "object",
    "properties": {"invoice": {"type": "string"}, "amount": {"type": "integer"}},
    "required": ["invoice", "amount"],
}
TOOLS = [{"name": "refund", "description": "Refund part of an invoice.", "input_schema": SCHEMA}]

signoff = Signoff(".vendo", "alice", wait=600)  # signoff
client = Anthropic()
messages = [{"role": "user", "content": "Refund 600 on invoice A"}]
while True:
    reply = client.messages.create(
        model="claude-sonnet-5-6", max_tokens=4096, messages=messages, tools=TOOLS
    )
    messages.append({"role": "assistant", "content": reply.content})
    if reply.stop_reason != "tool_use":
        break
    messages += signoff.results_sync(messages, TOOLS, {"refund": refund})  # signoff
print("".join(block.text for block in reply.content if block.type == "text"))
