"""Text from outside: showing its hidden characters, checking a name, and comparing keys."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

MAX_NAME = 256

# Printable by Unicode's account, yet drawn as nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
# In order: "URLs", "Word" or "word", "WORD".
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))
_JOINER = re.compile("[\u200c\u200d\ufe0e\ufe0f]")
# Where such a character is plain spelling: in an emoji, in Persian, and in the scripts of India.
_SPELLING = (
    r"((?<=\p{Extended_Pictographic})[\ufe0e\ufe0f]|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    r"|(?<=\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?)\u200d(?=\p{Extended_Pictographic})"
    r"|(?<=\p{Arabic})\u200c(?=\p{Arabic})|(?<=\p{ccc=Virama})[\u200c\u200d])"
)


def is_hidden(character: str) -> bool:
    """Whether a character would hide or rearrange text in front of a person."""
    return not character.isprintable() or _BLANK.match(character) is not None


def hidden_in(text: str, keep: str = "") -> set[str]:
    """The hidden characters of a text that are not in `keep`."""
    if text.isascii():  # This is many times quicker, and a list checks megabytes for each row.
        return set(text.encode().translate(None, _PRINTABLE_ASCII).decode()).difference(keep)
    return set(filter(is_hidden, set("".join(_around_spelling(text)[::2])).difference(keep)))


def visible(text: str, keep: str = "") -> str:
    """Spell out each hidden character that is not in `keep`, as `<U+202E>`."""
    if text.isprintable() and not _BLANK.search(text):
        return text
    spelt = {ord(each): f"<U+{ord(each):04X}>" for each in hidden_in(text, keep)}
    pieces = enumerate(_around_spelling(text))
    return "".join(piece if n % 2 else piece.translate(spelt) for n, piece in pieces)


def _around_spelling(text: str) -> list[str]:
    """The text in pieces, of which every second is an unseen character that belongs there."""
    if not _JOINER.search(text):
        return [text]
    import regex

    pieces: list[str] = regex.split(_SPELLING, text)
    return pieces


def texts_in(value: object) -> Iterator[str]:
    """Each key, string and number in a JSON value, as text."""
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None:
        yield str(value)


def words_in(name: str) -> list[str]:
    """The words of a name in any case style, as written: `fileURLs` has `file` and `URLs`."""
    return _WORD.findall(name)


def name_fault(name: str) -> str | None:
    """Why `name` cannot be stored as an id, if it cannot."""
    if len(name) > MAX_NAME:
        return f"is longer than the limit of {MAX_NAME} characters"
    if not name.isprintable() and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in name):
        return "holds a NUL or a lone surrogate, which is not text"
    return None


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in `1 call` or `1,200 calls`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def matches(name: str, pattern: str) -> bool:
    """Whether a name is the pattern itself, or fits it with `*` for any text."""
    return name == pattern or fnmatchcase(name, pattern)


def fold_key(key: str) -> str:
    """The form in which two keys are equal if any server would take them for the same."""
    # Upper case first, as Java and .NET compare: it makes a dotless i an i.
    return key.replace("\u0130", "i").upper().casefold()
