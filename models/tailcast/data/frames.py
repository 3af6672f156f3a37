"""Datasets from DataFrames and from files on disk."""

from pathlib import Path

import numpy as np
import pandas as pd

from tailcast.data.calendars import PANDAS_CODES, Frequency
from tailcast.data.dataset import Dataset
from tailcast.data.names import column_names
from tailcast.errors import InputError


def as_dataset(table: pd.DataFrame | Dataset) -> Dataset:
    """A dataset from a DataFrame that is dated by its index or its first column."""
    if isinstance(table, Dataset):
        return table
    if not isinstance(table.index, pd.PeriodIndex | pd.DatetimeIndex):
        dates = table.iloc[:, 0].astype(str)
        table = table.iloc[:, 1:].set_axis(pd.DatetimeIndex(pd.to_datetime(dates)))
    table = table.sort_index().astype(float)
    if isinstance(table.index, pd.DatetimeIndex):
        gap = np.median(np.diff(table.index.to_numpy()) / np.timedelta64(1, "D"))
        widest: dict[Frequency, int] = {"daily": 4, "weekly": 10, "monthly": 45}
        frequency = next((f for f, days in widest.items() if gap <= days), "quarterly")
        table = table.to_period(PANDAS_CODES[frequency])
    if table.index.has_duplicates:
        raise InputError(f"{table.index[table.index.duplicated()][0]} appears twice.")
    names = column_names([str(column) for column in table.columns])
    return Dataset(table.set_axis(names, axis="columns").rename_axis("period"))


def read(path: str | Path, *, table: str | None = None, date_format: str | None = None) -> Dataset:
    """A dataset from a CSV file whose first column holds dates."""
    return as_dataset(pd.read_csv(path))
