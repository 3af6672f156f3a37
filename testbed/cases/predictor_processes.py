"""Simulated searches over 50 predictors, and how often each verdict endorses one."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.predictability.attribution import attribute, searches
from tailcast.analyses.predictability.ivx import ivx
from tailcast.analyses.predictability.least_squares import conventional
from tailcast.analyses.predictability.multiple_testing import adjusted_p_values
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.core.specs import Sample
from tailcast.forecasting.design import build_design
from tailcast.forecasting.series import Series
from tailcast.numerics.execution import Execution
from testbed.peers.predictive_regressions import autoregressions, slope_t_ratios


class Process(NamedTuple):
    rows: int = 600
    predictors: int = 50
    persistence: float = 0.98
    correlation: float = 0.0
    """Of every predictor's innovation with the return's."""
    hidden_r2: float = 0.0
    """The share of the return's variance held by an expected return that no predictor knows."""
    planted_r2: float = 0.0
    """The share held by the first predictor; negative for a negative slope."""
    turbulent: bool = False
    """Whether all shocks are three times as large in the first fifth of the sample."""

    def draw(self, seed):
        """The returns, and the predictors (one a row) from the period before to the last."""
        random = np.random.default_rng([seed, self.rows])
        noise, hidden = random.standard_normal((2, self.rows + 1))
        shocks = random.standard_normal((self.predictors, self.rows + 1))
        shocks = self.correlation * noise + np.sqrt(1 - self.correlation**2) * shocks
        if self.turbulent:
            volatility = np.where(np.arange(self.rows + 1) < self.rows / 5, 3, 1)
            noise, shocks = noise * volatility, shocks * volatility
        predictors = autoregressions(shocks, self.persistence)
        returns = np.sqrt(1 - self.hidden_r2 - abs(self.planted_r2)) * noise[1:]
        returns += np.sqrt(self.hidden_r2) * autoregressions(hidden, self.persistence)[:-1]
        returns += np.sign(self.planted_r2) * np.sqrt(abs(self.planted_r2)) * predictors[0, :-1]
        return returns / 25, predictors

    def frame(self, seed):
        returns, predictors = self.draw(seed)
        columns = {f"x{i}": values for i, values in enumerate(predictors)}
        periods = pd.period_range("1900-01", periods=self.rows + 1, freq="M")
        return pd.DataFrame({"r": np.append(np.nan, returns), **columns}, periods)

    def spec(self, **fields):
        predictors = {f"x{i}": f"d.x{i}" for i in range(self.predictors)}
        return PredictabilitySpec(target="d.r", predictors=predictors, **fields)

    def designs(self, seed):
        returns, predictors = self.draw(seed)
        return {
            f"x{i}": replace(_blank_design(self.rows), target=returns, regressors=values[:, None])
            for i, values in enumerate(predictors)
        }

    def predictable(self, seed, **fields):
        """Each predictor's verdict, from the analysis's own functions without its tables."""
        spec, designs = self.spec(seed=seed, **fields), list(self.designs(seed).values())
        fits = [ivx(design.target, design.regressors, spec.horizons) for design in designs]
        return adjusted_p_values(spec, designs, fits, Execution())[:, 0] <= spec.significance

    def beyond_critical_t(self, seed, judged=None, **fields):
        """Of the first `judged` predictors, under the default assumption."""
        spec, designs = self.spec(seed=seed, search_limit=1, **fields), self.designs(seed)
        t_ratios = {
            (name, 1): conventional(design.target, design.regressors[:-1, 0], 1).t_newey_west
            for name, design in list(designs.items())[:judged]
        }
        # Every critical value is far above 1.96, so a smaller t-ratio needs no simulation.
        planned = {
            search: {
                null: large
                for null, keys in nulls.items()
                if (large := [key for key in keys if abs(t_ratios.get(key, 0)) > 1.96])
            }
            for search, nulls in searches(spec, designs, shares=()).items()
        }
        cases = attribute(planned, t_ratios, (), Execution())
        beyond = {case.predictor for case in cases if case.beyond_critical_t}
        return np.array([name in beyond for name, _ in t_ratios])

    def attributable(self, seed, judged=None, **fields):
        beyond = self.beyond_critical_t(seed, judged, **fields)
        return beyond & self.predictable(seed, **fields)[:judged] if beyond.any() else beyond

    def t_ratios(self, seed, errors):
        returns, predictors = self.draw(seed)
        return np.abs(slope_t_ratios(returns, predictors[:, :-1], errors))


@cache
def _blank_design(rows):
    frame = Process(rows, predictors=1).frame(0)
    return build_design(Series(frame["r"]), {"x": frame["x0"]}, Sample())


@cache
def size_corrected_cutoff(null, errors, samples=2000):
    """What the largest textbook |t| exceeds in 5% of samples, given the true null process."""
    return np.quantile([null.t_ratios(10**6 + seed, errors).max() for seed in range(samples)], 0.95)
