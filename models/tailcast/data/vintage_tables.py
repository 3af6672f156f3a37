"""An expression as it stood on a day, and every value that it has had."""

import datetime as dt
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from tailcast.data.alignment import aligned
from tailcast.data.calendars import frequency_of, from_ordinals, labels, last_days, ordinals
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used, evaluate
from tailcast.data.timeline import Timeline
from tailcast.errors import InputError, remedy


def published_by(
    expression: str, datasets: Mapping[str, Dataset], moment: dt.datetime
) -> dict[str, Dataset]:
    """The datasets that the expression reads, each in the vintage that was current then."""
    for name in sorted({name for name, _ in columns_used(expression)} & datasets.keys()):
        if not (history := datasets[name].history):
            raise InputError(
                f"{name} has no publication history. Read it from a real-time file, or as "
                'tailcast.read({"2024-01-25": frame, …}).'
            )
        if history[0].at > moment:
            raise InputError(
                f"No vintage of {name} had been published by {moment:%Y-%m-%d}: the first is of "
                f"{history[0].at:%Y-%m-%d}. An upload can be dated with "
                + remedy("published_at.", on_screen="“Published on”.")
            )
    then = Timeline(datasets, [expression]).at(moment)
    for name, column in sorted(columns_used(expression)):
        if name in then and column in datasets[name].frame and column not in then[name].frame:
            raise InputError(
                f"The vintage of {name} that was current on {moment:%Y-%m-%d} has no column "
                f"{column!r}, though today's has."
            )
    return then


def revisions_table(expression: str, datasets: Mapping[str, Dataset]) -> pd.DataFrame:
    """A row for each period and each vintage that gave it another value, in that order."""
    latest, timeline = evaluate(expression, datasets), Timeline(datasets, [expression])
    if not timeline.columns:
        raise InputError("No dataset in the expression has a publication history.")
    frequency = frequency_of(latest.index)
    known = pd.Series(np.nan, latest.index)
    periods, days, values, changes = [], [], [], []
    for at, then in timeline.readings(partial(evaluate, expression)):
        if frequency_of(then.index) == frequency:
            before = aligned(known, then.index)
            is_new = then.notna().to_numpy() & (then.to_numpy() != before)
            periods.append(ordinals(then.index)[is_new])
            days.append(np.full(is_new.sum(), str(at.date())))
            values.append(then.to_numpy()[is_new])
            changes.append(values[-1] - before[is_new])
            known = then.combine_first(known).sort_index()
    order = np.concatenate(periods).argsort(kind="stable")
    dated = from_ordinals(np.concatenate(periods)[order], frequency)
    table = pd.DataFrame({"period": labels(dated), "date": last_days(dated)}, dtype="str")
    return table.assign(
        release=table.groupby("period").cumcount() + 1,
        published=pd.array(np.concatenate(days)[order], dtype="str"),
        value=np.concatenate(values)[order],
        change=np.concatenate(changes)[order],
    )
