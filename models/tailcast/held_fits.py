"""Answers from stored fits, with no refit: scenarios, and why a forecast moved."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tailcast.data.calendars import frequency_of, ordinals, parse_period
from tailcast.errors import FitError, InputError
from tailcast.inputs import Inputs
from tailcast.numerics.design import Design
from tailcast.numerics.forecaster import Methods, Window
from tailcast.numerics.tracks import FORECAST_KEY, forecast_rows, make_track
from tailcast.numerics.walk_forward import StoredFit, with_combinations
from tailcast.specs import Spec

_ACROSS_ORIGINS = [column for column in FORECAST_KEY if column != "origin"]


def _window(design: Design, fit: StoredFit) -> Window:
    first, last = (parse_period(p, design.frequency, "end").ordinal for p in (fit.first, fit.last))
    start, stop = np.searchsorted(ordinals(design.periods), [first, last + 1])
    return Window(int(start), int(stop))


def forecast_from(methods: Methods, fits: Sequence[StoredFit], origin: str) -> pd.DataFrame:
    """Forecast rows at `origin` from held parameters, for the methods whose data reach it."""
    by_method = {(fit.series, fit.method): fit for fit in fits}
    tracks = []
    for forecaster in methods.forecasters:
        design, fit = forecaster.design, by_method.get((forecaster.series, forecaster.method))
        wanted = parse_period(origin, design.frequency, "end").ordinal
        rows = np.flatnonzero(ordinals(design.origins)[: design.last_row + 1] == wanted)
        if fit and len(rows) and (window := _window(design, fit)).start < window.stop:
            values = forecaster.predict(fit.state, window, int(rows[0]))[None]
        else:
            rows, values = rows[:0], np.empty((0, len(forecaster.outputs)))
        tracks.append(make_track(forecaster, rows, values))
    return forecast_rows(with_combinations(methods, tracks))


def _fields_named(spec: Spec, name: str) -> list[str]:
    settable = {n.field: n.field.split(".")[-1] for n in spec.needs() if not n.is_outcome}
    if not (fields := [field for field, short in settable.items() if short == name]):
        choices = ", ".join(dict.fromkeys(settable.values())) or "nothing"
        raise InputError(f"The model has no predictor {name!r}. A scenario can set {choices}.")
    return fields


def with_values(spec: Spec, inputs: Inputs, origin: str, values: Mapping[str, float]) -> Inputs:
    """The inputs with the named predictors set at `origin`."""
    series = dict(inputs.series)
    for name, value in values.items():
        for field in _fields_named(spec, name):
            period = parse_period(origin, frequency_of(series[field].index), "end")
            series[field] = pd.Series({period: value}).combine_first(series[field])
    return replace(inputs, series=series)


def _extrapolating(
    actual: Methods, supposed: Methods, fits: Sequence[StoredFit], origin: str
) -> Iterator[tuple[str, str]]:
    """Methods given a value outside the range of the rows that they were fitted to."""
    by_method = {(fit.series, fit.method): fit for fit in fits}
    for before, after in zip(actual.forecasters, supposed.forecasters, strict=True):
        if fit := by_method.get((before.series, before.method)):
            design = before.design
            row = design.origins.get_loc(parse_period(origin, design.frequency, "end"))
            seen = design.regressors[slice(*_window(design, fit))]
            given = after.design.regressors[row]
            outside = (given < np.fmin.reduce(seen)) | (given > np.fmax.reduce(seen))
            if (outside & (given != design.regressors[row])).any():
                yield before.series, before.method
                for combination in actual.combinations:
                    if combination.series == before.series and before.method in combination.members:
                        yield combination.series, combination.method


def scenario_table(
    actual: Methods, supposed: Methods, fits: Sequence[StoredFit], origin: str
) -> pd.DataFrame:
    """Forecast rows under `supposed`, beside the `baseline` from the actual data."""
    try:
        table = forecast_from(supposed, fits, origin)
    except FitError as error:
        raise InputError(f"The stored fit cannot answer this scenario: {error}") from None
    if not np.isfinite(table["value"]).all():
        raise InputError("The scenario's values are too extreme for the stored fit.")
    baseline = forecast_from(actual, fits, origin)["value"]
    flagged = set(_extrapolating(actual, supposed, fits, origin))
    return table.assign(
        realized=np.nan,
        baseline=baseline,
        change=table["value"] - baseline,
        extrapolated=[key in flagged for key in zip(table["series"], table["method"], strict=True)],
    )


def changes_table(
    previous: pd.DataFrame,
    previous_fits: Sequence[StoredFit],
    current: pd.DataFrame,
    current_methods: Methods,
) -> pd.DataFrame:
    """Split each forecast's move into three steps, taken in this order.

    1. `data_revisions`: the old parameters at the old origin, on the new data.
    2. `new_observation`: the old parameters, moved to the new origin.
    3. `reestimation`: the new parameters.
    """
    table = current[["series", "method", "origin", "period", "date", "horizon", "measure", "level"]]

    def beside(rows: pd.DataFrame) -> pd.Series:
        matched = table.merge(rows[[*_ACROSS_ORIGINS, "value"]], "left", _ACROSS_ORIGINS)
        return matched["value"].set_axis(table.index)

    old_origin = previous["origin"].max() if len(previous) else None
    old = revised = moved = beside(previous)
    if old_origin and len(current):
        revised = beside(forecast_from(current_methods, previous_fits, old_origin))
        moved = beside(forecast_from(current_methods, previous_fits, current["origin"].max()))
    steps = {
        "data_revisions": revised - old,
        "new_observation": moved - revised,
        "reestimation": current["value"] - moved,
    }
    table = table.assign(
        previous_origin=old_origin,
        previous_value=old,
        value=current["value"],
        change=sum(steps.values()),
        **steps,
    )
    return table[table["change"].notna()].reset_index(drop=True)
