"""Lengths of time as people write them: `90s`, `15m`, `8h`, `7d`, `2w`, `1h30m`."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from signoff_connectors.outputs import as_text

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31557600}
_PART = r"(\d{1,9}(?:\.\d+)?) ?([smhdwy]) ?"
_LONGEST = 100 * _SECONDS["y"]


def parse_duration(value: object) -> timedelta:
    """Read a duration. A bare number counts seconds."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif re.fullmatch(r"\d{1,12}(\.\d+)?", text := str(value).strip()):
        seconds = float(text)
    elif re.fullmatch(f"(?:{_PART})+", text):
        seconds = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, text))
    else:
        shown = as_text(text)
        raise ValueError(f'"{shown}" is not a duration. Write it like 90s, 15m, 8h, 7d, 2w or 1y')
    if not 0 < seconds <= _LONGEST:
        raise ValueError(f'the duration "{value}" must be above zero and at most 100y')
    return timedelta(seconds=seconds)


def format_duration(length: timedelta) -> str:
    """The shortest exact spelling with one unit."""
    seconds = length.total_seconds()
    unit = next((unit for unit in "dhm" if seconds % _SECONDS[unit] == 0), "s")
    return f"{seconds / _SECONDS[unit]:.12g}{unit}"


Duration = Annotated[
    timedelta,
    PlainValidator(parse_duration, json_schema_input_type=str | float),
    PlainSerializer(format_duration, return_type=str),
]
