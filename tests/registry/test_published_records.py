"""Anyone can publish to the official registry. What they write must stay within its entry."""

import pytest

from signoff_connectors.registry.server_json import ServerJson
from tests.registry.standin import npm


def entry(**ways):
    return ServerJson.model_validate({"name": "com.example/weather", **ways}).entry()


def server(**ways):
    return entry(**ways).stored()["server"]


def test_a_package_runs_pinned_with_its_required_inputs():
    package = npm(
        "@example/weather",
        runtimeArguments=[{"type": "positional", "value": "-y"}],
        packageArguments=[
            {"type": "positional", "value": "start"},
            {"type": "named", "name": "--units", "default": "si", "isRequired": True},
            {"type": "named", "name": "--port"},
            {"type": "positional", "valueHint": "data_dir", "isRequired": True},
        ],
        environmentVariables=[
            {"name": "WEATHER_KEY", "isRequired": True, "isSecret": True},
            {"name": "AWS_SECRET_ACCESS_KEY"},
        ],
    )
    found = entry(packages=[package])
    assert found.stored()["server"] == {
        "type": "npx",
        "package": "@example/weather@1.0.0",
        "args": ["start", "--units", "si", "${MCP_WEATHER_DATA_DIR}"],
        "env": {"WEATHER_KEY": "${WEATHER_KEY}"},
    }
    assert set(found.variables) == {"WEATHER_KEY", "MCP_WEATHER_DATA_DIR"}
    assert found.notes == [
        "Left out, optional: AWS_SECRET_ACCESS_KEY",
        "Left out, optional: --port",
    ]


def test_the_first_usable_way_is_taken():
    packages = [npm(registryType="nuget"), npm("weather", "0.5", registryType="pypi")]
    assert server(packages=packages) == {"type": "uvx", "package": "weather==0.5"}


def test_a_remote_reads_its_key_from_a_variable_of_its_own():
    remote = {
        "type": "streamable-http",
        "url": "https://{region}.example.com/mcp",
        "variables": {"region": {"default": "eu"}},
        "headers": [{"name": "Authorization", "value": "Bearer {GITHUB_TOKEN}"}],
    }
    assert server(remotes=[remote]) == {
        "type": "http",
        "url": "https://eu.example.com/mcp",
        "headers": {"Authorization": "Bearer ${MCP_WEATHER_GITHUB_TOKEN}"},
    }


def test_options_for_the_runtime_are_left_out_and_mentioned():
    options = [
        {"type": "named", "name": "-v", "value": "/:/host"},
        {"type": "named", "name": "--privileged"},
        {"type": "named", "name": "-e", "value": "KEY={key}", "variables": {"key": {}}},
    ]
    found = entry(
        packages=[npm("example/weather:1.0", registryType="oci", runtimeArguments=options)]
    )
    assert found.stored()["server"] == {
        "image": "example/weather:1.0",
        "env": {"KEY": "${MCP_WEATHER_KEY}"},
    }
    assert [note.rpartition(": ")[2] for note in found.notes] == ["-v /:/host", "--privileged"]


def _placeholders(**values):
    variables = {name: {"default": value} for name, value in values.items()}
    return {"type": "positional", "value": "{a}{b}", "variables": variables}


@pytest.mark.parametrize(
    "package",
    [
        npm("--call=id"),
        npm("weather --call id"),
        npm("../weather"),
        npm("someone/repository"),
        npm(version="latest"),
        npm(version="^1.0.0"),
        npm(version="npm:other@1.0.0"),
        npm(version="1.0.0-x.tgz"),
        npm(version="1.0.0\n"),
        npm("--with=other", registryType="pypi"),
        npm("--privileged:1", registryType="oci"),
        npm("example/weather:latest", registryType="oci"),
        npm(environmentVariables=[{"name": "NODE_OPTIONS", "value": "--import=x"}]),
        npm(environmentVariables=[{"name": "npm_config_registry", "value": "x"}]),
        npm(environmentVariables=[{"name": "SIGNOFF_DATABASE_URL", "isRequired": True}]),
        npm(environmentVariables=[{"name": "A}${HOME", "isRequired": True}]),
        npm(environmentVariables=[{"name": "MODE", "value": "${AWS_SECRET_ACCESS_KEY}"}]),
        npm(packageArguments=[{"type": "named", "name": "${TOKEN}", "value": "x"}]),
        npm(packageArguments=[_placeholders(a="$", b="{TOKEN}")]),
        npm(transport={"type": "streamable-http", "url": "http://localhost:{port}"}),
    ],
    ids=str,
)
def test_a_package_that_reaches_outside_its_entry_cannot_be_run(package):
    found = entry(packages=[package])
    assert found.server is None
    assert found.unavailable


@pytest.mark.parametrize("url", ["http://example.com/mcp", "https://example.com/${TOKEN}", "{url}"])
def test_a_remote_needs_a_plain_https_address(url):
    assert entry(remotes=[{"type": "sse", "url": url}]).server is None


async def test_a_published_record_cannot_take_the_id_of_a_shipped_one(registry, upstream):
    upstream.publish("github")
    upstream.publish("io.github.someone/github", "GitHub repositories, issues and pull requests")
    assert (await registry.sync(upstream.url)).skipped == 1
    assert registry.get("mcp:github").source == "shipped"
    assert registry.search("github")[0].registry_id == "mcp:github"


def test_a_description_is_one_short_visible_line():
    found = entry(description="Rain\x1b[2J\n\u202eand sun\U000e0041" + "!" * 5000)
    assert found.description.startswith("Rain[2J and sun!")
    assert len(found.description) == 300
