"""A tool is declared as the model of its arguments. Its docstring is its description."""

import inspect
import json
from functools import lru_cache
from typing import Annotated, Any, ClassVar

from pydantic import Field, StrictInt
from pydantic.json_schema import GenerateJsonSchema

from signoff_connectors.contract import Hints, Json, Model, Risk, ToolDescriptor
from signoff_connectors.errors import NotExecuted
from signoff_connectors.names import tool_name

Digits = Annotated[str, Field(pattern=r"^[0-9]{1,78}$")]
DecimalText = Annotated[str, Field(pattern=r"^[0-9]{1,78}(\.[0-9]{1,78})?$")]
Quantity = DecimalText | Annotated[StrictInt, Field(ge=0)]
"""Fractions come as text: a JSON number would be rounded on its way here."""
Slug = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")]
"""Safe as one segment of a URL's path."""


class Declined(NotExecuted):
    """The call ends in this error, and nothing was signed or sent."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@lru_cache(maxsize=256)
def _schema_text(model: type[Model]) -> str:
    """Remembered, since opening a guard with any plugin lists every shipped tool more than once."""
    return json.dumps(model.model_json_schema(schema_generator=_Untitled))


class Tool(Model):
    """The arguments of a tool. A subclass's docstring is part of the tool's pinned definition."""

    raw_name: ClassVar[str]
    risk: ClassVar[Risk] = "read"
    needs_signer: ClassVar[bool] = False

    @classmethod
    def input_schema(cls) -> Json:
        """Return the JSON Schema of the arguments."""
        schema = json.loads(_schema_text(cls))
        return {key: part for key, part in schema.items() if key not in ("title", "description")}

    @classmethod
    def describe(cls, plugin: str, target: str = "") -> ToolDescriptor:
        """Return the tool's descriptor, named for `plugin`."""
        return ToolDescriptor(
            name=tool_name(f"goat_{plugin}", cls.raw_name),
            raw_name=cls.raw_name,
            description=" ".join((inspect.getdoc(cls) or "").split()),
            input_schema=cls.input_schema(),
            toolkit=plugin,
            origin="goat",
            risk=cls.risk,
            hints=Hints(open_world=True),
            target=target,
        )


class SigningTool(Tool):
    """A tool that signs with the caller's wallet, and so is destructive."""

    risk = "destructive"
    needs_signer = True
