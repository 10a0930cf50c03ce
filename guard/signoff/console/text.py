"""Text that a model, a user or a tool's publisher wrote, made safe and plain to read."""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from markupsafe import Markup, escape

from signoff.base.differences import by_line, has_lines, leaves
from signoff.base.lookalikes import lookalikes
from signoff.base.text import hidden_in, visible
from signoff.model.approvals import Approval
from signoff.model.reading import Part
from signoff_connectors.contract import Json
from signoff_connectors.defaults import by_path
from signoff_connectors.languages import is_program

LAYOUT = "\n\t"

# Past these sizes, an element for each mark or argument, or indentation, would stall a browser.
_LONGEST_MARKED = 50_000
_LONGEST_INDENTED = 50_000
_MOST_ARGUMENTS = 200
_MOST_NUMBERED = 500

_OPENING = 600
_FEW_LINES = 10
_ROOM_OF_A_LINE = 60
_PIECE = _LONGEST_MARKED + 1
_KINDS = {str: "text", bool: "boolean", int: "number", float: "number", list: "list"}
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def marked(text: str, keep: str = "") -> Markup:
    """Escaped, with hidden characters spelt out, and those and look-alike letters highlighted."""
    mark, pieces, done = Markup('<mark class="lookalike" title="{}">{}</mark>'), [], 0
    for start, end in lookalikes(text) if len(text) <= _LONGEST_MARKED else ():
        name = unicodedata.name(text[start], "").capitalize()
        pieces += [_spelt_out(text[done:start], keep), mark.format(name, text[start:end])]
        done = end
    return Markup().join([*pieces, _spelt_out(text[done:], keep)])


def _spelt_out(text: str, keep: str) -> Markup:
    hidden = hidden_in(text, keep)
    if not hidden or len(text) > _LONGEST_MARKED:
        return escape(visible(text, keep))
    parts = re.split(f"([{re.escape(''.join(hidden))}]+)", text)
    mark = Markup('<mark class="unseen">{}</mark>')
    return Markup().join(mark.format(visible(p)) if n % 2 else p for n, p in enumerate(parts))


def inline(value: object) -> Markup:
    """Isolated, so that right-to-left letters cannot reorder the words around it."""
    return Markup("<bdi>{}</bdi>").format(marked(str(value)))


def block(text: str) -> Markup:
    """Escape text of several lines, marking its hidden characters."""
    return marked(text, LAYOUT)


def with_part(text: str, name: str, part: Part | None) -> Markup:
    """An argument's text, with the part that weighs most highlighted if it is in this one."""
    if not (part and (pieces := part.split({name: text}))):
        return block(text)
    return Markup('{}<mark class="part">{}</mark>{}').format(*map(block, pieces))


def numbered(text: str, name: str, part: Part | None) -> Markup:
    """A command or a statement as the items of a list, marked as by `with_part`."""
    mark, pieces = Markup('<mark class="part">{}</mark>'), part and part.split({name: text})
    lines = (
        Markup().join(
            mark.format(block(p)) if n % 2 and p else block(p) for n, p in enumerate(line)
        )
        for line in by_line(list(pieces or [text]))
    )
    return Markup().join(map(Markup("<li>{}</li>").format, lines))


def naming(sentence: str, tool: str) -> Markup:
    """The guard's sentence with the tool's name set apart, since a caller may have chosen it."""
    name = Markup('<code class="theirs">{}</code>').format(inline(tool))
    return name.join(map(marked, re.split(rf"(?<!\S){re.escape(tool)}(?!\w)", sentence)))


def shorten(text: str, length: int) -> str:
    """Cut text to `length` characters and an ellipsis."""
    return text if len(text) <= length else f"{text[:length]}…"


