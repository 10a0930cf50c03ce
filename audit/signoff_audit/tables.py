"""The log's tables. The guard creates them, with triggers that refuse changes.

An append writes to `signoff_events` and `signoff_payloads` alone, and neither has a secondary
index. Tree nodes and the search index are added later, in bulk, by whoever signs.
"""

from typing import Any, ClassVar

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, SmallInteger, Text
from sqlmodel import Field, SQLModel

metadata = MetaData()

# SQLite uses a key as the row id only when its type is spelt INTEGER.
_NUMBER = BigInteger().with_variant(Integer(), "sqlite")


def _key() -> Any:
    return Field(sa_column=Column(_NUMBER, primary_key=True, autoincrement=False))


class _Table(SQLModel):
    metadata: ClassVar[MetaData] = metadata


class HeadRow(_Table, table=True):
    """The one row that every writer locks first."""

    __tablename__ = "signoff_head"

    id: int = _key()
    indexed: int = Field(sa_type=BigInteger)
    """How many events `signoff_event_index` covers."""


class EventRow(_Table, table=True):
    """One event, in `body`. The columns before that are copies, and `leaf` is its hash."""

    __tablename__ = "signoff_events"

    idx: int = _key()
    at: str = Field(sa_type=Text)
    kind: str = Field(sa_type=Text)
    subject: str | None = Field(sa_type=Text)
    tool: str | None = Field(sa_type=Text)
    risk: str | None = Field(sa_type=Text)
    outcome: str | None = Field(sa_type=Text)
    leaf: bytes = Field(sa_type=LargeBinary)
    body: str = Field(sa_type=Text)
    writer: int | None = Field(sa_type=SmallInteger)
    """The schema that its writer knew. It is no part of the event."""


class PayloadRow(_Table, table=True):
    """The erasable part of an event, and the salt of its digest."""

    __tablename__ = "signoff_payloads"

    idx: int = _key()
    salt: bytes = Field(sa_type=LargeBinary)
    targets: str | None = Field(sa_type=Text)
    body: str = Field(sa_type=Text)


class IndexRow(_Table, table=True):
    """Which events of one block have one search term."""

    __tablename__ = "signoff_event_index"
    __table_args__ = ({"sqlite_with_rowid": False},)

    segment: int = _key()
    term: int = _key()
    start: int = _key()
    bits: bytes = Field(sa_type=LargeBinary)


class NodeRow(_Table, table=True):
    """The hash of a complete subtree, under its number in an in-order walk of the tree."""

    __tablename__ = "signoff_tree_nodes"

    node: int = _key()
    hash: bytes = Field(sa_type=LargeBinary)


class CheckpointRow(_Table, table=True):
    """A signed checkpoint, numbered in order of signing."""

    __tablename__ = "signoff_checkpoints"

    seq: int = _key()
    note: str = Field(sa_type=Text)


class KeyRow(_Table, table=True):
    """A verifier key, and the note in which the key before it hands over."""

    __tablename__ = "signoff_log_keys"

    seq: int = _key()
    verifier_key: str = Field(sa_type=Text)
    handover: str | None = Field(sa_type=Text)


class DocumentRow(_Table, table=True):
    """A policy, overrides file or tool definition that events cite by its hash."""

    __tablename__ = "signoff_documents"

    hash: str = Field(sa_type=Text, primary_key=True)
    kind: str = Field(sa_type=Text)
    body: bytes = Field(sa_type=LargeBinary)


class HoldRow(_Table, table=True):
    """A legal hold that is in force, under the index of the event that placed it."""

    __tablename__ = "signoff_holds"

    idx: int = _key()
    body: str = Field(sa_type=Text)
