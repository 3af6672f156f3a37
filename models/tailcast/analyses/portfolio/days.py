"""The holdings' daily returns, on one calendar and in the unit of the holdings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tailcast.analyses.outlook.alignment import period_sums
from tailcast.analyses.outlook.memory import combined
from tailcast.data.alignment import aligned
from tailcast.data.calendars import frequency_of, from_ordinals, ordinals
from tailcast.data.returns import require_returns
from tailcast.errors import InputError
from tailcast.forecasting.holding_units import is_interest
from tailcast.forecasting.holdings import Holdings, side_by_side
from tailcast.numerics.arrays import Bools, Floats, Ints

# The share of the risk that must have days at all, and of their weight before their mix begins.
_ENOUGH, _BEGUN = 0.5, 0.8


@dataclass(frozen=True, eq=False)
class Days:
    """A holding without daily returns has a column of NaN."""

    calendar: Ints
    returns: Floats
    """Days by holdings."""
    traded: Bools
    """Which of them are its own, and not only another market's."""
    covers: Bools
    """Periods by holdings: whether its days cover the period whole."""
    period_ends: Ints
    """Each period's last day."""

    @cached_property
    def begun(self) -> Bools:
        """Periods by holdings: whether its days have covered any period by then."""
        return np.logical_or.accumulate(self.covers)

    def through(self, origin: int) -> int:
        """How many days there are up to the end of that period."""
        return int(np.searchsorted(self.calendar, self.period_ends[origin], side="right"))

    def lately(self, columns: Ints, origin: int, count: int) -> Floats:
        """Those holdings' last so many days, up to the end of that period."""
        span = slice(max((stop := self.through(origin)) - 2 * count, 0), stop)
        traded = self.traded[span, columns].any(axis=1)
        return np.ascontiguousarray(self.returns[span, columns][traded][-count:])

    def telling(self, columns: Ints, stakes: Floats, origin: int) -> tuple[int, ...]:
        """Those of the holdings that have days, if they make up enough of the risk."""
        has_days = self.covers[origin, columns] & (stakes > 0)
        is_enough = stakes[has_days].sum() >= _ENOUGH * stakes.sum()
        return tuple(columns[has_days].tolist()) if is_enough else ()

    def mixed(self, columns: list[int], weights: Floats, origin: int) -> pd.Series | None:
        """The daily returns of those weights, which the outlook scales up to the whole."""
        if not columns:
            return None
        span = slice(0, self.through(origin))
        returns, sizes = self.returns[span, columns], np.abs(weights)
        begun = np.logical_or.accumulate(~np.isnan(returns))
        traded = self.traded[span, columns].any(axis=1)
        kept = traded & (combined(begun, sizes) >= _BEGUN * sizes.sum())
        totals = combined(np.nan_to_num(returns[kept]), weights)
        mixed = pd.Series(totals, from_ordinals(self.calendar[span][kept], "daily"))
        mixed.attrs["known_through"] = int(self.period_ends[origin])
        return mixed


def _unit_factor(own: Floats, sums: Floats) -> float:
    """Daily and longer returns are often in different units, which only their sizes can tell."""
    both = ~np.isnan(own + sums)
    sizes = np.abs(own[both]).sum(), np.abs(sums[both]).sum()
    return float(100.0 ** np.round(np.log(sizes[0] / sizes[1]) / np.log(100))) if all(sizes) else 1


def read_days(holdings: Holdings, daily: Mapping[str, pd.Series]) -> Days:
    """`daily` is by holding."""
    frequency, periods = frequency_of(holdings.periods), holdings.periods
    if daily and frequency == "daily":
        raise InputError("The holdings are already daily. Leave out the field daily.")
    ends = ordinals(periods.asfreq("D", how="E"))
    covers, factors = np.zeros(holdings.own.shape, np.bool_), np.ones(len(holdings.names))
    for at, name in enumerate(holdings.names):
        if (own := daily.get(name)) is None:
            continue
        if (given := frequency_of(own.index)) != "daily":
            raise InputError(f"daily.{name} is {given}. Give it daily returns, or leave it out.")
        used = own[ordinals(own.index) <= ends[-1]]
        if len(used) > 1 and used.std() > 0 and not is_interest(used, "percent"):
            require_returns(f"daily.{name}", used)
        sums = aligned(period_sums(own, frequency), periods)
        covers[:, at], factors[at] = ~np.isnan(sums), _unit_factor(holdings.own[:, at], sums)
    calendar = np.unique(
        np.concatenate([ends[:0], *(ordinals(one.index) for one in daily.values())])
    )
    returns = side_by_side([daily.get(name) for name in holdings.names], calendar, "daily")
    traded = np.zeros(returns.shape, np.bool_)
    for at, name in enumerate(holdings.names):
        if name in daily:
            traded[np.searchsorted(calendar, ordinals(daily[name].index)), at] = True
    return Days(calendar, returns * factors, traded, covers, ends)
