"""Simulated markets whose true shortfall and contributions are known at every origin."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm, t

_DAYS = 20
_DEGREES = 5


class Process(NamedTuple):
    has_fat_tails: bool = False
    changes: bool = False
    """Whether volatilities and correlations do."""
    is_ragged: bool = False
    has_days: bool = False


PROCESSES = {
    "Normal": Process(),
    "Student's t": Process(has_fat_tails=True),
    "Ragged starts, t": Process(has_fat_tails=True, is_ragged=True),
    "Changing volatility and correlation": Process(changes=True),
    "The same, with daily returns": Process(changes=True, has_days=True),
}


class Market(NamedTuple):
    weights: pd.Series
    returns: pd.DataFrame
    daily: pd.DataFrame | None
    means: np.ndarray
    covariances: np.ndarray
    """Of each month, as known at its origin, and of the one after the last."""
    has_fat_tails: bool

    def contributions(self, level: float) -> np.ndarray:
        """Months by holdings. Returns are elliptical, so Euler's allocation has a closed form."""
        depth = norm.pdf(norm.ppf(level)) / level
        if self.has_fat_tails:
            edge = t.ppf(level, _DEGREES)
            depth = t.pdf(edge, _DEGREES) / level * (_DEGREES + edge**2) / (_DEGREES - 1)
            depth *= np.sqrt(1 - 2 / _DEGREES)
        weights = self.weights.to_numpy()
        parts = weights * (self.covariances @ weights)
        return weights * self.means - depth * parts / np.sqrt(parts.sum(axis=1, keepdims=True))


def _drifting(rng: np.random.Generator, months: int, count: int, spread: float) -> np.ndarray:
    """Factors whose logs are AR(1), with a half-life of a year and a half."""
    logs = np.empty((months, count))
    logs[0] = rng.normal(0, spread, count)
    for month in range(1, months):
        logs[month] = 0.96 * logs[month - 1] + rng.normal(0, 0.28 * spread, count)
    return np.exp(logs)


def _days(rng: np.random.Generator, returns: pd.DataFrame, roots: np.ndarray) -> pd.DataFrame:
    """Twenty days of each month, which add up to it."""
    noise = np.einsum("mij,mdj->mdi", roots, rng.normal(size=(len(roots), _DAYS, roots.shape[1])))
    noise -= noise.mean(axis=1, keepdims=True)
    values = noise / np.sqrt(_DAYS) + returns.to_numpy()[:, None] / _DAYS
    starts = returns.index.asfreq("D", how="start").asi8[:, None]
    spread = np.linspace(0, 1, _DAYS) * (returns.index.days_in_month.to_numpy()[:, None] - 1)
    days = pd.PeriodIndex.from_ordinals((starts + spread.astype(int)).ravel(), freq="D")
    return pd.DataFrame(values.reshape(len(days), -1), days, returns.columns)


def simulated(process: Process, months: int, seed: int, count: int = 10) -> Market:
    """Two factors and each holding's own noise. One holding in five is short."""
    rng = np.random.default_rng(seed)
    loadings = np.column_stack([rng.uniform(0.01, 0.05, count), rng.normal(0, 0.015, count)])
    scales = np.ones((months + 1, 2 + count))
    if process.changes:
        scales = _drifting(rng, months + 1, 2 + count, 0.35)
    exposures = loadings * scales[:, None, :2]
    noise = (rng.uniform(0.01, 0.04, count) * scales[:, 2:]) ** 2
    covariances = exposures @ exposures.transpose(0, 2, 1) + noise[:, None] * np.eye(count)
    roots, draws = np.linalg.cholesky(covariances[:-1]), rng.normal(size=(months, count))
    if process.has_fat_tails:
        draws *= np.sqrt((_DEGREES - 2) / rng.chisquare(_DEGREES, (months, 1)))
    means, names = 0.12 * loadings[:, 0], [f"h{at}" for at in range(count)]
    periods = pd.period_range(end="2019-12", periods=months, freq="M")
    returns = pd.DataFrame(means + np.einsum("mij,mj->mi", roots, draws), periods, names)
    daily = _days(rng, returns, roots) if process.has_days else None
    if process.is_ragged:
        launches = np.append([0, 0], rng.uniform(0, 0.85, count - 2)) * months
        returns = returns.where(np.arange(months)[:, None] >= launches)
    weights = rng.dirichlet(np.full(count, 3.0)) * np.where(np.arange(count) % 5 == 4, -1, 1)
    return Market(
        pd.Series(weights, names), returns, daily, means, covariances, process.has_fat_tails
    )
