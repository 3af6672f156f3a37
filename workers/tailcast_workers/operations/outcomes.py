"""What came about after a model's forecasts, read from the data and never stored."""

import datetime as dt
import math
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
import pandas as pd
from cachetools import LRUCache, cached

from tailcast.core.inputs import evaluate_need
from tailcast.core.tables import texts
from tailcast.data.calendars import from_ordinals, labels, ordinals, parse_labels
from tailcast.errors import InputError
from tailcast.forecasting.series import Series, read_series
from tailcast.forecasting.tracks import frequency_of_rows
from tailcast_store import issues
from tailcast_store.database import Session
from tailcast_store.pins import Pin, load_pinned, pin_available
from tailcast_store.schema import Job, ModelVersion, SavedModel
from tailcast_workers.operations.stored_specs import version_spec

_COLUMNS = [
    *("series", "method", "origin", "period", "date", "horizon", "measure", "level", "value"),
    *("realized", "raw_value", "members", "unit", "model", "version", "job", "issued_at", "late"),
    *("kind", "withdrawn_at", "outcome_error"),
]
_NEEDED = ["version", "series", "unit", "origin", "period", "measure", "horizon"]


@cached(
    LRUCache(20_000),
    key=lambda session, version, name, pins: orjson.dumps(
        [version.model_id, version.version, version.created_at, name, pins]
    ),
    lock=threading.Lock(),
)
def series_on(
    session: Session, version: ModelVersion, name: str, pins: Mapping[str, Pin]
) -> Series:
    """A version's series in those data, from its own fields alone and past the sample's end."""
    spec = version_spec(version).expanded_for(name)
    target, datasets = spec.target_of(name), load_pinned(session, pins)
    if target.mix:
        spec = spec.expanded(datasets)
    wanted, fields, faults = spec.target_of(name).fields, {}, {}
    for need in (need for need in spec.needs_of(name) if need.field in wanted):
        try:
            fields[need.field] = evaluate_need(spec, need, datasets)
        except InputError as error:
            if not need.is_optional:
                raise
            faults[need.field] = error
    return read_series(spec, name, fields, faults, past_sample=True)


def _factor(then: Series, now: Series) -> float:
    """The same history a hundred times larger or smaller has only changed its unit."""
    ratios = (then.returns / now.returns).replace([0, np.inf, -np.inf], np.nan).dropna()
    usual = ratios.median() if len(ratios) else 1
    return next((f for f in (100, 0.01) if math.isclose(usual, f, rel_tol=0.1)), 1)


def _in_the_unit_of(then: Series, now: Series) -> Series:
    if now is then or (factor := _factor(then, now)) == 1:
        return now
    measured = {m: v if m.startswith("p_") else v * factor for m, v in now.measured.items()}
    holdings = now.holdings and now.holdings.scaled(factor)
    returns = now.returns * factor
    return replace(now, returns=returns, measured=measured, unit=then.unit, holdings=holdings)


def _as_issued(
    session: Session, model: SavedModel, issued: pd.DataFrame, as_of: dt.datetime | None
) -> tuple[ModelVersion, Job, Series]:
    """The version, last run and series behind rows of one version, series and unit."""
    number, name, unit = issued[["version", "series", "unit"]].iloc[0]
    version = session.get_one(ModelVersion, (model.id, int(number)))
    run = issues.last_issuer(session, model, as_of, version=version.version, series=name, unit=unit)
    return version, run, series_on(session, version, name, run.pins)


def in_one_unit(
    session: Session, model: SavedModel, rows: pd.DataFrame, now: Series, as_of: dt.datetime | None
) -> pd.DataFrame:
    """One version's rows for a series, rescaled if its data have changed their unit since."""
    factors = pd.Series(1.0, rows.index)
    for _, issued in rows[rows["unit"] != now.unit].groupby("unit"):
        returns = issued.index[~issued["measure"].str.startswith("p_")]
        factors[returns] = _factor(_as_issued(session, model, issued, as_of)[2], now)
    scaled = {column: rows[column] / factors for column in ("value", "realized", "raw_value")}
    return rows.assign(**scaled, unit=now.unit)


def _outcomes_for(
    session: Session, model: SavedModel, issued: pd.DataFrame, as_of: dt.datetime | None
) -> tuple[Series, str | None]:
    """The series behind rows of one version and unit, and why it is not from the newest data."""
    version, run, then = _as_issued(session, model, issued, as_of)
    try:
        pins = pin_available(session, version.datasets, stored_by=as_of)
        now = series_on(session, version, then.name, pins)
        if now.frequency == frequency_of_rows(issued):
            return _in_the_unit_of(then, now), None
        cause = f"{now.source} is now {now.frequency}."
    except InputError as error:
        cause = str(error)
    return then, f"Outcomes are those known to {run.id}, since the newest data give none. {cause}"


def with_outcomes(
    session: Session,
    model: SavedModel,
    rows: pd.DataFrame,
    as_of: dt.datetime | None = None,
    found: dict[Any, tuple[Series, str | None]] | None = None,
) -> pd.DataFrame:
    """Join `realized`, each row from the target of the version that issued it, and in its unit.

    The pages of one read share `found`, and so a series' data even if an upload comes meanwhile.
    """
    rows, found = rows.reset_index(drop=True), {} if found is None else found
    realized, faults = np.full(len(rows), np.nan), pd.Series(texts([], np.full(len(rows), -1)))
    dated, days = np.zeros(len(rows), bool), np.zeros(len(rows), np.int64)
    for key, issued in rows[_NEEDED].groupby(["version", "series", "unit"]):
        if key not in found:
            found[key] = _outcomes_for(session, model, issued, as_of)
        series, fault = found[key]
        if fault:
            faults[issued.index] = fault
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
            dated[issued.index[known]], days[issued.index[known]] = True, periods[known]
    if dated.any():
        positions, distinct = pd.factorize(days)
        named = texts(labels(from_ordinals(distinct, "daily")), positions)
        issued_on = rows["issued_at"].to_numpy("datetime64[us]").astype("datetime64[D]")
        rows = rows.assign(
            period=rows["period"].mask(dated, named),
            date=rows["date"].mask(dated, named),
            late=rows["late"].mask(dated, issued_on.astype(np.int64) > days),
        )
    return rows.assign(realized=realized, outcome_error=faults)[_COLUMNS]
