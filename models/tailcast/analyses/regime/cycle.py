"""Expected returns through the cycle: the `spread` and `cycle` tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.regime.fitted import Fitted
from tailcast.core.tables import from_columns
from tailcast.data.alignment import aligned
from tailcast.numerics.arrays import Bools, Floats

SpreadModel = Literal["joint", "separate"]


class SpreadRow(NamedTuple):
    """One period's expected spread, from the joint model and from the legs' own."""

    period: pd.Period
    joint: float
    """The expected spread when the two legs share a regime."""
    separate: float | None
    """The long leg's expected return less the short leg's, each from its own model."""
    realized: float
    recession: float | None


class CycleRow(NamedTuple):
    """A series' average expected and realized return in one phase."""

    series: str
    model: SpreadModel
    phase: str
    n: int
    expected: float
    realized: float


def recession_flags(recessions: pd.Series | None, periods: pd.PeriodIndex) -> Floats:
    """1 or 0 in each period; NaN where it is unknown or no series was given."""
    if recessions is None:
        return np.full(len(periods), np.nan)
    return aligned(recessions, periods)


def phases(names: Sequence[str], chances: Floats, flags: Floats) -> dict[str, Bools]:
    """The rows of each phase that has any: all, by the likeliest regime, and by recession."""
    likeliest = chances.argmax(axis=0)
    masks = {
        "all": np.ones(len(flags), dtype=bool),
        **{name: likeliest == k for k, name in enumerate(names)},
        "expansion": flags == 0,
        "recession": flags == 1,
    }
    return {name: mask for name, mask in masks.items() if mask.any()}


def separate_spread(spread: Fitted, legs: Sequence[Fitted]) -> Floats:
    """NaN unless both legs have a fit."""
    if len(legs) < 2:
        return np.full(len(spread.periods), np.nan)
    long, short = (
        aligned(pd.Series(leg.expected.mean, leg.periods), spread.periods) for leg in legs
    )
    return long - short


def spread_table(spread: Fitted, separate: Floats, recessions: pd.Series | None) -> pd.DataFrame:
    """The joint model's expected spread beside `separate`, by period."""
    return from_columns(
        SpreadRow,
        period=spread.periods,
        joint=spread.expected.mean,
        separate=separate,
        realized=spread.realized,
        recession=recession_flags(recessions, spread.periods),
    )


def cycle_rows(
    fitted: Fitted, expected: Mapping[SpreadModel, Floats], recessions: pd.Series | None
) -> Iterator[CycleRow]:
    """Each model's mean expected return in each phase, beside the mean realized."""
    flags = recession_flags(recessions, fitted.periods)
    for model, values in expected.items():
        for phase, rows in phases(fitted.regimes, fitted.probabilities.predicted, flags).items():
            means = float(values[rows].mean()), float(fitted.realized[rows].mean())
            yield CycleRow(fitted.series, model, phase, int(rows.sum()), *means)
