"""Rules of the decision that span several calls, and what may happen under the write lock."""

import asyncio
import inspect
import threading

import pytest

from signoff import (
    BlockingGuard,
    Guard,
    NotAllowed,
    Principal,
    SignoffError,
    ToolCall,
    ToolOutcome,
)
from signoff.model import encoded
from signoff.policy import DEFAULT_POLICY, Policy
from signoff_audit.redaction import Redactor
from tests.approvals.test_pins import GET, SEND, Server
from tests.support.billing import ADMIN, ALICE, ALLOW_ALL, BOB, CAROL, events, needing, refund

UNSETTLED = "An identical call may already have taken effect."


async def lose_one(guard, id):
    claim = await guard.begin(refund(id=id), ALICE)
    await guard.finish(claim, ToolOutcome.unknown("The line dropped"))
    return claim.id


async def test_a_retry_under_a_new_id_asks_until_the_first_is_settled(shop):
    shop.policy(ALLOW_ALL)
    guard = shop.open()
    lost = await lose_one(guard, "a")

    retry = await guard.call(refund(id="b"), ALICE.model_copy(update={"run_id": "another"}))
    assert (await guard.approvals.get(retry.approval_id)).reason == UNSETTLED
    assert (await guard.call(refund(7, "c"), ALICE)).status == "ok"

    await guard.approvals.settle(lost, by=BOB, ran=False)
    assert (await guard.call(refund(id="d"), ALICE)).status == "ok"
    assert (await guard.resume(retry.approval_id)).status == "pending-approval"


async def test_a_retry_without_an_id_still_asks_long_after_its_denial(shop, skip_ahead):
    shop.policy(ALLOW_ALL)
    guard = shop.open()
    await lose_one(guard, None)
    await guard.approvals.deny((await guard.call(refund(id=None), ALICE)).approval_id, by=BOB)
    skip_ahead(3700)

    assert ((await guard.call(refund(id=None), ALICE)).reason, shop.refunds) == (UNSETTLED, [])


async def test_a_lease_that_has_lapsed_unnoticed_counts_as_unsettled(local_shop, skip_ahead):
    local_shop.policy(ALLOW_ALL)
    guard = local_shop.open()
    await guard.begin(refund(id="a"), ALICE)
    skip_ahead(3600)

    assert (await guard.call(refund(id="b"), ALICE)).reason == UNSETTLED


async def test_an_approved_call_asks_again_when_its_twin_ends_unknown(shop):
    guard = shop.open()
    ids = [(await guard.call(refund(id=id), ALICE)).approval_id for id in "ab"]
    await guard.approvals.approve_many(ids, by=BOB)
    await lose_one(guard, "a")

    assert ((await guard.resume(ids[1])).reason, shop.refunds) == (UNSETTLED, [])
    await guard.approvals.approve(ids[1], by=BOB)
    assert (await guard.resume(ids[1])).status == "ok"


async def test_a_vote_cast_as_a_limit_is_reached_names_it_and_the_next_one_answers(shop):
    shop.settings(limits=[{"sum": "amount", "max": 1000, "window": "1d", "tools": ["billing_*"]}])
    guard = shop.open()
    first, second = [(await guard.call(refund(900, id), ALICE)).approval_id for id in "ab"]
    await guard.approvals.approve(first, by=BOB)
    await guard.resume(first)

    told = await guard.approvals.approve(second, by=BOB)
    assert (told.state, told.votes, "limit of 1000" in told.reason) == ("pending", [], True)
    assert (await events(guard, call_key=second))[-1].decided_by == "limit"
    await guard.approvals.approve(second, by=BOB)
    assert ((await guard.resume(second)).status, shop.refunds) == ("ok", [900, 900])


async def test_a_grant_covers_later_calls_and_not_those_already_waiting(shop):
    guard = shop.open()
    first, newer = [await guard.call(refund(n, str(n)), ALICE) for n in (900, 5)]
    await guard.approvals.approve(newer.approval_id, by=BOB, grant="tool")

    assert await guard.call(refund(900, "900"), ALICE) == first
    assert (await guard.approvals.get(first.approval_id)).votes == []
    assert ((await guard.call(refund(6, "later"), ALICE)).status, shop.refunds) == ("ok", [6])


