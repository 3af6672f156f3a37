"""Publication histories: the room that they take, and backtests on them."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import tailcast
from benchmarks.tools.timing import Comparison, best_time
from tailcast.data.revisions import differ
from testbed.cases.vintages import fred_md_zip, revised_vintages
from testbed.paper_data import paper_datasets
from testbed.service import Deployment

TITLE = "Backtests as published"
METHOD = """
The store is sent 300 made-up vintages of 126 monthly series from 1959, in three zips. Each revises
its last three months, and every twelfth its last five years. Its growth is set beside eight bytes
for each changed cell, twice, plus one copy of the table.

The backtests cover 300 months, on one core, with every default. Every vintage revises both
predictors, and none the return. The loop runs the analysis without a backtest on each vintage in
turn, and is scaled up from every tenth; for `news`, on the Philadelphia Fed's GDP,
from every twentieth.
An ordinary `outlook` backtest is a single pass over the data. Each vintage needs again the part of
that pass which follows from the predictors, or all of it if the return itself is revised.
"""
VINTAGES, COLUMNS = 300, 126
MONTHS = pd.period_range("1959-01", "2024-12", freq="M")


def _panel_vintages() -> Iterator[tuple[pd.Period, pd.DataFrame]]:
    random = np.random.default_rng(0)
    levels = 100 * np.exp(0.01 * random.standard_normal((len(MONTHS), COLUMNS)).cumsum(axis=0))
    for rows in range(len(MONTHS) - VINTAGES + 1, len(MONTHS) + 1):
        revised = slice(rows - (4 if rows % 12 else 61), rows)
        levels[revised] *= 1 + 0.002 * random.standard_normal(levels[revised].shape)
        frame = pd.DataFrame(levels[:rows].round(4), MONTHS[:rows]).add_prefix("S")
        yield MONTHS[rows - 1] + 1, frame


def _storage() -> Iterator[Comparison]:
    vintages = list(_panel_vintages())
    changed = sum(
        differ(old.reindex(new.index).to_numpy(), new.to_numpy()).sum()
        for (_, old), (_, new) in pairwise(vintages)
    )
    zips = [fred_md_zip(vintages[first : first + 100]) for first in range(0, VINTAGES, 100)]
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder), workers=1) as service:
        used = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        [[before]], started = service.sql(used), time.perf_counter()
        for content in zips:
            service.client.upload("panel", content)
        seconds, [[after]] = time.perf_counter() - started, service.sql(used)
        assert service.client.read("/v1/datasets/panel")["history"]["vintages"] == VINTAGES
    allowed = 8 * (2 * changed + vintages[-1][1].size)
    sent = sum(map(len, zips)) / 1e6
    note = f"{changed:,} cells changed. The zips take {sent:.0f} MB, and {seconds:.0f} s to upload"
    yield Comparison(
        "300 vintages in the store",
        "that size",
        (after - before) / 1e6,
        allowed / 1e6,
        1,
        note,
        "MB",
    )


def _seconds(analysis: str, spec: dict, data: dict, repeats: int = 2) -> float:
    return best_time(lambda: tailcast.run(analysis, spec, data), repeats, time.process_time)


def _loop(analysis: str, spec: dict, data: dict, revised: str, numbers: range, every: int) -> float:
    tried, history = numbers[every // 2 :: every], data[revised]
    vintages = (replace(history.vintage(number), history=()) for number in tried)
    seconds = sum(_seconds(analysis, spec, data | {revised: each}, 1) for each in vintages)
    return seconds * len(numbers) / len(tried)


def monthly_case() -> tuple[dict, dict]:
    random = np.random.default_rng(0)
    returns = pd.DataFrame({"r": 0.005 + 0.04 * random.standard_t(6, len(MONTHS))}, MONTHS)
    macro = pd.DataFrame(random.standard_normal((len(MONTHS), 2)), MONTHS, ["x", "y"])
    days = [(month + 1).start_time.date() for month in MONTHS[-VINTAGES - 1 :]]
    history = tailcast.read(revised_vintages(macro.ewm(12).mean(), days, size=0.1))
    spec = {"target": "market.r", "predictors": {"x": "macro.x", "y": "macro.y"}}
    return spec, {"market": tailcast.read(returns), "macro": history}


def _backtests() -> Iterator[Comparison]:
    spec, data = monthly_case()
    start = {"start": str(MONTHS[-VINTAGES])}
    for analysis in ("quantile", "outlook", "predictability"):
        ordinary = _seconds(analysis, spec | {"backtest": start | {"data": "latest"}}, data, 3)
        ours = _seconds(analysis, spec | {"backtest": start}, data)
        loop = _loop(analysis, spec, data, "macro", range(VINTAGES), 10)
        # Where the ordinary backtest is a single pass, only the loop is a fair measure.
        is_cheap, is_fast = ours <= 5 * ordinary, loop >= 10 * ours
        least = (None if is_fast and not is_cheap else 1 / 5), (None if is_cheap else 10)
        yield Comparison(f"`{analysis}`", "the ordinary backtest", ours, ordinary, least[0])
        yield Comparison("The same", "a loop of runs", ours, loop, least[1])


def _news() -> Iterator[Comparison]:
    data, spec = paper_datasets("routput"), {"growth": "100 * logdiff(routput.routput)"}
    tailcast.run("news", spec | {"particles": 100}, data)
    ours = _seconds("news", spec | {"backtest": {"start": "1965Q4"}}, data, 1)
    count = len(data["routput"].history)
    loop = _loop("news", spec, data, "routput", range(count), 20)
    note = f"{count} vintages"
    yield Comparison("`news`", "a loop of runs", ours, loop, 5, note)


def measure() -> Iterator[Comparison]:
    yield from _storage()
    yield from _backtests()
    yield from _news()
