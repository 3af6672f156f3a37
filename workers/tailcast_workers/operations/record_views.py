"""A saved model's forecasts beside their outcomes, and the tables that are scored from them."""

import datetime as dt
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
from cachetools import LRUCache, cached

from tailcast.core.inputs import evaluate_need
from tailcast.data.calendars import from_ordinals, labels, ordinals, parse_labels
from tailcast.engine.scoring import scorers
from tailcast.errors import InputError
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import pair_rows
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.track_record import track_record_table
from tailcast.forecasting.series import Series, read_series
from tailcast.forecasting.tracks import frequency_of_rows
from tailcast_store import clock, record, results, saved_models
from tailcast_store.database import Session
from tailcast_store.pins import Pin, load_pinned, pin_available
from tailcast_store.record import Wanted
from tailcast_store.schema import Job, ModelVersion, SavedModel
from tailcast_workers.operations.stored_specs import evaluated, model_spec

_COLUMNS = [
    *("series", "method", "origin", "period", "date", "horizon", "measure", "level", "value"),
    *("realized", "raw_value", "members", "model", "version", "job", "issued_at", "late", "kind"),
    "outcome_error",
]


@cached(
    LRUCache(256),
    key=lambda session, version, name, pins: orjson.dumps(
        [version.analysis, version.spec, name, pins]
    ),
    lock=threading.Lock(),
)
def _read_series(
    session: Session, version: ModelVersion, name: str, pins: Mapping[str, Pin]
) -> Series:
    """From its own fields alone, and past the sample's end."""
    _, spec = model_spec(version)
    target, datasets = spec.series()[name], load_pinned(session, pins)
    needs = [need for need in spec.needs() if need.field in target.fields]
    fields = {need.field: evaluate_need(spec, need, datasets) for need in needs}
    return read_series(spec, name, fields, past_sample=True)


def _outcomes_for(
    session: Session, model: SavedModel, issued: pd.DataFrame, as_of: dt.datetime | None
) -> tuple[Series, str | None]:
    """The series behind one version's rows for it, and why it is not from the newest data."""
    number, name = int(issued["version"].iloc[0]), issued["series"].iloc[0]
    version = session.get_one(ModelVersion, (model.id, number))
    try:
        pins = pin_available(session, version.datasets, stored_by=as_of)
        series = _read_series(session, version, name, pins)
        if series.frequency == frequency_of_rows(issued):
            return series, None
        cause = f"{series.source} is now {series.frequency}."
    except InputError as error:
        cause = str(error)
    run = record.last_issuer(session, model, number, name, as_of)
    fault = f"Outcomes are those known to {run.id}, since the newest data give none. {cause}"
    return _read_series(session, version, name, run.pins), fault


def with_outcomes(
    session: Session, model: SavedModel, rows: pd.DataFrame, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """Join `realized`, each row from the target of the version that issued it."""
    rows = rows.reset_index(drop=True)
    realized, faults = np.full(len(rows), np.nan), pd.Series(index=rows.index, dtype="str")
    for _, issued in rows.groupby(["version", "series"]):
        series, faults[issued.index] = _outcomes_for(session, model, issued, as_of)
        origins = parse_labels(issued["origin"], series.frequency)
        outputs: Mapping[Any, Any] = issued.groupby(["measure", "horizon"]).indices
        for (measure, horizon), at in outputs.items():
            realized[issued.index[at]] = series.outcomes(origins[at], measure, horizon)
        if series.frequency == "daily":
            # It is for the next row, whose date only a holiday calendar could foretell.
            periods = series.periods(origins, issued["horizon"].to_numpy())
            known = (periods <= ordinals(series.calendar)[-1]) & (
                origins >= ordinals(series.calendar)[0]
            )
            days = pd.array(labels(from_ordinals(periods[known], "daily")), dtype="str")
            dated = issued[known]
            rows.loc[dated.index, "period"] = rows.loc[dated.index, "date"] = days
            issued_on = dated["issued_at"].dt.strftime("%Y-%m-%d")
            rows.loc[dated.index, "late"] = issued_on > rows.loc[dated.index, "date"]
    return rows.assign(realized=realized, outcome_error=faults)[_COLUMNS]


def issued_forecasts(
    session: Session, model: SavedModel, wanted: Wanted, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """Part of the record in time order, with its outcomes."""
    return with_outcomes(session, model, record.rows(session, model, wanted, as_of), as_of)


def current_forecast(
    session: Session, model: SavedModel, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """Each series' newest rows, with `stale`."""
    issued = record.current(session, model, as_of)
    through = {name: newest["current_through"] for name, newest in model.issued.items()}
    if as_of:
        frequency = model.health.get("frequency", "monthly")
        origins = {row.series: row.origin for row in issued}
        through = {name: saved_models.current_through(o, frequency) for name, o in origins.items()}
    stale = [saved_models.is_stale(through[row.series], as_of or clock.now()) for row in issued]
    rows = with_outcomes(session, model, record.as_frame(model, issued), as_of)
    return rows.assign(stale=np.array(stale, dtype=bool))


def track_record(session: Session, model: SavedModel, as_of: dt.datetime | None) -> pd.DataFrame:
    """The scores of the first issues, each with any fault in reading its outcomes."""
    rows = issued_forecasts(session, model, Wanted(), as_of)
    faults = rows[["version", "series", "outcome_error"]].drop_duplicates()
    return track_record_table(rows).merge(faults, "left")


def _backtest(
    session: Session, model: SavedModel, run: Job, start: str, as_of: dt.datetime | None
) -> pd.DataFrame:
    """The first issues of the run's version, over the origins that a backtest would hold."""
    wanted = Wanted(among={"version": [run.model_version], "revision": [0]}, first_issues=False)
    rows = issued_forecasts(session, model, wanted, as_of)
    kept = np.zeros(len(rows), dtype=bool)
    for _, issued in rows.groupby("series"):
        series, _ = _outcomes_for(session, model, issued, as_of)
        origins = parse_labels(issued["origin"], series.frequency)
        kept[issued.index] = series.in_backtest(origins, start, origins.max())
    return rows[kept]


def model_table(
    session: Session, model: SavedModel, name: str, as_of: dt.datetime | None
) -> pd.DataFrame | pa.Table:
    """The backtest or a score table from the record, or any other from the latest run."""
    run = saved_models.require_success(session, model, as_of)
    analysis, spec, inputs, roster = evaluated(session, run)
    score = scorers(analysis, spec, inputs, roster).get(name)
    if spec.backtest is None or (score is None and name != "backtest"):
        return results.table(session, run.id, name)
    rows = _backtest(session, model, run, spec.backtest.start, as_of)
    return score(Scorebook(pair_rows(rows), Draws(spec.seed))) if score else rows
