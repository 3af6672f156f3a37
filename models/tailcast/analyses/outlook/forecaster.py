"""The outlook as a forecasting method: return = mean + volatility x a learned shape."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from tailcast.analyses.outlook import shape
from tailcast.analyses.outlook.growth import Growth
from tailcast.analyses.outlook.location import learn_mean, sum_ahead
from tailcast.analyses.outlook.prudence import (
    hidden_losses,
    interest_share,
    spared_noise,
    with_doubt,
)
from tailcast.analyses.outlook.recipe import (
    FIRST_LEARNED_ROW,
    MINIMUM_ROWS,
    MOST_DEVIATIONS,
    Recipe,
)
from tailcast.analyses.outlook.signals import Signals, predictor_names, read_signals
from tailcast.analyses.outlook.volatility import (
    Parameters,
    Volatility,
    learn_volatility,
    volatility_at,
)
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

    @cached_property
    def signals(self) -> Signals:
        """What the data say at every origin."""
        with np.errstate(all="ignore"):
            return read_signals(self.design, self.daily, self.size, self.recipe)

    @cached_property
    def _history(self) -> tuple[Parameters, Volatility]:
        """The parameters of the mean and volatility at every row, and the volatility."""
        signals, rows = self.signals, np.arange(len(self.design) + 1)
        with np.errstate(all="ignore"):
            learned = learn_volatility(signals, self.recipe)
            volatility = volatility_at(signals, learned, rows, self.recipe)
            return learned | learn_mean(signals, volatility.total, self.recipe), volatility

    def parameters(self, stops: Ints) -> dict[str, Floats]:
        """Those of the mean and volatility, for windows that end before each of `stops`."""
        return {name: values[stops] for name, values in self._history[0].items()}

    def _errors(self, horizon: int) -> Floats:
        """Standardised, of the forecast from each row."""
        (parameters, volatility), rows = self._history, np.arange(len(self.design) + 1)
        moments = sum_ahead(self.signals, parameters, rows, volatility, horizon, self.recipe)
        growth = Growth.of(moments, horizon, self.series.scale)
        outcomes = self.series.outcomes(ordinals(self.design.origins), "mean", horizon)
        return np.where(rows >= FIRST_LEARNED_ROW, growth.errors(outcomes), np.nan)[:-1]

    def _fits(self, stops: Ints) -> dict[str, Floats]:
        """Every parameter, for windows that end before each of the ascending `stops`."""
        recipe, errors = self.recipe, cache(self._errors)
        memory = self.signals.clock.long(recipe.shape_half_life)
        tails = shape.learn_tails(errors(1), stops, memory, recipe)
        shapes = {
            f"shape_{h}": shape.learn_shape(errors(h), tails, h, stops, memory, recipe)
            for h in outputs_by_horizon(self.outputs)
        }
        seen = np.minimum(stops, self.size or np.inf)
        return self.parameters(stops) | shapes | {"tails": tails, "rows": seen}

    def _distributions(self, fits: Parameters, rows: Ints) -> dict[int, tuple[Floats, Floats]]:
        """By horizon, each row's chances of the cells and their edges."""
        signals, recipe = self.signals, self.recipe
        volatility = volatility_at(signals, fits, rows, recipe)
        interest = interest_share(signals, fits, rows)
        spared, found = spared_noise(signals, interest, rows), {}
        for horizon in outputs_by_horizon(self.outputs):
            moments = sum_ahead(signals, fits, rows, volatility, horizon, recipe)
            chances = fits[f"shape_{horizon}"]
            growth = Growth.of(moments, horizon, self.series.scale)
            errors = with_doubt(shape.centred_edges(chances), fits, recipe)
            stretch = hidden_losses(signals, fits, rows, volatility.total, horizon, recipe)
            errors = np.where(errors < 0, errors * stretch[:, None], errors)
            edges = growth.returns(errors, interest, spared, signals.worst[rows])
            found[horizon] = chances, edges
        return found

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
