"""Assets that are valued once a quarter but reported monthly, with zeros between the marks."""

import numpy as np
import pandas as pd

from tailcast.data.calendars import frequency_of, ordinals
from tailcast.numerics.arrays import Bools, Floats, Ints

UNMARKED = -1
_QUARTER, _FEWEST_MARKS = 3, 4


def mark_months(returns: Floats, periods: pd.PeriodIndex) -> Ints:
    """The one month of the quarter in which all returns before each row fell, if any."""
    found = np.full(len(returns) + 1, UNMARKED)
    if frequency_of(periods) == "monthly":
        moved = np.flatnonzero(np.abs(returns) > 0)
        months = ordinals(periods)[moved] % _QUARTER
        if len(moved) >= _FEWEST_MARKS and not np.ptp(months[:_FEWEST_MARKS]):
            last = np.append(moved[months != months[0]], len(returns))[0]
            found[moved[_FEWEST_MARKS - 1] + 1 : last + 1] = months[0]
    return found


def whole_quarters(horizon: int) -> int:
    """The shortest horizon, no shorter than this, that always holds the same number of marks."""
    return horizon + -horizon % _QUARTER


def is_due(marks: Floats | Ints, origins: Ints, horizon: int) -> Bools:
    """Whether the horizon holds as many marks as its longer `whole_quarters` do."""
    due: Bools = (marks != UNMARKED) & ((marks - origins - 1) % _QUARTER < horizon % _QUARTER)
    return due
