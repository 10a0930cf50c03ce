"""Each sample was stored by a release. Every later one must open it whole, and carry on from it."""

import json
import shutil
import time
from contextlib import closing
from datetime import datetime

import pytest
from sqlalchemy import inspect

from signoff import Guard
from signoff.server.tokens import Tokens
from signoff.store import Store
from signoff.store.database import database_at
from signoff_audit import Query, VerifierKey, verify_bundle
from signoff_audit.log import log_size
from tests.compatibility import acme
from tests.compatibility.sample import DAVE, ERIN, READ, SAMPLES, Billing
from tests.support import needs
from tests.support.billing import ALICE, BOB, CAROL, refund

FIRST = sorted(SAMPLES.glob("0.1-*/"))
LATER = sorted(set(SAMPLES.glob("*/")) - set(FIRST))


def each_of(samples):
    return pytest.mark.parametrize("sample", samples, ids=lambda sample: sample.name)


each_sample = each_of(FIRST + LATER)


@pytest.fixture(autouse=True)
def _an_hour_after_it_was_stored(sample, skip_ahead):
    """A grant lasts 90 days at most, and a sample must last longer."""
    last = json.loads((sample / "bundle/events.jsonl").read_text().splitlines()[-1])
    skip_ahead(datetime.fromisoformat(last["at"]).timestamp() + 3600 - time.time())


def facts(sample):
    return json.loads((sample / "facts.json").read_text())


def restored_database(sample, request):
    if not (dump := sample / "database.sql").exists():
        return None
    url = request.getfixturevalue("postgres").new_database()
    with needs.module("psycopg").connect(url) as connection:
        connection.execute(dump.read_bytes())
    return url


@each_sample
def test_a_stored_bundle_verifies_under_the_key_that_its_log_began_with(sample):
    result = verify_bundle(sample / "bundle", key=VerifierKey.parse(facts(sample)["firstKey"]))
    assert (result.ok, result.events) == (True, facts(sample)["bundleEvents"])


@each_sample
async def test_a_stored_project_opens_and_carries_on(sample, tmp_path, request):
    project, billing = shutil.copytree(sample / "project", tmp_path / ".vendo"), Billing()
    database = restored_database(sample, request)
    async with Guard(project, connectors=[billing], database=database) as guard:

        async def repeat(amount, id, ctx=ALICE):
            return await guard.call(refund(amount, id), ctx)

        assert (await guard.audit.verify(key=facts(sample)["firstKey"])).ok
        assert (await repeat(100, "done")).output == {"invoice": "A", "amount": 100}
        assert (await repeat(13, "unknown")).is_unknown
        assert "identical call" in (await guard.explain(refund(13.0, "twin"), ALICE)).concern
        assert (await repeat(200, "erased", DAVE)).error.code == "erased"
        assert "Wrong invoice" in (await repeat(300, "denied")).reason
        assert billing.refunds == []

        if sample in LATER:  # It knows that it is a copy, so its parked calls lost their votes.
            for parked in (await repeat(400, "approved"), await repeat(4000, "one of two")):
                assert "restored or copied" in parked.reason
                await guard.approvals.approve(parked.approval_id, by=BOB)
        await repeat(400, "approved")
        [waiting] = await guard.approvals.pending(by=CAROL)
        await guard.approvals.approve(waiting.id, by=CAROL)
        await repeat(4000, "one of two")
        await repeat(2000, "under the grant", ERIN)
        assert "limit" in (await repeat(1, "past the limit", ERIN)).reason
        assert billing.refunds == [400, 4000, 2000]

        assert (await guard.call(READ, ALICE)).status == "ok", "its pin still matches"
        assert (
            await guard.call(READ, ALICE.model_copy(update={"agent": "frozen"}))
        ).cause == "frozen"
        assert (await Tokens(guard).find(facts(sample)["token"])).state == "live"
        await guard.audit.checkpoint()
        assert (await guard.audit.verify(key=facts(sample)["firstKey"])).ok


@each_sample
async def test_a_stored_log_gives_the_account_of_each_call(sample, tmp_path, request):
    project = shutil.copytree(sample / "project", tmp_path / ".vendo")
    database = restored_database(sample, request)
    async with Guard(project, connectors=[Billing()], database=database) as guard:
        calls = await guard.audit.calls(Query(tool="billing_refund"))
        [bob] = [each for each in await guard.audit.access() if each.subject == "bob"]

    approved = {"approvers": ["bob"]}
    parked = approved if sample in FIRST else {"void_votes": ["bob"]}
    assert {call.call_id: (call.outcome, call.people()) for call in calls} == {
        **dict.fromkeys(("done", "erased", "granted"), ("ok", approved)),
        "unknown": ("unknown", approved),
        "denied": ("denied", {"denied_by": ["bob"]}),
        "approved": ("approved" if sample in FIRST else "pending-approval", parked),
        "one of two": ("pending-approval", parked),
    }
    assert (bob.roles, bob.approved, bob.denied) == (["approver"], 6 if sample in FIRST else 4, 1)


@each_of(LATER)
def test_a_stored_bundle_of_a_tenant_or_without_payloads_verifies(sample):
    key = VerifierKey.parse(facts(sample)["firstKey"])
    tenants, bare = (verify_bundle(sample / name, key=key) for name in acme.BUNDLES)

    assert (tenants.ok, tenants.scope) == (True, "tenant")
    assert (bare.ok, bare.scope, bare.payloads) == (True, "whole", 0) and bare.withheld


