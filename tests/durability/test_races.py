"""Processes that reach for the same call at the same moment."""

import asyncio
import random
import time
from collections import Counter

from signoff.base import clock
from signoff_connectors.errors import Conflict
from tests.durability.host import ONE_VOTE, TWO_VOTES, UNASKED, Host
from tests.durability.ledger import check_promises
from tests.durability.replica import open_guard
from tests.support.billing import events
from tests.support.soak import scaled

ROUNDS = scaled(7, soak=40)


async def at(host, moment, work, *args, **options):
    await asyncio.sleep(moment - time.time())
    try:
        return await work(host, *args, **options)
    except Conflict:
        return None


async def together(*runners, leads=None):
    """Each runner is a replica, its work and the work's arguments. A lead is a head start."""
    moment = time.time() + 0.04
    for (replica, *work), lead in zip(runners, leads or [0] * len(runners), strict=True):
        replica.start(at, moment - lead, *work)
    return [await replica.answer() for replica, *_ in runners]


async def opened(stage, site, count):
    replicas = [stage.replica(site) for _ in range(count)]
    await together(*((replica, open_guard) for replica in replicas))
    return replicas


async def test_eight_writers_start_together_on_an_empty_database_and_folder(stage, new_database):
    site = stage.site(new_database(empty=True))
    writers = [stage.replica(site) for _ in range(8)]
    for writer in writers:
        await writer.run(is_up)

    outcomes = await together(*((w, Host.call, f"w{n}/1", UNASKED) for n, w in enumerate(writers)))

    assert [outcome.status for outcome in outcomes] == ["ok"] * 8
    heads = await together(*((writer, signed_head) for writer in writers))
    assert len({(head.verifier_key, head.root) for head in heads}) == 1
    guard = stage.host(site).guard
    assert len(await events(guard, kind="config")) == 1
    await check_promises(guard, site.ledger)


async def is_up(host):
    pass


async def signed_head(host):
    return await host.guard.audit.checkpoint()


async def test_eight_processes_resume_one_approval_together(stage, new_database):
    site = stage.site(new_database())
    host = stage.host(site)
    await open_guard(host)
    replicas = await opened(stage, site, 8)

    for round in range(scaled(2, soak=10)):
        id = f"alice/{round}"
        parked = await together(*((replica, Host.call, id, ONE_VOTE) for replica in replicas))
        (approval,) = {outcome.approval_id for outcome in parked}
        await host.act("approve", f"bob {round}", approval)

        outcomes = await together(*((replica, Host.resume, id, approval) for replica in replicas))

        assert outcomes[0].output == {"refunded": id, "memo": ""}
        assert outcomes == [outcomes[0]] * 8
        assert site.ledger.effects()[id] == 1
    await check_promises(host.guard, site.ledger)


async def test_one_person_voting_on_many_replicas_at_once_counts_once(stage, new_database):
    site = stage.site(new_database())
    host = stage.host(site)
    approval = (await host.call("alice/1", TWO_VOTES)).approval_id
    replicas = await opened(stage, site, 4)

    votes = await together(*((r, Host.act, "approve", "bob", approval) for r in replicas))

    assert sum(vote is not None for vote in votes) == 1
    assert (await host.resume("alice/1", approval)).status == "pending-approval"


async def approve_and_run(host, id, approval):
    await host.act("approve", f"{id}/bob", approval)
    return await host.resume(id, approval)


async def race(stage, new_database, rival):
    """Approving and running, against a rival. Yields what each got, and the call's id."""
    site = stage.site(new_database())
    host = stage.host(site)
    await open_guard(host)
    runner, opponent = await opened(stage, site, 2)
    chance, lead = random.Random(11), 0
    for round in range(ROUNDS):
        id = f"customer-{round}/1"
        approval = (await host.call(id, ONE_VOTE)).approval_id
        ours, theirs = (runner, approve_and_run, id, approval), (opponent, rival, id, approval)
        # The first two rounds show each way of winning. The rest close in on a dead heat.
        if round < 2:
            order = [ours, theirs][:: 1 - 2 * round]
            results = [(await together(one))[0] for one in order][:: 1 - 2 * round]
        else:
            results = await together(ours, theirs, leads=[lead, 0])
            lead += chance.uniform(0, 0.004) * (-1 if site.ledger.effects()[id] else 1)
        yield host, id, approval, *results
    await host.repeat_everything()
    await check_promises(host.guard, site.ledger)


async def deny(host, id, approval):
    return await host.act("deny", f"{id}/carol", approval)


async def test_approve_racing_deny_has_one_winner(stage, new_database):
    winners = Counter()
    async for host, id, approval, _, denial in race(stage, new_database, deny):
        outcome = await host.resume(id, approval)
        ending = outcome.status, outcome.cause, host.ledger.effects()[id]
        assert ending == (("blocked", "denied", 0) if denial else ("ok", None, 1))
        winners[outcome.status] += 1
    assert winners.keys() == {"ok", "blocked"}


async def expire(host, id, approval):
    """A replica for which the call's time has just run out, though no lease's has."""
    store, now = host.guard.internals.store, clock.now()
    overdue = "UPDATE signoff_calls SET deadline = ? WHERE id = ? AND started_at IS NULL"
    await store.write(lambda tx: tx.db.execute(f"{overdue} AND ended_at IS NULL", (now, approval)))
    return await host.guard.approvals.get(approval)


async def test_approve_racing_expiry_has_one_winner(stage, new_database):
    winners = Counter()
    async for host, id, approval, _, seen in race(stage, new_database, expire):
        outcome = await host.resume(id, approval)
        ending = outcome.status, outcome.cause, host.ledger.effects()[id]
        assert ending == (("blocked", "expired", 0) if seen.state == "expired" else ("ok", None, 1))
        winners[outcome.status] += 1
    assert winners.keys() == {"ok", "blocked"}


async def freeze(host, id, approval):
    return await host.act("freeze", f"{id}/admin", agent=id.partition("/")[0])


async def test_approve_racing_a_freeze_has_one_winner(stage, new_database):
    winners = Counter()
    async for host, id, _, outcome, _ in race(stage, new_database, freeze):
        log = await events(host.guard)
        frozen_at = max(e.index for e in log if e.detail.get("action") == "freeze")
        runs = [e.index for e in log if e.call_id == id and e.detail.get("decision") == "run"]
        ending = outcome.status, outcome.cause, host.ledger.effects()[id]
        assert ending == (("ok", None, 1) if runs else ("pending-approval", "frozen", 0))
        assert all(run < frozen_at for run in runs)
        winners[outcome.status] += 1
    assert winners.keys() == {"ok", "pending-approval"}
