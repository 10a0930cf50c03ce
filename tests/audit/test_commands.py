"""`signoff audit`, on a project whose connectors and policy cannot even be loaded."""

import asyncio
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from signoff import ToolCall
from signoff.cli import main
from tests.audit.logs import Log, copy_database
from tests.support.billing import ALICE, BOB, Shop, refund


@pytest.fixture
def folder(tmp_path):
    shop = Shop(tmp_path / ".vendo", None)

    async def work():
        async with shop.open() as guard:
            await guard.call(ToolCall(tool="billing_get_invoice", args={"invoice": "A"}), ALICE)
            call = refund(invoice="A\x1b[2J\nOutcome  forged")
            parked = await guard.call(call, ALICE)
            await guard.approvals.approve(parked.approval_id, by=BOB, comment="checked\x1b[2J")
            await guard.call(call, ALICE)

    asyncio.run(work())
    shop.policy("broken")
    shop.settings(plugins=["no_such_module:connector"])
    return shop.folder


@pytest.fixture
def audit(folder, monkeypatch, capsys):
    def run(*args, folder=folder):
        monkeypatch.setattr(
            sys, "argv", ["signoff", "--dir", str(folder), "audit", *map(str, args)]
        )
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        objects = [json.loads(line) for line in out.splitlines()] if "--json" in args else None
        return SimpleNamespace(code=ended.value.code, out=out, err=err, objects=objects)

    return run


def test_list_shows_who_and_what_and_pages_by_index(audit):
    everything = audit("list", "--json").objects
    table = audit("list", "--principal", "alice", "--risk", "destructive", "--from", "1h").out
    page = audit("list", "--after", 1, "--limit", 2, "--json").objects

    assert [event["index"] for event in everything] == list(range(7))
    assert page == everything[2:4]
    assert audit("list", "--newest-first", "--json").objects == everything[::-1]
    assert table.splitlines()[-1].split()[3:] == (
        ["tool-call", "alice", "billing_refund", "billing", "billing", "destructive", "ok"]
    )
    assert "approved by bob" in table
    assert "--after 1" in audit("list", "--limit", 2).err
    assert "args" in audit("list", "--call-id", "c1", "--payloads", "--json").objects[0]["payload"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["list", "--from", "01/12/2026"], "ambiguous"),
        (["list", "--from", "2026-12-02", "--to", "2026-12-01"], "is not before"),
        (["list", "--risk", "destuctive"], "is not one of"),
        (["erase"], "--subject"),
        (["verify", "--key", "nonsense"], "not a verifier key"),
        (["verify", "--key", "log.ky"], 'There is no file "log.ky"'),
        (["report", "--out", "absent/week.PDF"], "The report is HTML"),
        (["export", "--out", "absent/calls.xlsx"], "cannot be .xlsx"),
        (["verify", "--since", "absent"], "cannot be read"),
        (["export", "--out", "absent/events.csv"], "does not exist"),
    ],
)
def test_bad_usage_names_its_cause(audit, args, words):
    result = audit(*args)

    assert (result.code, words in result.err) == (2, True)


def test_show_tells_the_story_and_text_from_a_model_stays_text(audit):
    out = audit("show", "c1").out

    for words in ("billing_refund", "destructive (declared", "approved by bob", "reads-run"):
        assert words in out
    assert "\x1b" not in out
    assert [line.split() for line in out.splitlines() if line.startswith("Outcome")] == [
        ["Outcome", "ok"]
    ]
    assert audit("show", "999").code == 1


def test_an_outsider_verifies_a_bundle_with_no_project(audit, tmp_path):
    key, kept, bundle = audit("key").out.strip(), tmp_path / "kept", tmp_path / "bundle"
    kept.write_text(audit("checkpoint").out, encoding="utf-8-sig", newline="\r\n")
    assert audit("export", "--format", "bundle", "--out", bundle).code == 0
    verify = ("verify", "--bundle", bundle, "--key", key, "--since", kept)

    passed = audit(*verify, folder=tmp_path / "nowhere")
    events = bundle / "events.jsonl"
    events.write_text(events.read_text().replace('["bob"]', '["eve"]'))
    failed = audit(*verify, folder=tmp_path / "nowhere")

    assert (passed.code, "taken on trust" in passed.out) == (0, False)
    assert (failed.code, "first bad index is 4" in failed.out) == (1, True)
    assert not (tmp_path / "nowhere").exists()


