import asyncio
import csv
import io
import threading

import pytest

from signoff_audit import Query
from signoff_audit.events import Entry
from signoff_connectors.contract import Principal
from tests.audit.logs import AUDITOR, read_lines

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1", "a;=1", "a\n=1"]


@pytest.fixture
def exported(local_log, tmp_path):
    async def export(format, *args, **options):
        await local_log.trail.export(tmp_path / format, format, *args, by=AUDITOR, **options)
        return tmp_path / format

    return export


async def test_json_lines_are_the_hashed_bytes_and_hold_payloads_only_on_request(
    local_log, exported
):
    await local_log.grow(6)
    bob = Query(principal="bob")

    plain = (await exported("jsonl", bob)).read_bytes()
    full = read_lines(await exported("jsonl", bob, payloads=True))

    assert plain.splitlines() == [event.raw for event in await local_log.trail.events(bob)]
    assert [line["payload"]["args"]["note"] for line in full] == ["note-1.", "note-4."]
    logged = await local_log.trail.events(Query(kind="export"))
    assert [event.detail["withPayloads"] for event in logged] == [False, True]
    assert logged[0].detail["filters"] == {"principal": ["bob"]}


@pytest.mark.parametrize("separator", [",", ";"])
async def test_no_cell_becomes_a_formula(local_log, exported, separator):
    await local_log.append(
        *(
            Entry("tool-call", principal=Principal(subject=text), payload={"comment": text})
            for text in FORMULAS
        )
    )

    text = (await exported("csv", payloads=True)).read_bytes().decode("utf-8-sig")

    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    assert len(rows) > len(FORMULAS)
    assert not [c for row in rows for c in row if c.lstrip().startswith(tuple("=+-@\uff1d"))]


async def test_csv_keeps_accents_quotes_and_lines_within_excels_limits(local_log, exported):
    said = 'Zoë said "no, thanks"\nand left'
    await local_log.append(Entry("approval", payload={"comment": said, "output": "😀" * 30_000}))

    data = (await exported("csv", payloads=True)).read_bytes()

    [row] = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert data.startswith(b"\xef\xbb\xbfindex,")
    assert data.endswith(b"\r\n")
    assert (row["index"], row["kind"], row["comment"]) == ("0", "approval", said)
    assert len(row["output"].encode("utf-16-le")) // 2 <= 32_767


async def test_ocsf_has_the_required_fields_of_api_activity(local_log, exported):
    await local_log.grow(4)
    await local_log.append(Entry("config", detail={"action": "load"}))
    events = await local_log.trail.events()

    records = read_lines(await exported("ocsf"))

    assert [record["activity_id"] for record in records] == [2, 2, 3, 4, 99]
    assert [record["status_id"] for record in records] == [2, 1, 1, 1, 0]
    for record, event in zip(records, events, strict=True):
        assert (record["class_uid"], record["category_uid"]) == (6003, 6)
        assert record["type_uid"] == 600300 + record["activity_id"]
        assert abs(record["time"] - event.time.timestamp() * 1000) < 1.5
        assert record["metadata"]["uid"] == event.id
        assert record["actor"] and record["src_endpoint"] and record["severity_id"]
    assert records[1]["actor"]["user"]["uid"] == "bob"
    assert records[1]["api"]["operation"] == "tool_1"


def test_a_cancelled_export_stops_early_and_leaves_no_file(local_log, tmp_path):
    out, reported = tmp_path / "out", []
    out.mkdir()

    async def cancel_at_the_first_event():
        await local_log.grow(1100)
        loop, cancelled = asyncio.get_running_loop(), threading.Event()

        def progress(done, total):
            reported.append(done)
            loop.call_soon_threadsafe(export.cancel)
            cancelled.wait(10)

        work = local_log.trail.export(out / "events.csv", "csv", by=AUDITOR, progress=progress)
        export = asyncio.create_task(work)
        await asyncio.wait([export])
        cancelled.set()

    asyncio.run(cancel_at_the_first_event())  # It returns once the export's thread has ended.

    assert (reported, list(out.iterdir())) == ([0], [])
