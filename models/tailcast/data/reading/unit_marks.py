"""The unit that a file gives a column in its heading, a row of units or a title."""

import re
from collections.abc import Sequence

import numpy as np

from tailcast.data.calendars import PERIODS_PER_YEAR, Frequency
from tailcast.data.names import identifier
from tailcast.data.units import ColumnUnit
from tailcast.numerics.arrays import Floats

# The % in "VaR 95%" or "Top 30 %" is part of a name, but not that in "Fund 1 %" or "S&P 500 %".
_PERCENT = re.compile(
    r"(?<![\d ])\s*[%\uff05]|^\s*[%\uff05]|(\d{3}|(fund|class|series) ?\d+) %"
    r"|(?<![a-z])((per ?|pour|por)cent(age|aje|agem|uale)?|pro[czs]ent|perc|pct(?!.?ch))(?![a-z])",
    re.IGNORECASE,
)
_PERCENT_TITLE = re.compile(
    r"[(\[]\s*(%|per ?cent)|(\b[ie]n|\bare|units?:?) (%|(per ?cent(ages?)?|pro[cz]ent)\b)|, ?%"
    r"|returns? %",
    re.IGNORECASE,
)
_BASIS_POINTS = re.compile(
    r"(?<![a-z])(bps|basis points)(?![a-z])|[(\[]bp[)\]]|(_|in )bp$", re.IGNORECASE
)
_PROFIT = re.compile(r"(?<![a-z])(p ?[&n/] ?l|profit)(?![a-z])", re.IGNORECASE)
_PRICE = re.compile(r"(\w+_)?(close|price|nav|px_last|kurs|schlusskurs)(_[a-z]{3})?")
_WITH_A_CLOSE = re.compile(r"(\w+_)?(open|high|low)")


def _is_mostly_positive(values: Floats) -> bool:
    return bool(np.count_nonzero(values > 0) > 9 * np.count_nonzero(values < 0))


def marked_unit(
    heading: str, marks: Sequence[str], values: Floats, *, has_close: bool
) -> ColumnUnit | None:
    """By the heading, and the column's `marks` in other rows above the data."""
    words = " | ".join([heading, *marks])
    if _PERCENT.search(words):
        return "percent"
    if _BASIS_POINTS.search(words):
        return "basis_points"
    # Researchers head a column of returns "pnl" too.
    if _PROFIT.search(heading) and np.nanmax(np.abs(values), initial=0) > 100:
        return "amount"
    name = identifier(heading)
    is_price = _PRICE.fullmatch(name) or (has_close and _WITH_A_CLOSE.fullmatch(name))
    return "level" if is_price and _is_mostly_positive(values) else None


def titled_percent(titles: Sequence[str]) -> bool:
    """Whether a line such as `Monthly returns (%)` stands above the table."""
    return any(_PERCENT_TITLE.search(title) for title in titles)


def _is_risky_in_decimals(values: Floats, periods_per_year: int) -> bool:
    present = values[~np.isnan(values)]
    is_risky = len(present) >= 24 and (present < 0).mean() > 0.25
    is_small = is_risky and 0 < present.std() * np.sqrt(periods_per_year) < 0.25
    # A money fund under negative rates is as small in percent, but it moves slowly.
    return bool(is_small and np.diff(present).std() > present.std())


def belying_percent(columns: Floats, frequency: Frequency) -> list[int]:
    """Which of a table's columns hold decimals, under a % that is left over from a sheet.

    Cash and wild funds cannot show it themselves, so they go with the others.
    """
    year = PERIODS_PER_YEAR[frequency]
    shown = [at for at, column in enumerate(columns) if _is_risky_in_decimals(column, year)]
    if not shown or (columns < -1).any():
        return shown
    # A yield in percent may stand beside them.
    return [at for at, column in enumerate(columns) if (column > 1).mean() < 0.05]
