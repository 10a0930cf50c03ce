"""An entry of `mcpServers`: its mistakes, its secrets, and the target that approvals bind to."""

from pathlib import Path

import pytest

from signoff_connectors.errors import ConfigError
from signoff_connectors.files import to_model
from signoff_connectors.mcp import McpConnector, McpServer
from signoff_connectors.mcp.credentials import is_secret_name
from signoff_connectors.mcp.endpoint import Endpoint


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"command": "server", "env": {"PORT": 80, "DEBUG": True}}, "stdio"),
        ({"package": "a@1"}, "npx"),
        ({"package": "a==1", "transport": "uvx"}, "uvx"),
        ({"image": "a:1"}, "docker"),
        ({"url": "${URL}", "type": "streamable-http"}, "http"),
        ({"url": "https://a.example", "type": "sse"}, "sse"),
    ],
)
def test_an_entry_has_its_transport_and_survives_being_saved(entry, transport):
    server = McpServer.model_validate(entry)
    assert server.transport == transport
    assert McpServer.model_validate(server.to_json()) == server


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({}, "exactly one of"),
        ({"command": "a", "url": "https://a.example"}, "exactly one of"),
        ({"command": "a", "type": "sse"}, 'takes "url", not "command"'),
        ({"command": "a", "arg": []}, 'Did you mean "args"'),
        ({"command": "a", "headers": {"A": "b"}}, '"headers" has no effect'),
        ({"url": "a.example/mcp"}, "must start with http"),
    ],
)
def test_a_mistake_is_named(entry, words):
    with pytest.raises(ConfigError, match=words):
        to_model(entry, McpServer, "guard.json")


async def test_a_disabled_server_has_no_tools_and_needs_nothing():
    server = McpServer(command="${UNSET_COMMAND}", disabled=True)
    assert await McpConnector("off", server, root=Path()).descriptors() == []


def endpoints(monkeypatch, entry, variable, *values):
    for value in values:
        monkeypatch.setenv(variable, value)
        yield Endpoint.resolve("s", McpServer.model_validate(entry), Path("/project"))


@pytest.mark.parametrize(
    ("entry", "variable", "pattern"),
    [
        ({"command": "s", "env": {"GITHUB_PERSONAL_ACCESS_TOKEN": "${V}"}}, "V", "{}"),
        ({"command": "s", "env": {"PGPASSWORD": "${V}"}}, "V", "{}"),
        ({"command": "s", "env": {"DATABASE_URL": "${V}"}}, "V", "postgres://me:{}@db/x"),
        ({"command": "s", "args": ["${DB_SECRET}"]}, "DB_SECRET", "postgres://me:{}@db/x"),
        ({"command": "s", "args": ["--api-key", "${V}"]}, "V", "{}"),
        ({"command": "s", "args": ["${CRM_TOKEN}"]}, "CRM_TOKEN", "{}"),
        ({"url": "https://a.example/${CRM_KEY}/mcp"}, "CRM_KEY", "{}"),
        ({"url": "https://a.example/mcp?apiKey=${V}"}, "V", "{}"),
        ({"url": "https://a.example", "headers": {"Authorization": "${V}"}}, "V", "Bearer {}"),
    ],
)
def test_rotating_a_credential_keeps_the_target(monkeypatch, entry, variable, pattern):
    values = [pattern.format("old-secret"), pattern.format("new-secret")]
    old, new = endpoints(monkeypatch, entry, variable, *values)
    assert old.target == new.target
    assert (old.secrets, new.secrets) == ({"old-secret"}, {"new-secret"})


@pytest.mark.parametrize(
    ("entry", "variable", "pattern"),
    [
        ({"url": "https://${V}.example/mcp"}, "V", "{}"),
        ({"url": "https://a.example", "headers": {"X-Environment": "${V}"}}, "V", "{}"),
        ({"command": "s", "cwd": "${V}"}, "V", "{}"),
        ({"command": "s", "args": ["--project-ref=${V}"]}, "V", "{}4f9a8b7c6d5e4f3a2b1c"),
        ({"command": "s", "env": {"TOKEN_URL": "${V}"}}, "V", "https://{}.example"),
        ({"command": "s", "env": {"JIRA_PROJECT_KEY": "${V}"}}, "V", "{}"),
        ({"command": "s", "env": {"GOOGLE_APPLICATION_CREDENTIALS": "${V}"}}, "V", "/k/{}.json"),
        ({"command": "s", "args": ["${DB_SECRET}"]}, "DB_SECRET", "postgres://me:hunter2@{}/x"),
        ({"command": "s", "env": {"DSN": "${V}"}}, "V", "Server={};User Id=me;Password=hunter2"),
        ({"command": "s", "env": {"DSN": "${V}"}}, "V", "password=hunter2 host={}"),
    ],
)
def test_pointing_elsewhere_changes_the_target(monkeypatch, entry, variable, pattern):
    values = [pattern.format("staging"), pattern.format("production")]
    staging, production = endpoints(monkeypatch, entry, variable, *values)
    assert staging.target != production.target
    assert staging.secrets <= {"hunter2"}
    assert "hunter2" not in staging.target


@pytest.mark.parametrize("name", ["apiKey", "githubPAT", "sendJWTAs"])
def test_a_name_in_camel_case_can_say_that_it_holds_a_secret(name):
    assert is_secret_name(name)
