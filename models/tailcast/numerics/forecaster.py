"""What a forecasting method gives the walk-forward driver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from tailcast.arrays import Floats, Ints
from tailcast.data.calendars import ordinals
from tailcast.errors import FitError
from tailcast.numerics.checks import UNIT_SCALES
from tailcast.numerics.design import Design
from tailcast.numerics.execution import Execution
from tailcast.specs import Unit

State = Mapping[str, Floats]
"""A fitted model as named arrays of plain numbers."""

RETURN_MEASURES = frozenset({"quantile", "expected_shortfall", "mean"})


class Output(NamedTuple):
    """One number in a forecast."""

    measure: str
    level: float | None = None
    horizon: int = 1


class Window(NamedTuple):
    """Design rows `start` up to, but not including, `stop`."""

    start: int
    stop: int


class Fit(NamedTuple):
    state: State
    caveat: str | None = None
    """Why the fit is usable but degraded, such as a search that did not converge."""


class Trouble(NamedTuple):
    status: Literal["degraded", "failed"]
    detail: str


@dataclass(frozen=True, eq=False)
class Steps:
    """Step i forecasts design row `rows[i]` from a fit to `starts[i]:stops[i]`. Rows ascend."""

    starts: Ints
    stops: Ints
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Steps":
        return Steps(self.starts[part], self.stops[part], self.rows[part])

    def refits(self) -> Ints:
        """The steps whose window differs from that of the step before."""
        return np.flatnonzero(np.diff(self.stops, prepend=-1))

    def by_window(self) -> Iterator[tuple[Window, range]]:
        firsts = self.refits().tolist()
        for first, following in zip(firsts, [*firsts[1:], len(self)], strict=True):
            yield Window(int(self.starts[first]), int(self.stops[first])), range(first, following)


@dataclass(frozen=True, eq=False)
class Walked:
    values: Floats
    """Steps by outputs; NaN where a step failed."""
    state: State | None
    """The last step's fit, if it has one."""
    troubles: Mapping[int, Trouble] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecaster(ABC):
    """One method applied to one series. It holds no fitted state, so threads can share it."""

    method: str
    design: Design
    outputs: tuple[Output, ...]
    minimum_rows: int
    series: str = "target"
    unit: Unit = "decimal"
    is_benchmark: bool = False
    windows_per_task: int | None = 16
    """How many windows one call of `walk` gets; None for all, when each builds on the last."""

    @abstractmethod
    def fit(self, window: Window) -> Fit:
        """Estimate from the window's rows alone. Raises `FitError` if no sound fit exists."""

    @abstractmethod
    def predict(self, state: State, window: Window, row: int) -> Floats:
        """One value per output for design row `row`, which is `window.stop` or later.

        It may read `target[:row]` and `regressors[:row + 1]`. The data may have been revised
        since the fit, or have a scenario's values in `regressors[row]`.
        """

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        """Fit and predict many steps. An override may be faster but must give the same numbers."""
        values = np.full((len(steps), len(self.outputs)), np.nan)
        troubles: dict[int, Trouble] = {}
        state = None
        for window, held in steps.by_window():
            try:
                state, caveat = self.fit(window)
                for step in held:
                    values[step] = self.predict(state, window, int(steps.rows[step]))
            except (FitError, np.linalg.LinAlgError) as error:
                state = None
                troubles |= dict.fromkeys(held, Trouble("failed", str(error)))
            else:
                if caveat:
                    troubles |= dict.fromkeys(held, Trouble("degraded", caveat))
            execution.progress(held.stop / len(steps))
        return Walked(values, state, troubles)

    def realized(self, rows: Ints) -> Floats:
        """What came about, rows by outputs; NaN until known or where nothing is observable."""
        outcomes = np.full((len(rows), len(self.outputs)), np.nan)
        horizons = {output.horizon for output in self.outputs}
        returns = {horizon: self.cumulative_returns(rows, horizon) for horizon in horizons}
        for column, (measure, _, horizon) in enumerate(self.outputs):
            if measure in RETURN_MEASURES:
                outcomes[:, column] = returns[horizon]
            elif measure == "p_loss":
                outcomes[:, column] = np.heaviside(-returns[horizon], 0.0)
        return outcomes

    def cumulative_returns(self, rows: Ints, horizon: int) -> Floats:
        """The target compounded over the `horizon` periods that start at each row."""
        observed = self.design.observed
        firsts = np.searchsorted(
            ordinals(observed.index), ordinals(self.design.origins)[rows], side="right"
        )
        padded = np.append(observed.to_numpy(np.float64), np.full(horizon, np.nan))
        if horizon == 1:
            return padded[firsts]
        scale = UNIT_SCALES[self.unit]
        growth = 1 + padded[firsts[:, None] + np.arange(horizon)] / scale
        compounded: Floats = (growth.prod(axis=1) - 1) * scale
        return compounded


class Combination(NamedTuple):
    """The mean of those members that have a forecast at an origin. They share their outputs."""

    method: str
    members: tuple[str, ...]
    series: str = "target"


@dataclass(frozen=True)
class Methods:
    """Everything that an analysis forecasts with."""

    forecasters: tuple[Forecaster, ...]
    combinations: tuple[Combination, ...] = ()
