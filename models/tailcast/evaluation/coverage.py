"""Tests that a quantile forecast is hit at its level, and unpredictably.

A hit is an outcome below the forecast. Under the null the hits are independent draws at the
level, whatever the returns' distribution, so small-sample p-values are exact (Kupiec) or simulated
(Christoffersen, DQ) rather than chi-squared.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaln, xlogy

from tailcast.evaluation.breaches import LAGS, SIZE, is_hit
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.execution import random_stream

NULL_DRAWS, POWER_DRAWS = 1999, 500

_FEWEST_ROWS = 3 * LAGS
_CELLS_AT_ONCE = 2**20
# Equal statistics must count as ties even when they were summed in another order.
_TIE = 1e-6


class Coverage(NamedTuple):
    """P-values, and each 5% test's power when the nearer tail is hit twice as often as stated."""

    kupiec_p: float = np.nan
    christoffersen_p: float = np.nan
    dq_p: float = np.nan
    kupiec_asymptotic_p: float = np.nan
    christoffersen_asymptotic_p: float = np.nan
    dq_asymptotic_p: float = np.nan
    kupiec_power: float = np.nan
    christoffersen_power: float = np.nan
    dq_power: float = np.nan


def _likelihood_ratio(hits: Ints, n: Ints | int, level: float) -> Floats:
    expected = np.maximum(n, 1) * level
    ratio = 2 * (
        xlogy(hits, hits / expected) + xlogy(n - hits, (n - hits) / (np.maximum(n, 1) - expected))
    )
    return np.maximum(ratio, 0).astype(np.float64)


def christoffersen_statistic(hits: Bools, level: float) -> Floats:
    """The likelihood ratio of a Markov chain to independent hits at the level, for each row."""
    from tailcast.evaluation.coverage_kernels import transitions

    chances, repeats, fresh = transitions(np.array(hits, order="C"))
    others = hits.shape[1] - 1 - chances
    return _likelihood_ratio(repeats, chances, level) + _likelihood_ratio(fresh, others, level)


def _standardised(forecasts: Floats) -> Floats:
    """Columns with mean 0 and length 1, or all zeros for a forecast that never moves."""
    centred = forecasts - forecasts.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    moves = lengths > 1e-10 * np.linalg.norm(forecasts, axis=0)
    standardised: Floats = centred / np.where(moves, lengths, np.inf)
    return standardised


def dq_statistic(hits: Bools, forecasts: Floats, level: float) -> Floats:
    """Engle and Manganelli's out-of-sample statistic, for each row of hits and forecast column.

    It is H'X(X'X)^-1 X'H / (a(1 - a)), with H = hit - a and X a constant, the forecast and four
    lagged hits.
    """
    from tailcast.evaluation.coverage_kernels import explained_squares

    standardised = np.ascontiguousarray(_standardised(forecasts[LAGS:]))
    # Misses give the same statistic, and the fewer of the two are quicker to count.
    rarer, rate = np.ascontiguousarray(hits ^ (level > 0.5)), min(level, 1 - level)
    return explained_squares(rarer, standardised, rate) / (level * (1 - level))


def _simulate(forecasts: Floats, level: float, rate: float, draws: int, seed: int) -> Floats:
    """Draws by statistics: Christoffersen's, then DQ for each forecast."""
    n = len(forecasts)
    stream, batch = (
        random_stream(seed, "coverage", n, str(level), draws),
        max(_CELLS_AT_ONCE // n, 16),
    )
    parts = []
    for done in range(0, draws, batch):
        hits = stream.random((min(batch, draws - done), n), dtype=np.float32) < rate
        parts.append(
            np.column_stack(
                [christoffersen_statistic(hits, level), dq_statistic(hits, forecasts, level)]
            )
        )
    return np.concatenate(parts)


def _simulated_p(ascending: Floats, statistics: Floats) -> Floats:
    """Monte Carlo p-values, which count the statistic among the draws."""
    count = 1 + len(ascending)
    p_values: Floats = (count - np.searchsorted(ascending, statistics - _TIE)) / count
    return p_values


def binomial_chances(n: int, rate: float) -> Floats:
    """The chance of each number of hits from 0 to n."""
    hits = np.arange(n + 1)
    ways = gammaln(n + 1) - gammaln(hits + 1) - gammaln(n - hits + 1)
    chances: Floats = np.exp(ways + xlogy(hits, rate) + xlogy(n - hits, 1 - rate))
    return chances


def kupiec_p_values(n: int, level: float) -> Floats:
    """The exact p-value of Kupiec's likelihood ratio, for each number of hits from 0 to n."""
    ratios = _likelihood_ratio(np.arange(n + 1), n, level)
    order = np.argsort(ratios)
    tails = np.cumsum(binomial_chances(n, level)[order][::-1])[::-1]
    p_values: Floats = np.minimum(tails[np.searchsorted(ratios[order], ratios - _TIE)], 1.0)
    return p_values


def coverage_tests(outcomes: Floats, forecasts: Floats, level: float, seed: int) -> list[Coverage]:
    """Test each column of `forecasts` (n by methods), which share one set of simulations."""
    n, methods = forecasts.shape
    hits = is_hit(outcomes, forecasts).T
    doubled = 2 * level if level < 0.5 else 2 * level - 1
    has_power = level != 0.5

    ratios, exact = _likelihood_ratio(np.arange(n + 1), n, level), kupiec_p_values(n, level)
    power = binomial_chances(n, doubled)[exact <= SIZE].sum() if has_power else np.nan
    tests = [
        Coverage(
            kupiec_p=exact[count], kupiec_asymptotic_p=chdtrc(1, ratios[count]), kupiec_power=power
        )
        for count in hits.sum(axis=1)
    ]
    if n < _FEWEST_ROWS:
        return tests

    null = np.sort(_simulate(forecasts, level, level, NULL_DRAWS, seed).T.copy())
    powers = np.full(len(null), np.nan)
    if has_power:
        alternative = _simulate(forecasts, level, doubled, POWER_DRAWS, seed).T
        critical = null[:, -int(SIZE * (NULL_DRAWS + 1) + 1e-9), None]
        powers = (alternative - _TIE > critical).mean(axis=1)

    markov = christoffersen_statistic(hits, level)
    markov_p = _simulated_p(null[0], markov)
    standardised = _standardised(forecasts[LAGS:])
    for m in range(methods):
        dq = dq_statistic(hits[m : m + 1], forecasts[:, m : m + 1], level)[0]
        tests[m] = tests[m]._replace(
            christoffersen_p=markov_p[m],
            christoffersen_asymptotic_p=chdtrc(2, markov[m]),
            christoffersen_power=powers[0],
            dq_p=_simulated_p(null[1 + m], dq)[0],
            dq_asymptotic_p=float(chdtrc(1 + LAGS + standardised[:, m].any(), dq[0])),
            dq_power=powers[1 + m],
        )
    return tests
