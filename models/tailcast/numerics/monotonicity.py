"""Tests of whether ordered means rise: Wolak (1989), and Patton and Timmermann (2010).

With d the differences between neighbouring means, the null hypotheses are

    wolak  d >= 0 everywhere, so a rejection rules "increasing" out;
    mr     d <= 0 everywhere, against a rise at every step;
    up     d = 0, against a rise somewhere;
    down   d = 0, against a fall somewhere.

`wolak_decreasing` and `mr_decreasing` are the first two for -d. MR has its size at d = 0: it also
passes many patterns that rise in one part and are flat in another (Romano and Wolf, 2013).
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri, stdtr

from tailcast.numerics.arrays import Floats
from tailcast.numerics.bootstrap import Tested, resampled_means, upper_tail_p
from tailcast.numerics.regression import default_lags, long_run_covariance

Verdict = Literal[
    "increasing", "decreasing", "non_monotonic", "not_increasing", "not_decreasing", "cannot_tell"
]
VERDICT_WORDS: dict[Verdict, str] = {
    "increasing": "rises with no sign of a fall, though parts may be flat",
    "decreasing": "falls with no sign of a rise, though parts may be flat",
    "non_monotonic": "rises in one part and falls in another",
    "not_increasing": "falls somewhere, so it is not increasing",
    "not_decreasing": "rises somewhere, but cannot be shown to rise throughout",
    "cannot_tell": "could be rising, falling or flat: the data cannot tell",
}

# Parts of a step function have no variance at all, which no test can divide by.
_SMALLEST_SHARE = 1e-6
_RIDGE = 1e-9


def _floored(deviations: Floats, differences: Floats) -> Floats:
    size = max(deviations.max(), np.abs(differences).max()) or 1.0
    floored: Floats = np.maximum(deviations, _SMALLEST_SHARE * size)
    return floored


class Wolak(NamedTuple):
    """The squared distances from d to the rising and to the falling cone, in the metric V^-1."""

    increasing: float
    decreasing: float
    weights: Floats
    """The chance, when d = 0, that the projection binds 0, 1, 2, ... constraints."""

    def p_value(self, statistic: float, degrees_of_freedom: float | None = None) -> float:
        """The chi-bar-squared tail. Given the degrees of freedom with which V was estimated,
        each chi-squared becomes Hotelling's scaled F."""
        if statistic <= _RIDGE:
            return 1.0
        binding = np.arange(1, len(self.weights))
        if degrees_of_freedom is None:
            return float(self.weights[1:] @ chdtrc(binding, statistic))
        left = max(degrees_of_freedom - len(binding) + 1, 1)
        ratios = statistic * left / (degrees_of_freedom * binding)
        return float(self.weights[1:] @ fdtrc(binding, left, ratios))

    def outcomes(self, degrees_of_freedom: float | None = None) -> dict[str, Tested]:
        """The tests in both directions, under their names in the tables."""
        statistics = {"wolak": self.increasing, "wolak_decreasing": self.decreasing}
        return {k: Tested(s, self.p_value(s, degrees_of_freedom)) for k, s in statistics.items()}


def wolak(
    differences: Floats, covariance: Floats, generator: np.random.Generator, draws: int
) -> Wolak:
    """Projects d on both cones, and simulates the weights from `draws` normal vectors."""
    from scipy.optimize import nnls

    size = len(differences)
    deviations = _floored(np.sqrt(np.diag(covariance)), differences)
    correlation = covariance / np.outer(deviations, deviations)
    np.fill_diagonal(correlation, 1 + _RIDGE)
    whitening = np.linalg.inv(np.linalg.cholesky(correlation))

    project = partial(nnls, whitening, maxiter=100 * size)
    projections = map(project, generator.standard_normal((draws, size)))
    binding = [size - np.count_nonzero(nearest) for nearest, _ in projections]
    whitened = whitening @ (differences / deviations)
    weights = np.bincount(binding, minlength=size + 1) / draws
    (_, to_rising), (_, to_falling) = project(whitened), project(-whitened)
    return Wolak(to_rising**2, to_falling**2, weights)


