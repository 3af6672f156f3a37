"""A large book under load: floods of runs, growth of the store, and a large record."""

import os
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil

from benchmarks.tools.released import RELEASED, released_environment
from benchmarks.tools.timing import Comparison, best_time
from testbed.markets import simulated_market, small_spec
from testbed.servers import Postgres, eventually
from testbed.service import Client, Deployment, ok

TITLE = "Under load"
METHOD = """
Real processes on loopback, on simulated data, with two workers. The large save is a daily
`quantile` model of 8,000 rows and 16 predictors with a backtest from 2000, refitted yearly. Memory
is the peak resident size of one process. A store's size is that of its file, or of its tables on
Postgres. No read of the record here is answered from a cache.
"""


def _all_done(service: Deployment) -> None:
    unfinished = "SELECT 1 FROM jobs WHERE status IN ('queued', 'running') LIMIT 1"
    eventually(lambda: not service.sql(unfinished), timeout=1800, pause=0.5)


def corrections(service: Deployment, store: str, models: int = 300) -> Iterator[Comparison]:
    client, market = service.client, simulated_market()
    client.upload("market", market)
    for number in range(models):
        body = {"analysis": "quantile", "spec": small_spec("market", seed=number)}
        ok(client.put(f"/v1/models/m{number}", json=body))
    _all_done(service)
    for slip in range(1, 11):
        client.upload(
            "market", market.assign(r=market["r"] - slip * (market.index == "2019-11") / 500)
        )
    small = client.run("quantile", small_spec("market"))
    _all_done(service)
    runs = "SELECT count(*) FROM jobs WHERE jobs.trigger = 'data' GROUP BY model_id"
    most = max(service.sql(runs))[0]
    case = f"Most runs of a model after ten corrections under {models} models, {store}"
    yield Comparison(case, "the bound", most, 4, 1, unit="runs")
    [(passed, behind)] = service.sql(
        "SELECT count(*) FILTER (WHERE j.started_at < small.started_at), count(*) FROM jobs j, "
        "jobs small WHERE small.id = :id AND j.id <> :id AND j.started_at > small.created_at",
        id=small,
    )
    job = client.read(f"/v1/jobs/{small}")
    waited = (pd.Timestamp(job["started_at"]) - pd.Timestamp(job["created_at"])).total_seconds()
    note = f"it waited {waited:.2f} s, with {behind} runs in the queue"
    case = f"A small job's place among the jobs that start after it is sent, {store}"
    yield Comparison(case, "first", passed + 1, 1, 1, note, "place")


def _store_bytes(service: Deployment) -> int:
    if service.postgres:
        return service.sql("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables")[0][
            0
        ]
    return service.sql("PRAGMA page_count")[0][0] * service.sql("PRAGMA page_size")[0][0]


def _daily(rows: int, columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).standard_t(5, (rows, columns)) / 100
    days = pd.bdate_range(end="2024-12-31", periods=rows).to_period("D")
    return pd.DataFrame(values, days, [f"c{n}" for n in range(columns)]).round(6)


def appends(service: Deployment, store: str) -> Iterator[Comparison]:
    table, empty = _daily(10_020, 101), _store_bytes(service)
    service.client.upload("wide", table.iloc[:-20])
    before = _store_bytes(service) - empty
    for day in table.index[-20:]:
        service.client.upload("wide", table.loc[[day]], mode="append")
    sizes = float(_store_bytes(service) - empty) / 1e6, float(before) / 1e6
    case = f"A 10,000 by 101 dataset after 20 daily appends, {store}"
    yield Comparison(case, "before them", *sizes, 1 / 1.3, unit="MB")


def month_ends(service: Deployment, store: str, months: int = 120) -> Iterator[Comparison]:
    funds = {f"f{n}": simulated_market(120 + months, "2000-01", n)["r"] for n in range(100)}
    book, client, seconds = pd.DataFrame(funds), service.client, []
    client.upload("funds", book.iloc[:-months])
    client.save_model("book", {"targets": "funds.*"}, "outlook")
    for month in book.index[-months:]:
        started = time.perf_counter()
        client.upload("funds", book.loc[[month]], mode="append")
        client.settle("book")
        seconds.append(time.perf_counter() - started)
    last, first = statistics.median(seconds[-3:]), statistics.median(seconds[:3])
    case = f"The last of {months} month-ends of a 100-fund `outlook` book, {store}"
    yield Comparison(case, "the first", last, first, 1 / 1.5, "medians of three")


def _peak_megabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _slowest_read(url: str, done: threading.Event) -> float:
    slowest = 0.0
    with Client(url) as client:
        while not done.wait(0.05):
            slowest = max(slowest, best_time(lambda: client.read("/v1/jobs", limit=5), 1))
    return slowest


def _drain(client: Client, path: str) -> int:
    with client.stream("GET", path) as reply:
        assert reply.is_success
        return sum(map(len, reply.iter_raw()))


def large_save(service: Deployment, store: str) -> Iterator[Comparison]:
    client, done = service.client, threading.Event()
    client.upload("days", _daily(8_000, 17))
    spec = {
        "target": "days.c0",
        "predictors": {f"x{n}": f"days.c{n}" for n in range(1, 17)},
        "estimation": {"refit_every": 260},
        "dynamics": "none",
        "backtest": {"start": "2000-01-03"},
    }
    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(_slowest_read, service.url, done)
        try:
            client.save_model("large", spec)
        finally:
            done.set()
    case = f"The slowest other read during the large save, {store}"
    yield Comparison(case, "the bound", reader.result(), 2, 1)
    worker = service.own_process(client.read("/v1/models/large/runs")[0])
    yield Comparison(
        f"Its worker, {store}", "the bound", _peak_megabytes(worker), 1000, 1, unit="MB"
    )
    started = time.perf_counter()
    size = _drain(client, "/v1/models/large/forecasts")
    note = f"{size / 1e6:,.0f} MB of JSON in {time.perf_counter() - started:.1f} s"
    peak = _peak_megabytes(psutil.Process(service.api.pid))
    yield Comparison(
        f"The API, sending that record, {store}", "the bound", peak, 1000, 1, note, "MB"
    )


def save_century(client: Client) -> None:
    """A model with 1,200 origins on record."""
    client.upload("century", simulated_market(1_320, "1910-01"))
    spec = {"target": "century.r", "predictors": {"x": "century.x"}}
    spec |= {"backtest": {"start": "1920-02"}, "estimation": {"refit_every": 120}}
    client.save_model("century", spec)


def _record_seconds(service: Deployment) -> float:
    save_century(service.client)
    return best_time(lambda: _drain(service.client, "/v1/models/century/forecasts"), 10)


def whole_record(service: Deployment, store: str) -> Iterator[Comparison]:
    with (
        mock.patch.dict(os.environ, released_environment()),
        Deployment(service.folder / "released", service.postgres) as released,
    ):
        theirs = _record_seconds(released)
    case = f"Read a whole record of 1,200 origins, {store}"
    yield Comparison(case, RELEASED, _record_seconds(service), theirs, 5)


def measure() -> Iterator[Comparison]:
    postgres = Postgres()
    try:
        for store, backend in (("SQLite", None), ("Postgres", postgres)):
            with tempfile.TemporaryDirectory() as folder, Deployment(folder, backend) as service:
                yield from whole_record(service, store)
                yield from large_save(service, store)
                yield from appends(service, store)
                yield from corrections(service, store)
                yield from month_ends(service, store)
    finally:
        postgres.close()
