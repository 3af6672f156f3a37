"""A chart, and the rows of a table that it draws."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Rows:
    """Part of a named table. It remembers its filters, so a chart can link to what it shows."""

    table: str
    frame: pd.DataFrame
    filters: Mapping[str, Any] = field(default_factory=dict)

    def where(self, **equal: Any) -> "Rows":
        """None or NaN picks the rows where the column is missing."""
        frame, kept = self.frame, np.ones(len(self), bool)
        wanted = {column: None if pd.isna(value) else value for column, value in equal.items()}
        for column, value in wanted.items() if len(frame) else ():
            cells = frame[column]
            kept &= (cells.isna() if value is None else cells == value).to_numpy(
                bool, na_value=False
            )
        frame = frame if kept.all() else frame[kept]
        return Rows(self.table, frame, {**self.filters, **wanted})

    def distinct(self, column: str) -> list[Any]:
        """A column's values, in order of first appearance."""
        return self.frame[column].drop_duplicates().tolist() if self else []

    def split(self, column: str) -> Iterator[tuple[Any, "Rows"]]:
        """Each distinct value of a column, with its rows."""
        for value in self.distinct(column):
            yield value, self.where(**{column: value})

    def __getitem__(self, column: str) -> pd.Series:
        return self.frame[column]

    def __len__(self) -> int:
        return len(self.frame)


@dataclass(frozen=True, eq=False, kw_only=True)
class Chart:
    """A finished figure with its caption, tied to the table rows that it draws."""

    title: str
    note: str
    """How to read it."""
    table: str
    """The table that it draws."""
    filters: Mapping[str, Any]
    """The column values that pick its rows from that table."""
    plotly: Mapping[str, Any] = field(repr=False)
    """`data` and `layout`, as plotly.js takes them."""
    wide: bool = False
    """Whether it needs the width of a page."""

    @cached_property
    def figure(self) -> Any:
        """A `plotly.graph_objects.Figure`, with the title drawn in."""
        from plotly.graph_objects import Figure

        title = {"text": html.escape(self.title, quote=False), "x": 0.01, "y": 0.97}
        figure = Figure(self.plotly).update_layout(template="none", title=title, margin_t=90)
        return figure.update_layout(height=figure.layout.height + 80)

    def _ipython_display_(self) -> None:
        self.figure.show()
