"""The roles of operands that name hosts, or say what is sent to them."""

import re

from signoff.effects import addresses, paths
from signoff.effects.findings import (
    DESTRUCTIVE,
    MACHINE,
    REMOTE,
    UNKNOWN,
    WRITE,
    NotUnderstood,
    shown,
)
from signoff.effects.names import is_listed
from signoff.effects.shell import files, servers
from signoff.effects.shell.command import Command
from signoff.effects.shell.state import Word

_ON_A_HOST = re.compile(r"(?:[\w.-]+@)?([^/:@]+):(?!//)(.*)", re.DOTALL)
_SCHEMES = ("http", "https", "ssh", "git", "git+https", "git+ssh", "rsync", "scp", "sftp", "oci")
_DATABASES = ("postgres", "postgresql", "mysql", "redis", "rediss")
_SSH_SETTING = re.compile(
    r"(?:BatchMode|ConnectTimeout|StrictHostKeyChecking|ServerAlive\w+|IdentitiesOnly|LogLevel"
    r"|Port|User|PasswordAuthentication)[= ][\w-]+",
    re.IGNORECASE,
)
_QUIET = {"-s", "-L", "-I", "-o", "--output", "-w", "--write-out", "-m", "--max-time"}
_NUMERIC_FIELD = re.compile(r"%\{(?:http_code|response_code|time_\w+|size_\w+)\}")
_SECRET_ENDPOINT = re.compile(r"secret|token|credential|password|meta-?data", re.IGNORECASE)


def _contact(command: Command, host: str) -> None:
    addresses.contact(command.shell.findings, command.action, host)


def _url(command: Command, word: Word) -> None:
    # curl takes the scheme from a host's first label, and most of its schemes can write.
    guessed = "://" not in word.text
    if guessed and re.match(r"(dict|ldap|imap|smtp|pop3)\.|\w+:/", word.text, re.IGNORECASE):
        raise NotUnderstood("a URL cannot be read", word.text)
    _contact(command, addresses.host_of_url(f"http://{word.text}" if guessed else word.text))
    given = command.arguments.given
    if _prints_only_a_status(command):
        command.action.online = False
    saves = {"-O", "--remote-name", "--remote-name-all"} & given
    if command.arguments.name == "wget":
        saves = set() if {"-O", "--output-document", "--spider"} & given else {"-O"}
    if saves:
        name = word.text.partition("?")[0].rpartition("/")[2] or "index.html"
        folders = [each.text for each in command.words("folder")] or ["."]
        command.touch("write", Word(f"{folders[-1]}/{name}"))


def _prints_only_a_status(command: Command) -> bool:
    """Whether curl discards the answer, and so shows nothing that a stranger wrote."""
    formats = [word.text for word in command.words("template")]
    return (
        {"-s"} <= command.arguments.given <= _QUIET
        and len(command.words("url")) == 1
        and [word.text for word in command.words("save")] == ["/dev/null"]
        and not any("%" in _NUMERIC_FIELD.sub("", each) or UNKNOWN in each for each in formats)
    )


def _host(command: Command, word: Word) -> None:
    text = command.literal(word)
    if "://" in text:
        _contact(command, addresses.host_of_url(text, _SCHEMES))
    else:
        name = text.rpartition("@")[2]
        _contact(command, addresses.host(re.sub(r"^([^:]*):\d+$", r"\1", name)))


def _server(command: Command, word: Word) -> None:
    """A word that names a host only in some forms: a database's name or URL, or dig's `@host`."""
    text = command.literal(word)
    if "://" in text and "?" not in text:
        _contact(command, addresses.host_of_url(text, _DATABASES))
    elif "=" in text and not text.startswith("+"):
        raise NotUnderstood("a connection string cannot be read")
    elif command.arguments.name == "dig" and ("." in text or "@" in text) and text != ".":
        _host(command, word)


