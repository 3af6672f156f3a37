"""Quantiles of simulated statistics, and their Monte Carlo error, in fixed memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tailcast.numerics.arrays import Floats, Ints

_BINS = 2048
_LOWEST, _STEP = np.log(1e-3), np.log(1e8) / _BINS
_LOG_EDGES = _LOWEST + _STEP * np.arange(_BINS + 1)


@dataclass(eq=False)
class Histogram:
    """Counts of values from 0.001 to 100,000, in bins 0.9% wide that are read by interpolation."""

    counts: Ints = field(default_factory=lambda: np.zeros(_BINS, np.int64))

    def add(self, values: Floats) -> None:
        """Values outside the range count in the end bins."""
        bins = (np.log(np.maximum(values, 1e-3)) - _LOWEST) / _STEP
        np.add.at(self.counts, np.minimum(bins.astype(np.int64), _BINS - 1), 1)

    def _cumulative(self) -> Floats:
        shares: Floats = np.append(0, self.counts.cumsum()) / self.counts.sum()
        return shares

    def quantile(self, level: float) -> float:
        """Interpolated on the logarithmic scale."""
        return float(np.exp(np.interp(level, self._cumulative(), _LOG_EDGES)))

    def share_above(self, value: float) -> float:
        """The inverse of `quantile`, as an upper tail."""
        return float(1 - np.interp(np.log(value), _LOG_EDGES, self._cumulative()))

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
        whole = Histogram.pooled(batches)
        quantile, draws, tail = whole.quantile(level), whole.counts.sum(), 1 - level
        excess = np.array([b.counts.sum() * (b.share_above(quantile) - tail) for b in batches])
        between = excess @ excess * len(batches) / max(len(batches) - 1, 1)
        deviation = np.sqrt(max(between, draws * level * tail)) / draws
        # A tail falls off about exponentially, so the slope is read on a logarithmic scale.
        rise = whole.quantile(1 - tail / 1.5) - whole.quantile(1 - tail * 1.5)
        return quantile, float(deviation * rise / (2 * np.log(1.5) * tail))
