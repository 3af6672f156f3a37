"""Flat result tables, built from a `NamedTuple` that declares the columns and their types.

A column is `str`, `float`, `int`, `bool`, `datetime` or `pd.Period`, with `| None` where it may be
missing. Periods become their labels, and a column named `period` is followed by `date`.
"""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, get_args, get_type_hints

import numpy as np
import pandas as pd

from tailcast.data.calendars import (
    Frequency,
    frequency_of,
    from_ordinals,
    labels,
    last_days,
    ordinals,
)
from tailcast.numerics.arrays import Ints

Row = tuple[Any, ...]

# Instances, since looking a type up by name costs more than a short column.
_TEXT = pd.StringDtype(na_value=np.nan)
_DTYPES: dict[type, Any] = {
    str: _TEXT,
    float: np.float64,
    int: np.int64,
    bool: np.bool_,
    dt.datetime: pd.DatetimeTZDtype("us", "UTC"),
}
_NULLABLE_DTYPES: dict[type, Any] = {**_DTYPES, int: pd.Int64Dtype(), bool: pd.BooleanDtype()}


@cache
def _column_types(row_type: type[Row]) -> dict[str, Any]:
    types = {}
    for name, hint in get_type_hints(row_type).items():
        base = (get_args(hint) or (hint,))[0]
        dtypes = _NULLABLE_DTYPES if type(None) in get_args(hint) else _DTYPES
        # A Literal's first argument is a string, not a type.
        types[name] = pd.Period if base is pd.Period else dtypes.get(base, _TEXT)
    return types


def texts(choices: Sequence[str], positions: Any) -> Any:
    """A text column from its distinct values, without a Python object per row."""
    return pd.array(list(choices), dtype=_TEXT).take(positions, allow_fill=True)


@lru_cache(maxsize=16)
def _calendar_texts(frequency: Frequency, first: int, stop: int) -> tuple[Any, Any]:
    """The labels and last days of a span. A result's period columns mostly share one."""
    periods = from_ordinals(np.arange(first, stop), frequency)
    return pd.array(labels(periods), dtype=_TEXT), pd.array(last_days(periods), dtype=_TEXT)


def _period_columns(name: str, values: Any) -> dict[str, Any]:
    periods = pd.Index(values)
    known, positions = ~periods.isna(), np.full(len(periods), -1)
    span: tuple[Frequency, int, int] = ("monthly", 0, 0)
    if known.any():
        periods = pd.PeriodIndex(periods)
        counts = ordinals(periods)[known]
        # Whole blocks of 256 periods, so that spans which nearly agree share a cache entry.
        span = (frequency_of(periods), int(counts.min()) & ~255, (int(counts.max()) | 255) + 1)
        positions[known] = counts - span[1]
    names = (name, "date") if name == "period" else (name,)
    return {
        key: choices.take(positions, allow_fill=True)
        for key, choices in zip(names, _calendar_texts(*span), strict=False)
    }


def from_columns(row_type: type[Row], /, **columns: Any) -> pd.DataFrame:
    """A table from one array per column. Scalars are repeated."""
    types = _column_types(row_type)
    if columns.keys() != types.keys():
        raise TypeError(f"{row_type.__name__} has the columns {list(types)}, not {list(columns)}")
    length = next((len(v) for v in columns.values() if pd.api.types.is_list_like(v)), 1)
    built: dict[str, Any] = {}
    for name, dtype in types.items():
        repeated = not pd.api.types.is_list_like(columns[name])
        values: Any = [columns[name]] if repeated else columns[name]
        if dtype is pd.Period:
            made = _period_columns(name, values)
        elif dtype is _TEXT and isinstance(values, pd.arrays.ArrowStringArray):
            made = {name: values}
        elif isinstance(dtype, pd.api.extensions.ExtensionDtype):
            made = {name: pd.array(values, dtype=dtype)}
        else:
            made = {name: np.asarray(values, dtype=dtype)}
        for key, column in made.items():
            built[key] = column.take(np.zeros(length, dtype=np.intp)) if repeated else column
    return pd.DataFrame(built, copy=False)


def from_rows(row_type: type[Row], rows: Iterable[Row]) -> pd.DataFrame:
    """A table that has its columns, with their types, even when there are no rows."""
    names = _column_types(row_type)
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return from_columns(row_type, **{n: list(c) for n, c in zip(names, columns, strict=True)})


def joined(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One or more tables end to end. A lone one is not copied."""
    first, *rest = parts
    return pd.concat([first, *rest], ignore_index=True) if rest else first


def stack(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join tables of one row type, in time order if they are dated."""
    whole = pd.concat(tables, ignore_index=True)
    return whole.sort_values("date", kind="stable", ignore_index=True) if "date" in whole else whole


def in_time_order(runs: Sequence[Ints], frequency: Frequency) -> tuple[Ints, pd.PeriodIndex, Ints]:
    """For runs of ordinals laid end to end: their time order, those periods and their runs."""
    periods = np.concatenate(runs)
    order = np.argsort(periods, kind="stable")
    owners = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    return order, from_ordinals(periods[order], frequency), owners[order]


def from_runs(row_type: type[Row], runs: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A table in time order from runs of columns, each with its own `period`. Scalars repeat."""
    if not runs:
        return from_rows(row_type, [])
    dated = [ordinals(run["period"]) for run in runs]
    order, periods, owners = in_time_order(dated, frequency_of(runs[0]["period"]))

    def column(parts: list[Any]) -> Any:
        if isinstance(parts[0], str):
            return texts(parts, owners)
        return np.concatenate(parts)[order] if np.ndim(parts[0]) else np.array(parts, float)[owners]

    columns = {name: column([run[name] for run in runs]) for name in runs[0] if name != "period"}
    return from_columns(row_type, period=periods, **columns)
