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

    Each row of `signs` flips the centred returns and the predictor's AR(1) innovations together,
    and the predictor is rebuilt from `start`.
    """
    n = len(returns)
    walds = np.empty((len(horizons), len(signs)))
    z = np.empty(n)
    sum_x, sum_y, sum_z = np.zeros(n + 1), np.zeros(n + 1), np.zeros(n + 1)
    for draw in range(len(signs)):
        x, instrument = start, 0.0
        total_x = total_y = total_z = xx = xy = yy = 0.0
        for t in range(n):
            y = signs[draw, t] * returns[t]
            total_x, total_y, total_z = total_x + x, total_y + y, total_z + instrument
            sum_x[t + 1], sum_y[t + 1], sum_z[t + 1], z[t] = total_x, total_y, total_z, instrument
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
            following = persistence * x + signs[draw, t] * innovations[t]
            x, instrument = following, decay * instrument + (following - x)
        explained = (xy - total_x * total_y / n) ** 2 / (xx - total_x**2 / n)
        variance = (yy - total_y**2 / n - explained) / n
        for index, horizon in enumerate(horizons):
            rows = n - horizon + 1
            zy = plain_z = long_y = long_z = long_zz = 0.0
            for t in range(rows):
                end = np.uint64(t + horizon)
                summed_y, summed_z = sum_y[end] - sum_y[t], sum_z[end] - sum_z[t]
                zy, plain_z, long_y = zy + z[t] * summed_y, plain_z + z[t], long_y + summed_y
                long_z, long_zz = long_z + summed_z, long_zz + summed_z**2
            spread = variance * (long_zz - exogenous_share * long_z**2 / rows)
            walds[index, draw] = (zy - plain_z * long_y / rows) ** 2 / spread
    return walds
