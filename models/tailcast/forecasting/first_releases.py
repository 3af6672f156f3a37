"""Outcomes as they were first published."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tailcast.core.inputs import Inputs, evaluate_need
from tailcast.core.needs import Need
from tailcast.core.specs import ForecastSpec
from tailcast.data.alignment import aligned, unit_factor
from tailcast.data.calendars import frequency_of
from tailcast.data.dataset import Dataset
from tailcast.data.timeline import Timeline
from tailcast.forecasting.series import Series, read_series


def first_released(
    spec: ForecastSpec, need: Need, datasets: Mapping[str, Dataset], latest: pd.Series
) -> pd.Series:
    """`latest`, with each period's value from the first vintage that gave it one."""
    timeline, values = Timeline(datasets, [need.expression]), np.full(len(latest), np.nan)
    if not timeline.columns:
        return latest
    for _, then in timeline.readings(partial(evaluate_need, spec, need)):
        if frequency_of(then.index) == frequency_of(latest.index):
            published = aligned(then, latest.index) / unit_factor(then, latest)
            values = np.where(np.isnan(values), published, values)
    return latest.where(latest.isna(), values)


def outcome_needs(spec: ForecastSpec, names: Iterable[str]) -> list[Need]:
    """Those that the named series' outcomes are read from."""
    wanted = {field for name in names for field in spec.target_of(name).fields}
    return [need for need in spec.needs() if need.field in wanted]


def first_released_series(
    spec: ForecastSpec,
    inputs: Inputs,
    datasets: Mapping[str, Dataset],
    latest: Mapping[str, Series],
) -> dict[str, Series]:
    """The series, each read again from the first releases of its own fields."""
    fields = {
        need.field: first_released(spec, need, datasets, inputs.series[need.field])
        for need in outcome_needs(spec, latest)
        if need.field in inputs.series
    }
    return {
        name: replace(read_series(spec, name, fields, inputs.faults), unit=series.unit)
        for name, series in latest.items()
    }
