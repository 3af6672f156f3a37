"""Tables with their numbers rounded for reading."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailcast.core.specs import BENCHMARK
from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.fan import nearest
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import View
from tailcast.presentation.wording import (
    MISSING,
    chance,
    level_name,
    method_name,
    number,
    output_name,
    p_value,
    percent,
    periods,
    sentence,
    series_title,
    span,
    words,
)

_MOST_ROWS, _LATEST_ROWS, _MOST_COLUMNS = 150, 12, 40
_ACROSS, _REPEATED_COLUMNS = 7, 5
PAPER, SCREEN = 58, 76
"""The room for a table, in ems: on A4, and on the dashboard at 1280 pixels."""
_WRAPPED = 24
"""Longer text wraps, and needs no more room than this."""
_SHARES = frozenset({
    *("coverage", "false_positive_rate", "hit_rate", "false_alarm_rate", "influence", "share"),
    *("skill", "saved", "weight", "exposure"),
})  # fmt: skip
_CHANCES = ("probability", "power", "predicted", "filtered", "smoothed", "recession", "bad_news")
_OF_FORECASTS = ("value", "realized", "raw_value")
# Just outside the quartiles, so that deciles give a symmetric choice.
_USUAL_LEVELS = (0.01, 0.05, 0.24, 0.5, 0.76, 0.95, 0.99)
_TAIL_LEVELS = (0.025, 0.05)


class _Key(NamedTuple):
    series: str
    method: str
    period: str


_TITLES = _Key("Series", "Method", "For")
_Cells = dict[_Key, str]


class Column(NamedTuple):
    """Cells as text. Key columns name the rows, and are repeated on paper."""

    title: str
    cells: Sequence[str]
    is_number: bool = False
    is_key: bool = False
    links: Sequence[str | None] = ()
    tones: Sequence[str] = ()
    """If given, the cells are badges."""
    subtitle: str = ""

    @property
    def has_long_title(self) -> bool:
        """Whether a word of it may have to be broken."""
        return any(len(word) > _WRAPPED for word in self.title.split())

    @property
    def width(self) -> float:
        """In ems, with its padding. It errs on the wide side, since fonts differ."""
        parts = f"{self.title} {self.subtitle}".replace("-", "- ").split()
        heading = max(map(len, parts), default=0)
        return 1.3 + 0.62 * min(max([heading, *map(len, self.cells)]), _WRAPPED)


class Cell(NamedTuple):
    """What a template needs to draw one."""

    text: str
    style: str
    link: str | None
    tone: str | None


@dataclass(frozen=True)
class Sheet:
    """A table for reading, which may show only some of its `total_rows`."""

    columns: Sequence[Column]
    total_rows: int
    note: str = ""
    has_total: bool = False
    """Whether the last row sums the others."""

    @property
    def rows(self) -> Iterator[list[Cell]]:
        """Numbers never wrap, and long text always may."""
        for at, texts in enumerate(zip(*(column.cells for column in self.columns), strict=True)):
            yield [
                Cell(
                    text,
                    "n" if column.is_number else "prose" if len(text) > _WRAPPED else "",
                    column.links[at] if column.links else None,
                    column.tones[at] if column.tones else None,
                )
                for column, text in zip(self.columns, texts, strict=True)
            ]

    def parts(self, room: float) -> Iterator["Sheet"]:
        """Tables that fit in so many ems, each with the columns that name the rows."""
        keys = [column for column in self.columns if column.is_key][:_REPEATED_COLUMNS]
        rest = [column for column in self.columns if column not in keys]
        free = room - sum(column.width for column in keys)
        for parts in range(1, len(rest) + 1):
            size = -(-len(rest) // parts)
            groups = [rest[start : start + size] for start in range(0, len(rest), size)]
            if size == 1 or all(sum(c.width for c in group) <= free for group in groups):
                break
        if len(rest) <= 1 or len(groups) == 1:
            yield self
        else:
            yield from (replace(self, columns=[*keys, *group]) for group in groups)


def plain(value: Any) -> str:
    """Any value of a table or a summary."""
    if isinstance(value, dict):
        return ", ".join(f"{words(key)} = {plain(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(plain, value)) or "none"
    if pd.isna(value):
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    # Large statistics, such as log-likelihoods, are compared in their first decimal.
    return number(value, 5 if abs(value) >= 1000 else 4) if isinstance(value, float) else str(value)


def _format(name: str) -> Callable[[Any], str]:
    if name == "level":
        return lambda level: MISSING if pd.isna(level) else level_name(level)
    if name.endswith(("_p", "p_value")):
        return p_value
    if "r2" in name.split("_"):
        return partial(percent, decimals=2)
    if name.endswith(_CHANCES):
        return chance
    return percent if name in _SHARES else plain


def _part_to_show(frame: pd.DataFrame, leader: str) -> tuple[pd.DataFrame, str]:
    """Of a long table, the leading method's rows; then the end of a history, or else the start."""
    if (total := len(frame)) <= _MOST_ROWS:
        return frame, ""
    rows, whose = np.arange(total), ""
    if "method" in frame and 0 < len(own := np.flatnonzero(frame["method"] == leader)) < total:
        rows, whose = own, f" for {leader}"
    if len(rows) <= _MOST_ROWS:
        which = f"{len(rows)}"
    elif "period" in frame and frame["period"].take(rows).nunique() > _LATEST_ROWS:
        rows, which = rows[-_LATEST_ROWS:], f"last {_LATEST_ROWS}"
    else:
        rows, which = rows[:_MOST_ROWS], f"first {_MOST_ROWS}"
    # Picking rows from a column in several pieces joins all of it first.
    shown = frame.iloc[rows[0] : rows[-1] + 1].take(rows - rows[0])
    return shown, f"The {which} rows{whose}, of {total:,}."