async def test_accepting_a_change_releases_only_the_calls_that_waited_for_that(shop):
    server = Server(GET, SEND)
    guard = shop.open(server)
    await guard.tools()
    server.change(*(tool.model_copy(update={"title": "New"}) for tool in (GET, SEND)))
    read, write = ToolCall(id="r", tool=GET.name), ToolCall(id="w", tool=SEND.name)
    parked = [await guard.call(each, ALICE) for each in (read, write)]
    holding = asyncio.create_task(guard.call(read, ALICE, wait=60))

    for change in await guard.pins.changes():
        await guard.pins.accept(change.tool, change.definition_hash, by=BOB)

    assert (await holding).status == (await guard.call(read, ALICE)).status == "ok"
    assert (await anext(guard.approvals.decided())).approval_id == parked[0].approval_id
    assert "accepted" not in (await guard.approvals.get(parked[1].approval_id)).reason
    assert "accepted" not in (await guard.call(write, ALICE)).reason
    assert server.ran == [GET.name]


@pytest.mark.parametrize("late", [False, True])
async def test_a_callers_detail_never_sets_the_guards_own_fields(local_shop, skip_ahead, late):
    local_shop.policy(ALLOW_ALL)
    guard = local_shop.open()
    claim = await guard.begin(refund(), ALICE)
    if late:
        skip_ahead(3600)
        await guard.approvals.pending()
    forged = {"approvers": ["cfo"], "definitionHash": "0" * 64, "voter": {}, "action": "approve"}

    await guard.finish(claim, ToolOutcome.success(detail=forged | {"accountId": "team-1"}))

    detail = (await events(guard, call_key=claim.id))[-1].detail
    assert (detail["accountId"], detail["reported"]) == ("team-1", forged)
    assert not forged.keys() & detail.keys()
    assert (await events(guard, approver="cfo"), (await guard.audit.verify()).ok) == ([], True)


async def test_an_agent_has_no_power_whatever_its_roles(local_shop, tmp_path):
    guard, bot = local_shop.open(), Principal(subject="bot", kind="agent", roles=["admin"])
    first, second = [(await guard.call(refund(id=id), ALICE)).approval_id for id in "ab"]
    await guard.approvals.approve(first, by=BOB, grant="tool")
    (grant,) = await guard.grants.list()
    await guard.freezes.freeze(by=ADMIN)
    hold = await guard.audit.hold(by=ADMIN, reason="A dispute")

    for attempt in (
        guard.freezes.unfreeze(by=bot),
        guard.freezes.freeze(by=bot, tool="other"),
        guard.approvals.cancel(second, by=bot),
        guard.approvals.deny(second, by=bot),
        guard.grants.revoke(grant.id, by=bot),
        guard.pins.accept("tool", "hash", by=bot),
        guard.audit.release(hold.id, by=bot),
        guard.audit.erase(by=bot, subject="alice"),
        guard.audit.export(tmp_path / "out", by=bot),
        guard.audit.acknowledge(by=bot, reason="Mine"),
        guard.audit.rotate_key(by=bot),
    ):
        with pytest.raises(NotAllowed):
            await attempt


@pytest.mark.parametrize(
    "mistake",
    [
        {"grant": "always"},
        {"grant": "tool", "until": "8h"},
        {"by": BOB.model_copy(update={"display": "B\ud800b"})},
        {"by": BOB.model_copy(update={"attributes": {"desk": object()}})},
        {"by": "bob"},
        {"comment": 5},
    ],
)
async def test_a_mistaken_vote_is_a_signoff_error_and_counts_for_nothing(local_shop, mistake):
    guard = local_shop.open()
    id = (await guard.call(refund(), ALICE)).approval_id

    with pytest.raises(SignoffError):
        await guard.approvals.approve(id, **{"by": BOB} | mistake)

    assert (await guard.approvals.get(id)).votes == []


