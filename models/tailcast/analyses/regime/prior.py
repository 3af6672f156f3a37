"""The weak prior of a standardised problem.

A short sample holds a handful of moves. Its plain likelihood peaks where a driver sorts them
perfectly, or where a regime is a few scattered rows that happen to lie on a line. Such peaks are
many, narrow and no guide to the future.
"""

from functools import cache

import numpy as np
from scipy.special import expit, logit, ndtri

from tailcast.analyses.regime.model import (
    LEAST_DEGREES,
    LOGIT_PER_PROBIT,
    MOST_DEGREES,
    Layout,
    Penalty,
    Problem,
)
from tailcast.analyses.regime.starts import linear_fit
from tailcast.numerics.arrays import Floats

# Standard deviations. Those of the moves are in logits.
_LEAVING, _DRIVER_SLOPE, _TAIL = 1.25, 1.0, 1.5
_INTERCEPT_GAP, _SLOPE_GAP = 0.75, 0.4
_USUAL_LOG_ODDS_OF_LEAVING, _USUAL_DEGREES = -2.5, 10
# Without a prior, a move that never happens has its best index at minus infinity. This precision
# gives every search an optimum to find, and shifts an ordinary estimate by about 1e-7.
_RIDGE = 1e-6


@cache
def _ridge(layout: Layout) -> Penalty:
    precisions = np.zeros(layout.size)
    blocks = layout.split(precisions)
    blocks.moves[:] = blocks.tail[:] = _RIDGE
    return Penalty(np.zeros(layout.size), np.diag(precisions), np.empty(0))


@cache
def _normal_prior(layout: Layout, probit: bool) -> tuple[Floats, Floats]:
    """Its centre and precision. It bears on the gaps between regimes' means, not their level."""
    centres, precisions = np.zeros((2, layout.size))
    centre, precision = layout.split(centres), layout.split(precisions)
    logits = LOGIT_PER_PROBIT if probit else 1.0
    log_odds = _USUAL_LOG_ODDS_OF_LEAVING - np.log(layout.regimes - 1)
    centre.moves[..., 0] = ndtri(expit(log_odds)) if probit else log_odds
    precision.moves[..., 0] = (logits / _LEAVING) ** 2
    precision.moves[..., 1:] = (logits / _DRIVER_SLOPE) ** 2
    centre.tail[:] = logit((_USUAL_DEGREES - LEAST_DEGREES) / (MOST_DEGREES - LEAST_DEGREES))
    precision.tail[:] = _TAIL**-2
    picks = layout.contrasts().coefficients
    deviations = np.array([_INTERCEPT_GAP] + [_SLOPE_GAP] * (layout.regressors - 1))
    gaps = ((picks - picks.mean(axis=0)) / deviations[:, None]).reshape(-1, layout.size)
    return centres, np.diag(precisions) + 2 * gaps.T @ gaps


def penalty_of(problem: Problem) -> Penalty:
    """With the prior, each regime's squared errors also gain one of the usual size."""
    if not problem.has_prior:
        return _ridge(problem.layout)
    squares = np.tile(linear_fit(problem).usual_errors ** 2, problem.regimes)
    return Penalty(*_normal_prior(problem.layout, problem.probit), squares)
