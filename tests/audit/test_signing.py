import asyncio
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff.audit.keyring import Keyring
from signoff_audit import Checkpoint, Query, VerifierKey, verify_bundle
from signoff_audit.checkpoints import read_checkpoint
from signoff_audit.events import Entry
from signoff_audit.search import BLOCK
from signoff_connectors.errors import ConfigError, Conflict
from tests.audit.logs import AUDITOR, Log


def signed_size(log):
    [(note,)] = log.sql("SELECT note FROM signoff_checkpoints ORDER BY seq DESC LIMIT 1")
    return Checkpoint.parse(note).size


async def test_a_new_log_is_signed_with_a_key_that_only_its_owner_can_read(local_log):
    result = await local_log.trail.verify()

    assert (result.ok, result.events) == (True, 0)
    assert (local_log.data / "checkpoint").read_text(encoding="utf-8") == result.checkpoint
    assert stat.S_IMODE((local_log.data / "signing.key").stat().st_mode) == 0o600


async def test_signers_that_start_and_sign_together_make_one_log(database_url, tmp_path, open_log):
    async def serve():
        log = Log(tmp_path / "project", database_url)
        try:
            await log.signer.open()
            for _ in range(3):
                await log.grow(50)
            return log.signer.broken
        finally:
            log.store.close()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: asyncio.run(serve()), range(8))) == [None] * 8

    log = await open_log("project", database_url)
    result = await log.trail.verify()
    assert (result.ok, result.events, result.unsigned) == (True, 1200, 0)
    assert len(log.sql("SELECT * FROM signoff_log_keys")) == 1
    assert read_checkpoint(log.data / "checkpoint").size == 1200


async def test_an_idle_signer_does_not_wait_for_the_write_lock(local_log):
    await local_log.grow(3)
    writer = local_log.store.database.connect()
    writer.execute("BEGIN IMMEDIATE")
    try:
        await asyncio.wait_for(local_log.signer.sign(), 10)
    finally:
        writer.close()
    assert len(local_log.sql("SELECT * FROM signoff_checkpoints")) == 2


async def test_a_process_with_another_key_or_none_refuses_to_start(log, open_log, monkeypatch):
    with pytest.raises(ConfigError, match="does not exist"):
        await open_log("replica", log.url)
    Keyring(log.folder.with_name("replica") / "data").first_key()
    with pytest.raises(ConfigError, match="is another key"):
        await open_log("replica", log.url)

    monkeypatch.setenv("SIGNOFF_SIGNING_KEY_FILE", str(log.data / "signing.key"))
    replica = await open_log("replica", log.url)
    await replica.grow(2)
    assert signed_size(log) == 2


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE signoff_events SET body = replace(body, 'ok', 'no') WHERE idx = 23",
        "DELETE FROM signoff_events WHERE idx = 23",
        "DELETE FROM signoff_events WHERE idx >= 18",
        "DELETE FROM signoff_events WHERE idx >= 23",
        "UPDATE signoff_events SET leaf = x'00' WHERE idx = 18",
        "UPDATE signoff_tree_nodes SET hash = x'00'",
        "DELETE FROM signoff_tree_nodes",
        "DELETE FROM signoff_checkpoints",
    ],
)
async def test_a_tampered_tree_is_not_signed_until_an_admin_acknowledges_it(local_log, statement):
    await local_log.grow(20)
    await local_log.grow(5, sign=False)
    local_log.tamper(statement)

    await local_log.signer.sign()
    assert "signoff audit acknowledge" in local_log.signer.broken
    assert read_checkpoint(local_log.data / "checkpoint").size == 20

    await local_log.trail.acknowledge(by=AUDITOR, reason="investigated")
    await local_log.grow(20)
    assert local_log.signer.broken is None
    assert signed_size(local_log) == await local_log.trail.count()
    result = await local_log.trail.verify()
    assert any("acknowledges a break" in notice for notice in result.notices)
    is_damaged = "signoff_events" in statement and not statement.endswith(">= 23")
    assert result.ok != is_damaged


