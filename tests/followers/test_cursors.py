import asyncio

from signoff.followers import follower_status
from tests.followers.receivers import (
    HOOK,
    PATH,
    Receiver,
    catch_up,
    following,
    status_when,
    until,
)
from tests.support.billing import ALICE, ALLOW_ALL, refund
from tests.support.standin import HANG, Reply

SIEM = {"events": {"siem": HOOK}}


async def test_a_follower_goes_on_after_a_restart_from_where_it_stopped(shop, hook, skip_ahead):
    shop.settings(notify=SIEM)
    async with shop.open() as guard:
        await guard.call(refund(id="a"), ALICE)
        await catch_up(guard)
        await guard.call(refund(id="b"), ALICE)
        skip_ahead(5)
        [status] = await follower_status(guard)
        assert (status.name, status.state, status.lag) == ("events.siem", "stopped", 1)
        assert status.lag_seconds > 4

    await catch_up(shop.open())
    assert hook.indexes == [0, 1, 2]


async def test_a_new_follower_starts_at_the_end_unless_it_backfills(local_shop, hook, monkeypatch):
    async with local_shop.open() as guard:
        await guard.call(refund(), ALICE)
    with Receiver() as archive:
        monkeypatch.setenv("ARCHIVE_URL", archive.url)
        backfilling = HOOK | {"url": "${ARCHIVE_URL}", "backfill": True}
        local_shop.settings(notify={"events": {"siem": HOOK, "archive": backfilling}})
        await catch_up(local_shop.open())
    assert (hook.indexes, archive.indexes) == ([2], [0, 1, 2])


async def test_silent_endpoints_hold_up_neither_calls_nor_another_follower(
    local_shop, hook, monkeypatch
):
    local_shop.policy(ALLOW_ALL)
    with Receiver() as silent:
        silent.reply = HANG
        monkeypatch.setenv("SILENT_URL", silent.url)
        dead = {f"dead-{n}": HOOK | {"url": "${SILENT_URL}"} for n in range(3)}
        local_shop.settings(notify={"events": dead | {"siem": HOOK}})
        guard = local_shop.open()
        async with following(guard):
            await until(lambda: len(silent.requests) == 3)
            assert (await guard.call(refund(), ALICE)).status == "ok"
            await until(lambda: hook.indexes == [0, 1, 2])
            waiting = (await follower_status(guard))[:3]
    assert [(each.lag, each.failures) for each in waiting] == [(3, 0)] * 3


async def test_one_replica_delivers_at_a_time_and_hands_over_when_it_stops(shop, hook):
    shop.settings(notify=SIEM)
    first, second = shop.open(), shop.open()
    async with following(first):
        await status_when(first, lambda each: each.state == "running")
        async with following(second):
            for id in "abcde":
                await second.call(refund(id=id), ALICE)
            await status_when(second, lambda each: each.lag == 0)
    await first.call(refund(id="f"), ALICE)
    await catch_up(second)
    assert hook.indexes == list(range(7))


async def test_another_replica_takes_over_the_message_of_one_that_was_killed(
    local_shop, hook, skip_ahead, killed_replica
):
    local_shop.settings(notify=SIEM)
    guard = local_shop.open()
    await guard.call(refund(), ALICE)
    hook.interrupt(PATH, HANG)
    await killed_replica(once=lambda: hook.requests)
    skip_ahead(16)
    await catch_up(guard)
    assert hook.indexes == [0, 0, 1]


async def test_a_replica_that_lost_its_lease_does_not_move_the_cursor_back(
    local_shop, hook, skip_ahead
):
    local_shop.settings(notify=SIEM, lease="1h")
    stuck, other = local_shop.open(), local_shop.open()
    hook.interrupt(PATH, HANG)
    async with following(stuck):
        await until(lambda: hook.requests)
        skip_ahead(3601)
        await catch_up(other)
    [status] = await follower_status(other)
    assert status.lag == 0


async def test_the_command_line_and_doctor_show_lag_and_last_error(local_shop, hook, cli):
    from signoff.cli.checks import examine

    local_shop.settings(notify=SIEM)
    guard = local_shop.open()
    hook.reply = Reply(401)
    async with following(guard):
        await status_when(guard, lambda each: each.failures)

    [shown] = (await asyncio.to_thread(cli, "followers", "--json", exits=1)).objects
    assert (shown["lag"], shown["lastError"]) == (1, "The endpoint answered 401")
    [finding] = [each async for each in examine(local_shop.folder) if each.check == "notify"]
    assert finding.status == "error"
    assert "Events behind: 1" in finding.message and "answered 401" in finding.message
