"""Return forecasts and diagnostics on DataFrames. See `run`."""

from tailcast.analyses import analysis_names
from tailcast.core.results import Result
from tailcast.data.dataset import Dataset
from tailcast.data.frames import read
from tailcast.data.samples import sample_datasets
from tailcast.errors import FitError, InputError
from tailcast.library import plot, plot_revisions, report, revisions, run, series
from tailcast.presentation.charts.chart import Chart

__all__ = [
    "Chart",
    "Dataset",
    "FitError",
    "InputError",
    "Result",
    "analysis_names",
    "plot",
    "plot_revisions",
    "read",
    "report",
    "revisions",
    "run",
    "sample_datasets",
    "series",
]
