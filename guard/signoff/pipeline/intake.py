"""The limits on what a caller may send, and the private copy of its arguments."""

import json
from dataclasses import replace
from typing import Any

from signoff.base.text import MAX_NAME, name_fault
from signoff.model.calls import Header, Record
from signoff.model.encoded import dump
from signoff.model.refusal import refuse
from signoff_connectors.contract import Json, RunContext, ToolCall
from signoff_connectors.pieces import encoded, parsed

MAX_DEPTH = 64
MAX_ARGUMENTS = 4 * 2**20
MAX_CONTEXT = 2**20

_encode = json.JSONEncoder(allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode


def take_in(record: Record, call: ToolCall) -> Json:
    """Check a new call's limits and identify it. Returns its arguments, or raises a `Refusal`."""
    _check_names(call, record.ctx)
    record.header.ctx, args = _copy_context(record.ctx), copy_json(call.args)
    record.identify(args)
    return args


def _check_names(call: ToolCall, ctx: RunContext) -> None:
    names = {
        "call id": call.id,
        "tool name": call.tool,
        "subject": ctx.principal.subject,
        "tenant": ctx.principal.tenant,
        "principal's kind": ctx.principal.kind,
        "run id": ctx.run_id,
        "agent": ctx.agent,
        "actor": ctx.actor,
        "venue": ctx.venue,
    }
    if name_fault("".join(filter(None, names.values()))):
        for label, name in names.items():
            if name and (fault := name_fault(name)):
                raise refuse("invalid-call", f"The {label} {fault}.")
    if not ctx.principal.subject:
        raise refuse("invalid-call", "The subject is empty. Say whom the call is for.")


def _copy_context(ctx: RunContext) -> RunContext:
    """The context as it will read after a restart, with dates and ids in their JSON form."""
    try:
        text = dump(ctx)
        if len(text) > MAX_CONTEXT:
            raise refuse("invalid-call", "The run's context is larger than the limit of 1 MiB.")
        if ctx.metadata or ctx.principal.attributes:
            return RunContext.model_validate(copy_json(json.loads(text), "context's values"))
    except ValueError as error:
        raise refuse("invalid-call", f"The run's context is not JSON: {error}") from None
    return ctx


def copy_json(args: Json, what: str = "arguments") -> Json:
    """A copy that the caller cannot change, holding only JSON."""
    if not args:
        return {}
    too_deep = f"The {what} are nested deeper than the limit of {MAX_DEPTH} levels."
    try:
        data = encoded(args, lambda piece: _encode(piece).encode())
    except RecursionError:
        raise refuse("arguments-too-deep", too_deep) from None
    except UnicodeEncodeError:
        raise refuse("invalid-arguments", f"The {what} hold a lone surrogate.") from None
    except (TypeError, ValueError) as error:
        raise refuse("invalid-arguments", f"The {what} are not JSON: {error}.") from None
    if len(data) > MAX_ARGUMENTS:
        raise refuse("arguments-too-large", f"The {what} are larger than the limit of 4 MiB.")
    if data.count(b"{") + data.count(b"[") > MAX_DEPTH and _is_too_deep(args):
        raise refuse("arguments-too-deep", too_deep)
    copied: Json = parsed(data)
    return copied


def _is_too_deep(args: Json) -> bool:
    level: list[Any] = [args]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list | tuple)
        ]
    return bool(level)


def loggable(header: Header) -> Header:
    """The header of a call that broke a limit, cut down so that its refusal can be logged."""
    ctx, principal = header.ctx, header.ctx.principal
    names = {name: _cut(getattr(principal, name)) for name in ("subject", "tenant", "kind")}
    context = {name: _cut(getattr(ctx, name)) for name in ("run_id", "agent", "actor", "venue")}
    targets = [_cut(target) for target in ctx.targets[:MAX_NAME]]
    roles = [_cut(role) for role in principal.roles[:MAX_NAME]]
    principal = principal.model_copy(update=names | {"roles": roles})
    ctx = ctx.model_copy(update=context | {"principal": principal, "targets": targets})
    return replace(header, ctx=ctx, tool=header.tool[:MAX_NAME], call_id=_cut(header.call_id))


def _cut(name: str | None) -> str | None:
    return name and name[:MAX_NAME]
