import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signoff_connectors.errors import NotFound, SignoffError
from signoff_connectors.registry import Registry


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    return Registry(tmp_path_factory.mktemp("project") / ".vendo")


@pytest.mark.parametrize(
    ("need", "best"),
    [
        ("I need to read a web page", "mcp:fetch"),
        ("opening pull requests", "mcp:github"),
        ("crypto prices", "goat:coingecko"),
        ("remember the user's preferences", "mcp:memory"),
        ("GIT", "mcp:git"),
        ("convert_time", "mcp:time"),
    ],
)
def test_a_need_in_plain_words_finds_its_connector_first(shipped, need, best):
    assert shipped.search(need)[0].registry_id == best


def test_a_search_keeps_to_the_origins_asked_for(shipped):
    assert {each.origin for each in shipped.search("search")} == {"mcp", "goat", "internal"}
    assert {each.origin for each in shipped.search("search", origins=["goat"])} == {"goat"}


@given(st.text() | st.text('"*^:()-{} NEAR OR git\0'))
def test_any_text_is_searched_as_words(shipped, noise):
    assert "mcp:git" in [each.registry_id for each in shipped.search(f"git {noise}", limit=99)]


def test_an_overlong_search_is_refused(shipped):
    with pytest.raises(SignoffError, match="at most 1000 characters"):
        shipped.search("word " * 1000)


def test_looking_writes_nothing(shipped):
    assert shipped.records()
    assert not shipped.folder.exists()


def test_a_record_names_each_thing_that_it_lacks(shipped, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("GITHUB_PERSONAL_ACCESS_TOKEN", raising=False)
    record = shipped.get("mcp:github")
    assert (record.available, record.executable, record.transport) == (True, False, "docker")
    assert record.missing == [
        "the program docker",
        "the environment variable GITHUB_PERSONAL_ACCESS_TOKEN",
    ]

    (tmp_path / "docker").touch(mode=0o755)
    monkeypatch.setenv("GITHUB_PERSONAL_ACCESS_TOKEN", "token")
    assert shipped.get("mcp:github").executable


def test_an_onchain_record_runs_in_process(shipped):
    record = shipped.get("goat:uniswap").to_json()
    assert (record["origin"], record["transport"]) == ("goat", None)
    assert set(record["tools"][0]) == {"name", "description", "inputSchema"}


@pytest.mark.parametrize("typed", ["mcp:gthub", "github"])
def test_a_mistyped_id_gets_a_suggestion(shipped, typed):
    with pytest.raises(NotFound, match='Did you mean "mcp:github"'):
        shipped.get(typed)


@pytest.mark.parametrize("need", ["resume", "r\u00e9sum\u00e9", "re\u0301sume\u0301"])
def test_accents_match_however_they_are_typed(registry, folder, need):
    record = {
        "registryId": "mcp:cv",
        "description": "R\u00e9sum\u00e9s",
        "server": {"command": "cv"},
    }
    (folder / "registry.json").write_text(json.dumps({"records": [record]}))
    assert registry.search(need)[0].registry_id == "mcp:cv"
