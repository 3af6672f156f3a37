"""What today's data would have made of a backtest on the data as published."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.core.specs import BENCHMARK
from tailcast.core.tables import from_rows
from tailcast.evaluation.pairing import Forecasts
from tailcast.evaluation.scorebook import Scorebook
from tailcast.presentation.charts.view import leading_method
from tailcast.presentation.headlines import leading_key
from tailcast.presentation.wording import output_name, percent


class HindsightRow(NamedTuple):
    """One output as published and on the latest data, over the origins that both score."""

    series: str
    method: str
    horizon: int
    measure: str
    level: float | None
    n: int
    loss: float
    latest_loss: float
    skill: float | None
    latest_skill: float | None
    mean_change: float
    largest_change: float
    """In the forecast itself, without its sign."""


def _row(published: Forecasts, latest: Forecasts) -> HindsightRow | None:
    then = published.where(np.isin(published.origins, latest.origins))
    now = latest.where(np.isin(latest.origins, published.origins))
    if not len(then):
        return None
    measure, level, horizon = then.output
    changes = np.abs(now.forecast - then.forecast)
    losses = then.losses.mean(), now.losses.mean()
    scores = *losses, then.skill, now.skill, changes.mean(), changes.max()
    return HindsightRow(then.series, then.method, horizon, measure, level, len(then), *scores)


def hindsight_table(published: Scorebook, latest: Scorebook) -> pd.DataFrame:
    """For every output that has a loss of its own."""
    rows = (
        _row(each.known(), other.known())
        for each in published.forecasts
        if each.output.measure != "expected_shortfall"
        and (other := latest.find(each.series, each.method, each.output))
    )
    return from_rows(HindsightRow, filter(None, rows))


def hindsight_findings(hindsight: pd.DataFrame, headline: str) -> Iterator[str]:
    """What today's data would have been worth to the headline forecast."""
    rows = hindsight[(hindsight["method"] != BENCHMARK) & hindsight["skill"].notna()]
    if rows.empty:
        return
    method = leading_method({"method": headline}, rows["method"].unique().tolist())
    rows = rows[rows["method"] == method]
    rows = rows[rows["horizon"] == rows["horizon"].min()]
    levels = [None if np.isnan(level) else level for level in rows["level"]]
    keys = list(zip(rows["measure"], levels, strict=True))
    key = leading_key(list(dict.fromkeys(keys)))
    rows = rows[[each == key for each in keys]]
    typical = " for the median series" if len(rows) > 1 else ""
    yield (
        f"The {output_name(*key)} of {method} saves {percent(rows['skill'].median())} of the "
        f"benchmark's loss{typical}, where a backtest on today's data would claim "
        f"{percent(rows['latest_skill'].median())}. See the hindsight table."
    )
