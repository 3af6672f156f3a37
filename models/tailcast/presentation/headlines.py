"""The few outputs that sum up a forecast."""

import math
from collections.abc import Collection, Iterator

from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.fan import nearest
from tailcast.presentation.charts.forecasts import watched_measures

Key = tuple[str, float | None]
"""A measure and its level."""

QUANTILE: Key = ("quantile", 0.05)
SHORTFALL: Key = ("expected_shortfall", 0.025)


def keys_of(rows: Rows) -> list[Key]:
    """The outputs that some forecast rows have."""
    outputs = rows.frame[["measure", "level"]].drop_duplicates().to_numpy()
    return [(measure, None if math.isnan(level) else level) for measure, level in outputs]


def headline_keys(outputs: Collection[Key]) -> Iterator[Key]:
    """One or two of them, the most telling first."""
    measures = watched_measures({measure for measure, _ in outputs})
    levels = [level for measure, level in outputs if measure == "quantile" and level is not None]
    for measure in sorted(measures, key=lambda measure: not measure.startswith("p_")):
        yield measure, nearest(levels, 0.05) if measure == "quantile" else None
    if measures == ["quantile"] and 0.5 in levels and nearest(levels, 0.05) != 0.5:
        yield "quantile", 0.5


def leading_key(outputs: Collection[Key]) -> Key:
    """The one by which series are compared: the 5% quantile, if there is one."""
    return QUANTILE if QUANTILE in outputs else next(headline_keys(outputs))
