"""Every table route's reply: filtered, long or wide, JSON or CSV."""

import csv
import io
from collections.abc import Collection
from typing import Any

import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import Response
from starlette.datastructures import QueryParams

from tailcast.errors import InputError
from tailcast.wide import widen
from tailcast_app.api.moments import parse_moment
from tailcast_store.blobs import arrow_table

_OPTIONS = {
    "format": ({"enum": ["json", "csv"]}, "JSON by default."),
    "shape": ({"enum": ["long", "wide"]}, "`wide` puts forecast levels in columns."),
    "from": ({}, "First period, ISO date or epoch milliseconds. Any column name filters too."),
    "to": ({}, "Last period, ISO date or epoch milliseconds."),
}
_ROWS = {"schema": {"type": "array", "items": {"type": "object"}}}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_A_TIME = 20_000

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


def _filtered(table: pa.Table, query: QueryParams, own_options: Collection[str]) -> pa.Table:
    for column in query:
        if column not in _OPTIONS and column not in own_options:
            table = _matching(table, column, query.getlist(column))
    for name, edge, keep in (("from", "start", pc.greater_equal), ("to", "end", pc.less_equal)):
        if name in query:
            day = parse_moment(name, query[name], edge).date().isoformat()  # type: ignore[arg-type]
            # Dashboards send their time range with every query, so undated tables ignore it.
            if "date" in table.column_names:
                table = table.filter(keep(table["date"].cast(pa.string()), day))
    return table


def _cells(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        column = pc.strftime(column, "%Y-%m-%dT%H:%M:%SZ")
    values: list[Any] = (
        column.to_numpy(False).tolist() if not column.null_count else column.tolist()
    )
    return values


def _json(table: pa.Table) -> bytes:
    names, parts = table.column_names, []
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        rows = zip(*map(_cells, batch.columns), strict=True)
        parts.append(orjson.dumps([dict(zip(names, row, strict=True)) for row in rows])[1:-1])
    return b"[" + b",".join(filter(None, parts)) + b"]"


def _csv_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _csv(table: pa.Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_csv_cell, table.column_names))
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        columns = [
            _cells(column) if pa.types.is_floating(column.type) else map(_csv_cell, _cells(column))
            for column in batch.columns
        ]
        writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def table_reply(
    table: pa.Table | pd.DataFrame, query: QueryParams, own_options: Collection[str] = ()
) -> Response:
    """`own_options` are query names that the route has dealt with; the rest filter columns."""
    rows = _filtered(
        arrow_table(table) if isinstance(table, pd.DataFrame) else table, query, own_options
    )
    if _choice(query, "shape") == "wide":
        rows = arrow_table(widen(rows.to_pandas()))
    if _choice(query, "format") == "csv":
        return Response(_csv(rows), media_type="text/csv")
    return Response(_json(rows), media_type="application/json")
