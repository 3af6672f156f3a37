"""Holdings side by side with their dated weights, and what they earn together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tailcast.core.needs import Mix
from tailcast.core.specs import Sample
from tailcast.data.alignment import aligned, no_common_row, require_one_frequency, values_at
from tailcast.data.calendars import (
    PANDAS_CODES,
    Frequency,
    frequency_of,
    from_ordinals,
    ordinals,
    periods_of,
)
from tailcast.data.names import listing, suggestion
from tailcast.errors import InputError
from tailcast.numerics.arrays import Bools, Floats, Ints

ALWAYS = -(2**40)
"""The origin from which fixed weights are held."""


@dataclass(frozen=True, eq=False)
class Holdings:
    """Returns are periods by holdings, and NaN where there is none."""

    names: tuple[str, ...]
    periods: pd.PeriodIndex
    own: Floats
    proxies: Floats
    has_returns: Bools
    """Whether the data have any of its own, in the sample or outside it."""
    weights: Floats
    """Rebalances by holdings."""
    held_from: Ints
    """The origin from which each row of weights is held."""

    @cached_property
    def launched(self) -> Bools:
        """Whether it has had a return of its own by each period."""
        return np.logical_or.accumulate(~np.isnan(self.own))

    @cached_property
    def spliced(self) -> Floats:
        """Its own returns, and its proxy's until its launch."""
        return np.where(self.launched, self.own, self.proxies)

    @cached_property
    def unborn(self) -> Bools:
        """Whether it is still to come, with no proxy to stand in. It then earns nothing."""
        return ~np.logical_or.accumulate(~np.isnan(self.spliced)) & self.has_returns

    @cached_property
    def earning(self) -> Floats:
        """The weights in each period: those of the origin before it."""
        rows = ordinals(self.periods)
        return self.weights[self.rebalance_at(np.append(rows[0] - 1, rows[:-1]))]

    @cached_property
    def earned(self) -> Floats:
        """NaN only where a holding that was held has no return."""
        excused = np.isnan(self.spliced) & (self.unborn | (self.earning == 0))
        return np.where(excused, 0, self.spliced)

    def rebalance_at(self, origins: Ints) -> Ints:
        """The row of weights at each origin. The first also stands for the time before it."""
        return np.maximum(np.searchsorted(self.held_from, origins, side="right") - 1, 0)

    def returns(self) -> pd.Series:
        """From when a holding, or a proxy for every one, begins, to the last return of any."""
        held = self.earning != 0
        own = (held & ~np.isnan(self.own)).any(axis=1)
        covered = (~held | ~np.isnan(self.spliced)).all(axis=1)
        if not len(rows := np.flatnonzero(own | covered)):
            return pd.Series([], self.periods[:0], np.float64)
        totals = np.where(held, self.earning * self.earned, 0).sum(axis=1)
        return pd.Series(totals, self.periods).iloc[rows[0] : rows[-1] + 1]

    def outcomes(
        self, origins: Ints, periods: Ints, horizon: int, trailing: Callable[[Floats], Floats]
    ) -> Floats:
        """What `trailing` makes of the `horizon` returns up to `periods`, at each origin's weights.

        A later rebalance is no part of the outcome, which would otherwise judge a forecast by
        positions that it never knew. Before the first weights there is no outcome.
        """
        rows, found = ordinals(self.periods), np.full(len(origins), np.nan)
        rebalances = np.where(origins < self.held_from[0], -1, self.rebalance_at(origins))
        for rebalance in np.unique(rebalances[rebalances >= 0]):
            at, weights = rebalances == rebalance, self.weights[rebalance]
            first, last = np.searchsorted(rows, [periods[at].min(), periods[at].max()])
            span = slice(max(first - horizon + 1, 0), last + 1)
            totals = np.where(weights != 0, weights * self.earned[span], 0).sum(axis=1)
            if len(totals):
                found[at] = values_at(rows[span], trailing(totals), periods[at])
        return found

    def pro_forma(self) -> "Holdings":
        """As if the first weights had always been held."""
        return replace(self, held_from=np.append(ALWAYS, self.held_from[1:]))

    def scaled(self, factor: float) -> "Holdings":
        """In another unit."""
        return replace(self, own=self.own * factor, proxies=self.proxies * factor)


