"""An agent of the Claude Agent SDK. The marked lines are all that signoff adds.

    pip install ".[claude-agent-sdk]"
    export ANTHROPIC_API_KEY=...
    python examples/with_claude_agent_sdk.py

The refund waits up to ten minutes for a person. In another terminal, in the same folder, run
`signoff approvals list`, then `signoff approvals approve ID`.
"""

import asyncio

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ResultMessage,
    create_sdk_mcp_server,
    tool,
)

from signoff.integrations.claude_agent_sdk import Signoff  # signoff


@tool("refund", "Refund part of an invoice.", {"invoice": str, "amount": int})
async def refund(args: dict) -> dict:
    print(f"Refunding {args['amount']} on {args['invoice']}")
    return {"content": [{"type": "text", "text": "refunded"}]}


async def main() -> None:
    options = ClaudeAgentOptions(
        tools=[],
        mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[refund])},
        allowed_tools=["mcp__shop__refund"],
    )
    options = Signoff(".vendo", "alice", wait=600).attach(options)  # signoff
    async with ClaudeSDKClient(options) as client:
        await client.query("Refund 600 on invoice A")
        async for message in client.receive_response():
            if isinstance(message, ResultMessage):
                print(message.result)


asyncio.run(main())