def opening(text: str) -> str:
    """As much of a text as takes a few lines once its hidden characters are spelt out."""
    start = "\n".join(text[:_OPENING].split("\n")[:_FEW_LINES])
    while len(visible(start, LAYOUT)) > _OPENING:
        start = start[: len(start) // 2]
    return text if start == text else f"{start}…"


def value_text(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    compact = _ENCODER.encode(value)
    if len(compact) > _LONGEST_INDENTED:
        return compact
    return json.dumps(value, ensure_ascii=False, indent=2)


@dataclass(frozen=True)
class Argument:
    """One of a call's arguments, as it is shown."""

    name: str
    kind: str
    text: str
    is_default: bool = False
    is_program: bool = False

    @property
    def is_long(self) -> bool:
        """Whether the value takes more than a few lines."""
        return opening(self.text) != self.text

    @property
    def has_lines(self) -> bool:
        """Whether the value takes more than one line."""
        return "\n" in self.text

    @property
    def pieces(self) -> list[str]:
        """A browser lays out only the pieces in view, so megabytes do not stall it."""
        return [self.text[at : at + _PIECE] for at in range(0, len(self.text), _PIECE)]

    @property
    def hides_characters(self) -> bool:
        """Whether the name or the value holds hidden characters."""
        return bool(hidden_in(self.name) or hidden_in(self.text, LAYOUT))


def in_full(args: Json, languages: Mapping[str, str] | None = None) -> list[Argument]:
    """Return every argument as it is shown on a call's own page.

    Long values come last, so that none of them can bury a short one.

    A list or an object that holds a text of several lines is shown value by value.
    """
    values = list(islice(leaves(args, has_lines), _MOST_ARGUMENTS + 1))
    if len(args) > _MOST_ARGUMENTS:
        return [Argument(f"All {len(args):,} arguments", "object", value_text(args))]
    shown = values if len(values) <= _MOST_ARGUMENTS else args.items()
    found = [_argument(name, value, (languages or {}).get(name, "")) for name, value in shown]
    return sorted(found, key=lambda argument: argument.is_long)


def _argument(name: str, value: Any, language: str) -> Argument:
    if not (isinstance(value, str) and is_program(language)):
        return Argument(name, _kind(value), value_text(value))
    fits = len(value) <= _LONGEST_MARKED and value.count("\n") < _MOST_NUMBERED
    return Argument(name, "shell command" if language == "shell" else "SQL", value, is_program=fits)


def _kind(value: Any) -> str:
    return "null" if value is None else _KINDS.get(type(value), "object")


@dataclass(frozen=True)
class Glance:
    """As much of a call as a list has room for. Values but code and lines are spelt as JSON."""

    arguments: list[Argument]
    preview: str | None
    is_whole: bool
    """Nothing was cut. Only then may a list offer to approve the call."""


def glance(approval: Approval, room: int) -> Glance:
    """Shows about `room` characters of the arguments, and as many of the preview."""
    args, preview = approval.args or {}, approval.preview or ""
    shown: list[Argument] = []
    is_whole, left = len(preview) <= room, room
    sent = ((name, value, False) for name, value in leaves(args, has_lines))
    defaults = [(name, value, True) for name, value in by_path(args, approval.defaults).items()]
    for name, value, is_default in chain(sent, defaults):
        if left <= 0:
            is_whole = False
            break
        is_code = is_program(approval.languages.get(name, ""))
        is_plain = isinstance(value, str) and (is_code or "\n" in value)
        text = value[: room + 1] if is_plain else _start_of(value, room)
        lines, most = text.split("\n"), 1 + room // _ROOM_OF_A_LINE
        if len(lines) > most:
            text, is_whole = "\n".join(lines[:most]) + "…", False
        fits = len(name) + len(text) <= left
        length = left if fits else room // 4
        cut = shorten(name, length), _kind(value), shorten(text, length)
        shown.append(Argument(*cut, is_default))
        is_whole &= fits or (len(name) <= length and len(text) <= length)
        left -= len(shown[-1].name) + len(shown[-1].text)
    return Glance(shown, shorten(preview, room) or None, is_whole)


def _start_of(value: Any, length: int) -> str:
    """Its JSON, given up soon after `length` characters."""
    text = ""
    for piece in _ENCODER.iterencode(value[:length] if isinstance(value, str) else value):
        text += piece[: length + 1]
        if len(text) > length:
            break
    return text