def against_errors(
    statistic: Callable[[Floats], Floats], estimate: Floats, errors: Floats
) -> Tested:
    """Compare a statistic of the estimate with the same of its resampled errors, one row a draw.

    The errors stand for estimates of a flat relation, the edge of every null hypothesis here.
    """
    observed = float(statistic(estimate[None])[0])
    return Tested(observed, upper_tail_p(observed, statistic(errors)))


def _normal_scores(ratios: Floats, rows: int, block_length: float) -> Floats:
    """The normal deviates that are as rare as these t ratios.

    The stationary bootstrap's variance is a weighted sum of autocovariances. Taking out the mean
    makes it too small by the weights' sum over the rows, and their squares set its noise.
    """
    lags = np.abs(np.arange(1 - rows, rows))
    weights = (1 - lags / rows) * (1 - 1 / block_length) ** lags
    sizes = np.abs(ratios) * np.sqrt(1 - weights.sum() / rows)
    tails = np.maximum(stdtr(rows / (weights @ weights), -sizes), np.finfo(np.float64).tiny)
    scores: Floats = -np.sign(ratios) * ndtri(tails)
    return scores


def studentised_tests(
    differences: Floats, errors: Floats, adjust: Callable[[Floats], Floats] | None = None
) -> dict[str, Tested]:
    """MR in both directions, Up and Down, with each difference divided by its standard error."""
    deviations = _floored(np.sqrt((errors**2).mean(axis=0)), differences)
    ratios = adjust(differences / deviations) if adjust else differences / deviations
    statistics: dict[str, Callable[[Floats], Floats]] = {
        "mr": lambda t: t.min(axis=1),
        "mr_decreasing": lambda t: (-t).min(axis=1),
        "up": lambda t: np.maximum(t, 0).sum(axis=1),
        "down": lambda t: np.maximum(-t, 0).sum(axis=1),
    }
    return {
        name: against_errors(statistic, ratios, errors / deviations)
        for name, statistic in statistics.items()
    }


class OrderedMeans(NamedTuple):
    """The evidence on a panel's column means."""

    differences: Floats
    covariance: Floats
    """Newey and West's, of the differences."""
    plain: dict[str, Tested]
    """The tests as published."""
    adjusted: dict[str, Tested]
    """Allowing for the estimated variances, which matters in short samples."""


def compare_means(
    panel: Floats, block_length: float, draws: int, generator: np.random.Generator
) -> OrderedMeans:
    """Test the column means of `panel`, whose rows are in time order."""
    rows, steps = len(panel), np.diff(panel, axis=1)
    differences, lags = steps.mean(axis=0), default_lags(rows)
    covariance = long_run_covariance(steps - differences, lags) / rows
    errors = resampled_means(generator, steps - differences, block_length, draws)
    squared_weights = (2 * (lags + 1) ** 2 + 1) / (3 * (lags + 1))
    distances = wolak(differences, covariance, generator, draws)
    scores = partial(_normal_scores, rows=rows, block_length=block_length)
    return OrderedMeans(
        differences,
        covariance,
        distances.outcomes() | studentised_tests(differences, errors),
        distances.outcomes(rows / squared_weights) | studentised_tests(differences, errors, scores),
    )


def comparison_seconds(rows: float, columns: float, draws: int) -> float:
    """About how long `compare_means` takes."""
    return draws * (1e-5 + 2e-8 * rows + 2e-8 * columns**2 + 1e-10 * columns * (rows + columns**2))


def judge(tests: Mapping[str, Tested], level: float) -> Verdict:
    """Only MR can establish a direction, and only if Wolak's test has not ruled it out."""
    rejected = {name for name, outcome in tests.items() if outcome.p_value <= level}
    falls, rises = "wolak" in rejected, "wolak_decreasing" in rejected
    if falls and rises:
        return "non_monotonic"
    if len(directions := rejected & {"mr", "mr_decreasing"}) == 1:
        if directions == {"mr"} and not falls:
            return "increasing"
        if directions == {"mr_decreasing"} and not rises:
            return "decreasing"
    return "not_increasing" if falls else "not_decreasing" if rises else "cannot_tell"
