"""GARCH benchmarks, as the arch package defines them, estimated by maximum likelihood.

r(t) = mu + e(t), e(t) = s(t) z(t), and s(t+1)^2 = omega + (alpha + gamma 1{e(t) < 0}) e(t)^2 +
beta s(t)^2. `garch` has gamma = 0 and normal z; `gjr_garch` has Hansen's skewed t.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tailcast.core.results import State
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Trouble, Walked, Window
from tailcast.forecasting.measures import Output, empirical_measures, outputs_by_horizon
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.execution import Execution
from tailcast.numerics.garch.skewed_t import NORMAL_DEGREES, SkewedT

GARCH_MINIMUM_ROWS = 24

_CONSTANT, _UNFINISHED = "The target is constant in this window.", "The GARCH fit did not converge."
_STORED = ("mean", "variance", "first_variance", "shape")
"""The parts of a row of `fit_windows`. The normal has no shape to store."""
_SIMULATED_AT_ONCE = 8


def _fit_of(state: State) -> Floats:
    shape = state["shape"] if len(state["shape"]) else [NORMAL_DEGREES, 0]
    return np.concatenate([*(state[name] for name in _STORED[:-1]), shape])


def _mostly_one_value(returns: Floats, starts: Ints, stops: Ints) -> Bools:
    """By window. A fat-tailed likelihood then grows without end as the variance shrinks."""
    values, counts = np.unique(returns, return_counts=True)
    halves = (stops - starts)[:, None] / 2
    seen = np.cumsum(np.append(np.nan, returns)[:, None] == values[counts > halves.min()], axis=0)
    return np.asarray((seen[stops] - seen[starts] > halves).any(axis=1))


def _one_step(
    fits: Floats, volatilities: Floats, floors: Floats, outputs: tuple[Output, ...]
) -> Floats:
    """Volatilities by outputs. There is one fit for each volatility, or one for all."""
    mean, spread, shape = fits[:, :1], volatilities[:, None], SkewedT(fits[:, 6:7], fits[:, 7:])
    measures: dict[str, Callable[[Floats], Floats]] = {
        "quantile": lambda levels: np.maximum(mean + spread * shape.quantile(levels), floors),
        "expected_shortfall": lambda levels: np.maximum(
            mean + spread * shape.shortfall(levels), floors
        ),
        "mean": lambda _: mean,
        "volatility": lambda _: spread,
        "p_loss": lambda _: shape.chance_below(-mean / spread),
    }
    values = np.empty((len(volatilities), len(outputs)))
    for measure in {output.measure for output in outputs}:
        columns = [at for at, output in enumerate(outputs) if output.measure == measure]
        values[:, columns] = measures[measure](np.array([outputs[at].level for at in columns]))
    return values


@dataclass(frozen=True, eq=False, kw_only=True)
class Garch(Forecaster):
    """Forecasts `quantile`, `expected_shortfall`, `mean`, `volatility` and `p_loss`.

    One period ahead they are in closed form; further ahead, from a fixed lattice of paths.
    """

    version: ClassVar[int] = 2
    reads_only_its_design: ClassVar[bool] = True

    asymmetric: bool = False
    """GJR with skewed t errors, in place of GARCH(1,1) with normal errors."""
    minimum_rows: int = GARCH_MINIMUM_ROWS
    is_benchmark: bool = True
    windows_per_task: int | None = 128

    @property
    def _returns(self) -> Floats:
        """A copy, so that the kernels are compiled for one kind of array."""
        return np.array(self.design.target)

    def fit_seconds(self, rows: float) -> float:
        return 1.5e-4 + 4e-7 * rows

    def predict_seconds(self, rows: float) -> float:
        horizons = outputs_by_horizon(self.outputs)
        return (
            2e-5 + 3e-9 * rows + (max(horizons) > 1) * (1e-5 * max(horizons) + 6e-5 * len(horizons))
        )

    def _fits(self, starts: Ints, stops: Ints) -> tuple[Floats, Bools]:
        from tailcast.numerics.garch.search_kernels import fit_windows

        fits, converged = fit_windows(self._returns, starts, stops, self.asymmetric)
        if self.asymmetric:
            converged &= ~_mostly_one_value(self._returns, starts, stops)
        else:
            fits[:, 6:] = NORMAL_DEGREES, 0
        return fits, converged

    def _state(self, fit: Floats) -> State:
        parts = np.split(fit if self.asymmetric else fit[:6], [1, 5, 6])
        return dict(zip(_STORED, parts, strict=True))

    def _forecasts(self, fits: Floats, starts: Ints, rows: Ints) -> Floats:
        from tailcast.numerics.garch.path_kernels import simulate, variances_at

        variances = variances_at(self._returns, fits, starts, rows)
        horizons = outputs_by_horizon(self.outputs)
        values = np.empty((len(rows), len(self.outputs)))
        if 1 in horizons:
            positions, outputs = horizons.pop(1)
            floors = self.design.floors[rows]
            values[:, positions] = _one_step(fits, np.sqrt(variances), floors, outputs)
        longer = sorted(horizons)
        for first in range(0, len(rows) if longer else 0, _SIMULATED_AT_ONCE):
            part = slice(first, first + _SIMULATED_AT_ONCE)
            paths = simulate(fits[part], variances[part], np.array(longer), 1 / self.series.scale)
            for horizon, returns in zip(longer, paths, strict=True):
                positions, outputs = horizons[horizon]
                values[part, positions] = empirical_measures(returns, outputs)
        return values

    def fit(self, window: Window) -> Fit:
        [fit], [converged] = self._fits(np.array([window.start]), np.array([window.stop]))
        if np.isnan(fit[0]):
            raise FitError(_CONSTANT)
        return Fit(self._state(fit), None if converged else _UNFINISHED)

    def fitted_values(self, state: State) -> Floats:
        """Rows by outputs, one period ahead, for a fit whose window began at the first row."""
        from tailcast.numerics.garch.path_kernels import variances_after

        fit = _fit_of(state)
        volatilities = np.sqrt(variances_after(self._returns[:-1], fit))
        return _one_step(fit[None], volatilities, self.design.floors[:-1], self.outputs)

    def predict(self, state: State, window: Window, row: int) -> Floats:
        return self._forecasts(
            _fit_of(state)[None], np.array([window.start]), np.array([row])
        ).ravel()

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        refits = steps.refits()
        fits, converged = self._fits(steps.starts[refits], steps.stops[refits])
        fits, unfinished = steps.held(fits), steps.held(np.where(converged, 0.0, 1.0))
        fitted, values = np.isfinite(fits[:, 0]), np.full((len(steps), len(self.outputs)), np.nan)
        values[fitted] = self._forecasts(fits[fitted], steps.starts[fitted], steps.rows[fitted])
        troubles = {
            step: Trouble("degraded", _UNFINISHED) if fitted[step] else Trouble("failed", _CONSTANT)
            for step in np.flatnonzero(unfinished).tolist()
        }
        return Walked(values, self._state(fits[-1].copy()) if fitted[-1] else None, troubles)
