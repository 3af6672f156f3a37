"""Stambaugh's (1999) bias, for a persistent regressor whose shocks move with returns."""

import numpy as np
from scipy.special import ndtr

from tailcast.numerics.arrays import Floats


def feedback_bias(column: Floats, errors: Floats, persistences: Floats) -> Floats:
    """The mean of a standardised score `column @ errors`, with the column filtered at each value.

    It is the correlation of the two shocks times the mean of a Dickey-Fuller statistic, which runs
    from -2 sqrt(V / n) for a long-run variance ratio V to -1.53 for a unit root.
    """
    n, before = len(column), column[:-1] - column[:-1].mean()
    # The sample autocorrelation understates a root near 1 by more than least squares does.
    rho = before @ (column[1:] - column[1:].mean()) / (before @ before) if before.any() else 0.0
    shocks = column[1:] - rho * column[:-1]
    shocks -= shocks.mean()
    size = np.linalg.norm(shocks) * np.linalg.norm(errors[:-1])
    feedback = shocks @ errors[:-1] / size if size > 0 else 0.0
    rho = np.clip(rho + (1 + 3 * rho) / n, -0.99, 1)
    both = rho * persistences
    spans = (
        n
        * (1 - rho)
        * (1 - persistences)
        * (1 + both)
        / ((1 + rho) * (1 + persistences) * (1 - both))
    )
    bias: Floats = -2 * feedback / np.sqrt(spans + 1.7)
    return bias


def shifted_p_value(statistic: float, bias: float) -> float:
    """The chance that a normal with mean `bias` and variance 1 is further from 0."""
    return float(ndtr(bias - abs(statistic)) + ndtr(-bias - abs(statistic)))


def feedback_p_value(
    statistic: float, weights: Floats, errors: Floats, persistence: float = 0.0
) -> float:
    """For a standardised estimate whose error is a multiple of `weights @ errors`.

    A constant's weights move with the regressors, so it shares their bias unless their means are 0.
    """
    moving = weights.std() / np.sqrt(np.mean(weights**2))
    bias = feedback_bias(weights, errors, np.array([persistence]))[0]
    return shifted_p_value(statistic, moving * bias)
