"""ENS names, resolved through the Universal Resolver."""

from contextlib import suppress

from ens.exceptions import ENSException  # type: ignore[import-untyped]
from ens.utils import (  # type: ignore[import-untyped]
    dns_encode_name,
    normal_name_to_hash,
    normalize_name,
)

from signoff_connectors.onchain.abi import ZERO, Function
from signoff_connectors.onchain.node import Node, Reverted
from signoff_connectors.onchain.tool import Declined

UNIVERSAL_RESOLVER = "0xeeeeeeee14d718c2b47d9923deab1335e144eeee"
_RESOLVE = Function("resolve", "(bytes,bytes)", "(bytes,address)")
_ADDRESS = Function("addr", "(bytes32)", "(address)")
_CHAIN_ADDRESS = Function("addr", "(bytes32,uint256)", "(bytes)")
_EVM_COIN = 0x80000000


def normal_name(text: str) -> str:
    """Refuses mixed scripts and invisible characters, with which one name can pose as another."""
    with suppress(ENSException):
        if name := normalize_name(text):
            return str(name)
    raise Declined("invalid-name", f"{text!a} is not a valid ENS name")


async def resolve(node: Node, name: str, chain_id: int) -> str:
    """The address of a normal `name` on `chain_id`.

    Another chain than the registry's needs a record of its own (ENSIP-11): a contract wallet on
    mainnet may belong to nobody on Base.
    """
    await node.verify()
    if await node.ask("eth_getCode", UNIVERSAL_RESOLVER, "latest") == "0x":
        advice = "Give an address, or set onchain.ensRpcUrl to a mainnet node"
        raise Declined("name-not-found", f"Chain {node.chain_id} has no ENS. {advice}")
    home = chain_id == node.chain_id
    key = normal_name_to_hash(name)
    question = _ADDRESS.encode(key) if home else _CHAIN_ADDRESS.encode(key, _EVM_COIN | chain_id)
    nothing = f"{name} has no address on chain {chain_id}"
    try:
        answer, resolver = await node.read(
            UNIVERSAL_RESOLVER, _RESOLVE, dns_encode_name(name), bytes.fromhex(question[2:])
        )
    except Reverted as reverted:
        raise Declined("name-not-found", f"{nothing}. {reverted}") from None
    if not answer:
        raise Declined("name-not-found", nothing)
    (found,) = (_ADDRESS if home else _CHAIN_ADDRESS).results(answer.hex(), resolver)
    address: str = found if home else "0x" + found.hex()
    if address == ZERO or len(address) != len(ZERO):
        raise Declined("name-not-found", nothing)
    return address
