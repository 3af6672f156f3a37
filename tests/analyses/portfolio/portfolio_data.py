"""Small markets for the portfolio's tests."""

import numpy as np
import pandas as pd

import tailcast
from testbed.cases.portfolio_processes import Process, simulated

FUNDS = simulated(Process(has_fat_tails=True), 240, seed=1, count=4).returns.set_axis(
    list("abcd"), axis="columns"
)
BILLS = pd.Series(0.002 + 0.0015 * np.cos(np.arange(240) / 25), FUNDS.index)
KEY = ["horizon", "measure", "level"]


def run(weights, funds=FUNDS, others=None, **fields):
    data = {"funds": funds, **(others or {})}
    if isinstance(weights, pd.DataFrame):
        data, weights = data | {"weights": weights}, "weights.*"
    spec = {"holdings": "funds.*", "weights": weights} | fields
    return tailcast.run("portfolio", spec, {k: tailcast.Dataset(v) for k, v in data.items()})


def dated(**rows):
    """Keys are months, such as m2015_06."""
    months = pd.PeriodIndex([key[1:].replace("_", "-") for key in rows], freq="M")
    return pd.DataFrame(list(rows.values()), months, dtype=np.float64)


def values(result, series="portfolio", table="forecast", method="outlook", column="value"):
    rows = result[table]
    rows = rows[(rows["series"] == series) & (rows["method"] == method)].fillna({"level": 0})
    return rows.set_index(["origin", *KEY] if table == "backtest" else KEY)[column].sort_index()


def shortfall(result, horizon=1, series="portfolio"):
    return values(result, series)[horizon, "expected_shortfall", 0.025]
