"""The guard of a running service, from another process."""

from signoff.client.client import Client

__all__ = ["Client"]
