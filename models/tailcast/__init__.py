"""Return forecasts and diagnostics on DataFrames. See `run`."""

from tailcast.data.dataset import Dataset
from tailcast.data.frames import read
from tailcast.data.samples import sample_datasets
from tailcast.errors import FitError, InputError
from tailcast.library import run, series
from tailcast.registry import analysis_names
from tailcast.results import Result

__all__ = [
    "Dataset",
    "FitError",
    "InputError",
    "Result",
    "analysis_names",
    "read",
    "run",
    "sample_datasets",
    "series",
]
