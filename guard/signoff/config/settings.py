"""guard.json. It is read once, at start."""

import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from datetime import timedelta
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import Field

from signoff.config.auth import AuthSettings
from signoff.config.door import DoorSettings
from signoff.config.hooks import HookSettings
from signoff.config.notify import NotifySettings
from signoff.config.project import Project
from signoff.config.retention import Retention
from signoff.effects.shell.entries import Commands
from signoff.model.limits import Limit, WaitingCaps
from signoff.model.local_time import Zone
from signoff_connectors.composio.settings import ComposioSettings
from signoff_connectors.contract import Model
from signoff_connectors.durations import Duration
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import expand_env, read_model, read_text
from signoff_connectors.mcp.settings import McpServer
from signoff_connectors.onchain.settings import OnchainSettings

DATABASE_VARIABLE = "SIGNOFF_DATABASE_URL"
DEFAULT_DATABASE = "sqlite:///data/signoff.db"


class RequestRates(Model):
    """How many requests each may send to one replica of the service in a minute."""

    subject: int = Field(default=6_000, ge=1)
    tenant: int = Field(default=30_000, ge=1)
    token: int = Field(default=60_000, ge=1)


def _section() -> Any:
    """Left out, it is read as `{}`. Calling its class would build its validator a second time."""
    return Field(default_factory=dict, validate_default=True)


class Settings(Model):
    """The keys of guard.json."""

    json_schema: str | None = Field(default=None, alias="$schema")
    database: str | None = None
    plugins: list[str] = Field(default_factory=list)
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    composio: ComposioSettings | None = None
    onchain: OnchainSettings = _section()
    limits: list[Limit] = Field(default_factory=list)
    timezone: Zone | None = None
    """Of policy's `context.local`."""
    waiting: WaitingCaps = _section()
    requests_per_minute: RequestRates = _section()
    commands: Commands = Field(default_factory=dict)
    """More programs for the reading of shell commands."""
    approval_expiry: Duration = timedelta(hours=1)
    call_timeout: Duration = timedelta(minutes=2)
    lease: Duration = timedelta(seconds=15)
    secrets: list[str] = Field(default_factory=list)
    """`${ENV}` references to values that must never reach the log."""
    retention: Retention = _section()
    auth: AuthSettings = _section()
    door: DoorSettings = _section()
    hooks: HookSettings = _section()
    notify: NotifySettings = _section()


def read_settings(project: Project) -> Settings:
    """The project's settings, or the defaults if it has no file. Raises `ConfigError`."""
    file = project.settings_file
    return read_model(file, Settings) if file.exists() else Settings()


def database_url(project: Project, settings: Settings) -> str:
    """A relative SQLite path in it starts at the project's folder."""
    if named := os.environ.get(DATABASE_VARIABLE):
        return named
    # Otherwise a freeze, say, would land in a new database that no replica reads.
    if not settings.database and (note := project.database_note).exists():
        raise ConfigError(
            f"This guard's database is {read_text(note).strip()}, but {DATABASE_VARIABLE} is not"
            f" set here. Set it or, to stop using that database, delete {note}"
        )
    return expand_env(settings.database or DEFAULT_DATABASE, f"{project.settings_file}: database")


def configured_secrets(
    project: Project, settings: Settings, database: str, *, strict: bool = True
) -> Iterator[str]:
    """The values that must never reach the log. If `strict`, one that is not set is an error."""
    yield from settings.notify.secrets()
    yield from settings.onchain.secrets()
    for server in _servers(project, settings):
        from signoff_connectors.mcp.endpoint import secrets_of

        yield from secrets_of(server)
    with suppress(ValueError):
        if password := urlsplit(database).password:
            yield unquote(password)
    if database.startswith("postgres"):
        yield os.environ.get("PGPASSWORD", "")
    auth, composio = settings.auth, settings.composio
    for key in (
        auth.metrics_token,
        auth.oidc and auth.oidc.client_secret,
        composio and composio.api_key,
    ):
        with suppress(ConfigError):
            yield expand_env(key or "", "")
    for reference in settings.secrets:
        with nullcontext() if strict else suppress(ConfigError):
            yield expand_env(reference, f"{project.settings_file}: secrets")


def _servers(project: Project, settings: Settings) -> Iterator[McpServer]:
    """Disabled ones too: a secret is one whether or not this process would ever send it."""
    yield from settings.mcp_servers.values()
    if settings.plugins:
        from signoff_connectors.registry.sources import local_entries

        with suppress(ConfigError):  # The log must stay open to commands when a record is broken.
            for _, entry in local_entries(project.folder.absolute()):
                if entry.server and entry.registry_id in settings.plugins:
                    yield entry.server
