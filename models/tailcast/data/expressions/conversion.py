"""From a finer frequency to months or quarters, leaving out periods that are not whole."""

import datetime as dt
from dataclasses import replace

import numpy as np

from tailcast.data.calendars import PANDAS_CODES, Frequency, from_ordinals, ordinals
from tailcast.data.expressions.arithmetic import apply
from tailcast.data.expressions.values import Dated, on_calendar
from tailcast.errors import InputError
from tailcast.numerics.arrays import Ints

HOWS = ("last", "mean", "sum", "compound")


def _recount(periods: Ints, source: Frequency, target: Frequency) -> Ints:
    """The `target` period that holds each period's last day."""
    return ordinals(from_ordinals(periods, source).asfreq(PANDAS_CODES[target], how="E"))


def _neighbours(x: Dated) -> Ints:
    """The periods just before the first row and after the last, where a row could have been."""
    if x.frequency != "daily":
        return np.array([x.periods[0] - 1, x.periods[-1] + 1])
    has_sundays = ((x.periods + 3) % 7 == 6).tolist()
    first, through = np.array([x.periods[0], x.known_through]).astype("datetime64[D]")
    if any(has_sundays[:14]):
        before = first - 1
    else:
        # A market that opens the day after New Year's Day has missed nothing.
        new_year = first.astype("datetime64[Y]").astype(dt.date)
        closed = [np.busday_offset(new_year, 0, roll="forward")] if new_year.weekday() != 5 else []
        before = np.busday_offset(first, -1, roll="forward", holidays=closed)
    after = through + 1 if any(has_sundays[-14:]) else np.busday_offset(through, 1, "backward")
    return np.array([before, after]).astype(np.int64)


def convert(target: Frequency, x: Dated, how: str) -> Dated:
    """`x` by whole months or quarters. Percent compounds as percent, and amounts add up."""
    if x.frequency == target:
        return x
    if x.frequency == "quarterly":
        raise InputError("Quarterly data cannot be made monthly. Make the other series quarterly.")
    x = x.trimmed()
    if not len(x.periods):
        return on_calendar(target, x.periods, x.values)
    periods, starts, counts = np.unique(
        _recount(x.periods, x.frequency, target), return_index=True, return_counts=True
    )
    if how == "last":
        values = x.values[starts + counts - 1]
    elif how == "compound" and x.dimension.kind != "amount":
        decimals = x.values / x.dimension.scale
        x.refuse(decimals < -1, '"compound" meets a loss of over 100% in {when}. Use x / 100.')
        values = (np.multiply.reduceat(1 + decimals, starts) - 1) * x.dimension.scale
    else:
        values = np.add.reduceat(x.values, starts) / (counts if how == "mean" else 1)
    has_gap = np.logical_or.reduceat(np.isnan(x.values), starts)
    Dated(target, periods, values).refuse(
        np.isinf(values) | (np.isnan(values) & ~has_gap), "The result is too large in {when}."
    )
    before, after = _recount(_neighbours(x), x.frequency, target)
    whole = (periods < after) & ((periods > before) | (how == "last"))
    return replace(on_calendar(target, periods[whole], values[whole]), dimension=x.dimension)


def realized_cov(x: Dated, y: Dated) -> Dated:
    """Monthly sums of daily products, not demeaned."""
    if {x.frequency, y.frequency} != {"daily"}:
        raise InputError("Realized variances and covariances need daily returns.")
    products = apply("*", x, y)
    assert isinstance(products, Dated)
    return convert("monthly", products, "sum")


def realized_var(x: Dated) -> Dated:
    """Monthly sums of daily squares, not demeaned."""
    return realized_cov(x, x)
