"""Outcomes that hold a secret. Only a repeat of the call reads one, and for a day at most.

The call's own row has the outcome without its output and with its texts masked, so that whatever
shows a call to people, or keeps it for good, has no secret to leak.
"""

from dataclasses import replace

from signoff.base import clock
from signoff.model.calls import Record
from signoff.model.encoded import Encoded
from signoff.store import Store
from signoff.store.namespaces import Namespace
from signoff_audit.sql import Connection
from signoff_connectors.contract import ToolOutcome

NAMESPACE = "replays"
SWEEP_SECONDS = 600
_KEPT_SECONDS = 24 * 3600 - 2 * SWEEP_SECONDS

_DUE = (
    "FROM signoff_state WHERE namespace = ? AND NOT EXISTS (SELECT 1 FROM signoff_calls c"
    " WHERE c.id = signoff_state.key AND c.ended_at > ?)"
)


def keep(db: Connection, record: Record, shown: Encoded[ToolOutcome] | None) -> None:
    """Give an ended call `shown` as its outcome, and keep the true one. The caller saves it."""
    if shown and record.result and record.state != "unknown":
        Namespace(db, NAMESPACE).put(record.id, record.result.text())
        record.header = replace(record.header, withheld=True)
    record.result = shown or record.result


def forget(db: Connection, record: Record) -> None:
    """Delete the true outcome of a call that is about to get another. The caller saves it."""
    if record.header.withheld:
        Namespace(db, NAMESPACE).delete(record.id)
        record.header = replace(record.header, withheld=False)


def kept(db: Connection, record: Record) -> Encoded[ToolOutcome] | None:
    """The true outcome of a call whose row has only a part of it, until that is deleted."""
    text = Namespace(db, NAMESPACE).get(record.id)
    return Encoded(ToolOutcome, text=text) if text else None


def restored(db: Connection, record: Record, now: float) -> Record:
    """The call with its true outcome. After a day, its error is masked and its output gone."""
    is_fresh = record.result and now - (record.ended_at or 0) < _KEPT_SECONDS
    if is_fresh and (result := kept(db, record)):
        return replace(record, result=result)
    is_success = record.outcome and record.outcome.status == "ok"
    return replace(record, result=None) if is_success else record


async def sweep(store: Store) -> bool:
    """Delete the outcomes whose day is over. True if there were any."""
    params = NAMESPACE, clock.now() - _KEPT_SECONDS
    if await store.read(lambda db: db.execute(f"SELECT 1 {_DUE} LIMIT 1", params).fetchone()):
        return await store.write(lambda tx: tx.db.execute(f"DELETE {_DUE}", params).rowcount > 0)
    return False
