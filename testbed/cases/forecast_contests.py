"""Simulated returns with rival forecasts whose true standing is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal, stats

from tailcast.analyses.encompassing.contests import Pair, output_at
from tailcast.numerics.arrays import Floats

PERIODS, HISTORY, TAIL = 432, 515, 7
_UNIT = np.sqrt((TAIL - 2) / TAIL)


def autoregression(rng: np.random.Generator, rho: float, *shape: int) -> Floats:
    """Stationary, with unit variance, along the last axis."""
    shocks = rng.standard_normal(shape)
    shocks[..., 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks)


@dataclass(frozen=True)
class World:
    """Trials by periods. Forecasts cover the last `PERIODS`; the rest is history."""

    rng: np.random.Generator
    level: float | None
    returns: Floats
    means: Floats
    volatilities: Floats
    horizon: int = 1

    @property
    def outcomes(self) -> Floats:
        return self.returns[:, HISTORY:]

    @property
    def standard(self) -> float:
        if self.level is None:
            return 0.0
        if self.horizon > 1:
            return stats.norm.ppf(self.level)
        return stats.t.ppf(self.level, TAIL) * _UNIT

    @property
    def truth(self) -> Floats:
        return (self.means + self.standard * self.volatilities)[:, HISTORY:]

    def sized(self, errors: Floats) -> Floats:
        """Standard errors in a forecast, made larger in the tail, where they are harder to see."""
        size = 0.35 if self.level == 0.05 else 0.17
        return size * self.volatilities[:, HISTORY:] * errors[:, -PERIODS:]

    def noise(self, rho: float) -> Floats:
        return self.sized(autoregression(self.rng, rho, *self.outcomes.shape))

    def prevailing(self) -> Floats:
        rolling = pd.DataFrame(self.returns.T).rolling(HISTORY)
        past = rolling.mean() if self.level is None else rolling.quantile(self.level)
        return past.to_numpy().T[:, HISTORY - 1 : -1]

    def fixed(self) -> Floats:
        value = self.returns.mean() if self.level is None else np.quantile(self.returns, self.level)
        return np.full_like(self.outcomes, value)

    def smoothed(self) -> Floats:
        """Exponentially weighted mean and volatility, with a normal quantile."""
        mean = signal.lfilter([0.02], [1, -0.98], self.returns)
        variance = signal.lfilter([0.06], [1, -0.94], self.returns**2)
        z = 0.0 if self.level is None else stats.norm.ppf(self.level)
        return (mean + z * np.sqrt(variance))[:, HISTORY - 1 : -1]

    def regression(self, predictor: Floats) -> Floats:
        """The rolling least-squares forecast from a predictor known a period ahead."""

        def past(values: Floats) -> Floats:
            totals = np.cumsum(np.pad(values, ((0, 0), (1, 0))), axis=1)
            return (totals[:, HISTORY:-1] - totals[:, : -HISTORY - 1]) / HISTORY

        x, y = past(predictor), past(self.returns)
        slope = (past(predictor * self.returns) - x * y) / (past(predictor**2) - x**2)
        return y + slope * (predictor[:, HISTORY:] - x)

    def pairs(self, candidate: Floats, benchmark: Floats) -> list[Pair]:
        lagged = self.returns[:, HISTORY - self.horizon : -self.horizon]
        return [
            Pair(
                output=output_at(self.level, self.horizon),
                outcomes=outcomes,
                forecast=own,
                benchmark=theirs,
                instruments=(last,),
            )
            for outcomes, own, theirs, last in zip(
                self.outcomes, candidate, benchmark, lagged, strict=True
            )
        ]


def _shocks(rng: np.random.Generator, trials: int) -> Floats:
    return rng.standard_t(TAIL, (trials, HISTORY + PERIODS)) * _UNIT


def garch_world(rng: np.random.Generator, level: float | None, trials: int) -> World:
    """GARCH(1,1) at 0.10 and 0.85 with Student's t shocks, and an AR(0.9) mean with an R2 of 2%."""
    shocks = _shocks(rng, trials)
    variances = np.ones_like(shocks)
    for t in range(1, shocks.shape[1]):
        variances[:, t] = 0.05 + (0.85 + 0.1 * shocks[:, t - 1] ** 2) * variances[:, t - 1]
    means = 0.12 + 0.15 * autoregression(rng, 0.9, *shocks.shape)
    return World(rng, level, means + np.sqrt(variances) * shocks, means, np.sqrt(variances))


def unpredictable_world(rng: np.random.Generator, level: float | None, trials: int) -> World:
    shocks = _shocks(rng, trials)
    return World(rng, level, 0.12 + shocks, np.full_like(shocks, 0.12), np.ones_like(shocks))


def overlapping_world(horizon: int) -> Callable[[np.random.Generator, float, int], World]:
    """Sums of `horizon` normal returns, plus a mean known at the origin."""

    def make(rng: np.random.Generator, level: float | None, trials: int) -> World:
        walks = rng.standard_normal((trials, HISTORY + PERIODS + horizon)).cumsum(axis=1)
        sums = (walks[:, horizon:] - walks[:, :-horizon]) / np.sqrt(horizon)
        means = 0.3 * autoregression(rng, 0.9, *sums.shape)
        return World(rng, level, means + sums, means, np.ones_like(sums), horizon)

    return make
