"""The methods: the outlook of the portfolio and of each holding, and RiskMetrics.

The outlook is a filter with nothing to search for, so a fit is its window and the weights. What-if
weights therefore get the parameters that their own history would have had.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.memory import combined
from tailcast.analyses.outlook.recipe import MINIMUM_ROWS
from tailcast.analyses.portfolio.distributions import Distribution, Shock, shocked
from tailcast.analyses.portfolio.drawdowns import drawdowns
from tailcast.analyses.portfolio.joint import fading
from tailcast.analyses.portfolio.model import Model, Moment, Past
from tailcast.analyses.portfolio.totals import Risk
from tailcast.core.results import State
from tailcast.data.calendars import PERIODS_PER_YEAR
from tailcast.data.names import listing
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Trouble, Walked, Window
from tailcast.forecasting.holdings import ALWAYS
from tailcast.forecasting.measures import DRAWDOWN, in_order, outputs_by_horizon
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import Execution

WEIGHT = "weight."
"""The prefix of a state's entries that are positions."""
SHOCK = "shock"
"""The entry of a scenario's state that holds a `Shock`."""

_OUTLOOK_SECONDS, _ROW_SECONDS, _STEP_SECONDS = 0.005, 1e-5, 0.004


@dataclass(frozen=True, eq=False, kw_only=True)
class OnModel(Forecaster):
    """Its design is a stretch of the holdings' calendar, from the row `offset`."""

    model: Model
    offset: int
    method: str = "outlook"
    minimum_rows: int = MINIMUM_ROWS
    windows_per_task: int | None = None

    def moment(self, stop: int, row: int) -> Moment:
        """Of the forecast of a design row, from a window that stops before another."""
        return Moment(int(self.offset + stop - 1), int(self.offset + row - 1))

    def moments(self, steps: Steps) -> list[Moment]:
        """One for each step."""
        return list(map(self.moment, steps.stops.tolist(), steps.rows.tolist()))

    def state_of(self, weights: Floats) -> State:
        """They are stored by name, since holdings come and go."""
        named = zip(self.model.holdings.names, weights, strict=True)
        return {f"{WEIGHT}{name}": np.array([weight]) for name, weight in named if weight}

    def state_at(self, origin: int) -> State:
        """With the weights that are held."""
        return self.state_of(self.model.weights_at(origin))

    def weights_in(self, state: State) -> Floats:
        """Of every holding."""
        given = {k.removeprefix(WEIGHT): v.item() for k, v in state.items() if k.startswith(WEIGHT)}
        weights = np.array([given.pop(name, 0.0) for name in self.model.holdings.names])
        if given:
            raise FitError(f"The data no longer have {listing(given)}.")
        return weights

    def fit(self, window: Window) -> Fit:
        return self.fit_for(window, window.stop)

    def fit_for(self, window: Window, row: int) -> Fit:
        return Fit(self.state_at(self.moment(window.stop, row).origin))

    def _read(self, distributions: dict[int, Distribution], state: State) -> Floats:
        first, shocked_first = distributions[1], None
        if SHOCK in state:
            distributions = shocked(distributions, Shock(*state[SHOCK]), self.model.scale)
            shocked_first = distributions[1]
        values = np.empty(len(self.outputs))
        for horizon, (positions, outputs) in outputs_by_horizon(self.outputs).items():
            whole, own = distributions[horizon], [o for o in outputs if o.measure != DRAWDOWN]
            found = whole.read(own)[0]
            if levels := [o.level for o in outputs if o.measure == DRAWDOWN and o.level]:
                ends = [
                    found[own.index(o._replace(measure="quantile"))] for o in outputs[len(own) :]
                ]
                falls = drawdowns(whole, first, horizon, levels, self.model.scale, shocked_first)
                found = np.append(found, np.minimum(falls, ends))
            values[positions] = found
        return values


