"""Connectors for EVM chains and their markets, under GOAT's tool names."""

from signoff_connectors.onchain.catalogue import onchain_connector
from signoff_connectors.onchain.settings import OnchainSettings

__all__ = ["OnchainSettings", "onchain_connector"]
