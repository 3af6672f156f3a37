"""The regime model as a forecasting method."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from tailcast.analyses.regime.compounding import Path
from tailcast.analyses.regime.estimation import estimate
from tailcast.analyses.regime.mixture import Errors
from tailcast.analyses.regime.model import UNKNOWN, Layout, Parameters, Problem, regime_names
from tailcast.analyses.regime.probabilities import probabilities_at, transitions_at
from tailcast.analyses.regime.scaling import standardise
from tailcast.analyses.regime.soundness import DISTINCT_RATIO, describe_oddities
from tailcast.core.results import State
from tailcast.data.calendars import label
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Fit, Forecaster, Window
from tailcast.forecasting.measures import outputs_by_horizon
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.execution import random_stream
from tailcast.numerics.regression import autocorrelation

FEW_ROWS_PER_PARAMETER = 10
"""With fewer, even the prior leaves narrow maxima, and errors that are too small."""


@dataclass(frozen=True, kw_only=True)
class RegimeModel:
    """What is fitted. `predictors` and `drivers` name columns of the design."""

    predictors: tuple[str, ...] = ()
    drivers: tuple[str, ...] = ()
    regimes: int = 2
    probit: bool = True
    student: bool = False
    shared_intercept: bool = False
    equations: int = 1
    has_prior: bool = True
    starts: int = 20

    @property
    def layout(self) -> Layout:
        """Its sizes count the constant among the regressors and among the drivers."""
        sizes = self.equations, 1 + len(self.predictors), 1 + len(self.drivers)
        return Layout(self.regimes, *sizes, self.student)

    @property
    def minimum_rows(self) -> int:
        """Enough that an uneven split can still give every regime its least occupancy."""
        return max(24 * self.regimes, 5 * self.layout.size)

    def starts_for(self, rows: float) -> int:
        """The starts in each round of a search."""
        return self.starts * (3 if rows < FEW_ROWS_PER_PARAMETER * self.layout.size else 1)

    def contrasts(self) -> Floats:
        """The combinations of parameters that the model holds at zero."""
        if not self.shared_intercept:
            return np.empty((0, self.layout.size))
        intercepts = self.layout.contrasts().moves[:, :, 0]
        difference: Floats = intercepts[0] - intercepts[1]
        return difference


class ObservedStates(NamedTuple):
    """Regimes that are given from outside rather than inferred."""

    values: Ints
    """One per design row; `UNKNOWN` past the series' end."""
    release_lag: int
    """How many of the rows before an origin have a state that is not yet public."""


def parameters_of(state: State) -> Parameters:
    """Picks the estimates out of a stored fit."""
    return Parameters(*(state[name] for name in Parameters._fields))


