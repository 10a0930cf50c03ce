"""The first schema."""

from alembic import op

from signoff.store import tables
from signoff_audit import tables as log_tables

revision = "0001"
down_revision = None


def upgrade() -> None:
    connection = op.get_bind()
    tables.metadata.create_all(connection)
    log_tables.metadata.create_all(connection)
    raw = connection.execution_options(no_parameters=True)
    log_tables.install(raw.exec_driver_sql, connection.dialect.name)
