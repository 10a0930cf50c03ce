"""Writing and reading the clients' files."""

import json
import sys
from pathlib import Path

from signoff import Guard
from signoff.door.install.serving import fit_to_install

SECRET = "s3cret-value-123"
DOOR_ENV = {"API_KEY": SECRET, "SIGNOFF_PRIVATE_ENV": "API_KEY"}
# No machine has these programs, so they move without being started.
SERVERS = {
    "git": {"command": "absent-git", "args": ["--verbose"]},
    "crm": {"command": "crm", "env": {"API_KEY": SECRET, "REGION": "eu"}, "alwaysAllow": ["x"]},
}
DESKTOP = "Library/Application Support" if sys.platform == "darwin" else ".config"
LOCAL, MANAGED = ".claude/settings.local.json", "managed/managed-settings.json"


def write(path, document):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


def read(path):
    return json.loads(Path(path).read_text())


def servers(path=".vendo/guard.json", key="mcpServers"):
    return read(path)[key]


def offered(install):
    guard = Guard(".vendo")
    fit_to_install(guard, install)
    return [each.name for each in guard.connectors if each.name != "host"]


def edit(path, change):
    document = json.loads(Path(path).read_text())
    change(document["mcpServers"])
    write(path, document)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
