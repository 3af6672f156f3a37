"""Assets that are valued once a quarter but reported monthly, with zeros between the marks."""

import numpy as np

from tailcast.data.calendars import ordinals
from tailcast.forecasting.design import Design
from tailcast.numerics.arrays import Ints

QUARTER, UNMARKED = 3, -1
_FEWEST_MARKS = 4


def mark_months(design: Design) -> Ints:
    """At each origin, the one month of the quarter in which all returns so far fell, if any."""
    found = np.full(len(design) + 1, UNMARKED)
    if design.frequency == "monthly":
        moved = np.flatnonzero(design.target)
        months = ordinals(design.periods)[moved] % QUARTER
        if len(moved) >= _FEWEST_MARKS and not np.ptp(months[:_FEWEST_MARKS]):
            last = np.append(moved[months != months[0]], len(design))[0]
            found[moved[_FEWEST_MARKS - 1] + 1 : last + 1] = months[0]
    return found


def whole_quarters(horizon: int) -> int:
    """The shortest horizon, no shorter than this, that always holds the same number of marks."""
    return horizon + -horizon % QUARTER
