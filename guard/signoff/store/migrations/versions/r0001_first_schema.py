"""The queue, the log, and the triggers that keep the log append-only."""

from collections.abc import Iterator

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_queue()
    _create_log()
    connection = op.get_bind()
    is_sqlite = connection.dialect.name == "sqlite"
    for statement in _sqlite_triggers() if is_sqlite else _postgresql_triggers():
        connection.exec_driver_sql(statement)
    connection.exec_driver_sql("INSERT INTO signoff_head (id, indexed) VALUES (1, 0)")


def _create_queue() -> None:
    op.create_table(
        "signoff_calls",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("identity", sa.String()),
        sa.Column("likeness", sa.String()),
        sa.Column("fingerprint", sa.String()),
        sa.Column("attended", sa.Integer(), nullable=False),
        sa.Column("deadline", sa.Double()),
        sa.Column("claim", sa.String()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("ended_at", sa.Double()),
        sa.Column("header", sa.String(), nullable=False),
        sa.Column("request", sa.String()),
        sa.Column("review", sa.String()),
        sa.Column("outcome", sa.String()),
        sa.PrimaryKeyConstraint("id"),
    )
    _index_calls("deadline", ["deadline"], "deadline IS NOT NULL")
    _index_calls("history", ["tenant", "id"], "attended = 1")
    _index_calls("identity", ["identity"], "identity IS NOT NULL", unique=True)
    _index_calls("inbox", ["state", "id"], "attended = 1")
    _index_calls("likeness", ["likeness", "id"], "likeness IS NOT NULL")
    _index_calls("own", ["tenant", "subject", "id"], "attended = 1")
    _index_calls("tenant", ["tenant", "state", "id"], "attended = 1")
    _index_calls("twins", ["fingerprint", "state"], "attended = 1")
    op.create_table(
        "signoff_grants",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("tool", sa.String(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("approval_id", sa.String(), nullable=False),
        sa.Column("binding", sa.String(), nullable=False),
        sa.Column("args_digest", sa.String()),
        sa.Column("body", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_signoff_grants_approval_id", "signoff_grants", ["approval_id"])
    op.create_index(
        "signoff_grants_holder", "signoff_grants", ["tenant", "subject", "tool", "expires_at"]
    )
    op.create_table(
        "signoff_state",
        sa.Column("namespace", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "key"),
    )
    op.create_table(
        "signoff_usage",
        sa.Column("meter", sa.String(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("total_before", sa.String(), nullable=False),
        sa.Column("total_after", sa.String(), nullable=False),
        sa.Column("keep_until", sa.Double()),
        sa.PrimaryKeyConstraint("meter", "number"),
    )
    op.create_index("ix_signoff_usage_keep_until", "signoff_usage", ["keep_until"])
    op.create_index("signoff_usage_window", "signoff_usage", ["meter", "at", "number"])


def _create_log() -> None:
    op.create_table(
        "signoff_checkpoints",
        _number("seq"),
        sa.Column("note", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_table(
        "signoff_documents",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
    )
    op.create_table(
        "signoff_event_index",
        _number("segment"),
        _number("term"),
        _number("start"),
        sa.Column("bits", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("segment", "term", "start"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "signoff_events",
        _number("idx"),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text()),
        sa.Column("tool", sa.Text()),
        sa.Column("risk", sa.Text()),
        sa.Column("outcome", sa.Text()),
        sa.Column("leaf", sa.LargeBinary(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("idx"),
    )
    op.create_table(
        "signoff_head",
        _number("id"),
        sa.Column("indexed", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "signoff_holds",
        _number("idx"),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("idx"),
    )
    op.create_table(
        "signoff_log_keys",
        _number("seq"),
        sa.Column("verifier_key", sa.Text(), nullable=False),
        sa.Column("handover", sa.Text()),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_table(
        "signoff_payloads",
        _number("idx"),
        sa.Column("salt", sa.LargeBinary(), nullable=False),
        sa.Column("targets", sa.Text()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("idx"),
    )
    op.create_table(
        "signoff_tree_nodes",
        _number("node"),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("node"),
    )


def _index_calls(name: str, columns: list[str], where: str, unique: bool = False) -> None:
    only = sa.text(where)
    op.create_index(
        f"signoff_calls_{name}",
        "signoff_calls",
        columns,
        unique=unique,
        sqlite_where=only,
        postgresql_where=only,
    )


def _number(name: str) -> sa.Column[int]:
    kind = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    return sa.Column(name, kind, autoincrement=False, nullable=False)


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
