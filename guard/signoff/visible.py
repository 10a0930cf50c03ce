"""Showing the characters that would otherwise hide or rearrange text in front of a person."""

import re

# Printable by Unicode's account, yet drawn as nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def is_hidden(character: str) -> bool:
    return not character.isprintable() or _BLANK.match(character) is not None


def visible(text: str, keep: str = "") -> str:
    """Spell out each hidden character that is not in `keep`, as `<U+202E>`."""
    if text.isprintable() and not _BLANK.search(text):
        return text
    return "".join(
        f"<U+{ord(character):04X}>" if character not in keep and is_hidden(character) else character
        for character in text
    )
