"""What the store needs from a database driver, and the choice of driver by URL."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from signoff_audit.sql import Connection
from signoff_connectors.errors import ConfigError, SignoffError, extra

if TYPE_CHECKING:
    from sqlalchemy import Engine


class StoreUnavailable(SignoffError):
    """The database cannot be reached, read or written."""


class Session(Connection, Protocol):
    """A connection in autocommit mode: transactions are begun and ended by statement."""

    def close(self) -> None:
        """Close the connection."""


class Database(Protocol):
    """What the store needs to know of SQLite or PostgreSQL."""

    name: str
    """Says which database this is, without its password."""
    address: str
    """Tells it from any other database: the file's real path, or the server and the name."""
    is_local: bool
    begin_write: str
    begin_snapshot: str
    failures: tuple[type[Exception], ...]
    """The driver's errors."""

    def connect(self, *, writer: bool = False) -> Session:
        """Open a connection, set up for the writer or for a reader."""

    def begin_at_once(self, writer: Session) -> bool:
        """Begin to write if that takes no waiting, for a lock or for the network."""

    def in_use(self, *, writing: bool = False) -> AbstractContextManager[None]:
        """Surrounds each use of a connection."""

    def place(self, db: Connection) -> dict[str, str]:
        """Marks of where the data lives. In a copy, at least one is different."""

    def engine(self) -> "Engine":
        """For migrations. Its transactions exclude every other process that migrates."""


def database_at(url: str, base: Path) -> Database:
    """A relative SQLite path starts at `base`."""
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        from signoff.store.sqlite import Sqlite

        return Sqlite(base / rest[1:])
    if scheme in ("postgresql", "postgres", "postgresql+psycopg"):
        try:
            from signoff.store.postgres import Postgres
        except ModuleNotFoundError as error:
            raise ConfigError(f"PostgreSQL needs {extra('postgres')}") from error
        return Postgres(f"postgresql://{rest}")
    raise ConfigError("The database must be a URL: sqlite:///FILE or postgresql://HOST/NAME")
