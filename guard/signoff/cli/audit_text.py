"""Events, stories and verifications as text for a terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from signoff.base.text import counted, visible
from signoff.cli import common
from signoff_audit.filters import person

if TYPE_CHECKING:
    from signoff_audit.accounts import Call
    from signoff_audit.events import Event
    from signoff_audit.story import Story
    from signoff_audit.verification import Verification

_HEADERS = ("INDEX", "TIME (UTC)", "KIND", "PRINCIPAL", "TOOL", "CONNECTOR", "TOOLKIT", "RISK")
_SCOPES = {
    "whole": "the whole log",
    "period": "one period, with no event left out",
    "tenant": "one tenant, with none of its events left out",
    "selection": "a selection, from which events may have been left out",
}
_PAST = {
    "unclaim": "not started, and put back",
    "reopen": "found in a copied database, and reopened",
    "withdraw": "vote withdrawn",
    "approve": "approved",
    "deny": "denied",
    "expire": "expired",
    "cancel": "cancelled",
    "amend": "amended",
    "confirm": "confirmed in their own terminal",
    "grant": "granted for later calls",
    "revoke": "grant revoked",
}


def print_event_json(event: "Event") -> None:
    """The bytes that were hashed, unless a payload has to be added to them."""
    if event.payload is None:
        print(event.raw.decode())
    else:
        common.print_json(event)


def time_text(at: str) -> str:
    """One of the log's times, to the second."""
    return at[:19].replace("T", " ")


def result_of(event: "Event") -> str:
    """What an event amounts to, in a few words."""
    from signoff_audit.accounts import parts_of, people_in

    detail, people = event.detail, ", ".join(event.approvers)
    if event.kind == "approval":
        action, voter = detail.get("action", ""), detail.get("voter", {}).get("subject", people)
        return f"{_PAST.get(action, action)} by {voter or event.decided_by}"
    if event.kind == "send":
        return f"sending: {detail.get('action')}"
    if event.kind == "settlement" and not event.is_unknown:
        return f"settled as {event.outcome} by {people or event.decided_by}"
    if event.outcome == "pending-approval":
        return f"needs {counted(detail.get('approvalsNeeded', 1), 'approval')}"
    if event.outcome is None and event.kind == "policy-decision":
        return ", ".join(["allowed", *parts_of(people_in(event))])
    why = detail.get("errorCode") or detail.get("cause")
    if event.outcome:
        return f"{event.outcome} ({why})" if why else event.outcome
    return str(detail.get("format") or detail.get("action", ""))


def people_of(call: "Call") -> str:
    """Who had which part in a call."""
    from signoff_audit.accounts import parts_in

    return "; ".join(parts_in(call))


def outcome_of(call: "Call", *, with_cause: bool = False) -> str:
    """How a call ended. A word that the log does not use always comes with the cause."""
    from signoff_audit.accounts import ending_of

    ending = ending_of(call)
    has_cause = (with_cause or ending != call.outcome) and call.cause not in (None, ending)
    return f"{ending} ({call.cause})" if has_cause else ending


def _cells(event: "Event") -> list[Any]:
    origin = (event.detail.get("connector"), event.detail.get("toolkit"))
    who = (event.index, time_text(event.at), event.kind, person(event.tenant, event.subject))
    return [*who, event.tool, *origin, event.risk, result_of(event)]


def print_events(events: Sequence["Event"]) -> None:
    """Print events as a table."""
    print_lines([*_HEADERS, "RESULT"], map(_cells, events))


def print_lines(headers: Sequence[str], cells: Iterable[Sequence[object]]) -> None:
    """One row a line, however narrow the terminal: nine folded columns cannot be read."""
    rows = [headers, *([_shown(cell) for cell in row] for row in cells)]
    widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_event_line(event: "Event") -> None:
    """Print an event on one line, at once."""
    print("  ".join(filter(None, map(_shown, _cells(event)))), flush=True)


def _shown(cell: object) -> str:
    return "" if cell is None else visible(str(cell))


def _field_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return json.dumps(value, ensure_ascii=False)


def _print_fields(fields: dict[str, Any], indent: str = "") -> None:
    common.print_fields({indent + visible(name): _field_text(v) for name, v in fields.items()})


def print_story(story: "Story") -> None:
    """Print a call's request, each of its events, and the policies that they cite."""
    first = story.events[0]
    if call := story.call:
        _print_request(story.events, call)
    for event in story.events:
        if first.call_key:
            common.say()
        print(_shown(f"{event.index}  {time_text(event.at)} UTC  {event.kind}: {result_of(event)}"))
        _print_fields(_step(event) if first.call_key else _everything(event), indent="   ")
    for digest, text in story.policies.items():
        common.say(f"\nPolicy {digest[:12]}, as it was then:\n")
        for line in text.expandtabs(4).strip().splitlines():
            common.say(f"   {line}".rstrip())


