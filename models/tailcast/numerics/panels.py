"""Series of the same period, side by side."""

from collections.abc import Mapping

import pandas as pd

from tailcast.data.calendars import ordinals, periods_of
from tailcast.errors import InputError
from tailcast.numerics.design import require_no_gap, require_one_frequency, sample_bounds, span_of
from tailcast.specs import Sample


def common_rows(series: Mapping[str, pd.Series], sample: Sample) -> pd.DataFrame:
    """The sample's periods that every series covers. A gap is refused, except between days."""
    frequency = require_one_frequency(series)
    first, last = sample_bounds(sample, frequency)
    frame = pd.concat(series, axis=1, join="inner").sort_index()
    complete = ordinals(frame.dropna().index)
    if not len(complete) or complete[0] > last or complete[-1] < first:
        spans = "; ".join(f"{name} covers {span_of(s)}" for name, s in series.items())
        raise InputError(f"The sample holds no row that all series cover: {spans}.")
    rows = ordinals(frame.index)
    frame = frame[(rows >= max(first, complete[0])) & (rows <= min(last, complete[-1]))]
    if frequency == "daily":
        return frame.dropna()
    for name, column in frame.items():
        require_no_gap(str(name), column.to_numpy(), periods_of(frame))
    return frame
