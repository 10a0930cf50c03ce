import pytest

from signoff.door.install import claude_code, moving
from tests.door.doors import ledger_command


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "LOCALAPPDATA", "API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(claude_code, "MANAGED", tmp_path / "managed")
    return home


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    """A server that starts. The door does not, which would take seconds for each test."""

    async def nothing_missing(*_):
        return set()

    monkeypatch.setattr(moving, "missing_at_door", nothing_missing)
    command, *args = ledger_command(tmp_path / "ledger")
    return {"command": command, "args": args}
