"""A month-end of a large portfolio, beside that of a book of its holdings."""

import tempfile
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.speed.book import MONTHS, arch_seconds, month_end, peak_megabytes, simulated_funds
from benchmarks.tools.timing import Comparison
from testbed.service import Deployment

TITLE = "A portfolio"
METHOD = """
A saved `portfolio` model with equal weights and every default, on the [book's](#a-book-of-funds)
funds and timed in the same way: from the upload of a new month until the portfolio's forecast and
every holding's contribution have been read. The run also forecasts each holding and replays the
crises. In the ragged case four funds in five launch at random dates, and are filled back.
"""


def _month_end(funds: pd.DataFrame, months: int) -> tuple[float, float]:
    """The best of the last months in seconds, and the worker's peak memory."""
    spec = {"holdings": "funds.*", "weights": dict.fromkeys(funds, 1 / funds.shape[1])}
    with tempfile.TemporaryDirectory() as folder, Deployment(folder, workers=1) as service:
        client, seconds = service.client, []
        client.upload("funds", funds.iloc[:-months])
        client.save_model("all", spec, "portfolio")
        for month in funds.index[-months:]:
            started = time.perf_counter()
            client.upload("funds", funds.loc[[month]], mode="append", confirm=True)
            job = client.settle("all")
            rows = client.read("/v1/models/all/forecast", series="portfolio")
            shares = client.read("/v1/models/all/tables/contributions", horizon=1, level=0.025)
            seconds.append(time.perf_counter() - started)
            assert rows[0]["origin"] == str(month) and len(shares) == funds.shape[1]
        return min(seconds), peak_megabytes(service.own_process(client.read(f"/v1/jobs/{job}")))


def measure() -> Iterator[Comparison]:
    funds = simulated_funds(500)
    (seconds, memory), (book, _) = _month_end(funds, 2), month_end(funds, 2)
    yield Comparison("A month-end of 500 holdings", "the book's month-end", seconds, book, 1)
    yield Comparison("The same", "arch GJR for each", seconds, arch_seconds(funds), 3)
    launches = np.random.default_rng(0).integers(-MONTHS // 4, MONTHS - 6, funds.shape[1])
    ragged = funds.where(np.arange(len(funds))[:, None] >= launches)
    yield Comparison("With ragged starts", "the book's month-end", _month_end(ragged, 2)[0], book)
    larger = _month_end(simulated_funds(5_000), 1)
    yield Comparison("Of 5,000 holdings", "500 holdings", larger[0], seconds, 1 / 12)
    yield Comparison("Its memory", "500 holdings", larger[1], memory, 1 / 12, unit="MB")