def _print_request(events: Sequence["Event"], call: "Call") -> None:
    first, last = events[0], events[-1]
    detail, payload, principal = first.detail, first.payload or {}, first.principal
    source = ": ".join(filter(None, (detail.get("riskSource"), detail.get("riskReason"))))
    _print_fields(
        {
            "Tool": first.tool,
            "Toolkit": detail.get("toolkit"),
            "Connector": detail.get("connector"),
            "For": first.subject,
            "Tenant": principal and principal.tenant,
            "Roles": principal and principal.roles,
            "Actor": first.actor,
            "Agent": first.agent,
            "Presence": first.presence,
            "Run": first.run_id,
            "Call id": first.call_id,
            "Approval": last.detail.get("approvalId"),
            "Grade": f"{first.risk} ({source})" if source else first.risk,
            "Targets": payload.get("targets"),
            "Intent": payload.get("intent"),
            "Preview": payload.get("preview"),
            "Arguments": "(erased)" if first.is_erased else _excerpt(payload, "args"),
            "Outcome": outcome_of(call, with_cause=True),
            "People": people_of(call),
        }
    )


def _excerpt(payload: dict[str, Any], name: str) -> Any:
    if f"{name}Text" in payload:
        return f"{payload[f'{name}Text']}… (the start of {payload[f'{name}Bytes']:,} bytes)"
    return payload.get(name)


def _step(event: "Event") -> dict[str, Any]:
    detail, payload = event.detail, event.payload or {}
    voter, is_decision = detail.get("voter", {}), event.kind == "policy-decision"
    how = [voter.get("signIn"), voter.get("channel"), "in a batch" if voter.get("batch") else None]
    return {
        "Decided by": event.decided_by if event.kind != "approval" else None,
        "Policy": detail.get("policyHash", "")[:12] if is_decision else None,
        "Rules": detail.get("policyIds"),
        "Grants": detail.get("grantIds"),
        "Reason": payload.get("reason"),
        "Roles": voter.get("roles"),
        "Through": list(dict.fromkeys(filter(None, how))),
        "Waited": f"{detail['waitedMs'] / 1000:,.1f} s" if "waitedMs" in detail else None,
        "Comment": payload.get("comment"),
        "Account": detail.get("accountId"),
        "Transaction": detail.get("txHash"),
        "Took": f"{detail['durationMs']:,.1f} ms" if "durationMs" in detail else None,
        "Question": _excerpt(payload, "question"),
        "Answer": _excerpt(payload, "answer"),
        "Error": payload.get("error"),
        "Output": _excerpt(payload, "output"),
        "Payload": "(erased)" if event.is_erased else None,
    }


def _everything(event: "Event") -> dict[str, Any]:
    erased = "(erased)" if event.is_erased else None
    known = {"principal": event.subject, "tool": event.tool, "payload": erased}
    return known | event.detail | (event.payload or {})


def _checkpoint_text(note: str | None) -> str | None:
    if not note:
        return None
    size, root = note.split("\n")[1:3]
    return f"{counted(int(size), 'event')}, root {root}"


def _pin_text(result: "Verification") -> str | None:
    if not (result.ok and result.key_pinned):
        return None
    if result.pinned_key == result.verifier_key:
        return "yes: this is the key given with --key"
    return f"yes: {result.pinned_key or 'the key'}, given with --key, vouches for this one"


def print_verification(result: "Verification") -> None:
    """Print whether the log verified, with any problems and notices."""
    if result.ok:
        common.say(f"Verified: {counted(result.events, 'event')}, none changed.")
    else:
        first = result.first_bad_index
        where = "" if first is None else f" The first bad index is {first}."
        common.say(f"FAILED: {counted(result.problem_count, 'problem')}.{where}")
        for problem in result.problems:
            print(_shown(f"  - {problem}"))
        if more := result.problem_count - len(result.problems):
            common.say(f"  - and {more:,} more")
    erased = f", {result.erased:,} erased on record" if result.erased else ""
    erased += f", {result.withheld:,} withheld" if result.withheld else ""
    common.say()
    common.print_fields(
        {
            "Log": (result.checkpoint or "").partition("\n")[0],
            "Covers": _SCOPES[result.scope] if result.ok else None,
            "Checkpoint": _checkpoint_text(result.checkpoint),
            "Extends": result.extends
            and f"the earlier checkpoint of {_checkpoint_text(result.extends)}",
            "Key": result.verifier_key,
            "Pinned": _pin_text(result),
            "Payloads": f"{result.payloads:,} intact{erased}",
        }
    )
    for notice in result.notices:
        print(f"\nNote: {_shown(notice)}")
