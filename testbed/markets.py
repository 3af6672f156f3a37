"""Simulated markets for tests that need data but no particular answer."""

import numpy as np
import pandas as pd


def simulated_market(months=240, start="2000-01", seed=0):
    """Monthly returns `r` whose volatility rises with last month's `x`; `z` is noise."""
    rng = np.random.default_rng(seed)
    x = np.zeros(months + 1)
    for month in range(months):
        x[month + 1] = 0.8 * x[month] + 0.6 * rng.standard_normal()
    r = 0.005 + 0.04 * np.exp(0.3 * x[:-1]) * rng.standard_normal(months)
    columns = {"r": r, "x": x[1:], "z": rng.standard_normal(months)}
    return pd.DataFrame(columns, pd.period_range(start, periods=months, freq="M")).round(6)


def small_spec(dataset, **fields):
    return {
        "target": f"{dataset}.r",
        "predictors": {"x": f"{dataset}.x"},
        "levels": [0.05, 0.5, 0.95],
        "benchmarks": ["prevailing"],
        **fields,
    }
