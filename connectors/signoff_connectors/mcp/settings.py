"""One entry of `mcpServers`, in the shape that MCP clients have made familiar."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from signoff_connectors.contract import Model
from signoff_connectors.durations import Duration

Transport = Literal["stdio", "npx", "uvx", "docker", "http", "sse"]

# The key that says what to run or reach, and the transports that take it, the default first.
_SOURCES: dict[str, tuple[Transport, ...]] = {
    "command": ("stdio",),
    "package": ("npx", "uvx"),
    "image": ("docker",),
    "url": ("http", "sse"),
}
PRIVATE_VARIABLES = "SIGNOFF_PRIVATE_ENV"
"""Names, with commas between them, of variables that no server inherits."""

_STREAMABLE_HTTP = ("streamable-http", "streamable_http", "streamableHttp")


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Scope = Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$")]


class McpOAuth(Model):
    """How to sign in, where the server's own metadata and dynamic registration are not enough."""

    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    scopes: list[Scope] | None = None
    """In place of those that the server suggests."""
    callback_port: int | None = Field(default=None, ge=1, le=65535)
    """Where `signoff login` listens. The default is any free port."""

    @field_validator("scopes", mode="before")
    @classmethod
    def _accept_one_text(cls, scopes: object) -> object:
        return scopes.split() if isinstance(scopes, str) else scopes

    @model_validator(mode="after")
    def _check_the_client(self) -> Self:
        if self.client_secret and not self.client_id:
            raise ValueError('"clientSecret" needs its "clientId"')
        # Otherwise the server could name any provider, and have the client's secret sent to it.
        if self.client_id and not self.issuer:
            raise ValueError('"clientId" needs the "issuer" that it is registered with')
        return self

    def map_text(self, change: Callable[[str], str]) -> Self:
        """A copy with `change` applied to every text that may hold a variable."""
        texts = {key: getattr(self, key) for key in ("issuer", "client_id", "client_secret")}
        return self.model_copy(update={key: change(text) for key, text in texts.items() if text})


class McpServer(Model):
    """How to start or reach a server. Any text may hold `${NAME}`, which is read on first use."""

    type: Transport | None = None
    """Also spelt `transport`. Needed only for `uvx` and `sse`."""
    command: str | None = None
    package: str | None = None
    image: str | None = None
    url: str | None = None
    args: list[Text] = Field(default_factory=list)
    runtime_args: list[Text] = Field(default_factory=list)
    """Options for npx, uvx or `docker run` themselves. They go before the package or image."""
    env: dict[str, Text] = Field(default_factory=dict, repr=False)
    inherit_env: bool = False
    """Give a local server the host's variables too, as a client does, apart from signoff's own."""
    cwd: str | None = None
    headers: dict[str, Text] = Field(default_factory=dict, repr=False)
    oauth: McpOAuth | None = None
    start_timeout: Duration = timedelta(seconds=60)
    disabled: bool = False
    resources: bool = False
    """Offer the server's resources. Reading one is a guarded call."""
    prompts: bool = False
    """Offer the server's prompts. Getting one is a guarded call."""
    roots: bool = False
    """Tell the server the folders of a client that has started the door."""

    @model_validator(mode="before")
    @classmethod
    def _accept_other_spellings(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        entry = dict(entry)
        if "transport" in entry:
            transport = entry.pop("transport")
            if entry.setdefault("type", transport) != transport:
                raise ValueError('"type" and "transport" mean the same. Keep one')
        if entry.get("type") in _STREAMABLE_HTTP:
            entry["type"] = "http"
        return entry

    @model_validator(mode="after")
    def _check_that_the_keys_fit(self) -> Self:
        given = [key for key in _SOURCES if getattr(self, key)]
        if len(given) != 1:
            raise ValueError('needs exactly one of "command", "url", "package" and "image"')
        source = given[0]
        if self.type and self.type not in _SOURCES[source]:
            wanted = next(key for key, types in _SOURCES.items() if self.type in types)
            raise ValueError(f'the type "{self.type}" takes "{wanted}", not "{source}"')
        local = {"args": self.args, "env": self.env, "cwd": self.cwd}
        remote = {"headers": self.headers, "oauth": self.oauth}
        misplaced: dict[str, object] = {**local} if self.url else {**remote}
        if self.url or self.command:
            misplaced["runtimeArgs"] = self.runtime_args
        for key, value in misplaced.items():
            if value:
                raise ValueError(f'"{key}" has no effect beside "{source}". Remove it')
        if self.url and not self.url.lower().startswith(("http://", "https://", "${")):
            raise ValueError('"url" must start with http:// or https://')
        if self.oauth and not self.may_sign_in:
            raise ValueError('"oauth" and an Authorization header exclude each other. Keep one')
        return self

    @property
    def may_sign_in(self) -> bool:
        """Whether it is a remote server for which no credential is configured."""
        return bool(self.url) and "authorization" not in map(str.lower, self.headers)

    @property
    def transport(self) -> Transport:
        """The transport as given, or the default for the key that names the server."""
        return self.type or next(types[0] for key, types in _SOURCES.items() if getattr(self, key))

    def map_text(self, change: Callable[[str], str]) -> Self:
        """A copy with `change` applied to every text that may hold a variable."""
        texts = {key: getattr(self, key) for key in (*_SOURCES, "cwd")}
        return self.model_copy(
            update={
                **{key: change(text) for key, text in texts.items() if text},
                "args": [change(arg) for arg in self.args],
                "runtime_args": [change(arg) for arg in self.runtime_args],
                "env": {key: change(value) for key, value in self.env.items()},
                "headers": {key: change(value) for key, value in self.headers.items()},
                "oauth": self.oauth and self.oauth.map_text(change),
            }
        )
