"""What each run has done. It is written in the transaction of a decision or an outcome.

A run is kept under a digest of its tenant, subject and id, and holds only tools' names and counts.
"""

from functools import lru_cache
from typing import Any

from signoff.base.digests import name_digest
from signoff.model.calls import Record
from signoff.model.runs import NEW_RUN, Flag, Mark, StoredRun
from signoff.store import Transaction
from signoff.store.namespaces import Namespace
from signoff.store.writer import Seen
from signoff_audit.sql import Connection
from signoff_connectors.contract import RunContext

_NAMESPACE = "runs"
_IDLE_SECONDS = 3600
# A busy run without an id says that it is alive this often, and not with every call.
_STALE_SECONDS = 10


def key(ctx: RunContext) -> str:
    """What a run is kept under."""
    return name_digest(ctx.principal.tenant, ctx.principal.subject, ctx.run_id)


def get(db: Connection, ctx: RunContext, now: float, seen: Seen) -> StoredRun:
    """The run that a call belongs to."""
    name = key(ctx)
    run: StoredRun | None = seen.get(name)
    if run is None:
        stored = Namespace(db, _NAMESPACE).text(name)
        run = seen[name] = _parsed(stored) if stored else NEW_RUN
    has_ended = run.active_at is not None and now - run.active_at > _IDLE_SECONDS + _STALE_SECONDS
    return NEW_RUN if has_ended else run


@lru_cache(maxsize=256)
def _parsed(text: str) -> StoredRun:
    return StoredRun.model_validate_json(text)


def seen_by(db: Connection, record: Record, now: float, seen: Seen) -> StoredRun:
    """A call's run. One that has started, and has more to send, is not held by its own flags."""
    run = get(db, record.ctx, now, seen)
    if record.state != "running":
        return run
    own = [mark.flag for mark in run.marks if mark.call_key == record.id]
    return run.model_copy(update=dict.fromkeys(own, False))


def note_decision(tx: Transaction, record: Record, run: StoredRun, *, starts: bool) -> None:
    """Keep the run alive and, if the call `starts`, raise its tool's flags."""
    tool, ctx = record.request.tool, record.ctx
    may_flag = starts and (tool.untrusted or tool.reveals_secrets)
    changes = _flagged(run, record) if may_flag else {}
    _save(tx, ctx, run, changes)
    record.adds_to_run = not (ctx.run_id and tool.name in run.tools)


def _flagged(run: StoredRun, record: Record) -> dict[str, Any]:
    tool = record.request.tool
    flags: dict[Flag, bool] = {"untrusted": tool.untrusted, "secrets": tool.reveals_secrets}
    new = [flag for flag, is_up in flags.items() if is_up and not getattr(run, flag)]
    marks = [Mark(flag=flag, tool=tool.name, call_key=record.id) for flag in new]
    return {**dict.fromkeys(new, True), "marks": [*run.marks, *marks]} if new else {}


def note_outcome(tx: Transaction, record: Record) -> None:
    """Add the tool of a call that has ended to its run's, if it succeeded."""
    if record.adds_to_run and record.outcome and record.outcome.status == "ok":
        run, name = get(tx.db, record.ctx, tx.now, tx.seen), record.header.tool
        changes = {} if name in run.tools else {"tools": sorted([*run.tools, name])}
        _save(tx, record.ctx, run, changes)


def note_denial(tx: Transaction, record: Record) -> None:
    """Count a call that a person or policy refused."""
    run = get(tx.db, record.ctx, tx.now, tx.seen)
    _save(tx, record.ctx, run, {"denials": run.denials + 1})


def _save(tx: Transaction, ctx: RunContext, run: StoredRun, changes: dict[str, Any]) -> None:
    is_stale = run.active_at is not None and tx.now - run.active_at > _STALE_SECONDS
    if changes or is_stale:
        active_at = None if ctx.run_id else max(tx.now, run.active_at or 0)
        changed = run.model_copy(update=changes | {"active_at": active_at})
        Namespace(tx.db, _NAMESPACE).put(key(ctx), changed.to_json())
        tx.seen[key(ctx)] = changed
