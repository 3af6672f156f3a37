"""Every analysis and every route, small and large, through HTTP and the command line."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import tailcast
from benchmarks.tools.timing import Comparison, best_time
from tailcast.analyses import all_analyses, get_analysis
from tailcast_app.presets import PRESETS
from testbed.markets import simulated_market
from testbed.paper_data import paper_datasets
from testbed.reference_data import reference_file
from testbed.service import Client, Deployment

TITLE = "HTTP, pages and the command line"
METHOD = """
The default deployment, warm unless said otherwise. An analysis through HTTP is submitted, stored
and its result read, beside the same call to the library. Each runs its example spec on the sample
data, and on simulated data ten times as long. Routes are read from a quantile model with 120
origins on record and from one with 1,200, so a ratio of 0.1 is growth in step with the work.
"""


def _tenfold() -> dict[str, pd.DataFrame]:
    """The sample datasets, extended back in time with resampled returns or changes."""
    rng, longer = np.random.default_rng(1), {}
    for name, dataset in tailcast.sample_datasets().items():
        frame, length = dataset.frame, 10 * len(dataset.frame)
        if name in ("sample_sp500", "sample_macro"):
            steps = np.log(frame).diff().dropna().to_numpy()
            values = np.exp(steps[rng.integers(len(steps), size=length)].cumsum(axis=0))
        else:
            values = np.tile(frame.to_numpy(), (10, 1)) * rng.normal(
                1, 0.02, (length, frame.shape[1])
            )
        index = pd.period_range(end=frame.index[-1], periods=length)
        if dataset.frequency == "daily":
            index = pd.bdate_range(end=str(frame.index[-1]), periods=length).to_period("D")
        longer[name] = pd.DataFrame(values, index, frame.columns)
    return longer


def _beside_library(client: Client, case: str, name: str, spec: dict, data: dict) -> Comparison:
    def through_http() -> None:
        client.read(f"/v1/jobs/{client.run(name, spec)}/result")

    ours, theirs = (
        best_time(w, 2) for w in (through_http, partial(tailcast.run, name, spec, data))
    )
    return Comparison(case, "library", ours, theirs, note=f"{(ours - theirs) * 1000:+.0f} ms")


def _analyses(client: Client) -> Iterator[Comparison]:
    samples = {name: dataset.frame for name, dataset in tailcast.sample_datasets().items()}
    for size, data in (("sample", samples), ("tenfold", _tenfold())):
        for name, frame in data.items():
            client.upload(name, frame, confirm="true")
        for analysis in all_analyses():
            spec = {key: value for key, value in analysis.example.items() if key != "sample"}
            if size == "sample" or any(analysis.spec.model_validate(spec).needs()):
                yield _beside_library(
                    client, f"`{analysis.name}`, {size}", analysis.name, spec, data
                )


def _paper_study(client: Client) -> Comparison:
    client.upload("gw", reference_file("goyal_welch_Data2024.xlsx").read_bytes())
    folder, data = PRESETS["papers"].with_suffix(""), paper_datasets("gw")
    first, *tests = (
        json.loads((folder / f"{stem}.json").read_text())["spec"]
        for stem in ("quantile", "encompassing_prevailing", "encompassing_garch")
    )

    def in_library() -> None:
        forecasts = tailcast.run("quantile", first, data)
        for spec in tests:
            tailcast.run("encompassing", spec, results={"quantile": forecasts})

    def through_http() -> None:
        job = client.run("quantile", first)
        client.read(f"/v1/jobs/{job}/tables/scores")
        for spec in tests:
            client.read(f"/v1/jobs/{client.run('encompassing', spec | {'job': job})}/tables/tests")

    times = best_time(through_http, 1), best_time(in_library, 1)
    return Comparison("The quantile paper's whole study", "library", *times, 1 / 1.3)


def _paths(client: Client, name: str, origins: int) -> list[str]:
    market = simulated_market(origins + 300, "1800-01")
    client.upload(name, market.iloc[:-1])
    spec = {
        "target": f"{name}.r",
        "predictors": {"x": f"{name}.x"},
        "estimation": {"window": "rolling", "size": 300, "refit_every": 12},
        "backtest": {"start": str(market.index[300])},
    }
    client.save_model(name, spec)
    client.upload(name, market.iloc[-1:], mode="append")
    job, model = f"/v1/jobs/{client.settle(name)}", f"/v1/models/{name}"
    views = ("", "/runs", "/forecasts", "/track-record", "/changes", "/scenario?set.x=1")
    tables = ("", "?format=csv", "?shape=wide", "?method=x&level=0.05")
    return [
        *(model + view for view in views),
        *(f"{job}/tables/backtest{query}" for query in tables),
        *(
            job,
            f"{job}/result",
            f"{job}/report",
            job.removeprefix("/v1"),
            model.removeprefix("/v1"),
        ),
        *(f"/v1/datasets/{name}", f"/v1/datasets/{name}/vintages", f"/v1/series?expr={name}.r"),
        *("/v1/datasets", "/v1/models", "/v1/jobs", "/v1/monitors", "/v1/events", "/v1/audit"),
        *("/metrics", "/readyz", "/", "/v1/pack"),
    ]


def _routes(client: Client) -> Iterator[Comparison]:
    def timed(paths: list[str]) -> list[float]:
        return [best_time(lambda p=path: client.get(p).raise_for_status()) for path in paths]

    small = timed(_paths(client, "small", 120))
    paths = _paths(client, "large", 1200)
    for path, ours, theirs in zip(paths, timed(paths), small, strict=True):
        shown = "/".join("{id}" if part.startswith("job_") else part for part in path.split("/"))
        yield Comparison(f"`GET {shown}`", "a tenth of the data", ours, theirs)


def _starts(folder: Path) -> Iterator[Comparison]:
    libraries = "import fastapi, pandas, sqlalchemy, scipy.special"
    imports = best_time(lambda: subprocess.run([sys.executable, "-c", libraries], check=True), 2)
    example = get_analysis("quantile").example
    (folder / "spec.json").write_text(json.dumps({"analysis": "quantile", "spec": example}))
    service = Deployment(folder)
    started = time.perf_counter()
    with service:
        ready = time.perf_counter() - started
        command = best_time(lambda: service.cli("run", "spec.json"), 2)
    yield Comparison("Cold start to ready, new store", "importing its libraries", ready, imports)
    yield Comparison(
        "`tailcast run`, quantile example", "importing its libraries", command, imports, 1 / 2
    )
    for case, cache in (
        ("", {}),
        (", no kernel compiled", {"NUMBA_CACHE_DIR": str(folder / "new")}),
    ):
        demo = Deployment(folder / f"demo{len(cache)}")
        with mock.patch.dict(os.environ, cache):
            seconds = best_time(partial(demo.run_demo, "API reference"), 1)
        demo.close()
        yield Comparison(f"`tailcast demo` to its first forecast{case}", "30 s", seconds, 30, 1)


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _starts(Path(folder))
        with Deployment(Path(folder, "routes"), workers=1) as service:
            yield from _routes(service.client)
            yield from _analyses(service.client)
            yield _paper_study(service.client)
