"""Scores and tests that compare forecasts of the mean with a benchmark's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from tailcast.arrays import Floats, Ints
from tailcast.data.calendars import frequency_of, ordinals
from tailcast.numerics.design import sample_bounds
from tailcast.numerics.regression import long_run_variance
from tailcast.numerics.tracks import Track
from tailcast.specs import Sample


class Outcome(NamedTuple):
    """Both are NaN when the loss difference never varies."""

    statistic: float
    p_value: float


def out_of_sample_r2(realized: Floats, forecast: Floats, benchmark: Floats) -> float:
    """The share of the benchmark's squared error that the forecast saves."""
    errors, benchmark_errors = realized - forecast, realized - benchmark
    total = benchmark_errors @ benchmark_errors
    return float(1 - errors @ errors / total) if total > 0 else np.nan


def _studentised_mean(values: Floats, horizon: int) -> float:
    """The mean over its standard error, for values that overlap by `horizon` - 1 periods."""
    if len(values) <= 2 * horizon or not np.ptp(values) > 0:
        return np.nan
    variance = long_run_variance(values, horizon - 1, "uniform")
    if variance <= 0:
        # Uniform weights are right for an overlap but can go negative; Bartlett's cannot.
        variance = long_run_variance(values, horizon - 1)
    return float(values.mean() / np.sqrt(variance / len(values)))


def clark_west(realized: Floats, forecast: Floats, benchmark: Floats, horizon: int = 1) -> Outcome:
    """Clark and West's (2007) one-sided test that a model improves on the benchmark it nests.

    Their adjusted loss difference equals 2 (realized - benchmark) (forecast - benchmark).
    """
    statistic = _studentised_mean((realized - benchmark) * (forecast - benchmark), horizon)
    return Outcome(statistic, float(ndtr(-statistic)))


def diebold_mariano(loss_differences: Floats, horizon: int = 1) -> Outcome:
    """The two-sided test of a zero mean, as corrected by Harvey, Leybourne and Newbold (1997).

    The statistic has the sign of the mean, and is Student's t with n - 1 degrees of freedom.
    """
    n = len(loss_differences)
    statistic = _studentised_mean(loss_differences, horizon)
    if np.isnan(statistic):
        return Outcome(np.nan, np.nan)
    statistic *= float(np.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n))
    return Outcome(statistic, float(2 * stdtr(n - 1, -abs(statistic))))


class MeanScore(NamedTuple):
    n: int
    mse: float
    r2_oos: float
    clark_west: float
    clark_west_p: float


class Paired(NamedTuple):
    """A method's and the benchmark's mean forecasts at the origins they share, with outcomes."""

    series: str
    method: str
    horizon: int
    periods: Ints
    """The ordinal of the last period that each forecast covers."""
    realized: Floats
    forecast: Floats
    benchmark: Floats

    def score(self) -> MeanScore:
        compared = self.realized, self.forecast, self.benchmark
        n, errors = len(self.realized), self.realized - self.forecast
        mse = float(errors @ errors / n) if n else np.nan
        return MeanScore(n, mse, out_of_sample_r2(*compared), *clark_west(*compared, self.horizon))


def pair_means(
    tracks: Sequence[Track], benchmark: str = "prevailing", span: Sample | None = None
) -> Iterator[Paired]:
    """Every `mean` output beside that of its series' benchmark, for the periods in `span`."""
    references = {track.series: track for track in tracks if track.method == benchmark}
    for track in tracks:
        if (reference := references.get(track.series)) is None:
            continue
        first, last = sample_bounds(span or Sample(), frequency_of(track.origins))
        _, own, theirs = np.intersect1d(
            ordinals(track.origins),
            ordinals(reference.origins),
            assume_unique=True,
            return_indices=True,
        )
        for column, output in enumerate(track.outputs):
            if output.measure != "mean" or output not in reference.outputs:
                continue
            periods = ordinals(track.periods(output.horizon))[own]
            realized = track.realized[own, column]
            kept = ~np.isnan(realized) & (periods >= first) & (periods <= last)
            yield Paired(
                track.series,
                track.method,
                output.horizon,
                periods[kept],
                realized[kept],
                track.values[own[kept], column],
                reference.values[theirs[kept], reference.outputs.index(output)],
            )
