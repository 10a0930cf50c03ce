"""The Ethereum Name Service."""

from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.onchain.abi import checksummed
from signoff_connectors.onchain.actions import ChainRead
from signoff_connectors.onchain.chain import Chain
from signoff_connectors.onchain.chain_tools import EnsAddress
from signoff_connectors.onchain.connector import Caller, OnchainConnector
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.tool import Declined


def connect(settings: OnchainSettings, signer: Any) -> OnchainConnector:
    """Build the `goat:ens` connector."""
    chain = Chain(settings)

    async def address(args: EnsAddress, _: Caller) -> Json:
        if "." not in args.ens_name:
            raise Declined("invalid-name", f"{args.ens_name!a} is not a name such as alice.eth")
        party = await chain.party(args.ens_name)
        return {"name": party.name, "address": checksummed(party.address), "chainId": chain.id}

    actions = [ChainRead(EnsAddress, chain, address)]
    return OnchainConnector("ens", settings, actions, target=chain.target())
