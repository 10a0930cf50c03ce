"""What the log says of calls that the queue has let go of, and of the people in them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from signoff.approvals.refusals import name_of
from signoff.console.text import Glance, glance
from signoff.guard import Guard
from signoff.model.approvals import Approval
from signoff.server.identity import Identity
from signoff_audit.accounts import ROLES, Call, voter_of
from signoff_audit.calls import find_calls
from signoff_audit.events import Event
from signoff_audit.queries import Query, fetch, find
from signoff_audit.sql import Connection
from signoff_connectors.contract import Json, Principal

_ROOM = 320
_RECENT = 100
_LONGEST_READABLE = 19


@dataclass(frozen=True)
class LoggedCall:
    """One call as the log tells it."""

    account: Call
    requester: Principal
    glance: Glance | None
    """Its arguments, with secrets masked. None if they were erased."""
    sentence: str | None
    people: dict[str, list[Principal]]
    """Those who had a part in it, by the words that go before their names."""

    def __str__(self) -> str:
        # The last to act comes first, since a row has room for few words.
        parts = reversed(self.people.items())
        text = ", ".join(f"{part} {' and '.join(map(name_of, who))}" for part, who in parts)
        return text[:1].upper() + text[1:]


def is_opaque(subject: str) -> bool:
    """Whether a subject is a provider's id, such as a UUID, which tells a colleague nothing."""
    return len(subject) > _LONGEST_READABLE and "@" not in subject


async def pasts(guard: Guard, who: Identity, ids: Sequence[str]) -> dict[str, LoggedCall]:
    """The log's account of each call. The caller has checked that `who` may see them."""

    def query(db: Connection) -> dict[str, LoggedCall]:
        calls = [found.call for found in find_calls(db, Query(tenant=who.tenant, call_key=ids))]
        parts = (each for call in calls for people in call.people().values() for each in people)
        known = _people(db, who.tenant, parts)
        return {call.call_key: _past(db, call, known) for call in calls if call.call_key}

    return await guard.internals.store.read(query) if ids else {}


def _past(db: Connection, call: Call, known: dict[str, Principal]) -> LoggedCall:
    request = _payload(db, call.index)
    shown: Json = {name: request.get(name) for name in ("args", "defaults", "preview")}
    return LoggedCall(
        account=call,
        requester=Principal(subject=call.principal or "", display=request.get("display")),
        glance=glance(Approval.model_construct(**shown), _ROOM) if "args" in request else None,
        sentence=request.get("sentence"),
        people={ROLES[part]: [known[s] for s in who] for part, who in call.people().items()},
    )


async def logged_request(guard: Guard, past: LoggedCall) -> Json:
    """All that the log kept of what was asked, with secrets masked."""
    return await guard.internals.store.read(lambda db: _payload(db, past.account.index))


def _payload(db: Connection, index: int) -> Json:
    rows = fetch(db, iter([index]), payloads=True)
    return next((row.event_or_mark().payload for row in rows), None) or {}


async def people(guard: Guard, tenant: str, subjects: Iterable[str]) -> dict[str, Principal]:
    """Each subject, with the name that the log last had for it."""
    return await guard.internals.store.read(lambda db: _people(db, tenant, subjects))


async def known_as(guard: Guard, rows: Sequence[Call | Event]) -> dict[str, str]:
    """The names behind the providers' ids in some calls or events, which may be of any tenant."""
    found = set()
    for row in rows:
        if isinstance(row, Call):
            subjects = [row.principal, *(each for who in row.people().values() for each in who)]
        else:
            subjects = [row.subject, voter_of(row), *row.approvers]
        found |= {(row.tenant, each) for each in subjects if each and is_opaque(each)}
    names: dict[str, str] = {}
    tenants_with = Counter(subject for _, subject in found)
    for tenant in {tenant for tenant, _ in found}:
        theirs = [each for of, each in found if of == tenant and tenants_with[each] == 1]
        known = await people(guard, tenant, theirs)
        names |= {subject: person.display for subject, person in known.items() if person.display}
    return names


def _people(db: Connection, tenant: str, subjects: Iterable[str]) -> dict[str, Principal]:
    names: dict[str, str | None] = dict.fromkeys(subjects)
    for field, filters, key in (
        ("approver", {"action": ["approve", "deny", "amend"]}, "voterDisplay"),
        ("principal", {"action": ["sign-in"]}, "display"),
        ("principal", {"kind": ["policy-decision"]}, "display"),
    ):
        wanted = {subject for subject, name in names.items() if not name}
        while wanted:
            query = Query.model_validate({"tenant": tenant, field: wanted, **filters})
            before = len(wanted)
            for event in find(
                db, query, limit=before, newest_first=True, payloads=True, marks=True
            ):
                named = event.approvers if field == "approver" else [event.subject]
                for subject in wanted.intersection(named):
                    names[subject] = (event.payload or {}).get(key)
                    wanted.remove(subject)
            if len(wanted) == before:
                break
    return {subject: Principal(subject=subject, display=name) for subject, name in names.items()}


async def was_just_done(
    guard: Guard, who: Identity, action: str, is_it: Callable[[Event], bool]
) -> bool:
    """Whether the log shows that what is being asked for has been done, as by a double click."""
    query = Query(tenant=who.tenant, action=action)
    return any(map(is_it, await guard.audit.events(query, limit=_RECENT, newest_first=True)))
