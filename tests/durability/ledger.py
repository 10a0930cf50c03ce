"""What really happened and what callers were told, in a file that the guard knows nothing of."""

import json
import os
from collections import Counter, defaultdict

from tests.support.billing import events

_OPEN_ENDED = {"pending-approval", "frozen", "store-unavailable", "outcome-unknown", "interrupted"}


class Ledger:
    def __init__(self, path):
        self._path = path
        path.touch()

    def note(self, kind, id, **facts):
        """One write to a file opened for appending, so a kill leaves a whole line or none."""
        file = os.open(self._path, os.O_WRONLY | os.O_APPEND)
        os.write(file, json.dumps({"kind": kind, "id": id, **facts}).encode() + b"\n")
        os.close(file)

    def notes(self, kind):
        lines = self._path.read_text().split("\n")[:-1]
        return [note for note in map(json.loads, lines) if note["kind"] == kind]

    def effects(self):
        return Counter(note["id"] for note in self.notes("effect"))


async def check_promises(guard, ledger):
    """Hold the log against the ledger. Every call must have ended by now."""
    log = await events(guard)
    by_call = defaultdict(list)
    for event in log:
        by_call[event.call_id].append(event)

    _no_effect_twice(ledger)
    _no_effect_without_an_earlier_record(ledger, by_call)
    _nothing_acknowledged_is_lost(ledger, log, by_call)
    _nobody_was_told_an_untruth(ledger)
    _each_call_ends_once(ledger, by_call)

    await guard.audit.checkpoint()
    verification = await guard.audit.verify()
    assert verification.ok, verification.problems
    assert (verification.events, verification.unsigned) == (len(log), 0)


def _no_effect_twice(ledger):
    twice = [id for id, count in ledger.effects().items() if count > 1]
    assert not twice, f"these took effect twice: {twice}"


def _no_effect_without_an_earlier_record(ledger, by_call):
    needs = {note["id"]: note["needs"] for note in ledger.notes("tried")}
    for note in ledger.notes("effect") + ledger.notes("read"):
        committed = note["log_size"]
        earlier = [e for e in by_call[note["id"]] if committed is None or e.index < committed]
        runs = [e for e in earlier if e.detail.get("decision") == "run"]
        assert runs, f"{note['id']} ran before its decision was committed"
        voters = {e.detail["voter"]["subject"] for e in earlier if _action(e) == "approve"}
        approvals = len(voters) + len(runs[0].detail.get("grantIds", ()))
        assert approvals >= needs[note["id"]], f"{note['id']} ran without its approvals"


def _nothing_acknowledged_is_lost(ledger, log, by_call):
    for note in ledger.notes("told"):
        if note["code"] != "store-unavailable":
            logged = {e.outcome for e in by_call[note["id"]]}
            assert note["status"] in logged, f"the log does not hold {note}"
    acts = {(_action(e), _actor(e)) for e in log}
    for note in ledger.notes("acted"):
        assert (note["action"], note["id"]) in acts, f"the log does not hold {note}"


def _nobody_was_told_an_untruth(ledger):
    began, ended = ledger.effects(), {note["id"] for note in ledger.notes("effect ended")}
    reads = {note["id"] for note in ledger.notes("read")}
    final = {}
    for note in ledger.notes("told"):
        id = note["id"]
        if note["status"] == "ok":
            assert id in ended | reads, f"{id} is said to have run, and did not"
        elif _OPEN_ENDED & {note["status"], note["cause"], note["code"]}:
            continue
        else:
            assert id not in began, f"{id} ran, and its caller was told {note}"
        if id not in reads:
            assert final.setdefault(id, note) == note, f"{id} had two outcomes"


def _each_call_ends_once(ledger, by_call):
    reads = {note["id"] for note in ledger.notes("tried") if note["tool"] != "billing_refund"}
    for id, story in by_call.items():
        if id is not None:
            endings = Counter(e.detail["callKey"] for e in story if e.kind == "tool-call")
            for key in {e.detail["callKey"] for e in story}:
                # After a crash, an unasked read may have only its decision.
                assert endings[key] in ((0, 1) if id in reads else (1,)), f"{id}: {endings}"


def _action(event):
    return "settle" if event.kind == "settlement" else event.detail.get("action")


def _actor(event):
    if event.kind == "config":
        return event.principal and event.principal.subject
    return event.detail.get("voter", {}).get("subject")
