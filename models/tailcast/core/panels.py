"""Series of the same period, side by side."""

from collections.abc import Mapping

import pandas as pd

from tailcast.core.specs import Sample
from tailcast.data.alignment import aligned, no_common_row, require_no_gap, require_one_frequency
from tailcast.data.calendars import ordinals, periods_of


def common_rows(series: Mapping[str, pd.Series], sample: Sample) -> pd.DataFrame:
    """The sample's periods that every series covers. A gap is refused, except between days."""
    frequency = require_one_frequency(series)
    periods = periods_of(next(iter(series.values())))
    frame = pd.DataFrame({name: aligned(one, periods) for name, one in series.items()}, periods)
    complete = frame.dropna()
    if len(complete) and frequency != "daily":
        complete = frame.loc[complete.index[0] : complete.index[-1]]
    frame = complete[sample.holds(ordinals(complete.index), frequency)]
    if frame.empty:
        raise no_common_row(series)
    for name, column in frame.items():
        require_no_gap(str(name), column.to_numpy(), periods_of(frame))
    return frame
