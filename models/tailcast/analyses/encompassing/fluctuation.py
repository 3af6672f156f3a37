"""Giacomini and Rossi's (2010) test of whether one forecast was ahead for a time."""

from typing import NamedTuple

import numpy as np

from tailcast.evaluation.breaches import SIZE
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.loss_tests import FEWEST_BLOCKS, TIE, block_numbers
from tailcast.numerics.arrays import Floats
from tailcast.numerics.bootstrap import upper_tail_p
from tailcast.numerics.regression import default_lags, long_run_covariance

# Giacomini and Rossi (2010), two-sided at 5%, for windows of 0.1, 0.2 ... 0.9 of the sample.
PUBLISHED_CRITICAL_VALUES = (3.393, 3.179, 3.012, 2.890, 2.779, 2.634, 2.560, 2.433, 2.248)
# With fewer blocks than this in a window, flipping them has little power.
FEWEST_BLOCKS_A_WINDOW = 6.6


class Fluctuation(NamedTuple):
    """Rolling statistics, with the simulated test of the largest of them."""

    window: int
    path: Floats
    """One statistic for each window, from the first full one."""
    p_value: float
    critical_value: float
    published_critical_value: float


def without_break(gap: Floats) -> Floats:
    """Less its mean on each side of the split that explains most.

    One lasting shift is what the fluctuation test looks for, and must not pass for memory.
    """
    n, centred = len(gap), gap - gap.mean()
    before = np.arange(1, n)
    split = 1 + int((np.cumsum(centred)[:-1] ** 2 / (before * (n - before))).argmax())
    return np.concatenate([part - part.mean() for part in np.split(centred, [split])])


def fluctuation_test(
    gains: Floats, share: float, memory: float, horizon: int, draws: Draws
) -> Fluctuation:
    """Giacomini and Rossi's (2010) rolling sums over their whole-sample standard error."""
    from tailcast.analyses.encompassing.kernels import largest_window_sums

    n = len(gains)
    window = round(share * n)
    variance = long_run_covariance(gains[:, None], max(default_lags(n), 2 * (horizon - 1))).item()
    scaled = gains / np.sqrt(variance * window)
    totals = np.concatenate([[0.0], np.cumsum(scaled)])
    path = totals[window:] - totals[:-window]

    longest = max(window / FEWEST_BLOCKS_A_WINDOW, 2 * horizon)
    length = min(memory, longest, n / FEWEST_BLOCKS)
    blocks = block_numbers(n, length)
    sums, signs = np.bincount(blocks, scaled), draws.signs(blocks[-1] + 1)
    # Random signs often line up over a window's few blocks, so by its size alone even a vast lead
    # could not stand out. Each path is measured against its blocks' spread about their own mean.
    squares = len(sums) * float(sums @ sums) * (1 + 1e-6) + 1e-12
    spreads = np.sqrt((squares - (sums @ signs) ** 2) / (squares - sums.sum() ** 2))
    simulated = largest_window_sums(scaled, blocks, signs, window) / spreads
    # Blocks that are shorter than the memory miss some variance. If all of it lasts so long, the
    # share that they hold is about the root of the ratio of the two lengths.
    simulated *= max(min(memory, window) / length, 1) ** 0.25
    critical = np.sort(simulated)[-int(SIZE * (draws.count + 1) + 1e-9)] / TIE
    published = np.interp(share, np.arange(1, 10) / 10, PUBLISHED_CRITICAL_VALUES)
    p_value = upper_tail_p(np.abs(path).max() * TIE, simulated)
    return Fluctuation(window, path, p_value, float(critical), float(published))
