"""A hand-written loop on OpenAI's Chat Completions. The marked lines replace its dispatch.

    pip install . openai
    export OPENAI_API_KEY=...
    python examples/openai_loop.py

The refund waits up to ten minutes for a person. In another terminal, in the same folder, run
`signoff approvals list`, then `signoff approvals approve ID`.
"""

from openai import OpenAI

from signoff.integrations.openai import Signoff  # signoff


def refund(invoice: str, amount: int) -> str:
    print(f"Refunding {amount} on {invoice}")
    return "refunded"


SCHEMA = {
    "type": "object",
    "properties": {"invoice": {"type": "string"}, "amount": {"type": "integer"}},
    "required": ["invoice", "amount"],
}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]

signoff = Signoff(".vendo", "alice", wait=600)  # signoff
client = OpenAI()
messages = [{"role": "user", "content": "Refund 600 on invoice A"}]
while True:
    reply = client.chat.completions.create(model="gpt-4.1", messages=messages, tools=TOOLS)
    messages.append(message := reply.choices[0].message)
    if not message.tool_calls:
        break
    messages += signoff.results_sync(messages, TOOLS, {"refund": refund})  # signoff
print(message.content)