def _is_constant(column: pd.Series) -> bool:
    """A sample settles it for most columns of a long table."""
    sample = column.iloc[:: len(column) // 100 + 1]
    return all(cells.nunique(dropna=False) == 1 for cells in (sample, column))


def _in_units(rows: pd.DataFrame, name: str, view: View) -> list[str]:
    """A column of returns, each as its series and measure are written everywhere else."""
    return [
        view.units_of(row.get("series", "")).for_measure(row.get("measure", "")).show(row[name])
        for row in rows.to_dict("records")
    ]


def sheet(
    frame: pd.DataFrame,
    view: View | None = None,
    returns: Collection[str] = (),
    *,
    is_data: bool = False,
) -> Sheet:
    """A table, or part of a long one. `view` is the result that it is from.

    `returns` are its columns in the series' unit. The names of `is_data` columns mean nothing.
    """
    title = partial(series_title, view.spec if view else {})
    if {"measure", "raw_value"} <= set(frame) and not is_data:
        returns = _OF_FORECASTS
    shown, cut = _part_to_show(frame, view.method if view else "")
    notes = [cut] if cut else []
    names = [name for name in frame if name != "date" and frame[name].notna().any()]
    if len(frame) > 2 and not is_data:
        labels = [name for name in names if not pd.api.types.is_float_dtype(frame[name])]
        if fixed := [name for name in labels if _is_constant(frame[name])]:
            names = [name for name in names if name not in fixed]
            [values] = frame[fixed].head(1).to_dict("records")
            values |= {"series": title(values["series"])} if "series" in values else {}
            notes.append(f"The same in every row: {plain(values)}.")
    if len(names) > _MOST_COLUMNS:
        notes.append(f"The first {_MOST_COLUMNS} of {len(names):,} columns.")
    columns: list[Column] = []
    for name in map(str, names[:_MOST_COLUMNS]):
        is_float = pd.api.types.is_float_dtype(frame[name])
        show = _format(name) if is_float else plain
        if is_float and is_data:
            show = partial(number, digits=5, size=shown[name].abs().max())
        cells = (
            _in_units(shown, name, view)
            if view and name in returns
            else map(show, shown[name].tolist())
        )
        names_row = name == "level" or not (is_float or name == "n")
        columns.append(
            Column(
                title(name) if is_data else words(name),
                list(map(title, cells) if name == "series" else cells),
                is_number=pd.api.types.is_numeric_dtype(frame[name]),
                is_key=names_row and all(column.is_key for column in columns),
            )
        )
    return Sheet(columns, len(frame), " ".join(notes))


def headline_outputs(rows: pd.DataFrame, wanted: Sequence[float] = _USUAL_LEVELS) -> pd.DataFrame:
    """Of many levels, those nearest to the `wanted` ones, and the shortfall in the loss tail."""
    levels = rows["level"].dropna().unique().tolist()
    tail = [level for level in levels if level <= 0.1]
    if len(levels) > len(wanted):
        levels = [nearest(levels, each) for each in wanted]
        tail = [nearest(tail, each) for each in _TAIL_LEVELS] if tail else []
    is_of_losses = rows["measure"].isin(("expected_shortfall", "drawdown"))
    is_kept = (rows["level"].isin(tail) & is_of_losses) | (
        rows["level"].isin(levels) & ~is_of_losses
    )
    return rows[is_kept | rows["level"].isna()]


def _telling(keys: Sequence[_Key]) -> list[str]:
    """The fields of a key that need showing."""
    series, _, periods = map(set, zip(*keys, strict=True))
    tells = {"series": len(series) > 1, "method": True, "period": len(periods) > 1}
    return [field for field in tells if tells[field]]


def _methods_down(keys: Sequence[_Key], outputs: Mapping[str, _Cells]) -> Iterator[Column]:
    for field in _telling(keys):
        yield Column(getattr(_TITLES, field), [getattr(key, field) for key in keys], is_key=True)
    for title, cells in outputs.items():
        yield Column(title, [cells.get(key, MISSING) for key in keys], is_number=True)


def _methods_across(keys: Sequence[_Key], outputs: Mapping[str, _Cells]) -> Iterator[Column]:
    yield Column("Forecast", list(outputs), is_key=True)
    for key in keys:
        own = [cells.get(key, MISSING) for cells in outputs.values()]
        yield Column(key.method, own, True, subtitle=key.period * ("period" in _telling(keys)))


def forecast_sheet(forecast: Rows, units_of: Callable[[str], Units], leader: str) -> Sheet:
    """Forecast rows of one origin, as a grid of methods and outputs."""
    rows = headline_outputs(forecast.frame)
    rank = (rows["method"] != leader).astype(int) + (rows["method"] == BENCHMARK)
    rows = rows.loc[rank.sort_values(kind="stable").index]
    outputs: dict[str, _Cells] = {}
    keys: dict[_Key, None] = {}
    for row in rows.to_dict("records"):
        over = f"{periods(row['horizon'], row['period'])} to " if row["horizon"] > 1 else ""
        key = _Key(row["series"], method_name(row["method"]), over + row["period"])
        keys[key] = None
        cells = outputs.setdefault(sentence(output_name(row["measure"], row["level"])), {})
        cells[key] = units_of(key.series).for_measure(row["measure"]).show(row["value"])
    shown = list(keys)[:_MOST_ROWS]
    is_tall = len({key.series for key in shown}) == 1 and len(shown) < _ACROSS < len(outputs)
    lay_out = _methods_across if is_tall else _methods_down
    columns = list(lay_out(shown, outputs))
    notes = [f"The first {len(shown)} of {len(keys):,} rows."] if len(shown) < len(keys) else []
    if len({key.period for key in shown}) == 1:
        notes.insert(0, f"Forecasts {span(*rows[['horizon', 'period']].iloc[0])}.")
    if rows["measure"].isin(("quantile", "expected_shortfall")).any():
        notes.append("Quantiles are outcomes, so losses are negative.")
    if any(units_of(key.series).to_percent is None for key in shown):
        notes.append("Values without % are in the data's units.")
    return Sheet(columns, len(keys), " ".join(notes))
