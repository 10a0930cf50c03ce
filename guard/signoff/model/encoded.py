"""The JSON in which the queue keeps the parts of a call."""

from functools import cache
from typing import Any, Generic, TypeVar, cast

from pydantic import TypeAdapter

from signoff_connectors.contract import Model

T = TypeVar("T")


class Storable:
    """A dataclass that is stored as a `Model` is.

    Every call makes and reads these, which takes a fraction of a model's time. They are validated
    only when they are loaded.
    """

    __slots__ = ()
    __pydantic_config__ = Model.model_config | {"frozen": False, "defer_build": False}


def dump(value: Any, **options: Any) -> str:
    """The JSON of a `Model` or a `Storable`. `options` are those of `model_dump_json`."""
    return _adapter(value.__class__).serializer.to_json(value, **options).decode()


def load(kind: type[T], text: str) -> T:
    """The value that `dump` wrote."""
    value: T = _adapter(cast(type, kind)).validate_json(text)
    return value


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    adapter = TypeAdapter[Any](kind)
    adapter.rebuild()
    return adapter


class Encoded(Generic[T]):
    """A value and its JSON, each made from the other on first use. Either can be megabytes."""

    __slots__ = ("_kind", "_text", "_value")

    def __init__(self, kind: type[T], value: T | None = None, text: str = "") -> None:
        self._kind, self._value, self._text = kind, value, text

    def value(self) -> T:
        """The value, parsed if need be."""
        if self._value is None:
            self._value = load(self._kind, self._text)
        return self._value

    def text(self) -> str:
        """The JSON, encoded if need be."""
        self._text = self._text or dump(self._value, exclude_none=True)
        return self._text