@each_of(LATER)
async def test_what_the_second_schema_added_carries_on(sample, tmp_path, request):
    project = shutil.copytree(sample / "project", tmp_path / ".vendo")
    database, fred = restored_database(sample, request), acme.FRED
    async with Guard(project, connectors=[acme.Shop()], database=database) as guard:
        amended = await guard.call(acme.pay(900, "amended"), fred)
        assert (amended.amended, amended.output["amount"]) == ({"amount": 600}, 600)
        for kind, count in ("question", 2), ("send", 1):
            assert await guard.audit.count(Query(kind=kind)) == count

        assert (await guard.call(acme.pay(401, "past the cap"), fred)).cause == "limit"
        assert (await guard.call(acme.shell("shopctl status"), fred)).status == "ok"
        assert "stranger's text" in (await guard.call(acme.FETCH, fred)).reason
        assert (await guard.call(acme.shell("rm a"), fred)).status == "pending-approval"
        assert (await guard.call(acme.shell("rm b"), fred)).cause == "too-many-waiting"
        at_night = fred.model_copy(update={"agent": "night-job"})
        assert (await guard.call(acme.FETCH, at_night)).cause == "frozen"

        push = await guard.call(acme.shell("git push origin main", "waiting"), fred)
        await guard.approvals.approve(push.approval_id, by=acme.GINA)
        assert (await guard.resume(push.approval_id)).status == "ok"
        assert await acme.vault(guard).get(acme.SIGN_IN[0]) == acme.SIGN_IN[1]


@each_of(FIRST)
async def test_a_secret_that_an_old_call_returned_is_deleted(sample, tmp_path, request, skip_ahead):
    project = shutil.copytree(sample / "project", tmp_path / ".vendo")
    url = restored_database(sample, request) or "sqlite:///data/signoff.db"
    with closing(database_at(url, project).connect()) as db:
        sql = "SELECT idx FROM signoff_events WHERE kind = 'tool-call' AND body LIKE ?"
        [(index,)] = db.execute(sql, ('%"callId":"done"%',)).fetchall()
        db.execute("DELETE FROM signoff_payloads WHERE idx = ?", (index,))
        payload = index, bytes(32), '{"output":{"invoice":"[redacted]"}}'
        db.execute("INSERT INTO signoff_payloads (idx, salt, body) VALUES (?, ?, ?)", payload)
    skip_ahead(24 * 3600)

    async with Guard(project, connectors=[Billing()], database=url) as guard:
        assert (await guard.call(refund(100, "done"), ALICE)).error.code == "erased"
        sql = "SELECT outcome FROM signoff_calls UNION SELECT value FROM signoff_state"
        stored = await guard.internals.store.read(lambda db: db.execute(sql).fetchall())
        assert '"amount":100}' not in repr(stored).replace("\\", "").replace(" ", "")


# The statement by which the first release appends, as it does before it runs any call.
FIRST_RELEASE_APPENDS = (
    "INSERT INTO signoff_events (idx, at, kind, subject, tool, risk, outcome, leaf, body)"
    " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
)


@each_of(FIRST)
def test_a_process_of_the_first_release_cannot_append_after_a_migration(sample, tmp_path, request):
    project = shutil.copytree(sample / "project", tmp_path / ".vendo")
    url = restored_database(sample, request) or "sqlite:///data/signoff.db"
    database = database_at(url, project)

    with closing(database.connect()) as running:

        def append():
            event = log_size(running), "", "config", None, None, None, None, b"", "{}"
            running.executemany(FIRST_RELEASE_APPENDS, [event])

        append()
        Store(url, project).close()
        with pytest.raises(database.failures, match="a newer signoff has upgraded it"):
            append()


def schema_of(url, folder):
    """Each table's columns, key and indexes, and the triggers."""
    with closing(Store(url, folder)) as store, store.database.engine().connect() as connection:
        inspector = inspect(connection)
        tables = {
            table: (
                sorted(
                    (c["name"], str(c["type"]), c["nullable"], c["default"])
                    for c in inspector.get_columns(table)
                ),
                inspector.get_pk_constraint(table)["constrained_columns"],
                sorted(
                    (i["name"], i["column_names"], i["unique"])
                    for i in inspector.get_indexes(table)
                ),
            )
            for table in inspector.get_table_names()
        }
        triggers = (
            "SELECT sql FROM sqlite_master WHERE type = 'trigger'"
            if connection.dialect.name == "sqlite"
            else "SELECT pg_get_triggerdef(oid) FROM pg_trigger"
        )
        return tables, sorted(connection.exec_driver_sql(triggers).scalars())


@each_sample
def test_a_migrated_database_has_the_schema_of_a_new_one(sample, tmp_path, request):
    project = shutil.copytree(sample / "project", tmp_path / ".vendo")
    old = restored_database(sample, request)
    new = request.getfixturevalue("postgres").new_database() if old else "sqlite:///new.db"

    tables, triggers = schema_of(old or "sqlite:///data/signoff.db", project)

    assert "signoff_calls" in tables and triggers
    assert (tables, triggers) == schema_of(new, project)
