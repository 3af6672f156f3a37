"""One series' model fitted to the whole sample, which the in-sample tables describe."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tailcast.analyses.regime.forecaster import RegimeMixture, parameters_of
from tailcast.analyses.regime.inference import Curvature
from tailcast.analyses.regime.mixture import Moments, mixture_moments
from tailcast.analyses.regime.model import Parameters, Problem, regime_names
from tailcast.analyses.regime.probabilities import Probabilities, probabilities_at
from tailcast.forecasting.forecaster import Fit, Window
from tailcast.forecasting.walk import Walk
from tailcast.numerics.arrays import Floats

ROWS_PER_PARAMETER = 25
"""With fewer, the asymptotic errors and likelihood ratio tests are measurably too confident."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A forecaster with its whole-sample fit. What follows from them is computed once."""

    forecaster: RegimeMixture
    fit: Fit

    @staticmethod
    def from_walk(forecaster: RegimeMixture, walk: Walk) -> "Fitted":
        """Reuses the current forecast's fit where that saw the whole sample."""
        if forecaster.observed and forecaster.observed.release_lag:
            # In sample every state is known, however late it was published.
            knowing = replace(forecaster, observed=forecaster.observed._replace(release_lag=0))
            return Fitted(knowing, knowing.fit(Window(0, len(knowing.design))))
        return Fitted(forecaster, walk.whole_sample_fit(forecaster))

    @property
    def series(self) -> str:
        """The name that the tables give it."""
        return self.forecaster.series.name

    @property
    def periods(self) -> pd.PeriodIndex:
        """Those of the design's rows."""
        return self.forecaster.design.periods

    @property
    def realized(self) -> Floats:
        """The returns in `periods`."""
        return self.forecaster.design.target

    @property
    def window(self) -> Window:
        """Every row."""
        return Window(0, len(self.periods))

    @property
    def regimes(self) -> tuple[str, ...]:
        """Their names, from the calmest."""
        return regime_names(self.forecaster.model.regimes)

    @property
    def is_short(self) -> bool:
        """Whether there are fewer than `ROWS_PER_PARAMETER` rows for each parameter."""
        return len(self.periods) < ROWS_PER_PARAMETER * self.forecaster.model.layout.size

    @property
    def converged(self) -> bool:
        """Whether Newton's method came to rest at a maximum."""
        return bool(self.fit.state["converged"])

    @property
    def held(self) -> bool:
        """Whether a regime's occupancy rests on its floor."""
        return bool(self.fit.state["held"])

    @property
    def agreeing_climbs(self) -> int:
        """How many of the search's climbs ended at this maximum."""
        return int(self.fit.state["agreeing_climbs"])

    @cached_property
    def parameters(self) -> Parameters:
        """In the data's units, with the calmest regime first."""
        return parameters_of(self.fit.state)

    @cached_property
    def problem(self) -> Problem:
        """The sample as the kernels take it, with observed states in the regimes' order."""
        return self.forecaster.problem(self.window, self.fit.state)

    @cached_property
    def probabilities(self) -> Probabilities:
        """The filter and smoother at the estimates."""
        return probabilities_at(self.problem, self.parameters.vector())

    @cached_property
    def curvature(self) -> Curvature:
        """The source of standard errors and Wald tests."""
        contrasts = self.forecaster.model.contrasts()
        return Curvature(self.problem, self.parameters, contrasts, held=self.held)

    @cached_property
    def slopes_shrunk(self) -> bool:
        """Whether the penalty on steep transition slopes binds."""
        from tailcast.analyses.regime.search_kernels import steepness_penalty

        theta = self.curvature.theta
        return steepness_penalty(self.problem, theta, np.zeros(len(theta))) > 0

    @cached_property
    def regime_means(self) -> Floats:
        """Regimes by rows."""
        return self.parameters.coefficients[:, 0] @ self.problem.regressors

    @cached_property
    def expected(self) -> Moments:
        """Each row's mean and volatility, given the rows before it."""
        variances = self.parameters.volatilities[:, None] ** 2
        return mixture_moments(self.probabilities.predicted, self.regime_means, variances)
