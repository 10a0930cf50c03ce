"""Reading the queue: what waits, for whom, and what has been decided."""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from signoff.approvals.search import Search
from signoff.approvals.views import refusal_for, tally, view
from signoff.base import clock
from signoff.base.text import name_fault
from signoff.config.rule_files import Rules
from signoff.decision.permissions import Permissions
from signoff.model.approvals import Approval, ApprovalPage, Decision, State, every_page
from signoff.model.calls import OPEN, PARKED, Record
from signoff.model.tool import Grade
from signoff.state import grants, records, twins
from signoff.state.cases import Case, Cases, catch_up, snapshots
from signoff_audit.encoding import column
from signoff_audit.sql import Connection
from signoff_connectors.contract import Principal
from signoff_connectors.errors import NotFound
from signoff_connectors.pieces import is_large

# A page of what one person may decide looks at no more calls than this, however few qualify.
_MOST_EXAMINED = 200
_MOST_SEARCHED = 5000


class Inbox:
    """The part of `guard.approvals` that only reads.

    With `by`, a method sees only that person's tenant and says what they may decide.
    """

    def __init__(self, cases: Cases) -> None:
        self._cases, self._endings = cases, cases.endings
        self._store, self._journal = cases.store, cases.journal

    async def get(self, id: str, *, by: Principal | None = None) -> Approval:
        """One call that needs or needed a person. Raises `NotFound`."""
        rules, who = await self._up_to_date(), Permissions.of_host(by) if by else None

        def query(db: Connection) -> Approval:
            record = records.get(db, id)
            if (
                not record
                or not record.attended
                or (by and by.tenant != record.ctx.principal.tenant)
            ):
                raise NotFound(f"There is no approval {id}")
            return _views(db, [(record, self._case(db, record, rules))], who)[0]

        return await self._store.read(query)

    async def pending(
        self, *, by: Principal | None = None, tenant: str | None = None
    ) -> list[Approval]:
        """Every call that waits for a vote, oldest first."""
        return await every_page(partial(self.page, by=by, tenant=tenant))

    async def page(
        self,
        state: State | None = "pending",
        *,
        by: Principal | None = None,
        tenant: str | None = None,
        subject: str | None = None,
        decidable: bool = False,
        matching: str = "",
        risk: Grade | None = None,
        after: str | None = None,
        limit: int = 50,
        newest_first: bool = False,
    ) -> ApprovalPage:
        """Calls in one state, or in any. Even a short page may have a `next` for `after`.

        `matching` keeps those with all its words in their tool, people, agent or open arguments.
        """
        rules, who = await self._up_to_date(), Permissions.of_host(by) if by else None
        filters = {
            "state = ?": state,
            "tenant = ?": by.tenant if by else tenant,
            "subject = ?": subject,
            "id < ?" if newest_first else "id > ?": after,
        }
        search = Search(matching, risk)
        given = [(test, value) for test, value in filters.items() if value is not None]
        if any(name_fault(value) for _, value in given):
            return ApprovalPage(items=[])
        given += search.conditions()
        order = f" ORDER BY id {'DESC' if newest_first else 'ASC'} LIMIT ?"
        where = " AND ".join(["attended = 1", *(test for test, _ in given)]) + order

        def query(db: Connection) -> ApprovalPage:
            examined = max(limit, _MOST_EXAMINED) if decidable else limit
            read = max(examined, _MOST_SEARCHED) if matching or risk else examined
            chosen: list[tuple[Record, Case | None]] = []
            last, judged = None, 0
            found = records.browse(db, where, [*(value for _, value in given), read + 1])
            for seen, record in enumerate(found):
                is_match = search.matches(record)
                if seen == read or (is_match and (len(chosen) == limit or judged == examined)):
                    return ApprovalPage(items=_views(db, chosen, who), next=last)
                last = record.id
                if is_match:
                    judged, case = judged + 1, self._case(db, record, rules)
                    if decidable and case and case.judge.reads_limits:
                        catch_up(db, case)
                    if not (decidable and who and (not case or refusal_for(case, who))):
                        chosen.append((record, case))
            return ApprovalPage(items=_views(db, chosen, who))

        return await self._store.read(query)

    async def counts(self, *, tenant: str | None = None) -> dict[str, int]:
        """How many calls are pending, approved and unknown."""
        states: tuple[State, ...] = (*PARKED, "unknown")
        tenant = column(tenant)
        return await self._store.read(lambda db: {s: records.count(db, s, tenant) for s in states})

    async def decided(
        self, name: str = "default", *, tenant: str | None = None
    ) -> AsyncIterator[Decision]:
        """Each approval, denial, amendment, expiry and cancellation, at least once, without end.

        The cursor called `name` moves past a decision when the next one is asked for, and outlives
        the process. Give each consumer a name of its own.
        """
        from signoff.approvals.decisions import Decisions

        async for decision in Decisions(self._store, name, tenant).follow():
            yield decision

    async def _up_to_date(self) -> Rules:
        await self._endings.sweep()
        return await self._cases.rulebook.in_force()

    def _case(self, db: Connection, record: Record, rules: Rules) -> Case | None:
        if record.state not in OPEN:
            return None
        # Grants are found by a digest of the arguments, which can take longer than all the rest.
        may_have_grants = not is_large(record.request.args) or grants.any_for(db, record)
        return self._cases.judge(record, rules, may_have_grants=may_have_grants)


def _views(
    db: Connection, found: Sequence[tuple[Record, Case | None]], who: Permissions | None
) -> list[Approval]:
    parked = [case for record, case in found if case and record.state in PARKED]
    states = zip(parked, snapshots(db, parked, clock.now()), strict=True)
    rulings = {case.record.id: tally(case, state) for case, state in states}
    same = twins.of(db, [record for record, _ in found])
    return [
        view(record, case, rulings.get(record.id), same[record.id], who) for record, case in found
    ]
