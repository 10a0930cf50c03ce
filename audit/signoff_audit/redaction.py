"""Masking credentials before anything is logged, while keeping what a reviewer needs.

A value is masked when it is a configured secret, has the shape of a well-known token, or stands
under a name that means a credential. Every pattern starts at a literal and never backtracks far,
so the time taken is linear in the text.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import quote, quote_plus

MASK = "[redacted]"

_SHORTEST_SECRET = 6
_DEEPEST = 128
_LONGEST_NAME = 64

_SECRET_NAME = re.compile(
    r"(?:password|passwd|passphrase|passcode|secret|credential|cookie|mnemonic|authori[sz]ation"
    r"|(?:api|access|secret|private|signing|encryption|account|subscription|master|license|auth"
    r"|app|client|ssh|session)key|(?:seed|recovery|secret)phrase|connectionstring"
    r"|(?:access|refresh|auth|api|bearer|session|security|private|bot|^id)token"
    r")s?(?:value|string|header|hash|base64|b64|hex|pem|\d+)?$"
    r"|^(?:x?auth|bearer|jwt|otp|totp|pass|pwd|cvv|cvc|privkey)$|^(?:db|smtp|user)(?:pass|pwd)$"
)
_PAGING_TOKEN = re.compile(r"(?:page|next|continuation|pagination|sync|max|stop|eos)token$")
# Under the name "token" these are assets: an address, a ticker such as USDC or stETH, an amount.
_ASSET = re.compile(
    r"0x[0-9a-fA-F]{40}|[a-z]{0,3}[A-Z]{2,7}\d?(?:\.e)?|[a-z]{3,4}|native|\d{1,9}|[\w.-]+\.eth"
)
_CREDENTIAL_SCOPES = ("shared", "per-principal")

_TOKEN_SHAPES = (
    (r"sk-", r"[\w-]{20,}"),
    (r"[sr]k_(?:live|test)_|whsec_", r"[A-Za-z0-9+/=]{10,}"),
    (r"gh[pousr]_|github_pat_|glpat-|npm_|hf_|gsk_|dop_v1_|shpat_", r"[A-Za-z0-9][\w-]{19,}"),
    (r"pypi-AgE|xox[abeprs]-|xapp-|ya29\.|GOCSPX-|lin_api_", r"[\w.-]{10,}"),
    (r"AKIA|ASIA", r"[A-Z0-9]{16}\b"),
    (r"AIza", r"[\w-]{30,}"),
    (r"SG\.", r"[\w-]{16,64}+\.[\w-]{16,}"),
    (r"eyJ", r"[\w-]{6,}+\.[\w-]{2,}+\.[\w-]*"),
)
_TOKEN = re.compile(
    r"(?<![\w-])(?:"
    + "|".join(f"(?:{start}){rest}" for start, rest in _TOKEN_SHAPES)
    + r")|-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"
    + r"|PRIVATE\+KEY\+\S+",
    re.ASCII,
)
# In each of these, group 1 stays and what follows it is masked.
_AFTER_PREFIX = (
    re.compile(r"(://[^\s/:@\"']{0,256}+:)[^\s/\"]{1,512}(?=@)"),
    re.compile(r"(://)[\w-]{20,256}+(?=@)"),
    re.compile(r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"),
    re.compile(r"(\.infura\.io/v3/|\.alchemy\.com/v2/|api\.telegram\.org/bot)[\w:-]+"),
    re.compile(r"([?&](?:key|sig|signature|X-Amz-Signature)=)[\w%+/=.-]{16,}"),
    re.compile(r"([Bb]earer +|BEARER +)(?![a-z]{1,15}\b(?![\w.~+/=-]{2}))[\w.~+/=-]{6,}"),
    re.compile(r"(Basic +)(?![A-Za-z][a-z]*+\b)[A-Za-z0-9+/]{12,}={0,2}"),
    re.compile(r"(--(?:password|token|api-key|secret|client-secret) +)[^\s-]\S*"),
    re.compile(r"((?:-u|--user) +['\"]?[\w.@-]{1,64}+:)(?!\d+\b)[^\s'\"]+"),
)
_NAME_ENDINGS = "pass|pwd|secret|token|key|auth|cookie|credential|mnemonic|phrase|jwt"
_ASSIGNMENT = re.compile(
    rf"(?<![\w-])(?=[\w-]{{0,48}}?(?i:{_NAME_ENDINGS}))([\w-]{{3,{_LONGEST_NAME}}}+)"
    r"\\{0,8}+[\"']?[ \t]{0,8}+(?:=>|[:=])[ \t]{0,8}+(?:b?(\\{0,8}+[\"']))?",
    re.ASCII,
)
_BARE_VALUE = re.compile(r"(?:(?i:bearer|basic|token|digest|apikey) +)?[^\s&,;\"']*")
_REST_OF_LINE = re.compile(r"[^\r\n\"']*")
_QUOTED_VALUE = {quote: re.compile(rf"(?:[^{quote}\\\n]|\\.)*+") for quote in "\"'"}

# Most text has none of these, and is passed through after one search.
_CLUE = re.compile(
    r"[:=]|earer |EARER |Basic |--|hooks\.|/v[23]/|/bot|KEY\+|"
    + "|".join(start for start, _ in _TOKEN_SHAPES)
)

_Meaning = Literal["secret", "token"] | None


@lru_cache(maxsize=4096)
def _meaning(name: str) -> _Meaning:
    folded = re.sub(r"[\W_]+", "", name.casefold())
    if _SECRET_NAME.search(folded):
        return "secret"
    if folded.endswith("token") and not _PAGING_TOKEN.search(folded):
        return "token"
    return None


def _is_credential(name: str, value: Any) -> bool:
    meaning = _meaning(name[-_LONGEST_NAME:])
    if meaning is None or value is None or value == "" or isinstance(value, bool):
        return False
    if meaning == "token":
        return isinstance(value, str) and not _ASSET.fullmatch(value)
    return not (name == "credential" and value in _CREDENTIAL_SCOPES)


def _spellings(secret: str) -> Iterator[str]:
    """The forms in which an error message or a URL may echo a secret."""
    raw = secret.encode(errors="surrogatepass")
    yield from (secret, quote(raw, safe=""), quote_plus(raw), json.dumps(secret)[1:-1])
    yield b64encode(raw).decode().rstrip("=")
    scheme, _, token = secret.partition(" ")
    if scheme.lower() in ("bearer", "basic", "token") and len(token) >= _SHORTEST_SECRET:
        yield token


def _mask_assignments(text: str) -> str:
    """Mask the value in `password=…`, `"apiKey": "…"` and `Authorization: …`."""
    kept, done = [], 0
    for found in _ASSIGNMENT.finditer(text):
        name, opening = found.groups()
        start = found.end()
        if start <= done or not _meaning(name):
            continue
        value = _value_at(text, start, name, opening)
        if value not in ("true", "false", "null", "None") and _is_credential(name, value):
            kept += [text[done:start], MASK]
            done = start + len(value)
    return "".join([*kept, text[done:]])


def _value_at(text: str, start: int, name: str, opening: str | None) -> str:
    if opening and len(opening) > 1:
        end = text.find(opening, start)
        return text[start:end] if end >= 0 else text[start:]
    if opening:
        pattern = _QUOTED_VALUE[opening]
    elif name.lower().endswith(("authorization", "cookie", "mnemonic", "phrase")):
        pattern = _REST_OF_LINE
    else:
        pattern = _BARE_VALUE
    found = pattern.match(text, start)
    return found[0] if found else ""


class Redactor:
    """Masks credentials. `secrets` are values to mask wherever they appear."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # Masking a value as short as "1" or "true" would shred the log and hide nothing.
        usable = (secret.strip() for secret in secrets if len(secret.strip()) >= _SHORTEST_SECRET)
        forms = {form for secret in usable for form in _spellings(secret)}
        self._secrets = sorted(forms, key=len, reverse=True)

    def text(self, text: str) -> str:
        return self._text(text, 0)

    def value(self, value: Any) -> Any:
        """A copy of a JSON value with its credentials masked."""
        return self._value(value, 0)

    def _text(self, text: str, depth: int) -> str:
        if len(text) < _SHORTEST_SECRET:
            return text
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, MASK)
        if not _CLUE.search(text):
            return text
        if text[0] in "{[" and (masked := self._json_text(text, depth)):
            text = masked
        text = _TOKEN.sub(MASK, text)
        for pattern in _AFTER_PREFIX:
            text = pattern.sub(_keep_prefix, text)
        return _mask_assignments(text)

    def _json_text(self, text: str, depth: int) -> str | None:
        """The masked form of text that is JSON and holds a credential."""
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError):
            return None
        masked = self._value(parsed, depth + 1)
        return None if masked == parsed else json.dumps(masked, ensure_ascii=False)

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
            shown = MASK if _is_credential(name, item) else self._value(item, depth)
            masked[self._text(name, depth)] = shown
        # Headers and variables are often listed as {"name": "Authorization", "value": …}.
        if "value" in members:
            label = members.get("name", members.get("key"))
            if isinstance(label, str) and _is_credential(label, members["value"]):
                masked["value"] = MASK
        return masked

    def _array(self, items: list[Any] | tuple[Any, ...], depth: int) -> list[Any]:
        masked = [self._value(item, depth) for item in items]
        # A header as a pair, or a command line's flag and its value.
        for place, label in enumerate(items[:-1]):
            is_label = isinstance(label, str) and (len(items) == 2 or label.startswith("--"))
            if is_label and _is_credential(label, items[place + 1]):
                masked[place + 1] = MASK
        return masked


def _keep_prefix(found: re.Match[str]) -> str:
    return found[1] + MASK
