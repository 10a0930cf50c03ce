"""What the log needs from a database: the same SQL text, with `?` placeholders, on either."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal, Protocol

Dialect = Literal["sqlite", "postgresql"]

_ROWS_AT_ONCE = 200


class Cursor(Protocol):
    """The result of one statement, as in the DB-API."""

    @property
    def rowcount(self) -> int:
        """How many rows the statement changed."""

    def fetchone(self) -> Any:
        """Return the next row, or None."""

    def fetchall(self) -> list[Any]:
        """Return the remaining rows."""

    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    """A connection inside a transaction that its owner begins and ends."""

    @property
    def dialect(self) -> Dialect:
        """Which database this is."""

    def execute(self, sql: str, params: Sequence[Any] = (), /) -> Cursor:
        """Run one statement."""

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object:
        """Run one statement for each row of parameters."""


def as_bytes(conn: Connection, column: str) -> str:
    """SQL that reads a text column as its UTF-8 bytes, which is what was hashed."""
    if conn.dialect == "sqlite":
        return f"CAST({column} AS BLOB)"
    return f"convert_to({column}, 'UTF8')"


def placeholders(values: Sequence[object]) -> str:
    """Return `?, ?, …`, with one placeholder for each value."""
    return ", ".join("?" * len(values))


def upsert(conn: Connection, table: str, keys: str, value: str, rows: Sequence[Any]) -> None:
    """Insert rows with distinct `keys`, or replace the `value` of those that are there.

    `executemany` lets go of the interpreter's lock at each row. Beside a busy thread it then
    waits for a turn each time, while the whole database waits for it.
    """
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[first : first + _ROWS_AT_ONCE]
        values = ", ".join([f"({placeholders(some[0])})"] * len(some))
        conn.execute(
            f"INSERT INTO {table} ({keys}, {value}) VALUES {values}"
            f" ON CONFLICT ({keys}) DO UPDATE SET {value} = excluded.{value}",
            tuple(chain(*some)),
        )
