"""The database: SQLite or PostgreSQL behind one writer."""

from signoff.store.database import StoreUnavailable
from signoff.store.store import Store
from signoff.store.writer import Transaction

__all__ = ["Store", "StoreUnavailable", "Transaction"]
