"""A pack as a workbook, with real numbers, dates and percent formats."""

import datetime as dt
import io
import math
from collections.abc import Mapping
from functools import cache
from typing import Any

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
_LONGEST_TEXT, _WIDEST_PIXELS = 32_767, 520


def _cell(name: str, row: Mapping[Any, Any]) -> tuple[Any, str | None]:
    """The value and its number format. A percentage is held as a fraction, as Excel does."""
    value = row[name]
    if name in _RETURNS:
        is_chance = name != "expected_shortfall" and row["measure"].startswith("p_")
        scale = 1 if is_chance else UNIT_SCALES[row["was_unit" if name == "was" else "unit"]]
        if math.isinf(scale):
            return value, None
        return value / scale, "+0.00%;-0.00%;0.00%" if name == "change" else "0.00%"
    if name == "level":
        return value, "0.0%"
    if name == "zone":
        return words(value), None
    if name == "date":
        return dt.date.fromisoformat(value), "yyyy-mm-dd"
    return value, "yyyy-mm-dd hh:mm" if isinstance(value, dt.datetime) else None


def _columns(name: str, table: pd.DataFrame) -> list[str]:
    shown = [column for column in table.columns if "unit" not in column]
    return _SUMMARY if name == "summary" else sorted(shown, key=lambda column: column != "model")


def _summary(summary: pd.DataFrame) -> pd.DataFrame:
    known = summary.dropna(subset="value")
    names = map(output_name, known["measure"], known["level"])
    return summary.assign(forecast=pd.Series(list(map(sentence, names)), known.index))


def _with_titles(table: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """A model's only series under the user's name for it, which older packs do not hold."""
    if "series" not in table or "title" not in summary:
        return table
    titles = summary[summary["series"] == UNNAMED].set_index("model")["title"]
    is_titled = (table["series"] == UNNAMED) & table["model"].isin(titles.index)
    return table.assign(series=table["series"].mask(is_titled, table["model"].map(titles)))


def pack_workbook(about: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> bytes:
    """`about` holds what the last sheet says of the pack, with its time under `Made`."""
    content = io.BytesIO()
    summary = tables["summary"]

    facts = pd.DataFrame({"about": list(about), "detail": pd.Series(about.values(), dtype=object)})
    sheets = {name: tables[name] for name in _SHEETS if name in tables}
    with xlsxwriter.Workbook(content, {"in_memory": True, "remove_timezone": True}) as book:
        book.set_properties({"title": about["Title"], "created": about["Made"]})
        bold = book.add_format({"bold": True, "bottom": 1})
        number_format = cache(lambda pattern: book.add_format({"num_format": pattern}))
        for name, table in (sheets | {"summary": _summary(summary), "pack": facts}).items():
            sheet = book.add_worksheet(sentence(name))
            columns, table = _columns(name, table), _with_titles(table, summary)
            sheet.write_row(0, 0, [_TITLES.get(c, sentence(words(c))) for c in columns], bold)
            for down, row in enumerate(table.to_dict("records"), 1):
                for across, column in enumerate(columns):
                    if pd.isna(row[column]):
                        continue
                    value, pattern = _cell(column, row)
                    if isinstance(value, str):
                        # Plain `write` would make a formula or a link of some users' text.
                        sheet.write_string(down, across, value[:_LONGEST_TEXT])
                    else:
                        sheet.write(down, across, value, pattern and number_format(pattern))
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(table), len(columns) - 1)
            sheet.autofit(_WIDEST_PIXELS)
            sheet.set_landscape()
            sheet.fit_to_pages(1, 0)
    return content.getvalue()
