"""The database goes away, or its disk fills, under guards that stay up."""

import asyncio
import os
import resource
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.durability.host import UNASKED, Host
from tests.durability.ledger import check_promises
from tests.durability.replica import PATIENCE, open_guard
from tests.durability.stories import keep_busy, rest
from tests.support import needs
from tests.support.databases import PostgresServer, in_memory
from tests.support.soak import scaled

PAST_THE_LEASE = 60


@pytest.fixture(scope="module")
def own_postgres():
    server = PostgresServer(in_memory())
    yield server
    server.remove()


async def until(condition):
    patience = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < patience, f"still waiting for {condition}"
        await asyncio.sleep(0.05)


async def more_effects(site, count=10):
    goal = len(site.ledger.effects()) + count
    await until(lambda: len(site.ledger.effects()) >= goal)


def refusals(site):
    return sum(note["code"] == "store-unavailable" for note in site.ledger.notes("told"))


async def busy_replicas(stage, site):
    replicas = [stage.replica(site) for _ in range(2)]
    for number, replica in enumerate(replicas):
        await replica.run(keep_busy, f"replica-{number}")
    return replicas


async def check_recovery(stage, site, replicas, skip_ahead):
    """The guards that lived through it all work again, and have recorded all that they ran."""
    await more_effects(site)
    for number, replica in enumerate(replicas):
        assert (await replica.run(Host.call, f"after-{number}/1", UNASKED)).status == "ok"
        await replica.run(rest)
    skip_ahead(PAST_THE_LEASE)
    host = stage.host(site)
    outcomes = await host.repeat_everything()
    await check_promises(host.guard, site.ledger)
    assert {outcomes[id].status for id in site.ledger.effects()} == {"ok"}


async def test_postgresql_crashes_and_restarts_under_load(stage, own_postgres, skip_ahead):
    site = stage.site(own_postgres.new_database())
    replicas = await busy_replicas(stage, site)

    for _ in range(scaled(1, soak=4)):
        await more_effects(site, 5)
        refused = refusals(site)
        await asyncio.to_thread(own_postgres.stop)
        await until(lambda refused=refused: refusals(site) > refused)
        await asyncio.to_thread(own_postgres.start)

    await check_recovery(stage, site, replicas, skip_ahead)


@pytest.fixture
def small_disk():
    """A file system of 64 MiB. Only root can mount one, so elsewhere these tests are skipped."""
    with tempfile.TemporaryDirectory(prefix="signoff-disk-") as folder:
        mount = [needs.program("mount"), "-t", "tmpfs", "-o", "size=64m,mode=0755", "tmpfs", folder]
        if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("needs leave to mount a tmpfs")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(2**20))
    yield
    ballast.unlink()


async def call_until_refused(replica, name):
    """A database has some room left inside its files, which large calls use up."""
    for number in range(1000):
        memo = os.urandom(20_000).hex()
        outcome = await replica.run(Host.call, f"{name}/{number}", UNASKED, memo=memo)
        if outcome.error and outcome.error.code == "store-unavailable":
            return
    raise AssertionError("the disk never filled")


async def live_through_a_full_disk(stage, site, disk, skip_ahead):
    replicas = await busy_replicas(stage, site)
    await more_effects(site, 5)
    with filled(disk):
        await call_until_refused(replicas[0], "large")
        await asyncio.sleep(1.1)  # The signer, too, meets the full disk.
    await check_recovery(stage, site, replicas, skip_ahead)


async def test_the_disk_fills_under_sqlite_and_the_signer(small_disk, stage, skip_ahead):
    site = stage.site(folder=small_disk / ".vendo", lease="2s")
    await live_through_a_full_disk(stage, site, small_disk, skip_ahead)


async def test_the_disk_fills_under_postgresql(small_disk, stage, own_postgres, skip_ahead):
    import psycopg

    server, name = own_postgres.new_database().rsplit("/", 1)
    tables = small_disk / "tables"
    tables.mkdir()
    os.chown(tables, own_postgres.folder.stat().st_uid, -1)
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"CREATE TABLESPACE small LOCATION '{tables}'")
        admin.execute(f"ALTER DATABASE {name} SET default_tablespace = small")
    site = stage.site(f"{server}/{name}", lease="2s")

    await live_through_a_full_disk(stage, site, small_disk, skip_ahead)

    await stage.clear()
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


async def limit_files(host, size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


async def test_sqlite_files_cannot_grow(stage, skip_ahead):
    """The nearest thing to a full disk that needs no privileges."""
    site = stage.site(lease="1s")
    replica = stage.replica(site)
    await replica.run(open_guard)

    await replica.run(limit_files, 2**20)
    await call_until_refused(replica, "large")
    await replica.run(limit_files, resource.getrlimit(resource.RLIMIT_FSIZE)[0])

    await replica.run(keep_busy, "replica")
    await check_recovery(stage, site, [replica], skip_ahead)
