"""One series' model fitted to the whole sample, which the in-sample tables describe."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tailcast.analyses.regime.forecaster import RegimeMixture, parameters_of
from tailcast.analyses.regime.inference import Curvature
from tailcast.analyses.regime.mixture import mixture_moments
from tailcast.analyses.regime.model import Parameters, Problem, regime_names
from tailcast.analyses.regime.probabilities import Probabilities, probabilities_at
from tailcast.forecasting.forecaster import Fit, Window
from tailcast.forecasting.walk import Walk
from tailcast.numerics.arrays import Floats

ROWS_PER_PARAMETER = 25
"""With fewer, the asymptotic errors and likelihood ratio tests are measurably too confident."""


@dataclass(frozen=True, eq=False)
class Fitted:
    forecaster: RegimeMixture
    fit: Fit

    @staticmethod
    def from_walk(forecaster: RegimeMixture, walk: Walk) -> "Fitted":
        if forecaster.observed and forecaster.observed.release_lag:
            # In sample every state is known, however late it was published.
            knowing = replace(forecaster, observed=forecaster.observed._replace(release_lag=0))
            return Fitted(knowing, knowing.fit(Window(0, len(knowing.design))))
        return Fitted(forecaster, walk.whole_sample_fit(forecaster))

    @property
    def series(self) -> str:
        return self.forecaster.series.name

    @property
    def periods(self) -> pd.PeriodIndex:
        return self.forecaster.design.periods

    @property
    def window(self) -> Window:
        return Window(0, len(self.periods))

    @property
    def regimes(self) -> tuple[str, ...]:
        return regime_names(self.forecaster.model.regimes)

    @property
    def is_short(self) -> bool:
        return len(self.periods) < ROWS_PER_PARAMETER * self.forecaster.model.layout.size

    @property
    def converged(self) -> bool:
        return bool(self.fit.state["converged"])

    @property
    def held(self) -> bool:
        return bool(self.fit.state["held"])

    @property
    def agreeing_climbs(self) -> int:
        return int(self.fit.state["agreeing_climbs"])

    @cached_property
    def parameters(self) -> Parameters:
        return parameters_of(self.fit.state)

    @cached_property
    def problem(self) -> Problem:
        return self.forecaster.problem(self.window, self.fit.state)

    @cached_property
    def probabilities(self) -> Probabilities:
        return probabilities_at(self.problem, self.parameters.vector())

    @cached_property
    def curvature(self) -> Curvature:
        contrasts = self.forecaster.model.contrasts()
        return Curvature(self.problem, self.parameters, contrasts, held=self.held)

    @cached_property
    def slopes_shrunk(self) -> bool:
        from tailcast.analyses.regime.search_kernels import steepness_penalty

        theta = self.curvature.theta
        return steepness_penalty(self.problem, theta, np.zeros(len(theta))) > 0

    @cached_property
    def regime_means(self) -> Floats:
        """Regimes by rows."""
        return self.parameters.coefficients[:, 0] @ self.problem.regressors

    @cached_property
    def expected(self) -> tuple[Floats, Floats]:
        """Each row's mean and volatility, given the rows before it."""
        variances = self.parameters.volatilities[:, None] ** 2
        return mixture_moments(self.probabilities.predicted, self.regime_means, variances)
