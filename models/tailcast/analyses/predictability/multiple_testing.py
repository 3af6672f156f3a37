"""IVX p-values adjusted for the number of predictors tried."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from tailcast.analyses.predictability.bias import autoregression
from tailcast.analyses.predictability.ivx import IvxFit, instrument_decay
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.data.calendars import ordinals
from tailcast.forecasting.design import Design
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import Execution, random_stream

_DRAWS_PER_TASK = 100
_ENOUGH_DRAWS = 9999
_CLOSE_CALL = 3
"""Within this many Monte Carlo errors of `significance`, a p-value gets ten times the draws."""
_INFLATED = 1.5
"""A chi-squared statistic with one degree of freedom has mean 1."""


def sidak(p_values: Floats, tests: int) -> Floats:
    """The chance that the best of independent tests does as well."""
    adjusted: Floats = -np.expm1(tests * np.log1p(-np.minimum(p_values, 1 - 1e-16)))
    return adjusted


def holm_sidak(p_values: Floats, tests: int) -> Floats:
    """For a family of `tests`: the smallest of the p-values, and ones for any that are unseen."""
    from statsmodels.stats.multitest import multipletests

    ranked = np.append(np.sort(p_values), np.ones(tests))
    with np.errstate(divide="ignore"):
        _, ranked[:tests], *_ = multipletests(ranked[:tests], method="holm-sidak")
    return np.maximum.accumulate(ranked)[p_values.argsort().argsort()]


def romano_wolf(observed: Floats, draws: Floats) -> Floats:
    """Romano and Wolf's (2005) stepdown p-values, from null draws that are tests by draws."""
    order = np.argsort(observed)
    best_of_the_rest = np.maximum.accumulate(draws[order])
    exceeded = (best_of_the_rest >= observed[order, None]).sum(axis=1)
    adjusted = np.empty(len(order))
    adjusted[order[::-1]] = np.maximum.accumulate((1 + exceeded[::-1]) / (1 + draws.shape[1]))
    return adjusted


def null_walds(
    spec: PredictabilitySpec,
    designs: Sequence[Design],
    shares: Sequence[float],
    draws: int,
    execution: Execution,
) -> Floats:
    """Horizons by predictors by draws, from the residual wild bootstrap.

    One random sign a period flips the return and every predictor's innovation. That keeps their
    correlations and changing volatility, and removes all predictability.
    """
    from tailcast.analyses.predictability.kernels import bootstrap_walds

    calendar = np.unique(np.concatenate([ordinals(design.periods) for design in designs]))
    horizons = np.array(spec.horizons)
    models = []
    for design, share in zip(designs, shares, strict=True):
        levels, target = design.regressors[:-1, 0], design.target
        levels = (levels - levels.mean()) / levels.std()
        root, innovations = autoregression(levels)
        arguments = (
            (target - target.mean()) / target.std(),
            np.append(innovations, 0.0),
            levels[0],
            min(max(root, -1.0), 1.0),
            instrument_decay(len(design)),
            share,
        )
        models.append((np.searchsorted(calendar, ordinals(design.periods)), arguments))

    def draw(first: int) -> Floats:
        shape = min(_DRAWS_PER_TASK, draws - first), len(calendar)
        bits = random_stream(spec.seed, "wild bootstrap", first).integers(0, 2, shape, np.int8)
        signs = np.ascontiguousarray(2 * bits.T - 1)
        walds = [
            bootstrap_walds(
                signs if len(rows) == len(calendar) else signs[rows],
                *arguments,
                horizons,
            )
            for rows, arguments in models
        ]
        return np.stack(walds, axis=1)

    return np.concatenate(execution.map(draw, range(0, draws, _DRAWS_PER_TASK)), axis=2)


def _bootstrap_p_values(spec: PredictabilitySpec, walds: Floats, draws: Floats) -> Floats:
    """Predictors by horizons, from statistics that are horizons by predictors."""
    # Counting the observed statistic in its mean keeps it exchangeable with the draws.
    means = (draws.sum(axis=2) + walds) / (draws.shape[2] + 1)
    # Changing volatility inflates some predictors' statistics, and unless they are scaled down
    # those few set the hurdle for all. Smaller differences in the mean are mostly noise.
    scales = np.maximum(means, _INFLATED)
    families = zip(walds / scales, draws / scales[:, :, None], strict=True)
    given = np.array([romano_wolf(*family) for family in families])
    alone = chdtrc(1, walds / np.maximum(means, 1))
    # The predictors that were tried but not given count as independent.
    if (unseen := spec.tried - walds.shape[1]) >= 0:
        return (given + (1 - given) * sidak(alone, unseen)).T
    fewer: Floats = np.minimum(given, sidak(alone, spec.tried))
    return fewer.T


def adjusted_p_values(
    spec: PredictabilitySpec,
    designs: Sequence[Design],
    fits: Sequence[Sequence[IvxFit]],
    execution: Execution,
) -> Floats:
    """Predictors by horizons, like `fits`. Each horizon is a family of its own."""
    if not spec.bootstraps:
        p_values = np.array([[fit.p_value for fit in own] for own in fits])
        return np.column_stack([holm_sidak(family, spec.tried) for family in p_values.T])
    walds = np.array([[fit.wald for fit in own] for own in fits]).T
    shares = [own[0].exogenous_share for own in fits]

    def adjust(draws: int, stage: Execution) -> Floats:
        return _bootstrap_p_values(spec, walds, null_walds(spec, designs, shares, draws, stage))

    p_values = adjust(spec.bootstraps, execution.part(0, 0.5))
    error = np.sqrt(spec.significance * (1 - spec.significance) / spec.bootstraps)
    close = (np.abs(p_values - spec.significance) < _CLOSE_CALL * error).any(axis=0)
    if close.any() and spec.bootstraps < _ENOUGH_DRAWS:
        more = min(10 * spec.bootstraps + 9, _ENOUGH_DRAWS)
        p_values[:, close] = adjust(more, execution.part(0.5, 1))[:, close]
    return p_values
