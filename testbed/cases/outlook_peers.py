"""What the outlook must beat on each real series, one month ahead."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tailcast.analyses.outlook.comparisons import TAIL_LEVELS
from tailcast.forecasting.measures import at_levels
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.tracks import Track
from tailcast.numerics.garch.path_kernels import variances_after
from tailcast.numerics.garch.search_kernels import fit_windows
from testbed.cases.outlook_assets import Asset
from testbed.cases.outlook_study import TAILS_ONLY, as_data, planned, track_of

PLAIN = {"target": "target.x", "unit": "decimal"}
FIRST_SCORED = 60
_PATHS, _FITTED_DAYS, _REFIT_MONTHS = 2000, 2500, 12


def plan_for(asset: Asset, **fields) -> Plan:
    """The default spec, with daily returns where there are any, scored after five years."""
    spec = PLAIN | {"backtest": {"start": str(asset.returns.index[FIRST_SCORED])}}
    if asset.daily is None:
        return planned(spec | fields, as_data(asset.returns))
    return planned(spec | {"daily": "daily.x"} | fields, as_data(asset.returns, daily=asset.daily))


def _days_known(daily: pd.Series, origins: np.ndarray) -> np.ndarray:
    return np.searchsorted(daily.index.asfreq("M").asi8, origins, side="right")


def riskmetrics(asset: Asset, origins: np.ndarray) -> np.ndarray:
    """Normal with no mean, and a variance that decays by 0.97 a day, or failing days, a month."""
    returns, days = (asset.returns, 1) if asset.daily is None else (asset.daily, 21)
    variances = (returns**2).ewm(alpha=0.03).mean().to_numpy()[_days_known(returns, origins) - 1]
    return np.outer(np.sqrt(days * variances), ndtri(TAIL_LEVELS))


def simulated_days(daily: pd.Series, origins: np.ndarray, levels=TAIL_LEVELS) -> np.ndarray:
    """Daily GJR with skewed t errors, refit yearly, run on for 21 days on its own past errors."""
    returns, rng, quantiles = np.array(daily), np.random.default_rng(0), []
    for step, stop in enumerate(_days_known(daily, origins)):
        if step % _REFIT_MONTHS == 0:
            start = max(stop - _FITTED_DAYS, 0)
            [fit], _ = fit_windows(returns, np.array([start]), np.array([stop]), True)
            mu, omega, alpha, gamma, beta = fit[:5]
        *variances, variance = variances_after(returns[start:stop], fit)
        past, growth = (returns[start:stop] - mu) / np.sqrt(variances), 1
        for draws in rng.choice(past, (21, _PATHS)):
            errors = np.sqrt(variance) * draws
            growth = growth * (1 + mu + errors)
            variance = omega + (alpha + gamma * (errors < 0)) * errors**2 + beta * variance
        quantiles.append(np.quantile(growth - 1, levels))
    return np.array(quantiles)


def rivals(asset: Asset) -> dict[str, Track]:
    """Their tail quantiles, by name."""
    plan = plan_for(asset, **TAILS_ONLY)
    prevailing = track_of(plan, "prevailing")
    values = {"RiskMetrics": riskmetrics(asset, prevailing.origins)}
    if asset.daily is not None:
        values["Daily GJR"] = simulated_days(asset.daily, prevailing.origins)
    outputs = at_levels("quantile", TAIL_LEVELS)
    return {
        "Prevailing": prevailing,
        "Monthly GJR": track_of(plan, "gjr_garch"),
        **{name: replace(prevailing, outputs=outputs, values=v) for name, v in values.items()},
    }


def daily_plan(asset: Asset) -> Plan:
    """One day ahead over the last 6,000 days at most, after 500, refit every 21."""
    daily = asset.daily.iloc[-6000:]
    spec = {"backtest": {"start": str(daily.index[500])}, "estimation": {"refit_every": 21}}
    return planned(PLAIN | TAILS_ONLY | spec, as_data(daily))
