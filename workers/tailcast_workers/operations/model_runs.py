"""Run a saved model and put its forecasts on record."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from sqlalchemy.orm import Session

from tailcast.core.needs import SURVEYS, Need
from tailcast.core.results import Result
from tailcast.core.specs import ForecastSpec
from tailcast.data.calendars import (
    frequency_of,
    label,
    last_day,
    parse_period,
    periods_of,
)
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used, evaluate
from tailcast.engine.running import Prepared
from tailcast.engine.statuses import awaited_needs
from tailcast.forecasting.plan import Issuing
from tailcast.forecasting.tracks import forecast_rows
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution
from tailcast_store import clock, record, saved_models
from tailcast_store.database import database, outdate_replies
from tailcast_store.pins import load_pinned
from tailcast_store.schema import Issued, Job, SavedModel, SeriesState
from tailcast_workers.operations import alerts
from tailcast_workers.operations.analysis_jobs import Commit, compute, storing
from tailcast_workers.operations.schedules import settle_wait


def _published_through(
    need: Need, prepared: Prepared, datasets: Mapping[str, Dataset]
) -> pd.Period:
    """Its last period before any release lag, which would put it ahead for good."""
    for name, column in columns_used(need.expression):
        data = datasets[name]
        is_unfinished = data.unfinished_from(column) <= data.frame.index[-1].ordinal
        if data.release_lag(column) or is_unfinished or need.role in SURVEYS:
            return periods_of(evaluate(need.expression, datasets))[-1]
    return periods_of(prepared.inputs.series[need.field])[-1]


def _coverage(
    datasets: Mapping[str, Dataset], prepared: Prepared, origins: Mapping[str, pd.Period]
) -> list[dict[str, Any]]:
    """How far each input reaches, and whether that is short of or into the next origin."""
    assert isinstance(prepared.spec, ForecastSpec)
    origin, entries = min(origins.values()), []
    for need in awaited_needs(prepared.spec, origins):
        usable = periods_of(prepared.inputs.series[need.field])[-1]
        through, newest = (
            parse_period(last_day(period), frequency_of(origin), "end")
            for period in (usable, _published_through(need, prepared, datasets))
        )
        entries.append(
            {
                "field": need.field,
                "expression": need.expression,
                "through": label(through),
                "behind": through <= origin,
                "ahead": newest > origin,
            }
        )
    return entries


def _issued(before: Issued | None, origin: pd.Period | None, version: int) -> Issued | None:
    """A series' newest forecast on record once a run has reached `origin`."""
    if origin is None:
        return before
    if before and last_day(origin) < before["origin_date"]:
        # An origin behind the record's newest is hindsight, whatever data or spec led to it. The
        # forecast on show is then not this run's, so it is stale from the start.
        return before | {"current_through": before["origin_date"], "version": version}
    through = saved_models.current_through(label(origin), frequency_of(origin))
    return Issued(
        origin=label(origin), origin_date=last_day(origin), current_through=through, version=version
    )


def _states(before: SavedModel, job: Job, result: Result, walk: Walk) -> dict[str, SeriesState]:
    assert job.model_version is not None
    forecast, earlier = {series for series, _ in walk.current}, before.issued
    origins = {name: origin for name, origin in walk.plan.origins.items() if name in forecast}
    return {
        name: SeriesState(
            issued=_issued(earlier.get(name), origins.get(name), job.model_version),
            status=status,
            detail=None if pd.isna(detail) else detail,
        )
        for name, status, detail in result["series"][["series", "status", "detail"]].to_numpy()
    }


def run_refit(job: Job, execution: Execution) -> Commit:
    """Forecast the origins that are not on record. Only a version's first run backtests."""
    # Runs of one model never overlap, so its record cannot change between here and the commit.
    with database().read() as session:
        before = session.get_one(SavedModel, job.model_id)
        last_success = saved_models.last_success(session, before)
    issuing = Issuing(
        after={name: issued["origin"] for name, issued in before.issued.items()},
        backfilled=[name for name, i in before.issued.items() if i["version"] == job.model_version],
    )
    prepared, result, walk = compute(job, execution, issuing)
    assert walk is not None
    forecasts, states = forecast_rows(walk.tracks), _states(before, job, result, walk)
    live_origins = {
        name: label(origin)
        for name, origin in walk.plan.origins.items()
        if (issued := states[name]["issued"]) and issued["origin"] == label(origin)
    }
    running = {n: o for n, o in walk.plan.origins.items() if states[n]["status"] != "ended"}
    with database().read() as session:
        inputs = _coverage(load_pinned(session, job.pins), prepared, running)
        noticed = alerts.inspect_run(session, before, last_success, job, prepared, walk)
    store_result = storing(job, result)

    def commit(session: Session) -> None:
        store_result(session)
        model = saved_models.lock(session, before.id)
        if model.archived_at:
            return
        added = record.issue(session, model, job, forecasts, live_origins, clock.now())
        frequency = frequency_of(walk.plan.origin)
        model.series = states
        model.health = {"frequency": frequency, "inputs": inputs, **noticed.monitors}
        alerts.announce(session, model, job, added, noticed)
        settle_wait(session, model, job)
        outdate_replies(session)

    return commit
