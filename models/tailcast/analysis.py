"""The contract between an analysis and everything that runs, stores or serves it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tailcast.inputs import Inputs
from tailcast.numerics.execution import Execution
from tailcast.numerics.forecaster import Methods
from tailcast.numerics.walk_forward import Walk
from tailcast.numerics.windows import Plan
from tailcast.results import Report
from tailcast.specs import ForecastSpec, Spec

AnySpec = TypeVar("AnySpec", bound=Spec)
AnyForecastSpec = TypeVar("AnyForecastSpec", bound=ForecastSpec)


@dataclass(frozen=True, kw_only=True)
class _Described(Generic[AnySpec]):
    name: str
    question: str
    """What it answers, in one sentence."""
    spec: type[AnySpec]
    example: Mapping[str, Any]
    """A quick spec on the sample datasets. Running it must compile the default path's kernels."""
    warns_of_persistence: bool = True


@dataclass(frozen=True, kw_only=True)
class Study(_Described[AnySpec]):
    """An analysis that only reports."""

    check: Callable[[AnySpec, Inputs], float]
    """Raises `InputError` for what cannot work, else estimates seconds on one core. No numba."""
    report: Callable[[AnySpec, Inputs, Execution], Report]


@dataclass(frozen=True, kw_only=True)
class Forecasting(_Described[AnyForecastSpec]):
    """An analysis that also forecasts, and so can be saved as a model."""

    methods: Callable[[AnyForecastSpec, Inputs], Methods]
    """Builds the designs and raises `InputError` for what cannot work. No numba."""
    work: Callable[[AnyForecastSpec, Inputs, Plan], tuple[float, float]]
    """Estimated seconds on one core for the walk-forward and for the report."""
    report: Callable[[AnyForecastSpec, Inputs, Walk, Execution], Report]
    """Everything but the `forecast`, `backtest` and `origins` tables, which the engine adds."""
    state_version: int = 1
    """Raised when a stored fit's arrays change their meaning."""


Analysis = Study[Any] | Forecasting[Any]
