"""What each forecast is made of: the `weights` and `drivers` tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.location import mean_at
from tailcast.analyses.outlook.marks import UNMARKED
from tailcast.analyses.outlook.signals import predictor_names
from tailcast.analyses.outlook.volatility import volatility_at
from tailcast.core.tables import from_columns, from_rows, texts
from tailcast.data.calendars import from_ordinals, ordinals
from tailcast.forecasting.forecaster import Steps, Window
from tailcast.forecasting.measures import Output
from tailcast.forecasting.tracks import Track
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import Execution

_EXPLAINED = (Output("mean"), Output("volatility"))


class WeightRow(NamedTuple):
    """One volatility component at one origin."""

    origin: pd.Period
    period: pd.Period
    component: str
    weight: float
    volatility: float | None
    """The component's own forecast for one period; missing until its input has begun."""


class DriverRow(NamedTuple):
    """One term of the current mean or volatility."""

    measure: str
    source: str
    term: str
    effect: float
    """Effects add up to the mean, and multiply up to the volatility."""
    probability: float | None
    """That this predictor is the one that matters."""


def weights_table(outlook: Outlook, steps: Steps) -> pd.DataFrame:
    """Each component's weight and own forecast, at every step."""
    signals, series = outlook.signals, outlook.series
    with np.errstate(all="ignore"):
        found = volatility_at(signals, outlook.parameters(steps.stops), steps.rows, outlook.recipe)
    step, component = np.nonzero(np.isfinite(found.weights))
    origins = outlook.design.origins[steps.rows[step]]
    return from_columns(
        WeightRow,
        origin=origins,
        period=from_ordinals(series.periods(ordinals(origins)), series.frequency),
        component=texts(list(signals.components), component),
        weight=found.weights[step, component],
        volatility=found.components[step, component],
    )


def _drivers(outlook: Outlook, last: Steps, centre: float, spread: float) -> Iterator[DriverRow]:
    signals, parameters = outlook.signals, outlook.parameters(last.stops)
    with np.errstate(divide="ignore"):
        volatility = volatility_at(signals, parameters, last.rows, outlook.recipe)
    mean = mean_at(signals, parameters, last.rows, volatility.total)
    level = signals.level[last.rows]

    def predictors(measure: str, effects: Floats) -> Iterator[DriverRow]:
        chances = parameters[f"{measure}_chances"][0]
        for row in zip(predictor_names(outlook.design), effects, chances, strict=True):
            yield DriverRow(measure, "predictor", *row)

    for term, effect in zip(("long_run", "last_return", "drift", "season"), mean, strict=False):
        yield DriverRow("mean", "returns", term, effect[0], None)
    yield from predictors("mean", mean.predictors[0])
    explained = sum(part.sum() for part in mean)
    yield DriverRow("mean", "returns", "tails", centre - explained, None)
    yield DriverRow("volatility", "returns", "long_run", level[0], None)
    pulls = np.nan_to_num(volatility.components[0] / level, nan=1) ** volatility.weights[0]
    for name, pull in zip(signals.components, pulls, strict=True):
        yield DriverRow("volatility", "component", name, pull, None)
    yield from predictors("volatility", np.exp(volatility.predictor_effects[0]))
    if signals.weekdays is not None:
        yield DriverRow("volatility", "returns", "weekday", volatility.weekday[0], None)
    yield DriverRow("volatility", "returns", "recalibration", spread / volatility.total[0], None)


def _in_an_average_month(outlook: Outlook, last: Steps) -> Floats:
    """The mean and volatility, as if it were not known when a quarterly mark is due."""
    outlook, window = replace(outlook, outputs=_EXPLAINED), Window(last.starts[0], last.stops[0])
    state = {name: fit for name, fit in outlook.fit(window).state.items() if name != "marks"}
    return outlook.predict(state, window, last.rows[0])


def drivers_table(outlook: Outlook, steps: Steps, track: Track | None) -> pd.DataFrame:
    """The terms of the current mean and volatility, one period ahead. `track` is its forecast."""
    last = steps[-1:]
    if track is None:
        return from_rows(DriverRow, ())
    if Output("mean") in track.outputs:
        centre, spread = (track.newest(output) for output in _EXPLAINED)
    else:
        [[centre, spread]] = replace(outlook, outputs=_EXPLAINED).walk(last, Execution()).values
    if outlook.marks is None or outlook.marks[last.stops[0]] == UNMARKED:
        return from_rows(DriverRow, _drivers(outlook, last, centre, spread))
    usual_centre, usual_spread = _in_an_average_month(outlook, last)
    marks = (
        DriverRow("mean", "returns", "mark", centre - usual_centre, None),
        DriverRow("volatility", "returns", "mark", spread / usual_spread, None),
    )
    return from_rows(DriverRow, [*_drivers(outlook, last, usual_centre, usual_spread), *marks])
