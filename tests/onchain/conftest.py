import sys

import pytest

from signoff_connectors.onchain import onchain_connector
from tests.onchain.agent import Agent
from tests.onchain.relay import Relay

_RECURSION_LIMIT = sys.getrecursionlimit()


def pytest_collection_finish():
    # Importing web3 lifts the limit, which would change what every other test sees.
    sys.setrecursionlimit(_RECURSION_LIMIT)


@pytest.fixture(autouse=True)
def _no_pause_before_a_retry(monkeypatch):
    monkeypatch.setattr("signoff_connectors.rest.READ_PAUSES", [0, 0])


@pytest.fixture(scope="session")
def _deployed():
    from tests.onchain.devnet import anvil

    with anvil() as devnet:
        devnet.deploy_everything()
        yield devnet


@pytest.fixture
def devnet(_deployed, monkeypatch):
    """The chain, put back afterwards as it was."""
    monkeypatch.setattr("signoff_connectors.onchain.node.READ_PAUSES", [0, 0])
    snapshot = _deployed.rpc("evm_snapshot")
    yield _deployed
    _deployed.rpc("anvil_dropAllTransactions")
    _deployed.rpc("evm_revert", snapshot)
    _deployed.rpc("evm_setAutomine", True)
    _deployed.rpc("anvil_setNextBlockBaseFeePerGas", hex(10**9))


@pytest.fixture
def relay(devnet):
    with Relay(devnet) as relay:
        yield relay


@pytest.fixture
def hire(local_shop, devnet):
    """Makes an agent with these plugins on the local chain, signing with the test wallet."""
    from tests.onchain.devnet import KEY

    def hire(*plugins, signer=KEY, **settings):
        settings = devnet.settings() | {"receiptTimeout": "20s"} | settings
        connectors = [onchain_connector(plugin, settings, signer=signer) for plugin in plugins]
        return Agent(local_shop.open(*connectors))

    return hire


@pytest.fixture
def agent(hire, relay):
    return hire("erc20", rpcUrl=relay.rpc_url)


@pytest.fixture
def hasty(hire, relay):
    """An agent that waits for no receipt."""
    return hire("erc20", rpcUrl=relay.rpc_url, receiptTimeout="0.01s")
