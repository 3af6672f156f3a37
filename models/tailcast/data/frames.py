"""Datasets from DataFrames and from files on disk."""

import datetime as dt
import os
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from tailcast.data.archives import with_history
from tailcast.data.calendars import PANDAS_CODES, first_unended, frequency_of, ordinals
from tailcast.data.dataset import Dataset, Release
from tailcast.data.moments import parse_moment
from tailcast.data.names import suggestion
from tailcast.data.reading.files import Reading, read_file, read_frame
from tailcast.data.reading.options import DecimalMark, ReadOptions
from tailcast.data.slips import doubts
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError

Source = str | Path | pd.DataFrame


class DataWarning(UserWarning):
    """Something about how a table was read that its user should know."""


def _read_frame(table: pd.DataFrame, options: ReadOptions) -> Reading:
    index = table.index
    if isinstance(index, pd.PeriodIndex) and index.freqstr in PANDAS_CODES.values():
        # Days are the quickest dates to read, and the frequency says what they stand for.
        days = ordinals(index.asfreq("D", how="E")).astype("datetime64[D]")
        index, options = pd.DatetimeIndex(days), replace(options, frequency=frequency_of(index))
    if isinstance(index, pd.PeriodIndex | pd.DatetimeIndex):
        is_from_fred = index.name in ("DATE", "observation_date")
        table = table.set_axis(index if is_from_fred else index.rename("date"))
    return read_frame(table, options)


def _today(frame: pd.DataFrame) -> dt.date | None:
    """None for a simulation, which runs past next year. A template may too, but stands still in
    all but the odd column, such as a count of months.
    """
    today = dt.datetime.now(dt.UTC).astimezone().date()
    if frame.index[-1].year <= today.year + 1:
        return today
    ahead = ordinals(frame.index) > first_unended(today, frequency_of(frame.index))
    moved, moves = ((frame[rows].max() > frame[rows].min()).sum() for rows in (~ahead, ahead))
    return today if moved and 2 * moves <= moved else None


def _read_one(source: Source, options: ReadOptions) -> Reading:
    if isinstance(source, pd.DataFrame):
        return _read_frame(source, options)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} cannot be read. Give a path or a DataFrame, such as "
            'series.to_frame("ret").'
        )
    return read_file(Path(source).expanduser().read_bytes(), options)


def _whole(table: Dataset, columns: Collection[str] | None) -> Dataset:
    return table


def _read_vintages(sources: Mapping[Any, Source], options: ReadOptions) -> Reading:
    """What is said of them is said of the newest."""
    if not sources:
        raise InputError('Give at least one vintage, as in {"2024-01-25": frame}.')
    dated = {parse_moment("A vintage's date", str(at), "start"): s for at, s in sources.items()}
    if len(dated) < len(sources):
        raise InputError("Two vintages have the same date. Give each a time of day, or drop one.")
    releases: list[Release] = []
    for at in sorted(dated):
        try:
            reading = _read_one(dated[at], options)
        except InputError as error:
            raise type(error)(f"In the vintage of {at.date()}: {error}") from None
        table = replace(reading.dataset, as_of=at.date())
        releases += table.history or [Release(at, partial(_whole, table))]
    return replace(reading, dataset=with_history(sorted(releases, key=lambda each: each.at)))


def read(
    source: Source | Mapping[Any, Source],
    *,
    table: str | None = None,
    date_format: str | None = None,
    decimal: DecimalMark | None = None,
    unit: ColumnUnit | None = None,
    units: Mapping[str, ColumnUnit] | None = None,
    complete_through: dt.date | None = None,
    confirm: bool = False,
) -> Dataset:
    """Read a file or a DataFrame as an upload with these options would be read.

    A real-time file gives its newest vintage with a `history`, and so does a mapping from the
    dates on which files or DataFrames were published.

    `table` picks a sheet or block. `unit` is that of every column, and `units` that of some.
    `confirm` accepts zeros that look like missing values, and prices that seem to be split or in
    another unit.
    """
    units = units or {}
    for stated in {unit, *units.values()} - {None, *get_args(ColumnUnit)}:
        raise InputError(f"There is no unit {stated!r}. {suggestion('', get_args(ColumnUnit))}")
    if decimal not in (None, *get_args(DecimalMark)):
        raise InputError(f'decimal is "point" or "comma", not {decimal!r}.')
    if not isinstance(table, str | None):
        raise InputError(f"table takes the name of a sheet or block, not {table!r}.")
    options = ReadOptions(table, date_format, decimal, unit=unit)
    if isinstance(source, Mapping):
        reading = _read_vintages(source, options)
    else:
        reading = _read_one(source, options)
    dataset = reading.dataset
    dataset.require_units(units, from_file=unit != "decimal")
    as_of = dataset.as_of or _today(dataset.frame)
    dataset = replace(dataset, units=units, complete_through=complete_through, as_of=as_of)
    for slip in () if confirm else doubts(None, dataset):
        raise InputError(
            f"{slip}. Correct it or, if it is right, use tailcast.read(..., confirm=True), which "
            "takes a DataFrame too, or tailcast run --confirm."
        )
    for message in reading.warnings:
        warnings.warn(message, DataWarning, stacklevel=2)
    return dataset.described()


def as_dataset(table: pd.DataFrame | Dataset) -> Dataset:
    """A `Dataset` as it is, and a DataFrame, dated by its index or by a column, as `read`."""
    return table if isinstance(table, Dataset) else read(table)
