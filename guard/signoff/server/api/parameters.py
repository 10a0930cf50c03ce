"""Query parameters that several routes take."""

from typing import Annotated

from fastapi import Query

LAST_INDEX = 2**53

OnBehalfOf = Annotated[str | None, Query(alias="onBehalfOf", min_length=1, max_length=256)]
NewestFirst = Annotated[bool, Query(alias="newestFirst")]
Index = Annotated[int | None, Query(ge=-1, le=LAST_INDEX)]
