"""A saved model's forecasts with their outcomes, and answers from its stored fits."""

import datetime as dt
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from cachetools import LRUCache, cached
from sqlalchemy import ColumnElement
from sqlalchemy.orm import Session

from tailcast.analysis import Forecasting
from tailcast.errors import InputError
from tailcast.held_fits import changes_table, scenario_table, with_values
from tailcast.inputs import Inputs, evaluate_inputs, evaluate_need
from tailcast.numerics.forecaster import Methods
from tailcast.numerics.walk_forward import StoredFit
from tailcast.outcomes import OUTCOME_KEY, outcomes_table
from tailcast.registry import get_analysis
from tailcast.specs import ForecastSpec, Sample
from tailcast_store import clock, jobs, record, results, saved_models
from tailcast_store.errors import ConflictError
from tailcast_store.pins import Pin, load_pinned, pin_available
from tailcast_store.schema import Forecast, Job, SavedModel, StoredResult

_COLUMNS = [
    *("series", "method", "origin", "period", "date", "horizon", "measure", "level", "value"),
    *("realized", "raw_value", "members", "model", "version", "job", "issued_at", "late", "kind"),
]


class Evaluated(NamedTuple):
    analysis: Forecasting[Any]
    spec: ForecastSpec
    inputs: Inputs
    methods: Methods


@cached(
    LRUCache(64),
    key=lambda session, source, pins: orjson.dumps([source.analysis, source.spec, pins]),
    lock=threading.Lock(),
)
def evaluated(session: Session, source: Job, pins: Mapping[str, Pin]) -> Evaluated:
    analysis = get_analysis(source.analysis)
    assert isinstance(analysis, Forecasting)
    spec = analysis.spec.model_validate(source.spec)
    inputs = evaluate_inputs(spec, load_pinned(session, pins), {})
    return Evaluated(analysis, spec, inputs, analysis.methods(spec, inputs))


def _methods_for_outcomes(
    session: Session, model: SavedModel, version: int, as_of: dt.datetime | None
) -> Methods:
    """A version's last run with the newest outcomes, which do not depend on its predictors."""
    runs = saved_models.successes(model).where(Job.model_version == version)
    run = session.scalar(runs.where(Job.finished_at <= as_of).limit(1)) if as_of else None
    run = run or session.scalars(runs.limit(1)).one()
    analysis, spec, inputs, methods = evaluated(session, run, run.pins)
    pins = pin_available(session, run.pins, stored_by=as_of)
    if pins == run.pins and spec.sample.end is None:
        return methods
    datasets = load_pinned(session, pins)
    open_ended = spec.model_copy(update={"sample": Sample(start=spec.sample.start)})
    try:
        newest = {n.field: evaluate_need(spec, n, datasets) for n in spec.needs() if n.is_outcome}
        return analysis.methods(open_ended, Inputs({**inputs.series, **newest}))
    except InputError:
        return methods


