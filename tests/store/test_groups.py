"""Calls that share a transaction, and the commits that are made on a caller's own loop."""

import asyncio
import signal
import sqlite3
import threading
from contextlib import asynccontextmanager, closing, nullcontext

import pytest

from signoff import RunContext, ToolCall, ToolOutcome
from signoff.store import Store, StoreUnavailable, writer
from signoff.store.namespaces import Namespace
from signoff_audit.events import Entry
from tests.support.billing import ADMIN, ALICE, ALLOW_ALL, Shop, events, refund
from tests.support.distance import at_a_distance
from tests.support.workbench import dev, workbench

CAP = {"sum": "amount", "max": 1000, "window": "1h", "tools": ["billing_refund"]}


async def as_one_group(guard, *work):
    """Each is begun in turn while the writer is held, and so they are committed together."""
    store, release = guard.internals.store, threading.Event()
    held, tasks = store.write(lambda tx: release.wait(30), alone=True), []
    for each in work:
        tasks.append(asyncio.ensure_future(each))
        await asyncio.sleep(0.02)
    release.set()
    await held
    return await asyncio.gather(*tasks)


async def opened(shop, policy=ALLOW_ALL):
    shop.policy(policy)
    guard = shop.open()
    await guard.call(ToolCall(tool="billing_get_invoice", args={"invoice": "A"}), ALICE)
    return guard


async def test_each_member_sees_what_the_earlier_ones_used_of_a_limit(shop):
    shop.settings(limits=[CAP])
    guard = await opened(shop)

    for start in 0, 10:
        calls = [guard.call(refund(150, f"c{n}", f"{n}"), ALICE) for n in range(start, start + 4)]
        await as_one_group(guard, *calls)

    assert shop.refunds == [150] * 6
    assert len((await guard.approvals.page("pending")).items) == 2


@pytest.mark.parametrize("id", ["c1", None])
async def test_a_call_and_its_repeats_in_one_group_run_once(shop, id):
    guard = await opened(shop)

    outcomes = await as_one_group(guard, *(guard.call(refund(id=id), ALICE) for _ in range(3)))

    assert shop.refunds == [500]
    assert [outcome.output for outcome in outcomes] == [{"refunded": 500, "number": 1}] * 3


async def test_a_freeze_stops_the_members_after_it(shop):
    guard = await opened(shop)

    before, _, after = await as_one_group(
        guard,
        guard.call(refund(1, "c1"), ALICE),
        guard.freezes.freeze(by=ADMIN, tenant=""),
        guard.call(refund(2, "c2"), ALICE),
    )

    assert (before.status, after.cause, shop.refunds) == ("ok", "frozen", [1])


async def test_a_lifted_freeze_lets_the_members_after_it_run(shop):
    guard = await opened(shop)
    await guard.freezes.freeze(by=ADMIN)

    before, _, after = await as_one_group(
        guard,
        guard.call(refund(1, "c1"), ALICE),
        guard.freezes.unfreeze(by=ADMIN),
        guard.call(refund(2, "c2"), ALICE),
    )

    assert (before.cause, after.status, shop.refunds) == ("frozen", "ok", [2])


async def test_a_member_asks_when_an_earlier_one_may_read_untrusted_text(shop):
    guard = shop.open(workbench())
    await guard.call(dev("get_order"), ALICE)
    first, second = (dev("fetch", url=f"https://{host}.example") for host in "ab")

    calls = [guard.call(call, ALICE) for call in (first, dev("get_ticket"), second)]
    before, _, after = await as_one_group(guard, *calls)

    assert (before.status, after.status) == ("ok", "pending-approval")


async def test_a_member_asks_when_an_earlier_one_has_left_its_twin_unknown(shop):
    guard = await opened(shop)
    claim = await guard.begin(refund(id="first"), ALICE)

    _, twin = await as_one_group(
        guard,
        guard.finish(claim, ToolOutcome.unknown("The bank did not answer")),
        guard.call(refund(id="second"), ALICE),
    )

    assert (twin.status, shop.refunds) == ("pending-approval", [])


async def test_members_count_each_others_denials_and_number_their_tenants_events(shop):
    rules = """
    forbid (principal, action, resource)
    when { context.input has amount && context.input.amount > 9 };
    forbid (principal, action, resource) when { context.run.denials >= 2 };
    """
    guard = await opened(shop, ALLOW_ALL + rules)
    acme = RunContext(principal=ALICE.principal.model_copy(update={"tenant": "acme"}), run_id="r")

    calls = [guard.call(refund(n, f"c{n}"), acme) for n in (1, 10, 11, 2)]
    outcomes = await as_one_group(guard, *calls)

    assert [outcome.status for outcome in outcomes] == ["ok", "blocked", "blocked", "blocked"]
    assert sorted(e.tenant_index for e in await events(guard, tenant="acme")) == list(range(8))


