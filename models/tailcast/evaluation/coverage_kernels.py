"""What the coverage tests count and regress in each of many sequences of hits."""

import numpy as np

from tailcast.evaluation.breaches import LAGS
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.compiled import kernel

# It lets a regressor that never varies, as with no hits at all, explain nothing.
_RIDGE = 1e-9
# A mask that tells the compiler that an index needs no wrapping around.
_POSITIVE = 2**62 - 1


@kernel
def transitions(hits: Bools) -> Ints:
    """Three rows: the hits that have a next period, those that a hit follows, and all other hits
    after the first period.
    """
    counts = np.empty((3, len(hits)), np.int64)
    for draw in range(len(hits)):
        before, after = hits[draw, :-1], hits[draw, 1:]
        chances = repeats = later = 0
        for t in range(len(before)):
            chances, repeats, later = (
                chances + before[t],
                repeats + (before[t] & after[t]),
                later + after[t],
            )
        counts[0, draw], counts[1, draw], counts[2, draw] = chances, repeats, later - repeats
    return counts


@kernel
def _both(first: Bools, second: Bools) -> int:
    count = 0
    for t in range(len(first)):
        count += first[t] & second[t]
    return count


@kernel
def _fill_products(hits: Bools, products: Floats) -> None:
    """Sums of the hit at each lag times that at each longer lag. Each lag only moves the ends."""
    n = len(hits)
    for gap in range(LAGS + 1):
        count = _both(hits[LAGS:], hits[LAGS - gap : n - gap])
        for lag in range(LAGS + 1 - gap):
            if lag:
                first, last = LAGS - lag, n - lag
                count += (hits[first] & hits[first - gap]) - (hits[last] & hits[last - gap])
            products[lag + gap, lag] = count


@kernel
def _fill_crossed(hits: Bools, padded: Floats, positions: Ints, crossed: Floats) -> None:
    """Sums of the hit at each lag times each forecast, padded with `LAGS` zeros at each end."""
    count = 0
    for period in range(len(hits)):
        positions[count & _POSITIVE] = period
        count += hits[period]
    # A hit's rows of forecasts, one for each lag, lie together.
    sums, cells = crossed.ravel(), padded.ravel()
    sums[:] = 0
    for k in range(count):
        met = cells[positions[k] * padded.shape[1] :]
        for cell in range(len(sums)):
            sums[cell] += met[cell]


@kernel
def explained_squares(hits: Bools, forecasts: Floats, level: float) -> Floats:
    """Draws by forecasts: the sum of squares of hit - level that a constant, the lagged hits and
    the forecast explain. Forecasts start after the lags, with mean 0 and length 1 or 0.
    """
    rows, methods = forecasts.shape
    explained, positions = np.empty((len(hits), methods)), np.empty(hits.shape[1] + 1, np.int64)
    products, crossed = np.empty((LAGS + 1, LAGS + 1)), np.empty((LAGS + 1, methods))
    counts, variances = np.empty(LAGS + 1), np.empty(methods)
    padded = np.zeros((rows + 2 * LAGS, methods))
    for row in range(rows):
        for method in range(methods):
            padded[LAGS + row, method] = forecasts[row, method]
    for draw in range(len(hits)):
        _fill_products(hits[draw], products)
        _fill_crossed(hits[draw], padded, positions, crossed)
        for i in range(LAGS + 1):
            counts[i] = products[i, i]
            for j in range(i + 1):
                products[i, j] -= counts[i] * counts[j] / rows
        total, variances[:] = (counts[0] - rows * level) ** 2 / rows, 1
        # Each lag in turn is regressed out of the shorter ones, the hit and the forecasts.
        for lag in range(LAGS, 0, -1):
            precision = 1 / (max(products[lag, lag], 0) + _RIDGE)
            total += products[lag, 0] ** 2 * precision
            for method in range(methods):
                variances[method] -= crossed[lag, method] ** 2 * precision
            for i in range(lag):
                slope = products[lag, i] * precision
                for j in range(i + 1):
                    products[i, j] -= slope * products[lag, j]
                for method in range(methods):
                    crossed[i, method] -= slope * crossed[lag, method]
        for method in range(methods):
            explained[draw, method] = total + crossed[0, method] ** 2 / max(
                variances[method], _RIDGE
            )
    return explained
