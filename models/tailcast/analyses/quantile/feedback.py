"""Stambaugh's (1999) bias, for a persistent regressor whose shocks move with returns."""

import numpy as np
from scipy.special import ndtr

from tailcast.numerics.arrays import Floats

# Where feedback inflates a score, it also lowers the column's estimated root, which would hide the
# bias. The root fitted with the null imposed does not, but it nears 1 whenever the null is false,
# which costs power. This much of it holds the size at a unit root.
_NULL_ROOT_SHARE = 0.6


def feedback_bias(column: Floats, errors: Floats, persistences: Floats) -> Floats:
    """The mean of a standardised score `column @ errors`, with the column filtered at each value.

    It is the correlation of the two shocks times the mean of a Dickey-Fuller statistic, which runs
    from -2 sqrt(V / n) for a long-run variance ratio V to -1.53 for a unit root. `errors` are those
    of the model without the column.
    """
    n, before = len(column), column[:-1] - column[:-1].mean()
    # The sample autocorrelation understates a root near 1 by more than least squares does.
    rho = before @ (column[1:] - column[1:].mean()) / (before @ before) if before.any() else 0.0
    shocks = column[1:] - rho * column[:-1]
    shocks -= shocks.mean()
    errors = errors[:-1] - errors[:-1].mean()
    size = np.linalg.norm(shocks) * np.linalg.norm(errors)
    if not (size > 0 and before.any()):
        return np.zeros(len(persistences))
    feedback = shocks @ errors / size
    lowered = shocks @ errors / (errors @ errors) * (before @ errors) / (before @ before)
    rho = np.clip(rho + (1 + 3 * rho) / n - _NULL_ROOT_SHARE * lowered, -0.99, 1)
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
    """The chance that a normal with mean `bias` is further from 0.

    A Dickey-Fuller statistic's variance falls as its mean grows, to 0.71 at a unit root.
    """
    deviation = np.sqrt(1 - bias**2 / 8)
    return float(sum(ndtr((side - abs(statistic)) / deviation) for side in (bias, -bias)))


def feedback_p_value(
    statistic: float, weights: Floats, errors: Floats, persistence: float = 0.0
) -> float:
    """For a standardised estimate whose error is a multiple of `weights @ errors`.

    A constant's weights move with the regressors, so it shares their bias unless their means are 0.
    """
    moving = weights.std() / np.sqrt(np.mean(weights**2))
    under_null = errors + statistic * errors.std() * weights / np.linalg.norm(weights)
    bias = feedback_bias(weights, under_null, np.array([persistence]))[0]
    return shifted_p_value(statistic, moving * bias)
