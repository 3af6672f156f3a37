"""Forecasts of the mean return: the prevailing mean and linear regressions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailcast.arrays import Floats, Ints
from tailcast.errors import FitError
from tailcast.numerics.execution import Execution
from tailcast.numerics.forecaster import (
    Fit,
    Forecaster,
    Output,
    State,
    Steps,
    Trouble,
    Walked,
    Window,
)

_NO_FIT = "The predictors are constant or collinear in this window."
_CELLS_PER_BATCH = 2**20


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearMean(Forecaster):
    """Least squares of the return on a constant and all of the design's regressors.

    Horizon h regresses the compounded return directly, on the rows whose h periods end inside
    the window, so `minimum_rows` must exceed the longest horizon plus the number of regressors.
    The state is `coefficients`: outputs by terms, the constant first.
    """

    outputs: tuple[Output, ...] = (Output("mean"),)
    floor: float = -np.inf
    """The lowest value forecast."""
    windows_per_task: int | None = 4096

    @property
    def regressors(self) -> Floats:
        return self.design.regressors

    def solve(self, means: Floats, products: Floats) -> Floats:
        """Each window's slopes, or NaN, from its moments, in which the target comes last."""
        from tailcast.numerics.moment_kernels import slopes_from_products

        return slopes_from_products(products)

    @cached_property
    def _columns(self) -> list[Floats]:
        rows = np.arange(len(self.design))
        return [
            np.ascontiguousarray(np.column_stack([self.regressors[:-1], target]))
            for target in (
                self.design.target if horizon == 1 else self.cumulative_returns(rows, horizon)
                for _, _, horizon in self.outputs
            )
        ]

    def _coefficients(self, starts: Ints, stops: Ints) -> Floats:
        """Windows by outputs by terms."""
        from tailcast.numerics.moment_kernels import window_moments

        terms = self.regressors.shape[1] + 1
        coefficients = np.empty((len(starts), len(self.outputs), terms))
        size = max(_CELLS_PER_BATCH // terms**2, 1)
        for output, columns in enumerate(self._columns):
            complete = stops - self.outputs[output].horizon + 1
            for first in range(0, len(starts), size):
                batch = slice(first, first + size)
                means, products = window_moments(columns, starts[batch], complete[batch])
                slopes = self.solve(means, products)
                coefficients[batch, output, 0] = means[:, -1] - (slopes * means[:, :-1]).sum(axis=1)
                coefficients[batch, output, 1:] = slopes
        return coefficients

    def _forecasts(self, coefficients: Floats, rows: Ints) -> Floats:
        effects = coefficients[:, :, 1:] * self.regressors[rows][:, None, :]
        forecasts: Floats = np.maximum(coefficients[:, :, 0] + effects.sum(axis=2), self.floor)
        return forecasts

    def fit(self, window: Window) -> Fit:
        coefficients = self._coefficients(np.array([window.start]), np.array([window.stop]))[0]
        if not np.isfinite(coefficients).all():
            raise FitError(_NO_FIT)
        return Fit({"coefficients": coefficients})

    def predict(self, state: State, window: Window, row: int) -> Floats:
        return self._forecasts(state["coefficients"][None], np.array([row])).ravel()

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        refits = steps.refits()
        fitted = self._coefficients(steps.starts[refits], steps.stops[refits])
        held = np.repeat(fitted, np.diff(refits, append=len(steps)), axis=0)
        failed = ~np.isfinite(held.sum(axis=(1, 2)))
        values = self._forecasts(held, steps.rows)
        values[failed] = np.nan
        troubles = dict.fromkeys(np.flatnonzero(failed).tolist(), Trouble("failed", _NO_FIT))
        return Walked(values, None if failed[-1] else {"coefficients": held[-1].copy()}, troubles)


@dataclass(frozen=True, eq=False, kw_only=True)
class PrevailingMean(LinearMean):
    """The window's average return, compounded over each horizon. It ignores any regressors."""

    method: str = "prevailing"
    is_benchmark: bool = True

    @property
    def regressors(self) -> Floats:
        return self.design.regressors[:, :0]
