"""Simulated returns whose quantiles follow the dynamic quantile model exactly.

r = m + s z, where the location m and the scale s both follow the model's recursion with one
persistence. Every quantile m + s z(level) then follows it too, with known coefficients.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from tailcast.analyses.quantile.inference import CoefficientRow, coefficient_rows, level_fits
from tailcast.analyses.quantile.model import quantile_model
from tailcast.core.specs import Sample
from tailcast.forecasting.forecaster import Window
from tailcast.forecasting.series import Series

BURN_IN = 200


class Process(NamedTuple):
    persistence: float = 0.0
    scale_on_return: float = 0.0
    location_on_return: float = 0.0
    location_on_predictor: float = 0.0
    predictor_persistence: float = 0.0
    predictor_skew: float = 0.0
    """Above 0 the predictor is lognormal, and this is the standard deviation of its log."""
    feedback: float = 0.0
    """The correlation of the predictor's shock with the same period's return shock."""
    degrees_of_freedom: float = np.inf
    predictor_mean: float = 0.0

    def innovation_quantile(self, level: float) -> float:
        return float(stats.t.ppf(level, self.degrees_of_freedom))

    def coefficients(self, level: float) -> dict[str, float]:
        z = self.innovation_quantile(level)
        return {
            "const": (1 - self.persistence) * z - self.location_on_predictor * self.predictor_mean,
            "x": self.location_on_predictor,
            "abs_return": self.location_on_return + self.scale_on_return * z,
            "lag_quantile": self.persistence,
        }

    def simulate(self, samples: int, rows: int, seed: int) -> tuple[np.ndarray, ...]:
        """Returns, the predictor, and each return's location and scale; samples by rows."""
        rng = np.random.default_rng(seed)
        shocks, own = rng.standard_normal((2, BURN_IN + rows, samples))
        own = self.feedback * shocks + np.sqrt(1 - self.feedback**2) * own
        if np.isfinite(freedom := self.degrees_of_freedom):
            shocks /= np.sqrt(rng.chisquare(freedom, shocks.shape) / freedom)
        paths, rho = np.empty((4, *shocks.shape)), self.predictor_persistence
        location, scale, state = np.zeros(samples), np.ones(samples), own[0]
        for t in range(len(shocks)):
            returns = location + scale * shocks[t]
            state = rho * state + np.sqrt(1 - rho**2) * own[t]
            predictor = np.exp(self.predictor_skew * state) if self.predictor_skew else state
            paths[:, t] = returns, predictor + self.predictor_mean, location, scale
            size = np.abs(returns)
            scale = 1 + self.persistence * (scale - 1) + self.scale_on_return * size
            location = self.persistence * location + self.location_on_return * size
            location += self.location_on_predictor * predictor
        return tuple(paths[:, BURN_IN:].transpose(0, 2, 1))


def monthly(values: np.ndarray) -> pd.Series:
    return pd.Series(values, pd.period_range("1900-01", periods=len(values), freq="M"))


def simulated_coefficients(
    process: Process,
    levels: tuple[float, ...],
    samples: int,
    *,
    rows: int = 432,
    seed: int = 0,
    dynamics: str = "symmetric",
) -> pd.DataFrame:
    """The `coefficients` rows of many samples, with each one's number and the true value."""
    returns, predictors, *_ = process.simulate(samples, rows + 1, seed)
    template = quantile_model(
        "x",
        Series(monthly(returns[0])),
        {"x": monthly(predictors[0])},
        Sample(),
        levels,
        dynamics=dynamics,
    )
    design, found = template.design, []
    for sample, (target, predictor) in enumerate(zip(returns, predictors, strict=True)):
        # Aligning calendars would cost more than the fit, so one design is refilled.
        design.target[:] = target[1:]
        design.regressors[:] = np.column_stack([predictor, np.abs(target)])[:, : len(design.names)]
        state = template.fit(Window(0, rows)).state
        for pair in zip(state["coefficients"], level_fits(template, state), strict=True):
            found += [(sample, *row) for row in coefficient_rows(template, *pair)]
    table = pd.DataFrame(found, columns=["sample", *CoefficientRow._fields])
    truths = {level: process.coefficients(level) for level in levels}
    table["truth"] = [
        truths[a][term] for a, term in zip(table["level"], table["term"], strict=True)
    ]
    return table
