"""Adapters for agent frameworks. Each module has one `Signoff`, and imports only its framework."""

from signoff.integrations.gate import Parked

__all__ = ["Parked"]
