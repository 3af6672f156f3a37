"""Boosted stumps (Friedman 2001, 2002), stored as one step function per predictor."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tailcast.analyses.risk_return.spec import Boosting
from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats, Ints

BINS = 256

# Values this close are one value that rounding has split, as in 0.3 - 0.1 and 0.2.
_SAME = 1e-10
# Residuals are counted in this fraction of the target's mean absolute deviation.
_RESOLUTION = 2.0**-36


class Binned(NamedTuple):
    """Predictors reduced to bin numbers, which are all that a stump sees."""

    codes: NDArray[np.uint8]
    """Predictors by rows."""
    cuts: Floats
    """Predictors by `BINS`: each bin's upper edge. From the last bin on it is the largest float."""


def bin_columns(columns: Floats) -> Binned:
    """Give each distinct value a bin or, where there are too many, each bin as many rows."""
    rows, predictors = columns.shape
    codes = np.empty((predictors, rows), dtype=np.uint8)
    cuts = np.full((predictors, BINS), np.finfo(np.float64).max)
    for predictor, values in enumerate(columns.T):
        order = np.argsort(values)
        ranked = values[order]
        typical = max(abs(ranked[rows // 10]), abs(ranked[-1 - rows // 10]))
        slack = _SAME * (np.abs(ranked[1:]) + typical)
        edges = np.flatnonzero(np.diff(ranked) > slack)
        if len(edges) >= BINS:
            edges = edges[np.diff((edges + 1) * BINS // rows, prepend=0) > 0]
        # The slack sends a later value that lies exactly halfway to the same side in any units.
        cuts[predictor, : len(edges)] = (ranked[edges] + ranked[edges + 1] + slack[edges]) / 2
        codes[predictor, order] = np.searchsorted(cuts[predictor], ranked)
    return Binned(codes, cuts)


class StepFunctions(NamedTuple):
    """A sum of stumps: `levels[j, b]` is added where predictor j falls in bin b of `cuts[j]`."""

    cuts: Floats
    levels: Floats

    def effect(self, predictor: int, values: Floats) -> Floats:
        """One predictor's part of the prediction, at each value."""
        effects: Floats = self.levels[predictor, np.searchsorted(self.cuts[predictor], values)]
        return effects

    def predict(self, columns: Floats) -> Floats:
        """The sum of the effects, for rows by predictors."""
        total = np.zeros(len(columns))
        for predictor, values in enumerate(columns.T):
            total += self.effect(predictor, values)
        return total

    def partial_dependence(self, columns: Floats) -> "StepFunctions":
        """Functions whose `effect` is the mean prediction over the rows of `columns` with that
        one predictor set to the value."""
        means = np.array([self.effect(j, values).mean() for j, values in enumerate(columns.T)])
        return StepFunctions(self.cuts, self.levels + (means.sum() - means)[:, None])


def _blocks(rows: float, boosting: Boosting) -> int:
    """For `kernels.grow`. More blocks mean fewer passes over the rows and more over the bins."""
    if boosting.loss != "absolute" or boosting.subsample != 0.5:
        return 0
    return 4 if rows < 2000 else 8 if rows < 6000 else 16


@dataclass(frozen=True, eq=False)
class Stumps:
    """The trees of one fit, in order. Steps and error reductions are in the target's units."""

    cuts: Floats
    start: float
    cells: Ints
    """predictor * BINS + the last bin on the left."""
    lefts: Floats
    rights: Floats
    gains: Floats
    error_reductions: Floats

    @classmethod
    def fit(
        cls, binned: Binned, target: Floats, boosting: Boosting, stream: np.random.Generator
    ) -> Self:
        """Each tree splits a subsample's gradients by least squares, and steps by its leaves'
        median residuals under absolute loss or their means under squared loss."""
        from tailcast.analyses.risk_return.kernels import grow

        size = int(boosting.subsample * len(target))
        if size < 2 * boosting.min_leaf:
            raise FitError(f"{len(target)} rows are too few to fill two leaves of a tree.")
        absolute = boosting.loss == "absolute"
        start = float(np.median(target) if absolute else target.mean())
        unit = float(np.abs(target - start).mean()) * _RESOLUTION or 1.0
        cells, (lefts, rights, gains, reductions) = grow(
            binned.codes,
            np.rint((target - start) / unit).astype(np.int64),
            boosting.trees,
            boosting.learning_rate,
            size,
            boosting.min_leaf,
            absolute,
            _blocks(len(target), boosting),
            stream.integers(2**64, dtype=np.uint64),
        )
        per_row = reductions * unit / len(target)
        if -per_row.cumsum().min() > 10 * unit / _RESOLUTION:
            raise FitError(
                "Boosting diverged. Lower learning_rate, or raise subsample or min_leaf."
            )
        return cls(binned.cuts, start, cells, lefts * unit, rights * unit, gains, per_row)

    def functions(self, trees: int | None = None) -> StepFunctions:
        """The model after the first `trees` trees. The constant goes with the first predictor."""
        rises = self.rights[:trees] - self.lefts[:trees]
        jumps = np.bincount(self.cells[:trees] + 1, rises, self.cuts.size)
        levels = np.cumsum(jumps.reshape(self.cuts.shape), axis=1, dtype=np.float64)
        levels[0] += self.start + self.lefts[:trees].sum()
        return StepFunctions(self.cuts, levels)

    def _shares(self, by_tree: Floats) -> Floats:
        totals = np.bincount(self.cells // BINS, by_tree, len(self.cuts))
        whole = totals.sum()
        return totals / whole if whole > 0 else np.full(len(totals), 1 / len(totals))

    @property
    def influence(self) -> Floats:
        """Each predictor's share of the gain from all splits."""
        return self._shares(self.gains)

    @property
    def error_reduction(self) -> Floats:
        """Each predictor's share of the fall in mean absolute error over all rows."""
        return self._shares(self.error_reductions)


def fit_seconds(rows: float, predictors: int, boosting: Boosting) -> float:
    """About how long binning and one fit take."""
    blocks = _blocks(rows, boosting)
    tallied = 1 / (2 * blocks) if blocks else boosting.subsample
    per_tree = rows * (1.1 + 0.3 * predictors * tallied) + (70 + 8 * blocks) * predictors + 400
    return 1e-9 * boosting.trees * per_tree + 1e-4 * predictors
