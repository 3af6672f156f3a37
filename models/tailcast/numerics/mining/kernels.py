"""Paths and regressions for the simulation of spurious regression and data mining.

Paths are rows of single-precision arrays: their rounding is far below the Monte Carlo error.
"""

import numpy as np
from numpy.typing import NDArray

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel, kernel_with

Singles = NDArray[np.float32]

AUTOMATIC, NO_CORRECTION = -1, -2
"""Values of `lags` that ask for the lag rule, and for plain OLS standard errors."""

vectorised = kernel_with(fastmath={"reassoc", "contract"})


@vectorised
def _dot(left: Singles, right: Singles, lag: int) -> np.float32:
    total = np.float32(0)
    for t in range(len(left) - lag):
        # An unsigned index has no wraparound check, so the loop uses vector instructions.
        total += left[t] * right[np.uint64(t + lag)]
    return total


@vectorised
def noisy_autoregressions(shocks: Singles, persistence: float, signal_share: float) -> Singles:
    """Stationary AR(1) plus white noise, of variance one, with one shock a period.

    The Kalman filter's innovations form has exactly the law of the sum of the two parts.
    """
    length = shocks.shape[1]
    scales, gains = np.empty(length, np.float32), np.empty(length, np.float32)
    unknown = signal_share
    for t in range(length):
        scale = np.sqrt(unknown + 1 - signal_share)
        gain = persistence * unknown / scale
        scales[t], gains[t] = scale, gain
        unknown = persistence**2 * (unknown - signal_share) + signal_share - gain**2
    paths, decay = np.empty_like(shocks), np.float32(persistence)
    for path in range(len(shocks)):
        expected = np.float32(0)
        for t in range(length):
            paths[path, t] = expected + scales[t] * shocks[path, t]
            push = gains[t] * shocks[path, t]
            expected = decay * expected + push
    return paths


@vectorised
def autoregressions(shocks: Singles, persistences: Floats) -> Singles:
    """Stationary AR(1) paths, each with its own persistence."""
    paths = np.empty_like(shocks)
    for path in range(len(shocks)):
        decay = np.float32(persistences[path])
        level = paths[path, 0] = np.float32(shocks[path, 0] / np.sqrt(1 - persistences[path] ** 2))
        for t in range(1, shocks.shape[1]):
            level = paths[path, t] = decay * level + shocks[path, t]
    return paths


@kernel
def moving_sums(paths: Singles, width: int) -> Singles:
    """Of each `width` consecutive values along every path, summed in double precision."""
    sums = np.empty((len(paths), paths.shape[1] - width + 1), np.float32)
    for path in range(len(paths)):
        total = 0.0
        for t in range(width - 1):
            total += paths[path, t]
        for t in range(sums.shape[1]):
            sums[path, t] = total + paths[path, t + width - 1]
            total += np.float64(paths[path, t + width - 1]) - paths[path, t]
    return sums


@vectorised
def standardise(paths: Singles) -> Singles:
    """Give each path mean zero and length one, in place."""
    for row in range(len(paths)):
        path, total = paths[row], np.float32(0)
        for t in range(len(path)):
            total += path[t]
        mean = total / np.float32(len(path))
        for t in range(len(path)):
            path[t] -= mean
        scale = np.float32(1) / np.sqrt(_dot(path, path, 0))
        for t in range(len(path)):
            path[t] *= scale
    return paths


@vectorised
def _score_variance(residuals: Singles, regressor: Singles, lags: int) -> float:
    """The Bartlett sum for regressor x residual. It overwrites the residuals."""
    rows = len(residuals)
    if lags == AUTOMATIC:
        cutoff = 2 / np.sqrt(rows) * _dot(residuals, residuals, 0)
        lags = 12
        while lags > 0 and abs(_dot(residuals, residuals, lags)) <= cutoff:
            lags -= 1
    for t in range(rows):
        residuals[t] *= regressor[t]
    total = float(_dot(residuals, residuals, 0))
    for lag in range(1, lags + 1):
        total += 2 * (1 - lag / (lags + 1)) * float(_dot(residuals, residuals, lag))
    return total


@vectorised
def search_bank(
    returns: Singles,
    controls: Singles,
    bank: Singles,
    persistences: Floats,
    lags: int,
    floor: float,
    margin: float,
    largest_ratio: float,
    best: Floats,
    observed: Floats,
    first_hits: Ints,
) -> float:
    """Regress each trial's returns on its next regressors, and update its running best.

    Trial i tries bank rows i, i + 1, ..., one per row of `first_hits`, which counts the trials
    whose best |t| first reaches each `observed` value there. `best` has the rows |t|, R2 and the
    persistence of the regressor with that |t|. Paths are standardised, and then `returns` are
    cleared of their `controls`, if there are any.

    The robust t costs twenty times the plain one. It is skipped when the plain t, times `margin`
    times the largest ratio of the two so far, reaches neither the trial's best nor `floor`.
    That ratio is returned.
    """
    rows, controlled = returns.shape[1], len(controls) > 0
    freedom = rows - 2 - controlled
    residuals, regressor = np.empty(rows, np.float32), np.empty(rows, np.float32)
    for trial in range(len(returns)):
        path = returns[trial]
        control = controls[trial] if controlled else path
        total = float(_dot(path, path, 0))
        for search in range(len(first_hits)):
            drawn = (trial + search) % len(bank)
            candidate = bank[drawn]
            overlap = _dot(candidate, control, 0) if controlled else np.float32(0)
            spread = 1 - float(overlap) ** 2
            slope = float(_dot(candidate, path, 0)) / spread
            unexplained = max(total - slope**2 * spread, 1e-12)
            best[1, trial] = max(best[1, trial], 1 - unexplained)
            plain_variance = unexplained / freedom / spread
            t_ratio = abs(slope) / np.sqrt(plain_variance)
            if lags != NO_CORRECTION:
                if t_ratio * largest_ratio * margin < max(best[0, trial], floor):
                    continue
                single_slope = np.float32(slope)
                for t in range(rows):
                    regressor[t] = candidate[t] - overlap * control[t]
                    residuals[t] = path[t] - single_slope * regressor[t]
                variance = _score_variance(residuals, regressor, lags) / spread**2
                ratio = np.sqrt(plain_variance / max(variance, 1e-30))
                largest_ratio = max(largest_ratio, ratio)
                t_ratio *= ratio
            if t_ratio > best[0, trial]:
                for value in range(len(observed)):
                    if best[0, trial] < observed[value] <= t_ratio:
                        first_hits[search, value] += 1
                best[0, trial], best[2, trial] = t_ratio, persistences[drawn]
    return largest_ratio
