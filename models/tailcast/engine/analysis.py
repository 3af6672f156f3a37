"""The contract between an analysis and everything that runs, stores or serves it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import pandas as pd

from tailcast.core.inputs import Inputs
from tailcast.core.results import Report, StoredFit, Tables
from tailcast.core.specs import ForecastSpec, Spec
from tailcast.evaluation.scorebook import Scorebook
from tailcast.forecasting.methods import Methods, Roster
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.series import Series
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution
from tailcast.presentation.charts.chart import Chart
from tailcast.presentation.charts.view import View

AnySpec = TypeVar("AnySpec", bound=Spec)
AnyForecastSpec = TypeVar("AnyForecastSpec", bound=ForecastSpec)
Work = TypeVar("Work")
Supposition = Callable[[Inputs, Roster, Sequence[StoredFit], Mapping[str, float]], list[StoredFit]]


@dataclass(frozen=True, kw_only=True)
class _Described(Generic[AnySpec]):
    name: str
    question: str
    """What it answers, in one sentence."""
    spec: type[AnySpec]
    example: Mapping[str, Any]
    """A quick spec on the sample datasets. Running it must compile the default path's kernels."""
    charts: Callable[[View], Iterable[Chart]]
    """A result's charts, most important first."""
    returns: Mapping[str, Collection[str]] = field(default_factory=dict)
    """By table, the columns in the series' unit, which pages write as they do its forecasts."""
    warns_of_persistence: bool = True


@dataclass(frozen=True, kw_only=True)
class Study(_Described[AnySpec], Generic[AnySpec, Work]):
    """An analysis that only reports."""

    check: Callable[[AnySpec, Inputs], tuple[Work, float]]
    """What `report` works on, and its seconds on one core; or an `InputError`. No numba."""
    report: Callable[[AnySpec, Work, Execution], Report]


@dataclass(frozen=True, kw_only=True)
class Forecasting(_Described[AnyForecastSpec]):
    """An analysis that also forecasts, and so can be saved as a model.

    The engine adds the benchmark, and the tables `forecast`, `backtest`, `origins`, `series`,
    `scores`, `shortfall_scores` and `cumulative_loss`.
    """

    methods: Callable[[AnyForecastSpec, Inputs, Series], Methods]
    """Builds one series' designs and raises `InputError` for what cannot work. No numba."""
    report_seconds: Callable[[AnyForecastSpec, Inputs, Plan], float]
    """About how long `report` takes on one core. No numba."""
    report: Callable[[AnyForecastSpec, Inputs, Walk, Tables, Execution], Report]
    """It is given the score tables, of which there are none without a backtest."""
    report_rows: Callable[[Plan], int] = lambda plan: 0
    """About how many rows `report` makes, if they can run to millions."""
    scores: Mapping[str, Callable[[AnyForecastSpec, Inputs, Scorebook], pd.DataFrame]] = field(
        default_factory=dict
    )
    """Its own score tables, which the engine also makes for each subperiod and from a record."""
    series_charts: Callable[[View, str], Iterable[Chart]] | None = None
    """Those of a run's charts that also stand beside one series, on its page and in a pack."""
    suppose: Supposition | None = None
    """Puts a scenario's `weight.NAME` and `shock.NAME` into stored fits, or raises `InputError`."""
    rebalance: Callable[[Sequence[StoredFit], Sequence[StoredFit]], list[StoredFit]] | None = None
    """Gives earlier fits the positions of newer ones, for the step `weights` of a change."""
    breached_limits: Callable[[Tables], pd.DataFrame] = lambda tables: pd.DataFrame()
    """From a run's tables, a row for each alert: its `origin`, its `detail`, and other facts."""
    sees_whole_book: bool = False
    """Whether `report` and `scores` take all series at once. If not, they get one at a time."""


Analysis = Study[Any, Any] | Forecasting[Any]
