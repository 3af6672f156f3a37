"""A book's series as one list: the exceptions first, sortable, and a page at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any, Literal, NamedTuple

from tailcast.presentation.charts.units import Units
from tailcast_store import issues
from tailcast_store.database import Session
from tailcast_store.schema import SavedModel
from tailcast_workers.operations.attention import Attention, Flag, urgency
from tailcast_workers.operations.standings import Figure, Standing, standings

Order = Literal["attention", "series", "period", "value", "shortfall", "change", "benchmark"]


class Entry(NamedTuple):
    """One series. It has no `now` if it could not be forecast."""

    series: str
    now: Standing | None
    flags: Sequence[Flag]
    detail: str | None
    figure: Figure | None
    """The book's leading figure, if the series has that one."""


def _size(figure: Figure | None, field: str = "value") -> float | None:
    """In percent, so that funds in decimals and in percent compare, and signed worst first."""
    if figure is None or (value := getattr(figure, field)) is None:
        return None
    is_bad_when_high = figure.measure.startswith("p_")
    return float(value * (figure.units.to_percent or 1) * (-1 if is_bad_when_high else 1))


def _by_attention(entry: Entry) -> tuple[int, float]:
    size = _size(entry.figure)
    return -urgency(entry.flags), math.inf if size is None else size


_KEYS: dict[Order, Callable[[Entry], Any]] = {
    "attention": _by_attention,
    "series": lambda entry: entry.series,
    "period": lambda entry: entry.now and entry.now.date,
    "value": lambda entry: _size(entry.figure),
    "shortfall": lambda entry: entry.now and _size(entry.now.shortfall),
    "change": lambda entry: _size(entry.figure, "change"),
    "benchmark": lambda entry: _size(entry.figure, "benchmark"),
}


@dataclass(frozen=True)
class Book:
    """Every series of a model, of which at least one has a forecast."""

    entries: Sequence[Entry]
    newest: Standing
    """The first at the newest origin. It says what the columns are."""

    @cached_property
    def ranked(self) -> list[Entry]:
        """Those at the newest origin, the worst first. Amounts are not ranked among percentages."""
        figures = [(e, e.figure) for e in self.entries if e.figure and e.now]
        in_percent = [e for e, figure in figures if figure.units.to_percent]
        current = [
            e
            for e in in_percent or [e for e, _ in figures]
            if e.now and e.now.date == self.newest.date
        ]
        return sorted(current, key=_KEYS["value"])

    @property
    def worst(self) -> Standing:
        """It stands for the book in the list of models."""
        return next((entry.now for entry in self.ranked if entry.now), self.newest)

    @property
    def median(self) -> str:
        """Of the leading figure, over `ranked`."""
        figures = [entry.figure for entry in self.ranked if entry.figure] or [self.newest.lead]
        units = figures[0].units
        if units.to_percent:
            units = Units.named("decimal").for_measure(figures[0].measure)
        return units.show(median(f.value * (f.units.to_percent or 100) / 100 for f in figures))

    @cached_property
    def exceptions(self) -> int:
        """How many series need attention."""
        return sum(urgency(entry.flags) > 0 for entry in self.entries)

    def listed(self, order: Order, reverse: bool, search: str = "") -> list[Entry]:
        """Those whose name or flags hold `search`. One without the value comes last either way."""
        wanted, key = search.strip().casefold(), _KEYS[order]
        found = [
            entry
            for entry in self.entries
            if wanted in entry.series or any(wanted in f.text.casefold() for f in entry.flags)
        ]
        known = sorted((e for e in found if key(e) is not None), key=key, reverse=reverse)
        return known + [entry for entry in found if key(entry) is None]


def book_of(session: Session, model: SavedModel, watch: Attention) -> Book | None:
    """None until there is a forecast."""
    found = standings(session, issues.served(session, model).values(), None)
    if not found:
        return None
    newest = max(found, key=lambda now: now.issue.origin_date)
    key, by_name = (newest.lead.measure, newest.lead.level), {n.issue.series: n for n in found}
    entries = []
    for name in dict.fromkeys([*model.series, *by_name]):
        now, state = by_name.get(name), model.series.get(name)
        flags = watch.of_series(name) if state else []
        entries.append(
            Entry(
                name,
                now,
                flags,
                state["detail"] if state else None,
                now.outputs.get(key) if now else None,
            )
        )
    return Book(entries, newest)
