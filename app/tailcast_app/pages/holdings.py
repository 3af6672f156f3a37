"""A portfolio's limits, contributions and stresses as tables, for its page and for the pack."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from tailcast.analyses.portfolio.spec import PORTFOLIO
from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import View
from tailcast.presentation.reports.sheets import Column, Sheet
from tailcast.presentation.wording import MISSING, number, output_name, percent, periods, sentence
from tailcast_app.pages.rendering import link
from tailcast_workers.operations.standings import Standing


class Weight(NamedTuple):
    value: float
    text: str


class Holdings(NamedTuple):
    """A sheet without rows stands for a table that the run lacks."""

    limits: Sheet
    breached: int
    shortfall: str
    """The name of the one that is split."""
    contributions: Sheet
    groups: Sheet
    stresses: Sheet
    weights: Mapping[str, Weight]
    """By holding, held or not."""


def _weight_text(weight: float, units: Units) -> str:
    """A share of the capital, or where returns are amounts a multiple of them."""
    return percent(weight) if units.to_percent else number(weight)


def _bounded(row: Mapping[Any, Any], period: str) -> str:
    if row["measure"] == "stress":
        return f"Return in {row['of']}"
    over = f" over {periods(int(row['horizon']), period)}" if row["horizon"] > 1 else ""
    if row["measure"] == "contribution":
        return f"Part of {row['of']} in the {output_name('expected_shortfall', row['level'])}{over}"
    return sentence(output_name(row["measure"], row["level"])) + over


def _verdict(row: Mapping[Any, Any]) -> tuple[str, str]:
    if pd.isna(row["value"]):
        return "Not tested", "warn"
    return ("Breached", "bad") if row["breached"] else ("Within", "good")


def limits_sheet(limits: Rows, now: Standing, when: str = "Now") -> Sheet:
    """The breached ones first."""
    if not limits:
        return Sheet([], 0)
    frame = limits.frame.sort_values("breached", ascending=False, kind="stable")
    room = pd.concat([frame["value"] - frame["floor"], frame["ceiling"] - frame["value"]], axis=1)
    rows = frame.assign(room=room.min(axis="columns")).to_dict("records")
    units = [now.units.for_measure(row["measure"]) for row in rows]
    columns = [Column("Limit on", [_bounded(row, now.period) for row in rows], is_key=True)]
    for name, title in (("value", when), ("floor", "Floor"), ("ceiling", "Ceiling")):
        if frame[name].notna().any():
            cells = [own.show(row[name]) for own, row in zip(units, rows, strict=True)]
            columns.append(Column(title, cells, is_number=True))
    left = [own.show_change(row["room"]) for own, row in zip(units, rows, strict=True)]
    states, tones = zip(*map(_verdict, rows), strict=True)
    columns.insert(1, Column("Status", states, tones=tones))
    columns.append(Column("Room", left, is_number=True))
    return Sheet(columns, len(rows))


def _contributions(rows: Rows, by: str, units: Units, links: Mapping[str, str]) -> Sheet:
    if not rows:
        return Sheet([], 0)
    frame = rows.frame.sort_values("share", ascending=False, kind="stable")
    names = frame[by].tolist()
    columns = [
        Column(sentence(by), [*names, "Total"], is_key=True, links=[*map(links.get, names), None])
    ]
    shown: list[tuple[str, str, Callable[[float], str]]] = [
        ("weight", "Weight", partial(_weight_text, units=units)),
        ("contribution", "Contribution", units.show),
        ("share", "Share", percent),
        ("standalone", "Held alone", units.show),
    ]
    for name, title, show in shown:
        columns.append(Column(title, [*map(show, frame[name]), show(frame[name].sum())], True))
    return Sheet(columns, len(frame), has_total=True)


def _stresses(stresses: Rows, units: Units) -> Sheet:
    if not stresses:
        return Sheet([], 0)
    frame = stresses.frame.sort_values("contribution", kind="stable")
    is_total = frame["holding"] == PORTFOLIO
    rows = frame[is_total].sort_values("return").to_dict("records")
    worst = frame[~is_total].drop_duplicates("stress").set_index("stress")
    parts = worst.reindex([row["stress"] for row in rows])

    def when(row: Mapping[Any, Any]) -> str:
        if pd.isna(row["start"]):
            return "Shock"
        return " to ".join(dict.fromkeys([row["start"], row["end"]])) + "*" * bool(row["filled"])

    columns = [
        Column("Stress", [row["stress"] for row in rows], is_key=True),
        Column("When", list(map(when, rows))),
        Column("Return", [units.show(row["return"]) for row in rows], True),
        Column("Worst contributor", parts["holding"].fillna(MISSING).tolist()),
        Column("Its part", list(map(units.show, parts["contribution"])), True),
    ]
    is_filled = any(cell.endswith("*") for cell in columns[1].cells)
    return Sheet(columns, len(rows), "* Some holdings' returns are filled in." * is_filled)


def holdings_of(view: View, model: str, now: Standing) -> Holdings | None:
    """From a run's tables, if the series is its portfolio and they have not been pruned."""
    if now.issue.series != PORTFOLIO or not view["holdings"]:
        return None
    held, groups, name = view["contributions"], Rows("", pd.DataFrame()), ""
    if history := view["risk_history"]:
        key = {"horizon": int(history["horizon"].iloc[0]), "level": history["level"].iloc[0]}
        held, name = held.where(**key), output_name("expected_shortfall", key["level"])
        groups = view["group_contributions"].where(**key) if view.spec["groups"] else groups
    forecast = view["forecast"].distinct("series")
    links = {series: link(f"/models/{model}", {"series": series}) for series in forecast}
    return Holdings(
        limits_sheet(view["limits"], now),
        int(view["limits"]["breached"].sum()),
        name,
        _contributions(held, "holding", now.units, links),
        _contributions(groups, "group", now.units, {}),
        _stresses(view["stresses"], now.units),
        {
            holding: Weight(weight, _weight_text(weight, now.units))
            for holding, weight in view["holdings"].frame[["holding", "weight"]].to_numpy()
        },
    )
