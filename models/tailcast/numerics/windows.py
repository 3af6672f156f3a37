"""Which origins a walk-forward covers, and which rows each of them is fitted to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailcast.arrays import Ints
from tailcast.data.calendars import label, ordinals, parse_period
from tailcast.errors import InputError
from tailcast.numerics.checks import require_rows
from tailcast.numerics.design import Design, sample_bounds
from tailcast.numerics.forecaster import Forecaster, Methods, Steps
from tailcast.specs import Estimation, ForecastSpec


@dataclass(frozen=True)
class Issuing:
    """A saved model's run: it issues only origins that every method's inputs cover."""

    after: str | None = None
    """The last origin already on record. Those since are forecast too."""


@dataclass(frozen=True, eq=False)
class Plan:
    methods: Methods
    steps: tuple[Steps, ...]
    """One per forecaster."""
    origin: pd.Period
    """The origin of the current forecast."""
    backtest_start: pd.Period | None

    def windows(self, forecaster: Forecaster) -> int:
        """How many fits the forecaster will make, for estimating work."""
        return len(self.steps[self.methods.forecasters.index(forecaster)].refits())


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
    return Steps(starts, stops, rows)


def _check_sizes(methods: Methods, estimation: Estimation) -> None:
    for forecaster in methods.forecasters:
        design, needed = forecaster.design, forecaster.minimum_rows
        what = f"The method {forecaster.method} for {forecaster.series}"
        require_rows(design, needed + len(design) - design.last_row, what)
        if estimation.size and estimation.size < needed:
            raise InputError(
                f"estimation.size is {estimation.size}, but the method {forecaster.method} "
                f"needs at least {needed} rows. Widen the window."
            )
    longest = max(len(forecaster.design) for forecaster in methods.forecasters)
    if estimation.size and estimation.size > longest:
        raise InputError(
            f"estimation.size is {estimation.size}, but the sample has only {longest} rows. "
            "Shorten the window, or use an expanding one."
        )


def _backtest_start(spec: ForecastSpec, models: list[Forecaster]) -> pd.Period | None:
    if spec.backtest is None:
        return None
    frequency = models[0].design.frequency
    start = parse_period(spec.backtest.start, frequency, "start")
    for subperiod in spec.backtest.subperiods:
        sample_bounds(subperiod, frequency)
    latest = max(model.design.periods[-1] for model in models)
    if start > latest:
        raise InputError(
            f"backtest.start is {spec.backtest.start}, after the sample's last period "
            f"{label(latest)}. Start the backtest earlier."
        )
    earliest = min(model.design.origins[model.minimum_rows] for model in models) + 1
    if start < earliest:
        raise InputError(
            f"backtest.start is {spec.backtest.start}, which leaves too few rows to fit the "
            f"first window. The earliest start is {label(earliest)}."
        )
    return start


def plan_walk(methods: Methods, spec: ForecastSpec, issuing: Issuing | None = None) -> Plan:
    """Lay out the walk-forward, refusing one that the data are too short for."""
    _check_sizes(methods, spec.estimation)
    forecasters = list(methods.forecasters)
    models = [forecaster for forecaster in forecasters if not forecaster.is_benchmark]
    backtest_start = _backtest_start(spec, models)

    def last_origin(forecaster: Forecaster) -> pd.Period:
        return forecaster.design.origins[forecaster.design.last_row]

    origin = min(map(last_origin, forecasters)) if issuing else max(map(last_origin, models))
    steps = []
    for forecaster in forecasters:
        design = forecaster.design
        origins = ordinals(design.origins)[: design.last_row + 1]
        wanted = origins == origin.ordinal
        if backtest_start is not None:
            periods = np.append(ordinals(design.periods), 2**40)[: len(origins)]
            wanted |= periods >= backtest_start.ordinal
        if issuing and issuing.after:
            wanted |= origins > parse_period(issuing.after, design.frequency, "end").ordinal
        rows = np.flatnonzero(wanted & (origins <= origin.ordinal))
        steps.append(steps_for(forecaster, spec.estimation, rows))
    return Plan(methods, tuple(steps), origin, backtest_start)
