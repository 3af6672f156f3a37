"""A book in a few sentences that name its exceptions, and its warnings without repeats."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from tailcast.core.results import Tables
from tailcast.data.names import listing
from tailcast.engine.statuses import SeriesRow
from tailcast.forecasting.walk import Walk
from tailcast.presentation.charts.books import ranking
from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import leading_method
from tailcast.presentation.wording import output_name, percent, sentence

_MOST_ALIKE, _MOST_WARNINGS = 3, 40
_WORD = re.compile(r"[A-Za-z0-9_]+")
_STATES = {"waiting": "Waiting for data", "ended": "Ended", "refused": "Left out"}


def _statuses(rows: Sequence[SeriesRow]) -> str:
    by_status: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        by_status[row.status].append(row.series)
    exceptions = (
        f" {text}: {listing(by_status[s])}." for s, text in _STATES.items() if by_status[s]
    )
    return f"Of {len(rows):,} series, {len(by_status['ok']):,} are up to date.{''.join(exceptions)}"


def _range(forecast: pd.DataFrame, method: str, units: Mapping[str, Units]) -> Iterator[str]:
    """Over the series in `units`."""
    own = forecast[forecast["series"].isin(units) & (forecast["method"] == method)]
    if own.empty:
        return
    ranked = ranking(Rows("forecast", own), method, units.__getitem__)
    values, show = ranked.values, ranked.units.show
    if len(values) > 1:
        yield (
            f"{sentence(ranked.span)}, the {ranked.name} of {method} runs from "
            f"{show(values.min())} ({values.idxmin()}) to {show(values.max())} "
            f"({values.idxmax()}), with a median of {show(values.median())}."
        )


def _record(scores: pd.DataFrame, method: str) -> Iterator[str]:
    own, what, column = scores[scores["method"] == method], "mean", "r2_oos"
    if "skill" in own and len(own):
        level = own["level"].iloc[(own["level"] - 0.05).abs().argmin()]
        own = own[(own["level"] == level) & (own["horizon"] == own["horizon"].min())]
        what, column = output_name("quantile", level), "skill"
    if len(own) and len(saved := own[column].dropna()):
        yield (
            f"In the backtest, the {what} of {method} beat the benchmark for {np.sum(saved > 0):,} "
            f"of {len(saved):,} series, and saved a median of {percent(np.median(saved))} of "
            "its loss."
        )
    for zone in ("red", "amber") if "zone" in own else ():
        if names := own.loc[own["zone"] == zone, "series"].tolist():
            yield f"It was breached too often, in the {zone} zone, for {listing(names)}."


def book_findings(
    walk: Walk, forecast: pd.DataFrame, rows: Sequence[SeriesRow], scores: Tables, headline: str
) -> Iterator[str]:
    """Where the series stand, the range of their forecasts, and how the backtest went."""
    yield _statuses(rows)
    if methods := list(dict.fromkeys(method for _, method in walk.current)):
        method = leading_method({"method": headline}, methods)
        current = (walk.plan.roster.series[row.series] for row in rows if row.status == "ok")
        yield from _range(forecast, method, {s.name: Units.named(s.unit) for s in current})
        if scores:
            yield from _record(scores["scores"], method)


def condensed(warnings: Sequence[str], names: Collection[str]) -> list[str]:
    """Where many series have the same warning but for its numbers, one stands for the rest."""
    alike, known = defaultdict(list), set(names)
    for text in warnings:
        words = _WORD.findall(text)
        name = next((word for word in words if word in known), "")
        pattern = [word for word in words if word not in known and not re.search(r"\d", word)]
        alike[" ".join(pattern)].append((name, text))
    kept = []
    for (_, first), *others in alike.values():
        if len(others) < _MOST_ALIKE:
            kept += [first, *(text for _, text in others)]
        else:
            kept.append(
                f"{first} Much the same goes for {listing(dict.fromkeys(n for n, _ in others))}."
            )
    if (more := len(kept) - _MOST_WARNINGS) > 0:
        return [*kept[:_MOST_WARNINGS], f"{more:,} more warnings are left out."]
    return kept
