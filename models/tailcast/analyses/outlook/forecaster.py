"""The outlook as a forecasting method: return = mean + volatility x a learned shape."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from tailcast.analyses.outlook import shape
from tailcast.analyses.outlook.growth import Growth
from tailcast.analyses.outlook.learning import Groundwork, Learned, lay_groundwork, learn
from tailcast.analyses.outlook.location import carry_ahead, sum_ahead
from tailcast.analyses.outlook.marks import UNMARKED, is_due, mark_months, whole_quarters
from tailcast.analyses.outlook.prudence import (
    hidden_losses,
    interest_share,
    spared_noise,
    with_doubt,
)
from tailcast.analyses.outlook.recipe import MINIMUM_ROWS, MOST_DEVIATIONS, Recipe
from tailcast.analyses.outlook.signals import (
    Signals,
    predictor_names,
    read_predictors,
    read_signals,
)
from tailcast.analyses.outlook.volatility import Parameters, volatility_at
from tailcast.core.results import State
from tailcast.data.calendars import ordinals
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Trouble, Walked, Window
from tailcast.forecasting.measures import outputs_by_horizon
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.execution import Execution

_CONSTANT = "The target is constant in this window."
_STEPS_AT_ONCE = 256


@dataclass(frozen=True, eq=False, kw_only=True)
class Outlook(Forecaster):
    """Forecasts `quantile`, `expected_shortfall`, `mean`, `volatility` and `p_loss`.

    One pass over the data learns the parameters of every origin, each from the forecasts made
    before it. A fit is one row of that history, so it is the same wherever a backtest starts.
    Regressors may be missing at first.
    """

    version: ClassVar[int] = 2

    method: str = "outlook"
    daily: pd.Series | None = None
    size: int | None = None
    """The length of a rolling window."""
    recipe: Recipe = field(default_factory=Recipe)
    minimum_rows: int = MINIMUM_ROWS
    windows_per_task: int | None = None
    groundwork: Groundwork | None = None
    """That of a design which differs from this one only in its predictors."""

    @cached_property
    def signals(self) -> Signals:
        """What the data say at every origin."""
        with np.errstate(all="ignore"):
            if self.groundwork is None:
                return read_signals(self.design, self.daily, self.size, self.recipe)
            shared = self.groundwork.signals
            predictors = read_predictors(self.design, shared.clock, self.recipe)
            return replace(shared, predictors=predictors)

    @cached_property
    def marks(self) -> Ints | None:
        """`mark_months`, for a series that has ever looked marked quarterly."""
        months = mark_months(self.design.target, self.design.periods)
        return months if months.max() > UNMARKED else None

    def _horizons(self, is_marked: bool) -> list[int]:
        """Those asked for, and those that may stand in for them."""
        asked = list(outputs_by_horizon(self.outputs))
        return sorted({*asked, *map(whole_quarters, asked)}) if is_marked else asked

    def _lay_groundwork(self) -> Groundwork:
        horizons = self._horizons(self.marks is not None)
        with np.errstate(all="ignore"):
            return lay_groundwork(self.design, self.signals, horizons, self.recipe)

    @cached_property
    def _learned(self) -> Learned:
        groundwork = self.groundwork or self._lay_groundwork()
        with np.errstate(all="ignore"):
            return learn(groundwork, self.signals, self.series.scale, self.recipe)

    def parameters(self, stops: Ints) -> dict[str, Floats]:
        """Those of the mean and volatility, for windows that end before each of `stops`."""
        return {name: values[stops] for name, values in self._learned.parameters.items()}

    def _fits(self, stops: Ints) -> dict[str, Floats]:
        """Every parameter, for windows that end before each of the ascending `stops`."""
        recipe, errors = self.recipe, self._learned.errors
        memory = self.signals.clock.long(recipe.shape_half_life)
        tails = shape.learn_tails(errors[1], stops, memory, recipe)
        shapes = {
            f"shape_{h}": shape.learn_shape(errors[h], tails, h, stops, memory, recipe)
            for h in self._horizons(self.marks is not None)
        }
        marks = {} if self.marks is None else {"marks": self.marks[stops].astype(np.float64)}
        seen = np.minimum(stops, self.size or np.inf)
        return self.parameters(stops) | shapes | marks | {"tails": tails, "rows": seen}

    def _distributions(self, fits: Parameters, rows: Ints) -> dict[int, tuple[Floats, Floats]]:
        """By horizon, each row's chances of the cells and their edges."""
        signals, recipe = self.signals, self.recipe
        volatility = volatility_at(signals, fits, rows, recipe)
        interest = interest_share(signals, fits, rows)
        spared, found = spared_noise(signals, interest, rows), {}
        for horizon in self._horizons("marks" in fits):
            carried = carry_ahead(signals, fits, rows, horizon, recipe)
            moments = sum_ahead(signals, fits, rows, volatility, carried)
            chances = fits[f"shape_{horizon}"]
            growth = Growth.of(moments, horizon, self.series.scale)
            errors = with_doubt(shape.centred_edges(chances), fits, recipe)
            stretch = hidden_losses(signals, fits, rows, volatility.total, horizon, recipe)
            errors = np.where(errors < 0, errors * stretch[:, None], errors)
            edges = growth.returns(errors, interest, spared, signals.worst[rows])
            found[horizon] = chances, edges
        return self._by_marks(found, fits["marks"], rows) if "marks" in fits else found

    def _by_marks(
        self, found: dict[int, tuple[Floats, Floats]], marks: Floats, rows: Ints
    ) -> dict[int, tuple[Floats, Floats]]:
        """Months that hold as many marks as whole quarters do have those quarters' return."""
        origins, served = ordinals(self.design.origins)[rows], {}
        for horizon in outputs_by_horizon(self.outputs):
            due = is_due(marks, origins, horizon)[:, None]
            pairs = zip(found[whole_quarters(horizon)], found[horizon], strict=True)
            chances, edges = (np.where(due, *pair) for pair in pairs)
            served[horizon] = chances, edges
        return served

    def distributions(self, steps: Steps) -> dict[int, tuple[Floats, Floats]]:
        """Those that the steps' forecasts are read from; NaN where the target is constant."""
        with np.errstate(all="ignore"):
            return self._distributions(self._fits(steps.stops), steps.rows)

    def _forecasts(self, fits: Parameters, rows: Ints) -> Floats:
        """Rows by outputs."""
        values = np.empty((len(rows), len(self.outputs)))
        distributions = self._distributions(fits, rows)
        for horizon, (positions, outputs) in outputs_by_horizon(self.outputs).items():
            values[:, positions] = shape.measures(*distributions[horizon], outputs)
        return values

    def capped(self, row: int) -> Bools:
        """Predictors that are so far from their recent mean that going further changes nothing."""
        scores = dict(zip(predictor_names(self.design), self.signals.predictors[row], strict=True))
        return np.array(
            [abs(scores.get(name, 0)) >= MOST_DEVIATIONS for name in self.design.names], bool
        )

    def walk_seconds(self, steps: Steps) -> float:
        horizons = outputs_by_horizon(self.outputs)
        per_row = 6e-6 + 4e-7 * len(self.design.names) + 1e-6 * len(horizons)
        days = 0 if self.daily is None else len(self.daily)
        per_step = 1.2e-5 * len(horizons)
        return 0.003 + len(self.design) * per_row + len(steps) * per_step + 3e-7 * days

    def fit(self, window: Window) -> Fit:
        stop = np.array([window.stop])
        walked = self.walk(Steps(np.array([window.start]), stop, stop), Execution())
        if walked.state is None:
            raise FitError(_CONSTANT)
        return Fit(walked.state)

    def predict(self, state: State, window: Window, row: int) -> Floats:
        with np.errstate(all="ignore"):
            return self._forecasts(state, np.array([row])).ravel()

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        with np.errstate(all="ignore"):
            fits = self._fits(steps.stops)

        def forecast(first: int) -> Floats:
            part = slice(first, first + _STEPS_AT_ONCE)
            with np.errstate(all="ignore"):
                return self._forecasts({n: fit[part] for n, fit in fits.items()}, steps.rows[part])

        values = np.concatenate(execution.map(forecast, range(0, len(steps), _STEPS_AT_ONCE)))
        state = {name: learned[-1:].copy() for name, learned in fits.items()}
        constant = np.isnan(self.signals.level[steps.stops] + self.signals.level[steps.rows])
        troubles = dict.fromkeys(np.flatnonzero(constant).tolist(), Trouble("failed", _CONSTANT))
        return Walked(values, None if constant[-1] else state, troubles)

    def _revises_only_predictors(self, then: Self) -> bool:
        now, design = self.design, then.design
        if design.names != now.names or then.series.unit != self.series.unit:
            return False
        others = [at for at, name in enumerate(now.names) if name not in predictor_names(now)]
        has_same_days = self.daily is None or then.daily is None or self.daily.equals(then.daily)
        return has_same_days and now.begins_with(design, len(design), others)

    def _revised(self, then: Self) -> Self:
        """With that vintage's predictors. No forecast reads the rows that follow them."""
        regressors = np.full(self.design.regressors.shape, np.nan)
        regressors[: len(then.design) + 1] = then.design.regressors
        return replace(self, design=replace(self.design, regressors=regressors))

    def walk_revised(
        self, walks: Sequence[tuple[Self, Steps]], execution: Execution
    ) -> list[Walked]:
        alike = {then for then, _ in walks if self._revises_only_predictors(then)}
        if len(alike) < 2:
            return super().walk_revised(walks, execution)
        shared = replace(self, groundwork=self._lay_groundwork())
        quicker = [(shared._revised(then) if then in alike else then, s) for then, s in walks]
        return super().walk_revised(quicker, execution)
