"""Row indices that resample a time series without destroying its short-run dependence.

arch yields one resample per Python step; these give many at once, as `draws` by `rows`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tailcast.numerics.arrays import Floats, Ints

_CELLS_PER_BATCH = 2**20


def default_block_length(rows: int) -> int:
    """The cube root of the sample size, the rate that is best for estimating a variance."""
    return max(1, round(rows ** (1 / 3)))


def stationary_indices(
    generator: np.random.Generator, rows: int, block_length: float, draws: int
) -> Ints:
    """Politis and Romano's (1994) bootstrap: wrapped blocks of geometric length with this mean."""
    positions = np.arange(rows)
    uniforms = generator.random((draws, rows)) * block_length
    uniforms[:, 0] /= block_length
    block_starts = np.maximum.accumulate(np.where(uniforms < 1, positions, 0), axis=1)
    # Given that it opened a block, a scaled draw is again uniform, so it also picks the row.
    first_rows = (np.take_along_axis(uniforms, block_starts, axis=1) * rows).astype(np.int64)
    indices: Ints = (first_rows + positions - block_starts) % rows
    return indices


def batch_sizes(draws: int, cells_per_draw: int) -> Iterator[int]:
    """Split `draws` so that memory does not grow with their number."""
    size = max(1, _CELLS_PER_BATCH // cells_per_draw)
    for done in range(0, draws, size):
        yield min(size, draws - done)


def resampled_means(
    generator: np.random.Generator, values: Floats, block_length: float, draws: int
) -> Floats:
    """Column means of `values` (rows by columns) under the stationary bootstrap, one row a draw."""
    rows = len(values)
    means = []
    for size in batch_sizes(draws, rows):
        cells = stationary_indices(generator, rows, block_length, size)
        cells += rows * np.arange(size)[:, None]
        counts = np.bincount(cells.ravel(), minlength=size * rows).reshape(size, rows)
        means.append(counts @ values / rows)
    return np.concatenate(means)


def upper_tail_p(observed: float, simulated: Floats) -> float:
    """The Monte Carlo p-value, which counts the observed statistic among the draws."""
    return (1 + int(np.count_nonzero(simulated >= observed))) / (1 + len(simulated))


class Tested(NamedTuple):
    """A test's outcome. Both are NaN where it cannot be made."""

    statistic: float = np.nan
    p_value: float = np.nan
