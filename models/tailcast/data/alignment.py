"""Set series side by side, by calendar and never by row."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from tailcast.data.calendars import Frequency, frequency_of, label, ordinals
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats, Ints


def values_at(periods: Ints, values: Floats, wanted: Ints) -> Floats:
    """The values that ascending `periods` have at the `wanted` ordinals; NaN if there is none."""
    held = np.append(periods, 2**62)
    at = np.searchsorted(held, wanted)
    return np.where(held[at] == wanted, np.append(values, np.nan)[at], np.nan)


def aligned(series: pd.Series, periods: pd.Index | Ints) -> Floats:
    """The series at those periods, or ordinals, of its own frequency."""
    wanted = ordinals(periods) if isinstance(periods, pd.Index) else periods
    return values_at(ordinals(series.index), series.to_numpy(np.float64), wanted)


def unit_factor(then: pd.Series, now: pd.Series) -> float:
    """The same history a hundred times larger or smaller has only changed its unit."""
    with np.errstate(all="ignore"):
        ratios = then.to_numpy() / aligned(now, then.index)
    ratios = ratios[np.isfinite(ratios) & (ratios != 0)]
    usual = np.median(ratios) if len(ratios) else 1
    return next((f for f in (100, 0.01) if math.isclose(usual, f, rel_tol=0.1)), 1)


def coverage_text(series: Mapping[str, pd.Series]) -> str:
    """`target covers 1990-01 to 2020-12; dfy covers nothing`."""
    return "; ".join(
        f"{name} covers {label(one.index[0])} to {label(one.index[-1])}"
        if len(one)
        else f"{name} covers nothing"
        for name, one in series.items()
    )


def no_common_row(series: Mapping[str, pd.Series]) -> InputError:
    """The refusal of series that never meet in the sample."""
    return InputError(f"The sample holds no row that all series cover: {coverage_text(series)}.")


def require_one_frequency(series: Mapping[str, pd.Series]) -> Frequency:
    """The frequency that the named series share."""
    (lead, frequency), *others = ((name, frequency_of(s.index)) for name, s in series.items())
    for name, other in others:
        if other != frequency:
            raise InputError(
                f"{name} is {other} but {lead} is {frequency}. Convert the finer one with "
                'monthly(x, "last") or quarterly(x, "mean").'
            )
    return frequency


def require_no_gap(name: str, values: Floats, periods: pd.PeriodIndex) -> None:
    """Refuse a missing value, naming its period."""
    if not np.isfinite(values).all():
        missing = periods[~np.isfinite(values)]
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise InputError(
            f"{name} has no value for {label(missing[0])}{more}, inside the sample. Supply it, "
            "move sample.start or sample.end past it, or carry a level forward with fill(x, n)."
        )
