"""Answers from stored fits, with no refit: scenarios, and why a forecast moved."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tailcast.core.inputs import Inputs
from tailcast.core.needs import SETTABLE
from tailcast.core.results import State, StoredFit
from tailcast.core.specs import Spec
from tailcast.data.calendars import frequency_of, ordinals, parse_period
from tailcast.errors import FitError, InputError
from tailcast.forecasting.design import Design
from tailcast.forecasting.forecaster import Forecaster, Steps, Window
from tailcast.forecasting.methods import Roster
from tailcast.forecasting.tracks import (
    FORECAST_KEY,
    empty_track,
    forecast_rows,
    make_track,
    with_combinations,
)

_ACROSS_ORIGINS = [column for column in FORECAST_KEY if column != "origin"]


def _window(design: Design, fit: StoredFit) -> Window:
    first, last = (parse_period(p, design.frequency, "end").ordinal for p in (fit.first, fit.last))
    start, stop = np.searchsorted(ordinals(design.periods), [first, last + 1])
    return Window(int(start), int(stop))


def _held(
    roster: Roster, fits: Sequence[StoredFit], origins: Mapping[str, str]
) -> Iterator[tuple[Forecaster, State, Window, int]]:
    """Each method that has a fit and whose data reach its series' origin, with that row."""
    by_method = {(fit.series, fit.method): fit for fit in fits}
    for forecaster in roster.forecasters:
        design, name = forecaster.design, forecaster.series.name
        if name in origins and (fit := by_method.get((name, forecaster.method))):
            wanted = parse_period(origins[name], design.frequency, "end").ordinal
            rows = np.flatnonzero(ordinals(design.origins)[: design.last_row + 1] == wanted)
            if len(rows) and (window := _window(design, fit)).start < window.stop:
                yield forecaster, fit.state, window, rows.item()


def refitted(
    roster: Roster, fits: Sequence[StoredFit], methods: Collection[str]
) -> list[StoredFit]:
    """The fits, with those of the named methods made again on their own windows."""
    by_method = {(each.series.name, each.method): each for each in roster.forecasters}
    kept = []
    for fit in fits:
        if fit.method not in methods:
            kept.append(fit)
        elif forecaster := by_method.get((fit.series, fit.method)):
            kept.append(fit._replace(state=forecaster.fit(_window(forecaster.design, fit)).state))
    return kept


def origins_of(rows: pd.DataFrame) -> dict[str, str]:
    """By series, the newest origin among forecast rows."""
    return {str(name): origin for name, origin in rows.groupby("series")["origin"].max().items()}


def forecast_from(
    roster: Roster, fits: Sequence[StoredFit], origins: Mapping[str, str]
) -> pd.DataFrame:
    """Forecast rows from held parameters, at each series' origin."""
    roster = roster.of_series(origins)
    tracks = {forecaster: empty_track(forecaster) for forecaster in roster.forecasters}
    for forecaster, state, window, row in _held(roster, fits, origins):
        values = forecaster.predict(state, window, row)
        step = Steps.within(window, np.array([row]))
        tracks[forecaster] = make_track(forecaster, step, values[None])
    return forecast_rows(with_combinations(roster, tracks))


def _fields_named(spec: Spec, name: str) -> list[str]:
    settable = {need.field: need.name for need in spec.needs() if need.role in SETTABLE}
    if not (fields := [field for field, short in settable.items() if short == name]):
        choices = ", ".join(dict.fromkeys(settable.values())) or "nothing"
        raise InputError(f"The model has no predictor {name!r}. A scenario can set {choices}.")
    return fields


def with_values(spec: Spec, inputs: Inputs, origin: str, values: Mapping[str, float]) -> Inputs:
    """The inputs with the named predictors set at `origin`."""
    series = dict(inputs.series)
    for name, value in values.items():
        for field in series.keys() & _fields_named(spec, name):
            period = parse_period(origin, frequency_of(series[field].index), "end")
            series[field] = pd.Series({period: value}).combine_first(series[field])
    return replace(inputs, series=series)


def _extrapolating(
    actual: Roster, supposed: Roster, fits: Sequence[StoredFit], origins: Mapping[str, str]
) -> set[tuple[str, str]]:
    """Methods given a value outside the range that they were fitted to, or that they respond to."""
    changed = {(each.series.name, each.method): each for each in supposed.forecasters}
    flagged = set()
    for forecaster, _, window, row in _held(actual, fits, origins):
        name, regressors = forecaster.series.name, forecaster.design.regressors
        own = changed[name, forecaster.method]
        seen, given = regressors[slice(*window)], own.design.regressors[row]
        outside = (given < np.fmin.reduce(seen)) | (given > np.fmax.reduce(seen)) | own.capped(row)
        if (outside & (given != regressors[row])).any():
            flagged.add((name, forecaster.method))
            flagged |= {(name, c.method) for c in actual.combinations if forecaster in c.members}
    return flagged


def scenario_table(
    actual: Roster,
    supposed: Roster,
    fits: Sequence[StoredFit],
    origins: Mapping[str, str],
    supposed_fits: Sequence[StoredFit] | None = None,
) -> pd.DataFrame:
    """Forecast rows under `supposed`, beside the `baseline` from the actual data."""
    for name in sorted(origins.keys() & supposed.refused.keys()):
        raise InputError(f"The stored fit cannot answer this scenario: {supposed.refused[name]}")
    try:
        table = forecast_from(supposed, supposed_fits or fits, origins)
    except FitError as error:
        raise InputError(f"The stored fit cannot answer this scenario: {error}") from None
    if not np.isfinite(table["value"]).all():
        raise InputError("The scenario's values are too extreme for the stored fit.")
    baseline = forecast_from(actual, fits, origins)["value"]
    flagged = _extrapolating(actual, supposed, fits, origins)
    return table.assign(
        realized=np.nan,
        baseline=baseline,
        change=table["value"] - baseline,
        extrapolated=[key in flagged for key in zip(table["series"], table["method"], strict=True)],
    )


def changes_table(
    previous: pd.DataFrame,
    restated: pd.DataFrame,
    revised: pd.DataFrame,
    moved: pd.DataFrame,
    rebalanced: pd.DataFrame,
    current: pd.DataFrame,
) -> pd.DataFrame:
    """Split each forecast's move into five steps, which are null where those rows lack it.

    1. `method_change`, to the `restated` rows: this release's method on the old window and data.
    2. `data_revisions`, to the `revised` rows: those parameters and origin, on the new data.
    3. `new_observation`, to the `moved` rows: those parameters at the new origin.
    4. `weights`, to the `rebalanced` rows: those parameters with the new weights, if there are any.
    5. `reestimation`, to the `current` rows: the new parameters.
    """
    table = current[["series", "method", "origin", "period", "date", "horizon", "measure", "level"]]

    def beside(rows: pd.DataFrame) -> pd.Series:
        matched = table.merge(rows[[*_ACROSS_ORIGINS, "value"]], "left", _ACROSS_ORIGINS)
        return matched["value"].set_axis(table.index)

    path = [*map(beside, (previous, restated, revised, moved, rebalanced)), current["value"]]
    names = ["method_change", "data_revisions", "new_observation", "weights", "reestimation"]
    steps = pd.DataFrame(np.diff(path, axis=0).T, table.index, names)
    total = sum((steps[name] for name in names[1:]), steps[names[0]])
    table = table.assign(
        previous_origin=table["series"].map(origins_of(previous)),
        previous_value=path[0],
        value=current["value"],
        change=total.fillna(current["value"] - path[0]),
    ).join(steps[total.notna()])
    return table[table["change"].notna()].reset_index(drop=True)
