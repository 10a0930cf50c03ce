"""Version 0.1.0 (ffa194a) really made these installs. Every later one must add to and undo them.

The sample has each file that `signoff install` left, with `<ROOT>` and `<PYTHON>` for its paths.
"""

import json
import sys
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import pytest

from tests.compatibility.sample import SAMPLES
from tests.door.install.conftest import home  # noqa: F401
from tests.door.install.files import SECRET, read, servers, write

INSTALLS = read(SAMPLES / "0.1-installs.json")


@dataclass
class Install:
    client: str
    file: Path
    original: str


@pytest.fixture(params=INSTALLS)
def old(request, cli):
    sample, root = INSTALLS[request.param], Path.cwd()
    for name, text in sample["files"].items():
        write(name, text.replace("<ROOT>", str(root)).replace("<PYTHON>", sys.executable))
    file, [stored] = root / sample["file"], receipts()
    # A receipt's name and digest depend on the paths. This is how 0.1.0 worked them out.
    name = sha256(str(file).encode()).hexdigest()[:16]
    result = sha256(f'["{file.read_bytes().hex()}"]'.encode()).hexdigest()
    receipt = read(stored) | {"result": result}
    write(stored.rename(stored.with_stem(name)), receipt)
    return Install(sample["client"], file, stored.with_name(receipt["backup"]).read_text())


def receipts():
    return list(Path(".vendo/data/installs").glob("*.receipt"))


def with_new_server(text):
    """The client's file with one more server in its first list."""
    document = json.loads(text)
    owner = document if "mcpServers" in document else document["projects"][str(Path.cwd())]
    owner["mcpServers"]["new"] = {"command": "absent-new"}
    return document


def test_an_untouched_file_comes_back_exactly(cli, old):
    cli("install", old.client, "--undo")
    assert (old.file.read_text(), servers(), receipts()) == (old.original, {}, [])


def test_a_secret_that_was_changed_since_comes_back_as_it_is_now(cli, old):
    write(old.file, old.file.read_text().replace(SECRET, "rotated"))
    cli("install", old.client, "--undo")
    assert read(old.file) == json.loads(old.original.replace(SECRET, "rotated"))
    assert (servers(), receipts()) == ({}, [])


def test_a_new_server_joins_the_old_door_and_all_come_back(cli, old):
    write(old.file, with_new_server(old.file.read_text()))
    assert "An older signoff moved servers here" in cli("install", old.client).out
    assert servers().keys() == {"git", "crm", "new"}
    assert old.file.read_text().count('"door"') == len(receipts()) == 1

    cli("install", old.client, "--undo")
    assert (read(old.file), servers(), receipts()) == (with_new_server(old.original), {}, [])


def test_an_undo_and_a_new_install_end_the_advice_to_do_that(cli, old):
    assert "install again" in cli("install", old.client).out
    cli("install", old.client, "--undo")
    assert "install again" not in cli("install", old.client).out
    assert servers().keys() == {"git", "crm"}
    assert "absent-git" not in old.file.read_text()
