"""One method's forecasts over its origins, and their form as forecast rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.core.tables import from_columns, from_rows, in_time_order, joined, texts
from tailcast.data.calendars import (
    Frequency,
    from_ordinals,
    labelled_frequency,
    labels,
    ordinals,
)
from tailcast.forecasting.forecaster import Forecaster, Steps
from tailcast.forecasting.measures import Output, outputs_by_horizon
from tailcast.forecasting.methods import Roster
from tailcast.forecasting.series import Series
from tailcast.numerics.arrays import Bools, Floats, Ints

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
    unit: str


@dataclass(frozen=True, eq=False)
class Track:
    """`values` and `raw_values` are origins by outputs. Failed origins are left out."""

    series: Series
    method: str
    outputs: tuple[Output, ...]
    is_benchmark: bool
    origins: Ints
    values: Floats
    """As served, with quantiles that never cross; `raw_values` are as the model gave them."""
    raw_values: Floats
    members: Ints
    """How many methods each origin's forecast averages."""

    @cached_property
    def periods(self) -> dict[int, Ints]:
        """By horizon, the last period that each forecast covers."""
        return {h: self.series.periods(self.origins, h) for h in outputs_by_horizon(self.outputs)}

    @property
    def last_periods(self) -> Ints:
        """`periods`, as origins by outputs."""
        found = np.empty(self.values.shape, np.int64)
        for horizon, (positions, _) in outputs_by_horizon(self.outputs).items():
            found[:, positions] = self.periods[horizon][:, None]
        return found

    @cached_property
    def realized(self) -> Floats:
        """The outcomes, origins by outputs."""
        if not self.series.has_outcomes(self.origins):
            return np.full(self.values.shape, np.nan)
        realized = np.empty(self.values.shape)
        outcomes = cache(partial(self.series.outcomes, self.origins))
        for column, (measure, _, horizon) in enumerate(self.outputs):
            realized[:, column] = outcomes(measure, horizon)
        return realized

    def newest(self, output: Output) -> float:
        """The value at the last origin."""
        return float(self.values[-1, self.outputs.index(output)])

    def newest_period(self, horizon: int = 1) -> str:
        """The label of the last period that the newest forecast covers."""
        return labels(from_ordinals(self.periods[horizon][-1:], self.series.frequency))[0]

    def where(self, kept: Bools) -> "Track":
        """The track at some of its origins."""
        return replace(
            self,
            origins=self.origins[kept],
            values=self.values[kept],
            raw_values=self.raw_values[kept],
            members=self.members[kept],
        )


def make_track(forecaster: Forecaster, steps: Steps, raw_values: Floats) -> Track:
    """The forecasts of those steps."""
    origins = ordinals(forecaster.design.origins)[steps.rows]
    return track_at(forecaster, origins, forecaster.served(raw_values, steps), raw_values)


def track_at(forecaster: Forecaster, origins: Ints, served: Floats, raw_values: Floats) -> Track:
    """The forecasts from those origins. Quantile outputs must ascend by level."""
    values = served.copy()
    for positions, _ in outputs_by_horizon(forecaster.outputs).values():
        columns = [at for at in positions if forecaster.outputs[at].measure == "quantile"]
        values[:, columns] = np.sort(values[:, columns], axis=1)
    return Track(
        series=forecaster.series,
        method=forecaster.method,
        outputs=forecaster.outputs,
        is_benchmark=forecaster.is_benchmark,
        origins=origins,
        values=values,
        raw_values=raw_values,
        members=np.ones(len(origins), dtype=np.int64),
    )


def empty_track(forecaster: Forecaster) -> Track:
    """The track of a method that has no forecast."""
    nothing = np.empty((0, len(forecaster.outputs)))
    return track_at(forecaster, np.arange(0), nothing, nothing)


def _average(method: str, members: Sequence[Track]) -> Track:
    origins = np.unique(np.concatenate([track.origins for track in members]))
    values, raw_values = np.zeros((2, len(origins), len(members[0].outputs)))
    counts = np.zeros(len(origins), dtype=np.int64)
    for track in members:
        at = np.searchsorted(origins, track.origins)
        values[at] += track.values
        raw_values[at] += track.raw_values
        counts[at] += 1
    return replace(
        members[0],
        method=method,
        origins=origins,
        values=values / counts[:, None],
        raw_values=raw_values / counts[:, None],
        members=counts,
    )


def with_combinations(roster: Roster, tracks: Mapping[Forecaster, Track]) -> tuple[Track, ...]:
    """The methods' tracks, then their combinations', then the benchmarks'."""
    combined = [
        _average(combination.method, [tracks[member] for member in combination.members])
        for combination in roster.combinations
    ]
    return tuple(sorted([*tracks.values(), *combined], key=lambda track: track.is_benchmark))


def frequency_of_rows(rows: pd.DataFrame) -> Frequency:
    """That of some forecast rows, of which there must be one."""
    return labelled_frequency(pd.concat([rows["origin"], rows["period"]]))


def forecast_row_parts(tracks: Sequence[Track], size: int = 60_000) -> Iterator[pd.DataFrame]:
    """`forecast_rows` in one or more parts of about `size` rows, cut between origins."""
    if not (tracks := [track for track in tracks if track.outputs]):
        yield from_rows(ForecastRow, [])
        return
    frequency = tracks[0].series.frequency
    runs = [track.origins.repeat(len(track.outputs)) for track in tracks]
    order, origins, owners = in_time_order(runs, frequency)
    # The series of a book share their outputs, which are therefore numbered only once.
    numbers: dict[Output, int] = {}
    numbered = cache(lambda outputs: [numbers.setdefault(each, len(numbers)) for each in outputs])
    kinds = np.concatenate([np.tile(numbered(t.outputs), len(t.origins)) for t in tracks])
    measures, levels, horizons = zip(*numbers, strict=True)
    members = np.concatenate([track.members.repeat(len(track.outputs)) for track in tracks])
    periods, values, realized, raw_values = (
        np.concatenate([getattr(track, name).ravel() for track in tracks])
        for name in ("last_periods", "values", "realized", "raw_values")
    )
    counts = ordinals(origins)
    cuts = sorted({*np.searchsorted(counts, counts[size::size]).tolist()} - {0})
    for start, stop in pairwise([0, *cuts, len(order)]):
        at, owner = order[start:stop], owners[start:stop]
        yield from_columns(
            ForecastRow,
            series=texts([track.series.name for track in tracks], owner),
            method=texts([track.method for track in tracks], owner),
            origin=origins[start:stop],
            period=from_ordinals(periods[at], frequency),
            horizon=np.array(horizons)[kinds[at]],
            measure=texts(measures, kinds[at]),
            level=np.array(levels, dtype=np.float64)[kinds[at]],
            value=values[at],
            realized=realized[at],
            raw_value=raw_values[at],
            members=members[at],
            unit=texts([track.series.unit for track in tracks], owner),
        )


def forecast_rows(tracks: Sequence[Track]) -> pd.DataFrame:
    """Forecast rows by origin, and within an origin in the order of the tracks and outputs."""
    return joined(forecast_row_parts(tracks))