async def test_a_write_that_was_held_back_fails_only_its_own_member(database_url):
    def put(key):
        return store.write(lambda tx: Namespace(tx.db, "test").put(key, 1))

    def clash(tx):
        tx.db.executemany("INSERT INTO signoff_state VALUES ('test', 'twice', ?)", ["1", "2"])

    with closing(Store(database_url)) as store:
        a, failed, b = await asyncio.gather(
            put("a"), store.write(clash), put("b"), return_exceptions=True
        )

        assert (a, type(failed), b) == (None, StoreUnavailable, None)
        assert await store.read(lambda db: Namespace(db, "test").items()) == [("a", 1), ("b", 1)]


@pytest.mark.parametrize("callers", [1, 20])
async def test_calls_under_a_limit_take_four_round_trips_however_many(tmp_path, postgres, callers):
    with at_a_distance(postgres.migrated_database()) as distant:
        shop = Shop(tmp_path / ".vendo", distant.url)
        shop.settings(limits=[CAP])
        async with await opened(shop) as guard:
            trips = []
            for turn in range(5):
                calls = [refund(1, f"{turn}-{n}", f"{n}") for n in range(callers)]
                before = distant.round_trips
                await asyncio.gather(*(guard.call(call, ALICE) for call in calls))
                trips.append(distant.round_trips - before)

    assert len(shop.refunds) == 5 * callers
    # The signer's trips, and those that prepare statements, fall into some of the turns.
    assert 4 <= min(trips) <= 6


@asynccontextmanager
async def quick_store(folder, monkeypatch):
    monkeypatch.setattr(writer, "_QUICK_COMMIT_SECONDS", 60)
    with closing(Store("sqlite:///signoff.db", folder)) as store:
        for _ in range(10):
            await store.append(Entry("config"))
        await asyncio.sleep(0.05)
        yield store


def where(store, **how):
    return store.write(lambda tx: threading.current_thread(), **how)


async def test_only_a_brief_change_is_committed_on_its_callers_loop(tmp_path, monkeypatch):
    async with quick_store(tmp_path, monkeypatch) as store:
        assert await where(store, brief=True) is threading.current_thread()
        assert await where(store) is not threading.current_thread()


async def test_on_a_slow_disk_every_change_goes_to_the_writers_thread(tmp_path, monkeypatch):
    async with quick_store(tmp_path, monkeypatch) as store:
        monkeypatch.setattr(writer, "_QUICK_COMMIT_SECONDS", 0)

        assert await where(store, brief=True) is not threading.current_thread()


async def test_a_held_lock_never_stalls_the_callers_loop(tmp_path, monkeypatch):
    async with quick_store(tmp_path, monkeypatch) as store:
        with closing(sqlite3.connect(tmp_path / "signoff.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            waiting = where(store, brief=True)
            await asyncio.sleep(0.05)
            assert not waiting.done()

        assert await waiting is not threading.current_thread()


@pytest.mark.timeout(60)
@pytest.mark.parametrize("closes", [False, True])
async def test_a_signals_handler_can_use_the_guard_during_a_commit(local_shop, monkeypatch, closes):
    monkeypatch.setattr(writer, "_QUICK_COMMIT_SECONDS", 60)
    guard, cursors = local_shop.open(), []
    store = guard.internals.store

    def handler(*_):
        guard.close() if closes else guard.wait(guard.freezes.freeze(by=ADMIN))

    def change(tx):
        counter = Namespace(tx.db, "test")
        counter.put("runs", (counter.get("runs") or 0) + 1)
        if not cursors and threading.current_thread() is threading.main_thread():
            cursors.append(tx.db.execute("SELECT 1 FROM signoff_state"))
            signal.raise_signal(signal.SIGUSR1)
        return counter.get("runs")

    before, runs = signal.signal(signal.SIGUSR1, handler), 0
    try:
        with pytest.raises(StoreUnavailable, match="closed") if closes else nullcontext():
            while not cursors:
                runs += 1
                assert await store.write(change, brief=True) == runs
    finally:
        signal.signal(signal.SIGUSR1, before)

    assert len(await local_shop.open().freezes.list()) == (0 if closes else 1)
