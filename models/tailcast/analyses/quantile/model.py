"""The dynamic quantile model as a forecaster.

q(t+1) = const + b'x(t) + lag_quantile q(t) + abs_return |r(t)|, with lag_quantile between 0 and
0.999, minimising the tick loss (Cenesizoglu and Timmermann 2007, equation 2). The asymmetric form
replaces |r| by max(r, 0) and max(-r, 0) (Engle and Manganelli 2004).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.quantile.shape import served_quantiles
from tailcast.analyses.quantile.spec import Dynamics, Initial
from tailcast.core.results import State
from tailcast.core.specs import Sample
from tailcast.data.checks import require_independent, require_variation
from tailcast.errors import FitError, InputError
from tailcast.forecasting.design import build_design
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Trouble, Walked, Window
from tailcast.forecasting.measures import at_levels
from tailcast.forecasting.series import Series
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.execution import Execution
from tailcast.numerics.quantiles.regression import UNFINISHED_SOLVE, window_quantiles

MOST_PERSISTENCE = 0.999
RESTARTS = 4
_FEWEST_ROWS, _ROWS_PER_TERM = 30, 5
# Long enough that threads seldom wait for the interpreter, short enough for progress and cancel.
_SECONDS_PER_TASK = 0.15


class _Fits(NamedTuple):
    """A state's arrays, with a leading axis of windows."""

    coefficients: Floats
    persistence: Floats
    initial: Floats

    def state(self, window: int) -> State:
        return {name: array[window] for name, array in self._asdict().items()}


def rows_needed(levels: Sequence[float], terms: int) -> int:
    """Enough rows for the terms, and for one to be expected beyond the outermost level."""
    tail = max(min(min(levels), 1 - max(levels)), 1e-12)
    return max(_FEWEST_ROWS, _ROWS_PER_TERM * terms, math.ceil(round(1 / tail, 6)))


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantileModel(Forecaster):
    """One fit per level, on every regressor of the design. Build it with `quantile_model`.

    Its state holds `coefficients` (levels by the constant and regressors), and each level's
    `persistence` and `initial` quantile, which are 0 without dynamics.
    """

    version: ClassVar[int] = 2
    reads_only_its_design: ClassVar[bool] = True

    dynamic: bool
    initial: Initial = "sample"

    @property
    def levels(self) -> Floats:
        """Those of `outputs`, as the kernels take them."""
        return np.array([output.level for output in self.outputs], dtype=np.float64)

    def columns(self) -> Floats:
        """The constant and the regressors, by design rows."""
        columns = np.ones((1 + len(self.design.names), len(self.design) + 1))
        columns[1:] = self.design.regressors.T
        return columns

    def fit_seconds(self, rows: float) -> float:
        terms = 1 + len(self.design.names)
        solves = (1 + RESTARTS * (self.initial == "iterated")) if self.dynamic else 0.03
        return len(self.outputs) * solves * (1e-5 + 6e-9 * rows * terms**2)

    def _fit_all(self, starts: Ints, stops: Ints) -> tuple[_Fits, Ints]:
        """Every window's fit, and the solver's statuses."""
        from tailcast.analyses.quantile.kernels import fit_dynamic_windows
        from tailcast.numerics.quantiles.kernels import fit_windows

        columns, target, levels = self.columns(), self.design.target.copy(), self.levels
        initials = np.zeros((len(starts), len(levels)))
        if not self.dynamic:
            coefficients, statuses = fit_windows(columns, True, target, starts, stops, levels)
            return _Fits(coefficients, initials, initials), statuses
        is_given = not isinstance(self.initial, str)
        initials[:] = self.initial if is_given else window_quantiles(target, starts, stops, levels)
        restarts = RESTARTS if self.initial == "iterated" else 0
        coefficients, persistences, statuses = fit_dynamic_windows(
            columns, target, starts, stops, levels, initials, restarts, MOST_PERSISTENCE
        )
        return _Fits(coefficients, persistences, initials), statuses

    def _trouble(self, statuses: Ints) -> Trouble:
        if statuses.min() < 0:
            return Trouble("failed", UNFINISHED_SOLVE)
        name = self.design.names[statuses.max() - 2]
        return Trouble(
            "degraded",
            f"{name} is constant in this window, or a linear function of the other terms, so its "
            "coefficient is 0.",
        )

    def fit(self, window: Window) -> Fit:
        fits, statuses = self._fit_all(np.array([window.start]), np.array([window.stop]))
        trouble = self._trouble(statuses[0]) if statuses.any() else None
        if trouble and trouble.status == "failed":
            raise FitError(trouble.detail)
        return Fit(fits.state(0), trouble.detail if trouble else None)

    def path(self, state: State, start: int, rows: Ints) -> Floats:
        """Ascending `rows` by levels, unsorted, with the recursion run from row `start`."""
        from tailcast.analyses.quantile.path_kernels import quantiles_at

        fits = _Fits(*(np.array([state[name]]) for name in _Fits._fields))
        return quantiles_at(self.columns(), *fits, np.array([start]), np.zeros_like(rows), rows)

    def predict(self, state: State, window: Window, row: int) -> Floats:
        return self.path(state, window.start, np.array([row])).ravel()

    def served(self, raw_values: Floats, steps: Steps) -> Floats:
        served = served_quantiles(raw_values, self.levels, self.design.target, steps, self.dynamic)
        return np.maximum(served, self.design.floors[steps.rows])

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        from tailcast.analyses.quantile.path_kernels import quantiles_at

        refits = steps.refits()
        starts, windows = steps.starts[refits], np.searchsorted(steps.stops[refits], steps.stops)
        fits, statuses = self._fit_all(starts, steps.stops[refits])
        values = quantiles_at(self.columns(), *fits, starts, windows, steps.rows)
        troubled = np.flatnonzero(statuses[windows].any(axis=1)).tolist()
        failed = statuses.min(axis=1)[windows] < 0
        values[failed] = np.nan
        troubles = {step: self._trouble(statuses[windows[step]]) for step in troubled}
        execution.progress(1.0)
        return Walked(values, None if failed[-1] else fits.state(-1), troubles)


