"""Reconcile the portfolio's outlook with its holdings', and share out its expected shortfall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.growth import Growth
from tailcast.analyses.outlook.location import Sum
from tailcast.analyses.portfolio.distributions import Distribution, Span
from tailcast.analyses.portfolio.joint import Joint
from tailcast.analyses.portfolio.recipe import Recipe
from tailcast.forecasting.measures import Output, at_levels
from tailcast.numerics.arrays import Bools, Floats

_MOST_NARROWING, _LEAST_BELIEF = 0.5, 1e-4


class Parts(NamedTuple):
    """The holdings' outlooks at one origin. The first axis is the horizon, the last a holding."""

    weights: Floats
    lifts: Floats
    """The factor by which a quarterly mark that is due raises the usual volatility; else 1."""
    means: Floats
    volatilities: Floats
    shortfalls: Floats
    """Of each position on its own, at each level: for a short one, from the holding's gains."""

    @classmethod
    def empty(cls, weights: Floats, lifts: Floats, levels: int) -> "Parts":
        """To be filled in, one holding at a time."""
        means, volatilities = np.empty((2, *lifts.shape))
        shortfalls = np.empty((len(lifts), levels, len(weights)))
        return cls(weights, lifts, means, volatilities, shortfalls)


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


def _toward_parts(
    whole: Distribution,
    span: Span,
    positions: Floats,
    past: Floats,
    is_cash: Bools,
    joint: Joint,
    recipe: Recipe,
) -> Distribution:
    """`positions` has their means and volatilities ahead, and `past` their volatilities so far.

    The `whole` lacks the cash, whose sure interest it would doubt, or take as pay for hidden risk.
    """
    (means, ahead), past = positions * ~is_cash, past * ~is_cash
    mean, volatility = span.summed(*whole.moments())
    # Errors in the parts' forecasts swamp a tight hedge, so they count as far as they add up.
    trust = joint.variances(past).sum() / np.abs(past).sum() ** 2 if past.any() else 0
    from_parts = np.sqrt(max(joint.variances(ahead).sum(), 0)) or volatility
    factor = (from_parts / volatility) ** (trust * recipe.parts_share)
    interest, unrest = positions[:, is_cash].sum(axis=1)
    centre = span.compounded(mean + trust * (means.sum() - mean) + interest)
    return span.regrown(whole, centre, np.hypot(factor, unrest / volatility))


def _with_marks(
    whole: Distribution, span: Span, past: Floats, lifts: Floats, joint: Joint
) -> Distribution:
    """A history of mixed holdings shows an average month, and not one with a mark.

    It is widened toward what the covariances imply, by no more than the marks add to them.
    """
    mean, volatility = whole.moments()
    variance = span.summed(mean, volatility)[1] ** 2
    marked, usual = joint.variances(past).sum(), joint.variances(past / lifts).sum()
    added = max(marked - max(usual, variance), 0)
    return span.regrown(whole, mean, np.sqrt(1 + added / variance))


def _toward_steady(
    whole: Distribution, span: Span, mean: float, past: Floats, joint: Joint, recipe: Recipe
) -> Distribution:
    """Its quantiles, moved as far as is believed to those of a risk that never changes."""
    belief, variance = joint.steadiness.belief, joint.variances(past).sum()
    if belief < _LEAST_BELIEF or variance <= 0:
        return whole
    # The mean is estimated, and its error is the same in every period.
    variance *= 1 + span.horizon / len(joint.periods)
    moments = np.array([[mean], [variance], [variance]])
    errors, none = joint.steadiness.errors(whole.through(), span.horizon, recipe), np.zeros(1)
    growth = Growth.of(Sum(*moments), span.horizon, span.scale)
    steady = growth.returns(errors[None], none, none, whole.edges[:, 0])
    return whole._replace(edges=whole.edges + belief * (steady - whole.edges))


def _with_ruin(whole: Distribution, first: Distribution, span: Span) -> Distribution:
    """Log growth has no ruin, which a levered portfolio can meet in any period of the span."""
    if span.horizon == 1 or first.edges[0, 0] >= -span.scale:
        return whole
    spared = 1 - np.interp(-span.scale, first.edges[0], first.through())
    edges = np.where(whole.through() < 1 - spared**span.horizon, -span.scale, whole.edges)
    return whole._replace(edges=edges)


def _subadditive(whole: Distribution, levels: Sequence[float], bounds: Floats) -> Distribution:
    """Narrowed, and if need be raised, until no expected shortfall is worse than its bound."""
    [[mean, *shortfalls]] = whole.read([Output("mean"), *at_levels("expected_shortfall", levels)])
    depths = np.maximum(mean - np.array(shortfalls), 1e-300)
    factor = np.clip(((mean - bounds) / depths).min(), _MOST_NARROWING, 1)
    return whole.moved(mean, mean + max((bounds - (mean - factor * depths)).max(), 0), factor)


def risk_of(
    wholes: dict[int, Distribution],
    parts: Parts,
    is_cash: Bools,
    joint: Joint,
    levels: Sequence[float],
    scale: float,
    recipe: Recipe,
) -> Risk:
    """`wholes` is the outlook of the weights' history, by horizon."""
    weights, outputs = parts.weights, at_levels("expected_shortfall", levels)
    distributions: dict[int, Distribution] = {}
    contributions = np.empty(parts.shortfalls.shape)
    for at, (horizon, whole) in enumerate(wholes.items()):
        span, standalone = Span(horizon, scale), parts.shortfalls[at]
        means, ahead = span.summed(parts.means[at], parts.volatilities[at])
        past = joint.volatilities(horizon) * parts.lifts[at]
        positions = weights * np.array([means, ahead])
        moved = _toward_parts(whole, span, positions, weights * past, is_cash, joint, recipe)
        if parts.lifts[at].max() > 1:
            moved = _with_marks(moved, span, weights * past, parts.lifts[at], joint)
        means += joint.steadiness.belief * ~is_cash * (horizon * joint.means - means)
        moved = _toward_steady(moved, span, weights @ means, weights * past, joint, recipe)
        moved = _with_ruin(moved, distributions.get(1, moved), span)
        moved = _subadditive(moved, levels, standalone.sum(axis=1))
        lowest = min(whole.edges.min(), -scale)
        distributions[horizon] = moved._replace(edges=np.maximum(moved.edges, lowest))

        tilt = recipe.volatility_tilt * joint.haste
        risks = weights * past ** (1 - tilt) * ahead**tilt
        totals = distributions[horizon].read(outputs)[0]
        # Euler's allocation, which for an elliptical distribution follows the covariances.
        gains = np.where(is_cash, 1, recipe.own_mean_share) * weights * means
        shared = gains + np.outer(totals - gains.sum(), _shares(joint.variances(risks), risks))
        contributions[at] = _within(shared, standalone)
    return Risk(distributions, contributions, parts.shortfalls)
