"""Simulated monthly returns, with the daily returns and other inputs that describe them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter


class Market(NamedTuple):
    returns: pd.Series
    daily: pd.Series
    implied: pd.Series
    """Next month's expected volatility, seen with persistent noise and in other units."""


def monthly(values: np.ndarray) -> pd.Series:
    return pd.Series(values, pd.period_range("1900-01", periods=len(values), freq="M"))


def student(rng: np.random.Generator, size: int, degrees: float = 7) -> np.ndarray:
    return rng.standard_t(degrees, size) * np.sqrt(1 - 2 / degrees)


def autoregression(shocks: np.ndarray, persistence: float) -> np.ndarray:
    """With the shocks' own variance."""
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks)


def stochastic_volatility(rng: np.random.Generator, months: int) -> Market:
    """Daily log volatility has a fast and a slow factor, and both rise after losses."""
    calendar = monthly(np.zeros(months)).index
    days = pd.period_range(calendar[0].start_time, calendar[-1].end_time, freq="D")
    days = days[days.day_of_week < 5]
    shocks = student(rng, len(days))

    def factor(half_life: float, leverage: float) -> np.ndarray:
        own = np.sqrt(1 - leverage**2) * rng.standard_normal(len(days))
        return autoregression(leverage * np.append(0, shocks[:-1]) + own, 0.5 ** (1 / half_life))

    fast, slow = 0.25 * factor(15, -0.6), 0.28 * factor(400, -0.3)
    daily, owners = pd.Series(0.0003 + 0.008 * np.exp(fast + slow) * shocks, days), days.asfreq("M")
    expected = pd.Series(0.6 * fast + slow, days).groupby(owners).last()
    noise = 0.1 * autoregression(rng.standard_normal(months), 0.8)
    return Market((1 + daily).groupby(owners).prod() - 1, daily, 20 * np.exp(expected + noise))


def driven(
    rng: np.random.Generator, months: int, on_mean: float, on_volatility: float
) -> tuple[pd.Series, pd.Series]:
    """Returns and a predictor whose last value moves their mean and their log volatility."""
    predictor = autoregression(rng.standard_normal(months + 1), 0.5)
    errors = np.exp(on_volatility * predictor[:-1]) * student(rng, months)
    return monthly(0.005 + 0.04 * (on_mean * predictor[:-1] + errors)), monthly(predictor[1:])


def smoothed(rng: np.random.Generator, months: int) -> pd.Series:
    """Appraised values of a geared market."""
    return (1.2 * stochastic_volatility(rng, months).returns).ewm(alpha=0.25).mean()


def sold_options(rng: np.random.Generator, months: int) -> pd.Series:
    """Steady gains, and a crash one month in twenty."""
    crashes = (rng.random(months) < 0.05) * rng.gamma(4, 0.02, months)
    return monthly(rng.normal(0.01, 0.015, months) - crashes)


def fading_edge(rng: np.random.Generator, months: int) -> pd.Series:
    """A fund with some stale prices, whose edge of 1% a month halves every six years."""
    market = stochastic_volatility(rng, months).returns.ewm(alpha=0.7).mean()
    return 0.3 * market + rng.normal(0.01 * 0.5 ** (np.arange(months) / 72), 0.004)


def bills(rng: np.random.Generator, months: int) -> pd.Series:
    """Interest at a rate that wanders and cannot fall below zero."""
    rate = 0.03 + 0.025 * autoregression(student(rng, months, 4), 0.99)
    return monthly(np.maximum(rate, 0) / 12 * rng.normal(1, 0.05, months))
