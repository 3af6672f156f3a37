"""Simulated markets in which the risk-return relation is known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from tailcast.analyses.risk_return.system import Equation, Observations
from tailcast.numerics.arrays import Floats

BURN_IN = 200
PERSISTENCE = {"spread": 0.95, "valuation": 0.98, "rate": 0.98, "news": 0.5}
PREDICTORS = ("last_volatility", "last_return", *PERSISTENCE)

SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "flat": lambda risk: 0 * risk,
    "increasing": lambda risk: 0.026 * np.tanh(risk / 1.5),
    "hump": lambda risk: 0.04 * np.exp(-(risk**2) / 2) - 0.02,
    "plateau": lambda risk: 0.02 * np.minimum(risk, 0),
    "valley": lambda risk: 0.015 - 0.035 * np.exp(-((risk + 0.3) ** 2) / 1.5),
    "tent": lambda risk: 0.03 * np.maximum(1 - np.abs(risk - 0.5) / 1.5, 0) - 0.01,
    "wave": lambda risk: 0.012 * np.sin(2 * risk),
    "convex": lambda risk: 0.008 * np.expm1(0.66 * risk),
}
"""The monthly premium as a function of standardised log conditional volatility."""

NOISES: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "normal": lambda generator, rows: generator.standard_normal(rows),
    "fat-tailed": lambda generator, rows: generator.standard_t(4, rows) / np.sqrt(2),
    "skewed": lambda generator, rows: (8 - generator.gamma(8, size=rows)) / np.sqrt(8),
}
"""Each has mean 0 and variance 1. The last has a skewness of -0.7, and its median is 0.12."""


def autoregression(generator: np.random.Generator, rows: int, persistence: float) -> Floats:
    shocks = generator.standard_normal(rows + BURN_IN) * np.sqrt(1 - persistence**2)
    return lfilter([1], [1, -persistence], shocks)[BURN_IN:]


class Market(NamedTuple):
    frame: pd.DataFrame
    """Unlagged columns, with one row more than the study has."""
    premium: Floats
    """Each studied period's expected return, with the effect of valuation averaged out."""

    @property
    def observations(self) -> Observations:
        known = self.frame[list(PREDICTORS)].to_numpy()[:-1]
        outcomes = {"mean": "last_return", "volatility": "last_volatility"}
        moments = {
            model: Equation(model, PREDICTORS, known, self.frame[column].to_numpy()[1:])
            for model, column in outcomes.items()
        }
        return Observations(self.frame.index[1:], moments)


def simulate_market(
    generator: np.random.Generator,
    months: int,
    shape: str,
    valuation_slope: float = 0.0,
    noise: str = "normal",
) -> Market:
    """log v(t) = 0.65 log v(t-1) + 0.08 spread(t-1) + 0.28 e(t), about a level of 4% a month, and
    r(t) = 0.5% + premium(t) + valuation_slope x valuation(t-1) + v(t) z(t)."""
    rows = months + 1 + BURN_IN
    states = {name: autoregression(generator, rows, rho) for name, rho in PERSISTENCE.items()}
    shocks = 0.28 * generator.standard_normal(rows)
    logs = lfilter([1], [1, -0.65], shocks + np.append(0, 0.08 * states["spread"][:-1]))
    volatility, premium = 0.04 * np.exp(logs), 0.005 + SHAPES[shape]((logs - shocks) / 0.33)
    valued = valuation_slope * np.append(0, states["valuation"][:-1])
    returns = premium + valued + volatility * NOISES[noise](generator, rows)
    frame = pd.DataFrame({"last_volatility": volatility, "last_return": returns, **states})
    frame = frame[BURN_IN:].set_index(pd.period_range(end="2020-12", periods=months + 1, freq="M"))
    return Market(frame, premium[BURN_IN + 1 :] + valued[BURN_IN + 1 :].mean())


def market_spec(**changes: object) -> dict[str, object]:
    """The study of a `Market.frame` given as the dataset `market`. Its trees take larger steps
    than the default, to the same total."""
    return {
        "target": "market.last_return",
        "volatility": "market.last_volatility",
        "predictors": {name: f"market.{name}" for name in PREDICTORS},
        "boosting": {"trees": 1000, "learning_rate": 0.01},
        **changes,
    }
