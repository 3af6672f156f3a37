"""Next period's mean from linear regressions: plain, restricted, and on principal components."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tailcast.core.results import State
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Trouble, Walked, Window
from tailcast.forecasting.measures import Output
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.components import leading_weights
from tailcast.numerics.execution import Execution

_NO_FIT = "The predictors are constant or collinear in this window."
_CELLS_PER_BATCH = 2**20


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearMean(Forecaster):
    """Least squares of the return on a constant and all of the design's regressors.

    The state is `coefficients`: one row, with the constant first.
    """

    reads_only_its_design: ClassVar[bool] = True

    outputs: tuple[Output, ...] = (Output("mean"),)
    floor: float = -np.inf
    """The lowest value forecast."""
    windows_per_task: int | None = 4096

    def solve(self, products: Floats) -> Floats:
        """Each window's slopes, or NaN, from its cross-products, in which the target comes last."""
        from tailcast.analyses.predictability.moment_kernels import slopes_from_products

        return slopes_from_products(products)

    def _coefficients(self, starts: Ints, stops: Ints) -> Floats:
        """Windows by terms."""
        from tailcast.analyses.predictability.moment_kernels import window_moments

        columns = np.ascontiguousarray(
            np.column_stack([self.design.regressors[:-1], self.design.target])
        )
        coefficients = np.empty((len(starts), columns.shape[1]))
        size = max(_CELLS_PER_BATCH // columns.shape[1] ** 2, 1)
        for first in range(0, len(starts), size):
            batch = slice(first, first + size)
            means, products = window_moments(columns, starts[batch], stops[batch])
            slopes = self.solve(products)
            coefficients[batch, 0] = means[:, -1] - (slopes * means[:, :-1]).sum(axis=1)
            coefficients[batch, 1:] = slopes
        return coefficients

    def _forecasts(self, coefficients: Floats, rows: Ints) -> Floats:
        effects = (coefficients[:, 1:] * self.design.regressors[rows]).sum(axis=1, keepdims=True)
        forecasts: Floats = np.maximum(coefficients[:, :1] + effects, self.floor)
        return forecasts

    def fit_seconds(self, rows: float) -> float:
        return 1e-10 * rows * (4 + len(self.design.names) ** 2 / 2)

    def fit(self, window: Window) -> Fit:
        coefficients = self._coefficients(np.array([window.start]), np.array([window.stop]))
        if not np.isfinite(coefficients).all():
            raise FitError(_NO_FIT)
        return Fit({"coefficients": coefficients})

    def predict(self, state: State, window: Window, row: int) -> Floats:
        return self._forecasts(state["coefficients"], np.array([row])).ravel()

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        refits = steps.refits()
        held = steps.held(self._coefficients(steps.starts[refits], steps.stops[refits]))
        failed = ~np.isfinite(held.sum(axis=1))
        troubles = dict.fromkeys(np.flatnonzero(failed).tolist(), Trouble("failed", _NO_FIT))
        state = None if failed[-1] else {"coefficients": held[-1:].copy()}
        return Walked(self._forecasts(held, steps.rows), state, troubles)


@dataclass(frozen=True, eq=False, kw_only=True)
class SignedMean(LinearMean):
    """A slope against `sign` becomes zero, which leaves the window's mean. Sign 0 allows both."""

    sign: int

    def solve(self, products: Floats) -> Floats:
        slopes = super().solve(products)
        return np.where(slopes * self.sign < 0, 0.0, slopes)


@dataclass(frozen=True, eq=False, kw_only=True)
class ComponentMean(LinearMean):
    """Least squares on the leading components of the predictors, found afresh in each window."""

    components: int

    def solve(self, products: Floats) -> Floats:
        # From cross-products, the components come out orthonormal over the window.
        weights, _ = leading_weights(products[:, :-1, :-1], self.components)
        loadings = (weights * products[:, :-1, -1:]).sum(axis=1, keepdims=True)
        slopes = (weights * loadings).sum(axis=2)
        return np.where(weights[:, :, 0].any(axis=1, keepdims=True), slopes, np.nan)

    def fit_seconds(self, rows: float) -> float:
        width = len(self.design.names) + 1
        return super().fit_seconds(rows) + 8e-8 * width**2 + 2e-10 * width**3
