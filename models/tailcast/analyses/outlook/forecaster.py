"""The outlook as a forecasting method: return = mean + volatility x a learned shape."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tailcast.analyses.outlook import shape
from tailcast.analyses.outlook.location import learn_mean, log_growth, mean_at
from tailcast.analyses.outlook.recipe import FIRST_LEARNED_ROW, MINIMUM_ROWS, Recipe
from tailcast.analyses.outlook.signals import Signals, read_signals
from tailcast.analyses.outlook.volatility import Parameters, learn_volatility, volatility_at
from tailcast.core.results import State
from tailcast.data.calendars import ordinals
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Trouble, Walked, Window
from tailcast.forecasting.measures import outputs_by_horizon
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.execution import Execution

_CONSTANT = "The target is constant in this window."
# A t tail has no mean once exponentiated, so growth is linear beyond this many deviations.
_LAST_COMPOUNDED_GAIN = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Outlook(Forecaster):
    """Forecasts `quantile`, `expected_shortfall`, `mean`, `volatility` and `p_loss`.

    One pass over the data learns the parameters of every origin, each from the forecasts made
    before it. A fit is one row of that history, so it is the same wherever a backtest starts.
    Regressors may be missing at first.
    """

    method: str = "outlook"
    daily: pd.Series | None = None
    size: int | None = None
    """The length of a rolling window."""
    recipe: Recipe = field(default_factory=Recipe)
    minimum_rows: int = MINIMUM_ROWS
    windows_per_task: int | None = None

    @cached_property
    def signals(self) -> Signals:
        with np.errstate(all="ignore"):
            return read_signals(self.design, self.daily, self.size, self.recipe)

    @cached_property
    def _history(self) -> Parameters:
        """The parameters of the mean and volatility at every row."""
        signals, rows = self.signals, np.arange(len(self.design) + 1)
        with np.errstate(all="ignore"):
            learned = learn_volatility(signals, self.recipe)
            volatility = volatility_at(signals, learned, rows, self.recipe).total
            return learned | learn_mean(signals, volatility, self.recipe)

    def parameters(self, stops: Ints) -> dict[str, Floats]:
        """Those of the mean and volatility, for windows that end before each of `stops`."""
        return {name: values[stops] for name, values in self._history.items()}

    def _centre_and_scale(
        self, parameters: Parameters, rows: Ints, horizon: int
    ) -> tuple[Floats, Floats]:
        """Of the return one period ahead, and of log growth further ahead."""
        volatility = volatility_at(self.signals, parameters, rows, self.recipe).total
        if horizon == 1:
            centre, scale = mean_at(self.signals, parameters, rows, volatility).total, volatility
        else:
            centre, scale = log_growth(
                self.signals, parameters, rows, volatility, horizon, self.series.scale, self.recipe
            )
        # The components measure whole returns, of which the last return explains a part.
        return centre, scale * np.sqrt(1 - parameters["autocorrelation"] ** 2)

    def _shapes(self, horizon: int) -> Floats:
        recipe, rows = self.recipe, np.arange(len(self.design))
        centre, scale = self._centre_and_scale(self.parameters(rows), rows, horizon)
        outcomes = self.series.outcomes(ordinals(self.design.origins)[rows], "mean", horizon)
        if horizon > 1:
            outcomes = np.log(np.maximum(1 + outcomes / self.series.scale, 1e-12))
        errors = np.where(rows >= FIRST_LEARNED_ROW, (outcomes - centre) / scale, np.nan)
        memory = self.signals.clock.long(recipe.shape_half_life)
        return shape.learn_shape(errors, horizon, memory, recipe)

    def _forecast(
        self, parameters: Parameters, chances: Floats, rows: Ints, horizon: int
    ) -> Floats:
        """Rows by the horizon's outputs."""
        centre, scale = (v[:, None] for v in self._centre_and_scale(parameters, rows, horizon))
        errors = shape.centred_edges(chances)
        if horizon == 1:
            edges = centre + scale * errors
        else:
            compounded = np.minimum(errors, _LAST_COMPOUNDED_GAIN)
            growth = np.exp(centre + scale * compounded) * (1 + scale * (errors - compounded))
            edges = (growth - 1) * self.series.scale
        return shape.measures(chances, edges, outputs_by_horizon(self.outputs)[horizon][1])

    def walk_seconds(self, steps: Steps) -> float:
        horizons = outputs_by_horizon(self.outputs)
        per_row = 8e-6 + 4e-7 * len(self.design.names) + 4e-6 * len(horizons) + 5e-8 * sum(horizons)
        days = 0 if self.daily is None else len(self.daily)
        return 0.01 + len(self.design) * per_row + 3e-7 * days

    def fit(self, window: Window) -> Fit:
        stop = np.array([window.stop])
        walked = self.walk(Steps(np.array([window.start]), stop, stop), Execution())
        if walked.state is None:
            raise FitError(_CONSTANT)
        return Fit(walked.state)

    def predict(self, state: State, window: Window, row: int) -> Floats:
        values, rows = np.empty(len(self.outputs)), np.array([row])
        with np.errstate(all="ignore"):
            for horizon, (positions, _) in outputs_by_horizon(self.outputs).items():
                values[positions] = self._forecast(state, state[f"shape_{horizon}"], rows, horizon)
        return values

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        parameters, horizons = self.parameters(steps.stops), outputs_by_horizon(self.outputs)

        def forecast(horizon: int) -> tuple[Floats, Floats]:
            with np.errstate(all="ignore"):
                chances = self._shapes(horizon)[steps.stops]
                return self._forecast(parameters, chances, steps.rows, horizon), chances[-1:].copy()

        values = np.empty((len(steps), len(self.outputs)))
        state = {name: learned[-1:] for name, learned in parameters.items()}
        forecasts = execution.map(forecast, list(horizons))
        for horizon, (own, chances) in zip(horizons, forecasts, strict=True):
            values[:, horizons[horizon][0]], state[f"shape_{horizon}"] = own, chances
        constant = np.isnan(self.signals.level[steps.stops] + self.signals.level[steps.rows])
        troubles = dict.fromkeys(np.flatnonzero(constant).tolist(), Trouble("failed", _CONSTANT))
        return Walked(values, None if constant[-1] else state, troubles)