def _repository(command: Command, word: Word) -> None:
    """A URL, `host:path`, or the name of a remote that git already knows."""
    text = command.literal(word)
    on_a_host = _ON_A_HOST.fullmatch(text)
    if "::" in text:
        raise NotUnderstood("a remote helper runs a program", text)
    if "://" in text:
        _contact(command, addresses.host_of_url(text, _SCHEMES))
    elif on_a_host:
        _contact(command, addresses.host(on_a_host[1]))


def _clone(command: Command, word: Word) -> None:
    _repository(command, word)
    if len(command.arguments.operands) == 1:
        command.touch("write", Word(word.text.rstrip("/").rpartition("/")[2].removesuffix(".git")))


def _ssh(command: Command, word: Word) -> None:
    if not _SSH_SETTING.fullmatch(word.text):
        raise NotUnderstood("an ssh setting may run something", word.text)


def _upload(command: Command, word: Word) -> None:
    """A file that is sent, or a form's field."""
    command.touch("read", word._replace(text=re.sub(r"^[^=]*=[@<]?|;.*", "", word.text)))
    _send(command, WRITE, "data")


def _cookie(command: Command, word: Word) -> None:
    command.action.secrets |= "=" not in word.text


def _template(command: Command, word: Word) -> None:
    if re.search(r"^@|%output", command.literal(word)):
        raise NotUnderstood("a format reads or writes a file", word.text)


def _manifest(command: Command, word: Word) -> None:
    """A file or URL that names Kubernetes objects, of which one may be a secret."""
    if "://" in word.text:
        _url(command, word)
    elif not word.text.startswith(("github.com", "git@")):
        command.touch("read", word)
    else:
        raise NotUnderstood("a URL cannot be read", word.text)
    _resource(command, word)


def _kubeconfig(command: Command, word: Word) -> None:
    """Such a file can name a program to run, so only the user's own are trusted."""
    if not re.fullmatch(
        r"(?:~|/etc|/root|/(?:home|Users)/[\w.-]+)/\.?kube\w*/\w[\w.-]*", word.text
    ):
        command.do(frozenset(["code"]))


def _package(command: Command, word: Word) -> None:
    """A package's name, or the address that it is fetched from."""
    url = re.search(r"[a-z+]{1,12}://.*", word.text)
    if url:
        _contact(command, addresses.host_of_url(url[0], _SCHEMES))
    elif UNKNOWN in word.text:
        command.literal(word)


def _method(command: Command, word: Word) -> None:
    method = command.literal(word).upper()
    if method not in ("GET", "HEAD", "OPTIONS"):
        _send(command, DESTRUCTIVE if method == "DELETE" else WRITE, f"a {shown([method])} request")


def _send(command: Command, risk: int, what: str) -> None:
    urls = [word.text for word in command.words("url", "endpoint")]
    if risk == WRITE and _is_for_own_server(command):
        command.do(frozenset(["code"]))
    else:
        command.action.change(risk, REMOTE)
    if risk == DESTRUCTIVE or not command.action.says:
        command.action.says = f"Sends {what} to {shown(urls) or 'a server'}"


def _is_for_own_server(command: Command) -> bool:
    """A request to a development server does what the project's code does with it."""
    urls = command.words("url")
    return (
        command.arguments.name in ("curl", "wget")
        and servers.is_own_machine(command.shell, command.state)
        and not command.words("host")
        and all(servers.is_own_address(url.text) and not url.splits for url in urls)
    )


def _listen(command: Command, word: Word) -> None:
    """The address that a server of files listens on."""
    if word.text not in ("localhost", "127.0.0.1", "::1"):
        command.action.change(WRITE, MACHINE)


def _header(command: Command, word: Word) -> None:
    if word.text.startswith(("@", UNKNOWN)):
        command.touch("read", Word(word.text.removeprefix("@")))
        _send(command, WRITE, "a file")
    elif "method" in word.text.partition(":")[0].lower():
        _send(command, WRITE, "a request with another method")