async def test_the_way_back_after_a_restore_frees_every_replica(open_log, tmp_path, monkeypatch):
    log = await open_log()
    monkeypatch.setenv("SIGNOFF_SIGNING_KEY_FILE", str(log.data / "signing.key"))
    replica = await open_log("replica", f"sqlite:///{log.data}/signoff.db")
    await log.grow(BLOCK + 10)
    log.back_up(tmp_path / "backup.db")
    await log.grow(10)
    await replica.signer.sign()
    lost = (await log.trail.checkpoint()).note

    log.restore(tmp_path / "backup.db")
    await log.grow(15)
    await replica.signer.sign()
    assert log.signer.broken
    assert replica.signer.broken
    assert signed_size(log) == BLOCK + 10

    await log.trail.acknowledge(by=AUDITOR, reason="restored Monday's backup")
    await replica.signer.sign()

    assert (log.signer.broken, replica.signer.broken) == (None, None)
    assert (await replica.trail.verify()).ok
    assert not (await log.trail.verify(since=lost)).ok
    [event] = await log.trail.events(Query(action="acknowledge-break"))
    assert (event.subject, event.detail["lostCheckpoint"]) == ("auditor", lost)
    with pytest.raises(Conflict, match="no break"):
        await log.trail.acknowledge(by=AUDITOR, reason="again")

    log.back_up(tmp_path / "acknowledged.db")
    await log.grow(1)
    log.restore(tmp_path / "acknowledged.db")
    await log.signer.sign()
    assert log.signer.broken, "an old acknowledgement does not excuse a new rollback"


async def test_a_deleted_database_is_a_break_and_not_a_fresh_start(open_log):
    await (await open_log()).grow(3)

    assert "another log" in (await open_log("project", "sqlite:///data/new.db")).signer.broken


async def test_a_pinned_key_follows_rotations(log, open_log, tmp_path):
    other_process = await open_log("project", log.url)
    await log.grow(5)
    first = await log.trail.checkpoint()
    await log.trail.rotate_key(by=AUDITOR)
    last = await log.trail.rotate_key(by=AUDITOR)
    await other_process.grow(5)
    await log.trail.export(tmp_path / "bundle", by=AUDITOR)

    assert other_process.signer.broken is None
    assert last.verifier_key != first.verifier_key
    for pinned in (first.verifier_key, last.verifier_key):
        result = await log.trail.verify(key=pinned, since=first.note)
        assert (result.ok, result.unsigned) == (True, 0)
        assert verify_bundle(tmp_path / "bundle", key=VerifierKey.parse(pinned)).ok


async def test_a_lost_key_can_be_replaced_but_does_not_vouch_for_the_new_one(open_log, tmp_path):
    log = await open_log()
    await log.grow(5)
    old = (await log.trail.checkpoint()).verifier_key
    (log.data / "signing.key").unlink()

    new = await log.trail.rotate_key(by=AUDITOR, lost=True)

    assert (await open_log()).signer.broken is None
    assert not (await log.trail.verify(key=old)).ok
    result = await log.trail.verify(key=new.verifier_key)
    assert (result.ok, "lost key" in result.notices[0]) == (True, True)


async def test_a_backup_from_before_a_rotation_goes_on_under_the_newer_key(open_log, tmp_path):
    log = await open_log()
    await log.grow(5)
    log.back_up(tmp_path / "backup.db")
    old = (await log.trail.checkpoint()).verifier_key
    new = (await log.trail.rotate_key(by=AUDITOR)).verifier_key
    running = await open_log()
    log.restore(tmp_path / "backup.db")
    await running.signer.sign()
    assert running.signer.broken

    head = await log.trail.acknowledge(by=AUDITOR, reason="restored")
    await running.grow(1)

    assert (head.verifier_key, running.signer.broken) == (new, None)
    assert (await log.trail.verify(key=new)).ok
    assert not (await log.trail.verify(key=old)).ok
    rotation, acknowledgement = await log.trail.events(Query(kind="config"))
    assert (rotation.detail["previousKey"], rotation.detail["handedOver"]) == (old, False)
    assert "it has 5 events, but 6 were signed" in acknowledgement.detail["cause"]


