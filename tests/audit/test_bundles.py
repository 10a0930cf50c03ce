import json
from datetime import UTC, datetime

import pytest

from signoff_audit import Checkpoint, Query, VerifierKey, verify_bundle
from signoff_connectors.errors import ConfigError
from tests.audit.logs import AUDITOR, POLICY, edit_lines, read_lines

SECOND_DAY = Query(start="2020-01-02", end="2020-01-02")


@pytest.fixture
async def export(local_log, at_time, tmp_path):
    """Exports from a log with ten events on each of three days."""
    for day in (1, 2, 3):
        at_time(datetime(2020, 1, day, 12, tzinfo=UTC))
        await local_log.grow(10)
    at_time(None)

    async def bundle(query=None, **options):
        folder = tmp_path / f"bundle-{await local_log.trail.count()}"
        await local_log.trail.export(folder, query=query or Query(), by=AUDITOR, **options)
        return folder

    return bundle


def replace(line, old, new):
    return lambda lines: lines.__setitem__(line, lines[line].replace(old, new))


def drop(line):
    return lambda lines: lines.pop(line)


async def test_a_whole_bundle_holds_the_hashed_bytes_payloads_and_policy(log, tmp_path):
    await log.grow(30)
    folder = tmp_path / "bundle"
    await log.trail.export(folder, by=AUDITOR)
    head = await log.trail.checkpoint()

    result = verify_bundle(folder, key=VerifierKey.parse(head.verifier_key))

    assert (result.ok, result.scope, result.events, result.payloads) == (True, "whole", 31, 30)
    events = await log.trail.events()
    assert (folder / "events.jsonl").read_bytes().splitlines() == [event.raw for event in events]
    assert (events[-1].kind, events[-1].subject) == ("export", "auditor")
    assert "note-7." in read_lines(folder / "payloads.jsonl")[7]["payload"]
    assert [path.read_text() for path in folder.glob("documents/*.cedar")] == [POLICY]


@pytest.mark.parametrize(
    ("name", "change", "index", "words"),
    [
        ("events.jsonl", replace(12, b"agent-2", b"agent-9"), 12, "was changed"),
        ("events.jsonl", replace(12, b"{", b"["), 12, "was changed"),
        ("events.jsonl", drop(12), 12, "missing"),
        ("events.jsonl", drop(-1), 30, "missing"),
        ("events.jsonl", list.clear, 0, "missing"),
        ("events.jsonl", list.reverse, 0, "out of place"),
        ("events.jsonl", lambda lines: lines.insert(12, lines[3]), 12, "out of place"),
        ("events.jsonl", lambda lines: lines.append(lines[3]), 31, "was added"),
        ("payloads.jsonl", replace(12, b"note-", b"x"), 12, "payload was changed"),
        ("payloads.jsonl", drop(12), 12, "no erasure"),
        ("payloads.jsonl", lambda lines: lines.append(lines[3]), 3, "repeated"),
        ("payloads.jsonl", replace(12, b"salt", b"x"), None, "line 13 is malformed"),
        ("checkpoint", replace(1, b"31", b"30"), 30, "checkpoint was changed"),
        ("checkpoint", list.clear, None, "not a checkpoint"),
        ("key", replace(0, b"signoff", b"other"), None, "verifier key"),
    ],
)
async def test_a_changed_bundle_fails_at_the_right_event(export, name, change, index, words):
    folder = await export()
    edit_lines(folder / name, change)

    result = verify_bundle(folder)

    assert (result.ok, result.first_bad_index) == (False, index)
    assert words in result.problems[0].message


async def test_an_edit_is_caught_without_the_list_of_leaves_or_with_a_changed_policy(export):
    edited, other_policy = await export(), await export()
    edit_lines(edited / "events.jsonl", replace(12, b"agent-2", b"agent-9"))
    (edited / "leaves").unlink()
    next(other_policy.glob("documents/*")).write_text("forbid (principal, action, resource);")

    assert "another root" in verify_bundle(edited).problems[0].message
    assert "document" in verify_bundle(other_policy).problems[0].message


async def test_a_bundle_that_went_through_windows_still_verifies(export):
    folder = await export(SECOND_DAY)
    for path in folder.iterdir():
        if path.is_file():
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))

    assert verify_bundle(folder).ok


async def test_a_period_is_proved_complete(export):
    folder = await export(SECOND_DAY)
    result = verify_bundle(folder)

    assert (result.ok, result.scope) == (True, "period")
    assert [line["index"] for line in read_lines(folder / "events.jsonl")] == list(range(10, 20))
    for query in (Query(start="2020-01-02"), Query(end="2019-01-01"), Query(start="2999-01-01")):
        assert verify_bundle(await export(query)).scope == "period"


@pytest.mark.parametrize("line", [0, 4, 9])
async def test_an_event_cannot_be_left_out_of_a_period(export, line):
    folder = await export(SECOND_DAY)
    for name in ("events.jsonl", "payloads.jsonl", "proofs.jsonl"):
        edit_lines(folder / name, drop(line))

    [problem] = verify_bundle(folder).problems
    assert str(problem).startswith(f"event {10 + line}: missing from the period")


async def test_a_period_cannot_be_passed_off_as_a_longer_one(export):
    folder = await export(SECOND_DAY)
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"end": "2020-02-01T00:00:00Z"}))

    assert verify_bundle(folder).first_bad_index == 20


async def test_a_selection_is_proved_to_be_in_the_log_and_says_that_this_is_all(export):
    folder = await export(Query(principal="bob"))
    result = verify_bundle(folder)
    assert (result.ok, result.scope, result.events) == (True, "selection", 10)
    assert "not that no other event matches" in result.notices[-1]
    assert b"alice" not in b"".join(p.read_bytes() for p in folder.iterdir() if p.is_file())

    edit_lines(folder / "events.jsonl", replace(2, b"agent-2", b"agent-9"))
    assert [problem.index for problem in verify_bundle(folder).problems] == [7]


async def test_a_bundle_is_held_against_an_earlier_checkpoint(export, local_log):
    before = await export()
    kept = Checkpoint.parse((await local_log.trail.checkpoint()).note)
    await local_log.grow(5)

    assert verify_bundle(await export(), since=kept).ok
    assert verify_bundle(await export(SECOND_DAY, since=kept.note), since=kept).ok
    assert "--extends" in verify_bundle(await export(SECOND_DAY), since=kept).problems[0].message
    later = Checkpoint.parse((await local_log.trail.checkpoint()).note)
    assert "older copy" in verify_bundle(before, since=later).problems[0].message


async def test_bundles_verify_after_an_erasure(export, local_log):
    await local_log.trail.erase(subject="bob", by=AUDITOR)

    for query, erased in ((Query(), 10), (SECOND_DAY, 4), (Query(tool="tool_1"), 2)):
        result = verify_bundle(await export(query))
        assert (result.ok, result.erased) == (True, erased)


async def test_an_export_never_overwrites_a_folder_or_is_logged_when_refused(export, local_log):
    folder = await export()

    with pytest.raises(ConfigError, match="already exists"):
        await local_log.trail.export(folder, by=AUDITOR)
    with pytest.raises(ConfigError, match="not a bundle"):
        verify_bundle(folder / "documents")
    assert await local_log.trail.count(Query(kind="export")) == 1