def _data(command: Command, word: Word) -> None:
    """What is sent, where `@file` and `name=@file` stand for a file's content."""
    file = re.match(r"(?:[\w.\[\]-]*=?@|[\w.\[\]-]*=<)([^;]*)", word.text)
    if file:
        command.touch("read", Word(file[1]))
    if file or UNKNOWN in word.text[:1] or command.arguments.given.isdisjoint(("-G", "--get")):
        _send(command, WRITE, "data")


def _field(command: Command, word: Word) -> None:
    """A field of `gh api`, which makes the request a POST unless a method is given."""
    endpoints = [each.text for each in command.words("endpoint")]
    text = word.text
    query = not text.startswith("query=") or not ("mutation" in text or UNKNOWN in text)
    harmless = command.words("method") or (endpoints == ["graphql"] and query)
    if "=@" in text or text.startswith(UNKNOWN) or not harmless:
        _data(command, word)


def _columns(command: Command, word: Word) -> None:
    """The fields that `gh --json` prints. Numbers and states hold nobody's words."""
    fields = (field for each in command.words("columns") for field in each.text.split(","))
    is_sure = "--json" not in command.arguments.doubtful and not command.words("host")
    if is_sure and all(is_listed(field, "git", "wordless") for field in fields):
        command.action.online = False


def may_fetch(name: str, words: list[Word]) -> bool:
    """Whether a command that is not understood may show what a stranger wrote."""
    if name == "gh":
        return any(word.text in ("view", "api", "list", "diff", "search") for word in words)
    urls = [word.text for word in words if "://" in word.text or word.text.startswith("localhost")]
    return name in ("curl", "wget") and not (urls and all(map(servers.is_own_address, urls)))


def _endpoint(command: Command, word: Word) -> None:
    if "://" in word.text:
        _url(command, word)
    command.action.secrets |= _SECRET_ENDPOINT.search(word.text) is not None


def _resource(command: Command, word: Word) -> None:
    """A kind of Kubernetes object."""
    command.action.secrets |= "secret" in word.text.lower() or UNKNOWN in word.text


def _remote_host(word: Word) -> str | None:
    if "://" in word.text:
        scheme = word.text.partition(":")[0]
        return "" if scheme in ("s3", "gs") else addresses.host_of_url(word.text, _SCHEMES)
    on_a_host = _ON_A_HOST.fullmatch(word.text)
    return addresses.host(on_a_host[1]) if on_a_host else None


def _source(command: Command, word: Word) -> None:
    """What `scp`, `rsync` or a cloud's `cp` copies from."""
    host = _remote_host(word)
    if host is None:
        command.touch("copy", word)
        return
    if host:
        _contact(command, host)
    command.action.online = True
    place, path = command.shell.findings.place, word.text.partition(":")[2]
    command.action.secrets |= paths.is_secret(path, place, glob=True)


def _target(command: Command, word: Word) -> None:
    host = _remote_host(word)
    if host is None:
        files.ROLES["into"](command, word)
        if command.action.risk == DESTRUCTIVE:
            command.touch("delete", word)
        return
    if host:
        _contact(command, host)
    command.action.change(WRITE, REMOTE)
    sources = shown(each.text for each in command.words("source"))
    command.action.says = f"Copies {sources} to {shown([word.text])}"


ROLES: dict[str, files.Reader] = {
    "url": _url,
    "host": _host,
    "server": _server,
    "listen": _listen,
    "repository": _repository,
    "clone": _clone,
    "ssh": _ssh,
    "upload": _upload,
    "cookie": _cookie,
    "template": _template,
    "manifest": _manifest,
    "kubeconfig": _kubeconfig,
    "package": _package,
    "method": _method,
    "header": _header,
    "data": _data,
    "field": _field,
    "columns": _columns,
    "endpoint": _endpoint,
    "resource": _resource,
    "source": _source,
    "target": _target,
}
