"""Hansen, Lunde and Nason's (2011) model confidence set, with their range statistic."""

from itertools import combinations

import numpy as np

from tailcast.evaluation.breaches import SIZE
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.loss_tests import (
    FEWEST_BLOCKS,
    TIE,
    are_identical,
    block_numbers,
    memory_length,
)
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.bootstrap import default_block_length, upper_tail_p
from tailcast.numerics.execution import random_stream

MOST_BOOTSTRAPPED = 50
"""arch holds every pair of methods for every draw in memory."""


def distinct_forecasts(forecasts: Floats, outcomes: Floats) -> tuple[list[int], Ints]:
    """The rows that repeat no earlier one, and each row's place among them."""
    firsts: list[int] = []
    places = np.empty(len(forecasts), dtype=np.int64)
    for row, values in enumerate(forecasts):
        twins = (
            at
            for at, first in enumerate(firsts)
            if are_identical(values - forecasts[first], outcomes)
        )
        places[row] = next(twins, len(firsts))
        if places[row] == len(firsts):
            firsts.append(row)
    return firsts, places


def set_block_length(forecasts: Floats, outcomes: Floats, horizon: int) -> float:
    """The median memory of the forecasts' gaps, capped to leave enough blocks to flip."""
    n = len(outcomes)
    gaps = forecasts - forecasts.mean(axis=0)
    memory = float(np.median([memory_length(gap, outcomes, horizon) for gap in gaps]))
    return min(memory, max(float(np.sqrt(n)), 2 * horizon), n / FEWEST_BLOCKS)


def sign_flip_p_values(losses: Floats, block_length: float, draws: Draws) -> Floats:
    """For each row of `losses`, the largest size at which it stays in the set.

    A pair's statistic is its summed loss difference over that difference's Euclidean length, which
    flipping signs leaves alone. The flips, by block, carry any serial correlation.
    """
    blocks = block_numbers(losses.shape[1], block_length)
    sums = np.stack([np.bincount(blocks, row) for row in losses])
    lengths = np.stack([np.linalg.norm(losses - row, axis=1) for row in losses])
    lengths[lengths <= 1e-12 * losses.max()] = np.inf
    totals, flipped = sums.sum(axis=1), sums @ draws.signs(sums.shape[1])
    excess = (totals[:, None] - totals) / lengths

    left, worst_first, statistics = list(range(len(losses))), [], []
    while len(left) > 1:
        worst_excess = excess[np.ix_(left, left)].max(axis=1)
        statistics.append(worst_excess.max())
        # Losses that differ by a constant tie on the statistic; the higher loss goes first.
        tied = worst_excess >= statistics[-1] * TIE
        worst_first.append(left.pop(int(np.where(tied, totals[left], -np.inf).argmax())))

    # Putting the methods back, best first, builds each step's simulated range from the last.
    p_values, simulated = np.ones(len(losses)), np.zeros(draws.count)
    for method, statistic in zip(worst_first[::-1], statistics[::-1], strict=True):
        ranges = np.abs(flipped[left] - flipped[method]) / lengths[method, left, None]
        simulated = np.maximum(simulated, ranges.max(axis=0))
        p_values[method] = upper_tail_p(statistic * TIE, simulated)
        left.append(method)
    p_values[worst_first] = np.maximum.accumulate(p_values[worst_first])
    return p_values


def bootstrap_p_values(losses: Floats, horizon: int, seed: int, resamples: int = 1000) -> Floats:
    """arch's stationary-bootstrap p-values; NaN where it cannot give them."""
    methods, n = losses.shape
    if not 2 <= methods <= MOST_BOOTSTRAPPED or any(
        np.ptp(first - second) <= 1e-9 * losses.mean() for first, second in combinations(losses, 2)
    ):
        return np.full(methods, np.nan)
    from arch.bootstrap import MCS

    block = max(default_block_length(n), 2 * horizon)
    mcs = MCS(losses.T, SIZE, resamples, block, seed=random_stream(seed, "confidence_set"))
    mcs.compute()
    p_values: Floats = mcs.pvalues["Pvalue"].sort_index().to_numpy(np.float64)
    return p_values
