"""Most tests do not wait for the disk. A sync only matters to a machine that loses its power."""

import os

import pytest

from signoff.store import sqlite

ABOUT_DURABILITY = {"connectors", "durability", "store"}
"""The folders whose tests run with every sync, as any process that a test starts does."""

_set_up, _switch_to_wal = sqlite.Sqlite._set_up, sqlite._switch_to_wal


def _set_up_unsynced(database, session, writer):
    _set_up(database, session, writer)
    session.execute("PRAGMA synchronous=OFF")


def _switch_unsynced(session):
    session.execute("PRAGMA synchronous=OFF")
    _switch_to_wal(session)


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(request, monkeypatch):
    if request.path.parent.name not in ABOUT_DURABILITY:
        monkeypatch.setattr(sqlite.Sqlite, "_set_up", _set_up_unsynced)
        monkeypatch.setattr(sqlite, "_switch_to_wal", _switch_unsynced)
        monkeypatch.setattr(os, "fsync", lambda _: None)
