"""A half-written or missing policy or overrides file never loosens the rules."""

import asyncio
import json
import sys
import time

import pytest

from signoff import NotAllowed, ToolCall
from signoff.base.digests import sha256
from signoff.cli.checks import examine
from signoff.policy import DEFAULT_POLICY
from signoff.tools.arguments import ArgumentSchema
from signoff_connectors.errors import ConfigError
from tests.support.billing import ALICE, ALLOW_ALL, BOB, Shop, events, refund

READ = ToolCall(tool="billing_get_invoice", args={"invoice": "A"})
NO_READS = 'forbid (principal, action, resource == Tool::"billing_get_invoice");\n'
NO_REFUNDS = 'forbid (principal, action, resource == Tool::"billing_refund");\n'

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of a writer")


async def statuses(guard):
    """Of a read and of a new refund."""
    call = refund(id=str(await guard.internals.store.log_size()))
    return (await guard.call(READ, ALICE)).status, (await guard.call(call, ALICE)).status


async def opened(shop, policy):
    shop.policy(policy)
    guard = shop.open()
    await guard.tools()
    return guard


@pytest.mark.parametrize("first", ["truncate", pytest.param("move away", marks=on_linux)])
async def test_a_pause_before_the_forbid_lets_nothing_through(shop, skip_ahead, first):
    guard, path = await opened(shop, ALLOW_ALL + NO_REFUNDS), shop.folder / "policy.cedar"
    if first == "move away":
        path.rename(shop.folder / "policy.cedar~")
    with path.open("w") as file:
        print(ALLOW_ALL, file=file, flush=True)
        assert await statuses(guard) == await statuses(shop.open()) == ("ok", "blocked")
        file.write(NO_REFUNDS)
    skip_ahead(3)
    assert (await statuses(guard), shop.refunds) == (("ok", "blocked"), [])


@on_linux
async def test_the_first_guard_of_a_project_does_not_trust_a_file_that_is_being_written(local_shop):
    with (local_shop.folder / "policy.cedar").open("w") as file:
        print(ALLOW_ALL, file=file, flush=True)
        assert await statuses(local_shop.open()) == ("ok", "pending-approval")


async def test_a_rule_that_arrives_during_a_slow_check_of_arguments_counts(local_shop, monkeypatch):
    guard, complete = await opened(local_shop, ALLOW_ALL), ArgumentSchema.complete

    def slowly(schema, args):
        local_shop.policy(ALLOW_ALL + NO_REFUNDS)
        time.sleep(0.01)
        return complete(schema, args)

    monkeypatch.setattr(ArgumentSchema, "complete", slowly)
    assert ((await guard.call(refund(), ALICE)).status, local_shop.refunds) == ("blocked", [])


async def test_a_change_in_place_tightens_at_once_and_loosens_when_quiet(shop, skip_ahead):
    old, new = ALLOW_ALL + NO_REFUNDS, ALLOW_ALL + NO_READS
    guard = await opened(shop, old)
    (shop.folder / "policy.cedar").write_text(new)

    assert await statuses(guard) == ("blocked", "blocked")
    cited = [event.detail["policyHash"] for event in await events(guard, kind="policy-decision")]
    assert cited == [sha256(new), sha256(old)]
    skip_ahead(3)
    assert await statuses(guard) == ("blocked", "ok")


async def test_a_second_write_does_not_undo_what_the_first_tightened(local_shop):
    guard, file = await opened(local_shop, ALLOW_ALL), local_shop.folder / "policy.cedar"
    for text in "", ALLOW_ALL + NO_READS, ALLOW_ALL:
        file.write_text(text)
        await guard.tools()
    assert await statuses(guard) == ("blocked", "ok")


async def test_half_a_policy_admits_no_new_approver(local_shop):
    no_bob = 'forbid (principal == User::"bob", action == Action::"approve", resource);'
    guard = await opened(local_shop, DEFAULT_POLICY + no_bob)
    parked = await guard.call(refund(), ALICE)
    (local_shop.folder / "policy.cedar").write_text(DEFAULT_POLICY)
    with pytest.raises(NotAllowed):
        await guard.approvals.approve(parked.approval_id, by=BOB)