@pytest.mark.parametrize("is_replaced", [False, True])
async def test_a_restored_log_whose_key_is_lost_goes_on_only_when_told(
    open_log, tmp_path, is_replaced
):
    log = await open_log()
    await log.grow(5)
    log.back_up(tmp_path / "backup.db")
    await log.grow(5)
    log.restore(tmp_path / "backup.db")
    (log.data / "signing.key").unlink()
    if is_replaced:
        Keyring(log.data).first_key()

    restarted = Log(tmp_path / "project", log.url)
    with closing(restarted.store):
        with pytest.raises(Conflict, match="audit acknowledge"):
            await restarted.trail.rotate_key(by=AUDITOR, lost=True)
        with pytest.raises(ConfigError, match="add --lost-key"):
            await restarted.trail.acknowledge(by=AUDITOR, reason="restored")
        head = await restarted.trail.acknowledge(by=AUDITOR, reason="restored", lost_key=True)

    assert (await open_log()).signer.broken is None
    assert (await log.trail.verify(key=head.verifier_key)).ok


async def test_a_retired_key_does_not_come_back_with_an_older_backup(open_log, tmp_path):
    log = await open_log()
    log.back_up(tmp_path / "backup.db")
    await log.trail.rotate_key(by=AUDITOR)
    newest = Keyring(tmp_path / "elsewhere")
    newest.first_key()
    await log.trail.rotate_key(by=AUDITOR, new_key_file=newest.key_file)
    log.restore(tmp_path / "backup.db")

    with pytest.raises(ConfigError, match=r"2 were signed here.*add --lost-key"):
        await log.trail.acknowledge(by=AUDITOR, reason="restored")


async def test_of_two_replicas_that_acknowledge_at_once_one_sets_the_key(open_log, tmp_path):
    log = await open_log()
    log.back_up(tmp_path / "backup.db")
    await log.grow(3)
    shutil.copytree(log.data, tmp_path / "replica" / log.data.name)
    replica = await open_log("replica", f"sqlite:///{log.data}/signoff.db")
    new = (await log.trail.rotate_key(by=AUDITOR)).verifier_key
    log.restore(tmp_path / "backup.db")
    write = replica.store.write

    async def late(change, **how):
        await log.trail.acknowledge(by=AUDITOR, reason="first")
        return await write(change, **how)

    replica.store.write = late
    with pytest.raises(Conflict, match="just replaced the key"):
        await replica.trail.acknowledge(by=AUDITOR, reason="second")

    assert (await log.trail.verify(key=new)).ok


async def test_another_guards_log_cannot_be_taken_over_by_mistake(open_log, tmp_path):
    await (await open_log()).grow(3)
    other = await open_log("other")
    key = (await other.trail.checkpoint()).verifier_key

    mistaken = Log(tmp_path / "project", f"sqlite:///{other.data}/signoff.db")
    with closing(mistaken.store), pytest.raises(ConfigError, match="another log"):
        await mistaken.trail.acknowledge(by=AUDITOR, reason="restored", lost_key=True)

    assert (await other.trail.verify(key=key)).ok


async def test_a_rotation_cut_short_before_the_rename_loses_no_key(open_log, monkeypatch):
    log = await open_log()
    with monkeypatch.context() as crash:
        crash.setattr(Keyring, "adopt_next_key", lambda *_: None)
        await log.trail.rotate_key(by=AUDITOR)

    restarted = await open_log()
    await restarted.grow(1)
    assert signed_size(restarted) == 2


def test_a_note_is_accepted_for_a_known_signature_among_unknown_ones():
    keys = [Ed25519PrivateKey.generate() for _ in range(17)]
    checkpoint = Checkpoint.sign("log", 3, bytes(32), *keys[1:])
    altered = Checkpoint.parse(checkpoint.note.replace("\n3\n", "\n4\n"))

    assert checkpoint.is_signed_by(VerifierKey.of("log", keys[-1]))
    assert not checkpoint.is_signed_by(VerifierKey.of("log", keys[0]))
    assert not altered.is_signed_by(VerifierKey.of("log", keys[-1]))


async def test_a_block_is_indexed_in_a_few_statements(local_log):
    # Each is a wait for the interpreter's lock, with the database's lock held.
    statements = []
    await local_log.store.write(lambda tx: tx.db.set_trace_callback(statements.append))

    await local_log.append(*(Entry("tool-call", run_id=f"run-{n}") for n in range(BLOCK)))
    await local_log.signer.sign()

    assert local_log.sql("SELECT count(*) FROM signoff_event_index")[0][0] > BLOCK
    assert 0 < sum("signoff_event_index" in sql for sql in statements) < 10
