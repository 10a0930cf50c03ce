"""Real databases for tests: a SQLite file, and a PostgreSQL server of our own on a free port."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support import needs


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _postgres_programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    initdb = next(filter(None, found), None) or needs.missing("needs a PostgreSQL server")
    return Path(initdb).parent


class PostgresServer:
    def __init__(self, parent=None, fsync=False):
        """Only a power cut needs `fsync`, so it is for benchmarks."""
        self._fsync = fsync
        self._psycopg = needs.module("psycopg")
        self._programs = _postgres_programs()
        # The server refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="signoff-postgres-", dir=parent))
        self.port = free_port()
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--auth=trust", "--username=signoff", "--no-sync", "--encoding=UTF8")
        self.start()

    def _run(self, program, *args, check=True):
        subprocess.run(
            [self._programs / program, "-D", self.folder / "data", *args],
            user=self._user,
            cwd=self.folder,
            check=check,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c shared_buffers=32MB"
        options += f" -c fsync={'on' if self._fsync else 'off'}"
        self._run("pg_ctl", "start", "--wait", "-l", self.folder / "log", "-o", options)

    def stop(self):
        """Stop as in a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate", check=False)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        server, name = f"postgresql://signoff@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with self._psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@pytest.fixture(scope="session")
def postgres():
    server = PostgresServer()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'signoff.db'}"
    return request.getfixturevalue("postgres").new_database()
