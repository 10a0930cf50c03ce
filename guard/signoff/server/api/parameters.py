"""Query parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, Query

from signoff.base.text import MAX_NAME
from signoff.server.access import SignedIn
from signoff.server.wire import OnBehalfOf

LAST_INDEX = 2**53

Tenant = Annotated[str | None, Query(max_length=MAX_NAME)]
NewestFirst = Annotated[bool, Query(alias="newestFirst")]
Index = Annotated[int | None, Query(ge=-1, le=LAST_INDEX)]


async def _person(
    who: SignedIn,
    subject: Annotated[
        str | None, Query(alias="onBehalfOf", min_length=1, max_length=MAX_NAME)
    ] = None,
    tenant: Tenant = None,
) -> OnBehalfOf | None:
    is_named = subject is not None or tenant is not None
    return OnBehalfOf(subject=subject or who.subject, tenant=tenant) if is_named else None


Person = Annotated[OnBehalfOf | None, Depends(_person)]
