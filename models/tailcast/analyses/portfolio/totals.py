"""Reconcile the portfolio's outlook with its holdings', and share out its expected shortfall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tailcast.analyses.portfolio.distributions import MOMENTS, Distribution
from tailcast.analyses.portfolio.joint import Joint
from tailcast.analyses.portfolio.recipe import Recipe
from tailcast.forecasting.measures import at_levels
from tailcast.numerics.arrays import Floats

_MOST_NARROWING = 0.5


class Parts(NamedTuple):
    """The holdings' outlooks at one origin. The first axis is the horizon, the last a holding."""

    weights: Floats
    means: Floats
    volatilities: Floats
    shortfalls: Floats
    """Of each position on its own, at each level: for a short one, from the holding's gains."""

    @classmethod
    def empty(cls, weights: Floats, horizons: int, levels: int) -> "Parts":
        """To be filled in, one holding at a time."""
        means, volatilities = np.empty((2, horizons, len(weights)))
        return cls(weights, means, volatilities, np.empty((horizons, levels, len(weights))))


class Risk(NamedTuple):
    """The portfolio's at one origin. Arrays are horizons by levels by holdings."""

    distributions: dict[int, Distribution]
    contributions: Floats
    standalone: Floats


def _shares(variances: Floats, risks: Floats) -> Floats:
    """Where the holdings cancel exactly, their sizes have to do."""
    parts = variances if variances.sum() > 1e-14 * (risks**2).sum() else np.abs(risks)
    return parts / parts.sum() if parts.any() else np.full(len(parts), 1 / len(parts))


def _within(contributions: Floats, standalone: Floats) -> Floats:
    """No holding contributes more than it risks alone. Those with room take up the difference."""
    slack = contributions - standalone
    room = np.maximum(slack, 0)
    total = np.maximum(room.sum(axis=1, keepdims=True), 1e-300)
    bounded: Floats = standalone + room / total * slack.sum(axis=1, keepdims=True)
    return bounded


def risk_of(
    wholes: dict[int, Distribution],
    parts: Parts,
    joint: Joint,
    levels: Sequence[float],
    scale: float,
    recipe: Recipe,
) -> Risk:
    """`wholes` is the outlook of the weights' history, by horizon."""
    weights, outputs = parts.weights, (*MOMENTS, *at_levels("expected_shortfall", levels))
    distributions, contributions = {}, np.empty(parts.shortfalls.shape)
    for at, (horizon, whole) in enumerate(wholes.items()):
        means, standalone = weights * parts.means[at], parts.shortfalls[at]
        [[mean, volatility, *own]] = whole.read(outputs)
        past, ahead = joint.volatilities(horizon), parts.volatilities[at]
        # Errors in the parts' forecasts swamp a tight hedge, so they count as far as they add up.
        gross = np.abs(weights) @ past
        trust = joint.variances(weights * past).sum() / gross**2 if gross else 0
        from_parts = np.sqrt(max(joint.variances(weights * ahead).sum(), 0)) or volatility
        factor = (from_parts / volatility) ** (trust * recipe.parts_share)
        centre = mean + trust * (means.sum() - mean)

        # Expected shortfall is subadditive, so the sum of the parts' bounds it.
        depths, bounds = mean - np.array(own), standalone.sum(axis=1)
        factor = np.clip(((centre - bounds) / depths).min(), _MOST_NARROWING * factor, factor)
        centre += max((bounds - (centre - factor * depths)).max(), 0)
        moved = whole.moved(mean, centre, factor)
        lowest = min(whole.edges.min(), -scale)
        distributions[horizon] = moved._replace(edges=np.maximum(moved.edges, lowest))

        tilt = recipe.volatility_tilt * joint.haste
        risks = weights * past ** (1 - tilt) * ahead**tilt
        totals = distributions[horizon].read(outputs)[0, len(MOMENTS) :]
        # Euler's allocation, which for an elliptical distribution follows the covariances.
        gains = recipe.own_mean_share * means
        shared = gains + np.outer(totals - gains.sum(), _shares(joint.variances(risks), risks))
        contributions[at] = _within(shared, standalone)
    return Risk(distributions, contributions, parts.shortfalls)
