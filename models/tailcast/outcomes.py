"""What came about after the origins on a model's record."""

import numpy as np
import pandas as pd

from tailcast.data.calendars import labels, parse_period, periods_of, step_ahead
from tailcast.numerics.forecaster import Methods

OUTCOME_KEY = ["series", "origin", "horizon", "measure"]


def outcomes_table(methods: Methods, first_origin: str, last_origin: str) -> pd.DataFrame:
    """`realized` by `OUTCOME_KEY`. Daily outcomes also have the `day` on which they fell."""
    parts, seen = [], set()
    for forecaster in methods.forecasters:
        design = forecaster.design
        first, last = (
            parse_period(o, design.frequency, "end") for o in (first_origin, last_origin)
        )
        rows = np.flatnonzero((design.origins >= first) & (design.origins <= last))
        origins, realized = design.origins[rows], forecaster.realized(rows)
        named = labels(origins)
        for column, (measure, _, horizon) in enumerate(forecaster.outputs):
            # Methods and levels share their outcomes, unless their spans differ.
            if (key := (forecaster.series, horizon, measure, tuple(named))) in seen:
                continue
            seen.add(key)
            days = None
            if design.frequency == "daily":
                days = labels(step_ahead(periods_of(design.observed), origins, horizon))
            dated = {"origin": pd.array(named, dtype="str"), "realized": realized[:, column]}
            constant = {"series": forecaster.series, "horizon": horizon, "measure": measure}
            parts.append(pd.DataFrame({**dated, **constant, "day": days}))
    return pd.concat(parts).dropna(subset="realized").drop_duplicates(OUTCOME_KEY)
