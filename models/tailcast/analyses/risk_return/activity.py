"""Does the activity index move with consumption? Rossi and Timmermann's table 4."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tailcast.analyses.risk_return.spec import Activity
from tailcast.core.inputs import Inputs
from tailcast.core.panels import common_rows
from tailcast.core.specs import Sample
from tailcast.data.checks import require_variation
from tailcast.errors import InputError
from tailcast.numerics.regression import default_lags, regress


class ActivityRow(NamedTuple):
    """How the index's change moves with one series' growth over one horizon."""

    consumption: str
    horizon: int
    n: int
    correlation: float
    p_value: float
    level_correlation: float
    """With the index's mean over those periods, for an index that already measures growth."""


def activity_rows(activity: Activity, sample: Sample, inputs: Inputs) -> Iterator[ActivityRow]:
    """Raises `InputError` for a series that is too short, or is not a level."""
    for name in activity.consumption:
        field = f"activity.consumption.{name}"
        pair = common_rows({key: inputs.series[key] for key in ("activity.index", field)}, sample)
        index, level = pair.to_numpy(np.float64).T
        if len(pair) < (needed := 12 + 4 * activity.horizons[-1]):
            raise InputError(
                f"{field} shares {len(pair)} rows with activity.index and needs at least "
                f"{needed}. Widen the sample or shorten activity.horizons."
            )
        if level.min() <= 0:
            raise InputError(f"{field} is not always positive. Give its level, not its growth.")
        for horizon in activity.horizons:
            change = index[horizon:] - index[:-horizon]
            growth = np.log(level[horizon:] / level[:-horizon])
            require_variation("The change in activity.index", change)
            require_variation(f"The growth of {field}", growth)
            # The changes overlap, so the errors need at least as many lags as they share periods.
            lags = default_lags(len(change)) + horizon
            p_value = regress(growth, change).p_values("newey_west", lags)[1]
            mean_index = np.convolve(index[1:], np.full(horizon, 1 / horizon), "valid")
            with_change, with_level = np.corrcoef([growth, change, mean_index])[0, 1:]
            yield ActivityRow(name, horizon, len(change), with_change, p_value, with_level)
