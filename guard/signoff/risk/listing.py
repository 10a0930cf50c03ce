"""A saved answer to MCP's `tools/list`, as descriptors that can be graded."""

from pydantic import ConfigDict, Field, StrictBool

from signoff_connectors.contract import Hints, Json, Model, ToolDescriptor
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import parse_json, to_model
from signoff_connectors.names import tool_name


class _Foreign(Model):
    model_config = ConfigDict(extra="ignore")


class _Annotations(_Foreign):
    read_only_hint: StrictBool | None = None
    destructive_hint: StrictBool | None = None
    open_world_hint: StrictBool | None = None


class _Tool(_Foreign):
    name: str = Field(min_length=1)
    input_schema: Json | None = None
    annotations: _Annotations | None = None


class _Listing(_Foreign):
    tools: list[_Tool]


def parse_listing(data: bytes, source: object, server: str | None = None) -> list[ToolDescriptor]:
    """Read a list of tools. With `server`, they are named as the guard would name that server's."""
    document = parse_json(data, source)
    if isinstance(document, dict) and "tools" not in document:
        document = document.get("result")
    if not isinstance(document, dict):
        raise ConfigError(f'{source}: is not a tool listing. It should be {{"tools": [...]}}')
    return [_describe(tool, server) for tool in to_model(document, _Listing, source).tools]


def _describe(tool: _Tool, server: str | None) -> ToolDescriptor:
    said = tool.annotations or _Annotations()
    return ToolDescriptor(
        name=tool_name(f"mcp_{server}", tool.name) if server else tool.name,
        raw_name=tool.name,
        input_schema=tool.input_schema or {},
        origin="mcp",
        hints=Hints(
            read_only=said.read_only_hint,
            destructive=said.destructive_hint,
            open_world=said.open_world_hint,
        ),
    )
