"""A dataset's cells with all their digits: a page of them, or those that were revised."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailcast.data import revisions
from tailcast.data.calendars import labels, periods_of
from tailcast.data.dataset import Dataset
from tailcast.presentation.reports.sheets import Column, Sheet
from tailcast.presentation.wording import MISSING
from tailcast_app.pages.paging import Span

_CELLS_A_PAGE = 50


def as_typed(value: float, digits: int = 10) -> str:
    """Unrounded as far as a spreadsheet shows, since a revision may be in any digit."""
    if np.isnan(value):
        return MISSING
    text = np.format_float_positional(value, digits, fractional=False, trim="-")
    return text.replace("-", "\N{MINUS SIGN}")


def cell_sheet(frame: pd.DataFrame, digits: int = 10) -> Sheet:
    """Every row and column of the frame, whatever their names."""
    columns = [
        Column(str(name), [as_typed(value, digits) for value in values], is_number=True)
        for name, values in frame.items()
    ]
    return Sheet([Column("Period", labels(periods_of(frame)), is_key=True), *columns], len(frame))


def _revised_row(period: str, column: str, was: float, now: float) -> tuple[str, ...]:
    digits = 17 if as_typed(was) == as_typed(now) else 10
    change = ("+" if now > was else "") + as_typed(now - was, 6)
    return period, column, as_typed(was, digits), as_typed(now, digits), change


def _periods_text(periods: pd.Index) -> str:
    names = labels(pd.PeriodIndex(periods))
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} to {names[-1]}"


@dataclass(frozen=True)
class Comparison:
    """What one version of a dataset adds to another, removes from it and revises."""

    changes: revisions.Changes
    added: str
    removed: str
    """The periods, in words."""
    cells: list[tuple[str, ...]]
    """A page of the revised ones, latest first: period, column, old, new and the change."""
    span: Span

    @property
    def is_empty(self) -> bool:
        """Whether the two hold the same."""
        return self.changes == revisions.Changes()


def comparison(old: Dataset, new: Dataset, page: int = 1) -> Comparison:
    """With that page of the revised cells."""
    changes = revisions.compare(old, new)
    span, cells = Span.of(page, _CELLS_A_PAGE, changes.revised_cells), []
    added, removed = new.frame.index, old.frame.index
    if old.frequency == new.frequency:
        added, removed = added.difference(removed), removed.difference(added)
        periods, columns, before, after = revisions.align(old, new)
        rows = np.flatnonzero(~periods.isin(added.union(removed)))[::-1]
        was, now = before[rows], after[rows]
        found = np.argwhere((was != now) & ~(np.isnan(was) & np.isnan(now)))[span.items]
        names = labels(pd.PeriodIndex(periods[rows[found[:, 0]]]))
        cells = [
            _revised_row(name, columns[c], was[r, c], now[r, c])
            for name, (r, c) in zip(names, found, strict=True)
        ]
    return Comparison(changes, _periods_text(added), _periods_text(removed), cells, span)
