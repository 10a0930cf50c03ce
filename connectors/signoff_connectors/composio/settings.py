"""The `composio` entry of guard.json."""

import re
from datetime import timedelta

from pydantic import Field, field_validator

from signoff_connectors.contract import Model
from signoff_connectors.durations import Duration

BASE_URL = "https://backend.composio.dev"

# Their tools run other tools, code or account changes, none of which the guard would get to judge.
META_TOOLKITS = frozenset({"composio", "rube"})


class ComposioSettings(Model):
    """The key and the URLs may hold `${NAME}`, which is read on first use."""

    api_key: str = Field(default="${COMPOSIO_API_KEY}", min_length=1, repr=False)
    apps: list[str] | None = None
    """The toolkits to offer. None offers all of them."""
    base_url: str = BASE_URL
    callback_url: str | None = None
    """Where Composio sends a person who has connected an account."""
    timeout: Duration = timedelta(seconds=60)

    @field_validator("apps")
    @classmethod
    def _toolkit_slugs(cls, apps: list[str] | None) -> list[str] | None:
        if apps is None:
            return None
        slugs = list(dict.fromkeys(app.strip().lower() for app in apps))
        for slug in slugs:
            if not re.fullmatch(r"[a-z0-9_-]+", slug):
                raise ValueError(f'"{slug}" is not a toolkit slug. Write one per entry, as "gmail"')
            if slug in META_TOOLKITS:
                raise ValueError(f'"{slug}" runs other tools unjudged. List those toolkits instead')
        return slugs

    @field_validator("base_url", "callback_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("http://", "https://", "${")):
            raise ValueError("must start with http:// or https://")
        return url
