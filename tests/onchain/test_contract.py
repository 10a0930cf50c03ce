import json

import pytest

from signoff_connectors.errors import ConfigError
from tests.onchain.devnet import FRIEND, ONE, STRANGER, WALLET, artifact
from tests.support.standin import StandIn

PULL = "contract_vault_pull_address_uint256"


def entry(contract, *functions):
    only = {"functions": list(functions)} if functions else {}
    return {"address": contract.address, "abi": contract.abi} | only


@pytest.fixture
def vault(devnet):
    vault = devnet.deploy("Vault")
    devnet.run(vault, "setPayee", FRIEND)
    return vault


@pytest.fixture
def agent(hire, vault, devnet, relay):
    contracts = {"vault": entry(vault), "dai": entry(devnet.dai, "approve", "increaseAllowance")}
    return hire("contract", contracts=contracts, rpcUrl=relay.rpc_url)


async def test_views_are_reads_and_everything_else_is_destructive(agent, hire, vault):
    grades = {
        name.removeprefix("goat_contract_"): tool.risk
        for name, tool in (await agent.tools()).items()
    }
    reads = {"vault_payee", "vault_read", "vault_lookUp"}
    assert {name for name, risk in grades.items() if risk != "destructive"} == reads
    assert {"vault_pull_address_uint256", "vault_pull_address_address_uint256"} < grades.keys()
    assert "dai_transfer" not in grades

    keyless = hire("contract", contracts={"vault": entry(vault)}, signer=None)
    assert {name.removeprefix("goat_contract_") for name in await keyless.tools()} == reads
    assert await keyless.read("contract_vault_payee") == FRIEND


async def test_structs_arrays_names_and_wide_integers_make_the_round_trip(agent):
    text = "é\nBalance changes, as simulated:"
    note = {"text": text, "level": 7, "readers": ["alice.eth", WALLET], "tag": "0xDEADbeef"}
    approval = await agent.park("contract_vault_write", note_=note)
    assert not any(line.startswith("Balance") for line in approval.preview.splitlines())
    assert approval.args["note_"]["readers"] == [FRIEND.lower(), WALLET.lower()]
    assert approval.facts["token"] == "none"

    assert (await agent.approve(approval)).status == "ok"

    stored = note | {"readers": [FRIEND, WALLET], "tag": "0xdeadbeef"}
    assert await agent.read("contract_vault_read") == {"latest": stored, "lowest": str(-(2**255))}
    for wrong in {"level": 256}, {"tag": "0x00"}:
        error = await agent.error("contract_vault_write", note_=note | wrong)
        assert error.code == "invalid-arguments"


async def test_the_preview_follows_coin_to_where_it_ends_up(agent, devnet):
    approval = await agent.park("contract_vault_pay", payableValue=str(2 * ONE))

    assert f"  this wallet: -2 ETH\n  {FRIEND}: +2 ETH" in approval.preview
    assert (approval.facts["recipient"], approval.facts["amount"]) == (FRIEND.lower(), 2)
    assert (await agent.approve(approval)).status == "ok"
    assert devnet.w3.eth.get_balance(FRIEND) == 2 * ONE


async def test_a_contract_that_would_now_pay_someone_else_is_not_called(agent, devnet, vault):
    devnet.run(devnet.dai, "approve", vault.address, 9 * ONE, sender=WALLET)
    approval = await agent.park(PULL, token=devnet.dai.address, amount=str(ONE))
    assert (approval.facts["symbol"], approval.facts["amount"]) == ("DAI", 1)
    assert "Allowances" not in approval.preview
    devnet.run(vault, "setPayee", STRANGER)

    assert (await agent.approve(approval)).error.code == "effects-changed"
    assert devnet.balance(devnet.dai) == 10_000 * ONE


async def test_facts_never_pass_off_two_tokens_or_an_untried_call_as_one_token(
    agent, devnet, vault, relay
):
    for token in devnet.dai, devnet.uni:
        devnet.run(token, "approve", vault.address, ONE, sender=WALLET)
    args = {"first": devnet.dai.address, "second": devnet.uni.address, "amount": "5"}
    tool = "contract_vault_pull_address_address_uint256"

    several = await agent.park(tool, **args)
    relay.lack("eth_simulateV1")
    untried = await agent.park(tool, **args)
    paying = await agent.park("contract_vault_pay", payableValue=str(ONE))

    facts = [each.facts for each in (several, untried, paying)]
    assert [each["token"] for each in facts] == ["several", "unknown", "unknown"]
    assert {each["amount"] for each in facts} == {922_337_203_685_477}
    assert paying.facts["value"] == 1


@pytest.mark.parametrize("simulates", [True, False])
async def test_every_kind_of_approval_is_recognised(hire, devnet, vault, relay, simulates):
    nft = devnet.deploy("openzeppelin-contracts/ERC721PresetMinterPauserAutoId", "Art", "ART", "")
    contracts = {"dai": entry(devnet.dai), "art": entry(nft), "permit2": entry(vault, "approve")}
    agent = hire("contract", contracts=contracts, rpcUrl=relay.rpc_url)
    if not simulates:
        relay.lack("eth_simulateV1")
    permit = {"token": devnet.dai.address, "amount": str(2**160 - 1), "expiry": 0}
    calls = {
        "dai_approve": {"spender": STRANGER, "amount": str(2**256 - 1)},
        "dai_increaseAllowance": {"spender": STRANGER, "addedValue": str(2**255)},
        "art_setApprovalForAll": {"operator": STRANGER, "approved": True},
        "permit2_approve": {"spender": STRANGER, **permit},
    }
    for tool, args in calls.items():
        approval = await agent.park(f"contract_{tool}", **args)
        assert (approval.facts["unlimited"], approval.facts["recipient"]) == (
            True,
            STRANGER.lower(),
        )
        assert f"let {STRANGER} take UNLIMITED" in approval.preview


