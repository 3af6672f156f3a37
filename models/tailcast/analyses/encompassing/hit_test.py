"""The default encompassing test for quantiles: Giacomini and Komunjer's moments, at the null.

If a forecast q encompasses its rival, the best weights are 1 and 0, and the hits
level - 1{r < const + q} are unrelated to both forecasts. Testing that directly needs no estimated
weights, density or smoothing, and the hits' distribution is known.
"""

import numpy as np
from scipy.special import chdtrc, ndtri, owens_t

from tailcast.analyses.encompassing.combination import Terms
from tailcast.analyses.encompassing.contests import Pair
from tailcast.evaluation.breaches import expected_breaches
from tailcast.evaluation.draws import Draws
from tailcast.numerics.arrays import Floats
from tailcast.numerics.bootstrap import Tested, upper_tail_p
from tailcast.numerics.quantiles.regression import sample_quantiles

MANY_BREACHES = 100
"""From this many expected breaches that do not overlap, the chi-squared p-value is used."""


def is_simulated(periods: int, level: float, horizon: int) -> bool:
    """Whether breaches are too few for the chi-squared p-value."""
    return expected_breaches(level, periods) < MANY_BREACHES * horizon


def hit_covariance(multipliers: Floats, level: float, horizon: int) -> Floats:
    """The covariance of `hits @ multipliers` when the hits are those of a right forecast.

    Above horizon 1 they are correlated as those of overlapping sums of normal returns are.
    """
    covariance = level * (1 - level) * multipliers.T @ multipliers
    for lag in range(1, horizon):
        both = level - 2 * owens_t(ndtri(level), np.sqrt(lag / (2 * horizon - lag)))
        product = multipliers[lag:].T @ multipliers[:-lag]
        covariance += (both - level**2) * (product + product.T)
    return covariance


def _whitened_instruments(terms: Terms, level: float, horizon: int) -> Floats:
    """The forecasts, mixed so that their products with right hits have unit covariance."""
    instruments = np.linalg.qr(terms.columns)[0][:, int(terms.has_constant) :]
    root = np.linalg.cholesky(hit_covariance(instruments, level, horizon))
    whitened: Floats = instruments @ np.linalg.inv(root).T
    return whitened


def _hits(pair: Pair, forecast: Floats, free_constant: bool) -> Floats:
    errors = pair.outcomes - forecast
    if free_constant:
        errors = errors - sample_quantiles(errors, pair.level)
    hits = np.where(errors < 0, pair.level - 1, pair.level)
    # An outcome that equals its forecast is on neither side, whatever rounding says.
    tied = np.abs(errors) <= 1e-9 * pair.outcomes.std()
    hits[tied] = -hits[~tied].sum() / tied.sum() if free_constant else 0.0
    return hits


def hit_tests(pair: Pair, terms: Terms, draws: Draws) -> tuple[Tested, Tested]:
    """The tests that the candidate encompasses the benchmark, and the reverse."""
    instruments = _whitened_instruments(terms, pair.level, pair.output.horizon)
    simulated = None
    if is_simulated(len(pair), pair.level, pair.output.horizon):
        rate = min(pair.level, 1 - pair.level)
        breaches = draws.breaches(len(pair), rate, pair.output.horizon)
        simulated = ((breaches @ instruments - rate * instruments.sum(axis=0)) ** 2).sum(axis=1)

    def test(forecast: Floats) -> Tested:
        statistic = float(((_hits(pair, forecast, terms.has_constant) @ instruments) ** 2).sum())
        if simulated is None:
            return Tested(statistic, float(chdtrc(instruments.shape[1], statistic)))
        return Tested(statistic, upper_tail_p(statistic - 1e-9, simulated))

    return test(pair.forecast), test(pair.benchmark)
