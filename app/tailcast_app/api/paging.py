"""Lists of resources: newest first, with `limit` and a `Link` header."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request, Response
from sqlalchemy import BigInteger, Select, literal

from tailcast.errors import InputError
from tailcast_store.database import database
from tailcast_store.schema import AuditEntry, Event, Job, Vintage

Numbered = TypeVar("Numbered", Job, Event, AuditEntry, Vintage)


class Pager:
    def __init__(
        self,
        request: Request,
        response: Response,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        before: Annotated[int | None, Query(ge=1, lt=2**63, description="From `Link`.")] = None,
    ) -> None:
        self._request, self._response, self._limit, self._before = request, response, limit, before

    def fetch(self, query: Select[Numbered], **equal_if_given: Any) -> Sequence[Numbered]:
        known = ["limit", "before", *equal_if_given]
        if unknown := [name for name in self._request.query_params if name not in known]:
            raise InputError(f"{unknown[0][:63]!r} is not an option. Use {', '.join(known)}.")
        number = query.selected_columns["number"]
        query = query.filter_by(**{k: v for k, v in equal_if_given.items() if v is not None})
        if self._before:
            query = query.where(number < literal(self._before, BigInteger))
        query = query.order_by(None).order_by(number.desc()).limit(self._limit + 1)
        with database().read() as session:
            rows = session.scalars(query).all()
        if len(rows) > self._limit:
            following = self._request.url.include_query_params(before=rows[-2].number)
            self._response.headers["Link"] = f'<{following}>; rel="next"'
        return rows[: self._limit]


Page = Annotated[Pager, Depends()]