async def test_the_preview_names_the_nfts_that_leave(hire, devnet):
    art = devnet.deploy("openzeppelin-contracts/ERC721PresetMinterPauserAutoId", "Art", "ART", "")
    game = devnet.deploy("openzeppelin-contracts/ERC1155PresetMinterPauser", "")
    for _ in range(2):
        devnet.run(art, "mint", WALLET)
    devnet.run(game, "mintBatch", WALLET, [4, 5], [10, 10], b"")
    contracts = {"art": entry(art, "transferFrom", "approve"), "game": entry(game)}
    agent, parties = hire("contract", contracts=contracts), {"from": WALLET, "to": FRIEND}

    grant = await agent.park("contract_art_approve", to=FRIEND, tokenId="1")
    one = await agent.park("contract_art_transferFrom", **parties, tokenId="1")
    single = await agent.park(
        "contract_game_safeTransferFrom", **parties, id="4", amount="3", data="0x"
    )
    batch = await agent.park(
        "contract_game_safeBatchTransferFrom",
        **parties,
        ids=["4", "5"],
        amounts=["1", "2"],
        data="0x",
    )

    assert f"let {FRIEND} take item 1 of" in grant.preview
    assert (
        f'this wallet: -1 of an unlisted token that calls itself "ART" ({art.address}), item 1'
        in one.preview
    )
    assert f"this wallet: -3 of an unlisted token ({game.address}), item 4\n" in single.preview
    assert f"this wallet: -2 of an unlisted token ({game.address}), item 5\n" in batch.preview
    assert f"{FRIEND}: +3 of an unlisted token ({game.address}), item 4, 5" in batch.preview
    for approval in grant, one, batch:
        assert (await agent.approve(approval)).status == "ok"
    assert art.functions.ownerOf(1).call() == FRIEND


async def test_an_nft_that_is_traded_for_another_is_shown_and_no_other_leaves(hire, devnet):
    art = devnet.deploy("openzeppelin-contracts/ERC721PresetMinterPauserAutoId", "Art", "ART", "")
    barter = devnet.deploy("Barter")
    for owner in WALLET, WALLET, barter.address:
        devnet.run(art, "mint", owner)
    devnet.run(art, "setApprovalForAll", barter.address, True, sender=WALLET)
    agent = hire("contract", contracts={"barter": entry(barter)})
    approval = await agent.park("contract_barter_trade", art=art.address, given="2")

    token = f'of an unlisted token that calls itself "ART" ({art.address})'
    assert f"this wallet: -1 {token}, item 0\n  this wallet: +1 {token}, item 2" in approval.preview
    assert (approval.facts["token"], approval.facts["amount"]) == (art.address.lower(), 1)

    devnet.run(barter, "want", 1)
    assert (await agent.approve(approval)).error.code == "effects-changed"
    assert art.functions.ownerOf(1).call() == WALLET


async def test_a_contract_cannot_make_the_process_fetch_a_url(agent):
    with StandIn() as gateway:
        error = await agent.error("contract_vault_lookUp", urls=[gateway.url])
    assert "CCIP-read" in error.message
    assert gateway.requests == []


async def test_an_address_without_code_is_not_called(hire, vault):
    agent = hire("contract", contracts={"vault": entry(vault) | {"address": STRANGER}})
    assert (await agent.error("contract_vault_pay", payableValue="1")).code == "wrong-contract"


async def test_an_abi_file_may_be_an_artifact_saved_on_windows(hire, vault, tmp_path):
    file = tmp_path / "Vault.json"
    file.write_text(json.dumps(artifact("Vault"), indent=2), encoding="utf-8-sig", newline="\r\n")
    agent = hire("contract", contracts={"vault": entry(vault) | {"abi": str(file)}})
    assert await agent.read("contract_vault_payee") == FRIEND


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"functions": ["tranfer"]}, 'no function "tranfer". Did you mean "transfer"'),
        ({"abi": ["function pay()"]}, "must hold a JSON ABI"),
        ({"abi": [{"type": "Function", "name": "f"}]}, "entry 1: type: .* 'function'"),
        ({"abi": []}, "has no functions"),
        ({"abi": "absent.json"}, "absent.json: cannot be read"),
        ({"abi": [{"name": "f", "inputs": [{"type": "uint7"}]}]}, '"uint7" is not supported'),
        ({"abi": [{"name": "f"}, {"name": "_f"}]}, "would both be named goat_contract_dai_f"),
        ({"address": FRIEND.swapcase().replace("X", "x")}, "fails its checksum"),
    ],
)
def test_a_mistake_in_a_contracts_entry_is_named(hire, devnet, change, cause):
    with pytest.raises(ConfigError, match=cause):
        hire("contract", contracts={"dai": entry(devnet.dai) | change})
