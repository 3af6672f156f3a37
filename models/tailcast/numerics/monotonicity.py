"""Tests of whether ordered means rise: Wolak (1989), and Patton and Timmermann (2010).

With d the differences between neighbouring means, the null hypotheses are

    wolak  d >= 0 everywhere, so a rejection rules "increasing" out;
    mr     d <= 0 somewhere, so a rejection establishes it;
    up     d = 0, against a rise somewhere;
    down   d = 0, against a fall somewhere.

`wolak_decreasing` and `mr_decreasing` are the first two for -d.
"""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from tailcast.arrays import Floats
from tailcast.numerics.bootstrap import resampled_means, upper_tail_p
from tailcast.numerics.regression import default_lags, long_run_covariance

Verdict = Literal[
    "increasing", "decreasing", "non_monotonic", "not_increasing", "not_decreasing", "cannot_tell"
]
VERDICT_WORDS: dict[Verdict, str] = {
    "increasing": "rises throughout",
    "decreasing": "falls throughout",
    "non_monotonic": "rises in one part and falls in another",
    "not_increasing": "falls somewhere, so it is not increasing",
    "not_decreasing": "rises somewhere, but cannot be shown to rise throughout",
    "cannot_tell": "could be rising, falling or flat: the data cannot tell",
}

# Parts of a step function have no variance at all, which no test can divide by.
_SMALLEST_SHARE = 1e-6
_RIDGE = 1e-9


class Outcome(NamedTuple):
    statistic: float
    p_value: float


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

    def outcomes(self, degrees_of_freedom: float | None = None) -> dict[str, Outcome]:
        statistics = {"wolak": self.increasing, "wolak_decreasing": self.decreasing}
        return {k: Outcome(s, self.p_value(s, degrees_of_freedom)) for k, s in statistics.items()}


def wolak(
    differences: Floats, covariance: Floats, generator: np.random.Generator, draws: int
) -> Wolak:
    from scipy.optimize import nnls

    size = len(differences)
    deviations = _floored(np.sqrt(np.diag(covariance)), differences)
    correlation = covariance / np.outer(deviations, deviations)
    np.fill_diagonal(correlation, 1 + _RIDGE)
    whitening = np.linalg.inv(np.linalg.cholesky(correlation))

    def project(whitened: Floats) -> tuple[Floats, float]:
        return nnls(whitening, whitened, maxiter=100 * size)

    binding = [np.sum(project(draw)[0] == 0) for draw in generator.standard_normal((draws, size))]
    whitened = whitening @ (differences / deviations)
    weights = np.bincount(binding, minlength=size + 1) / draws
    return Wolak(project(whitened)[1] ** 2, project(-whitened)[1] ** 2, weights)


def against_errors(
    statistic: Callable[[Floats], Floats], estimate: Floats, errors: Floats
) -> Outcome:
    """Compare a statistic of the estimate with the same of its resampled errors, one row a draw.

    The errors stand for estimates of a flat relation, the edge of every null hypothesis here.
    """
    observed = float(statistic(estimate[None])[0])
    return Outcome(observed, upper_tail_p(observed, statistic(errors)))


def studentised_tests(differences: Floats, errors: Floats) -> dict[str, Outcome]:
    """MR in both directions, Up and Down, with each difference divided by its standard error."""
    deviations = _floored(np.sqrt((errors**2).mean(axis=0)), differences)
    statistics: dict[str, Callable[[Floats], Floats]] = {
        "mr": lambda t: t.min(axis=1),
        "mr_decreasing": lambda t: (-t).min(axis=1),
        "up": lambda t: np.maximum(t, 0).sum(axis=1),
        "down": lambda t: np.maximum(-t, 0).sum(axis=1),
    }
    return {
        name: against_errors(statistic, differences / deviations, errors / deviations)
        for name, statistic in statistics.items()
    }


class OrderedMeans(NamedTuple):
    """The evidence on a panel's column means."""

    differences: Floats
    covariance: Floats
    """Newey and West's, of the differences."""
    degrees_of_freedom: float
    """Of that covariance: the rows over the sum of its squared Bartlett weights."""
    wolak: Wolak
    studentised: dict[str, Outcome]


def compare_means(
    panel: Floats, block_length: float, draws: int, generator: np.random.Generator
) -> OrderedMeans:
    """Test the column means of `panel`, whose rows are in time order."""
    rows, steps = len(panel), np.diff(panel, axis=1)
    differences, lags = steps.mean(axis=0), default_lags(rows)
    covariance = long_run_covariance(steps - differences, lags) / rows
    errors = resampled_means(generator, steps - differences, block_length, draws)
    squared_weights = (2 * (lags + 1) ** 2 + 1) / (3 * (lags + 1))
    return OrderedMeans(
        differences,
        covariance,
        rows / squared_weights,
        wolak(differences, covariance, generator, draws),
        studentised_tests(differences, errors),
    )


def comparison_seconds(rows: float, columns: float, draws: int) -> float:
    """About how long `compare_means` takes."""
    return draws * (1e-5 + 2e-8 * rows + 2e-8 * columns**2 + 1e-10 * columns * (rows + columns**2))


def judge(tests: Mapping[str, Outcome], level: float) -> Verdict:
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
