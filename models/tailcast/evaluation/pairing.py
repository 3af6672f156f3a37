"""Forecasts beside their outcomes and the benchmark's. Every score anywhere is read off these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from tailcast.core.specs import BENCHMARK
from tailcast.data.alignment import values_at
from tailcast.data.calendars import Frequency, from_ordinals, parse_labels
from tailcast.evaluation.breaches import has_few_breaches, is_breach, is_hit
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.loss_tests import Comparison, clark_west, diebold_mariano
from tailcast.evaluation.losses import loss_of, share_saved
from tailcast.forecasting.measures import Output
from tailcast.forecasting.tracks import Track, frequency_of_rows
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.bootstrap import Tested


@dataclass(frozen=True, eq=False, kw_only=True)
class Paired:
    """One output in time order. `benchmark` is NaN where the benchmark has no forecast."""

    output: Output
    forecast: Floats
    outcomes: Floats
    benchmark: Floats

    def __len__(self) -> int:
        return len(self.forecast)

    def where(self, kept: Bools | slice) -> Self:
        """Some of the forecasts."""
        if isinstance(kept, np.ndarray) and kept.all():
            return self
        whole = {field.name: getattr(self, field.name) for field in fields(self)}
        parts: dict[str, Any] = {n: a[kept] for n, a in whole.items() if isinstance(a, np.ndarray)}
        return replace(self, **parts)

    def known(self) -> Self:
        """Those that have an outcome. Take these before any score."""
        return self.where(~np.isnan(self.outcomes))

    def shared(self) -> Self:
        """Those that the benchmark forecast too."""
        return self.where(~np.isnan(self.benchmark))

    def apart(self) -> Self:
        """Forecasts that do not overlap, whose breaches are independent if they are right."""
        horizon = self.output.horizon
        return self if horizon == 1 else self.where(slice(None, None, horizon))

    @cached_property
    def losses(self) -> Floats:
        """The forecast's, period by period."""
        return loss_of(self.output, self.outcomes, self.forecast)

    @cached_property
    def benchmark_losses(self) -> Floats:
        """The benchmark's, period by period."""
        return loss_of(self.output, self.outcomes, self.benchmark)

    @property
    def gains(self) -> Floats:
        """The loss saved in each period."""
        return self.benchmark_losses - self.losses

    @property
    def skill(self) -> float:
        """The share of the benchmark's loss saved, on the origins in common."""
        shared = self.shared()
        return share_saved(shared.losses, shared.benchmark_losses)

    @property
    def hits(self) -> int:
        """How many outcomes fell below a quantile."""
        return int(is_hit(self.outcomes, self.forecast).sum())

    @property
    def breached(self) -> Bools:
        """Which outcomes fell in a quantile's nearer tail."""
        assert self.output.level is not None
        return is_breach(self.outcomes, self.forecast, self.output.level)

    @property
    def has_few_breaches(self) -> bool:
        """Whether too few are expected for a verdict."""
        return has_few_breaches(self.output.level, len(self), self.output.horizon)

    def diebold_mariano(self, draws: Draws, gains: Floats | None = None) -> Comparison:
        """Whether the loss differs from the benchmark's, or other `gains` on the shared origins."""
        both = self.shared()
        gains, gap = both.gains if gains is None else gains, both.forecast - both.benchmark
        return diebold_mariano(gains, gap, both.outcomes, self.output, draws)

    def clark_west(self) -> Tested:
        """Whether the squared error is lower than that of a benchmark that it nests."""
        both = self.shared()
        return clark_west(both.outcomes, both.forecast, both.benchmark, self.output.horizon)


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecasts(Paired):
    """One method's forecasts of one output of one series, by ascending origin."""

    series: str
    method: str
    frequency: Frequency
    origins: Ints
    periods: Ints
    """The last that each forecast covers."""

    def against(self, rival: "Forecasts") -> Self:
        """With another method as the benchmark."""
        return replace(self, benchmark=values_at(rival.origins, rival.forecast, self.origins))

    def dates(self) -> pd.PeriodIndex:
        """`periods` on the calendar."""
        return from_ordinals(self.periods, self.frequency)


def _beside_benchmark(everything: list[Forecasts]) -> list[Forecasts]:
    naive = {(each.series, each.output): each for each in everything if each.method == BENCHMARK}
    return [
        each.against(naive[key]) if (key := (each.series, each.output)) in naive else each
        for each in everything
    ]


def pair_tracks(tracks: Sequence[Track]) -> list[Forecasts]:
    """The forecasts of a walk."""
    return _beside_benchmark([
        Forecasts(
            series=track.series.name,
            method=track.method,
            output=output,
            frequency=track.series.frequency,
            origins=track.origins,
            periods=track.periods[output.horizon],
            forecast=track.values[:, column],
            outcomes=track.realized[:, column],
            benchmark=np.full(len(track.origins), np.nan),
        )
        for track in tracks
        for column, output in enumerate(track.outputs)
    ])  # fmt: skip


def _split_rows(rows: pd.DataFrame) -> Iterator[Forecasts]:
    frequency = frequency_of_rows(rows)
    origins, periods = (parse_labels(rows[column], frequency) for column in ("origin", "period"))
    values, realized = (rows[column].to_numpy(np.float64) for column in ("value", "realized"))
    key = ["series", "method", "measure", "level", "horizon"]
    groups = rows.groupby(key, sort=False, dropna=False).ngroup().to_numpy()
    order = np.lexsort([origins, groups])
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    names = rows[key].iloc[[at[0] for at in members]].itertuples(index=False, name=None)
    for at, (series, method, measure, level, horizon) in zip(members, names, strict=True):
        yield Forecasts(
            series=series,
            method=method,
            output=Output(measure, None if pd.isna(level) else level, horizon),
            frequency=frequency,
            origins=origins[at],
            periods=periods[at],
            forecast=values[at],
            outcomes=realized[at],
            benchmark=np.full(len(at), np.nan),
        )


def pair_rows(rows: pd.DataFrame) -> list[Forecasts]:
    """The forecasts in forecast rows, such as a model's record. Each origin appears once."""
    return _beside_benchmark(list(_split_rows(rows))) if len(rows) else []