def return_terms(target: pd.Series, dynamics: Dynamics) -> dict[str, pd.Series]:
    """The regressors that the dynamics make from the target, unlagged."""
    if dynamics == "symmetric":
        return {"abs_return": target.abs()}
    if dynamics == "asymmetric":
        return {"pos_return": target.clip(lower=0), "neg_return": (-target).clip(lower=0)}
    return {}


def quantile_model(
    method: str,
    series: Series,
    predictors: Mapping[str, pd.Series],
    sample: Sample,
    levels: Sequence[float],
    *,
    dynamics: Dynamics = "symmetric",
    initial: Initial = "sample",
    is_benchmark: bool = False,
) -> QuantileModel:
    """A one-period forecaster on the span that its inputs cover, or an `InputError`."""
    design = build_design(series, {**predictors, **return_terms(series.returns, dynamics)}, sample)
    dynamic = dynamics != "none"
    minimum_rows = rows_needed(levels, 1 + dynamic + len(design.names))
    design.require_rows(minimum_rows, f"At these levels, the method {method}")
    require_variation(series.source, design.target)
    for name, column in zip(design.names, design.regressors[:-1].T, strict=True):
        if name not in predictors and not np.ptp(column):
            raise InputError(
                f'The term {name} of "dynamics": "{dynamics}" is constant for this target. '
                "Choose other dynamics, or check that the target is a return."
            )
    require_independent(design.names, design.regressors[:-1])
    model = QuantileModel(
        method=method,
        design=design,
        outputs=at_levels("quantile", levels),
        minimum_rows=minimum_rows,
        is_benchmark=is_benchmark,
        dynamic=dynamic,
        initial=initial,
    )
    windows = math.ceil(_SECONDS_PER_TASK / model.fit_seconds(len(design)))
    return replace(model, windows_per_task=windows)
