"""The benchmark of every forecast: what the window's own outcomes were."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailcast.core.results import State
from tailcast.core.specs import BENCHMARK
from tailcast.data.calendars import ordinals
from tailcast.forecasting.design import Design
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Walked, Window
from tailcast.forecasting.measures import (
    DRAWDOWN,
    FALL_MEASURES,
    RETURN_MEASURES,
    Output,
    empirical_measures,
    outputs_by_horizon,
)
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.execution import Execution

_OF_THE_SAMPLE = frozenset({"quantile", "expected_shortfall", "volatility", DRAWDOWN})
# Recessions are dated in hindsight, so their benchmark is the share of falls.
_STAND_INS = {"p_recession": "p_loss"}
_FEWEST_RUNS = 12
_CELLS_AT_ONCE = 2**17


def _of_runs(returns: Floats, starts: Ints, stops: Ints, outputs: Sequence[Output]) -> Floats:
    """Windows by outputs, for the samples `returns[start:stop]`."""
    width = max((stops - starts).max(), 1)
    runs = sliding_window_view(np.append(returns, np.full(width, np.nan)), width)
    parts, batch = [], max(_CELLS_AT_ONCE // width, 1)
    for first in range(0, len(starts), batch):
        part = slice(first, first + batch)
        samples = runs[starts[part]]
        samples[np.arange(width) >= (stops - starts)[part, None]] = np.nan
        parts.append(empirical_measures(samples, outputs))
    return np.concatenate(parts)


def _averages(outcomes: Floats, starts: Ints, stops: Ints) -> Floats:
    """By window, of the outcomes that are known."""
    edges, known = np.column_stack([starts, stops]).ravel(), ~np.isnan(outcomes)
    totals = np.add.reduceat(np.where(known, outcomes, 0), edges)[::2]
    counts = np.add.reduceat(known, edges)[::2]
    averages: Floats = totals / np.where(counts > 1, counts, np.nan)
    return averages


@dataclass(frozen=True, eq=False, kw_only=True)
class Prevailing(Forecaster):
    """The average of each output's outcomes in the window, or else that measure of its returns.

    A horizon of h uses every run of h periods inside the window. The state is the `values`.
    """

    reads_only_its_design: ClassVar[bool] = True

    method: str = BENCHMARK
    is_benchmark: bool = True
    windows_per_task: int | None = 4096

    @cached_property
    def _sampled(self) -> dict[Output, int]:
        """The outputs that are read from the returns' distribution, and their positions."""
        measures = _OF_THE_SAMPLE - self.series.measured.keys()
        return {output: at for at, output in enumerate(self.outputs) if output.measure in measures}

    def _values(self, starts: Ints, stops: Ints) -> Floats:
        """Windows by outputs."""
        values = np.full((len(starts), len(self.outputs)), np.nan)
        outcomes_of = cache(partial(self.series.outcomes, ordinals(self.design.origins)))
        for column, output in enumerate(self.outputs):
            if output not in self._sampled:
                measured = outcomes_of(
                    _STAND_INS.get(output.measure, output.measure), output.horizon
                )
                values[:, column] = _averages(measured, starts, stops - output.horizon + 1)
        for horizon, (_, outputs) in outputs_by_horizon(self._sampled).items():
            falls = [output for output in outputs if output.measure == DRAWDOWN]
            of_returns = [output for output in outputs if output.measure != DRAWDOWN]
            quantiles = [output._replace(measure="quantile") for output in falls]
            for own, read_as in ((of_returns, of_returns), (falls, quantiles)):
                if own:
                    outcomes = outcomes_of(DRAWDOWN if own is falls else "mean", horizon)
                    columns = [self._sampled[output] for output in own]
                    values[:, columns] = _of_runs(outcomes, starts, stops - horizon + 1, read_as)
        return values

    def fit_seconds(self, rows: float) -> float:
        return rows * (1e-9 + 6e-9 * len(outputs_by_horizon(self._sampled)))

    def fit(self, window: Window) -> Fit:
        return Fit({"values": self._values(np.array([window.start]), np.array([window.stop]))[0]})

    def predict(self, state: State, window: Window, row: int) -> Floats:
        # A young series gains its longer horizons as it grows.
        return np.append(state["values"], np.full(len(self.outputs), np.nan))[: len(self.outputs)]

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        refits = steps.refits()
        values = steps.held(self._values(steps.starts[refits], steps.stops[refits]))
        return Walked(values, {"values": values[-1].copy()})


def _rows_needed(output: Output) -> int:
    return output.horizon + _FEWEST_RUNS if output.horizon > 1 else 0


def prevailing(history: Design, methods: Sequence[Forecaster], rows: float = np.inf) -> Prevailing:
    """The benchmark for those of the methods' outputs that can have one in so many rows."""
    observable = {*RETURN_MEASURES, *FALL_MEASURES, *_OF_THE_SAMPLE, *_STAND_INS}
    observable |= history.series.measured.keys()
    outputs = tuple(
        o for o in methods[0].outputs if o.measure in observable and _rows_needed(o) <= rows
    )
    earliest = min(method.minimum_rows for method in methods)
    return Prevailing(
        design=history, outputs=outputs, minimum_rows=max([earliest, *map(_rows_needed, outputs)])
    )
