"""The economy whose transition probabilities are known, for many pairs of them at once."""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.asset_pricing.economy import Economy, Outlook, value_quarter
from tailcast.numerics.arrays import Floats

NEWTON_STEPS = 60
TOLERANCE = 1e-13


class Known(NamedTuple):
    """`worth` and `payoff` are states by pairs, and mean nothing where `radius` is 1 or more."""

    worth: Floats
    payoff: Floats
    radius: Floats
    """The larger spectral radius of the consumption and dividend claims' pricing recursions."""


def _spectral_radius(matrices: Floats) -> Floats:
    (a, b), (c, d) = matrices
    return np.asarray((a + d) / 2 + np.sqrt((a - d) ** 2 / 4 + b * c))


def _fixed_point(slopes: Floats, constant: Floats) -> Floats:
    """x = constant + slopes x, for two states."""
    (a, b), (c, d) = slopes
    solved = [(1 - d) * constant[0] + b * constant[1], c * constant[0] + (1 - a) * constant[1]]
    return np.asarray(np.array(solved) / ((1 - a) * (1 - d) - b * c))


@np.errstate(all="ignore")
def solve_known(economy: Economy, q11: Floats, q22: Floats) -> Known:
    """Newton's method, from the value that independent growth at the same rate would have."""
    alpha, rho, beta = economy.alpha, economy.rho, economy.beta
    moves = np.array([[q11, 1 - q11], [1 - q22, q22]])
    growth = np.log(_spectral_radius(moves * np.exp(economy.log_moment(alpha)))) / alpha
    consumption_radius = beta * np.exp(rho * growth)
    worth = np.tile(-np.log1p(-beta * np.expm1(rho * growth) / (1 - beta)) / rho, (2, 1))
    outlooks = [Outlook.of(economy, np.array(state), q11, q22) for state in (0, 1)]
    for _ in range(NEWTON_STEPS):
        values = [value_quarter(economy, outlook, worth) for outlook in outlooks]
        gaps = np.array([value.worth for value in values]) - worth
        unsettled = (np.abs(gaps) > TOLERANCE * (1 + np.abs(worth) + 1 / abs(alpha))).any(axis=0)
        if not unsettled.any():
            break
        worth = worth + _fixed_point(np.array([value.worth_slopes for value in values]), gaps)
    slopes = np.array([(v.news_prices[:, None] * v.claims).sum(axis=0) for v in values])
    payoff = _fixed_point(slopes, np.array([value.news_prices.sum(axis=0) for value in values]))
    radius = np.fmax(consumption_radius, _spectral_radius(slopes))
    failed = (unsettled | np.isnan(payoff).any(axis=0)) & (radius < 1)
    return Known(worth, payoff, np.where(failed, np.inf, radius))