def test_the_blocking_guard_has_whatever_the_guard_has(local_shop):
    with BlockingGuard(local_shop.folder, connectors=[local_shop.billing]) as blocking:
        guard = blocking.guard
        names = {name for name in (*vars(Guard), *vars(guard)) if not name.startswith("_")}
        for name in names - {"aclose", "wait", "internals"}:
            ours, theirs = getattr(blocking, name), getattr(guard, name)
            if inspect.ismethod(theirs):
                assert inspect.signature(ours).parameters == inspect.signature(theirs).parameters

        blocking.call(ToolCall(tool="billing_get_invoice", args={"invoice": "A"}), ALICE)
        stream = blocking.tool_events(after=-1)
        assert [next(stream).type, next(stream).type] == ["tool_start", "tool_end"]


async def test_a_calls_arguments_are_never_judged_redacted_or_encoded_under_the_lock(
    local_shop, monkeypatch
):
    under_lock, marker = [], "a-large-argument"

    def watch(owner, name):
        real = getattr(owner, name)

        def watched(*args, **options):
            if marker in repr(args) and guard.internals.store._writer._committing._is_owned():
                under_lock.append(name)
            return real(*args, **options)

        monkeypatch.setattr(owner, name, watched)

    watch(Policy, "judge"), watch(Policy, "may_approve"), watch(Redactor, "value")
    watch(encoded, "dump"), watch(encoded, "load")
    local_shop.policy(DEFAULT_POLICY + needing(2) + needing(9, above=900))
    guard = local_shop.open()

    async def attempt(id, amount=500):
        return await guard.call(refund(amount, id, invoice=marker), ALICE)

    await guard.approvals.approve((await attempt("a")).approval_id, by=BOB, grant="tool")
    await guard.approvals.approve((await attempt("b")).approval_id, by=CAROL)
    await guard.approvals.deny((await attempt("c")).approval_id, by=CAROL)
    causes = [(await attempt(*each)).cause for each in (["b"], ["c"], ["d", 901])]
    await guard.freezes.freeze(by=ADMIN)

    assert [*causes, (await attempt("e")).cause] == [None, "denied", "policy", "frozen"]
    assert under_lock == []


async def test_a_call_is_judged_again_if_the_rules_change_while_it_waits_for_the_lock(local_shop):
    local_shop.policy(ALLOW_ALL)
    guard, release = local_shop.open(), threading.Event()
    await guard.tools()
    held = guard.internals.store.write(lambda tx: release.wait(10))
    calling = asyncio.create_task(guard.call(refund(), ALICE))
    await asyncio.sleep(0.1)

    local_shop.policy(DEFAULT_POLICY)
    reloading = asyncio.create_task(guard.tools())
    await asyncio.sleep(0.1)
    release.set()
    await asyncio.gather(held, reloading)

    assert ((await calling).status, local_shop.refunds) == ("pending-approval", [])


async def test_holds_and_erasure_find_a_target_with_or_without_a_secret_in_it(local_shop):
    read = ToolCall(tool="billing_get_invoice", args={"invoice": "A"})
    secret, lookalike = "account/correct-horse", "https://crm.example/c?key=customer-00000000"
    before, after = local_shop.open(), local_shop.open(secrets=["correct-horse"])
    for guard in before, after:
        for target in secret, f"{lookalike}42":
            await guard.call(read, ALICE.model_copy(update={"targets": [target]}))

    async def erasable(target):
        erasure = await after.audit.erase(by=ADMIN, target=target, dry_run=True)
        return erasure.payloads, erasure.held

    assert [await erasable(t) for t in (secret, f"{lookalike}42", f"{lookalike}77")] == [
        (4, 0),
        (4, 0),
        (0, 0),
    ]
    await after.audit.hold(by=ADMIN, reason="A dispute", target=secret)
    assert await erasable(secret) == (0, 5)
