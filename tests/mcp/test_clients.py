"""Clients' files, as people write them, become servers that work the same and hold no secret."""

import json

import pytest

from signoff_connectors.errors import ConfigError
from signoff_connectors.files import ENV_REFERENCE
from signoff_connectors.mcp import McpServer
from signoff_connectors.mcp.clients import read_client_config

VS_CODE = r"""
// Servers for this workspace
{
  "inputs": [
    {"type": "promptString", "id": "github_mcp_pat", "password": true},
    {"type": "promptString", "id": "dbLogin", "password": true},
    {"type": "promptString", "id": "region", "default": "eu"}, /* the usual one */
  ],
  "servers": {
    "github": {
      "type": "http",
      "url": "https://github.example/mcp/", // not a comment: the slashes before
      "headers": {"Authorization": "Bearer ${input:github_mcp_pat}"},
    },
    "db": {
      "command": "npx",
      "args": ["-y", "db-mcp", "${workspaceFolder}${/}data", "a,]", "/* kept */", "C:\\Data"],
      "env": {"LOGIN": "${input:dbLogin}", "REGION": "${input:region}", "PORT": 5432, "NO": null},
      "envFile": "${workspaceFolder}/.env",
      "cwd": "${workspaceFolder}/tools",
      "dev": {"watch": "src/**/*.ts"},
    },
  },
}
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="claude_desktop_config.json", project=tmp_path):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_client_config(path, project=project)

    return read


def saved(config):
    return {
        name: server.model_dump(mode="json", exclude_defaults=True)
        for name, server in config.servers.items()
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_vs_code_with_comments_inputs_and_an_env_file(read, tmp_path, encoding):
    (tmp_path / ".env").write_bytes('\ufeffexport SEED="two words"\r\nPORT=1\r\n'.encode())
    config = read(VS_CODE.replace("\n", "\r\n").encode(encoding), ".vscode/mcp.json")
    assert saved(config) == {
        "github": {
            "type": "http",
            "url": "https://github.example/mcp/",
            "headers": {"Authorization": "Bearer ${GITHUB_MCP_PAT}"},
        },
        "db": {
            "command": "npx",
            "args": ["-y", "db-mcp", f"{tmp_path}/data", "a,]", "/* kept */", "C:\\Data"],
            "env": {
                "SEED": "${SEED}",
                "LOGIN": "${DB_LOGIN_SECRET}",
                "REGION": "${REGION:-eu}",
                "PORT": "5432",
            },
            "cwd": "tools",
        },
    }
    assert {name: secret.value for name, secret in config.secrets.items()} == {"SEED": "two words"}
    assert '"db": dropped the key "dev".' in config.notes
    assert '"github" reads GITHUB_MCP_PAT from the environment.' in config.notes


def test_cursor_with_its_variables_and_a_whole_command_line(read, tmp_path):
    servers = {
        "notes": {"command": "npx -y notes '${userHome}/My Notes'", "env": {"K": "${env:NOTES}"}},
        "spaced": {"command": "C:\\Program Files\\nodejs\\node.exe", "env": {"T": "$MY_TOKEN"}},
        "remote": {"url": "https://a.example/sse", "env": {}},
    }
    config = read({"mcpServers": servers}, ".cursor/mcp.json", project=tmp_path / "elsewhere")
    here = {"cwd": str(tmp_path)}
    assert saved(config) == {
        "notes": {
            "command": "npx",
            "args": ["-y", "notes", "${HOME}/My Notes"],
            "env": {"K": "${NOTES}"},
            **here,
        },
        "spaced": {**servers["spaced"], "env": {"T": "${MY_TOKEN}"}, **here},
        "remote": {"url": "https://a.example/sse"},
    }


def test_claude_code_gives_the_users_servers_and_this_projects(read, tmp_path):
    own = {"both": {"type": "sse", "url": "${BASE:-https://a.example}/sse"}}
    document = {
        "oauthAccount": {"emailAddress": "someone@example.com"},
        "mcpServers": {"mine": {"command": "a"}, "both": {"command": "b"}},
        "projects": {
            str(tmp_path): {"mcpServers": own, "disabledMcpServers": ["mine"]},
            "/other": {"mcpServers": {"theirs": {"command": "c"}}},
        },
    }
    config = read(document, ".claude.json")
    assert saved(config) == {"mine": {"command": "a", "disabled": True}, **own}
    assert config.notes == ["Left out theirs: set up only for the project /other."]


def test_vs_code_user_settings(read):
    settings = {"editor.fontSize": 12, "mcp": {"servers": {"a": {"command": "a"}}}}
    assert saved(read(settings, "settings.json")) == {"a": {"command": "a"}}


SECRET = "hunter2-hunter2"
RANDOM = "Zm9vYmFy0a1b2c3d4e5f6a7b8c9d"


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"GITHUB_PERSONAL_ACCESS_TOKEN": SECRET, "LOG_LEVEL": "debug"}},
        {"env": {"openaiApiKey": SECRET, "DB_PASS": f"{SECRET} with; odd=parts"}},
        {"env": {"ANYTHING": RANDOM}},
        {"env": {"ANYTHING": "ghp_hunter2" + "x" * 30}},
        {"env": {"DATABASE_URL": f"postgres://me:{SECRET}@db:5432/x?sslmode=require"}},
        {"env": {"DATABASE_URL": f"postgres://me:p@ss{SECRET}@db/x"}},
        {"env": {"DATABASE_URL": f"postgres://me:p#s/s{SECRET}@db/x"}},
        {"env": {"DSN": f"Server=db;User Id=me;Password={SECRET};"}},
        {"env": {"DSN": f"Server=db; Uid=me; Pwd={SECRET}"}},
        {"env": {"DSN": f"me:{SECRET}@tcp(db:3306)/x"}},
        {"env": {"OPENAPI_MCP_HEADERS": json.dumps({"Authorization": f"Bearer {SECRET}"})}},
        {"env": {"OTEL_HEADERS": f"team=a,api-key={SECRET}"}},
        {"env": {"SLACK_WEBHOOK_URL": f"https://hooks.example/services/T0/B0/{RANDOM}"}},
        {"env": {"SENTRY_DSN": f"https://{RANDOM}@sentry.example/1"}},
        {"args": ["--access-token", SECRET, "--read-only"]},
        {"args": [f"--api-key={SECRET}"]},
        {"args": ["run", "-e", f"API_KEY={SECRET}", "image"]},
        {
            "args": [
                "mcp-remote",
                "https://a.example",
                "--header",
                f"Authorization: Bearer {SECRET}",
            ]
        },
        {"args": ["--header", f"X-API-Key:{SECRET}"]},
        {"args": ["--config", json.dumps({"nested": {"apiKey": SECRET}})]},
        {"args": ["--config", json.dumps(json.dumps({"apiKey": SECRET}))]},
        {"args": ["-c", f"cd /srv && API_KEY={SECRET} ./server --password {SECRET}"]},
        {"args": ["-c", f'./server --header "Authorization: Bearer {SECRET}"']},
        {"args": ["-c", f"./server 'postgres://me:{SECRET}@db/x'"]},
        {"args": [f"mongodb+srv://me:{SECRET}@db/x"]},
        {"args": [f"jdbc:sqlserver://db;user=me;password={SECRET}"]},
        {"args": [RANDOM]},
        {"url": f"https://a.example/mcp?tavilyApiKey={SECRET}&profile=a"},
        {"url": f"https://a.example/api/s/{RANDOM}==/mcp"},
        {"url": "https://a.example", "headers": {"Authorization": f"Bearer {SECRET}"}},
        {"url": "https://a.example", "headers": {"Cookie": f"a={SECRET}", "X-Team": "blue"}},
    ],
)
def test_a_secret_is_moved_out_and_filling_it_in_restores_the_entry(read, entry):
    entry = entry if "url" in entry else {"command": "server", **entry}
    config = read({"mcpServers": {"crm": entry}})
    shown = json.dumps(saved(config)) + repr(config)
    assert "hunter2" not in shown
    assert RANDOM not in shown

    def fill(text):
        return ENV_REFERENCE.sub(lambda found: config.secrets[found[1]].value, text)

    assert config.servers["crm"].map_text(fill) == McpServer.model_validate(entry)
    for variable in config.secrets:
        assert any(note.startswith(f"Set {variable} ") for note in config.notes)


def test_ordinary_values_stay(read):
    entry = {
        "command": "/Users/me/.nvm/versions/node/v20.11.1/bin/npx",
        "args": [
            *("@modelcontextprotocol/server-filesystem@2026.8.31", "--no-auth", "/srv/keys"),
            *("--max-tokens", "4096", "--key-file", "id.pem", "--auth", "oauth", "git@host:a/b"),
            "mcp/git@sha256:" + "0a" * 32,
        ],
        "env": {
            "AUTH_ENABLED": "true",
            "GOOGLE_APPLICATION_CREDENTIALS": "C:\\Users\\me\\key.json",
            "TENANT_ID": "72f988bf-86f1-41af-91ab-2d7cd011db47",
            "PYTHONPATH": "src;lib",
            "GIT_AUTHOR": "A. Person",
            "API_KEY": "",
        },
    }
    config = read({"mcpServers": {"a": entry}})
    assert (saved(config), config.notes) == ({"a": entry}, [])


def test_one_name_never_stands_for_two_secrets(read):
    values = {"a": "first", "b": "second", "c": "first", "d": "${B_TOKEN}"}
    servers = {name: {"command": "s", "env": {"TOKEN": value}} for name, value in values.items()}
    config = read({"mcpServers": servers})
    tokens = [server.env["TOKEN"] for server in config.servers.values()]
    assert tokens == ["${TOKEN}", "${B_TOKEN_2}", "${TOKEN}", "${B_TOKEN}"]


def test_a_secret_given_as_a_default_is_moved_too(read):
    entry = {"url": "https://a.example", "headers": {"Authorization": f"Bearer ${{T:-{SECRET}}}"}}
    config = read({"mcpServers": {"a": entry}}, ".mcp.json")
    assert config.servers["a"].headers == {"Authorization": "Bearer ${T}"}
    assert config.secrets["T"].value == SECRET


def test_mcp_remote_keeps_the_header_that_it_takes_from_its_own_env(read):
    args = ["mcp-remote", "https://a.example", "--header", "Authorization:${AUTH_HEADER}"]
    entry = {"command": "npx", "args": args, "env": {"AUTH_HEADER": f"Bearer {SECRET}"}}
    config = read({"mcpServers": {"a": entry}})
    [(variable, secret)] = config.secrets.items()
    assert config.servers["a"].args[-1] == f"Authorization:Bearer ${{{variable}}}"
    assert secret.value == SECRET


def test_entries_that_cannot_be_used_are_named_and_cost_no_other(read):
    servers = {
        "socket": {"type": "ws", "url": "wss://a.example"},
        "odd": "npx thing",
        "signoff": {"command": "/venv/bin/signoff", "args": ["--dir", "x", "door"]},
        "good": {"command": "a", "alwaysAllow": ["write_file"]},
    }
    config = read({"mcpServers": servers})
    assert saved(config) == {"good": {"command": "a"}}
    assert [note.split('"')[1] for note in config.notes] == list(servers)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'/* one\ntwo */ {"a": "C:\\Users"}', r"line 2, column 17: a backslash must be doubled"),
        (b'{"mcpServers": {"a": {}, "a": {}}}', '"a" appears twice'),
        (b'{"mcpServers": {}}', "has no MCP server"),
        (b"[]", "has no MCP server"),
        (b'{"a": "\xe9"}', "Save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_used_names_the_cause(read, content, words):
    with pytest.raises(ConfigError, match=words):
        read(content)
