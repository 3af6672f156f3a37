"""Robust standard errors, and tests of linear restrictions on a fitted model."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailcast.analyses.regime.estimation import free_directions, held_floor
from tailcast.analyses.regime.model import Parameters
from tailcast.analyses.regime.prior import penalty_of
from tailcast.analyses.regime.scaling import Standardised
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats

# In standardised units this curvature means a standard error of 30: the data set no limit.
_FLAT = 1e-3
_STEP = 1e-4


class _Axes(NamedTuple):
    inverse: Floats
    """Of minus the Hessian, where it is curved."""
    flat: Floats
    """The other directions, as columns."""


class Curvature:
    """The objective's shape at a maximum, along the directions that `contrasts` leave free."""

    def __init__(
        self, scaled: Standardised, parameters: Parameters, contrasts: Floats, *, held: bool
    ) -> None:
        from tailcast.analyses.regime.search_kernels import differentiate

        problem, self.scaled = scaled.problem, scaled
        self.theta, self.contrasts = scaled.reduce(parameters), contrasts
        size, work = len(self.theta), Workspace.for_problem(problem)
        self.hessian, self.scores = np.zeros((size, size)), np.zeros((size, problem.rows))
        penalty = penalty_of(problem)._replace(floor=held_floor(problem) if held else 0.0)
        differentiate(problem, self.theta, penalty, work, self.hessian, self.scores)

    @cached_property
    def _axes(self) -> _Axes:
        free = free_directions(self.scaled.restrictions(self.contrasts))
        curvatures, axes = np.linalg.eigh(-free.T @ self.hessian @ free)
        axes, curved = free @ axes, curvatures > _FLAT
        return _Axes(axes[:, curved] / curvatures[curved] @ axes[:, curved].T, axes[:, ~curved])

    @cached_property
    def influence(self) -> Floats:
        """Each row's effect on the standardised parameters. Its outer product is the sandwich."""
        return self._axes.inverse @ self.scores

    def _is_bounded(self, gradients: Floats) -> Floats:
        """1 for a quantity that the data determine; NaN for one that moves in a flat direction."""
        lengths = np.linalg.norm(gradients, axis=1)
        flat = np.linalg.norm(gradients @ self._axes.flat, axis=1)
        return np.where((flat <= 1e-2 * lengths) & (lengths > 0), 1.0, np.nan)

    def nearby(self) -> Parameters:
        """The maximum and a step each way in every parameter, along a new first axis."""
        size = len(self.theta)
        steps = _STEP * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
        return self.scaled.restore(self.theta + steps)

    def standard_errors(self, values: Floats, smoothed: Floats) -> tuple[Floats, Floats]:
        """Robust and classical, for quantities evaluated at the `nearby` points, one per column.

        A regime's few rows understate their own scatter, and the sandwich counts a prior as
        certain. So with one, each row is scaled up by its regime's leverage, the error is at least
        the classical one, and it takes in how far the prior has pulled the estimate.
        """
        size, problem = len(self.theta), self.scaled.problem
        gradients = (values[1 : size + 1] - values[size + 1 :]).T / (2 * _STEP)
        effects, bounded = gradients @ self.influence, self._is_bounded(gradients)
        classical = np.sqrt(np.abs((gradients @ self._axes.inverse * gradients).sum(axis=1)))
        if not problem.has_prior:
            return np.linalg.norm(effects, axis=1) * bounded, classical * bounded
        leverages = problem.layout.per_regime / smoothed.sum(axis=1)
        sandwich = np.linalg.norm(effects * (1 / (1 - leverages) @ smoothed), axis=1)
        robust = np.hypot(np.maximum(sandwich, classical), effects.sum(axis=1))
        return robust * bounded, classical * bounded

    @property
    def pulls(self) -> Parameters:
        """How far the penalty holds each parameter from the plain maximum, in standard errors."""
        errors = np.sqrt(np.maximum(self._axes.inverse.diagonal(), 1e-12))
        return self.scaled.problem.layout.split(np.abs(self.influence.sum(axis=1)) / errors)

    def wald(self, hypothesis: Floats) -> float:
        """The robust Wald statistic for `hypothesis @ parameters = 0`."""
        rows = self.scaled.restrictions(hypothesis)
        effects, gap = rows @ self.influence, rows @ self.theta
        if np.isnan(self._is_bounded(rows)).any():
            return np.nan
        return float(gap @ np.linalg.lstsq(effects @ effects.T, gap)[0])

    def score_statistic(self, maintained: Floats) -> float:
        """At a restricted maximum, the score test against the model that keeps only `maintained`.

        It is the fit of a regression of ones on the rows' scores, net of the estimated parameters.
        """
        wider = free_directions(self.scaled.restrictions(maintained))
        tested = self.scaled.restrictions(self.contrasts[len(maintained) :]) @ wider @ wider.T
        net = tested @ (self.scores + self.hessian @ self.influence)
        total = net.sum(axis=1)
        return float(total @ np.linalg.lstsq(net @ net.T, total)[0])
