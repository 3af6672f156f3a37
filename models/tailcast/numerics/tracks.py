"""One method's forecasts over its origins, and their form as forecast rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.arrays import Bools, Floats, Ints
from tailcast.data.calendars import frequency_of, from_ordinals, ordinals, periods_of, step_ahead
from tailcast.numerics.forecaster import Combination, Forecaster, Output
from tailcast.tables import from_columns, from_rows, texts

FORECAST_KEY = ["series", "method", "origin", "horizon", "measure", "level"]
"""The columns that tell one forecast row from another."""


class ForecastRow(NamedTuple):
    series: str
    method: str
    origin: pd.Period
    period: pd.Period
    horizon: int
    measure: str
    level: float | None
    value: float
    realized: float | None
    raw_value: float
    members: int


@dataclass(frozen=True, eq=False)
class Track:
    """`values`, `raw_values` and `realized` are origins by outputs. Failed origins are left out."""

    series: str
    method: str
    outputs: tuple[Output, ...]
    is_benchmark: bool
    calendar: pd.PeriodIndex
    """The target's own rows, which daily horizons count."""
    origins: pd.PeriodIndex
    values: Floats
    """Quantiles are sorted so that they never cross; `raw_values` are as the model gave them."""
    raw_values: Floats
    realized: Floats
    members: Ints
    """How many methods each origin's forecast averages."""

    def periods(self, horizon: int = 1) -> pd.PeriodIndex:
        return step_ahead(self.calendar, self.origins, horizon)

    def where(self, kept: Bools) -> "Track":
        return replace(
            self,
            origins=self.origins[kept],
            values=self.values[kept],
            raw_values=self.raw_values[kept],
            realized=self.realized[kept],
            members=self.members[kept],
        )


def make_track(forecaster: Forecaster, rows: Ints, raw_values: Floats) -> Track:
    outputs = forecaster.outputs
    values = raw_values.copy()
    for horizon in {output.horizon for output in outputs}:
        columns = [
            column
            for column, output in sorted(enumerate(outputs), key=lambda pair: pair[1].level or 0)
            if output.measure == "quantile" and output.horizon == horizon
        ]
        values[:, columns] = np.sort(values[:, columns], axis=1)
    return Track(
        series=forecaster.series,
        method=forecaster.method,
        outputs=outputs,
        is_benchmark=forecaster.is_benchmark,
        calendar=periods_of(forecaster.design.observed),
        origins=forecaster.design.origins[rows],
        values=values,
        raw_values=raw_values,
        realized=forecaster.realized(rows),
        members=np.ones(len(rows), dtype=np.int64),
    )


def combine(combination: Combination, tracks: Sequence[Track]) -> Track:
    members = [
        track
        for track in tracks
        if track.series == combination.series and track.method in combination.members
    ]
    origins = np.unique(np.concatenate([ordinals(track.origins) for track in members]))
    values, raw_values, realized = np.zeros((3, len(origins), len(members[0].outputs)))
    counts = np.zeros(len(origins), dtype=np.int64)
    for track in members:
        at = np.searchsorted(origins, ordinals(track.origins))
        values[at] += track.values
        raw_values[at] += track.raw_values
        realized[at] = track.realized
        counts[at] += 1
    return replace(
        members[0],
        method=combination.method,
        is_benchmark=False,
        origins=from_ordinals(origins, frequency_of(members[0].origins)),
        values=values / counts[:, None],
        raw_values=raw_values / counts[:, None],
        realized=realized,
        members=counts,
    )


def forecast_rows(tracks: Sequence[Track]) -> pd.DataFrame:
    """Forecast rows by origin, and within an origin in the order of the tracks and outputs."""
    cells = [(track, output) for track in tracks for output in track.outputs]
    if not cells:
        return from_rows(ForecastRow, [])
    cell = np.repeat(np.arange(len(cells)), [len(track.origins) for track, _ in cells])
    origins = np.concatenate([ordinals(track.origins) for track, _ in cells])
    order = np.argsort(origins, kind="stable")
    cell = cell[order]
    ahead = {
        (track, horizon): ordinals(track.periods(horizon))
        for track in tracks
        for horizon in {output.horizon for output in track.outputs}
    }
    periods = np.concatenate([ahead[track, output.horizon] for track, output in cells])
    frequency = frequency_of(tracks[0].origins)

    def in_order(field: str) -> Floats:
        return np.concatenate([getattr(track, field).T.ravel() for track in tracks])[order]

    return from_columns(
        ForecastRow,
        series=texts([track.series for track, _ in cells], cell),
        method=texts([track.method for track, _ in cells], cell),
        origin=from_ordinals(origins[order], frequency),
        period=from_ordinals(periods[order], frequency),
        horizon=np.array([output.horizon for _, output in cells])[cell],
        measure=texts([output.measure for _, output in cells], cell),
        level=np.array([output.level for _, output in cells], dtype=np.float64)[cell],
        value=in_order("values"),
        realized=in_order("realized"),
        raw_value=in_order("raw_values"),
        members=np.concatenate([track.members for track, _ in cells])[order],
    )
