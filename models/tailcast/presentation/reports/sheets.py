"""Tables with their numbers rounded for reading."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from tailcast.core.specs import BENCHMARK
from tailcast.presentation.charts.chart import Rows
from tailcast.presentation.charts.fan import nearest
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import (
    MISSING,
    level_name,
    method_name,
    number,
    output_name,
    p_value,
    percent,
    sentence,
    words,
)

_MOST_ROWS, _LATEST_ROWS, _MOST_COLUMNS = 150, 12, 40
_PRINTED_COLUMNS, _REPEATED_COLUMNS = 9, 5
_SHARES = frozenset({"coverage", "false_positive_rate", "influence", "share", "skill"})
# Just outside the quartiles, so that deciles give a symmetric choice.
_HEADLINE_LEVELS = (0.01, 0.05, 0.24, 0.5, 0.76, 0.95, 0.99)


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


@dataclass(frozen=True)
class Sheet:
    """A table for reading, which may show only some of its `total_rows`."""

    columns: Sequence[Column]
    total_rows: int
    note: str = ""

    @property
    def rows(self) -> Iterator[Iterator[tuple[Column, str]]]:
        """Each row's cells, paired with their columns."""
        for cells in zip(*(column.cells for column in self.columns), strict=True):
            yield zip(self.columns, cells, strict=True)

    def for_paper(self) -> Iterator["Sheet"]:
        """Parts narrow enough to print, each with the columns that name the rows."""
        keys = [column for column in self.columns if column.is_key][:_REPEATED_COLUMNS]
        rest = [column for column in self.columns if column not in keys]
        parts = -(-len(rest) // (_PRINTED_COLUMNS - len(keys)))
        if parts <= 1:
            yield self
            return
        width = -(-len(rest) // parts)
        for start in range(0, len(rest), width):
            yield replace(self, columns=[*keys, *rest[start : start + width]])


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
    return percent if name in _SHARES else plain


def sheet(frame: pd.DataFrame, *, is_data: bool = False) -> Sheet:
    """A result's table, or its end if it is long. The names of `is_data` columns mean nothing."""
    shown, notes = frame, []
    if "period" in frame and len(frame) > _MOST_ROWS:
        shown = frame.tail(_LATEST_ROWS)
        notes.append(f"The last {len(shown)} of {len(frame):,} rows.")
    elif len(frame) > _MOST_ROWS:
        shown = frame.head(_MOST_ROWS)
        notes.append(f"The first {len(shown)} of {len(frame):,} rows.")
    names = [name for name in frame if name != "date" and frame[name].notna().any()]
    if len(frame) > 2 and not is_data:
        labels = [name for name in names if not pd.api.types.is_float_dtype(frame[name])]
        if fixed := [name for name in labels if frame[name].nunique(dropna=False) == 1]:
            names = [name for name in names if name not in fixed]
            [values] = frame[fixed].head(1).to_dict("records")
            notes.append(f"The same in every row: {plain(values)}.")
    if len(names) > _MOST_COLUMNS:
        notes.append(f"The first {_MOST_COLUMNS} of {len(names):,} columns.")
    columns: list[Column] = []
    for name in map(str, names[:_MOST_COLUMNS]):
        is_float = pd.api.types.is_float_dtype(frame[name])
        show = _format(name) if is_float else plain
        if is_float and is_data:
            show = partial(number, digits=5, size=shown[name].abs().max())
        names_row = name == "level" or not (is_float or name == "n")
        columns.append(
            Column(
                name if is_data else words(name),
                [show(value) for value in shown[name].tolist()],
                is_number=pd.api.types.is_numeric_dtype(frame[name]),
                is_key=names_row and all(column.is_key for column in columns),
            )
        )
    return Sheet(columns, len(frame), " ".join(notes))


def headline_outputs(rows: pd.DataFrame) -> pd.DataFrame:
    """Of many levels, those nearest to the usual ones, and the shortfall in the loss tail."""
    levels = rows["level"].dropna().unique().tolist()
    if len(levels) > len(_HEADLINE_LEVELS):
        levels = [nearest(levels, wanted) for wanted in _HEADLINE_LEVELS]
    is_of_losses = rows["measure"].isin(("expected_shortfall", "drawdown"))
    kept = rows["level"].isna() | rows["level"].isin(levels)
    return rows[kept & (~is_of_losses | (rows["level"] <= 0.1))]


def _telling(keys: Sequence[_Key]) -> list[str]:
    """The fields of a key that need showing."""
    series, _, periods = map(set, zip(*keys, strict=True))
    tells = {"series": series != {"target"}, "method": True, "period": len(periods) > 1}
    return [field for field in tells if tells[field]]


def _methods_down(keys: Sequence[_Key], outputs: Mapping[str, _Cells]) -> Iterator[Column]:
    for field in _telling(keys):
        yield Column(getattr(_TITLES, field), [getattr(key, field) for key in keys], is_key=True)
    for title, cells in outputs.items():
        yield Column(title, [cells.get(key, MISSING) for key in keys], is_number=True)


def _methods_across(keys: Sequence[_Key], outputs: Mapping[str, _Cells]) -> Iterator[Column]:
    yield Column("Forecast", list(outputs), is_key=True)
    for key in keys:
        title = ", ".join(getattr(key, field) for field in _telling(keys))
        yield Column(title, [cells.get(key, MISSING) for cells in outputs.values()], is_number=True)


def forecast_sheet(forecast: Rows, units: Units, leader: str) -> Sheet:
    """Forecast rows of one origin, as a grid of methods and outputs."""
    rows = headline_outputs(forecast.frame)
    rank = (rows["method"] != leader).astype(int) + (rows["method"] == BENCHMARK)
    rows = rows.loc[rank.sort_values(kind="stable").index]
    outputs: dict[str, _Cells] = {}
    keys: dict[_Key, None] = {}
    for row in rows.to_dict("records"):
        span = f" ({row['horizon']} periods)" if row["horizon"] > 1 else ""
        key = _Key(row["series"], method_name(row["method"]), row["period"] + span)
        keys[key] = None
        cells = outputs.setdefault(sentence(output_name(row["measure"], row["level"])), {})
        cells[key] = units.for_measure(row["measure"]).show(row["value"])
    shown = list(keys)[:_MOST_ROWS]
    lay_out = _methods_across if len(shown) < _PRINTED_COLUMNS - 2 < len(outputs) else _methods_down
    columns = list(lay_out(shown, outputs))
    notes = [f"The first {len(shown)} of {len(keys):,} rows."] if len(shown) < len(keys) else []
    if len({key.period for key in shown}) == 1:
        notes.insert(0, f"Forecasts for {shown[0].period}.")
    if rows["measure"].isin(("quantile", "expected_shortfall")).any():
        notes.append("Quantiles are outcomes, so losses are negative.")
    if units.to_percent is None:
        notes.append("Values are in the data's units.")
    return Sheet(columns, len(keys), " ".join(notes))
