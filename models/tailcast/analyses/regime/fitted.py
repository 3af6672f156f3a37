"""One series' model fitted to the whole sample, which the in-sample tables describe."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from tailcast.analyses.regime.forecaster import FEW_ROWS_PER_PARAMETER, RegimeMixture, parameters_of
from tailcast.analyses.regime.inference import Curvature
from tailcast.analyses.regime.mixture import Moments, mixture_moments
from tailcast.analyses.regime.model import Parameters, Problem, regime_names
from tailcast.analyses.regime.probabilities import Probabilities, probabilities_at
from tailcast.analyses.regime.scaling import Standardised, standardise
from tailcast.forecasting.forecaster import Fit, Window
from tailcast.forecasting.walk import Walk
from tailcast.numerics.arrays import Floats

AMPLE_ROWS_PER_PARAMETER = 25
"""With fewer, Wald tests and all that rests on the plain likelihood are too confident."""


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
    def rows_per_parameter(self) -> float:
        """How much data there is for the model's size."""
        return len(self.periods) / self.forecaster.model.layout.size

    @property
    def is_short(self) -> bool:
        """Whether the rows are too few for the errors and likelihood ratios to hold their level."""
        if self.forecaster.model.has_prior:
            return self.rows_per_parameter < FEW_ROWS_PER_PARAMETER
        return self.rows_per_parameter < AMPLE_ROWS_PER_PARAMETER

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
    def standardised(self) -> Standardised:
        """Where the fits under each hypothesis start from."""
        return standardise(self.problem)

    @cached_property
    def probabilities(self) -> Probabilities:
        """The filter and smoother at the estimates."""
        return probabilities_at(self.problem, self.parameters.vector())

    @cached_property
    def curvature(self) -> Curvature:
        """The source of standard errors and Wald tests."""
        contrasts = self.forecaster.model.contrasts()
        return Curvature(self.standardised, self.parameters, contrasts, held=self.held)

    @cached_property
    def slopes_shrunk(self) -> bool:
        """Whether the prior moves some slope by more than its standard error."""
        pulls = self.curvature.pulls
        is_far = (pulls.moves[..., 1:] > 1).any() or (pulls.coefficients[..., 1:] > 1).any()
        return bool(is_far and not self.held)

    @cached_property
    def regime_means(self) -> Floats:
        """Regimes by rows."""
        return self.parameters.coefficients[:, 0] @ self.problem.regressors

    @cached_property
    def expected(self) -> Moments:
        """Each row's mean and volatility, given the rows before it."""
        variances = self.parameters.volatilities[:, None] ** 2
        return mixture_moments(self.probabilities.predicted, self.regime_means, variances)
