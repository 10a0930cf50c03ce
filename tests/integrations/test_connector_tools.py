"""Connectors' tools as a model is offered them, and their images as it gets them."""

import base64
import json

import pytest
from jsonschema import validate

from signoff import Guard, SignoffError, ToolOutcome
from signoff.integrations import anthropic, openai
from signoff.integrations.images import illustrated
from signoff.integrations.providers import portable
from signoff_connectors import FunctionConnector
from tests.integrations import claude_cli
from tests.integrations.drivers.base import DRIVERS, driver_class
from tests.support import needs
from tests.support.references import BROKEN, SOUND, holding

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
URL = f"data:image/png;base64,{PNG}"
SOURCE = {"type": "base64", "media_type": "image/png", "data": PNG}
TEXT = {"type": "string"}


@pytest.fixture
async def camera(tmp_path):
    connector = FunctionConnector("billing")
    image = {"type": "image", "mimeType": "image/png", "data": PNG}
    result = {"content": [{"type": "text", "text": "Page 1"}, image]}
    connector.add(lambda: result, name="scan", risk="read")
    failure = ToolOutcome.failure("tool-error", "Page 1").model_copy(update={"output": result})
    connector.add(lambda: failure, name="jam", risk="read")
    async with Guard(tmp_path, connectors=[connector]) as guard:
        yield guard


@pytest.mark.parametrize("name", DRIVERS)
async def test_an_image_reaches_the_model_as_an_image(name, camera, desk):
    needs.module(DRIVERS[name][0])
    driver = driver_class(name)(camera, desk, [[("s", "billing_scan", {})]])
    if name.startswith("langchain"):
        from tests.integrations.drivers.with_langchain import ASK

        text, image = (await driver.invoke(ASK))["messages"][-2].content_blocks
        assert (text["text"], image["type"], image["base64"]) == ("Page 1", "image", PNG)
        return
    await driver.start()
    if name == "pydantic-ai":
        text, image = driver.parts[-1].content
        assert (text, image.is_image, image.data) == ("Page 1", True, base64.b64decode(PNG))
    elif name == "chat-completions":
        tool, user = driver.messages[-2:]
        assert tool["content"] == "Page 1\n(Image 1 of the next user message)"
        assert user["content"] == [{"type": "image_url", "image_url": {"url": URL}}]
    elif name == "claude-agent-sdk":
        sent = json.dumps(claude_cli.requests(driver.state / "home")[-1]["messages"])
        assert '"type": "image"' in sent and PNG not in dict(driver.seen)["s"]
    elif name == "anthropic-sync":
        blocks = [{"type": "text", "text": "Page 1"}, {"type": "image", "source": SOURCE}]
        assert driver.seen == [("s", blocks)]
    else:
        parts = [
            {"type": "input_text", "text": "Page 1"},
            {"type": "input_image", "image_url": URL},
        ]
        assert driver.seen == [("s", parts)]


@pytest.mark.parametrize("name", ["openai-agents", "responses"])
async def test_an_error_keeps_its_image_and_says_that_it_is_one(name, camera, desk):
    needs.module(DRIVERS[name][0])
    driver = driver_class(name)(camera, desk, [[("j", "billing_jam", {})]])
    await driver.start()
    said = [part.get("text") or part["image_url"] for part in dict(driver.seen)["j"]]
    assert said == ["Error (tool-error):", "Page 1", URL]


@pytest.mark.parametrize(("kind", "data"), [("image/svg+xml", PNG), ("image/png", PNG[:-3])])
def test_an_image_that_a_provider_would_refuse_stays_json(kind, data):
    odd = {"type": "image", "mimeType": kind, "data": data}
    good = odd | {"mimeType": "image/png", "data": PNG}
    parts = illustrated(ToolOutcome.success({"content": [odd, good], "structuredContent": good}))
    assert json.loads(parts[0]) == odd and parts[1].url == URL
    assert json.loads(parts[2]) == good | {"data": "(the image)"}


def by(kind, name):
    return {"properties": {"kind": {"const": kind}, name: TEXT}, "required": ["kind", name]}


@pytest.mark.parametrize(
    ("schema", "args", "required"),
    [
        ({"type": "object"}, {}, None),
        ({"anyOf": [by("id", "id"), by("url", "url")]}, {"kind": "url", "url": "u"}, ["kind"]),
        ({"properties": {"a": TEXT}, "oneOf": [{"required": ["a"]}, {}]}, {"a": ""}, None),
        ({"allOf": [by("id", "id")], "not": False}, {"kind": "id", "id": ""}, ["kind", "id"]),
        (
            {
                "$ref": "#/$defs/A",
                "$defs": {"A": by("id", "id") | {"anyOf": [{"$ref": "#/$defs/A"}]}},
            },
            {"kind": "id", "id": ""},
            ["kind", "id"],
        ),
    ],
)
def test_a_schema_is_offered_as_one_object_that_names_every_argument(schema, args, required):
    offered = portable(schema)
    validate(args, offered)
    assert offered.keys() <= {"type", "properties", "required", "$defs"}
    assert offered["type"] == "object" and offered["properties"].keys() >= args.keys()
    assert offered.get("required") == required


@pytest.mark.parametrize("reference", SOUND + BROKEN)
def test_the_arguments_behind_a_reference_are_offered(reference):
    offered = portable(holding(by("id", "id")) | {"$ref": reference})
    assert list(offered["properties"]) == (["kind", "id"] if reference in SOUND else [])


async def test_definitions_are_what_providers_accept_or_an_error_says_why(tmp_path):
    class Loose(FunctionConnector):
        async def descriptors(self):
            schema = {"anyOf": [{"properties": {"ids": {"type": "array"}}}]}
            listed = await super().descriptors()
            return [each.model_copy(update={"input_schema": schema}) for each in listed]

    connector = Loose("many")
    for number in range(128):
        connector.add(lambda: None, name=f"get_{number}")
    own = [{"type": "function", "function": {"name": "own"}}]
    accepted = {"type": "object", "properties": {"ids": {"type": "array", "items": {}}}}
    async with Guard(tmp_path, connectors=[connector]) as guard:
        assert (await anthropic.Signoff(guard, "a").definitions())[0]["input_schema"] == accepted
        signoff = openai.Signoff(guard, "a")
        assert (await signoff.definitions())[127]["function"]["parameters"] == accepted
        with pytest.raises(SignoffError, match=r"more than the 128 .* surfaces\.agent"):
            await signoff.definitions(own)
        signoff.max_tools = None
        assert len(await signoff.definitions(own)) == 129
