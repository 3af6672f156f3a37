"""Functions of a series' own past. None reads a later period."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from tailcast.data.expressions import dimensions
from tailcast.data.expressions.arithmetic import apply
from tailcast.data.expressions.values import Dated, on_calendar, shared_frequency
from tailcast.errors import InputError


def _apply(operation: str, *operands: Dated | float) -> Dated:
    result = apply(operation, *operands)
    assert isinstance(result, Dated)
    return result


def lag(x: Dated, n: int = 1) -> Dated:
    """Each value `n` rows later. Except for days, that reaches past the data's end."""
    if x.frequency == "daily":
        return x.at(x.periods[n:], x.values[: max(len(x.values) - n, 0)])
    beyond = (x.periods[-1:, None] + np.arange(1, n + 1)).ravel()
    return x.at(np.append(x.periods, beyond)[n:], x.values)


def diff(x: Dated, n: int = 1) -> Dated:
    """The change over `n` rows."""
    return _apply("-", x, lag(x, n))


def logdiff(x: Dated, n: int = 1) -> Dated:
    """The log return over `n` rows, as a decimal."""
    return replace(diff(_apply("log", x), n), dimension=dimensions.DECIMAL)


def returns(price: Dated, n: int = 1) -> Dated:
    """The simple return over `n` rows, as a decimal. Only the last price may be zero."""
    price.refuse(price.values < 0, "returns needs a price, but this is negative in {when}.")
    is_divisor = price.periods < price.trimmed().periods.max(initial=-(2**62))
    price.refuse(
        (price.values == 0) & is_divisor, "returns needs a price, but this is 0 in {when}."
    )
    simple = _apply("-", _apply("/", price, lag(price, n)), 1.0)
    return replace(simple, dimension=dimensions.DECIMAL)


def rolling(statistic: Literal["mean", "sum", "std"], x: Dated, n: int) -> Dated:
    """The statistic over the last `n` rows, this one included."""
    x.refuse(np.abs(x.values) > 1e150, "The values are too large to add up in {when}.")
    return x.holding(getattr(pd.Series(x.values).rolling(n), statistic)().to_numpy())


def detrend(x: Dated, n: int) -> Dated:
    """`x` less the mean of its `n` previous values."""
    return _apply("-", x, lag(rolling("mean", x, n)))


def fill(x: Dated, n: int = 1) -> Dated:
    """Carry values forward, but never past the table's last row, where data are not yet due."""
    if n == 0 or not len(x.periods):
        return x
    whole = on_calendar(x.frequency, x.periods, x.values)
    periods, values = whole.periods, whole.values
    if x.frequency == "daily":
        present, weekday = ~np.isnan(values), (periods + 3) % 7
        has_weekends = np.logical_or.accumulate(present & (weekday == 6))
        due = present | (weekday < 5) | has_weekends
        periods, values = periods[due], values[due]
    return x.at(periods, np.asarray(pd.Series(values).ffill(limit=n), np.float64))


def splice(a: Dated, b: Dated) -> Dated:
    """`a`, continued by `b` after its last value."""
    shared_frequency([a, b])
    a = a.trimmed()
    if not len(a.periods):
        return b
    later = b.periods > a.periods[-1]
    periods = np.concatenate([a.periods, b.periods[later]])
    values = np.concatenate([a.values, b.values[later]])
    if a.frequency != "daily":
        between = np.arange(a.periods[-1] + 1, b.periods[0] if len(b.periods) else a.periods[-1])
        periods = np.insert(periods, len(a.periods), between)
        values = np.insert(values, len(a.periods), np.full(len(between), np.nan))
    dimension = dimensions.after("splice", [a.dimension, b.dimension])
    through = max(a.known_through, b.known_through)
    return replace(a, known_through=through, dimension=dimension).at(periods, values)


def transform(x: Dated) -> Dated:
    """Apply the column's FRED-MD code (McCracken and Ng, 2016)."""
    match x.transform_code:
        case 1:
            return x.holding(x.values)
        case 2:
            return diff(x)
        case 3:
            return diff(diff(x))
        case 4:
            return _apply("log", x)
        case 5:
            return logdiff(x)
        case 6:
            return diff(logdiff(x))
        case 7:
            return diff(_apply("/", x, lag(x)))
    raise InputError("transform takes a plain column that has a FRED-MD transform code.")
