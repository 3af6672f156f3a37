"""The periods that a column lacks between its first value and its last."""

import numpy as np

from tailcast.data.calendars import from_ordinals, labels, ordinals
from tailcast.data.dataset import Dataset

_LONGEST_HOLIDAY_DAYS = 11
_MOST_COLUMNS, _MOST_GAPS = 100, 10


def gaps(dataset: Dataset) -> dict[str, list[str]]:
    """The latest gaps of the first columns that have any, as `2024-03` or `2024-03 to 2024-05`."""
    rows, present = ordinals(dataset.frame.index), ~np.isnan(dataset.frame.to_numpy())
    longest_step = _LONGEST_HOLIDAY_DAYS if dataset.frequency == "daily" else 1
    may_have_gaps = ~present.all(axis=0) | (np.diff(rows) > longest_step).any()
    found: dict[str, list[str]] = {}
    for column in np.flatnonzero(may_have_gaps).tolist():
        held = rows[present[:, column]]
        if len(before := np.flatnonzero(np.diff(held) > longest_step)[-_MOST_GAPS:]):
            edges = (held[before] + 1, held[before + 1] - 1)
            spans = zip(*(labels(from_ordinals(e, dataset.frequency)) for e in edges), strict=True)
            name = str(dataset.frame.columns[column])
            found[name] = [" to ".join(dict.fromkeys(span)) for span in spans]
            if len(found) == _MOST_COLUMNS:
                break
    return found
