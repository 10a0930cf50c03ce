"""The log's tables and the triggers that keep them append-only. Imported only to migrate.

An append writes to `signoff_events` and `signoff_payloads` alone, and neither has a secondary
index. Tree nodes and the search index are added later, in bulk, by whoever signs.
"""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Text
from sqlmodel import Field, SQLModel

from signoff_audit.sql import Dialect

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
    """`body` is the event. The columns before it are copies, and `leaf` is its hash."""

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


class PayloadRow(_Table, table=True):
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


_KEYS = {
    "signoff_events": "idx",
    "signoff_payloads": "idx",
    "signoff_checkpoints": "seq",
    "signoff_log_keys": "seq",
    "signoff_documents": "hash",
}
_REFUSAL = "the signoff audit log is append-only"


def _refused(table: str) -> list[str]:
    # Erasure deletes payloads. Verification finds any that went without a logged erasure.
    return ["UPDATE"] if table == "signoff_payloads" else ["UPDATE", "DELETE"]


def _sqlite_triggers() -> Iterator[str]:
    refuse = f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
    for table, key in _KEYS.items():
        for change in _refused(table):
            yield f"CREATE TRIGGER {table}_no_{change.lower()} BEFORE {change} ON {table} {refuse}"
        # INSERT OR REPLACE deletes the old row without firing a DELETE trigger.
        yield (
            f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table} "
            f"WHEN EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key}) {refuse}"
        )


def _postgresql_triggers() -> Iterator[str]:
    yield (
        "CREATE OR REPLACE FUNCTION signoff_refuse_change() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION '{_REFUSAL}'; END $$"
    )
    for table in _KEYS:
        changes = " OR ".join([*_refused(table), "TRUNCATE"])
        yield (
            f"CREATE TRIGGER {table}_append_only BEFORE {changes} ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION signoff_refuse_change()"
        )


def install(execute: Callable[[str], object], dialect: Dialect) -> None:
    """Add the triggers and the head row to newly created tables."""
    for statement in _sqlite_triggers() if dialect == "sqlite" else _postgresql_triggers():
        execute(statement)
    execute("INSERT INTO signoff_head (id, indexed) VALUES (1, 0)")
