"""Evaluate an expression on the stored data."""

from typing import Annotated

import pandas as pd
import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response

from tailcast.data.calendars import labels, last_days, periods_of
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used, evaluate
from tailcast.data.moments import parse_as_of
from tailcast.data.vintage_tables import published_by, revisions_table
from tailcast_app.api.dependencies import AsOf
from tailcast_app.api.table_replies import TABLE_ROUTE, table_reply
from tailcast_store.database import database
from tailcast_store.pins import load_with_vintages

router = APIRouter(prefix="/v1/series", tags=["data"])

Expression = Annotated[str, Query(description="Such as `log(gw.d12 / gw.price)`.")]


def _with_vintages(expr: str) -> dict[str, Dataset]:
    with database().read() as session:
        return load_with_vintages(session, {dataset for dataset, _ in columns_used(expr)})


def revision_rows(expr: str) -> pd.DataFrame:
    """Every value that the expression has had."""
    return revisions_table(expr, _with_vintages(expr))


def series_rows(expr: str, as_of: str | None, use_release_lags: bool) -> pa.Table:
    """The expression on the current vintages, or on those published by `as_of`."""
    moment, tables = parse_as_of(as_of), _with_vintages(expr)
    if moment:
        tables = published_by(expr, tables, moment)
    series = evaluate(expr, tables, use_release_lags=use_release_lags)
    periods = periods_of(series)
    return pa.table(
        {
            "period": pa.array(labels(periods), pa.string()),
            "date": pa.array(last_days(periods), pa.string()),
            "value": pa.array(series.to_numpy(), from_pandas=True),
        }
    )


@router.get("", **TABLE_ROUTE)
def get_series(
    request: Request,
    expr: Expression,
    as_of: AsOf = None,
    use_release_lags: bool = False,
) -> Response:
    """`period, date, value`, from the vintages that had been published by `as_of`."""
    rows = series_rows(expr, as_of, use_release_lags)
    return table_reply(rows, request.query_params, ("expr", "as_of", "use_release_lags"))


@router.get("/revisions", **TABLE_ROUTE)
def get_revisions(request: Request, expr: Expression) -> Response:
    """`period, date, release, published, value, change`: each value that a period has had."""
    return table_reply(revision_rows(expr), request.query_params, ("expr",))
