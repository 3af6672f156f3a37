"""Awkward regressions and published fits that the quantile tests and validation share."""

import numpy as np
import pandas as pd

from tailcast.analyses.quantile.inference import gradient, level_fits
from tailcast.analyses.quantile.model import quantile_model
from tailcast.core.specs import Sample
from tailcast.evaluation.coverage import coverage_tests
from tailcast.forecasting.forecaster import Window
from tailcast.forecasting.series import Series
from tailcast.numerics.quantiles.regression import sample_quantiles, sandwich_covariance, tick_loss
from testbed.reference_data import reference_file

COLUMN_KINDS = ("normal", "heavy", "dummy", "rounded", "pegged", "stale", "rare", "constant")

# Engle and Manganelli (2004), table 1, S&P 500, asymmetric slope. They model minus the quantile;
# the order is the constant, lag, positive and negative slopes.
ENGLE_MANGANELLI = {
    0.01: {
        "coefficients": (0.1476, 0.8729, -0.0139, 0.4969),
        "errors": (0.0456, 0.0302, 0.1148, 0.1342),
        "loss": 105.82,
        "hits": 0.016,
        "dq_p": 0.0476,
    },
    0.05: {
        "coefficients": (0.0378, 0.9025, 0.0377, 0.2871),
        "errors": (0.0135, 0.0144, 0.0224, 0.0258),
        "loss": 300.82,
        "hits": 0.064,
        "dq_p": 0.0007,
    },
}


def awkward_column(kind: str, rows: int, rng: np.random.Generator) -> np.ndarray:
    normal = rng.standard_normal(rows)
    return {
        "normal": normal,
        "heavy": rng.standard_t(2, rows),
        "dummy": (normal > 0.3) * 1.0,
        "rounded": normal.round(),
        "pegged": np.maximum(normal.cumsum() / np.sqrt(rows), 0.25),
        "stale": normal * (rng.random(rows) < 0.4),
        "rare": (np.arange(rows) == rng.integers(rows)) * 1.0,
        "constant": np.full(rows, 0.1),
    }[kind]


def engle_manganelli(level: float, dynamics: str = "asymmetric") -> dict:
    """Our fit to their first 2,892 rows, in their signs and order and with their uniform kernel."""
    returns, split = np.loadtxt(reference_file("engle_manganelli_dataCAViaR.txt"))[:, 2], 2892
    series = pd.Series(returns, pd.period_range("1986-04-07", periods=len(returns), freq="D"))
    initial = float(sample_quantiles(returns[:300], level))
    whole, fitted = (
        quantile_model(
            "base", Series(part), {}, Sample(), (level,), dynamics=dynamics, initial=initial
        )
        for part in (series, series.iloc[:split])
    )
    state = fitted.fit(Window(0, split - 1)).state
    (fit,) = level_fits(fitted, state)
    residuals = fit.target - fit.fitted
    reach = np.sort(np.abs(residuals))[{0.01: 40, 0.05: 60}[level] - 1]
    densities = (np.abs(residuals) <= reach) / (2 * reach)
    errors = np.sqrt(np.diag(sandwich_covariance(gradient(fit), densities, level)))
    forecasts, outcomes = (
        whole.path(state, 0, np.arange(split - 1, len(returns) - 1)),
        returns[split:],
    )
    constant, *slopes = -state["coefficients"][0]
    return {
        "coefficients": (constant, fit.persistence, *slopes),
        "errors": (errors[0], errors[-1], *errors[1:-1]),
        "loss": tick_loss(np.append(residuals, returns[0] - initial), level).sum(),
        "hits": (outcomes < forecasts[:, 0]).mean(),
        "dq_p": coverage_tests(outcomes[:, None], forecasts, level, 0)[0].dq_asymptotic_p,
    }
