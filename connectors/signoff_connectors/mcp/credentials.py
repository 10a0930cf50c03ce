"""Finding the credentials in a server's settings: in its environment, headers, arguments and URL.

The import of a client's file moves them out, the log masks them, and approvals ignore them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from signoff_connectors.mcp.settings import McpServer

_SECRET_ENDING = re.compile(
    r"(token|secret|passw(or)?d|passphrase|credentials?|cookie|authorization|signature"
    r"|(api|access|secret|private|license)key)s?$"
)
_SECRET_WORDS = {"key", "pat", "pass", "pwd", "auth", "bearer", "jwt", "sig", "mnemonic"}
# `TOKEN_URL`, `KEY_FILE` and `AUTH_MODE` say where or how, and `PROJECT_KEY` says which.
_PLAIN_ENDINGS = {
    *("url", "uri", "endpoint", "host", "domain", "port", "file", "path", "dir", "id", "ref"),
    *("name", "user", "username", "email", "type", "mode", "method", "scope", "scopes", "limit"),
    "sha",
}
_PLAIN_PAIRS = [["max", "tokens"], ["project", "key"], ["space", "key"], ["public", "key"]]
_PLAIN_VALUES = {"", "true", "false", "none", "0", "1", "oauth", "oauth2", "basic", "bearer"}

_SCHEME = r"(?i:bearer|basic|token|api-?key) +"
_LOCATION = re.compile(r"[a-z][\w+.:-]*://|[A-Za-z]:[\\/]|[.~]{1,2}/|/(?![\w+/=]{19,}$)")
_RANDOM_RUN = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16,}|[\da-f]{8}(-[\da-f]{4}){3}", re.I)
# `name=value`, `Name: value`, `--name value` and `"name": "value"`, also with escaped quotes.
# A bare value ends at a space or at the next pair. As a lookahead it finds nested pairs too.
_PAIR = re.compile(
    r"""(?<![\w{-])(?=(?P<name>(?P<option>--?)?[A-Za-z][\w-]*)"""
    r"""\\?["']?(?:=|: *|(?(option) +(?!-)|$))"""
    rf"""(?P<quote>\\?["'])?(?:{_SCHEME})?"""
    r"""(?P<value>(?(quote).*?(?=(?P=quote))|(?:(?![;&,](?:[\w -]+=|\s|$))[^\s"'])+)))"""
)
_UNNAMED = {
    # In a URL, where a port is no password, and in Go's `user:password@tcp(host)`.
    "password": re.compile(
        r"(?:://(?:\$\{[^}]*\}|[^\s:/@{])*|^\w+(?=:\S+@(?:tcp|unix)\()):(?!\d+[/?])(?P<value>[^\s\"']+)@"
    ),
    "authorization": re.compile(r"\bBearer +(?P<value>[^\s\"'\\]+)"),
    "": re.compile(
        r"(?<![\w{-])(?P<value>(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|[sr]k[-_]|ntn_|sbp_"
        r"|lin_api_|hf_|figd_|tvly-|AKIA|AIza|eyJ)[\w.-]{16,}|-----BEGIN [A-Z ]*PRIVATE KEY(?s:.*))"
    ),
}
_OPAQUE = re.compile(r"\w[\w+/.~-]{19,}=*", re.ASCII)
_URL_PART = re.compile(r"(?<=://)[\w-]{20,}(?=@)|(?<=[^/]/)[\w.~+-]{20,}=*(?=[/?#]|$)")


@dataclass(frozen=True)
class Credential:
    """A credential found in a server's settings."""

    label: str
    """The variable, header, option or parameter that holds it. May be empty."""
    value: str
    certain: bool
    """False for text that only looks random: it could as well be the id of a project."""


Replace = Callable[[Credential], str]
_Found = tuple[int, Credential]


def _words(name: str) -> list[str]:
    # Capitals take no plural here, as they do in a tool's name: that would lose `JWT` in `JWTAs`.
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _is_plain_name(name: str) -> bool:
    words = _words(name)
    if not words:
        return False
    return words[0] == "no" or words[-1] in _PLAIN_ENDINGS or words[-2:] in _PLAIN_PAIRS


def is_secret_name(name: str) -> bool:
    """Whether a variable, header or option of this name usually holds a secret."""
    secret = any(word in _SECRET_WORDS or _SECRET_ENDING.search(word) for word in _words(name))
    return secret and not _is_plain_name(name)


def is_named_secret(name: str, value: str) -> bool:
    """Whether the name makes all of the value secret. A URL or path says where calls land."""
    return (
        is_secret_name(name) and value.lower() not in _PLAIN_VALUES and not _LOCATION.match(value)
    )


def holds_credential(label: str, text: str) -> bool:
    """Whether `text`, given under the name `label`, seems to contain a credential."""
    return any(_candidates(label, text))


def replace_credentials(server: McpServer, replace: Replace) -> McpServer:
    """A copy of `server` in which each credential has given way to what `replace` returns."""
    return server.model_copy(
        update={
            "command": server.command and _replace("path", server.command, replace),
            "url": server.url and _replace("", server.url, replace),
            "package": server.package and _replace("name", server.package, replace),
            "env": {key: _replace(key, value, replace) for key, value in server.env.items()},
            "headers": {key: _replace(key, text, replace) for key, text in server.headers.items()},
            "runtime_args": _replace_in_arguments(server.runtime_args, replace),
            "args": _replace_in_arguments(server.args, replace),
        }
    )


def _replace_in_arguments(arguments: Sequence[str], replace: Replace) -> list[str]:
    replaced = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if option := re.match(r"(--?[\w-]+)=", argument):
            replaced.append(option[0] + _replace(option[1], argument[option.end() :], replace))
        else:
            follows_option = re.fullmatch(r"--?[\w-]+", before) and not argument.startswith("-")
            replaced.append(_replace(before if follows_option else "", argument, replace))
    return replaced


def _replace(label: str, text: str, replace: Replace) -> str:
    parts, position = [], 0
    found = sorted(_candidates(label, text), key=lambda each: (each[0], -len(each[1].value)))
    for start, credential in found:
        if start >= position:
            parts += [text[position:start], replace(credential)]
            position = start + len(credential.value)
    return "".join([*parts, text[position:]])


def _candidates(label: str, text: str) -> Iterator[_Found]:
    """Credentials with their positions. They may overlap, and the best account comes first."""
    scheme = re.match(_SCHEME, text)
    named = [(label, scheme.end() if scheme else 0, len(text))]
    named += [(pair["name"], *pair.span("value")) for pair in _PAIR.finditer(text)]
    values = [(name, start, text[start:end]) for name, start, end in named]
    for name, start, value in values:
        if is_named_secret(name, value):
            yield start, Credential(name, value, certain=True)
    for name, pattern in _UNNAMED.items():
        for found in pattern.finditer(text):
            own = label if found["value"] == text else name
            yield found.start("value"), Credential(own, found["value"], certain=True)
    if "://" in text:
        values += [("", part.start(), part[0]) for part in _URL_PART.finditer(text)]
    for name, start, value in values:
        if _OPAQUE.fullmatch(value) and _RANDOM_RUN.search(value) and not _is_plain_name(name):
            yield start, Credential(name, value, certain=False)


def header_credentials(headers: Iterable[tuple[str, str]]) -> set[str]:
    """What to hide of the headers that a resolver gave, any of which may be a credential."""
    values = (
        re.sub(f"^{_SCHEME}", "", value)
        for name, value in headers
        if is_secret_name(name) or len(value) >= 8
    )
    return {value for value in values if value}
