"""Real databases for tests: a SQLite file, and a PostgreSQL server of our own on a free port.

The migrations run once for each kind, and later databases start from that template. Those from
`empty_database_url`, and those that another process opens first, are migrated for real.
"""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, suppress
from functools import cache, cached_property
from pathlib import Path

import pytest

from signoff.store import Store, schema
from signoff.store.sqlite import Sqlite
from tests.support import needs

_migrate = schema._migrate


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _postgres_programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    initdb = next(filter(None, found), None) or needs.missing("needs a PostgreSQL server")
    return Path(initdb).parent


def in_memory():
    """A folder for a server's files that is not on a disk, or None. A container's is too small."""
    folder = Path("/dev/shm")
    return folder if folder.is_dir() and shutil.disk_usage(folder).free > 2**32 else None


class PostgresServer:
    def __init__(self, parent=None, fsync=False):
        """Only a power cut needs `fsync`, so it is for benchmarks. So is vacuuming."""
        self._fsync = fsync
        self._used_up = []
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
        if not self._fsync:
            options += " -c fsync=off -c autovacuum=off"
        self._run("pg_ctl", "start", "--wait", "-l", self.folder / "log", "-o", options)

    def stop(self):
        """Stop as in a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate", check=False)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self, template="template1"):
        """The URL of a new database, by default an empty one."""
        server, name = f"postgresql://signoff@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with self._psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
            while self._used_up:
                admin.execute(f"DROP DATABASE IF EXISTS {self._used_up.pop()} WITH (FORCE)")
            quickly = "STRATEGY FILE_COPY" if admin.info.server_version >= 150000 else ""
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} {quickly}")
        return f"{server}/{name}"

    def discard(self, url):
        """Drop a database before the next is made, when its last sessions have had time to end."""
        self._used_up.append(url.rpartition("/")[2])

    def migrated_database(self):
        return self.new_database(self._template)

    @cached_property
    def _template(self):
        Store(url := self.new_database()).close()
        return url.rpartition("/")[2]


class PgBouncer:
    """A real PgBouncer in transaction mode, in front of every database of a `PostgresServer`."""

    def __init__(self, server):
        program = shutil.which("pgbouncer") or needs.program("/usr/sbin/pgbouncer")
        self._server, self.port = server, free_port()
        self._file = server.folder / f"pgbouncer-{self.port}.ini"
        self._file.with_suffix(".users").write_text('"signoff" ""\n')
        self._configure("")
        self._process = subprocess.Popen([program, "--quiet", self._file], user=server._user)
        while self._process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)
        pytest.fail("PgBouncer did not start")

    def _configure(self, databases):
        # Taking sessions in turn shows at once whatever relies on getting the same one again.
        self._file.write_text(
            f"[databases]\n{databases}\n* = host=127.0.0.1 port={self._server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {self._file.with_suffix('.users')}\n"
            "admin_users = signoff\npool_mode = transaction\nserver_round_robin = 1\n"
            "default_pool_size = 4\nserver_idle_timeout = 5\n"
        )

    def before(self, url):
        """The URL of the server's database, through the pooler."""
        return url.replace(f":{self._server.port}/", f":{self.port}/")

    def migrated_database(self):
        return self.before(self._server.migrated_database())

    def redirect(self, url, to):
        """Serve one database under another's name, as after a failover. Clients stay connected."""
        name, target = url.rpartition("/")[2], to.rpartition("/")[2]
        self._configure(f"{name} = host=127.0.0.1 port={self._server.port} dbname={target}")
        admin = f"postgresql://signoff@127.0.0.1:{self.port}/pgbouncer"
        psql = [self._server._programs / "psql", "-qX", admin, "-c", "RELOAD", "-c", "WAIT_CLOSE"]
        subprocess.run(psql, check=True)

    def stop(self):
        self._process.kill()
        self._process.wait()


@cache
def _sqlite_template():
    with tempfile.TemporaryDirectory() as folder:
        _migrate(database := Sqlite(Path(folder, "template.db")))
        with closing(database.connect()) as db:
            _begin, *statements, _commit = db.iterdump()
    return statements


def _migrate_from_template(database):
    """A database that is not an empty and healthy SQLite file is left to the migrations."""
    if isinstance(database, Sqlite):
        with suppress(sqlite3.Error), closing(database.connect(writer=True)) as db:
            db.execute(database.begin_write)
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _sqlite_template():
                    db.execute(statement)
                db.execute("COMMIT")
                return
    _migrate(database)


@pytest.fixture(scope="session", autouse=True)
def _sqlite_from_template():
    # Most tests let the guard make its own file, so there is no earlier moment to put a copy there.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "_migrate", _migrate_from_template)
        yield


@pytest.fixture(scope="session")
def postgres():
    server = PostgresServer(in_memory())
    yield server
    server.remove()


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    pooler = PgBouncer(postgres)
    yield pooler
    pooler.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """A new database of each kind, from the template."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'signoff.db'}"
    return for_one_test(request, PostgresServer.migrated_database)


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_database_url(request, tmp_path, monkeypatch):
    """A database of each kind without tables, on which the migrations really run."""
    monkeypatch.setattr(schema, "_migrate", _migrate)
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'signoff.db'}"
    return for_one_test(request, PostgresServer.new_database)


def for_one_test(request, make):
    """The URL from `make(server)`, whose database is dropped after the test."""
    url = make(server := request.getfixturevalue("postgres"))
    request.addfinalizer(lambda: server.discard(url))
    return url
