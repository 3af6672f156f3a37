"""The history that a set of holdings is forecast from, as it could be made at an origin."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.recipe import MINIMUM_ROWS
from tailcast.analyses.portfolio.filling import filled
from tailcast.analyses.portfolio.recipe import Recipe
from tailcast.data.calendars import label
from tailcast.data.names import listing
from tailcast.errors import FitError
from tailcast.forecasting.holding_units import hardly_loses
from tailcast.forecasting.holdings import Holdings
from tailcast.numerics.arrays import Bools, Floats, Ints

_LONGEST_PAUSE = 16


class Layout(NamedTuple):
    """What settles a history. Origins that share one share their work."""

    columns: tuple[int, ...]
    starts: tuple[int, ...]
    """The row from which each has unbroken returns of its own."""
    first: int
    fillings: tuple[tuple[tuple[int, ...], int], ...]
    """In turn, the positions of the columns that are filled from each other, and the last row that
    it is estimated from. Minor holdings join last, so that they change nothing of the others."""


def _renewed_at(start: int, origin: int) -> int:
    """When a filling was last made, if the youngest holding began at `start`.

    Each new one changes every young holding's outlook, which a backtest must make again. So it is
    renewed less often as the youngest grows up, and always within a quarter of its age.
    """
    pause = min(2 ** int(np.log2(max((origin + 1 - start) // 4, 1))), _LONGEST_PAUSE)
    return int(origin - (origin - start) % pause)


def _run_starts(returns: Floats) -> Ints:
    """For each cell, where its run of values began; the next row if it is missing."""
    following = np.arange(1, len(returns) + 1)[:, None]
    return np.maximum.accumulate(np.where(np.isnan(returns), following, 0))


@dataclass(frozen=True, eq=False)
class Histories:
    """Rows are those of the holdings' calendar, and an origin is the last row known."""

    holdings: Holdings
    mature: int
    """The number of rows beyond which a holding needs no longer history."""
    calm: float
    """The volatility below which one that hardly loses is cash."""
    seed: int
    recipe: Recipe

    @cached_property
    def starts(self) -> Ints:
        """Origins by holdings: where its own unbroken returns begin."""
        return _run_starts(self.holdings.own)

    @cached_property
    def _spliced_starts(self) -> Ints:
        return _run_starts(self.holdings.spliced)

    @cached_property
    def _counts(self) -> Ints:
        return np.cumsum(~np.isnan(self.holdings.spliced), axis=0)

    @cached_property
    def volatilities(self) -> Floats:
        """Origins by holdings, plainly from all returns so far. A few are taken about 0."""
        returns, counts = self.holdings.spliced, np.maximum(self._counts, 1)
        means, squares = (np.nancumsum(returns**power, axis=0) / counts for power in (1, 2))
        variances = squares - (counts >= MINIMUM_ROWS) * means**2
        volatilities: Floats = np.sqrt(np.where(variances > 1e-12 * squares, variances, 0))
        return volatilities

    @cached_property
    def _is_like_cash(self) -> Bools:
        is_calm: Bools = (self._counts >= MINIMUM_ROWS) & (self.volatilities <= self.calm)
        return is_calm & hardly_loses(self.holdings.spliced)

    def cash(self, weights: Floats, columns: Ints, origin: int) -> Bools:
        """Which of those positions only add interest. None does if they are most of the risk."""
        risks = np.abs(weights[columns]) * self.volatilities[origin, columns]
        cash: Bools = self._is_like_cash[origin, columns]
        return cash & bool(2 * risks[cash].sum() < risks.sum())

    def stakes(self, weights: Floats, columns: Ints, origin: int) -> Floats:
        """Those positions' rough risks, each on its own; 0 for cash and for a minor one."""
        sizes = np.abs(weights[columns])
        risks = sizes * self.volatilities[origin, columns] * ~self.cash(weights, columns, origin)
        if not risks.any():
            return sizes
        return np.where(risks < self.recipe.minor * risks[risks > 0].mean(), 0, risks)

    @cached_property
    def invested_at(self) -> int:
        """The first origin at which holdings with half of the weight, cash aside, have had the
        `MINIMUM_ROWS` returns that tell them from cash; 0 if there is none.
        """
        sizes = np.abs(self.holdings.earning) * ~self._is_like_cash
        present = (sizes * (self._counts >= MINIMUM_ROWS)).sum(axis=1)
        return int(np.argmax((present > 0) & (2 * present >= sizes.sum(axis=1))))

    def _reach(self, begins: Ints, stakes: Floats) -> int:
        """The first row. Earlier ones would be mostly made up, and yet pass for evidence."""
        order = np.argsort(begins, kind="stable")
        present = np.cumsum(stakes[order])[:-1] / stakes.sum()
        worth = np.minimum(present / self.recipe.present, 1) ** 2
        return int(begins.max() - round(worth @ np.diff(begins[order])))

    def held(self, weights: Floats, origin: int) -> Ints:
        """The holdings that are forecast: those with a weight, once they or a proxy exist."""
        return np.flatnonzero((weights != 0) & ~self.holdings.unborn[origin])

    def layout(self, weights: Floats, origin: int, *, whole: bool = False) -> Layout:
        """It reaches back as far as enough of the risk does, a young holding's by its proxy.

        The `whole` history is for stresses: it begins with any proxy, and is filled afresh.
        Raises `FitError` if the data at that origin cannot forecast those weights.
        """
        names, period = self.holdings.names, self.holdings.periods[origin]
        columns = self.held(weights, origin)
        if not len(columns):
            raise FitError(f"Nothing is held at {label(period)}.")
        starts, spliced = self.starts[origin, columns], self._spliced_starts[origin, columns]
        if len(absent := columns[spliced > origin]):
            raise FitError(f"{listing(names[at] for at in absent)} has no return for {period}.")
        stakes = self.stakes(weights, columns, _renewed_at(starts.max(), origin))
        begins = np.where(origin + 1 - starts < self.mature, spliced, starts)
        first = int(spliced[stakes > 0].min()) if whole else self._reach(begins, stakes)
        if origin + 1 - first < MINIMUM_ROWS:
            young = listing(names[at] for at in columns[spliced >= first])
            raise FitError(
                f"Most of the risk is in holdings with fewer than {MINIMUM_ROWS} returns by "
                f"{label(period)}. Give proxies to {young}."
            )
        turns = ((stakes > 0, stakes > 0), (stakes >= 0, stakes == 0))
        fillings = tuple(
            (tuple(np.flatnonzero(used).tolist()), origin if whole else _renewed_at(last, origin))
            for used, new in turns
            if (last := starts[new].max(initial=first)) > first
        )
        return Layout(tuple(columns.tolist()), tuple(starts.tolist()), first, fillings)

    def returns(self, layout: Layout, origin: int, *, expected: bool = False) -> Floats:
        """Rows from the layout's first to the origin, by its columns. `expected` adds no noise."""
        rows, columns = slice(layout.first, origin + 1), list(layout.columns)
        returns, seed = self.holdings.own[rows, columns], None if expected else self.seed
        starts = np.maximum(np.array(layout.starts) - layout.first, 0)
        for positions, last in layout.fillings:
            cells = slice(last + 1 - layout.first), (used := list(positions))
            own = np.ascontiguousarray(returns[cells])
            proxies = self.holdings.proxies[rows, columns][cells]
            returns[cells], starts[used] = filled(own, proxies, starts[used], seed), 0
        return np.ascontiguousarray(returns)
