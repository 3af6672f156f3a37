"""Small simulated contests, as datasets and as the results of jobs."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

import tailcast
from tailcast.analyses.encompassing.contests import Pair, output_at
from tailcast.core.results import Result
from tailcast.data.calendars import labels
from testbed.cases.forecast_contests import autoregression


def market(n=432, seed=0, freq="M"):
    """Returns, their true 5% quantile and mean, and noisy copies of both."""
    rng = np.random.default_rng(seed)
    mean = 0.005 + 0.012 * autoregression(rng, 0.8, n)
    volatility = 0.04 * np.exp(0.3 * autoregression(rng, 0.8, n))
    quantile = mean + volatility * ndtri(0.05)
    noise = autoregression(rng, 0.3, n)
    columns = {
        "r": mean + volatility * rng.standard_normal(n),
        "right": quantile,
        "noisy": quantile + 0.03 * noise,
        "mean": mean,
        "noisy_mean": mean + 0.02 * noise,
    }
    if freq == "B":
        return pd.DataFrame(columns, pd.bdate_range("1970-01-01", periods=n).to_period("D"))
    return pd.DataFrame(columns, pd.period_range("1970-01-01", periods=n, freq=freq))


def outside(candidate="d.right", benchmark="d.noisy", level=0.05, **fields):
    def source(expression):
        return {"mean": expression} if level is None else {"levels": {str(level): expression}}

    forecasts = {"mine": source(candidate), "other": source(benchmark)}
    return {"target": "d.r", "forecasts": forecasts, "benchmark": "other", "draws": 199, **fields}


def run(spec, data=None, threads=1, **results):
    datasets = {"d": market() if data is None else data}
    return tailcast.run("encompassing", spec, datasets, results=results, threads=threads)


def rows(data, method, column, **columns):
    fixed = {"series": "target", "horizon": 1, "measure": "quantile", "level": 0.05}
    dated = {"origin": labels(data.index - 1), "period": labels(data.index)}
    values = {"value": data[column].to_numpy(), "realized": data["r"].to_numpy()}
    return pd.DataFrame({"method": method, **fixed, **dated, **values, **columns})


def result(*parts):
    tables = {"backtest": pd.concat(parts, ignore_index=True)} if parts else {}
    return Result(analysis="quantile", summary={}, findings=[], tables=tables)


def job(data, **columns):
    return result(
        rows(data, "good", "right", **columns), rows(data, "prevailing", "noisy", **columns)
    )


def pair(data, candidate="right", benchmark="noisy", level=0.05, horizon=1):
    outcomes, own, theirs = data[["r", candidate, benchmark]].to_numpy().T
    return Pair(
        output=output_at(level, horizon),
        outcomes=outcomes,
        forecast=own,
        benchmark=theirs,
        instruments=(np.roll(outcomes, 1),),
    )
