"""Tool definitions and tool calls in OpenAI's two formats. It needs no OpenAI package."""

from itertools import takewhile

from signoff.integrations.arguments import parse
from signoff.integrations.images import Image, illustrated
from signoff.integrations.loops import Loop, Messages, ModelCall, Paused
from signoff.integrations.transcripts import get
from signoff.model.tool import GradedTool
from signoff_connectors.contract import Json, ToolOutcome

__all__ = ["Paused", "ResponsesSignoff", "Signoff"]


class Signoff(Loop):
    """For the Chat Completions API."""

    max_tools: int | None = 128

    def _is_function(self, tool: Json) -> bool:
        return bool(tool.get("type", "function") == "function")

    def _definition(self, tool: GradedTool) -> Json:
        return {"type": "function", "function": _function(tool)}

    def _calls(self, messages: Messages) -> list[ModelCall]:
        calls = [call for last in messages[-1:] for call in get(last, "tool_calls") or ()]
        functions = [call for call in calls if get(call, "function")]
        return [_call(get(call, "id"), get(call, "function")) for call in functions]

    def _answers(self, answered: list[tuple[ModelCall, ToolOutcome]]) -> list[Json]:
        answers: list[Json] = []
        images: list[Json] = []
        for call, outcome in answered:
            # A tool's message holds only text, so its images follow in a message of the user's.
            texts = []
            for part in illustrated(outcome) or [outcome.to_text()]:
                if isinstance(part, Image):
                    images.append({"type": "image_url", "image_url": {"url": part.url}})
                    texts.append(f"(Image {len(images)} of the next user message)")
                else:
                    texts.append(part)
            answers.append({"role": "tool", "tool_call_id": call.id, "content": "\n".join(texts)})
        return [*answers, {"role": "user", "content": images}] if images else answers


class ResponsesSignoff(Signoff):
    """For the Responses API. The messages are its input items, ending with a response's output."""

    def _definition(self, tool: GradedTool) -> Json:
        return {"type": "function", **_function(tool), "strict": False}

    def _calls(self, messages: Messages) -> list[ModelCall]:
        output = list(takewhile(_is_from_the_model, reversed(messages)))[::-1]
        calls = [item for item in output if get(item, "type") == "function_call"]
        return [_call(get(item, "call_id"), item) for item in calls]

    def _answers(self, answered: list[tuple[ModelCall, ToolOutcome]]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": call.id, "output": _output(outcome)}
            for call, outcome in answered
        ]


def _output(outcome: ToolOutcome) -> str | list[Json]:
    return [
        {"type": "input_image", "image_url": part.url}
        if isinstance(part, Image)
        else {"type": "input_text", "text": part}
        for part in illustrated(outcome)
    ] or outcome.to_text()


def _function(tool: GradedTool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}


def _call(id: str, function: object) -> ModelCall:
    return ModelCall(id or "", get(function, "name"), parse(get(function, "arguments")))


def _is_from_the_model(item: object) -> bool:
    return get(item, "role") in (None, "assistant") and get(item, "type") != "function_call_output"
