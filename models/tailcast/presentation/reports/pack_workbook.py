"""A pack as a workbook, with real numbers, dates and percent formats."""

import datetime as dt
import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from tailcast.core.needs import UNNAMED
from tailcast.data.units import UNIT_SCALES
from tailcast.presentation.wording import output_name, sentence, words

_SHEETS = ("summary", "differences", "alerts", "changes", "forecasts", "sources")
_RETURNS = {"value", "change", "benchmark", "expected_shortfall", "realized", "raw_value", "was"}
_TITLES = {"expected_shortfall": "2.5% expected shortfall", "zone": "Backtest zone", "at": "When"}
_SUMMARY = [
    *("model", "series", "period", "date", "horizon", "forecast", "value", "expected_shortfall"),
    *("change", "benchmark", "zone", "attention", "restated", "method", "origin", "version", "job"),
]
_LONGEST_TEXT, _ROWS_A_SHEET, _WIDEST_PIXELS = 32_767, 1_000_000, 520

_Cell = tuple[Any, str | None]
"""A value and its number format."""


def _fractions(table: pd.DataFrame, name: str) -> Iterator[_Cell]:
    """A percentage is held as a fraction, as Excel does. Amounts stay as they are."""
    pattern = "+0.00%;-0.00%;0.00%" if name == "change" else "0.00%"
    units = table["was_unit" if name == "was" else "unit"]
    for value, measure, unit in zip(table[name], table["measure"], units, strict=True):
        is_chance = name != "expected_shortfall" and measure.startswith("p_")
        scale = 1 if is_chance else UNIT_SCALES[unit]
        yield (value, None) if math.isinf(scale) else (value / scale, pattern)


def _cell(name: str, value: Any) -> _Cell:
    if name == "level":
        return value, "0.0%"
    if name == "zone":
        return words(value), None
    if name == "date":
        return dt.date.fromisoformat(value), "yyyy-mm-dd"
    return value, "yyyy-mm-dd hh:mm" if isinstance(value, dt.datetime) else None


def _cells(table: pd.DataFrame, name: str) -> Iterable[tuple[int, _Cell]]:
    """A column's cells that are not empty, each with its row of the sheet."""
    is_filled = table[name].notna().to_numpy()
    filled, rows = table[is_filled], (np.flatnonzero(is_filled) + 1).tolist()
    if name in _RETURNS:
        return zip(rows, _fractions(filled, name), strict=True)
    positions, distinct = pd.factorize(filled[name])
    made = [_cell(name, value) for value in distinct.tolist()]
    return zip(rows, (made[at] for at in positions.tolist()), strict=True)


def _columns(name: str, table: pd.DataFrame) -> list[str]:
    shown = [column for column in table.columns if "unit" not in column]
    return _SUMMARY if name == "summary" else sorted(shown, key=lambda column: column != "model")


def _summary(summary: pd.DataFrame) -> pd.DataFrame:
    known = summary.dropna(subset="value")
    names = map(output_name, known["measure"], known["level"])
    return summary.assign(forecast=pd.Series(list(map(sentence, names)), known.index))


def _with_titles(table: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """A model's only series under the user's name for it."""
    if "series" not in table:
        return table
    titles = summary[summary["series"] == UNNAMED].set_index("model")["title"]
    is_titled = (table["series"] == UNNAMED) & table["model"].isin(titles.index)
    return table.assign(series=table["series"].mask(is_titled, table["model"].map(titles)))


def _parts(name: str, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """A table that is too long for one sheet goes on in `Forecasts 2`, and so on."""
    for number, start in enumerate(range(0, max(len(table), 1), _ROWS_A_SHEET), 1):
        title = sentence(name) + f" {number}" * (number > 1)
        yield title, table.iloc[start : start + _ROWS_A_SHEET]


def _fill(sheet: Any, table: pd.DataFrame, columns: list[str], style: Callable[[str], Any]) -> None:
    for across, column in enumerate(columns):
        for down, (value, pattern) in _cells(table, column):
            if isinstance(value, str):
                # Plain `write` would make a formula or a link of some users' text.
                sheet.write_string(down, across, value[:_LONGEST_TEXT])
            else:
                sheet.write(down, across, value, pattern and style(pattern))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), len(columns) - 1)
    sheet.autofit(_WIDEST_PIXELS)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)


def pack_workbook(about: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> bytes:
    """`about` holds what the last sheet says of the pack, with its time under `Made`."""
    content, summary = io.BytesIO(), tables["summary"]
    facts = pd.DataFrame({"about": list(about), "detail": pd.Series(about.values(), dtype=object)})
    sheets = {name: tables[name] for name in _SHEETS if name in tables}
    with xlsxwriter.Workbook(content, {"in_memory": True, "remove_timezone": True}) as book:
        book.set_properties({"title": about["Title"], "created": about["Made"]})
        bold = book.add_format({"bold": True, "bottom": 1})
        number_format = cache(lambda pattern: book.add_format({"num_format": pattern}))
        for name, table in (sheets | {"summary": _summary(summary), "pack": facts}).items():
            columns = _columns(name, table)
            for title, part in _parts(name, _with_titles(table, summary)):
                sheet = book.add_worksheet(title)
                sheet.write_row(0, 0, [_TITLES.get(c, sentence(words(c))) for c in columns], bold)
                _fill(sheet, part, columns, number_format)
    return content.getvalue()
