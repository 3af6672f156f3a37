"""Read a saved model's forecasts and what explains them."""

import math
import re
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from starlette.datastructures import QueryParams

from tailcast.data.calendars import LONGEST_CLOSURE_DAYS
from tailcast.data.moments import parse_as_of, parse_moment
from tailcast.errors import InputError
from tailcast_app.api.dependencies import AsOf, PathName
from tailcast_app.api.snapshots import remembered
from tailcast_app.api.table_replies import TABLE_ROUTE, paged_reply, table_reply
from tailcast_store import saved_models
from tailcast_store.database import database
from tailcast_store.issues import View
from tailcast_store.record import Wanted
from tailcast_workers.operations import explanations, record_views

router = APIRouter(prefix="/v1/models/{name}", tags=["forecasts"])


def _read_forecast(name: str, as_of: str | None, request: Request) -> Response:
    with database().read() as session:
        model = saved_models.get(session, name)
        among = narrowed(request.query_params).among
        rows = record_views.current_forecast(session, model, parse_as_of(as_of), among)
    return table_reply(rows, request.query_params, {"as_of"})


@router.get("/forecast", **TABLE_ROUTE)
async def get_forecast(name: str, request: Request, as_of: AsOf = None) -> Response:
    """Each series' newest rows. `stale` is true once the period forecast has ended."""
    return await remembered(request, _read_forecast, name, as_of, request)


def narrowed(query: QueryParams, view: View = "standing") -> Wanted:
    """Spare reading rows that the table's filters would drop anyway."""
    among: dict[str, list[Any]] = {
        c: query.getlist(c) for c in ("series", "method", "origin", "measure") if c in query
    }
    # Any other way to write a number is left to the table's filter, to read or to refuse.
    for column, pattern, number in (("horizon", "[0-9]{1,6}", int), ("level", r"0\.[0-9]+", float)):
        if (texts := query.getlist(column)) and all(re.fullmatch(pattern, t) for t in texts):
            among[column] = list(map(number, texts))
    first = last = None
    if "from" in query:
        # A market closure can move a daily forecast to a later date than the one stored.
        day = np.datetime64(parse_moment("from", query["from"], "start").date())
        first = str(day - LONGEST_CLOSURE_DAYS)
    if "to" in query:
        last = parse_moment("to", query["to"], "end").date().isoformat()
    return Wanted(view=view, among=among, from_day=first, to_day=last)


@router.get("/forecasts", **TABLE_ROUTE)
def get_record(
    name: PathName,
    request: Request,
    kind: Annotated[list[Literal["first", "all", "live", "restated", "backfill"]], Query()] = [],  # noqa: B006
    as_of: AsOf = None,
) -> Response:
    """Each origin's standing forecast. `kind=first` gives first issues, `kind=all` every row."""
    kinds = {*kind} - {"first", "all"}
    view: View = "standing"
    if "first" in kind:
        view = "first"
    elif "all" in kind or "restated" in kind:
        view = "all"
    elif "live" in kind:
        kinds.add("restated")
    with database().read() as session:
        model, wanted = saved_models.get(session, name), narrowed(request.query_params, view)
    pages = record_views.issued_pages(model, wanted, parse_as_of(as_of))
    if kinds and "all" not in kind:
        pages = (rows[rows["kind"].isin(kinds)] for rows in pages)
    return paged_reply(pages, request.query_params, {"as_of", "kind"})


def _read_track_record(name: str, kind: set[str], as_of: str | None, request: Request) -> Response:
    view: View = "first" if "first" in kind else "standing"
    with database().read() as session:
        model, among = saved_models.get(session, name), narrowed(request.query_params).among
    rows = record_views.whole_track_record(model, view, among, parse_as_of(as_of))
    rows = rows[rows["kind"].isin(kinds)] if (kinds := kind - {"first"}) else rows
    return table_reply(rows, request.query_params, {"as_of", "kind"})


@router.get("/track-record", **TABLE_ROUTE)
async def get_track_record(
    name: PathName,
    request: Request,
    kind: Annotated[list[Literal["first", "live", "backfill"]], Query()] = [],  # noqa: B006
    as_of: AsOf = None,
) -> Response:
    """Scores of the standing forecasts, or with `kind=first` of first issues.

    Live, late and backfilled forecasts are in separate rows.
    """
    return await remembered(request, _read_track_record, name, {*kind}, as_of, request)


@router.get("/changes", **TABLE_ROUTE)
def get_changes(
    name: PathName,
    request: Request,
    since: Annotated[str | None, Query(description="The id of an earlier run.")] = None,
    as_of: AsOf = None,
) -> Response:
    """The move since the previous origin: data revisions, the new observation, re-estimation."""
    with database().read() as session:
        model = saved_models.get(session, name)
        names = request.query_params.getlist("series")
        rows = explanations.changes(session, model, names, since=since, as_of=parse_as_of(as_of))
    return table_reply(rows, request.query_params, {"since", "as_of"})


def _number(name: str, text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{name[:70]} must be a finite number.")


@router.get("/scenario", **TABLE_ROUTE)
def get_scenario(name: PathName, request: Request) -> Response:
    """The forecast with predictors set at the origin, as in `?set.dfy=0.03`, without a refit.

    It is of the periods after the shock, and leaves out what the shock itself would cost. A
    portfolio takes `weight.NAME=0.1`, and `shock.NAME=-0.2` for a return in the next period.
    """
    given = {
        key: _number(key, text)
        for key, text in request.query_params.items()
        if key.startswith(("set.", "weight.", "shock."))
    }
    with database().read() as session:
        model, names = saved_models.get(session, name), request.query_params.getlist("series")
        rows = explanations.scenario(session, model, given, names)
    return table_reply(rows, request.query_params, given)


def _read_table(name: str, table: str, as_of: str | None, request: Request) -> Response:
    with database().read() as session:
        model, wanted = saved_models.get(session, name), narrowed(request.query_params)
        pages = record_views.model_table(session, model, table, wanted, parse_as_of(as_of))
    return paged_reply(pages, request.query_params, {"as_of"})


@router.get("/tables/{table}", **TABLE_ROUTE)
async def get_model_table(
    name: PathName, table: str, request: Request, as_of: AsOf = None
) -> Response:
    """The backtest or a score table from the record, or another of the latest run's tables."""
    return await remembered(request, _read_table, name, table, as_of, request)
