"""Whether the holdings' risk changes at all, and its tails if it does not.

One series cannot tell, so its outlook always follows recent volatility and expects fat tails. Many
holdings can tell together. Real ones nearly always say that it changes.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.memory import Memory, softmax
from tailcast.analyses.outlook.recipe import FIRST_LEARNED_ROW
from tailcast.analyses.outlook.shape import EDGES, skewed_t
from tailcast.analyses.portfolio.recipe import Recipe
from tailcast.numerics.arrays import Floats

_MOST_JUDGED = 24


class Steadiness(NamedTuple):
    """The belief that returns have a constant covariance and symmetric tails."""

    belief: float
    tails: Floats
    """The chance of each of the recipe's `steady_degrees`, if so."""

    def errors(self, levels: Floats, horizon: int, recipe: Recipe) -> Floats:
        """Standardised quantiles of a sum, whose excess kurtosis is shared among its periods."""
        summed = (4 + horizon * (degrees - 4) for degrees in recipe.steady_degrees)
        chances = self.tails @ [skewed_t(degrees, 1, degrees) for degrees in summed]
        errors: Floats = np.interp(levels, np.append(0, np.cumsum(chances)), EDGES)
        return errors


@cache
def _log_densities(recipe: Recipe) -> Floats:
    """Skews, of which the first is none, by degrees by cells."""
    chances = [[skewed_t(d, skew, d) for d in recipe.steady_degrees] for skew in (1, *recipe.skews)]
    densities: Floats = np.log(np.maximum(chances, 1e-12) / np.diff(EDGES))
    return densities


def _chances(returns: Floats, rows_per_month: float, recipe: Recipe) -> tuple[float, Floats]:
    """From how well each kind of variance and of tail has foretold each holding's returns."""
    ever = Memory(np.inf)
    errors = returns - ever.mean(returns)[:-1]
    usual = ever.mean(errors**2)[:-1]
    is_judged = (np.cumsum(np.isfinite(errors), axis=0) > FIRST_LEARNED_ROW) & np.isfinite(errors)
    is_judged &= usual > 0
    evidence = []
    for reaction, months in ((0, 1), *recipe.unsteady):
        recent = Memory(months * rows_per_month**0.5).mean(errors**2)[:-1]
        sizes = np.sqrt((usual + reaction * (recent - usual))[is_judged])
        cells = np.searchsorted(EDGES[1:-1], errors[is_judged] / sizes)
        counts = np.bincount(cells, minlength=len(EDGES) - 1)
        evidence.append(_log_densities(recipe) @ counts - np.log(sizes).sum())
    # The holdings' errors are related, so their evidence grows with the root of their number.
    scores = np.array(evidence) / np.sqrt(returns.shape[1])
    chances = softmax(scores.reshape(1, -1)).reshape(scores.shape)
    return float(chances[0, 0].sum()), softmax(scores[:1, 0])[0]


def steadiness(
    returns: Floats,
    days: Floats,
    stakes: Floats,
    echoes: Floats,
    rows_per_month: float,
    recipe: Recipe,
) -> Steadiness:
    """`returns` and `days` are the holdings' own, and NaN where they have none."""
    judged = np.argsort(-stakes, kind="stable")[: min(np.count_nonzero(stakes), _MOST_JUDGED)]
    # None at all for one holding, whose outlook stands, and in full from three equal ones.
    breadth = min((stakes.sum() ** 2 / (stakes**2).sum() - 1) / 2, 1)
    returns, days = returns[:, judged], days[:, judged]
    belief, tails = _chances(returns, rows_per_month, recipe)
    if (has_days := np.isfinite(days).any(axis=0)).any():
        belief = min(belief, _chances(days[:, has_days], 21, recipe)[0])
    # Returns that are smoothed or too good look steady until their crash.
    ever, (low, high) = Memory(np.inf), recipe.suspect_sharpe_ratios
    means, squares = ever.mean(returns)[-1], ever.mean(returns**2)[-1]
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(means / np.sqrt((squares - means**2) / rows_per_month), nan=high)
    doubts = np.maximum(np.interp(ratios, [low, high], [0, 1]), echoes[judged] > 0)
    suspect = np.average(doubts, weights=stakes[judged])
    return Steadiness(float(belief * breadth * (1 - suspect)), tails)
