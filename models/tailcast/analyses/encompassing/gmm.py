"""Giacomini and Komunjer's (2005) estimator: smoothed moments, iterated Newey-West weights.

With e = r - g'q, the moments are [level - (1 - exp(e / s)) 1{e < 0}] w. The instruments w are a
constant, both forecasts, the last known return and the candidate's predictor.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from tailcast.analyses.encompassing.combination import Terms
from tailcast.analyses.encompassing.contests import Pair
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import default_lags, long_run_covariance

MOST_ROUNDS = 30
SETTLED = 0.01
"""The iteration ends when the weights move by less than this many standard errors."""
COLLINEAR = 1e-4


class GmmFit(NamedTuple):
    """The paper's weights, and its Wald tests that each forecast has all of the weight."""

    weights: Floats
    covariance: Floats
    converged: bool
    candidate_encompasses_p: float
    benchmark_encompasses_p: float


def _on_grid(values: Floats) -> Floats:
    """Standardised values without their last bits.

    The moments have kinks, where rounding decides which way the search goes. On a grid it takes
    the same path in any units.
    """
    return np.ascontiguousarray(np.round(values * 2**22) / 2**22)


def _orthonormal(columns: Floats) -> tuple[Floats, Floats]:
    """A basis with unit mean square, and the triangle that gives the columns back from it."""
    basis, triangle = np.linalg.qr(columns)
    signs = np.copysign(np.sqrt(len(columns)), np.diag(triangle))
    return basis * signs, triangle / signs[:, None]


def instrument_basis(pair: Pair, terms: Terms) -> Floats:
    """Periods by instruments, leaving out any that the earlier ones span."""
    basis = _orthonormal(terms.columns)[0]
    for values in (np.ones(len(pair)), *pair.instruments):
        known = np.isfinite(values)
        if known.any():
            column = np.where(known, values, values[known].mean())
            rest = column - basis @ (column @ basis) / len(pair)
            if (length := np.linalg.norm(rest)) > COLLINEAR * np.linalg.norm(column):
                basis = np.column_stack([basis, rest * np.sqrt(len(pair)) / length])
    return basis


def _wald_p(weights: Floats, covariance: Floats, terms: Terms, forecast: Floats) -> float:
    slopes = slice(int(terms.has_constant), None)
    gap = weights[slopes] - np.linalg.lstsq(terms.forecasts, forecast)[0]
    return float(chdtrc(len(gap), gap @ np.linalg.solve(covariance[slopes, slopes], gap)))


def fit_gmm(pair: Pair, terms: Terms, start: Floats, smoothing: float) -> GmmFit | None:
    """Iterate from the weights `start`. None when too few outcomes lie near the quantile."""
    from tailcast.analyses.encompassing.kernels import minimise_moments, smoothed_hits

    n, spread = len(pair), pair.outcomes.std()
    basis, triangle = _orthonormal(terms.columns)
    # Smoothing on one side moves the solution up by about its scale. Left in, that would bias the
    # constant or, where there is none, the slopes.
    outcomes = _on_grid(pair.outcomes / spread - smoothing)
    weights = _on_grid(triangle @ start / spread)
    columns, instruments = _on_grid(basis.T), _on_grid(instrument_basis(pair, terms))
    lags = max(default_lags(n), 2 * (pair.output.horizon - 1))
    hits, slopes = np.empty(n), np.empty(n)
    moved = np.full(len(weights), np.inf)
    try:
        for done in range(MOST_ROUNDS + 1):
            smoothed_hits(outcomes, columns, weights, pair.level, smoothing, hits, slopes)
            root = np.linalg.cholesky(n * long_run_covariance(instruments * hits[:, None], lags))
            whitened = np.linalg.inv(root) @ instruments.T
            jacobian = whitened @ (columns * slopes).T
            converged = done > 0 and bool(np.linalg.norm(jacobian @ moved) < SETTLED)
            if converged or done == MOST_ROUNDS:
                break
            before = weights.copy()
            minimise_moments(outcomes, columns, whitened, weights, pair.level, smoothing)
            moved = weights - before
        if not np.linalg.cond(jacobian) < 1e6:
            return None
        to_terms = spread * np.linalg.inv(triangle)
        estimates = to_terms @ weights
        covariance = to_terms @ np.linalg.inv(jacobian.T @ jacobian) @ to_terms.T
        return GmmFit(
            estimates,
            covariance,
            converged,
            _wald_p(estimates, covariance, terms, pair.forecast),
            _wald_p(estimates, covariance, terms, pair.benchmark),
        )
    except np.linalg.LinAlgError:
        return None
