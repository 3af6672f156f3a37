"""The history that a set of holdings is forecast from, as it could be made at an origin."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.recipe import MINIMUM_ROWS
from tailcast.analyses.portfolio.filling import filled
from tailcast.data.calendars import label
from tailcast.data.names import listing
from tailcast.errors import FitError
from tailcast.forecasting.holdings import Holdings
from tailcast.numerics.arrays import Floats, Ints

_LONGEST_PAUSE = 16


class Layout(NamedTuple):
    """What settles a history. Origins that share one share their work."""

    columns: tuple[int, ...]
    starts: tuple[int, ...]
    """The row from which each has unbroken returns of its own."""
    first: int
    filled_at: int
    """The last row that the filling is estimated from; 0 if nothing is filled."""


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
    seed: int

    @cached_property
    def starts(self) -> Ints:
        """Origins by holdings: where its own unbroken returns begin."""
        return _run_starts(self.holdings.own)

    @cached_property
    def _spliced_starts(self) -> Ints:
        return _run_starts(self.holdings.spliced)

    def held(self, weights: Floats, origin: int) -> Ints:
        """The holdings that are forecast: those with a weight, once they or a proxy exist."""
        return np.flatnonzero((weights != 0) & ~self.holdings.unborn[origin])

    def layout(self, columns: Ints, origin: int, *, whole: bool = False) -> Layout:
        """It begins with the oldest holding, or earlier if that is young and all have proxies.

        The `whole` history is for replays: it begins with any proxy, and is filled afresh.
        """
        names, period = self.holdings.names, self.holdings.periods[origin]
        if not len(columns):
            raise FitError(f"Nothing is held at {label(period)}.")
        starts, spliced = self.starts[origin, columns], self._spliced_starts[origin, columns]
        if len(absent := columns[spliced > origin]):
            raise FitError(f"{listing(names[at] for at in absent)} has no return for {period}.")
        first = starts.min()
        if whole or origin + 1 - first < self.mature:
            first = min(first, spliced.min() if whole else spliced.max())
        if origin + 1 - first < MINIMUM_ROWS:
            raise FitError(
                f"No holding has {MINIMUM_ROWS} returns by {label(period)}. Give them proxies."
            )
        # Each new filling changes every young holding's outlook, which a backtest must make again.
        # So it is renewed less often as the youngest grows up, and always within a quarter its age.
        age = origin + 1 - starts.max()
        pause = min(2 ** int(np.log2(max(age // 4, 1))), _LONGEST_PAUSE)
        filled_at = origin if whole else origin - (origin - starts.max()) % pause
        is_filled = starts.max() > first
        return Layout(
            tuple(columns.tolist()), tuple(starts.tolist()), int(first), int(filled_at * is_filled)
        )

    def returns(self, layout: Layout, origin: int, *, expected: bool = False) -> Floats:
        """Rows from the layout's first to the origin, by its columns. `expected` adds no noise."""
        columns, known = list(layout.columns), layout.filled_at + 1 - layout.first
        returns = self.holdings.own[layout.first : origin + 1, columns]
        if layout.filled_at:
            proxies = self.holdings.proxies[layout.first : layout.filled_at + 1, columns]
            starts = np.maximum(np.array(layout.starts) - layout.first, 0)
            own = np.ascontiguousarray(returns[:known])
            returns[:known] = filled(own, proxies, starts, None if expected else self.seed)
        return np.ascontiguousarray(returns)
