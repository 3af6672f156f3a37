"""A result as charts and reports read it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from tailcast.core.results import Result
from tailcast.core.specs import BENCHMARK
from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.drawing import GREY, PALETTE
from tailcast.presentation.charts.units import Units, noun_of
from tailcast.presentation.wording import method_name

_COMBINED = ("outlook", "joint", "equal_weight")
_RIVALS = ("garch", "gjr_garch", "base")
_MOST_METHODS = 6


def leading_method(summary: Mapping[str, Any], methods: Sequence[str]) -> str:
    """The method that speaks for a result. It is never chosen by how well it scored."""
    preferred = (summary.get("method", ""), *_COMBINED)
    others = sorted(methods, key=lambda method: method == BENCHMARK)
    return next((method for method in preferred if method in methods), others[0])


def method_styles(methods: Sequence[str], leader: str) -> dict[str, dict[str, Any]]:
    """`Plot.line` arguments for as many methods as one chart can carry, the leader first."""
    rivals = sorted(
        (method for method in methods if method != BENCHMARK),
        key=lambda method: (method != leader, method not in (*_COMBINED, *_RIVALS)),
    )
    styles: dict[str, dict[str, Any]] = {
        method: {"name": method, "colour": colour, "width": 2.4 if method == leader else 1.3}
        for method, colour in zip(rivals[:_MOST_METHODS], PALETTE, strict=False)
    }
    if BENCHMARK in methods:
        styles[BENCHMARK] = {"name": method_name(BENCHMARK), "colour": GREY, "dash": "dash"}
    return styles


def left_out(shown: int, total: int, noun: str) -> str:
    """A note's ending, where a chart has no room for everything."""
    return f" It shows {shown} of {total} {noun}; the table has all." if shown < total else ""


class View:
    """A result's spec and tables, with the choices that all of its charts share."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.spec: Mapping[str, Any] = result.provenance.get("spec", {})
        self._read: dict[str, Rows] = {}

    def _rows(self, table: str) -> Rows:
        return Rows(table, self.result.tables.get(table, pd.DataFrame()))

    def __getitem__(self, table: str) -> Rows:
        """The table, read once. One that the result lacks has no rows."""
        if table not in self._read:
            self._read[table] = self._rows(table)
        return self._read[table]

    @cached_property
    def units(self) -> Units:
        """From the spec, and the size of the target's values."""
        if unit := self.result.summary.get("unit"):
            return Units.named(unit)
        outcomes = self["design"].frame.get("target", pd.Series([], dtype=float))
        return Units.of(self.result.provenance, outcomes)

    def of_series(self, series: str) -> "View":
        """One series of a book, as if it were the only one."""
        return _SeriesView(self, series)

    def units_of(self, series: str) -> Units:
        """One series', since a book may hold funds in percent beside others in decimals."""
        if unit := self.result.provenance.get("units", {}).get(series):
            return Units.named(unit, noun_of(self.spec))
        return self.units

    @cached_property
    def method(self) -> str:
        """The one that leads the charts; empty if nothing is forecast."""
        return leading_method(self.result.summary, self["forecast"].distinct("method") or [""])

    def styles(self, rows: Rows) -> dict[str, dict[str, Any]]:
        """The styles of the methods in `rows`. A method has one colour in all of the charts."""
        present = rows.distinct("method")
        methods = list(dict.fromkeys([*self["forecast"].distinct("method"), *present]))
        styles = method_styles(methods, self.method)
        return {method: style for method, style in styles.items() if method in present}


class _SeriesView(View):
    def __init__(self, book: View, series: str) -> None:
        super().__init__(book.result)
        self._book, self._series, self.units = book, series, book.units_of(series)

    def _rows(self, table: str) -> Rows:
        rows = self._book[table]
        return rows.where(series=self._series) if "series" in rows.frame else rows
