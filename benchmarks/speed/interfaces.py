"""Commands, analyses through HTTP, and the routes of a small book beside a large one's."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import tailcast
from benchmarks.speed.book import simulated_funds
from benchmarks.tools.timing import Comparison, best_time
from tailcast.analyses import all_analyses, get_analysis
from testbed.cases.vintages import alfred_wide, revised_vintages
from testbed.markets import simulated_market
from testbed.service import Client, Deployment, ok

SMALL, LARGE, VINTAGES_A_FUND = 5, 50, 4
RUN_IMPORTS = "numba, pandas, pyarrow, pydantic_settings, scipy.linalg, scipy.special, typer"

TITLE = "HTTP, pages and the command line"
METHOD = f"""
The default deployment, warm unless said otherwise. `tailcast run` fits the default `quantile` spec
to a file of 516 months, and then its example, which has a backtest, to the sample data. Both stand
beside `import {RUN_IMPORTS}`.
An analysis runs its example spec on the sample data: through HTTP it is submitted, stored and its
result read.

The other rows are of a store with {LARGE} simulated funds, beside one with {SMALL}, so a ratio
of 0.1 is growth in step with the work. Each store has an `outlook` book and a portfolio of its
funds, both backtested over 120 months and then run live. A predictor's publication history has
{VINTAGES_A_FUND} times as many monthly vintages as the store has funds.
No reply comes from a cache.
"""

BOOK = "/v1/models/book"
TAIL = "method=outlook&level=0.05&horizon=1"
READS = {
    "Every current forecast": "/v1/forecasts",
    "The record of one fund": f"{BOOK}/forecasts?series=fund_1",
    "The record of every 5% quantile": f"{BOOK}/forecasts?{TAIL}",
    "The track record of one fund": f"{BOOK}/track-record?series=fund_1",
    "The track record of every 5% quantile": f"{BOOK}/track-record?{TAIL}",
    "The whole track record": f"{BOOK}/track-record",
    "The scores of one fund": f"{BOOK}/tables/scores?series=fund_1",
    "All the scores": f"{BOOK}/tables/scores",
    "Why every forecast moved": f"{BOOK}/changes",
    "A shock to the portfolio": "/v1/models/portfolio/scenario?shock.fund_1=-0.2",
    "A fund's page": "/models/book?series=fund_1",
    "The portfolio's page": "/models/portfolio",
    "The form that changes the portfolio": "/models/portfolio/change",
    "The dataset's page": "/data/funds",
}


def _import_seconds(libraries: str) -> float:
    command = [sys.executable, "-c", f"import {libraries}"]
    return best_time(partial(subprocess.run, command, check=True))


def _command(service: Deployment, analysis: str, spec: dict, *options: str) -> Callable[[], str]:
    (service.folder / "spec.json").write_text(json.dumps({"analysis": analysis, "spec": spec}))
    return partial(service.cli, "run", "spec.json", *options)


def _commands(folder: Path) -> Iterator[Comparison]:
    service, peer = Deployment(folder), "importing its libraries"
    spec = {"target": "market.r", "predictors": {"x": "market.x"}}
    simulated_market(516, "1977-01").to_csv(folder / "market.csv", index_label="date")
    imports = _import_seconds(RUN_IMPORTS)
    run = best_time(_command(service, "quantile", spec, "--data", "market=market.csv"))
    yield Comparison("`tailcast run` on a small file", peer, run, imports, 0.5)
    run = best_time(_command(service, "quantile", dict(get_analysis("quantile").example)))
    yield Comparison("`tailcast run`, the `quantile` example", peer, run, imports, 0.5)
    started = time.perf_counter()
    with service:
        ready = time.perf_counter() - started
    imports = _import_seconds("fastapi, pandas, sqlalchemy, scipy.special")
    yield Comparison("`tailcast serve` to ready, new store", peer, ready, imports)


def _demos(folder: Path) -> Iterator[Comparison]:
    uncompiled = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    for case, environment in (("", {}), (", no kernel compiled", uncompiled)):
        demo = Deployment(folder / f"demo{len(environment)}")
        try:
            with mock.patch.dict(os.environ, environment):
                seconds = best_time(partial(demo.run_demo, "API reference"), 1)
        finally:
            demo.close()
        yield Comparison(f"`tailcast demo` to its first forecast{case}", "30 s", seconds, 30, 1)


def _analyses(folder: Path) -> Iterator[Comparison]:
    def through_http(client: Client, name: str, spec: dict) -> None:
        client.read(f"/v1/jobs/{client.run(name, spec)}/result")

    samples = tailcast.sample_datasets()
    with Deployment(folder, workers=1) as service:
        ok(service.client.post("/samples"))
        for analysis in all_analyses():
            request = analysis.name, dict(analysis.example)
            ours = best_time(partial(through_http, service.client, *request), 2)
            theirs = best_time(partial(tailcast.run, *request, samples), 2)
            note = f"{(ours - theirs) * 1000:+.0f} ms"
            yield Comparison(f"`{analysis.name}` through HTTP", "library", ours, theirs, note=note)


def _fill(client: Client, count: int) -> Iterator[tuple[str, float]]:
    funds = simulated_funds(count)
    tested = {"backtest": {"start": str(funds.index[-122])}}
    book = {"targets": "funds.*", **tested}
    portfolio = {"holdings": "funds.*", "weights": dict.fromkeys(funds, 1 / count), **tested}
    client.upload("funds", funds.iloc[:-2], unit="decimal")
    # So that the worker has loaded its kernels.
    client.run("outlook", {"target": "funds.fund_0"})
    save = partial(client.save_model, schedule=None)
    yield "Save the book", best_time(partial(save, "book", book, "outlook"), 1)
    yield "Save the portfolio", best_time(partial(save, "portfolio", portfolio, "portfolio"), 1)
    months = iter(funds.index[-2:])

    def month_end() -> None:
        client.upload("funds", funds.loc[[next(months)]], mode="append", confirm="true")
        _settle(client)

    yield "A month-end of both", best_time(month_end, 2)


def _settle(client: Client) -> None:
    for model in ("book", "portfolio"):
        client.settle(model)


def _uncached(client: Client, path: str) -> float:
    """Any change to the store outdates the replies that are cached."""
    seconds = []
    for _ in range(2):
        ok(client.put("/v1/datasets/funds", json={"description": str(time.time_ns())}))
        seconds.append(best_time(lambda: client.get(path).raise_for_status(), 1))
    return min(seconds)


def _once(work: Callable[..., object], *arguments: object) -> float:
    return best_time(partial(work, *arguments), 1)


def _without_a_server(service: Deployment, count: int) -> Iterator[tuple[str, float]]:
    funds = simulated_funds(count)
    funds.to_csv(service.folder / "funds.csv", index_label="date")
    weights = dict.fromkeys(funds, 1 / count)
    for name, spec in (
        ("outlook", {"targets": "funds.*"}),
        ("portfolio", {"holdings": "funds.*", "weights": weights}),
    ):
        call = partial(tailcast.run, name, spec, {"funds": funds})
        yield f"`{name}` of the funds with no backtest, in the library", best_time(call, 2)
        command = _command(service, name, spec, "--data", "funds=funds.csv")
        yield f"`{name}` of the funds with no backtest, by `tailcast run`", _once(command)


def _history(client: Client, count: int) -> Iterator[tuple[str, float]]:
    market = simulated_market(516, "1977-01")
    months = market.index[-VINTAGES_A_FUND * count :]
    vintages = revised_vintages(market[["x"]], [f"{month + 1}-10" for month in months])
    file = alfred_wide("X", {day: own["x"] for day, own in vintages.items()})
    client.upload("market", market)
    yield "Upload the history", _once(client.upload, "history", file)
    yield "Its revisions", _uncached(client, "/v1/series/revisions?expr=history.x")
    yield (
        "Its series on a past day",
        _uncached(client, f"/v1/series?expr=history.x&as_of={months[2]}"),
    )
    spec = {"target": "market.r", "predictors": {"x": "history.x"}}
    spec["backtest"] = {"start": str(months[1])}
    yield "An `outlook` backtest on every vintage", _once(client.run, "outlook", spec)


def _book_seconds(folder: Path, count: int) -> Iterator[tuple[str, float]]:
    with Deployment(folder, workers=1) as service:
        client = service.client

        def post(path: str) -> None:
            ok(client.post(path))

        def restore(vintage: str) -> None:
            post(f"/v1/datasets/funds/vintages/{vintage}/restore")
            _settle(client)

        yield from _fill(client, count)
        yield from ((case, _uncached(client, path)) for case, path in READS.items())
        first_run = client.read(f"{BOOK}/runs")[-1]["id"]
        yield "The report of the backtest", _uncached(client, f"/v1/jobs/{first_run}/report")
        yield "Draft a pack", _once(post, "/v1/packs")
        pack = f"/v1/packs/{client.read('/v1/packs')[0]['id']}"
        yield "Its report", _uncached(client, f"{pack}/report")
        yield "Its workbook", _uncached(client, f"{pack}/report?format=xlsx")
        yield "Approve it", _once(post, f"{pack}/approval")
        earlier = client.read("/v1/datasets/funds/vintages")[1]["vintage"]
        yield "Restore a vintage, and run both again", _once(restore, earlier)
        yield "`tailcast export`", _once(service.cli, "export", "backup.db")
        empty = Deployment(folder / "empty")
        yield "`tailcast import`", _once(empty.cli, "import", folder / "backup.db")
        yield "Prune old runs", _once(post, "/v1/jobs/prune?keep=1")
        yield from _history(client, count)
        yield from _without_a_server(service, count)


def _books(folder: Path) -> Iterator[Comparison]:
    small, large = (dict(_book_seconds(folder / str(count), count)) for count in (SMALL, LARGE))
    for case, seconds in large.items():
        yield Comparison(case, f"{SMALL} funds", seconds, small[case])


def measure() -> Iterator[Comparison]:
    for part in (_commands, _demos, _analyses, _books):
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder))
