"""The outlook of any history, and what is read from a distribution."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.outlook import shape
from tailcast.analyses.outlook.alignment import period_sums
from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.recipe import MINIMUM_ROWS
from tailcast.analyses.outlook.spec import DAILY
from tailcast.data.alignment import aligned
from tailcast.data.calendars import from_ordinals, ordinals
from tailcast.data.units import Unit
from tailcast.forecasting.design import Design
from tailcast.forecasting.forecaster import Steps
from tailcast.forecasting.measures import Output
from tailcast.forecasting.series import Series
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compounding import compound


class Distribution(NamedTuple):
    """Forecasts by cells: it is uniform between ascending `edges`. NaN for a constant history."""

    chances: Floats
    edges: Floats

    def at(self, step: int) -> "Distribution":
        """One of the forecasts."""
        return Distribution(self.chances[step : step + 1], self.edges[step : step + 1])

    def read(self, outputs: Sequence[Output]) -> Floats:
        """Forecasts by outputs."""
        with np.errstate(all="ignore"):
            return shape.measures(self.chances, self.edges, tuple(outputs))

    def moments(self) -> tuple[float, float]:
        """The mean and volatility of a single forecast."""
        chances, low, high = self.chances[0], self.edges[0, :-1], self.edges[0, 1:]
        mean = float((chances * (low + high)).sum() / 2)
        squares = ((low + high) / 2 - mean) ** 2 + (high - low) ** 2 / 12
        return mean, np.sqrt((chances * squares).sum())

    def through(self) -> Floats:
        """The chance of less than each edge of a single forecast."""
        return np.append(0, np.cumsum(self.chances[0]))

    def evenly(self, count: int) -> Floats:
        """So many evenly spaced quantiles of a single forecast."""
        levels = (np.arange(count) + 0.5) / count
        quantiles: Floats = np.interp(levels, self.through(), self.edges[0])
        return quantiles

    def moved(self, mean: float, to: float, factor: float) -> "Distribution":
        """With its `mean` moved, and its spread multiplied."""
        return self._replace(edges=to + factor * (self.edges - mean))


class Span(NamedTuple):
    """So many periods. Sums of returns add up across holdings, and compounded returns do not."""

    horizon: int
    scale: float

    @property
    def _compounds(self) -> bool:
        return self.horizon > 1 and bool(np.isfinite(self.scale))

    def summed(self, mean: Floats | float, volatility: Floats | float) -> Floats:
        """The mean and volatility of the sum of lognormal periods that compound to those."""
        if not self._compounds:
            return np.array([mean, volatility])
        grown = np.maximum(1 + mean / self.scale, 1e-9)
        each = grown ** (1 / self.horizon)
        spread = np.expm1(np.log1p((volatility / self.scale / grown) ** 2) / self.horizon)
        return self.scale * np.array(
            [self.horizon * (each - 1), each * np.sqrt(self.horizon * spread)]
        )

    def compounded(self, total: float) -> float:
        """The mean return of periods whose means have that sum."""
        each = np.full(self.horizon, total / self.horizon)
        return float(compound(each, self.scale)) if self._compounds else total

    def regrown(self, whole: Distribution, to: float, factor: float) -> Distribution:
        """With the mean `to`, and each period's spread multiplied, so that ruin stays the limit."""
        if not self._compounds:
            return whole.moved(whole.moments()[0], to, factor)
        grown = np.maximum(1 + whole.edges / self.scale, 0) ** factor
        grown *= max(1 + to / self.scale, 1e-9) / whole._replace(edges=grown).moments()[0]
        return whole._replace(edges=(grown - 1) * self.scale)


MOMENTS = Output("mean"), Output("volatility")


def design_of(series: Series, periods: pd.PeriodIndex, returns: Floats) -> Design:
    """With no regressors. It may hold NaN, and periods that the series lacks."""
    rows = ordinals(periods)
    origins = from_ordinals(np.append(rows[0] - 1, rows), series.frequency)
    return Design(periods, origins, returns, np.empty((len(origins), 0)), (), series)


def outlook_of(
    history: pd.Series,
    daily: pd.Series | None,
    unit: Unit,
    size: int | None,
    horizons: Sequence[int],
    stops: Ints,
    rows: Ints,
) -> dict[int, Distribution]:
    """By horizon, the forecasts from so many `rows` of the history, fitted to so many `stops`."""
    series = Series(history, unit=unit)
    design = design_of(series, series.calendar, history.to_numpy())
    if daily is not None:
        sums = aligned(period_sums(daily, series.frequency), design.origins)
        design = replace(design, regressors=sums[:, None], names=(DAILY,))
        daily = daily[ordinals(daily.index) >= design.periods[0].asfreq("D", how="start").ordinal]
    outputs = tuple(Output("mean", None, horizon) for horizon in horizons)
    outlook = Outlook(design=design, outputs=outputs, daily=daily, size=size)
    stops = np.maximum(stops, MINIMUM_ROWS)
    found = outlook.distributions(Steps(np.zeros_like(stops), stops, rows))
    return {horizon: Distribution(*cells) for horizon, cells in found.items()}


class Shock(NamedTuple):
    """What is supposed of the next period."""

    mean: float
    unexplained: float
    """The share of its variance that is left."""


def shocked(
    distributions: dict[int, Distribution], shock: Shock, scale: float
) -> dict[int, Distribution]:
    """Single forecasts, given the shock in their first period."""
    first_mean, first_volatility = distributions[1].moments()
    explained, given = (1 - shock.unexplained) * first_volatility**2, {}
    for horizon, distribution in distributions.items():
        span, (mean, volatility) = Span(horizon, scale), distribution.moments()
        left = np.sqrt(max(1 - explained / span.summed(mean, volatility)[1] ** 2, 1e-24))
        # The later periods earn on what the first has left.
        later = (1 + mean / scale) / (1 + first_mean / scale)
        given[horizon] = span.regrown(distribution, mean + later * (shock.mean - first_mean), left)
    return given