@pytest.mark.parametrize("of_bundle", [True, False])
def test_verify_names_the_key_and_the_checkpoint_that_it_held_the_log_to(
    audit, tmp_path, of_bundle
):
    key, note, kept = audit("key").out.strip(), audit("checkpoint").out, tmp_path / "kept"
    kept.write_text(note, encoding="utf-8")
    audit("export", "--out", tmp_path / "bundle")
    verify = ("verify", "--bundle", tmp_path / "bundle") if of_bundle else ("verify",)
    given = (*verify, "--key", key, "--since", kept)

    out, [result] = audit(*given).out, audit(*given, "--json").objects

    assert f"the earlier checkpoint of 7 events, root {note.splitlines()[2]}" in out
    assert "this is the key given with --key" in out
    assert (result["extends"], result["keyPinned"], result["pinnedKey"]) == (note, True, key)
    kept.write_text(note.replace("\n7\n", "\n6\n"), encoding="utf-8")
    for unproved in (audit(*verify).out, audit(*given).out):
        assert "Extends" not in unproved and "Pinned" not in unproved
    assert "extends" not in audit(*given, "--json").objects[0]


def test_acknowledge_does_not_ask_to_be_run(audit, folder, tmp_path, caplog):
    copy_database(folder / "data/signoff.db", tmp_path / "backup")
    audit("hold", "--reason", "to be lost")
    copy_database(tmp_path / "backup", folder / "data/signoff.db")

    assert audit("acknowledge", "--reason", "restored").code == 0
    assert caplog.text == ""


def test_reading_verifying_and_exporting_need_no_private_key(audit, folder, tmp_path):
    (folder / "data/signing.key").unlink()
    before = (folder / "data/signoff.db").read_bytes()

    assert "taken on trust" in audit("verify").out
    assert (folder / "data/signoff.db").read_bytes() == before
    assert audit("export", "--out", tmp_path / "bundle", "--json").objects[0]["events"] == 7
    assert audit("verify", "--bundle", tmp_path / "bundle").code == 0


def test_verify_does_not_pass_a_log_that_is_not_there(audit, tmp_path):
    (tmp_path / "empty").mkdir()
    result = audit("verify", folder=tmp_path / "empty")

    assert (result.code, "no audit log" in result.err) == (1, True)


def test_erase_says_what_a_hold_kept(audit):
    [hold] = audit("hold", "--subject", "alice", "--reason", "case 7", "--json").objects
    assert "case 7" in audit("holds").out
    held = audit("erase", "--subject", "alice")
    assert (held.code, "legal hold" in held.out) == (1, True)

    audit("release", hold["id"])
    assert (
        "Would erase 6 payloads of 2 calls" in audit("erase", "--subject", "alice", "--dry-run").out
    )
    assert audit("erase", "--subject", "alice").code == 0
    assert "(erased)" in audit("show", "c1").out
    assert "6 erased on record" in audit("verify").out


def test_rotate_key_and_report(audit, tmp_path):
    old = audit("key").out.strip()

    assert old not in audit("rotate-key").out
    verified = audit("verify", "--key", old)
    assert (verified.code, f"{old}, given with --key" in verified.out) == (0, True)
    assert audit("report", "--from", "7d", "--to", "today", "--out", tmp_path / "r.html").code == 0
    assert "Signing key replaced" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_tail_prints_recent_events_and_then_new_ones(folder):
    command = [sys.executable, "-m", "signoff", "--dir", folder, "audit", "tail", "-n1", "--json"]
    log = Log(folder)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as tail:
        try:
            recent = json.loads(tail.stdout.readline())
            asyncio.run(log.grow(1))
            new = json.loads(tail.stdout.readline())
        finally:
            tail.terminate()
            log.store.close()

    assert (recent["index"], new["index"]) == (6, 7)
