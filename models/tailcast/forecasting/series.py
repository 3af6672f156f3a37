"""A series that is forecast, and the one definition of what came about in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tailcast.core.needs import Target
from tailcast.core.specs import ForecastSpec, Sample
from tailcast.data.alignment import aligned, no_common_row, values_at
from tailcast.data.calendars import (
    Frequency,
    frequency_of,
    labels,
    ordinals,
    periods_of,
    step_ahead,
)
from tailcast.data.returns import Verdict, judge
from tailcast.data.units import UNIT_SCALES, Unit
from tailcast.forecasting.measures import FALL_MEASURES, RETURN_MEASURES
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.compounding import trailing_returns


@dataclass(frozen=True, eq=False)
class Series:
    """Returns on their own calendar, whose rows daily horizons count. It needs no model."""

    returns: pd.Series
    name: str = "target"
    unit: Unit = "decimal"
    measured: Mapping[str, pd.Series] = field(default_factory=dict)
    """By measure, the outcomes that are series of their own."""
    source: str = "target"
    """The spec's field, for messages."""
    verdict: Verdict = field(default_factory=Verdict)
    """What stands against `unit`."""

    @property
    def calendar(self) -> pd.PeriodIndex:
        """The periods of the returns."""
        return periods_of(self.returns)

    @property
    def frequency(self) -> Frequency:
        """That of the returns."""
        return frequency_of(self.calendar)

    @property
    def scale(self) -> float:
        """What a return of 100% is in the series' unit; infinite for amounts, which add up."""
        return UNIT_SCALES[self.unit]

    def periods(self, origins: Ints, horizon: int | Ints = 1) -> Ints:
        """The last period that a forecast from each origin covers."""
        return step_ahead(self.calendar, origins, horizon)

    def outcomes(self, origins: Ints, measure: str, horizon: int = 1) -> Floats:
        """What came about after each origin; NaN until known, or where nothing is observable."""
        periods, rows = self.periods(origins, horizon), ordinals(self.calendar)
        if measure in self.measured:
            return aligned(self.measured[measure], periods)
        if measure not in RETURN_MEASURES | FALL_MEASURES:
            return np.full(len(origins), np.nan)
        runs = trailing_returns(self.returns.to_numpy(np.float64), horizon, self.scale)
        # Rows cannot be counted from a day before the data begin.
        returns = np.where(origins + 1 < rows[0], np.nan, values_at(rows, runs, periods))
        return returns if measure in RETURN_MEASURES else np.heaviside(-returns, 0.0)

    def in_backtest(self, origins: Ints, start: str | None, current: int) -> Bools:
        """Which forecasts a backtest from `start` holds, if the `current` origin is the newest."""
        begun = Sample(start=start).holds(self.periods(origins), self.frequency)
        return begun & (origins < max(ordinals(self.calendar)[-1], current))


def _judged(spec: ForecastSpec, target: Target, returns: pd.Series, units: set[Any]) -> Verdict:
    """From the sample alone, so that a series has one unit however far it is read."""
    if len(units - {None}) > 1:
        return Verdict(fault="is a spread of series in different units. Rescale one of them.")
    known = next(iter(units)) if len(units) == 1 else None
    if not target.is_return:
        return Verdict(known if known in UNIT_SCALES else spec.unit or "decimal")
    used = spec.sample.holds(ordinals(returns.index), frequency_of(returns.index))
    return judge(returns[used], known, spec.unit)


def read_series(
    spec: ForecastSpec, name: str, inputs: Mapping[str, pd.Series], *, past_sample: bool = False
) -> Series:
    """One of the spec's series from its evaluated fields, by default up to the sample's end."""
    target = spec.target_of(name)
    frequency = frequency_of(inputs[target.field].index)
    _, last = Sample(end=None if past_sample else spec.sample.end).bounds(frequency)

    def through_end(series: pd.Series) -> pd.Series:
        return series.iloc[: np.searchsorted(ordinals(series.index), last, side="right")]

    returns = inputs[target.field]
    if target.less:
        returns = (returns - inputs[target.less]).sort_index()
        returns = returns.loc[returns.first_valid_index() : returns.last_valid_index()]
    if target.excluded:
        returns = returns.mask(np.isin(labels(periods_of(returns)), target.excluded))
    used = through_end(returns.dropna() if frequency == "daily" else returns)
    if used.isna().all():
        raise no_common_row({field: inputs[field] for field in sorted(target.fields)})
    units = {inputs[leg].attrs.get("unit") for leg in (target.field, target.less) if leg}
    verdict = _judged(spec, target, used, units)
    measured = {measure: through_end(inputs[field]) for measure, field in target.measured_by}
    source = name if target.less else target.field
    return Series(used, name, verdict.unit, measured, source, verdict)
