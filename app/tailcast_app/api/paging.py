"""Lists of resources: newest first, with `limit` and a `Link` header."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response

from tailcast.errors import InputError
from tailcast_store.database import Numbered, database, newest_first


class Pager:
    """A route's dependency, which reads `limit` and `before` from the query."""

    def __init__(
        self,
        request: Request,
        response: Response,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        before: Annotated[int | None, Query(ge=1, lt=2**63, description="From `Link`.")] = None,
    ) -> None:
        self._request, self._response, self._limit, self._before = request, response, limit, before

    def fetch(
        self, table: type[Numbered], own: Mapping[str, Any] = {}, **equal_if_given: Any
    ) -> Sequence[Numbered]:
        """One page, linked to the next. `own` holds the route's filters, the rest the query's."""
        known = ["limit", "before", *equal_if_given]
        if unknown := [name for name in self._request.query_params if name not in known]:
            raise InputError(f"{unknown[0][:63]!r} is not an option. Use {', '.join(known)}.")
        with database().read() as session:
            rows = newest_first(
                session, table, self._limit + 1, self._before, **own, **equal_if_given
            )
        if len(rows) > self._limit:
            following = self._request.url.include_query_params(before=rows[-2].number)
            self._response.headers["Link"] = f'<{following}>; rel="next"'
        return rows[: self._limit]


Page = Annotated[Pager, Depends()]
