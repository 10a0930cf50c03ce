"""Finding the credentials in a server's settings: in its environment, headers, arguments and URL.

The import of a client's file moves them out, the log masks them, and approvals ignore them.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from signoff_connectors.mcp.settings import McpServer

REDACTED = "[redacted]"

_SECRET_ENDING = re.compile(
    r"(token|secret|passw(or)?d|passphrase|credentials?|cookie|authorization|signature"
    r"|(api|access|secret|private|license)key)s?$"
)
_SECRET_WORDS = {"key", "pat", "pass", "pwd", "auth", "bearer", "jwt", "sig", "mnemonic"}
# `TOKEN_URL`, `KEY_FILE` and `AUTH_MODE` say where or how, and `PROJECT_KEY` says which.
_PLAIN_ENDINGS = {
    *("url", "uri", "endpoint", "host", "domain", "port", "file", "path", "dir", "id", "ref"),
    *("name", "user", "username", "email", "type", "mode", "method", "scope", "scopes", "limit"),
}
_PLAIN_PAIRS = [["max", "tokens"], ["project", "key"], ["space", "key"], ["public", "key"]]
_KNOWN_TOKEN = re.compile(
    r"(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|[sr]k[-_]|ntn_|secret_|sbp_|lin_api_|hf_"
    r"|npm_|figd_|tvly-|AKIA|AIza|eyJ)[\w.-]{16,}|-----BEGIN [A-Z ]*PRIVATE KEY-----.*",
    re.DOTALL,
)
_RANDOM_RUN = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16,}|[\da-f]{8}(-[\da-f]{4}){3}", re.I)
_OPAQUE = re.compile(r"\w[\w+/=.~-]{19,}", re.ASCII)
_AUTH_SCHEME = re.compile(r"(bearer|basic|token|apikey|api-key) +", re.I)
_URL = re.compile(r"([a-z][a-z\d+.:-]*://)(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(.*)", re.I | re.DOTALL)
_PARAMETER = re.compile(r"([A-Za-z][\w.-]*)=([^&;#\s]+)")
_ASSIGNMENT = re.compile(r"(-{0,2}[A-Za-z][\w.-]*)(=|: *)(?!//)(.+)", re.DOTALL)
_JSON_MEMBER = re.compile(r'("([\w.-]+)"\s*:\s*")((?:[^"\\]|\\.)+)')


@dataclass(frozen=True)
class Credential:
    label: str
    """The variable, header, option or parameter that holds it. May be empty."""
    value: str
    certain: bool
    """False for text that only looks random: it could as well be the id of a project."""


Replace = Callable[[Credential], str]


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _is_plain_name(name: str) -> bool:
    words = _words(name)
    return bool(words) and (words[-1] in _PLAIN_ENDINGS or words[-2:] in _PLAIN_PAIRS)


def is_secret_name(name: str) -> bool:
    secret = any(word in _SECRET_WORDS or _SECRET_ENDING.search(word) for word in _words(name))
    return secret and not _is_plain_name(name)


def is_location(text: str) -> bool:
    return bool(_URL.fullmatch(text)) or (text.startswith(("/", "./", "~/")) and "." in text)


def replace_credentials(server: McpServer, replace: Replace) -> McpServer:
    """A copy of `server` in which each credential has given way to what `replace` returns."""
    return server.model_copy(
        update={
            "command": server.command and _in_words(server.command, replace),
            "url": server.url and _in_value("", server.url, replace),
            "package": server.package and _in_url(server.package, replace),
            "env": {key: _in_value(key, value, replace) for key, value in server.env.items()},
            "headers": {key: _in_value(key, text, replace) for key, text in server.headers.items()},
            "runtime_args": _in_arguments(server.runtime_args, replace),
            "args": _in_arguments(server.args, replace),
        }
    )


def _in_arguments(arguments: Sequence[str], replace: Replace) -> list[str]:
    replaced = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_option_value = re.fullmatch(r"--?[\w-]+", before) and not argument.startswith("-")
        replaced.append(_in_value(before if is_option_value else "", argument, replace))
    return replaced


def _in_words(text: str, replace: Replace) -> str:
    """For a shell's command line, or a connection string of the form `host=a password=b`."""
    return " ".join(_in_arguments(text.split(" "), replace)) if " " in text else text


def _in_value(label: str, text: str, replace: Replace) -> str:
    if _URL.fullmatch(text):
        return _in_url(text, replace)
    if scheme := _AUTH_SCHEME.match(text):
        token = text[scheme.end() :]
        if " " not in token:
            return scheme[0] + _whole(label, token, replace, certain=True)
    if text.lstrip().startswith(("{", "[")) and not is_secret_name(label):
        return _JSON_MEMBER.sub(
            lambda found: found[1] + _in_value(*found.group(2, 3), replace), text
        )
    if (is_secret_name(label) and not is_location(text)) or _KNOWN_TOKEN.fullmatch(text):
        return _whole(label, text, replace, certain=True)
    if _OPAQUE.fullmatch(text) and "=" not in text.rstrip("="):
        looks_random = _RANDOM_RUN.search(text) and not _is_plain_name(label)
        return _whole(label, text, replace, certain=False) if looks_random else text
    if ";" in text:
        return ";".join(_in_value("", part, replace) for part in text.split(";"))
    assignment = _ASSIGNMENT.fullmatch(text)
    if assignment and not (assignment[2] == "=" and re.search(r" \S", text)):
        return assignment[1] + assignment[2] + _in_value(assignment[1], assignment[3], replace)
    return _in_words(text, replace)


def _in_url(text: str, replace: Replace) -> str:
    url = _URL.fullmatch(text)
    if not url:
        return text
    scheme, account, host, path, query = url.groups()
    if account is None:
        account = ""
    elif ":" in re.sub(r"\$\{.*?\}", "", account):
        user, _, password = account.partition(":")
        account = f"{user}:{_whole('password', password, replace, certain=True)}@"
    else:
        account = f"{_in_value('', account, replace)}@"
    host, semicolon, options = host.partition(";")
    path = "/".join(_in_value("", segment, replace) for segment in path.split("/"))
    rest = _PARAMETER.sub(
        lambda found: f"{found[1]}={_in_value(*found.groups(), replace)}",
        semicolon + options + path + query,
    )
    return scheme + account + host + rest


def _whole(label: str, text: str, replace: Replace, *, certain: bool) -> str:
    if text.lower() in ("", "true", "false", "none", "0", "1"):
        return text
    return replace(Credential(label, text, certain))


def header_credentials(headers: Iterable[tuple[str, str]]) -> set[str]:
    """What to hide of the headers that a resolver gave, any of which may be a credential."""
    values = (
        _AUTH_SCHEME.sub("", value, count=1)
        for name, value in headers
        if is_secret_name(name) or len(value) >= 8
    )
    return {value for value in values if value}


def scrub(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text
