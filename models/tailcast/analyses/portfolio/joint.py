"""How the holdings move together.

No matrix of covariances is ever formed: only its product with a vector is needed, which takes time
in proportion to the number of holdings and is sound however many there are.
"""

from dataclasses import dataclass

import numpy as np

from tailcast.analyses.outlook.memory import Memory, softmax
from tailcast.analyses.portfolio.recipe import Recipe
from tailcast.analyses.portfolio.smoothing import echoes_of, revealed, unsmoothed
from tailcast.analyses.portfolio.steadiness import Steadiness, steadiness
from tailcast.numerics.arrays import Bools, Floats

_FEWEST_DAYS, _FIRST_JUDGED = 60, 12


def fading(rows: int, half_life: float) -> Floats:
    """Weights that sum to 1, the newest last."""
    weights = 0.5 ** (np.arange(rows)[::-1] / half_life)
    normalised: Floats = weights / weights.sum()
    return normalised


def _unit_columns(deviations: Floats, weights: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """Z, for which Z'Z is the correlations, and the standard deviations. A constant has zeros."""
    weighted = deviations * np.sqrt(weights)[:, None]
    sizes = np.sqrt((weighted**2).sum(axis=0))
    sizes = np.where(sizes > 1e-9 * scales, sizes, 0)
    return weighted / np.where(sizes > 0, sizes, np.inf), sizes


def _chances(profits: Floats, half_lives: list[float], recipe: Recipe) -> Floats:
    """Of each half-life, from how well it has told each holding's profit from the portfolio's."""
    whole = profits.sum(axis=1, keepdims=True)
    products, errors = profits * whole, []
    for half_life in half_lives:
        parts = Memory(half_life).total(products)[_FIRST_JUDGED:-1]
        shares = parts / np.maximum(parts.sum(axis=1, keepdims=True), 1e-300)
        errors.append((profits[_FIRST_JUDGED:] - shares * whole[_FIRST_JUDGED:]) ** 2)
    squares = np.sum(errors, axis=1)
    squares = squares[:, squares.min(axis=0) > 1e-12 * (profits**2).sum(axis=0)]
    # The holdings' errors are related, so their evidence grows with the root of their number.
    evidence = -np.log(squares).sum(axis=1) / np.sqrt(max(squares.shape[1], 1)) * len(errors[0]) / 2
    chances: Floats = softmax(recipe.learning_rate * evidence[None])[0]
    return chances


@dataclass(frozen=True, eq=False)
class Joint:
    """Of the holdings' true returns, which for a smoothed one are not those that it reports."""

    echoes: Floats
    means: Floats
    sizes: Floats
    periods: Floats
    """Standardised, so that their cross-products are correlations."""
    days: Floats
    """The same, for the holdings in `has_days`."""
    has_days: Bools
    days_share: float
    haste: float
    """The belief, from 0 to 1, that the covariances change at all."""
    steadiness: Steadiness

    @classmethod
    def of(
        cls,
        returns: Floats,
        is_own: Bools,
        days: Floats,
        rows_per_month: float,
        weights: Floats,
        stakes: Floats,
        recipe: Recipe,
    ) -> "Joint":
        """`returns` are filled and end at the origin; `days` are NaN where a holding has none."""
        echoes = echoes_of(returns, is_own)
        true, scales = unsmoothed(returns, echoes), np.abs(returns).max(axis=0)
        # As in the outlook, a filter's best length grows with the root of the sampling rate.
        lives = [months * rows_per_month**0.5 for months in recipe.half_lives]
        deviations = true - (means := true.mean(axis=0))
        steady = steadiness(
            np.where(is_own, returns, np.nan), days, stakes, echoes, rows_per_month, recipe
        )
        chances = (1 - steady.belief) * _chances(deviations * weights * (stakes > 0), lives, recipe)
        chances[-1] += steady.belief
        memory = chances @ [fading(len(true), life) for life in lives]
        periods, sizes = _unit_columns(deviations, memory, scales)
        haste = 1 - chances[-1]

        has_days = ((~np.isnan(days)).sum(axis=0) >= _FEWEST_DAYS) & (echoes == 0)
        if not has_days.any():
            return cls(
                echoes, means, sizes, periods, days[:0, has_days], has_days, 0, haste, steady
            )
        totals = np.nancumsum(days[:, has_days], axis=0)
        sums = totals[recipe.summed_days :] - totals[: -recipe.summed_days]
        daily, _ = _unit_columns(sums, fading(len(sums), recipe.half_life_days), scales[has_days])
        return cls(echoes, means, sizes, periods, daily, has_days, recipe.days_share, haste, steady)

    def volatilities(self, horizon: int) -> Floats:
        """Of each holding's reported returns, summed over the horizon."""
        return self.sizes * revealed(self.echoes, horizon)

    def variances(self, risks: Floats) -> Floats:
        """Each holding's part of the variance of a sum, given its weight times its volatility."""
        together = self.periods.T @ (self.periods @ risks)
        if self.days_share:
            own, slow = risks[self.has_days], self.periods[:, self.has_days]
            gap = self.days.T @ (self.days @ own) - slow.T @ (slow @ own)
            mixed = together.copy()
            mixed[self.has_days] += self.days_share * gap
            # Correlations that are changed among only some holdings can contradict the rest.
            together = (
                mixed if risks @ mixed > (1 - self.days_share) * (risks @ together) else together
            )
        parts: Floats = risks * together
        return parts
