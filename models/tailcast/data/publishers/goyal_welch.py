"""Goyal and Welch's predictors, under the same names in both of their layouts."""

import re
from collections.abc import Collection

import pandas as pd

from tailcast.data.calendars import PERIODS_PER_YEAR, Frequency
from tailcast.data.dataset import ColumnNote, Dataset
from tailcast.data.expressions import evaluate
from tailcast.errors import InputError

CLASSIC_NAMES = {"index": "price", "crsp_spvw": "ret", "crsp_spvwx": "retx", "ik": "i_k"}

# As the workbook's ReadMe marks them.
_FULL_SAMPLE = {"cay", "pce", "ogap", "sntm", "fbm", "tchi", "shtint"}
# Built from government statistics, which come out in the period after their own.
_RELEASED_LATER = {"infl", "cay", "i_k", "govik", "pce", "ogap", "ndrbl"}
# Months are interpolated between quarters, so January's needs the reports that come out by May.
_EARNINGS_LAGS: dict[Frequency, int] = {"monthly": 4, "quarterly": 1}
_FROM_EARNINGS = {"e12", "ep", "de", "e10p", "e_p", "d_e"}
_RATES = {
    "ret", "retx", "rfree", "excess_return", "tbl", "lty", "aaa", "baa", "ltr", "corpr", "infl",
    "tms", "dfy", "dfr",
}  # fmt: skip
_COLUMN = re.compile(r"\b[a-z]\w*\b(?!\()")


def is_layout(names: Collection[str]) -> bool:
    """Whether the columns are those of either layout."""
    return {"price", "d12", "e12"} <= {CLASSIC_NAMES.get(name, name) for name in names}


def note(name: str, frequency: Frequency) -> ColumnNote:
    """What is known about one of the file's columns, or of those derived from them."""
    lag = (
        _EARNINGS_LAGS.get(frequency, 1) if name in _FROM_EARNINGS else int(name in _RELEASED_LATER)
    )
    return ColumnNote(
        release_lag=lag,
        full_sample_estimate=name in _FULL_SAMPLE,
        unit="decimal" if name in _RATES else "level" if name in ("price", "d12", "e12") else None,
    )


def formulas(names: Collection[str], frequency: Frequency) -> dict[str, str]:
    """The standard series that can be derived from these columns."""
    standard = {
        "excess_return": "ret - rfree",
        "dp": "log(d12 / price)",
        "dy": "log(d12 / lag(price))",
        "ep": "log(e12 / price)",
        "de": "log(d12 / e12)",
        "e10p": f"log(ma(e12, {10 * PERIODS_PER_YEAR[frequency]}) / price)",
        "bm": "b_m",
        "tms": "lty - tbl",
        "dfy": "baa - aaa",
        "dfr": "corpr - ltr",
    }
    return {n: f for n, f in standard.items() if set(_COLUMN.findall(f)) <= set(names)}


def derive(name: str, formula: str, frame: pd.DataFrame) -> pd.Series:
    """A formula in the frame's own column names, on the frame's rows."""
    if frame[_COLUMN.findall(formula)].isna().all().any():
        return pd.Series(float("nan"), frame.index)
    try:
        derived = evaluate(_COLUMN.sub(r"gw.\g<0>", formula), {"gw": Dataset(frame)})
    except InputError as error:
        raise InputError(f"The standard series {name} cannot be derived. {error}") from None
    return derived.reindex(frame.index)
