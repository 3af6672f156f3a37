"""Numbers and names as a reader wants them."""

import math
from typing import Any

import pandas as pd

BENCHMARK = "prevailing"
MISSING = "\N{EN DASH}"

_EVENTS = {
    "p_high_vol": "high volatility",
    "p_low_vol": "low volatility",
    "p_decline": "a decline",
    "p_loss": "a loss",
}


def number(value: Any, digits: int = 4, size: float | None = None) -> str:
    """`digits` significant digits, counted on `size` where a column's numbers should line up."""
    if pd.isna(value):
        return MISSING
    if not (size := size or abs(value)):
        return "0"
    if 1e-5 <= size < 1e12:
        text = f"{value:z,.{max(digits - 1 - math.floor(math.log10(size)), 0)}f}"
    else:
        text = f"{value:.1e}"
    return text.replace("-", "\N{MINUS SIGN}")


def percent(share: Any, decimals: int = 1) -> str:
    return MISSING if pd.isna(share) else f"{share:z,.{decimals}%}".replace("-", "\N{MINUS SIGN}")


def level_name(level: float) -> str:
    return f"{100 * level:g}%"


def p_value(value: Any) -> str:
    return MISSING if pd.isna(value) else "<0.001" if value < 0.0005 else f"{value:.3f}"


def words(name: str) -> str:
    return name.replace("_", " ")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def count(number_of: int, noun: str) -> str:
    return f"{number_of:,} {noun}{'' if number_of == 1 else 's'}"


def method_name(method: str) -> str:
    return f"{method} (benchmark)" if method == BENCHMARK else method


def output_name(measure: str, level: float | None = None) -> str:
    """`5% quantile`, `median`, `probability of recession`."""
    if measure.startswith("p_"):
        return f"probability of {_EVENTS.get(measure, words(measure.removeprefix('p_')))}"
    if level is None or math.isnan(level):
        return words(measure)
    if (measure, level) == ("quantile", 0.5):
        return "median"
    return f"{level_name(level)} {words(measure)}"


def of_series(series: str) -> str:
    """A title's ending. Most results have one series, which needs no mention."""
    return "" if series == "target" else f": {series}"
