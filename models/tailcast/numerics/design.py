"""Pair a target with what was known one period earlier, by calendar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.arrays import Floats, Ints
from tailcast.data.calendars import (
    Frequency,
    frequency_of,
    from_ordinals,
    label,
    ordinals,
    parse_period,
)
from tailcast.errors import InputError
from tailcast.specs import Sample
from tailcast.tables import from_columns

LONGEST_CLOSURE_DAYS = 45


@dataclass(frozen=True, eq=False)
class Design:
    """The n rows that a method fits, and the row that its newest forecast starts from.

    `regressors[t]` was known at `origins[t]`, the period before `periods[t]`. Both have n + 1
    rows. The last holds NaN when a regressor ends before the target does.
    """

    periods: pd.PeriodIndex
    origins: pd.PeriodIndex
    target: Floats
    regressors: Floats
    names: tuple[str, ...]
    observed: pd.Series
    """The target on its own calendar, through the sample's end, for outcomes."""

    def __len__(self) -> int:
        return len(self.target)

    @property
    def frequency(self) -> Frequency:
        return frequency_of(self.periods)

    @property
    def last_row(self) -> int:
        """The last row that can be forecast."""
        return len(self) - int(np.isnan(self.regressors[-1]).any())


def sample_bounds(sample: Sample, frequency: Frequency) -> tuple[int, int]:
    """The ordinals of the sample's first and last period; open ends are far away."""
    first = parse_period(sample.start, frequency, "start").ordinal if sample.start else -(2**40)
    last = parse_period(sample.end, frequency, "end").ordinal if sample.end else 2**40
    if first > last:
        raise InputError(f"The sample starts ({sample.start}) after it ends ({sample.end}).")
    return first, last


def span_of(series: pd.Series) -> str:
    return f"{label(series.index[0])} to {label(series.index[-1])}" if len(series) else "nothing"


def require_one_frequency(series: Mapping[str, pd.Series]) -> Frequency:
    (lead, frequency), *others = ((name, frequency_of(s.index)) for name, s in series.items())
    for name, other in others:
        if other != frequency:
            raise InputError(
                f"{name} is {other} but {lead} is {frequency}. Convert the finer one with "
                'monthly(x, "last") or quarterly(x, "mean").'
            )
    return frequency


def require_no_gap(name: str, values: Floats, periods: pd.PeriodIndex) -> None:
    if not np.isfinite(values).all():
        missing = periods[~np.isfinite(values)]
        more = f" and {len(missing) - 1} more periods" if len(missing) > 1 else ""
        raise InputError(
            f"{name} has no value for {label(missing[0])}{more}, inside the sample. Supply it, "
            "move sample.start or sample.end past it, or carry a level forward with fill(x, n)."
        )


def _require_no_long_closure(names: Sequence[str], days: pd.PeriodIndex) -> None:
    pauses = np.diff(ordinals(days))
    if pauses.max() > LONGEST_CLOSURE_DAYS:
        before = int(pauses.argmax())
        raise InputError(
            f"There is no row with {' and '.join(names)} between {label(days[before])} and "
            f"{label(days[before + 1])}, which is too long for a market holiday. Supply the days, "
            "correct the date, or move sample.start or sample.end past the gap."
        )


def _values_at(series: pd.Series, wanted: Ints) -> Floats:
    """`reindex` by ordinals, without pandas' cost for each call."""
    held = np.append(ordinals(series.index), 2**62)
    at = np.searchsorted(held, wanted)
    return np.where(held[at] == wanted, np.append(series.to_numpy(np.float64), np.nan)[at], np.nan)


def build_design(
    target: pd.Series,
    regressors: Mapping[str, pd.Series],
    sample: Sample,
    *,
    target_name: str = "target",
) -> Design:
    """Align unlagged regressors with the next period's target.

    Missing values at either end set the span, and a gap inside it is refused. Daily data count
    the target's own rows, and drop a row whose regressors are absent on the row before.
    """
    named = {target_name: target, **regressors}
    frequency = require_one_frequency(named)
    first, last = sample_bounds(sample, frequency)
    observed = target.iloc[: np.searchsorted(ordinals(target.index), last, side="right")]
    if frequency == "daily":
        observed = observed.dropna()
    rows = ordinals(observed.index)
    origins = np.concatenate([rows[:1] - 1, rows])
    values = observed.to_numpy(np.float64)
    known = np.empty((len(origins), len(regressors)))
    for column, series in enumerate(regressors.values()):
        known[:, column] = _values_at(series, origins)

    usable = rows >= first
    if frequency == "daily":
        usable &= ~np.isnan(known[:-1]).any(axis=1)
    else:
        for name, series in named.items():
            covered = ordinals(series.index)[~np.isnan(series.to_numpy())] + (name != target_name)
            usable &= (rows >= covered[0]) & (rows <= covered[-1]) if len(covered) else False
    kept = np.flatnonzero(usable)
    if not len(kept):
        spans = "; ".join(f"{name} covers {span_of(s)}" for name, s in named.items())
        raise InputError(f"The sample holds no row that all series cover: {spans}.")

    # The newest day can be an origin even if a regressor's holiday dropped the row before it.
    newest_is_known = frequency == "daily" and not np.isnan(known[-1]).any()
    with_next = np.append(kept, len(rows) if newest_is_known else kept[-1] + 1)
    periods, known_at = (from_ordinals(at, frequency) for at in (rows[kept], origins[with_next]))
    require_no_gap(target_name, values[kept], periods)
    if frequency == "daily":
        _require_no_long_closure(list(named), known_at)
    for column, name in enumerate(regressors):
        require_no_gap(name, known[kept, column], known_at[:-1])
    return Design(periods, known_at, values[kept], known[with_next], tuple(regressors), observed)


class DesignRow(NamedTuple):
    period: pd.Period
    target: float


def design_table(designs: Sequence[Design], names: Sequence[str]) -> pd.DataFrame:
    """The rows fitted by any of several designs of one target, with the regressors in `names`."""
    covered = np.unique(np.concatenate([ordinals(design.periods) for design in designs]))
    target, columns = np.empty(len(covered)), {n: np.full(len(covered), np.nan) for n in names}
    for design in reversed(designs):
        rows = np.searchsorted(covered, ordinals(design.periods))
        target[rows] = design.target
        for name, values in zip(design.names, design.regressors[:-1].T, strict=True):
            if name in columns:
                columns[name][rows] = values
    periods = from_ordinals(covered, designs[0].frequency)
    table = from_columns(DesignRow, period=periods, target=target)
    return pd.concat([table, pd.DataFrame(columns)], axis=1)
