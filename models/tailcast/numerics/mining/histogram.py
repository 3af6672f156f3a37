"""Quantiles of simulated statistics, and their Monte Carlo error, in fixed memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tailcast.numerics.arrays import Floats, Ints

_BINS = 2048
_LOWEST, _STEP = np.log(1e-3), np.log(1e8) / _BINS
_LOG_EDGES = _LOWEST + _STEP * np.arange(_BINS + 1)


def _parts_above(value: float) -> Floats:
    """How much of each bin lies above the value."""
    parts: Floats = ((_LOG_EDGES[1:] - np.log(value)) / _STEP).clip(0, 1)
    return parts


@dataclass(eq=False)
class Histogram:
    """Counts of values from 0.001 to 100,000, in bins 0.9% wide that are read by interpolation."""

    counts: Ints = field(default_factory=lambda: np.zeros(_BINS, np.int64))

    def add(self, values: Floats) -> None:
        """Values outside the range count in the end bins."""
        bins = (np.log(np.maximum(values, 1e-3)) - _LOWEST) / _STEP
        np.add.at(self.counts, np.minimum(bins.astype(np.int64), _BINS - 1), 1)

    def quantiles(self, *levels: float) -> list[float]:
        """Interpolated on the logarithmic scale."""
        below = np.append(0, self.counts.cumsum())
        found: list[float] = np.exp(np.interp(levels, below / below[-1], _LOG_EDGES)).tolist()
        return found

    def share_above(self, value: float) -> float:
        """The inverse of `quantiles`, as an upper tail."""
        return float(self.counts @ _parts_above(value) / self.counts.sum())

    @staticmethod
    def pooled(batches: Sequence["Histogram"]) -> "Histogram":
        """One histogram of all the batches' values."""
        return Histogram(np.sum([batch.counts for batch in batches], axis=0))

    @staticmethod
    def pooled_quantile(batches: Sequence["Histogram"], level: float) -> tuple[float, float]:
        """The quantile of all the batches together, and its standard error.

        Draws within a batch may be dependent, so the variance of the share beyond the quantile
        is the binomial one or that seen between batches, whichever is larger.
        """
        counts, tail = np.array([batch.counts for batch in batches]), 1 - level
        whole, draws = Histogram(counts.sum(axis=0)), counts.sum()
        # A tail falls off about exponentially, so its slope is read on a logarithmic scale.
        low, quantile, high = whole.quantiles(1 - tail * 1.5, level, 1 - tail / 1.5)
        excess = counts @ (_parts_above(quantile) - tail)
        between = excess @ excess * len(batches) / max(len(batches) - 1, 1)
        deviation = np.sqrt(max(between, draws * level * tail)) / draws
        return quantile, float(deviation * (high - low) / (2 * np.log(1.5) * tail))
