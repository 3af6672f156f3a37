"""The IVX instrument, and the IVX Wald statistic under the wild bootstrap."""

import numpy as np
from numpy.typing import NDArray

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel, kernel_with


@kernel
def instruments(regressors: Floats, decay: float) -> Floats:
    """z(t) = decay z(t-1) + x(t) - x(t-1) for each column, from z(0) = 0."""
    z = np.zeros_like(regressors)
    for t in range(1, len(z)):
        for i in range(z.shape[1]):
            z[t, i] = decay * z[t - 1, i] + (regressors[t, i] - regressors[t - 1, i])
    return z


@kernel_with(fastmath={"reassoc", "contract"})
def bootstrap_walds(
    signs: NDArray[np.int8],
    returns: Floats,
    innovations: Floats,
    start: float,
    persistence: float,
    decay: float,
    exogenous_share: float,
    horizons: Ints,
) -> Floats:
    """One predictor's Wald statistics, horizons by draws, when it does not predict.

    Each column of `signs` flips the centred returns and the predictor's AR(1) innovations
    together, and the predictor is rebuilt from `start`. The draws advance side by side, which
    lets the loops use vector instructions.
    """
    n, draws = signs.shape
    z, x = np.zeros((n + 1, draws)), np.full(draws, start)
    total_x, total_y, xx, xy = np.zeros(draws), np.zeros(draws), np.zeros(draws), np.zeros(draws)
    for t in range(n):
        flips, value, shock, now, then = signs[t], returns[t], innovations[t], z[t], z[t + 1]
        for d in range(draws):
            total_x[d] += x[d]
            total_y[d] += flips[d] * value
            xx[d] += x[d] * x[d]
            xy[d] += x[d] * flips[d] * value
        for d in range(draws):
            change = (persistence - 1) * x[d] + flips[d] * shock
            x[d] += change
            then[d] = decay * now[d] + change
    explained = (xy - total_x * total_y / n) ** 2 / (xx - total_x**2 / n)
    variance = ((returns**2).sum() - total_y**2 / n - explained) / n

    walds = np.empty((len(horizons), draws))
    for index in range(len(horizons)):
        horizon = horizons[index]
        rows = n - horizon + 1
        summed_y, summed_z, zy = np.zeros(draws), np.zeros(draws), np.zeros(draws)
        plain_z, long_y = np.zeros(draws), np.zeros(draws)
        long_z, long_zz = np.zeros(draws), np.zeros(draws)
        for last in range(n):
            flips, value, newest = signs[last], returns[last], z[last]
            for d in range(draws):
                summed_y[d] += flips[d] * value
                summed_z[d] += newest[d]
            first = last - horizon + 1
            if first < 0:
                continue
            flips, value, oldest = signs[first], returns[first], z[first]
            for d in range(draws):
                zy[d] += oldest[d] * summed_y[d]
                plain_z[d] += oldest[d]
                long_y[d] += summed_y[d]
                long_z[d] += summed_z[d]
                long_zz[d] += summed_z[d] ** 2
                summed_y[d] -= flips[d] * value
                summed_z[d] -= oldest[d]
        spread = variance * (long_zz - exogenous_share * long_z**2 / rows)
        for d in range(draws):
            walds[index, d] = (zy[d] - plain_z[d] * long_y[d] / rows) ** 2 / spread[d]
    return walds
