"""What a forecasting method gives the walk-forward driver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from tailcast.core.results import State
from tailcast.errors import FitError
from tailcast.forecasting.design import Design
from tailcast.forecasting.measures import Output
from tailcast.forecasting.series import Series
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.execution import Execution


class Window(NamedTuple):
    """Design rows `start` up to, but not including, `stop`."""

    start: int
    stop: int


class Fit(NamedTuple):
    """What `predict` needs from one window."""

    state: State
    caveat: str | None = None
    """Why the fit is usable but degraded, such as a search that did not converge."""


class Trouble(NamedTuple):
    """What went wrong at one step. A degraded step still has a forecast."""

    status: Literal["degraded", "failed"]
    detail: str


@dataclass(frozen=True, eq=False)
class Steps:
    """Step i forecasts design row `rows[i]` from a fit to `starts[i]:stops[i]`. Rows ascend."""

    starts: Ints
    stops: Ints
    rows: Ints

    @classmethod
    def within(cls, window: Window, rows: Ints) -> "Steps":
        """Those that all rest on one fit."""
        return cls(np.full(len(rows), window.start), np.full(len(rows), window.stop), rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Steps":
        return Steps(self.starts[part], self.stops[part], self.rows[part])

    @cached_property
    def _is_refit(self) -> Bools:
        is_refit: Bools = self.stops != np.append(-1, self.stops[:-1])
        return is_refit

    def refits(self) -> Ints:
        """The steps whose window differs from that of the step before."""
        return np.flatnonzero(self._is_refit)

    def held(self, by_window: Floats) -> Floats:
        """One row per window, repeated for each step that uses the window."""
        by_step: Floats = by_window[self._is_refit.cumsum() - 1]
        return by_step

    def by_window(self) -> Iterator[tuple[Window, range]]:
        """Each distinct window, with the steps that forecast from it."""
        firsts = self.refits().tolist()
        for first, following in zip(firsts, [*firsts[1:], len(self)], strict=True):
            yield Window(int(self.starts[first]), int(self.stops[first])), range(first, following)


@dataclass(frozen=True, eq=False)
class Walked:
    """One forecaster's results over some steps."""

    values: Floats
    """Steps by outputs; NaN where a step failed."""
    state: State | None
    """The last step's fit, if it has one."""
    troubles: Mapping[int, Trouble] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecaster(ABC):
    """One method applied to one series. It holds no fitted state, so threads can share it."""

    version: ClassVar[int] = 1
    """Raised by a release that changes the method's numbers, or what its stored arrays mean."""
    reads_only_its_design: ClassVar[bool] = False
    """And its series. If so, a revision of any other input costs it no new fit."""

    method: str
    design: Design
    outputs: tuple[Output, ...]
    minimum_rows: int
    is_benchmark: bool = False
    windows_per_task: int | None = 16
    """How many windows one call of `walk` gets; None for all, when each builds on the last."""

    @property
    def series(self) -> Series:
        """What it forecasts."""
        return self.design.series

    @property
    def title(self) -> str:
        """How a message starts that is about it."""
        return f"The method {self.method} for {self.series.title}"

    def fit_seconds(self, rows: float) -> float:
        """About how long one fit to so many rows takes on one core."""
        return 1e-4

    def predict_seconds(self, rows: float) -> float:
        """About how long one forecast from such a fit takes."""
        return 1e-6

    def walk_seconds(self, steps: Steps) -> float:
        """About how long `walk` takes, which the service refuses past a limit."""
        rows = float((steps.stops - steps.starts).mean())
        fitting = len(steps.refits()) * self.fit_seconds(rows)
        return fitting + len(steps) * self.predict_seconds(rows)

    def capped(self, row: int) -> Bools:
        """Which regressors at that row lie beyond what the method responds to."""
        return np.zeros(len(self.design.names), dtype=np.bool_)

    @abstractmethod
    def fit(self, window: Window) -> Fit:
        """Estimate from the window's rows alone. Raises `FitError` if no sound fit exists."""

    def fit_for(self, window: Window, row: int) -> Fit:
        """The fit behind a row's forecast, for a method that keeps that origin's weights in it."""
        return self.fit(window)

    @abstractmethod
    def predict(self, state: State, window: Window, row: int) -> Floats:
        """One value per output for design row `row`, which is `window.stop` or later.

        It may read `target[:row]` and `regressors[:row + 1]`. The data may have been revised
        since the fit, or have a scenario's values in `regressors[row]`.
        """

    def served(self, raw_values: Floats, steps: Steps) -> Floats:
        """What is issued and scored for some steps' predictions, before quantiles are sorted."""
        return raw_values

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

    def walk_revised(
        self, walks: Sequence[tuple[Self, Steps]], execution: Execution
    ) -> list[Walked]:
        """`walk` for this method on one vintage of its data after another.

        An override may share work between them, but must give the same numbers.
        """
        # A copy takes its caches with it when it is done.
        return execution.map(lambda each: copy(each[0]).walk(each[1], Execution()), walks)
