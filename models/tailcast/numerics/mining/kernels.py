"""Paths and regressions for the simulation of spurious regression and data mining.

Paths are rows of single-precision arrays: their rounding is far below the Monte Carlo error.
"""

import numpy as np
from numpy.typing import NDArray

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel, kernel_with

Singles = NDArray[np.float32]
Three = tuple[np.float32, np.float32, np.float32]

AUTOMATIC, NO_CORRECTION = -1, -2
"""Values of `lags` that ask for the lag rule, and for plain OLS standard errors."""

vectorised = kernel_with(fastmath={"reassoc", "contract"}, forceinline=True)

_RULE_LAGS = 12
_ZEROS = (np.float32(0), np.float32(0), np.float32(0))
_LEAD = 16
"""Zeros before a padded series: one cache line."""


@vectorised
def _dot(left: Singles, right: Singles) -> np.float32:
    total = np.float32(0)
    for t in range(len(left)):
        total += left[t] * right[t]
    return total


@vectorised
def _add_scaled(values: Singles, factor: float, others: Singles, out: Singles) -> None:
    single = np.float32(factor)
    for t in range(len(values)):
        out[t] = values[t] + single * others[t]


@vectorised
def _accumulate(paths: Singles, persistences: Floats) -> Singles:
    """Adds to each value its path's persistence times the result before it, in place.

    Four paths advance together, since one alone would wait on each of its steps.
    """
    decays, last = persistences.astype(np.float32), len(paths) - 1
    for i in range(0, len(paths), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = paths[i], paths[j], paths[k], paths[m]
        rates = decays[i], decays[j], decays[k], decays[m]
        w = x = y = z = np.float32(0)
        for t in range(len(a)):
            w, x = rates[0] * w + a[t], rates[1] * x + b[t]
            y, z = rates[2] * y + c[t], rates[3] * z + d[t]
            a[t], b[t], c[t], d[t] = w, x, y, z
    return paths


@vectorised
def noisy_autoregressions(shocks: Singles, persistence: float, signal_share: float) -> Singles:
    """Stationary AR(1) plus white noise, of variance one, with one shock a period.

    The Kalman filter's innovations form has exactly the law of the sum of the two parts.
    """
    length = shocks.shape[1]
    scales, gains = np.empty(length, np.float32), np.empty(length, np.float32)
    unknown, settled, scale, gain = signal_share, False, 0.0, 0.0
    for t in range(length):
        if not settled:
            scale = np.sqrt(unknown + 1 - signal_share)
            gain = persistence * unknown / scale
            following = persistence**2 * (unknown - signal_share) + signal_share - gain**2
            unknown, settled = following, abs(following - unknown) <= 1e-12 * unknown
        scales[t], gains[t] = scale, gain
    paths, persistences = np.empty_like(shocks), np.full(4, persistence)
    # Four paths at a time stay in the nearest cache for all three passes.
    for first in range(0, len(shocks), 4):
        own, part = shocks[first : first + 4], paths[first : first + 4]
        for path in range(len(own)):
            part[path, 0] = 0
            for t in range(length - 1):
                part[path, t + 1] = gains[t] * own[path, t]
        _accumulate(part, persistences)
        for path in range(len(own)):
            for t in range(length):
                part[path, t] += scales[t] * own[path, t]
    return paths


@vectorised
def autoregressions(shocks: Singles, persistences: Floats) -> Singles:
    """Stationary AR(1) paths, each with its own persistence."""
    paths = shocks.copy()
    for path in range(len(paths)):
        paths[path, 0] /= np.sqrt(1 - persistences[path] ** 2)
    return _accumulate(paths, persistences)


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
        scale = np.float32(1) / np.sqrt(_dot(path, path))
        for t in range(len(path)):
            path[t] *= scale
    return paths


@vectorised
def _add_three(sums: Three, factor: np.float32, values: Three) -> Three:
    (a, b, c), (x, y, z) = sums, values
    return a + factor * x, b + factor * y, c + factor * z


@vectorised
def _bank_products(paths: Singles, bank: Singles, count: int) -> Singles:
    """[i, k] is path i times bank row i + k. Three paths share each read of a row."""
    products, last = np.empty((len(paths), count), np.float32), len(paths) - 1
    for i in range(0, len(paths), 3):
        a, b, c = paths[i], paths[min(i + 1, last)], paths[min(i + 2, last)]
        for step in range(count + 2):
            row, sums = bank[(i + step) % len(bank)], _ZEROS
            for t in range(len(row)):
                sums = _add_three(sums, row[t], (a[t], b[t], c[t]))
            for k in range(3):
                if i + k <= last and 0 <= step - k < count:
                    products[i + k, step - k] = sums[k]
    return products


@vectorised
def _lagged_products(padded: Singles, span: int, lag: int) -> tuple[np.float32, ...]:
    """The sums of x(t) x(t + k) for the twelve k after `lag`.

    Four earlier values times three later ones take seven reads, and just fill sixteen registers.
    """
    a = b = c = d = _ZEROS
    earlier, later = padded[_LEAD - 9 :], padded[_LEAD + lag + 1 :]
    for t in range(span):
        ahead = later[t], later[t + 1], later[t + 2]
        a, b = _add_three(a, earlier[t + 9], ahead), _add_three(b, earlier[t + 6], ahead)
        c, d = _add_three(c, earlier[t + 3], ahead), _add_three(d, earlier[t], ahead)
    return a + b + c + d


@vectorised
def _rule_lags(padded: Singles, span: int, cutoff: float) -> int:
    products = _lagged_products(padded, span, 0)
    for lag in range(_RULE_LAGS, 0, -1):
        if abs(products[lag - 1]) > cutoff:
            return lag
    return 0


@vectorised
def _bartlett_sum(padded: Singles, span: int, lags: int) -> float:
    total = float(_dot(padded[_LEAD : _LEAD + span], padded[_LEAD:]))
    for lag in range(0, lags, _RULE_LAGS):
        products = _lagged_products(padded, span, lag)
        for k in range(min(lags - lag, _RULE_LAGS)):
            total += 2 * (lags - lag - k) * float(products[k]) / (lags + 1)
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
    # Zeros around the rows let every lag's loop run over whole vectors, with no remainder.
    span = -(-(rows + 9) // 32) * 32
    room = np.zeros(2 * _LEAD + span + max(lags, 0) + _RULE_LAGS, np.float32)
    padded = room[_LEAD - np.int64(room.ctypes.data % 64) // 4 :]
    scores, cleared = padded[_LEAD:], np.empty(rows, np.float32)
    products = _bank_products(returns, bank, len(first_hits))
    overlaps = _bank_products(controls, bank, len(first_hits))
    for trial in range(len(returns)):
        path = returns[trial]
        total = float(_dot(path, path))
        for search in range(len(first_hits)):
            overlap = float(overlaps[trial, search]) if controlled else 0.0
            spread = 1 - overlap**2
            slope = float(products[trial, search]) / spread
            unexplained = max(total - slope**2 * spread, 1e-12)
            best[1, trial] = max(best[1, trial], 1 - unexplained)
            t_ratio = np.sqrt(slope**2 * freedom * spread / unexplained)
            reach = t_ratio if lags == NO_CORRECTION else t_ratio * largest_ratio * margin
            if reach < max(best[0, trial], floor):
                continue
            drawn = (trial + search) % len(bank)
            if lags != NO_CORRECTION:
                regressor = bank[drawn]
                if controlled:
                    _add_scaled(regressor, -overlap, controls[trial], cleared)
                    regressor = cleared
                _add_scaled(path, -slope, regressor, scores)
                used = lags
                if lags == AUTOMATIC:
                    used = _rule_lags(padded, span, 2 / np.sqrt(rows) * unexplained)
                for t in range(rows):
                    scores[t] *= regressor[t]
                robust = max(_bartlett_sum(padded, span, used), 1e-30)
                ratio = np.sqrt(unexplained * spread / freedom / robust)
                largest_ratio = max(largest_ratio, ratio)
                t_ratio *= ratio
            if t_ratio > best[0, trial]:
                for value in range(len(observed)):
                    if best[0, trial] < observed[value] <= t_ratio:
                        first_hits[search, value] += 1
                best[0, trial], best[2, trial] = t_ratio, persistences[drawn]
    return largest_ratio
