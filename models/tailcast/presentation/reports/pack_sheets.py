"""A pack's tables as its first pages print them."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd

from tailcast.presentation.charts.units import Units
from tailcast.presentation.headlines import QUANTILE
from tailcast.presentation.wording import MISSING, output_name, periods, sentence, words

Line = dict[str, Any]

ZONE_TONES = {"Green": "good", "Amber": "warn", "Red": "bad"}
_COMPARED = {
    "period": "Period",
    "value": None,
    "expected_shortfall": "2.5% expected shortfall",
    "change": "Change",
    "benchmark": "Benchmark",
    "zone": "Backtest zone",
    "attention": "Attention",
}


def _line(row: Mapping[Any, Any]) -> Line:
    line: Line = {name: None if pd.isna(value) else value for name, value in row.items()}
    if line["value"] is None:
        return line | {"name": None, "periods": None, "is_risk": True}
    returns = Units(line["to_percent"])
    units = returns.for_measure(line["measure"])
    return line | {
        "name": sentence(output_name(line["measure"], line["level"])),
        "is_risk": (line["measure"], line["level"]) == QUANTILE,
        "value": units.show(row["value"]),
        "change": MISSING if line["change"] is None else units.show_change(row["change"]),
        "benchmark": units.show(row["benchmark"]),
        "expected_shortfall": returns.show(row["expected_shortfall"]),
        "periods": periods(int(row["horizon"]), row["period"]) if row["horizon"] > 1 else None,
        "zone": sentence(words(line["zone"] or MISSING)),
    }


def summary_lines(summary: pd.DataFrame) -> list[Line]:
    """The rows of `summary` with their numbers as text, and the `name` of the figure."""
    return [_line(row) for row in summary.to_dict("records")]


def differing_lines(
    original: pd.DataFrame, correction: pd.DataFrame, columns: Collection[str] = _COMPARED
) -> Iterator[Line]:
    """Each cell of those columns of the first page that the later pack prints otherwise."""
    old, new = (
        {(line["model"], line["series"]): line for line in summary_lines(summary)}
        for summary in (original, correction)
    )
    for model, series in new | old:
        was, now = (lines.get((model, series)) for lines in (old, new))
        about = {"model": model, "series": series}
        if was is None or now is None:
            states = ("Not in the pack" if each is None else "In the pack" for each in (was, now))
            yield about | dict(zip(("figure", "was", "now"), ("All", *states), strict=True))
            continue
        for column, title in _COMPARED.items():
            if column in columns and was[column] != now[column]:
                cells = {"was": was[column] or MISSING, "now": now[column] or MISSING}
                yield about | {"figure": title or now["name"] or was["name"], **cells}
