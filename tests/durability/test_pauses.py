"""A process is stopped (SIGSTOP) for longer than its lease, and then goes on."""

import asyncio
from signal import SIGCONT, SIGSTOP

from tests.durability.host import UNASKED, Host
from tests.durability.ledger import check_promises
from tests.durability.replica import open_guard
from tests.durability.steps import Step
from tests.support.billing import events

LEASE = "1s"


async def refund(host, id):
    host.steps.enter("refunding")
    return await host.call(id, UNASKED)


async def paused_at(stage, site, name, occurrence=1):
    sleeper, step = stage.replica(site, chores=False), Step("refunding", name, occurrence)
    await sleeper.run(open_guard)
    await sleeper.trap(step, SIGSTOP)
    assert await sleeper.run(refund, "alice/1") == step
    return sleeper


async def wake(sleeper):
    sleeper.signal(SIGCONT)
    return await sleeper.answer()


async def test_a_call_paused_mid_effect_is_unknown_until_its_true_result_arrives(
    stage, new_database
):
    site = stage.site(new_database(), lease=LEASE)
    sleeper, other = await paused_at(stage, site, "during the effect"), stage.host(site)

    assert (await other.call("alice/1", UNASKED)).is_unknown
    (doubted,) = (await other.guard.approvals.page("unknown")).items
    await other.act("settle", "bob", doubted.id, ran=True)
    late = await wake(sleeper)

    assert late.output == {"refunded": "alice/1", "memo": ""}
    assert await other.call("alice/1", UNASKED) == late
    settlements = await events(other.guard, kind="settlement")
    assert [event.decided_by for event in settlements] == ["person", "connector"]
    await check_promises(other.guard, site.ledger)


async def test_a_call_paused_between_its_claim_and_its_start_never_starts(stage, new_database):
    site = stage.site(new_database(), lease=LEASE)
    sleeper, other = await paused_at(stage, site, "after COMMIT"), stage.host(site)

    assert (await other.call("alice/1", UNASKED)).is_unknown
    late = await wake(sleeper)

    assert late.error.code == "not-executed"
    assert await other.call("alice/1", UNASKED) == late
    assert not site.ledger.effects()
    await check_promises(other.guard, site.ledger)


async def slow_refund(host, id):
    host.effect_seconds = 3
    return await host.call(id, UNASKED)


async def test_a_slow_call_in_a_live_process_outlasts_its_lease(stage, new_database):
    site = stage.site(new_database(), lease="2s")
    worker, other = stage.replica(site), stage.host(site)
    worker.start(slow_refund, "alice/1")
    while not site.ledger.effects():
        await asyncio.sleep(0.01)

    assert (await other.call("alice/1", UNASKED)).status == "ok"
    await check_promises(other.guard, site.ledger)


async def test_on_postgresql_a_process_paused_with_the_logs_lock_is_cut_off(stage, postgres):
    async def scene(name, occurrence):
        site = stage.site(postgres.migrated_database(), lease="4s")
        other = stage.host(site)
        await open_guard(other)
        sleeper = await paused_at(stage, site, name, occurrence)

        async with asyncio.timeout(25):
            assert (await other.call("bob/1", UNASKED)).status == "ok"
        repeat = await other.call("alice/1", UNASKED)
        late = await wake(sleeper)

        assert site.ledger.effects() == {"alice/1": 1, "bob/1": 1}, (name, repeat, late)
        final = await sleeper.run(Host.call, "alice/1", UNASKED)
        assert final.status == "ok"
        await check_promises(other.guard, site.ledger)
        return [outcome.error.code if outcome.error else "ok" for outcome in (repeat, late)]

    # The server sees an unfinished batch: all but its commit, or only its start.
    claiming, mid_statement, recording = await asyncio.gather(
        scene("before COMMIT", 1),
        scene("before INSERT signoff_events", 1),
        scene("before COMMIT", 2),
    )

    assert claiming == mid_statement == ["ok", "store-unavailable"]
    assert recording == ["outcome-unknown", "ok"]


async def test_on_sqlite_others_wait_for_a_process_paused_with_the_logs_lock(stage):
    site = stage.site(lease=LEASE)
    other = stage.host(site)
    await open_guard(other)
    sleeper = await paused_at(stage, site, "before COMMIT")

    repeat = asyncio.create_task(other.call("alice/1", UNASKED))
    await asyncio.wait([repeat], timeout=1.1)
    assert not repeat.done()
    late = await wake(sleeper)

    assert late.error.code == "not-executed"
    assert (await repeat).error.code in ("not-executed", "outcome-unknown")
    assert not site.ledger.effects()
    await check_promises(other.guard, site.ledger)
