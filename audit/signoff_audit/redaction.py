"""Masking credentials before anything is logged, while keeping what a reviewer needs.

A value is masked when it is a configured secret, has the shape of a well-known token, or stands
under a name that means a credential.
"""

import json
import threading
from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any
from urllib.parse import quote, quote_plus

from signoff_audit.credentials import MASK as MASK
from signoff_audit.credentials import is_credential, mask_assignments, mask_shapes
from signoff_audit.encoding import encode
from signoff_connectors import pieces

_SHORTEST_SECRET = 6
_DEEPEST = 128
_LABELS = ("name", "key")


def _spellings(secret: str) -> Iterator[str]:
    """The forms in which an error message or a URL may echo a secret."""
    raw = secret.encode(errors="surrogatepass")
    yield from (secret, quote(raw, safe=""), quote_plus(raw), json.dumps(secret)[1:-1])
    yield b64encode(raw).decode().rstrip("=")
    scheme, _, token = secret.partition(" ")
    if scheme.lower() in ("bearer", "basic", "token") and len(token) >= _SHORTEST_SECRET:
        yield token


class Redactor:
    """Masks credentials. `secrets` are values to mask wherever they appear."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self._learning = threading.Lock()
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        """Mask these too, from now on."""
        # Masking a value as short as "1" or "true" would shred the log and hide nothing.
        usable = (secret.strip() for secret in secrets if len(secret.strip()) >= _SHORTEST_SECRET)
        forms = {form for secret in usable for form in _spellings(secret)}
        with self._learning:
            self._secrets = sorted(forms.union(self._secrets), key=len, reverse=True)

    def text(self, text: str) -> str:
        """Return `text` with its credentials masked."""
        return self._text(text, 0)

    def value(self, value: Any) -> Any:
        """A copy of a JSON value with its credentials masked."""
        return self._value(value, 0)

    def start(self, value: Any, size: int) -> Any:
        """`value`, for a caller that keeps at most the first `size` bytes of the result's JSON.

        Half a secret is not recognised, so at least as much again is masked past the cut.
        """
        room = 3 * size
        while True:
            part, left = self._leading(value, room, 0)
            masked = self.value(part)
            if left >= 0 or len(encode(masked)) > 2 * size:
                return masked
            room *= 4

    def known(self, text: str) -> str:
        """Mask only the given secrets. For identifiers, which a guess could make look alike."""
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, MASK)
        return text

    def knowing(self, secrets: Iterable[str]) -> "Redactor":
        """A redactor that also masks these, for the length of one call."""
        if not (more := list(secrets)):
            return self
        wider = Redactor()
        wider._secrets = self._secrets
        wider.learn(more)
        return wider

    def _text(self, text: str, depth: int) -> str:
        if len(text) < _SHORTEST_SECRET:
            return text
        text = self.known(text)
        has_signs = ":" in text or "=" in text
        if text[0] in "{[":
            text = self._json_text(text, depth) or text
        text = mask_shapes(text)
        return mask_assignments(text) if has_signs else text

    def _json_text(self, text: str, depth: int) -> str | None:
        """The masked form of text that is JSON and holds a credential."""
        parsed = _parsed(text)
        masked = self._value(parsed, depth + 1)
        return None if masked == parsed else json.dumps(masked, ensure_ascii=False)

    def _leading(self, value: Any, room: int, depth: int) -> tuple[Any, int]:
        """About the first `room` characters of a value, and the room left: under 0 if it is cut."""
        if isinstance(value, str):
            left = room - len(value)
            return value if left >= 0 else self._leading_text(value, max(room, 0), depth), left
        if depth > _DEEPEST:
            return value, room
        if isinstance(value, list | tuple):
            for place, item in enumerate(value):
                part, room = self._leading(item, room - 1, depth + 1)
                if room < 0:
                    return [*value[:place], part], room
        elif isinstance(value, dict):
            for place, (key, item) in enumerate(value.items()):
                part, room = self._leading(item, room - 1 - len(str(key)), depth + 1)
                if room < 0:
                    kept = dict(islice(value.items(), place)) | {key: part}
                    return kept | _labels(value, kept), room
        return value, room

    def _leading_text(self, text: str, room: int, depth: int) -> str:
        text = self.known(text)
        # JSON that is cut short no longer parses, and then only its plainer secrets would be found.
        parsed = _parsed(text) if text.startswith(("{", "[")) else None
        part, _ = self._leading(parsed, room, depth + 1)
        return text[:room] if self.value(part) == part else json.dumps(part, ensure_ascii=False)

    def _value(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            return self._text(value, depth)
        if not isinstance(value, (dict, list, tuple)):
            return value
        if depth > _DEEPEST:
            return MASK
        if isinstance(value, dict):
            return self._object(value, depth + 1)
        return self._array(value, depth + 1)

    def _object(self, members: dict[Any, Any], depth: int) -> dict[str, Any]:
        masked = {}
        for key, item in members.items():
            name = str(key)
            shown = MASK if is_credential(name, item) else self._value(item, depth)
            masked[self._text(name, depth)] = shown
        # Headers and variables are often listed as {"name": "Authorization", "value": …}.
        if "value" in members:
            label = members.get("name", members.get("key"))
            if isinstance(label, str) and is_credential(label, members["value"]):
                masked["value"] = MASK
        return masked

    def _array(self, items: list[Any] | tuple[Any, ...], depth: int) -> list[Any]:
        masked = [self._value(item, depth) for item in items]
        for place, item in enumerate(items):
            flag = items[place - 1] if place else None
            if isinstance(flag, str) and flag.startswith("--") and is_credential(flag, item):
                masked[place] = MASK
            elif _is_secret_pair(item):
                masked[place] = [self._text(item[0], depth), MASK]
        return masked


def _parsed(text: str) -> Any:
    """The value of JSON text, or None."""
    try:
        return pieces.parsed(text)
    except (ValueError, RecursionError):
        return None


def _labels(members: dict[Any, Any], kept: dict[Any, Any]) -> dict[str, Any]:
    """The members past a cut that can say what the `value` before it is. Only their ends count."""
    later = {name: members[name] for name in _LABELS if name in members and name not in kept}
    return {name: text[-256:] if isinstance(text, str) else None for name, text in later.items()}


def _is_secret_pair(item: Any) -> bool:
    """Headers are also listed as pairs of a name and a value."""
    is_pair = isinstance(item, (list, tuple)) and len(item) == 2 and isinstance(item[0], str)
    return is_pair and is_credential(*item)


def credentials_in(value: Any, is_secret: bool = False) -> Iterator[str]:
    """The texts that stand under a credential's name in a JSON value."""
    if isinstance(value, dict):
        for key, item in value.items():
            name = value.get("name", value.get("key", key)) if key == "value" else key
            yield from credentials_in(item, is_secret or is_credential(str(name), item))
    elif _is_secret_pair(value):
        yield from credentials_in(value[1], True)
    elif isinstance(value, list):
        for item in value:
            yield from credentials_in(item, is_secret)
    elif is_secret and isinstance(value, str):
        yield value
