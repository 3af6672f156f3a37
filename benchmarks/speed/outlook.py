"""The outlook's backtest beside a backtest of arch's GJR-GARCH alone."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from arch import arch_model

import tailcast
from benchmarks.tools.timing import Comparison, best_time
from tailcast.data.expressions import evaluate

TITLE = "Outlook"
METHOD = """
Whole runs in the library on one thread, with every table, on arch's monthly market factor and
daily S&P 500. The peer is arch alone: GJR-GARCH with skewed t errors, refit at each origin, giving
the same levels one period ahead. It is timed on every so many origins and scaled up. A default run
includes that model as a benchmark, at three horizons; the target allows it four times the peer's
cost.
"""

PEER = "arch GJR, one period"
LEVELS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99]
MONTHLY, DAILY = "sample_factors.mkt_rf / 100", "returns(sample_sp500.close)"
ALONE = {"benchmarks": ["prevailing"]}


def _arch_seconds(returns: pd.Series, origins: int, size: int, every: int) -> float:
    stops = range(len(returns), len(returns) - origins, -every)

    def backtest() -> None:
        for stop in stops:
            window = 100 * returns.to_numpy()[max(stop - size, 0) : stop]
            model = arch_model(window, o=1, dist="skewt", rescale=False)
            fit = model.fit(disp="off", show_warning=False)
            shape = model.distribution.ppf(LEVELS, fit.params.to_numpy()[-2:])
            fit.params["mu"] + np.sqrt(fit.forecast().variance.iloc[-1, 0]) * shape

    return best_time(backtest, 1) * origins / len(stops)


def measure() -> Iterator[Comparison]:
    data = tailcast.sample_datasets()

    def seconds(spec: dict, repeats: int = 2) -> float:
        return best_time(lambda: tailcast.run("outlook", spec, data, threads=1), repeats)

    def backtest(target: str, origins: int, size: int) -> tuple[dict, pd.Series]:
        returns, window = evaluate(target, data), {"window": "rolling", "size": size}
        start = {"start": str(returns.index[-origins])}
        return {"target": target, "estimation": window, "backtest": start}, returns

    spec, returns = backtest(MONTHLY, 660, 515)
    spec["daily"] = DAILY
    live = seconds(spec | {"backtest": None}, 3)
    yield Comparison("Live forecast, default", PEER, live, _arch_seconds(returns, 5, 515, 1) / 5)
    theirs = _arch_seconds(returns, 660, 515, 5)
    yield Comparison("660 months, default", PEER, seconds(spec, 1), theirs, 1 / 4)
    yield Comparison("660 months, without GJR", PEER, seconds(spec | ALONE), theirs)
    for case, target, origins, size, every in (
        ("36 months, window of 84, without GJR", MONTHLY, 36, 84, 2),
        ("2,500 days, window of 2,500, without GJR", DAILY, 2500, 2500, 100),
    ):
        spec, returns = backtest(target, origins, size)
        theirs = _arch_seconds(returns, origins, size, every)
        yield Comparison(case, PEER, seconds(spec | ALONE, 1), theirs)
