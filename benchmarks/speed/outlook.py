"""The outlook's backtest beside a backtest of arch's GJR-GARCH alone."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from arch import arch_model

import tailcast
from benchmarks.tools.timing import Comparison, best_time
from tailcast.data.expressions import evaluate
from testbed.peers.garch import arch_fit, log_likelihood, our_fit
from testbed.service import Deployment

TITLE = "Outlook"
METHOD = """
Whole runs on one thread, with every table, on arch's monthly market factor and daily S&P 500. The
peer is arch alone: GJR-GARCH with skewed t errors, refit at each origin, giving the same levels one
period ahead. It is timed on every so many origins and scaled up. A default run includes Tailcast's
own fit of that model as a benchmark, at three horizons. Through HTTP, the time runs from the
request until every table has been downloaded.

Single fits are to 1,000 random windows of 120 to 1,000 rows of arch's three monthly factors and the
S&P 500. Both likelihoods are computed by arch.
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


def _single_fits(data: dict, count: int = 1000) -> Comparison:
    expressions = [DAILY, *(f"sample_factors.{name}" for name in ("mkt_rf", "smb", "hml"))]
    series, rng = (
        [evaluate(e, data).dropna().to_numpy() for e in expressions],
        np.random.default_rng(0),
    )
    our_fit(series[0])
    seconds, gaps = np.zeros(2), []
    for trial in range(count):
        returns, size = series[trial % len(series)], rng.integers(120, 1001)
        window = returns[rng.integers(len(returns) - size) :][:size]
        window, started = window / window.std(), time.perf_counter()
        ours, between = our_fit(window), time.perf_counter()
        theirs = arch_fit(window)
        seconds += between - started, time.perf_counter() - between
        gaps.append(log_likelihood(window, ours) - theirs.loglikelihood)
    lower, higher = np.sum(np.array(gaps) < -1e-4), np.sum(np.array(gaps) > 1e-4)
    note = f"Log-likelihood lower by over 1e-4 on {lower} windows, and higher on {higher}"
    return Comparison("One GJR fit", "arch", *(seconds / count), 50, note)


def _served_seconds(spec: dict) -> float:
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder), workers=1) as service:
        client = service.client
        for name, dataset in tailcast.sample_datasets().items():
            client.upload(name, dataset.frame, confirm="true")

        def run() -> None:
            job = f"/v1/jobs/{client.run('outlook', spec)}"
            for table in client.read(f"{job}/result")["tables"]:
                client.get(f"{job}/tables/{table}", params={"format": "csv"}).raise_for_status()

        return best_time(run, 4)


def measure() -> Iterator[Comparison]:
    data = tailcast.sample_datasets()

    def seconds(spec: dict, repeats: int = 2) -> float:
        return best_time(lambda: tailcast.run("outlook", spec, data, threads=1), repeats)

    def backtest(target: str, origins: int, size: int) -> tuple[dict, pd.Series]:
        returns, window = evaluate(target, data), {"window": "rolling", "size": size}
        start = {"start": str(returns.index[-origins])}
        return {"target": target, "estimation": window, "backtest": start}, returns

    yield _single_fits(data)
    spec, returns = backtest(MONTHLY, 660, 515)
    spec["daily"] = DAILY
    live = seconds(spec | {"backtest": None}, 3)
    yield Comparison("Live forecast, default", PEER, live, _arch_seconds(returns, 5, 515, 1) / 5)
    theirs = _arch_seconds(returns, 660, 515, 5)
    yield Comparison("660 months, default", PEER, seconds(spec, 3), theirs, 20)
    yield Comparison("660 months, default, through HTTP", PEER, _served_seconds(spec), theirs, 10)
    yield Comparison("660 months, without GJR", PEER, seconds(spec | ALONE), theirs)
    for case, target, origins, size, every in (
        ("36 months, window of 84", MONTHLY, 36, 84, 2),
        ("2,500 days, window of 2,500", DAILY, 2500, 2500, 100),
    ):
        spec, returns = backtest(target, origins, size)
        theirs = _arch_seconds(returns, origins, size, every)
        yield Comparison(case, PEER, seconds(spec), theirs)
