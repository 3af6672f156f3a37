"""Reading forecasts, small jobs, and scaling by workers."""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tailcast
from benchmarks.tools.http_load import seconds_per_request
from benchmarks.tools.timing import Comparison, best_time
from testbed.markets import simulated_market, small_spec
from testbed.servers import Postgres, eventually, free_port
from testbed.service import Client, Deployment

TITLE = "The service"
METHOD = """
Real processes on loopback, on simulated data. Forecast reads use 16 kept-alive connections and an
API key; the bare route is an `async` FastAPI route that returns the same, already encoded, bytes
with no checks. A *first read* misses the reply cache, as it does once after each change. The full
store holds 1,000 models and 5 million forecast rows.
"""

MARKET = simulated_market(516, "1977-01")
SPEC = {"target": "market.r", "predictors": {"x": "market.x"}}
FORECAST = "/v1/models/read/forecast"
_RECORD_COLUMNS = {
    "forecasts": "version, kind, revision, issued_at, late, series, method, origin, period, date, "
    "horizon, measure, level, value, raw_value, members",
    "backfills": "series, first_origin, last_origin, content",
    "issues": "version, series, origin, origin_date, frequency, unit, served, hindsight, issued_at",
}


def _of(table: str, columns: str) -> str:
    return ", ".join(f"{table}.{column}" for column in columns.split(", "))


def _fill(service: Deployment) -> None:
    """Copy the first model, with its record of over 5,000 rows, 999 times."""
    columns = "description, version, refit_on_data, created_at, series, health"
    service.sql(
        "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 999) "
        f"INSERT INTO models (name, {columns}) SELECT 'copy' || n, {columns} FROM models, copies"
    )
    # Each copy's issues need a job of their own.
    job = "kind, analysis, spec, pins, status, progress, attempt, lost_workers, times_sent, "
    job += "send_after, created_at"
    service.sql(
        f"INSERT INTO jobs (id, model_id, trigger, {job}) SELECT m.name, m.id, j.trigger, "
        f"{_of('j', job)} FROM models m CROSS JOIN jobs j WHERE m.id > 1 AND j.model_id = 1"
    )
    for table, kept in _RECORD_COLUMNS.items():
        service.sql(
            f"INSERT INTO {table} (model_id, job_id, {kept}) SELECT m.id, m.name, {_of('r', kept)} "
            f"FROM models m CROSS JOIN {table} r WHERE m.id > 1 AND r.model_id = 1"
        )
    assert service.sql("SELECT count(*) FROM backfills")[0][0] >= 1_000


def _rate(port: int, key: str = "", connections: int = 16) -> float:
    load = partial(seconds_per_request, port, lambda _: FORECAST, connections=connections, key=key)
    return min(load(requests=3000) for _ in range(3))


def _first_reads(service: Deployment, key: str) -> float:
    def unseen(number: int) -> str:
        return f"{FORECAST}?to={4_000_000_000_000 + time.time_ns() % 10**9 + number}"

    load = partial(seconds_per_request, service.port, unseen, connections=1, key=key)
    return min(load(requests=30) for _ in range(3))


def _bare_rates(body: bytes, folder: Path) -> tuple[float, float]:
    (folder / "body").write_bytes(body)
    port = free_port()
    command = [sys.executable, "-m", "testbed.peers.bare_route", str(port), folder / "body"]
    with subprocess.Popen(command) as bare, Client(f"http://127.0.0.1:{port}") as client:
        try:
            eventually(lambda: client.is_up(FORECAST))
            return _rate(port), _rate(port, connections=1)
        finally:
            bare.kill()


def _small_job(service: Deployment, store: str) -> Comparison:
    def through_http() -> None:
        service.client.read(f"/v1/jobs/{service.client.run('quantile', SPEC)}/result")

    bare = best_time(lambda: tailcast.run("quantile", SPEC, {"market": MARKET}), 5)
    return Comparison(
        f"Submit a small job and read its result, {store}",
        "3 times the library, or 300 ms",
        best_time(through_http, 8),
        max(3 * bare, 0.3),
        1,
        f"library alone: {bare * 1000:.0f} ms",
    )


def _new_month(service: Deployment, store: str) -> Comparison:
    """From the upload of one row to the end of the model's run, the best of six months."""
    seconds = []
    for name, fields in (("bare", {}), ("tested", {"backtest": {"start": "1987-01"}})):
        service.client.upload(name, MARKET.iloc[:-6])
        spec = {"target": f"{name}.r", "predictors": {"x": f"{name}.x"}, **fields}
        service.client.save_model(name, spec)
        months = iter(MARKET.index[-6:])

        def month(name: str = name, months: Iterator = months) -> None:
            service.client.upload(name, MARKET.loc[[next(months)]], mode="append")
            service.client.settle(name)

        seconds.append(min(timeit.repeat(month, number=1, repeat=6)))
    case = f"A new month of a model with a 33-year backtest, {store}"
    return Comparison(case, "the model with none", seconds[1], seconds[0], 0.5)


def _reads(service: Deployment, store: str) -> Iterator[Comparison]:
    key = service.cli("keys", "create", "bench")
    body = service.client.get(FORECAST, auth=("", key)).content
    bare, bare_alone = _bare_rates(body, service.folder)
    cached, first = _rate(service.port, key), _first_reads(service, key)
    note = f"{1 / cached:,.0f} requests a second"
    yield Comparison(f"Read a forecast, {store}", "bare route", cached, bare, 1 / 3, note)
    alone = _rate(service.port, key, connections=1)
    yield Comparison(f"The same on one connection, {store}", "bare route", alone, bare_alone)
    _fill(service)
    full = _rate(service.port, key), _first_reads(service, key)
    yield Comparison(f"Read from the full store, {store}", "one model", full[0], cached, 1 / 1.5)
    yield Comparison(
        f"First read from the full store, {store}", "one model", full[1], first, 1 / 1.5
    )


def _batch_seconds(service: Deployment) -> float:
    spec = small_spec(
        "market", levels=[n / 10 for n in range(1, 10)], backtest={"start": "2000-01"}
    )

    def batch() -> None:
        for job in [service.client.submit("quantile", spec) for _ in range(12)]:
            service.client.wait(job)

    return best_time(batch, 2)


def _scaling(postgres: Postgres, folder: Path) -> Comparison:
    with Deployment(folder, postgres, workers=1) as service:
        service.client.upload("market", MARKET)
        one = _batch_seconds(service)
        service.start_worker()
        eventually(lambda: service.client.read("/v1/monitors", monitor="workers")[0]["value"] == 2)
        two = _batch_seconds(service)
    return Comparison("12 backtests on two Celery workers", "one worker", two, one, 1.6)


def measure() -> Iterator[Comparison]:
    postgres = Postgres()
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield _scaling(postgres, Path(folder, "scaling"))
            for store, backend in (("SQLite", None), ("Postgres", postgres)):
                with Deployment(Path(folder, f"{store} months"), backend, workers=1) as service:
                    yield _new_month(service, store)
                with Deployment(Path(folder, store), backend, workers=1) as service:
                    service.client.upload("market", MARKET)
                    backtest = {"backtest": {"start": "2010-06"}, "estimation": {"refit_every": 12}}
                    service.client.save_model("read", SPEC | backtest)
                    yield _small_job(service, store)
                    yield from _reads(service, store)
    finally:
        postgres.close()
