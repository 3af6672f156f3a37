"""Evaluate an expression on the stored data."""

from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response

from tailcast.data.calendars import labels, last_days, periods_of
from tailcast.data.expressions import columns_used, evaluate
from tailcast.data.moments import parse_as_of
from tailcast.errors import InputError, remedy
from tailcast_app.api.dependencies import AsOf
from tailcast_app.api.table_replies import TABLE_ROUTE, table_reply
from tailcast_store import datasets
from tailcast_store.database import database
from tailcast_store.pins import load_pinned, pin_all

router = APIRouter(prefix="/v1/series", tags=["data"])


def series_rows(expr: str, as_of: str | None, use_release_lags: bool) -> pa.Table:
    """The expression on the current vintages, or on those published by `as_of`."""
    published_by = parse_as_of(as_of)
    with database().read() as session:
        pins = pin_all(session, {dataset for dataset, _ in columns_used(expr)})
        for name, pin in pins.items() if published_by else ():
            if not (vintage := datasets.latest_vintage(session, name, published_by=published_by)):
                fix = remedy(
                    f"/v1/datasets/{name}/vintages; an upload can be dated with published_at",
                    on_screen="its page; an upload can be dated with “Published on”",
                )
                raise InputError(f"No vintage of {name} had been published by {as_of}. See {fix}.")
            pin["vintage"] = vintage.id
        tables = load_pinned(session, pins)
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
    expr: Annotated[str, Query(description="Such as `log(gw.d12 / gw.price)`.")],
    as_of: AsOf = None,
    use_release_lags: bool = False,
) -> Response:
    """`period, date, value`, from the vintages that had been published by `as_of`."""
    rows = series_rows(expr, as_of, use_release_lags)
    return table_reply(rows, request.query_params, ("expr", "as_of", "use_release_lags"))