def _stated_weights(mix: Mix, inputs: Mapping[str, pd.Series]) -> tuple[Floats, Ints | None]:
    """Rebalances by holdings, with the last day of each if they are dated. A blank cell is 0."""
    if not mix.weight_fields:
        return np.array([[mix.weights.get(name, 0.0) for name in mix.names]]), None
    columns = {name: inputs[field] for name, field in mix.weight_fields.items()}
    frequency = require_one_frequency({f"weights.{name}": one for name, one in columns.items()})
    dates = np.unique(np.concatenate([ordinals(one.dropna().index) for one in columns.values()]))
    weights = np.zeros((len(dates), len(mix.names)))
    for at, name in enumerate(mix.names):
        if (column := columns.get(name)) is not None:
            whole = 100 if column.attrs.get("unit") == "percent" else 1
            weights[:, at] = np.nan_to_num(aligned(column, dates)) / whole
    return weights, ordinals(from_ordinals(dates, frequency).asfreq("D", how="E"))


def _calendar(named: Mapping[str, pd.Series], frequency: Frequency, sample: Sample) -> Ints:
    rows = np.unique(np.concatenate([ordinals(periods_of(one)) for one in named.values()]))
    if frequency in ("monthly", "quarterly") and len(rows):
        rows = np.arange(rows[0], rows[-1] + 1)
    if not len(rows := rows[sample.holds(rows, frequency)]):
        raise no_common_row(dict(list(named.items())[:3]))
    return rows


def side_by_side(columns: list[pd.Series | None], rows: Ints, frequency: Frequency) -> Floats:
    """A day on which only other markets were open has a return of 0."""
    table = np.full((len(rows), len(columns)), np.nan)
    for at, column in enumerate(columns):
        if column is not None and len(column):
            table[:, at], own = aligned(column, rows), ordinals(column.index)
            if frequency in ("daily", "weekly"):
                table[(rows > own[0]) & (rows < own[-1]) & ~np.isin(rows, own), at] = 0
    return table


def lacks_returns(mix: Mix, name: str, faults: Mapping[str, InputError]) -> InputError:
    """The refusal of a holding that has a weight and no data."""
    fault = faults.get(mix.fields.get(name, ""))
    cause = str(fault) if fault else f"It is not among the holdings. {suggestion(name, mix.fields)}"
    return InputError(f"{name} has a weight but no returns, and no proxy. {cause}".strip())


def read_holdings(
    mix: Mix, inputs: Mapping[str, pd.Series], sample: Sample, faults: Mapping[str, InputError]
) -> tuple[Holdings, dict[str, pd.Series]]:
    """Also the returns, by field, that some weight falls on. Only they must agree."""
    weights, days = _stated_weights(mix, inputs)
    weighted = [mix.names[at] for at in np.flatnonzero(weights.any(axis=0)).tolist()]
    if not weighted:
        raise InputError(f"Every weight is 0. Give one to some of {listing(mix.names)}.")
    fields = (of.get(name, "") for name in weighted for of in (mix.fields, mix.proxy_fields))
    if not (used := {field: inputs[field] for field in fields if field in inputs}):
        raise lacks_returns(mix, weighted[0], faults)
    frequency = require_one_frequency(used)
    alike = {f: one for f, one in inputs.items() if frequency_of(one.index) == frequency}
    own, proxies = (
        [alike.get(of.get(name, "")) for name in mix.names] for of in (mix.fields, mix.proxy_fields)
    )
    # Days and weeks count rows, which a series that is never held must not add to.
    everything = used | {f: alike[f] for f in mix.fields.values() if f in alike}
    rows = _calendar(used if frequency in ("daily", "weekly") else everything, frequency, sample)
    held_from = np.array([ALWAYS])
    if days is not None:
        held_from = ordinals(from_ordinals(days, "daily").asfreq(PANDAS_CODES[frequency]))
    holdings = Holdings(
        mix.names,
        from_ordinals(rows, frequency),
        side_by_side(own, rows, frequency),
        side_by_side(proxies, rows, frequency),
        np.array([one is not None for one in own]),
        weights,
        held_from,
    )
    return holdings, used