def with_outcomes(
    session: Session, model: SavedModel, rows: pd.DataFrame, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """Join `realized`, each row from the target of the version that issued it."""
    rows = rows.reset_index(drop=True).assign(realized=np.nan)
    for version in rows["version"].unique().tolist():
        issued = rows[rows["version"] == version]
        methods = _methods_for_outcomes(session, model, version, as_of)
        outcomes = outcomes_table(methods, issued["origin"].min(), issued["origin"].max())
        matched = issued[OUTCOME_KEY].merge(outcomes, "left", OUTCOME_KEY).set_axis(issued.index)
        rows.loc[issued.index, "realized"] = matched["realized"]
        # A daily forecast is for the next row, whose date only a holiday calendar could foretell.
        if len(days := matched["day"].dropna()):
            rows.loc[days.index, "period"] = rows.loc[days.index, "date"] = days
            issued_on = issued.loc[days.index, "issued_at"].dt.strftime("%Y-%m-%d")
            rows.loc[days.index, "late"] = issued_on > days
    return rows[_COLUMNS]


def issued_forecasts(
    session: Session,
    model: SavedModel,
    *conditions: ColumnElement[bool],
    every_row: bool = False,
    as_of: dt.datetime | None = None,
) -> pd.DataFrame:
    """The record in time order: first issues, or `every_row`."""
    chosen = conditions if every_row else (*conditions, record.is_first_issue())
    rows = record.rows(session, model, *chosen, as_of=as_of)
    return with_outcomes(session, model, rows.sort_values("origin", kind="stable"), as_of)


def current_forecast(
    session: Session, model: SavedModel, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """The newest rows for the latest origin, with `stale`."""
    origin = record.newest_origin(session, model, as_of)
    rows = record.newest_issues(record.rows(session, model, Forecast.origin == origin, as_of=as_of))
    through = model.current_through
    if as_of and origin:
        through = saved_models.current_through(origin, model.health["frequency"])
    stale = saved_models.is_stale(through, as_of or clock.now())
    return with_outcomes(session, model, rows, as_of).assign(stale=stale)


def _stored_fits(session: Session, job: Job, analysis: Forecasting[Any]) -> list[StoredFit]:
    if results.get(session, job.id).provenance["state_version"] != analysis.state_version:
        raise ConflictError(f"Another release stored the fit of {job.id}. Refit the model first.")
    return results.fits(session, job.id)


def scenario(session: Session, model: SavedModel, values: Mapping[str, float]) -> pd.DataFrame:
    job = saved_models.require_success(session, model)
    origin = results.get(session, job.id).summary["origin"]
    analysis, spec, inputs, actual = evaluated(session, job, job.pins)
    supposed = analysis.methods(spec, with_values(spec, inputs, origin, values))
    return scenario_table(actual, supposed, _stored_fits(session, job, analysis), origin)


def _baseline_run(session: Session, model: SavedModel, latest: Job) -> Job | None:
    """The first run of the origin before the latest, or else of the latest origin itself."""
    earlier = (
        saved_models.successes(model)
        .where(Job.model_version == latest.model_version, Job.number < latest.number)
        .join(StoredResult, StoredResult.job_id == Job.id)
        .order_by(None)
    )
    origin = results.get(session, latest.id).origin
    earlier, same_origin = (
        earlier.where(StoredResult.origin <= origin),
        StoredResult.origin == origin,
    )
    return session.scalar(
        earlier.order_by(same_origin, StoredResult.origin.desc(), Job.number).limit(1)
    )


def changes(
    session: Session,
    model: SavedModel,
    *,
    since: str | None = None,
    as_of: dt.datetime | None = None,
) -> pd.DataFrame:
    """Why the forecast moved since an earlier run of its version; empty if there is none."""
    latest = saved_models.require_success(session, model, as_of)
    earlier = jobs.get(session, since) if since else _baseline_run(session, model, latest)
    analysis, _, _, methods = evaluated(session, latest, latest.pins)
    current = results.table(session, latest.id, "forecast").to_pandas()
    if earlier is None:
        return changes_table(current.iloc[:0], [], current, methods).assign(previous_job=None)
    same_version = (earlier.model_id, earlier.model_version) == (model.id, latest.model_version)
    origins = [results.get(session, job.id).origin or "" for job in (earlier, latest)]
    if not same_version or origins[0] > origins[1]:
        raise InputError(f"since must name an earlier run of version {latest.model_version}.")
    previous = results.table(session, earlier.id, "forecast").to_pandas()
    table = changes_table(previous, _stored_fits(session, earlier, analysis), current, methods)
    return table.assign(previous_job=earlier.id)


def waiting_for(model: SavedModel) -> list[dict[str, str]]:
    """The inputs that hold back the next origin, once it is due or another input has it."""
    inputs = model.health.get("inputs", [])
    next_is_wanted = model.retry_at is not None or any(entry["ahead"] for entry in inputs)
    return [
        {key: entry[key] for key in ("field", "expression", "through")}
        for entry in inputs
        if next_is_wanted and entry["behind"]
    ]