@dataclass(frozen=True, eq=False, kw_only=True)
class Portfolio(OnModel):
    """The whole distribution of the portfolio's return, and its drawdowns."""

    version: ClassVar[int] = Outlook.version

    walked: dict[Moment, Risk] = field(default_factory=dict)
    """What its walk found, for the report."""

    def walk_seconds(self, steps: Steps) -> float:
        model, outlooks = self.model, set()
        for _, origin in self.moments(steps):
            with suppress(FitError):
                layout = model.layout(weights := model.weights_at(origin), origin)
                outlooks.add(hash((layout, weights.tobytes())))
                # A young holding's outlook is made again for each layout.
                grown, key = max(origin + 1 - model.histories.mature, layout.first), hash(layout)
                starts = zip(layout.columns, layout.starts, strict=True)
                outlooks |= {column + key * (start > grown) for column, start in starts}
        each = _OUTLOOK_SECONDS + _ROW_SECONDS * len(self.design) + 3e-7 * len(model.days.calendar)
        cells = len(self.design) * len(model.holdings.names)
        return len(outlooks) * each + len(steps) * (_STEP_SECONDS + 5e-8 * cells)

    def predict(self, state: State, window: Window, row: int) -> Floats:
        [(_, risk)] = self.model.risks([self.moment(window.stop, row)], [self.weights_in(state)])
        if isinstance(risk, FitError):
            raise risk
        return self._read(risk.distributions, state)

    def _left_out(self, origin: int) -> Trouble | None:
        """Fixed weights cannot mean a holding before its launch. Dated ones can."""
        holdings = self.model.holdings
        unborn = np.flatnonzero((self.model.weights_at(origin) != 0) & holdings.unborn[origin])
        if not len(unborn) or holdings.held_from[0] == ALWAYS:
            return None
        names = listing(holdings.names[at] for at in unborn)
        return Trouble("degraded", f"{names} had no return yet and no proxy, and is left out.")

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        moments, troubles = self.moments(steps), {}
        values = np.full((len(steps), len(self.outputs)), np.nan)
        weights = [self.model.weights_at(origin) for _, origin in moments]
        for done, (step, risk) in enumerate(self.model.risks(moments, weights), 1):
            if isinstance(risk, FitError):
                troubles[step] = Trouble("failed", str(risk))
                continue
            values[step] = self._read(risk.distributions, {})
            self.walked[moments[step]] = risk._replace(distributions={})
            if trouble := self._left_out(moments[step].origin):
                troubles[step] = trouble
            execution.progress(done / len(steps))
        state = None if np.isnan(values[-1]).any() else self.state_at(moments[-1].origin)
        return Walked(values, state, troubles)


@dataclass(frozen=True, eq=False, kw_only=True)
class Holding(OnModel):
    """One holding's outlook, from a history that is filled if it is young and held."""

    version: ClassVar[int] = Outlook.version

    column: int

    def walk_seconds(self, steps: Steps) -> float:
        return _OUTLOOK_SECONDS * len(steps)

    def state_at(self, origin: int) -> State:
        return {}

    def past(self, origin: int) -> Past:
        """What it is forecast from."""
        return self.model.past_of(self.column, self.model.held_layout(origin), origin)

    def predict(self, state: State, window: Window, row: int) -> Floats:
        moment = self.moment(window.stop, row)
        if moment.origin + 1 - (past := self.past(moment.origin)).first < MINIMUM_ROWS:
            return np.full(len(self.outputs), np.nan)
        return self._read(self.model.alone(past, [moment]), state)


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskMetrics(OnModel):
    """Normal with no mean, and a variance that decays by 0.97 a day, or failing days, a period.

    Daily holdings decay by 0.94, as in its technical document. Longer horizons scale by the root.
    """

    method: str = "riskmetrics"
    is_benchmark: bool = True

    @cached_property
    def _returns(self) -> Floats:
        return np.nan_to_num(self.model.holdings.spliced)

    def predict_seconds(self, rows: float) -> float:
        return 2e-4 + 2e-6 * len(self.model.holdings.names)

    def _variance(self, weights: Floats, origin: int) -> float:
        days, frequency = self.model.days, self.design.frequency
        columns = self.model.histories.held(weights, origin)
        decay, count = 0.94 if frequency == "daily" else 0.97, 1.0
        returns = self._returns[max(origin - 249, self.offset) : origin + 1, columns]
        telling = columns[self.model.histories.stakes(weights, columns, origin) > 0]
        if len(columns) and days.covers[origin, telling].all():
            returns = np.nan_to_num(days.lately(columns, origin, 250))
            count = PERIODS_PER_YEAR["daily"] / PERIODS_PER_YEAR[frequency]
        squares = combined(returns, weights[columns]) ** 2
        return count * float(combined(squares, fading(len(squares), -1 / np.log2(decay))))

    def _forecast(self, weights: Floats, origin: int) -> Floats:
        values, variance = np.empty(len(self.outputs)), self._variance(weights, origin)
        for horizon, (positions, outputs) in outputs_by_horizon(self.outputs).items():
            levels = np.array(sorted({o.level for o in outputs if o.level is not None}))
            normal, volatility = ndtri(levels), np.sqrt(horizon * variance)
            tails = -np.exp(-(normal**2) / 2) / np.sqrt(2 * np.pi) / levels
            found = np.concatenate([volatility * normal, volatility * tails, [0, volatility, 0.5]])
            values[positions] = in_order(found[None], levels.tolist(), outputs)[0]
        return values

    def predict(self, state: State, window: Window, row: int) -> Floats:
        return self._forecast(self.weights_in(state), self.moment(window.stop, row).origin)

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        origins = [origin for _, origin in self.moments(steps)]
        values = np.array([self._forecast(self.model.weights_at(at), at) for at in origins])
        return Walked(values, self.state_at(origins[-1]))
