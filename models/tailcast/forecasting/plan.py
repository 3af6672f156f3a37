"""Which origins a walk-forward covers, and which rows each of them is fitted to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tailcast.core.specs import Backtest, Estimation, ForecastSpec
from tailcast.data.alignment import require_one_frequency
from tailcast.data.calendars import label, ordinals, parse_period
from tailcast.errors import InputError
from tailcast.forecasting.design import Design
from tailcast.forecasting.forecaster import Forecaster, Steps
from tailcast.forecasting.methods import Roster
from tailcast.numerics.arrays import Ints


@dataclass(frozen=True)
class Issuing:
    """A saved model's run: it issues only origins that all of a series' methods can reach."""

    after: Mapping[str, str] = field(default_factory=dict)
    """By series, the last origin on record. Those since are forecast too."""
    backfilled: Sequence[str] = ()
    """The series whose backtest is on record already, and is not made again."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Every fit and forecast that a run will make."""

    roster: Roster
    steps: Mapping[Forecaster, Steps]
    origins: Mapping[str, pd.Period]
    """By series, the origin of its current forecast."""
    backtests: Mapping[str, str]
    """By series that gets a backtest, its start."""
    is_issuing: bool = False

    @cached_property
    def by_series(self) -> dict[str, "Plan"]:
        """Each series' part, as a plan of its own."""
        steps: dict[str, dict[Forecaster, Steps]] = {name: {} for name in self.origins}
        combinations = defaultdict(list)
        for forecaster, own in self.steps.items():
            steps[forecaster.series.name][forecaster] = own
        for combination in self.roster.combinations:
            combinations[combination.members[0].series.name].append(combination)
        return {
            name: Plan(
                Roster(tuple(steps[name]), tuple(combinations[name])),
                steps[name],
                {name: origin},
                {name: self.backtests[name]} if name in self.backtests else {},
                self.is_issuing,
            )
            for name, origin in self.origins.items()
        }

    @cached_property
    def origin(self) -> pd.Period:
        """The newest of any series."""
        return max(self.origins.values())

    @property
    def seconds(self) -> float:
        """About how long the walk takes on one core."""
        return sum(method.walk_seconds(steps) for method, steps in self.steps.items() if len(steps))


def _refit_rows(design: Design, every: int, minimum_rows: int) -> Ints:
    """Rows from whose origin a new fit is made. They follow the calendar, not the backtest."""
    clock = ordinals(design.origins)
    if every == 1:
        return np.arange(minimum_rows, len(clock))
    if design.frequency == "daily":
        clock = np.busday_count("1970-01-01", clock.astype("datetime64[D]"))
    due = np.flatnonzero(np.diff(clock // every)) + 1
    return np.append(minimum_rows, due[due > minimum_rows])


def steps_for(forecaster: Forecaster, estimation: Estimation, rows: Ints) -> Steps:
    """The windows for those of `rows` that have enough history."""
    rows = rows[rows >= forecaster.minimum_rows]
    refits = _refit_rows(forecaster.design, estimation.refit_every, forecaster.minimum_rows)
    stops = refits[np.searchsorted(refits, rows, side="right") - 1]
    starts = np.maximum(stops - estimation.size, 0) if estimation.size else np.zeros_like(stops)
    first, reached = forecaster.design.fresh_start
    if first > 0:
        fresh = np.clip(stops - forecaster.minimum_rows, starts, np.maximum(starts, first))
        starts = np.where(stops >= reached, fresh, starts)
    return Steps(starts, stops, rows)


def _check_backtest(backtest: Backtest, models: Sequence[Forecaster]) -> None:
    frequency = models[0].design.frequency
    start = parse_period(backtest.start, frequency, "start")
    for subperiod in backtest.subperiods:
        subperiod.bounds(frequency)
    latest = max(model.design.periods[-1] for model in models)
    if start > latest:
        raise InputError(
            f"backtest.start is {backtest.start}, after the sample's last period "
            f"{label(latest)}. Start the backtest earlier."
        )
    earliest = min(model.design.origins[model.minimum_rows] for model in models) + 1
    if start < earliest:
        raise InputError(
            f"backtest.start is {backtest.start}, which leaves too few rows to fit the "
            f"first window. The earliest start is {label(earliest)}."
        )


def _current_origins(roster: Roster, issuing: Issuing | None) -> dict[str, pd.Period]:
    """A job goes as far as any of a series' own methods, and a saved model as far as all do."""
    reached: dict[str, list[pd.Period]] = {}
    for forecaster in roster.forecasters:
        if issuing or not forecaster.is_benchmark:
            last = forecaster.design.origins[forecaster.design.last_row]
            reached.setdefault(forecaster.series.name, []).append(last)
    return {name: min(lasts) if issuing else max(lasts) for name, lasts in reached.items()}


def plan_walk(roster: Roster, spec: ForecastSpec, issuing: Issuing | None = None) -> Plan:
    """Lay out the walk-forward, refusing one that the data are too short for."""
    require_one_frequency({one.source: one.returns for one in roster.series.values()})
    longest = max(len(forecaster.design) for forecaster in roster.forecasters)
    if spec.estimation.size and spec.estimation.size > longest:
        raise InputError(
            f"estimation.size is {spec.estimation.size}, but the sample has only {longest} rows. "
            "Shorten the window, or use an expanding one."
        )
    current, on_record = _current_origins(roster, issuing), issuing or Issuing()
    backtests = {}
    if spec.backtest:
        wholes = {name for name in current if not spec.target_of(name).is_part}
        backtests = dict.fromkeys(wholes - set(on_record.backfilled), spec.backtest.start)
        if not on_record.backfilled:
            _check_backtest(spec.backtest, [f for f in roster.forecasters if not f.is_benchmark])

    steps = {}
    for forecaster in roster.forecasters:
        design, series = forecaster.design, forecaster.series
        origins, newest = ordinals(design.origins)[: design.last_row + 1], current[series.name]
        wanted = origins == newest.ordinal
        if start := backtests.get(series.name):
            wanted |= series.in_backtest(origins, start, newest.ordinal)
        if after := on_record.after.get(series.name):
            wanted |= origins > parse_period(after, design.frequency, "end").ordinal
        rows = np.flatnonzero(wanted & (origins <= newest.ordinal))
        steps[forecaster] = steps_for(forecaster, spec.estimation, rows)
    return Plan(roster, steps, current, backtests, issuing is not None)
