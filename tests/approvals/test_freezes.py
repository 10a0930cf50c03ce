import asyncio

import pytest

from signoff import NotAllowed, NotFound, Principal, RunContext, ToolCall
from tests.support.billing import ADMIN, ALICE, ALLOW_ALL, BOB, events, refund

READ = ToolCall(id="r", tool="billing_get_invoice", args={"invoice": "A"})


async def test_a_freeze_stops_every_replica_at_once_until_it_is_lifted(shop):
    guard, replica = shop.open(), shop.open()
    await replica.call(READ, ALICE)
    await guard.freezes.freeze(by=ADMIN, reason="Incident")
    assert (await replica.call(READ, ALICE)).cause == "frozen"

    await guard.freezes.unfreeze(by=ADMIN)
    assert (await replica.call(READ, ALICE)).status == "ok"
    logged = await events(guard, kind="config", principal="admin")
    assert [event.detail["action"] for event in logged] == ["freeze", "unfreeze"]


@pytest.mark.parametrize(
    "scope", [{"tenant": "acme"}, {"agent": "bot"}, {"tool": "billing_refund"}]
)
async def test_a_narrow_freeze_leaves_the_rest_running(shop, scope):
    shop.policy(ALLOW_ALL)
    guard = shop.open()
    await guard.freezes.freeze(by=ADMIN, **scope)
    inside = RunContext(principal=Principal(subject="alice", tenant="acme"), agent="bot")

    assert (await guard.call(refund(), inside)).cause == "frozen"
    assert (await guard.call(READ, ALICE)).status == "ok"
    with pytest.raises(NotFound):
        await guard.freezes.unfreeze(by=ADMIN)


async def test_a_freeze_pauses_an_approved_call(shop):
    guard = shop.open()
    parked = await guard.call(refund(), ALICE)
    await guard.approvals.approve(parked.approval_id, by=BOB)
    await guard.freezes.freeze(by=ADMIN)

    paused = await guard.resume(parked.approval_id)
    assert (paused.status, paused.cause, shop.refunds) == ("pending-approval", "frozen", [])
    waiting = asyncio.create_task(guard.resume(parked.approval_id, wait=30))
    await guard.freezes.unfreeze(by=ADMIN)
    assert ((await waiting).status, shop.refunds) == ("ok", [500])


async def test_only_admins_freeze_and_a_tenants_admin_only_that_tenant(local_shop):
    guard = local_shop.open()
    theirs = ADMIN.model_copy(update={"tenant": "acme"})
    for by, tenant in (BOB, None), (theirs, "globex"):
        with pytest.raises(NotAllowed):
            await guard.freezes.freeze(by=by, tenant=tenant)
    await guard.freezes.freeze(by=theirs)
    assert (await guard.call(READ, ALICE)).status == "ok"


async def test_a_tenants_admin_cannot_lift_the_operators_freeze_of_that_tenant(local_shop):
    guard = local_shop.open()
    theirs = ADMIN.model_copy(update={"tenant": "acme"})
    await guard.freezes.freeze(by=ADMIN, tenant="acme")
    for act in (guard.freezes.freeze, guard.freezes.unfreeze):
        with pytest.raises(NotAllowed):
            await act(by=theirs)


async def test_a_freeze_typed_in_another_encoding_stops_no_other_call_and_can_be_lifted(shop):
    guard, latin1 = shop.open(), b"caf\xe9".decode(errors="surrogateescape")
    await guard.freezes.freeze(by=ADMIN, agent=latin1, reason=latin1)

    assert (await guard.call(READ, ALICE)).status == "ok"
    await guard.freezes.unfreeze(by=ADMIN, agent=latin1)
    assert await guard.freezes.list() == []
