"""SIGKILL at each landmark (under `make soak`, at every step), and at random moments under load."""

import asyncio
import random
from signal import SIGKILL

from tests.durability.host import UNASKED, Host
from tests.durability.ledger import check_promises
from tests.durability.replica import open_guard
from tests.durability.steps import Step
from tests.durability.stories import STORIES, keep_busy, steps_of
from tests.support.soak import scaled

LIMITS = [{"sum": "amount", "tools": ["billing_refund"], "max": 10**9, "window": "1h"}]
PAST_THE_LEASE = 60
LIVES = scaled(3, soak=10)

LANDMARKS = {
    *(
        Step(phase, name)
        for phase in ("writing", "parking", "voting", "resuming", "denying", "signing", "settling")
        for name in ("before BEGIN", "before COMMIT", "after COMMIT")
    ),
    *(
        Step(phase, f"{when} the effect")
        for phase in ("writing", "resuming", "claiming")
        for when in ("before", "during", "after")
    ),
    Step("resuming", "before COMMIT", 2),
    Step("resuming", "after COMMIT", 2),
    Step("signing", "before replace"),
    Step("signing", "after replace"),
}
"""If the search for steps misses one of these, it no longer sees what the guard does."""


async def rehearse(stage, site, story):
    """The steps that a story takes every time. Some, such as storing the policy, come only once."""
    takes = []
    for take in range(scaled(1, soak=3)):  # Every landmark comes every time.
        replica = stage.replica(site, chores=False)
        takes.append(await replica.run(steps_of, story, f"{story.__name__}-take-{take}"))
        replica.kill()
    always = [step for step in takes[0] if all(step in take for take in takes)]
    # A query changes nothing, so a kill just before it is the same as one just after it.
    return [step for step in always if not step.name.startswith("before SELECT")]


async def kill_at(stage, site, step, work, *args):
    victim = stage.replica(site, chores=False)
    await victim.trap(step, SIGKILL)
    assert await victim.run(work, *args) == step, f"the process never came to {step}"
    assert await victim.was_killed()
    victim.kill()


async def test_a_kill_at_any_step_loses_and_doubles_nothing(stage, new_database, skip_ahead):
    # Two sites, to use two cores. On one, a victim could take away another's step by signing first.
    sites = [stage.site(new_database(), limits=LIMITS, lease="50s") for _ in range(2)]
    points = {step: story for story in STORIES for step in await rehearse(stage, sites[0], story)}
    assert points.keys() >= LANDMARKS
    chance = random.Random(3)
    every_step = [*points, *chance.choices(list(points), k=max(0, 200 - len(points)))]
    plan = scaled(sorted(LANDMARKS), soak=every_step)
    chance.shuffle(plan)
    print(f"{len(plan)} kills at {len(set(plan))} of {len(points)} steps")

    async def kill_in_turn(site, steps):
        for number, step in enumerate(steps):
            await kill_at(stage, site, step, steps_of, points[step], f"victim-{number}")

    await asyncio.gather(*map(kill_in_turn, sites, (plan[::2], plan[1::2])))

    skip_ahead(PAST_THE_LEASE)
    doubted = [took_effect for site in sites for took_effect in await recover(stage.host(site))]
    assert True in doubted, "no kill fell between an effect and its record"
    assert False in doubted, "no kill fell between a claim and its effect"


async def recover(survivor):
    """Repeat every call and check the log. Says of each `unknown` call whether it took effect."""
    outcomes = await survivor.repeat_everything()
    assert await survivor.repeat_everything() == outcomes
    await check_promises(survivor.guard, survivor.ledger)
    in_doubt = {id for id, outcome in outcomes.items() if outcome.is_unknown}
    shown = await survivor.guard.approvals.page("unknown", limit=500)
    assert {approval.call_id for approval in shown.items} == in_doubt
    effects = survivor.ledger.effects()
    return [id in effects for id in in_doubt]


async def test_kills_at_random_moments_under_load(stage, new_database, skip_ahead):
    site = stage.site(new_database(), limits=LIMITS, lease="1s")
    chance = random.Random(7)
    lifetimes = [[chance.uniform(0.02, 0.25) for _ in range(LIVES)] for _ in range(3)]
    lifetimes[0] = [1.2]  # Long enough to renew, sign and sweep beside the others.

    async def live_and_die(slot):
        for life, seconds in enumerate(lifetimes[slot]):
            replica = stage.replica(site)
            await replica.run(keep_busy, f"{slot}-{life}")
            await asyncio.sleep(seconds)
            replica.signal(SIGKILL)
            assert await replica.was_killed()

    await asyncio.gather(*map(live_and_die, range(3)))

    assert site.ledger.effects()
    skip_ahead(PAST_THE_LEASE)
    await recover(stage.host(site))


async def first_steps(host):
    await open_guard(host)
    return host.steps.passed


async def test_a_kill_during_the_very_first_start_leaves_a_site_that_opens(stage, new_database):
    def empty_site():
        return stage.site(new_database(empty=True))

    steps = await stage.replica(empty_site(), chores=False).run(first_steps)
    migration = [step for step in steps if step.name == "migrating"]
    turning_points = ("migrated", "before link", "after link", "after COMMIT", "before replace")
    plan = [migration[len(migration) // 2], *(Step("opening", name) for name in turning_points)]

    for step in plan:
        site = empty_site()
        await kill_at(stage, site, step, Host.call, "alice/1", UNASKED)
        survivor = stage.host(site)
        assert (await survivor.call("alice/1", UNASKED)).status == "ok"
        await check_promises(survivor.guard, site.ledger)
