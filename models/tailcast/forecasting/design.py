"""Pair a target with what was known one period earlier, by calendar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.core.specs import Sample
from tailcast.core.tables import from_columns
from tailcast.data.alignment import (
    aligned,
    coverage_text,
    no_common_row,
    require_no_gap,
    require_one_frequency,
)
from tailcast.data.calendars import (
    LONGEST_CLOSURE_DAYS,
    Frequency,
    frequency_of,
    from_ordinals,
    label,
    ordinals,
)
from tailcast.errors import InputError
from tailcast.forecasting.series import Series
from tailcast.numerics.arrays import Bools, Floats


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
    series: Series
    cut_by: str = field(default="", kw_only=True)
    """The spans of the regressors that cost it the most rows, if any did."""
    fresh_start: tuple[int, int] = field(default=(0, 0), kw_only=True)
    """A window that reaches the second row keeps as few as it can from before the first."""

    def __len__(self) -> int:
        return len(self.target)

    @property
    def frequency(self) -> Frequency:
        """That of the series, which every regressor shares."""
        return frequency_of(self.periods)

    @property
    def last_row(self) -> int:
        """The last row that can be forecast."""
        return len(self) - int(np.isnan(self.regressors[-1]).any())

    @property
    def floors(self) -> Floats:
        """A column, by row: a loss of everything, unless the series has already been lower."""
        worst, total_loss = np.minimum.accumulate(np.append(0, self.target)), -self.series.scale
        return np.where(worst < total_loss, -np.inf, total_loss)[:, None]

    def begins_with(
        self, other: "Design", row: int, columns: list[int] | slice = slice(None)
    ) -> bool:
        """Whether all that forecasts up to that row read is the same, in those regressors."""
        pairs = (
            (self.target[:row], other.target[:row]),
            (self.regressors[: row + 1, columns], other.regressors[: row + 1, columns]),
            (ordinals(self.origins)[: row + 1], ordinals(other.origins)[: row + 1]),
        )
        return all(np.array_equal(own, theirs, equal_nan=True) for own, theirs in pairs)

    def require_rows(self, minimum: int, what: str) -> None:
        """Refuse a design that is too short for `what`."""
        if len(self) < minimum:
            advice = "Widen the sample or fit a smaller model."
            if self.cut_by:
                advice = f"It is cut short because {self.cut_by}. Extend that, or leave it out."
            raise InputError(
                f"{what} has {len(self)} usable row{'s' * (len(self) > 1)} "
                f"({label(self.periods[0])} to {label(self.periods[-1])}) and needs at least "
                f"{minimum}. {advice}"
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


def _cut_by(regressors: Mapping[str, pd.Series], is_known: Bools) -> str:
    """`is_known` has a row for each of the series' own rows in the sample."""
    lost = (~is_known).sum(axis=0)
    # The first rows are lost to any lag.
    costly = (lost > 1) & (2 * lost >= lost.max(initial=0))
    return coverage_text({n: s for (n, s), c in zip(regressors.items(), costly, strict=True) if c})


def build_design(series: Series, regressors: Mapping[str, pd.Series], sample: Sample) -> Design:
    """Align unlagged regressors with the next period's return.

    Missing values at either end set the span, and a gap inside it is refused. Daily data count
    the series' own rows, and drop a row whose regressors are absent on the row before.
    """
    named = {series.source: series.returns, **regressors}
    frequency = require_one_frequency(named)
    rows, values = ordinals(series.calendar), series.returns.to_numpy(np.float64)
    origins = np.concatenate([rows[:1] - 1, rows])
    known = np.empty((len(origins), len(regressors)))
    for column, regressor in enumerate(regressors.values()):
        known[:, column] = aligned(regressor, origins)

    usable = sample.holds(rows, frequency)
    cut_by = _cut_by(regressors, ~np.isnan(known[:-1][usable]))
    if frequency == "daily":
        usable &= ~np.isnan(known[:-1]).any(axis=1)
    else:
        for name, one in named.items():
            covered = ordinals(one.index)[~np.isnan(one.to_numpy())] + (name in regressors)
            usable &= (rows >= covered[0]) & (rows <= covered[-1]) if len(covered) else False
    kept = np.flatnonzero(usable)
    if not len(kept):
        raise no_common_row(named)

    # The newest day can be an origin even if a regressor's holiday dropped the row before it.
    newest_is_known = frequency == "daily" and not np.isnan(known[-1]).any()
    with_next = np.append(kept, len(rows) if newest_is_known else kept[-1] + 1)
    periods, known_at = (from_ordinals(at, frequency) for at in (rows[kept], origins[with_next]))
    require_no_gap(series.source, values[kept], periods)
    if frequency == "daily":
        _require_no_long_closure(list(named), known_at)
    for column, name in enumerate(regressors):
        require_no_gap(name, known[kept, column], known_at[:-1])
    return Design(
        periods, known_at, values[kept], known[with_next], tuple(regressors), series, cut_by=cut_by
    )


class DesignRow(NamedTuple):
    """The leading columns of the `design` table; the regressors follow."""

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
