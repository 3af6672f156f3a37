"""A book's series as one list: the exceptions first, sortable, and a page at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import Any, Literal, NamedTuple

from tailcast.presentation.charts.units import Units
from tailcast_store import issues
from tailcast_store.database import Session
from tailcast_store.schema import Issue, SavedModel
from tailcast_workers.operations.attention import Attention, Flag, urgency
from tailcast_workers.operations.standings import Figure, Standing, figures_like, standings

Order = Literal["attention", "series", "period", "value", "shortfall", "change", "benchmark"]


class Entry(NamedTuple):
    """One series. Its `now` is read only when it is shown or sorted by."""

    series: str
    issued: Sequence[Issue]
    """Empty if it could not be forecast."""
    flags: Sequence[Flag]
    detail: str | None
    figure: Figure | None
    """The book's leading figure, if the series has that one. Without `now`, its value alone."""
    now: Standing | None = None

    @property
    def origin_date(self) -> str | None:
        """Of its forecast."""
        return self.issued[-1].origin_date if self.issued else None

    def with_standing(self, now: Standing, newest: Standing) -> "Entry":
        """And so with all of the figure that leads in `newest`."""
        return self._replace(now=now, figure=now.outputs.get(newest.lead.key))


def _size(figure: Figure | None, part: str = "value") -> float | None:
    """In percent, so that funds in decimals and in percent compare, and signed worst first."""
    if figure is None or (value := getattr(figure, part)) is None:
        return None
    is_bad_when_high = figure.measure.startswith("p_")
    return float(value * (figure.units.to_percent or 1) * (-1 if is_bad_when_high else 1))


def _by_attention(entry: Entry) -> tuple[int, float]:
    size = _size(entry.figure)
    return -urgency(entry.flags), math.inf if size is None else size


_KEYS: dict[Order, Callable[[Entry], Any]] = {
    "attention": _by_attention,
    "series": lambda entry: entry.series,
    "period": lambda entry: entry.origin_date,
    "value": lambda entry: _size(entry.figure),
    "shortfall": lambda entry: entry.now and _size(entry.now.shortfall),
    "change": lambda entry: _size(entry.figure, "change"),
    "benchmark": lambda entry: _size(entry.figure, "benchmark"),
}


_NEED_STANDINGS = ("shortfall", "change", "benchmark")
_READ_AT_ONCE = 40
"""A book of more series is ranked by its leading figure, and read a page at a time."""


@dataclass(frozen=True)
class Book:
    """Every series of a model, of which at least one has a forecast."""

    entries: Sequence[Entry]
    newest: Standing
    """The first at the newest origin. It says what the columns are."""
    _completed: dict[str, Entry] = field(default_factory=dict)

    def completed(self, session: Session, entries: Sequence[Entry]) -> list[Entry]:
        """Those entries with their standings, each of which is read once."""
        unread = [e for e in entries if e.issued and not e.now and e.series not in self._completed]
        for entry, now in zip(
            unread, standings(session, [e.issued for e in unread], None), strict=True
        ):
            self._completed[entry.series] = entry.with_standing(now, self.newest)
        return [self._completed.get(entry.series, entry) for entry in entries]

    @cached_property
    def ranked(self) -> list[Entry]:
        """Those at the newest origin, the worst first. Amounts are not ranked among percentages."""
        forecast = [entry for entry in self.entries if entry.figure]
        in_percent = [e for e in forecast if e.figure and e.figure.units.to_percent]
        day = self.newest.issue.origin_date
        return sorted(
            (e for e in in_percent or forecast if e.origin_date == day), key=_KEYS["value"]
        )

    def worst(self, session: Session) -> Standing:
        """It stands for the book in the list of models."""
        return next((e.now for e in self.completed(session, self.ranked[:1]) if e.now), self.newest)

    @cached_property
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

    def listed(
        self, session: Session, order: Order, reverse: bool, search: str = ""
    ) -> list[Entry]:
        """Those whose name or flags hold `search`. One without the value comes last either way."""
        wanted, key = search.strip().casefold(), _KEYS[order]
        found = [
            entry
            for entry in self.entries
            if wanted in entry.series or any(wanted in f.text.casefold() for f in entry.flags)
        ]
        found = self.completed(session, found) if order in _NEED_STANDINGS else found
        keys = {entry.series: key(entry) for entry in found}
        known = [entry for entry in found if keys[entry.series] is not None]
        known.sort(key=lambda entry: keys[entry.series], reverse=reverse)
        return known + [entry for entry in found if keys[entry.series] is None]


def book_of(session: Session, model: SavedModel, watch: Attention) -> Book | None:
    """None until there is a forecast."""
    if not (served := issues.served(session, model)):
        return None
    latest_first = sorted(served.values(), key=lambda own: own[-1].origin_date, reverse=True)
    read = standings(session, latest_first[: None if len(served) <= _READ_AT_ONCE else 1], None)
    newest, whole = read[0], {now.issue.series: now for now in read}
    figures = figures_like(session, newest, {n: own for n, own in served.items() if n not in whole})
    entries = []
    for name in dict.fromkeys([*model.series, *served]):
        state = model.series.get(name)
        flags, detail = (watch.of_series[name], state["detail"]) if state else ([], None)
        entry = Entry(name, served.get(name, ()), flags, detail, figures.get(name))
        entries.append(entry.with_standing(whole[name], newest) if name in whole else entry)
    return Book(entries, newest)
