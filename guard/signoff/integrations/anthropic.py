"""Tool definitions and tool calls in Anthropic's format. It needs no Anthropic package."""

from signoff.integrations.images import Image, illustrated
from signoff.integrations.loops import Loop, Messages, ModelCall, Paused
from signoff.integrations.transcripts import blocks, get
from signoff.model.tool import GradedTool
from signoff_connectors.contract import Json, ToolOutcome

__all__ = ["Paused", "Signoff"]

# Anthropic defines these tools, and the loop executes them.
_CLIENT_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "browser_", "memory_")


class Signoff(Loop):
    """For the Messages API."""

    def _is_function(self, tool: Json) -> bool:
        return str(tool.get("type") or "custom").startswith(_CLIENT_TOOLS)

    def _definition(self, tool: GradedTool) -> Json:
        schema = tool.input_schema
        return {"name": tool.name, "description": tool.description, "input_schema": schema}

    def _calls(self, messages: Messages) -> list[ModelCall]:
        return [
            ModelCall(
                get(block, "id"),
                get(block, "name"),
                get(block, "input"),
                get(block, "toolset_name"),
            )
            for last in messages[-1:]
            for block in blocks(last)
            if get(block, "type") == "tool_use"
        ]

    def _answers(self, answered: list[tuple[ModelCall, ToolOutcome]]) -> list[Json]:
        results = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": _content(outcome),
                "is_error": outcome.status != "ok",
            }
            | ({"toolset_name": call.toolset} if call.toolset else {})
            for call, outcome in answered
        ]
        return [{"role": "user", "content": results}]


def _content(outcome: ToolOutcome) -> str | list[Json]:
    output = outcome.output
    if isinstance(output, list) and all(map(_is_block, output)) and output:
        note = outcome.amendment_note
        return [{"type": "text", "text": note}, *output] if note else output
    return [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": part.media_type, "data": part.data},
        }
        if isinstance(part, Image)
        else {"type": "text", "text": part}
        for part in illustrated(outcome)
    ] or outcome.to_text()


def _is_block(item: object) -> bool:
    """Whether it is content in the API's own form, such as a screenshot."""
    match item:
        case {"type": "text", "text": str(), **rest} | {"type": "image", "source": dict(), **rest}:
            return not rest
        case _:
            return False
