"""Every table route's reply: filtered, long or wide, JSON or CSV."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.datastructures import QueryParams

from tailcast.data.calendars import parse_period
from tailcast.data.moments import parse_moment
from tailcast.errors import InputError
from tailcast.presentation.table_text import arrow_table, csv_parts, json_parts
from tailcast.presentation.wide import widen

_LARGEST_WHOLE_REPLY = 8 * 2**20
_OPTIONS = {
    "format": ({"enum": ["json", "csv"]}, "JSON by default."),
    "shape": ({"enum": ["long", "wide"]}, "`wide` puts forecast levels in columns."),
    "from": ({}, "First period, ISO date or epoch milliseconds. Any column name filters too."),
    "to": ({}, "Last period, ISO date or epoch milliseconds."),
}
_ROWS = {"schema": {"type": "array", "items": {"type": "object"}}}

TABLE_ROUTE: dict[str, Any] = {
    "response_class": Response,
    "responses": {
        200: {
            "description": "Flat rows, whole, in time order.",
            "content": {"application/json": _ROWS, "text/csv": {"schema": {"type": "string"}}},
        }
    },
    "openapi_extra": {
        "parameters": [
            {"name": name, "in": "query", "schema": {"type": "string", **rule}, "description": text}
            for name, (rule, text) in _OPTIONS.items()
        ]
    },
}
"""Keyword arguments that document a route which returns `table_reply`."""


def _choice(query: QueryParams, name: str) -> str:
    choices = _OPTIONS[name][0]["enum"]
    if (chosen := query.get(name, choices[0])) not in choices:
        raise InputError(f"{name} must be {' or '.join(choices)}.")
    return chosen


def _matching(table: pa.Table, column: str, wanted: list[str]) -> pa.Table:
    if column not in table.column_names:
        raise InputError(
            f"{column[:63]!r} is neither an option nor a column. This table has "
            f"{', '.join(table.column_names)}."
        )
    kind = table[column].type
    try:
        values = pa.array([None if text == "null" else text for text in wanted], pa.string())
        return table.filter(pc.is_in(table[column], values.cast(kind)))
    except pa.ArrowException:
        raise InputError(f"{column} holds values of type {kind}; the filter is not one.") from None


def _dates(table: pa.Table) -> pa.Array | None:
    """Each row's `date`, or else the last day of its `origin`."""
    if "date" in table.column_names:
        return table["date"].cast(pa.string())
    if "origin" not in table.column_names:
        return None
    origins = table["origin"].combine_chunks().dictionary_encode()
    days = [str(parse_period(origin, "daily", "end")) for origin in origins.dictionary.tolist()]
    return pa.array(days, pa.string()).take(origins.indices)


def _filtered(table: pa.Table, query: QueryParams, own_options: Collection[str]) -> pa.Table:
    for column in query:
        if column not in _OPTIONS and column not in own_options:
            table = _matching(table, column, query.getlist(column))
    for name, edge, keep in (("from", "start", pc.greater_equal), ("to", "end", pc.less_equal)):
        if name in query:
            day = parse_moment(name, query[name], edge).date().isoformat()  # type: ignore[arg-type]
            # Dashboards send their time range with every query, so undated tables ignore it.
            if (dates := _dates(table)) is not None:
                table = table.filter(keep(dates, day))
    return table


def _reply(parts: Iterator[bytes], media_type: str) -> Response:
    """Whole if it is small, so that it can be remembered and any error is still an error reply."""
    first, size = [], 0
    for part in parts:
        first.append(part)
        if (size := size + len(part)) > _LARGEST_WHOLE_REPLY:
            return StreamingResponse(chain(first, parts), media_type=media_type)
    return Response(b"".join(first), media_type=media_type)


def paged_reply(
    pages: Iterable[pa.Table | pd.DataFrame], query: QueryParams, own_options: Collection[str] = ()
) -> Response:
    """`table_reply` for a table in one or more parts, each read as the one before is sent."""
    tables: Iterable[pa.Table] = (
        _filtered(arrow_table(page) if isinstance(page, pd.DataFrame) else page, query, own_options)
        for page in pages
    )
    if _choice(query, "shape") == "wide":
        # Every row needs the columns of all the pages.
        wide = [arrow_table(widen(table.to_pandas())) for table in tables]
        tables = [pa.concat_tables(wide, promote_options="default")]
    if _choice(query, "format") == "csv":
        return _reply(csv_parts(tables), "text/csv")
    return _reply(json_parts(tables), "application/json")


def table_reply(
    table: pa.Table | pd.DataFrame, query: QueryParams, own_options: Collection[str] = ()
) -> Response:
    """`own_options` are query names that the route has dealt with; the rest filter columns."""
    return paged_reply([table], query, own_options)