@dataclass(frozen=True, eq=False, kw_only=True)
class RegimeMixture(Forecaster):
    """Forecasts `quantile`, `expected_shortfall`, `mean`, `volatility`, `p_loss` and `p_<regime>`.

    `minimum_rows` must be at least `model.minimum_rows`.
    """

    version: ClassVar[int] = 2

    method: str = "regime"
    model: RegimeModel = RegimeModel()
    seed: int = 0
    future_predictors: Literal["revert", "hold"] = "revert"
    short_leg: Floats | None = None
    """For a spread, the second equation's target: the returns of the leg that is sold."""
    observed: ObservedStates | None = None
    windows_per_task: int | None = 4

    def _terms(self, values: Floats, names: tuple[str, ...]) -> Floats:
        """A constant and the named columns of some design rows, with time last."""
        terms = np.ones((1 + len(names), len(values)))
        terms[1:] = values[:, [self.design.names.index(name) for name in names]].T
        return terms

    def problem(self, window: Window, state: State | None = None) -> Problem:
        """The window's rows, with observed states numbered as in `state` if one is given."""
        rows, model = slice(*window), self.model
        known = self.design.regressors[rows]
        legs = [self.design.target] + ([] if self.short_leg is None else [self.short_leg])
        states = np.full(len(known), UNKNOWN, dtype=np.int64)
        if self.observed:
            public = max(len(known) - self.observed.release_lag, 0)
            states[:public] = self.observed.values[rows][:public]
            if state is not None:
                states = np.where(states == UNKNOWN, UNKNOWN, state["order"].argsort()[states])
        return Problem(
            np.array([leg[rows] for leg in legs]),
            self._terms(known, model.predictors),
            self._terms(known, model.drivers),
            states,
            model.regimes,
            model.probit,
            model.student,
            model.has_prior,
        )

    def random(self, window: Window, *purpose: str) -> np.random.Generator:
        """A stream keyed by the window's last period, so later data never change it."""
        origin = label(self.design.periods[window.stop - 1])
        return random_stream(self.seed, self.series.name, self.method, origin, *purpose)

    def fit_seconds(self, rows: float) -> float:
        model, size = self.model, self.model.layout.size
        recursions = 3 * model.regimes**2 if model.regimes > 2 else 0
        per_row = recursions + 0.4 * size + 5 * model.regimes * model.student
        evaluation = 1e-9 * (rows * per_row + 2 * size**2 + 500)
        return 2e-3 + (model.regimes * model.starts_for(rows) + 4) * size * evaluation

    def predict_seconds(self, rows: float) -> float:
        compounded = sum(horizon for horizon in outputs_by_horizon(self.outputs) if horizon > 1)
        per_period = self.model.regimes * (5e-4 if self.model.student else 1e-4)
        return 8e-4 + 2e-6 * len(self.outputs) + per_period * compounded

    def fit(self, window: Window) -> Fit:
        model, rows, count = self.model, slice(*window), window.stop - window.start
        # Known states leave the likelihood with a single peak.
        starts = min(model.starts, 3) if self.observed else model.starts_for(count)
        try:
            problem = standardise(self.problem(window))
            found = estimate(problem, model.contrasts(), starts, self.random(window))
        except FitError as error:
            oddities = describe_oddities(self.design.target[rows], self.design.periods[rows])
            advice = oddities or ["Use a longer window, or fewer regimes or predictors."]
            raise FitError(" ".join([str(error), *advice])) from None
        order = np.argsort(found.parameters.volatilities, kind="stable")
        parameters = found.parameters.reordered(order)
        known = self.design.regressors[rows]
        state = {
            **parameters._asdict(),
            "order": order.astype(np.float64),
            "converged": np.array(found.converged, np.float64),
            "held": np.array(found.held, np.float64),
            "agreeing_climbs": np.array(found.agreeing_climbs, np.float64),
            "predictor_means": known.mean(axis=0),
            "predictor_persistence": np.array([autocorrelation(column) for column in known.T]),
        }
        ratio = np.exp(np.diff(parameters.log_scales[:, 0]).min(initial=np.inf))
        caveats = {
            "The search did not converge.": not found.converged,
            "A regime is too rare to estimate freely, and is held at the least share of the "
            "sample that a regime may have.": found.held,
            f"Two regimes' volatilities are within {DISTINCT_RATIO - 1:.0%}, so their names mean "
            "little and may swap at the next refit.": ratio < DISTINCT_RATIO,
        }
        return Fit(state, " ".join(text for text, holds in caveats.items() if holds) or None)

    def path(self, state: State, window: Window, row: int, periods: int) -> Path:
        """The model over `periods` periods from `row`, filtered through the row before."""
        parameters = parameters_of(state)
        problem, theta = self.problem(Window(window.start, row), state), parameters.vector()
        latest = self.design.regressors[row]
        decay = state["predictor_persistence"] ** np.arange(periods)[:, None]
        pull = (1 - decay) * (self.future_predictors == "revert")
        future = latest + pull * (state["predictor_means"] - latest)
        transitions = transitions_at(problem, theta, self._terms(future, self.model.drivers))
        terms = self._terms(future, self.model.predictors)
        return Path(
            filtered=probabilities_at(problem, theta).filtered[:, -1],
            transitions=np.ascontiguousarray(np.moveaxis(transitions, -1, 0)),
            means=(terms.T[:, None, :] * parameters.coefficients[:, 0]).sum(axis=2),
            scales=np.exp(parameters.log_scales[:, 0]),
            errors=Errors(parameters.degrees),
        )

    def predict(self, state: State, window: Window, row: int) -> Floats:
        horizons = outputs_by_horizon(self.outputs)
        path = self.path(state, window, row, max(horizons, default=1))
        chances = [f"p_{name}" for name in regime_names(self.model.regimes)]
        values = np.empty(len(self.outputs))
        for horizon, (positions, outputs) in horizons.items():
            distribution = path.distribution(horizon, self.series.scale)
            levels = np.array(sorted({o.level for o in outputs if o.level is not None}))
            quantiles = distribution.quantiles(levels)
            shortfalls = distribution.partial_means(quantiles) / levels
            mean, volatility = distribution.moments()
            plain = dict(zip(chances, path.probabilities(horizon), strict=True))
            plain |= {"mean": mean, "volatility": volatility}
            plain["p_loss"] = distribution.below(np.zeros(1))[0]
            by_level = {"quantile": quantiles, "expected_shortfall": shortfalls}
            values[positions] = [
                plain[measure] if level is None else by_level[measure][levels.searchsorted(level)]
                for measure, level, _ in outputs
            ]
        return values
