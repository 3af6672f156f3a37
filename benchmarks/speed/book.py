"""A month-end of a large book, beside one GJR-GARCH fit for each of its funds."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from arch import arch_model

from benchmarks.tools.timing import Comparison, best_time
from testbed.service import Deployment

TITLE = "A book of funds"
METHOD = """
A saved `outlook` model with `"targets": "funds.*"` and every default, so three methods at three
horizons, on simulated funds with 240 months. The time runs through HTTP on SQLite with one worker,
from the upload of a new month until every fund's 5% quantile has been read. The peer fits arch's
GJR-GARCH with skewed t errors once for each fund and forecasts one month; it is timed on 100 funds
and scaled up. Memory is the worker's peak.
"""

MONTHS = 240


def simulated_funds(count: int) -> pd.DataFrame:
    rng, periods = (
        np.random.default_rng(7),
        pd.period_range("2000-01", periods=MONTHS + 2, freq="M"),
    )
    variance, returns = np.ones(count), np.empty((len(periods), count))
    for month, shocks in enumerate(rng.standard_t(7, returns.shape) * np.sqrt(5 / 7)):
        returns[month] = np.sqrt(variance) * shocks
        variance = 0.08 + 0.12 * returns[month] ** 2 + 0.8 * variance
    names = [f"fund_{n}" for n in range(count)]
    return pd.DataFrame(0.005 + rng.uniform(0.01, 0.05, count) * returns, periods, names).round(6)


def arch_seconds(funds: pd.DataFrame) -> float:
    def fit_each() -> None:
        for name in funds.columns[:100]:
            model = arch_model(100 * funds[name].to_numpy(), o=1, dist="skewt", rescale=False)
            model.fit(disp="off", show_warning=False).forecast()

    return best_time(fit_each, 2) * funds.shape[1] / 100


def peak_megabytes(process: psutil.Process) -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def month_end(funds: pd.DataFrame, months: int) -> tuple[float, float]:
    """The best of the last months in seconds, and the worker's peak memory."""
    with tempfile.TemporaryDirectory() as folder, Deployment(folder, workers=1) as service:
        client, seconds = service.client, []
        client.upload("funds", funds.iloc[:-months])
        client.save_model("book", {"targets": "funds.*"}, "outlook")
        for month in funds.index[-months:]:
            started = time.perf_counter()
            client.upload("funds", funds.loc[[month]], mode="append")
            job = client.settle("book")
            query = {"method": "outlook", "measure": "quantile", "level": 0.05, "horizon": 1}
            rows = client.read("/v1/models/book/forecast", **query)
            seconds.append(time.perf_counter() - started)
            assert [row["origin"] for row in rows] == [str(month)] * funds.shape[1]
        return min(seconds), peak_megabytes(service.own_process(client.read(f"/v1/jobs/{job}")))


def measure() -> Iterator[Comparison]:
    funds = simulated_funds(500)
    seconds, memory = month_end(funds, 2)
    yield Comparison("A month-end of 500 funds", "arch GJR", seconds, arch_seconds(funds), 3)
    larger = month_end(simulated_funds(5_000), 1)
    yield Comparison("Of 5,000 funds", "500 funds", larger[0], seconds, 1 / 12)
    yield Comparison("Its memory", "500 funds", larger[1], memory, 1 / 12, unit="MB")
