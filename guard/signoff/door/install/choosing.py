"""Which servers can move without their user losing a tool or a protection, and why others stay."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

from signoff.config.project import Project
from signoff.config.settings import read_settings
from signoff.door.install.clients import read_document, value_at
from signoff.door.install.drafts import AS_IN_A_CLIENT, IN_CLIENT_CWD, without_install
from signoff.door.install.entry import secret_variables
from signoff.door.install.listing import ServerTools, list_servers
from signoff.door.install.protections import Protections
from signoff.door.install.serving import call_timeout
from signoff_connectors.contract import Json
from signoff_connectors.mcp.clients import ClientConfig, read_servers, variables_of
from signoff_connectors.mcp.settings import McpServer

Confirm = Callable[[str, Json], bool]
"""Asks whether to start a project's server that its user has not approved in the client."""

_UNDERSTOOD = {"type", "transport", "command", "args", "env", "cwd", "url", "headers", "timeout"}
_SIGN_IN = {"oauth", "auth"}
_HARMLESS = {"alwaysAllow", "autoApprove", "description", "name", "version", "gallery", "note"}
_STAYS = {
    "disabled": "it is disabled",
    "headersHelper": "the client makes its headers",
    # Its values would be copied from a private file into one that may be shared.
    "envFile": 'it has an envFile. Name its variables under "env" instead, and install again',
}


class Choice:
    """The servers of one list, sorted into those that move and those that stay."""

    def __init__(self, protections: Protections, project: Project) -> None:
        self._protections, self._project = protections, project
        self._scope, self._settings = protections.scope, read_settings(project)
        self.staying: dict[str, str] = {}
        """The reason for each server that stays."""
        self.listings: dict[str, ServerTools] = {}

    def make(self, entries: Json, door: str, confirm: Confirm) -> ClientConfig:
        """Return the servers that move, as guard.json will have them. It starts each once."""
        neighbours = self._protections.neighbours()
        for name, entry in entries.items():
            reason = self._protections.against_starting(name, entry) or self._against_keys(entry)
            if not reason and name in neighbours:
                reason = f"{neighbours[name]} has one of that name, and one hides the other"
            if not (reason or self._protections.is_approved(name) or confirm(name, entry)):
                reason = "you did not approve it"
            self._leave(name, reason)
        first = self._read(entries)
        for name, server in first.servers.items():
            given = {*os.environ, *first.secrets, *first.filled}
            if unset := ", ".join(sorted(variables_of(server, required=True) - given)):
                self._leave(name, f"it needs {unset}, which is not set here")

        config = self._read(entries)
        env = secret_variables(config)
        if config.servers:
            self.listings = asyncio.run(list_servers(config.servers, self._project, env))
        uses = Counter(
            new for each in self.listings.values() for new in (each.tools or {}).values()
        )
        for name, listing in self.listings.items():
            reason = self._against_listing(name, entries[name], listing)
            if clash := next(
                (new for new in (listing.tools or {}).values() if uses[new] > 1), None
            ):
                reason = f"another server's tool would be called {clash} too"
            self._leave(
                name, reason or self._protections.against_renaming(name, listing.tools, door)
            )
        return replace(self._read(entries), notes=first.notes)

    def _leave(self, name: str, reason: str | None) -> None:
        if reason:
            self.staying[name] = reason

    def _against_keys(self, entry: object) -> str | None:
        """An unknown key may be a protection, such as a sandbox or a list of tools."""
        given = (
            {key: value for key, value in entry.items() if value} if isinstance(entry, dict) else {}
        )
        for key in given:
            if key not in _UNDERSTOOD | _SIGN_IN | _HARMLESS and not key.startswith(
                ("_", "$", "//")
            ):
                return _STAYS.get(key, f'the door has nothing in place of its "{key}"')
        if "${CLAUDE_PLUGIN_" in str(entry):
            return "only its plugin can start it"
        longest = call_timeout(self._settings).total_seconds() * 1000
        if isinstance(ms := given.get("timeout"), int | float) and ms > longest:
            return 'its "timeout" is longer than callTimeout in guard.json'
        return None

    def _against_listing(self, name: str, entry: Json, listing: ServerTools) -> str | None:
        if (listing.offers_sign_in or _SIGN_IN & entry.keys()) and not listing.is_signed_in:
            imported = name in self._settings.mcp_servers
            first = "" if imported else f"`signoff init --from {self._scope.file}`, then "
            return (
                f"the client may be signed in to it, and signoff is not. Run {first}"
                f"`signoff login {name}`, and install again"
            )
        if listing.tools is None and listing.was_tried:
            return f"its tools could not be listed. {listing.failure.rstrip('.')}"
        return None

    def _read(self, entries: Json) -> ClientConfig:
        """Import the servers that have no reason to stay so far."""
        known, scope = self._settings.mcp_servers, self._scope
        handled = _SIGN_IN | {"timeout"}
        entries = {
            name: {k: v for k, v in each.items() if k not in handled}
            if isinstance(each, dict)
            else each
            for name, each in entries.items()
            if name not in self.staying
        }
        inputs = value_at(read_document(scope.file), (*scope.place[:-1], "inputs"))
        # A secret must not take the name of a variable that other servers get from the shell.
        taken = os.environ.keys() - {v for each in known.values() for v in variables_of(each)}

        def read(replacing: Collection[str], *, live: bool = True) -> ClientConfig:
            return read_servers(
                entries,
                scope.file,
                project=self._project.folder.resolve().parent,
                beside={name: server for name, server in known.items() if name not in replacing},
                inputs=inputs,
                live=live,
                taken=taken if live else (),
            )

        # A server that guard.json has already, from another client or `init --from`, moves too.
        same = [
            name
            for live in (True, False)
            for name, server in read(entries, live=live).servers.items()
            if name in known and _identity(known[name]) == _identity(server)
        ]
        config = read(same)
        return replace(
            config, servers={n: self._as_in_client(s) for n, s in config.servers.items()}
        )

    def _as_in_client(self, server: McpServer) -> McpServer:
        written = server.model_dump(mode="json", exclude_defaults=True) | AS_IN_A_CLIENT
        if server.url:
            del written["inheritEnv"]
        elif self._scope.kind == "user" or self._protections.client.name == "claude-code":
            written.setdefault("cwd", IN_CLIENT_CWD)
        return McpServer.model_validate(written)


def _identity(server: McpServer) -> Json:
    written = server.model_dump(
        mode="json", exclude_defaults=True, exclude={"oauth", "start_timeout"}
    )
    return without_install(written)
