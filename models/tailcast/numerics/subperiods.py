"""A backtest's scores, repeated for each of its subperiods."""

from collections.abc import Callable

import pandas as pd

from tailcast.data.calendars import label
from tailcast.numerics.tracks import Track
from tailcast.specs import Backtest, Sample


def by_subperiod(
    name: str, backtest: Backtest, track: Track, score: Callable[[Sample], pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """The table `subperiod_<name>`, if there are subperiods. An open end is that of `track`."""
    parts = [score(span) for span in backtest.subperiods]
    for part, span in zip(parts, backtest.subperiods, strict=True):
        part.insert(0, "end", span.end or label(track.calendar[-1]))
        part.insert(0, "start", span.start or backtest.start)
    return {f"subperiod_{name}": pd.concat(parts, ignore_index=True)} if parts else {}
