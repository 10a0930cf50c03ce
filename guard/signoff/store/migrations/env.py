"""Alembic's entry point. The store opens the connection and holds the lock."""

from alembic import context

from signoff.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
