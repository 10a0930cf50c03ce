"""The onchain plugins. They can be listed without web3; `connect` loads what one needs."""

import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from signoff_connectors.connector import Connector
from signoff_connectors.contract import ToolDescriptor
from signoff_connectors.errors import ConfigError, extra
from signoff_connectors.files import expand_env, suggestion, to_model
from signoff_connectors.onchain import chain_tools, market_tools
from signoff_connectors.onchain.networks import chain_addresses
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.tool import Tool

Need = Callable[[OnchainSettings], Sequence[str]]
"""Says what the settings or the environment lack, in words that follow "needs"."""

_USUAL_LIMIT = 1000
_LIFTED_LIMIT = 100_000
_setting_the_limit = threading.Lock()


def _unset(text: str | None, setting: str) -> list[str]:
    if not text:
        return [f"the setting onchain.{setting}"]
    try:
        expand_env(text, "")
    except ConfigError as error:
        return [str(error).removeprefix(" needs ").removesuffix(", which is not set")]
    return []


def _extra() -> list[str]:
    return [] if find_spec("web3") else [extra("onchain")]


def _node(settings: OnchainSettings) -> list[str]:
    return _extra() + _unset(settings.rpc_url, "rpcUrl")


def _addresses(*names: str) -> Need:
    def need(settings: OnchainSettings) -> list[str]:
        known = chain_addresses(settings).to_json()
        place = f"onchain.addresses.{settings.chain_id}"
        return [f"the setting {place}.{name}" for name in names if not known.get(name)]

    return need


def _key(section: str) -> Need:
    return lambda settings: _unset(settings.to_json()[section]["apiKey"], f"{section}.apiKey")


def _signer(settings: OnchainSettings) -> list[str]:
    """No signer is needed to read, but one that the settings name must be usable."""
    secret = settings.keystore.password if settings.keystore else settings.private_key
    return _extra() + _unset(secret, "privateKey") if secret else []


def _contracts(settings: OnchainSettings) -> list[str]:
    return [] if settings.contracts else ["the setting onchain.contracts"]


def _keep_recursion_limited() -> None:
    """eth-account's py_ecc lifts the limit so far that deeply nested JSON crashes Python.

    It does so once, so it is imported here by itself: other threads go on parsing during the
    seconds that web3 takes to load. A host that made a `LocalAccount` has imported it already.
    """
    with _setting_the_limit:
        limit = sys.getrecursionlimit()
        if find_spec("py_ecc"):
            import_module("py_ecc")
            sys.setrecursionlimit(_USUAL_LIMIT if limit == _LIFTED_LIMIT else limit)


@dataclass(frozen=True)
class Plugin:
    """A plugin's name, its tools, and what it needs before it can connect."""

    name: str
    description: str
    declared: Sequence[type[Tool]]
    needs: Sequence[Need]

    def tools(self) -> list[ToolDescriptor]:
        """Every tool, also those that need a signer. `contract` has none until it has an ABI."""
        return [tool.describe(self.name) for tool in self.declared]

    def missing(self, settings: OnchainSettings) -> list[str]:
        """What must be set or installed before `connect`."""
        return list(dict.fromkeys(lack for need in self.needs for lack in need(settings)))

    def connect(self, settings: OnchainSettings, signer: Any = None) -> Connector:
        """Load the plugin and return its connector. Raises `ConfigError` if a need is unmet."""
        if signer is not None:
            settings = settings.model_copy(update={"private_key": None, "keystore": None})
        if missing := self.missing(settings):
            raise ConfigError(f"goat:{self.name} needs {' and '.join(missing)}")
        _keep_recursion_limited()
        module = import_module(f"{__package__}.plugins.{self.name.replace('1inch', 'one_inch')}")
        connector: Connector = module.connect(settings, signer)
        return connector


PLUGINS = {
    plugin.name: plugin
    for plugin in (
        Plugin(
            "erc20",
            "ERC-20 tokens such as USDC: balances, allowances, transfers and approvals.",
            chain_tools.ERC20,
            [_node, _signer],
        ),
        Plugin(
            "wallet",
            "The chain's own coin, such as ETH, and speeding up or cancelling a stuck transaction.",
            chain_tools.WALLET,
            [_node, _signer],
        ),
        Plugin(
            "coingecko",
            "Cryptocurrency prices, history, categories and trends from CoinGecko.",
            market_tools.COINGECKO,
            [_key("coingecko")],
        ),
        Plugin(
            "uniswap",
            "Quote and swap tokens on Uniswap v3, a decentralised exchange.",
            chain_tools.UNISWAP,
            [_node, _signer, _addresses("uniswapQuoter", "uniswapRouter")],
        ),
        Plugin(
            "1inch",
            "Wallet balances, and token quotes and swaps through the 1inch aggregator.",
            chain_tools.ONE_INCH,
            [_node, _signer, _key("1inch"), _addresses("oneInchRouter")],
        ),
        Plugin(
            "ens",
            "Resolve Ethereum Name Service (.eth) names to addresses.",
            chain_tools.ENS,
            [_node],
        ),
        Plugin(
            "opensea",
            "NFT collection statistics, sales and listings from OpenSea.",
            market_tools.OPENSEA,
            [_key("opensea")],
        ),
        Plugin(
            "polymarket",
            "Polymarket prediction markets: events, odds, and placing and cancelling orders.",
            market_tools.POLYMARKET,
            [_signer],
        ),
        Plugin(
            "chainlink",
            "Asset prices from Chainlink's onchain oracle feeds, refused when stale.",
            chain_tools.CHAINLINK,
            [_node, _addresses("feeds")],
        ),
        Plugin(
            "contract",
            "Read and call any EVM smart contract, with one tool for each function of its ABI.",
            (),
            [_node, _signer, _contracts],
        ),
    )
}


def onchain_connector(
    plugin: str,
    settings: OnchainSettings | Mapping[str, Any] | None = None,
    *,
    signer: Any = None,
) -> Connector:
    """The connector `goat:<plugin>`.

    `signer` replaces the key of the settings. It is a private key, an eth-account `LocalAccount`,
    or a function, plain or async, that takes a `Principal` and returns one of those or None.
    """
    name = plugin.removeprefix("goat:")
    if name not in PLUGINS:
        hint = suggestion(name, PLUGINS) or f" There are: {', '.join(PLUGINS)}."
        raise ConfigError(f'There is no onchain plugin "{plugin}".{hint}')
    return PLUGINS[name].connect(to_model(settings or {}, OnchainSettings, "onchain"), signer)