async def test_a_file_that_is_renamed_into_place_loosens_at_once(local_shop):
    guard, draft = await opened(local_shop, NO_READS), local_shop.folder / "draft"
    draft.write_text(ALLOW_ALL)
    draft.replace(local_shop.folder / "policy.cedar")
    assert await statuses(guard) == ("ok", "ok")


async def test_overrides_written_in_place_loosen_when_quiet(local_shop, skip_ahead):
    local_shop.overrides(billing_refund={"confirmEach": True})
    guard = await opened(local_shop, DEFAULT_POLICY)
    tools = {"billing_refund": {"risk": "read"}, "billing_get_invoice": {"disabled": True}}
    (local_shop.folder / "overrides.json").write_text(json.dumps({"tools": tools}))

    assert await statuses(guard) == ("blocked", "pending-approval")
    skip_ahead(3)
    assert await statuses(guard) == ("blocked", "ok")


@pytest.mark.parametrize("name", ["policy.cedar", "overrides.json"])
async def test_a_missing_file_never_loosens(shop, skip_ahead, tmp_path, name):
    if name == "overrides.json":
        shop.overrides(billing_get_invoice={"disabled": True}, billing_refund={"risk": "read"})
    guard = await opened(shop, ALLOW_ALL + NO_READS if name == "policy.cedar" else DEFAULT_POLICY)
    kept = (shop.folder / name).rename(tmp_path / name)
    assert (await statuses(guard), guard.internals.broken_files) == (("blocked", "ok"), {})

    skip_ahead(3)
    new_replica = Shop(tmp_path / "elsewhere", shop.database, guards=shop.guards)
    (new_replica.folder / "data").symlink_to(shop.folder / "data")
    for each in guard, shop.open(), new_replica.open():
        assert await statuses(each) == ("blocked", "pending-approval")
        assert [file.name for file in each.internals.broken_files] == [name]
    alarms = await events(guard, kind="config", action="reload-failed")
    assert f"{name} is missing" in alarms[0].payload["error"]

    kept.rename(shop.folder / name)
    assert (await statuses(guard), guard.internals.broken_files) == (("blocked", "ok"), {})


def test_a_folder_is_not_examined_by_the_database_of_the_last_command(cli, tmp_path):
    other, ours = Shop(tmp_path / "other", None), Shop(tmp_path / "ours", None)
    other.policy(NO_READS)
    cli("--dir", other.folder, "tools")

    async def errors():
        return [each.message async for each in examine(ours.folder) if each.status == "error"]

    assert asyncio.run(errors()) == []


def test_only_a_reset_gives_up_the_rules_of_missing_files(cli, tmp_path):
    shop = Shop(tmp_path / ".vendo", None)
    shop.policy(NO_READS)
    shop.overrides(billing_get_invoice={"disabled": True})
    guard = shop.open()
    try:
        guard.wait(guard.tools())
        for name in "policy.cedar", "overrides.json":
            (shop.folder / name).unlink()

        assert "policy.cedar is missing" in cli("doctor", exits=1).out
        assert "signoff policy reset" in cli("init", exits=1).err
        assert "is missing" in cli("overrides", "set", "other", "--disabled", exits=1).err
        assert guard.wait(statuses(guard)) == ("blocked", "blocked")

        cli("policy", "reset")
        assert guard.wait(statuses(guard)) == ("ok", "pending-approval")
        [reset] = guard.wait(events(guard, kind="config", action="reset"))
        assert reset.detail["files"] == ["policy.cedar", "overrides.json"]
        cli("doctor")
    finally:
        guard.close()


async def test_limits_are_not_lost_with_their_file(shop):
    shop.settings(limits=[{"count": "calls", "max": 1, "window": "1h"}])
    await shop.open().tools()
    (shop.folder / "guard.json").unlink()
    with pytest.raises(ConfigError, match="is missing, and it had limits"):
        await shop.open().call(READ, ALICE)

    shop.settings()
    assert (await shop.open().call(READ, ALICE)).status == "ok"
    (shop.folder / "guard.json").unlink()
    assert (await shop.open().call(READ, ALICE)).status == "ok"
