"""Datasets from DataFrames and from files on disk."""

import warnings
from pathlib import Path

import pandas as pd

from tailcast.data.calendars import PANDAS_CODES, frequency_of, ordinals
from tailcast.data.dataset import Dataset
from tailcast.data.reading.files import Reading, read_file, read_frame
from tailcast.data.reading.tables import ReadOptions
from tailcast.data.reading.values import DecimalMark


class DataWarning(UserWarning):
    """Something about how a table was read that its user should know."""


def _announced(reading: Reading) -> Dataset:
    for message in reading.warnings:
        warnings.warn(message, DataWarning, stacklevel=3)
    return reading.dataset


def as_dataset(table: pd.DataFrame | Dataset) -> Dataset:
    """Read a DataFrame, dated by its index or by a column, as an upload would be read."""
    if isinstance(table, Dataset):
        return table
    index, frequency = table.index, None
    if isinstance(index, pd.PeriodIndex) and index.freqstr in PANDAS_CODES.values():
        # Days are the quickest dates to read, and the frequency says what they stand for.
        days = ordinals(index.asfreq("D", how="E")).astype("datetime64[D]")
        index, frequency = pd.DatetimeIndex(days), frequency_of(index)
    if isinstance(index, pd.PeriodIndex | pd.DatetimeIndex):
        table = table.set_axis(index.rename("date"))
    return _announced(read_frame(table, ReadOptions(frequency=frequency)))


def read(
    path: str | Path,
    *,
    table: str | None = None,
    date_format: str | None = None,
    decimal: DecimalMark | None = None,
) -> Dataset:
    """Read a publisher's file or a table of your own. `table` picks a sheet or block."""
    return _announced(read_file(Path(path).read_bytes(), ReadOptions(table, date_format, decimal)))
