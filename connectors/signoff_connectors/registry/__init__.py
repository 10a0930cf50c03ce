"""One searchable list of the connectors that a project can enable."""

from signoff_connectors.registry.records import Record, RecordTool
from signoff_connectors.registry.registry import Registry

__all__ = ["Record", "RecordTool", "Registry"]
