import json
from datetime import UTC, datetime
from hashlib import sha256

import pytest

from signoff_audit import Query
from signoff_audit.events import Entry
from signoff_audit.log import document
from signoff_connectors.contract import Principal
from tests.audit.logs import AUDITOR, call_event


async def test_an_event_is_one_line_and_keeps_personal_data_in_its_payload(log):
    zoe = Principal(subject="zoë", display="Zoë Q", attributes={"email": "z@example.com"})
    await log.append(Entry("tool-call", principal=zoe, run_id="", payload={"args": {"to": "Oslo"}}))

    [event] = await log.trail.events(payloads=True)
    [(salt, text)] = log.sql("SELECT salt, body FROM signoff_payloads")
    assert json.loads(event.raw) == {
        "v": 1,
        "index": 0,
        "id": event.id,
        "at": event.at,
        "kind": "tool-call",
        "principal": {"subject": "zoë", "kind": "user", "tenant": "", "roles": []},
        "payloadDigest": sha256(salt + text.encode()).hexdigest(),
    }
    assert len(salt) == 32
    assert event.payload == {"args": {"to": "Oslo"}}


async def test_any_text_and_any_number_can_be_logged_found_and_exported(log, tmp_path):
    odd = "nul\0 half\ud800 line\n\u2028 '?%s"
    deep = []
    for _ in range(400):
        deep = [deep]
    values = {odd: odd, "wei": 10**30, "huge": 10**5000, "nan": float("nan")}
    await log.append(
        Entry(
            "tool-call",
            principal=Principal(subject=odd),
            tool=odd,
            detail=values,
            payload={"args": values, "targets": [odd]},
        ),
        Entry("tool-call", payload={"output": deep, "big": "é" * 100_000}),
    )

    [event] = await log.trail.events(Query(principal=odd, tool=odd, target=odd), payloads=True)
    assert event.payload["args"]["wei"] == 10**30
    for format in ("bundle", "jsonl", "csv", "ocsf"):
        export = await log.trail.export(tmp_path / format, format, by=AUDITOR, payloads=True)
        assert export.events >= 2
    assert (await log.trail.verify()).payloads == 2


async def test_a_rolled_back_append_leaves_no_gap_and_can_be_repeated(log):
    entry = call_event(0)

    def fail(tx):
        tx.log.append(entry)
        tx.log.flush()
        raise RuntimeError

    with pytest.raises(RuntimeError):
        await log.store.write(fail)

    assert await log.append(entry) == [0]
    assert (await log.trail.verify()).ok


async def test_times_do_not_go_back_with_the_clock(local_log, at_time):
    await local_log.grow(1)
    at_time(datetime(2001, 1, 1, tzinfo=UTC))
    await local_log.grow(1)

    first, second = await local_log.trail.events()
    assert second.at == first.at


async def test_a_document_is_kept_once_under_its_hash(log):
    text = "permit\0 é\r\n"
    digests = [await log.store.write(lambda tx: tx.log.keep_document("policy", text)) for _ in "12"]

    assert digests == [sha256(text.encode()).hexdigest()] * 2
    assert await log.store.read(lambda conn: document(conn, digests[0])) == text


async def test_the_database_refuses_every_change_to_history(log):
    await log.grow(3)
    statements = [
        "UPDATE signoff_events SET tool = 'x'",
        "DELETE FROM signoff_events WHERE idx = 2",
        "UPDATE signoff_payloads SET body = '{}'",
        "DELETE FROM signoff_checkpoints",
        "DELETE FROM signoff_log_keys",
        "DELETE FROM signoff_documents",
        "INSERT OR REPLACE INTO signoff_events SELECT * FROM signoff_events"
        if log.store.database.is_local
        else "TRUNCATE signoff_events",
    ]
    for statement in statements:
        with pytest.raises(log.store.database.failures, match="append-only"):
            log.sql(statement)
    assert (await log.trail.verify()).events == 3
