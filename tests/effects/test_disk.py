import pytest

from signoff.effects import Place
from signoff.tools import disk
from tests.effects.reading import shell, summary


@pytest.fixture
def place(tmp_path):
    for name in ("shop/src/a.py", "shop/conf/.env", "shop/keys/a.pem", "shop/odd/-oa", "out/a"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "guard/data").mkdir(parents=True)
    (tmp_path / "shop/.claude/agents").mkdir(parents=True)
    (tmp_path / "shop/.claude/agents/a.md").touch()
    (tmp_path / "shop/roles").symlink_to(".claude/agents")
    (tmp_path / "shop/.claude/settings.json").touch()
    for name, target in {"away": "../out", "notes": "conf/.env", "g": "../guard"}.items():
        (tmp_path / "shop" / name).symlink_to(target)
    (tmp_path / "link").symlink_to("shop")
    return Place(workspace=f"{tmp_path}/link", guard=f"{tmp_path}/guard", temporary=())


def on_disk(command, place):
    resolved = disk.resolve({"command": "shell"}, {"command": command}, place)
    recorded = Place.model_validate_json(resolved.model_dump_json())
    return summary(shell(command, recorded))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("touch src/new/b.py", "write workspace"),
        ("touch away/b", "write machine"),
        ("touch away/../b", "write machine"),
        ("cd away && git commit -m a", "write machine"),
        ("touch a*/a", "write machine"),
        ("echo a > new.py; rm new.py", "write workspace"),
        ("echo a > src; rm -r src", "destructive workspace"),
        ("test -f src/a.py || echo a > src/a.py; rm src/a.py", "destructive workspace"),
        ("echo a > away/b; rm away/b", "destructive machine"),
        ("rmdir src/empty && git rm src/a.py", "write workspace"),
        ("rm away", "destructive workspace"),
        ("rm -r away/", "destructive machine"),
        ("cat notes", "read secrets"),
        ("cat src/*", "read"),
        ("cat keys/*", "read secrets"),
        ("cp -r src b", "write workspace"),
        ("tar czf a.tgz conf", "write workspace secrets"),
        ("find conf -type f | xargs cat", "read secrets"),
        ("find conf -type f | xargs grep a", "read"),
        ("find . -name '*.json' -delete", "protected"),
        ("cat g/data/key", "protected"),
        ("echo > g/policy.cedar", "protected"),
        ("cd odd && sort *", "unknown"),
        ("sed -i s/a/b/ .claude/*/*.md", "write machine"),
        ("echo a > roles/new.md", "write machine"),
        ("echo a > away/../dist; rm -r away/../dist", "destructive machine"),
        ("git diff --name-only | xargs prettier --write", "write workspace code"),
        ("git ls-files | xargs grep a", "read"),
        ("git checkout src", "destructive workspace"),
        ("git checkout main", "write workspace"),
    ],
)
def test_links_and_globs_count_for_what_they_reach(place, command, expected):
    assert on_disk(command, place) == expected


def test_a_path_that_nobody_resolved_is_on_the_machine(place):
    assert summary(shell("touch a", place.model_copy(update={"found": {}}))) == "write machine"


def test_a_folder_too_large_to_search_may_hold_anything(place, monkeypatch):
    monkeypatch.setattr(disk, "MAX_ENTRIES", 0)
    assert on_disk("cp -r src b", place) == "write workspace secrets"
    assert on_disk("sed -i s/a/b/ src/*", place) == "write machine"
