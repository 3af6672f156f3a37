"""Return forecasts and diagnostics on DataFrames. See `run`."""

from tailcast.charts import Chart, plot
from tailcast.data.dataset import Dataset
from tailcast.data.frames import read
from tailcast.data.samples import sample_datasets
from tailcast.errors import FitError, InputError
from tailcast.library import run, series
from tailcast.registry import analysis_names
from tailcast.reporting import report
from tailcast.results import Result

__all__ = [
    "Chart",
    "Dataset",
    "FitError",
    "InputError",
    "Result",
    "analysis_names",
    "plot",
    "read",
    "report",
    "run",
    "sample_datasets",
    "series",
]
