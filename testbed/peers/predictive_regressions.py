"""The spurious-regression simulation in vectorised NumPy, and a backtest through statsmodels."""

import numpy as np
import statsmodels.api as sm
from scipy.signal import lfilter


def autoregressions(shocks, persistence):
    """Stationary AR(1) paths of variance one along the last axis, from standard normal shocks."""
    scaled = shocks * np.sqrt(1 - persistence**2)
    scaled[..., 0] = shocks[..., 0]
    return lfilter([1], [1, -persistence], scaled)


def slope_t_ratios(returns, regressors, errors="newey_west"):
    """Along the last axis. Newey-West lags end at the last significant autocorrelation of 12."""
    rows = returns.shape[-1]
    y = returns - returns.mean(axis=-1, keepdims=True)
    x = regressors - regressors.mean(axis=-1, keepdims=True)
    spread = np.vecdot(x, x)
    slopes = np.vecdot(x, y) / spread
    residuals = y - slopes[..., None] * x
    squares = np.vecdot(residuals, residuals)
    if errors == "ols":
        return slopes / np.sqrt(squares / (rows - 2) / spread)
    scores = residuals * x
    variance, lags = np.vecdot(scores, scores), np.zeros(slopes.shape)
    for lag in range(1, 13):
        covariance = np.vecdot(residuals[..., lag:], residuals[..., :-lag])
        lags[np.abs(covariance) > 2 / np.sqrt(rows) * squares] = lag
    for lag in range(1, 13):
        weights = np.maximum(1 - lag / (lags + 1), 0)
        variance += 2 * weights * np.vecdot(scores[..., lag:], scores[..., :-lag])
    return slopes * spread / np.sqrt(variance)


def best_t_ratios(observations, persistence, r2=0.1, searched=1, trials=10_000, seed=0):
    """Each trial's largest |t|, in batches that fit the cache, which is NumPy's fastest way."""
    random, batch, found = (
        np.random.default_rng(seed),
        max(1, 2**16 // observations // searched),
        [],
    )
    for done in range(0, trials, batch):
        shape = (min(batch, trials - done), 1, observations)
        returns = np.sqrt(r2) * autoregressions(random.standard_normal(shape), persistence)
        returns += np.sqrt(1 - r2) * random.standard_normal(shape)
        shocks = random.standard_normal((shape[0], searched, observations))
        found.append(np.abs(slope_t_ratios(returns, autoregressions(shocks, persistence))).max(1))
    return np.concatenate(found)


def statsmodels_backtest(target, predictors, origins):
    """Expanding-window forecasts of the last `origins` rows, from predictors already lagged."""
    forecasts = np.empty((origins, predictors.shape[1]))
    for column, predictor in enumerate(predictors.T):
        regressors = sm.add_constant(predictor)
        for step, row in enumerate(range(len(target) - origins, len(target))):
            fit = sm.OLS(target[:row], regressors[:row]).fit()
            forecasts[step, column] = fit.params @ regressors[row]
    return forecasts
