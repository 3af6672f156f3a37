"""Data from a known two-regime model, written without the package's own code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtr


@dataclass(frozen=True)
class Truth:
    """By regime, the calm one first. `stay` holds each regime's intercept and slope on `z`."""

    intercepts: tuple[float, float] = (0.01, -0.01)
    slopes: tuple[tuple[float, ...], tuple[float, ...]] = ((0.005, 0.0), (-0.01, 0.015))
    volatilities: tuple[float, float] = (0.035, 0.085)
    stay: tuple[tuple[float, float], tuple[float, float]] = ((1.6, -0.3), (1.1, 0.3))
    link: str = "probit"
    degrees: float = np.inf
    persistence: float = 0.9


def simulate(truth: Truth, rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Monthly `r`, its `state`, and unit-variance `x1`, `x2` ... and `z` that act a month later.

    `hedge` shares the state and has a correlation of 0.6 with `r` within each regime.
    """
    count, burn = len(truth.slopes[0]), 100
    shocks = random.standard_normal((rows + 1 + burn, count + 1))
    known = lfilter([np.sqrt(1 - truth.persistence**2)], [1, -truth.persistence], shocks, axis=0)
    before = np.roll(known, 1, axis=0)
    link = ndtr if truth.link == "probit" else expit
    stay = np.array(truth.stay)
    leaves = random.random(len(known))[:, None] > link(stay[:, 0] + stay[:, 1] * before[:, -1:])
    states = [0]
    for leave in leaves[1:].tolist():
        states.append(states[-1] ^ leave[states[-1]])
    errors = random.standard_normal((2, len(known)))
    if np.isfinite(truth.degrees):
        errors *= np.sqrt((truth.degrees - 2) / random.chisquare(truth.degrees, len(known)))
    slopes, volatility = np.array(truth.slopes)[states], np.array(truth.volatilities)[states]
    mean = np.array(truth.intercepts)[states] + (slopes * before[:, :-1]).sum(axis=1)
    frame = pd.DataFrame(known, columns=[*(f"x{i + 1}" for i in range(count)), "z"]).assign(
        r=mean + volatility * errors[0],
        hedge=volatility * (0.6 * errors[0] + 0.8 * errors[1]),
        state=np.array(states, dtype=float),
    )
    return frame.iloc[burn:].set_axis(pd.period_range(end="2019-12", periods=rows + 1, freq="M"))


def true_coefficients(truth: Truth) -> pd.Series:
    """By regime, equation and term, as the `coefficients` table names them."""
    values = {}
    for k, regime in enumerate(("low_vol", "high_vol")):
        values[regime, "mean", "const"] = truth.intercepts[k]
        values |= {(regime, "mean", f"x{i + 1}"): b for i, b in enumerate(truth.slopes[k])}
        values[regime, "volatility", "sigma"] = truth.volatilities[k]
        values[regime, "transition", "const"], values[regime, "transition", "z"] = truth.stay[k]
    if np.isfinite(truth.degrees):
        values["all", "errors", "degrees_of_freedom"] = truth.degrees
    return pd.Series(values).sort_index()
