"""Next period's mean, volatility and covariance, from boosted trees and from their benchmarks."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcast.analyses.risk_return.boosting import StepFunctions, Stumps, bin_columns, fit_seconds
from tailcast.analyses.risk_return.designs import Designs, Moment
from tailcast.analyses.risk_return.spec import Boosting, RiskReturnSpec
from tailcast.arrays import Floats, Ints
from tailcast.numerics.components import Components, principal_components
from tailcast.numerics.execution import random_stream
from tailcast.numerics.forecaster import Fit, Forecaster, Methods, Output, State, Window
from tailcast.numerics.garch import Garch, garch_seconds
from tailcast.numerics.windows import Plan

_HELD_OUT = 0.25
_CANDIDATE_SHARES = np.geomspace(0.01, 1, 21)


@dataclass(frozen=True, eq=False, kw_only=True)
class OfMoments(Forecaster):
    """A forecaster with one output per moment, each scored against its realised value."""

    moments: tuple[Moment, ...]

    def realized(self, rows: Ints) -> Floats:
        return np.column_stack([np.append(moment.outcome, np.nan)[rows] for moment in self.moments])


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredGarch(OfMoments, Garch):
    """GARCH's volatility, scored against the realised one."""

    is_benchmark: bool = True
    windows_per_task: int | None = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Regressions(OfMoments):
    """Each moment regressed on its predictors and on factors estimated from the window.

    The state's keys are `<moment>.<array>` and `factors.<array>`. A volatility forecast is never
    below the window's lowest realised volatility.
    """

    factors: int = 0

    @abstractmethod
    def estimate(self, columns: Floats, outcome: Floats, key: tuple[str, int]) -> State:
        """`key` names the moment and the origin, for random streams."""

    @abstractmethod
    def evaluate(self, state: State, columns: Floats) -> float:
        """The forecast from one row."""

    def _columns(self, moment: Moment, state: State, rows: slice) -> Floats:
        if not self.factors:
            return moment.columns(rows)
        scores = Components(**_part(state, "factors")).scores(moment.panel(rows))
        return np.column_stack([moment.columns(rows), scores])

    def fit(self, window: Window) -> Fit:
        rows, origin = slice(*window), self.design.origins[window.stop].ordinal
        state: dict[str, Floats] = {}
        if self.factors:
            components = principal_components(self.moments[0].panel(rows), self.factors)
            state |= {f"factors.{key}": array for key, array in components._asdict().items()}
        for moment in self.moments:
            columns, outcome = self._columns(moment, state, rows), moment.outcome[rows]
            fitted = self.estimate(columns, outcome, (moment.name, origin))
            state |= {f"{moment.name}.{key}": array for key, array in fitted.items()}
            if moment.name == "volatility":
                state["volatility.floor"] = outcome.min(keepdims=True)
        return Fit(state)

    def predict(self, state: State, window: Window, row: int) -> Floats:
        values = []
        for moment in self.moments:
            own = _part(state, moment.name)
            value = self.evaluate(own, self._columns(moment, state, slice(row, row + 1)))
            values.append(max(value, own["floor"][0]) if "floor" in own else value)
        return np.array(values)


def _part(state: State, owner: str) -> dict[str, Floats]:
    prefix = f"{owner}."
    return {key.removeprefix(prefix): a for key, a in state.items() if key.startswith(prefix)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Regressions):
    """Least squares. Trees can take collinear predictors, such as two yields and their spread,
    so their benchmark must too: it uses the shortest solution in standardised units."""

    is_benchmark: bool = True

    def estimate(self, columns: Floats, outcome: Floats, key: tuple[str, int]) -> State:
        centres, deviations = columns.mean(axis=0), columns.std(axis=0)
        scales = np.where(deviations > 1e-12 * np.abs(centres), deviations, np.inf)
        standardised = (columns - centres) / scales
        slopes = np.linalg.lstsq(standardised, outcome - outcome.mean(), rcond=1e-7)[0] / scales
        return {"coefficients": np.append(outcome.mean() - centres @ slopes, slopes)}

    def evaluate(self, state: State, columns: Floats) -> float:
        return float(state["coefficients"] @ np.append(1.0, columns))


@dataclass(frozen=True, eq=False, kw_only=True)
class Boosted(Regressions):
    boosting: Boosting
    validated: bool
    seed: int
    windows_per_task: int | None = 1

    def _best_count(self, columns: Floats, outcome: Floats, stream: np.random.Generator) -> int:
        """The tree count that, fitted to the window's start, best predicts its end."""
        kept = len(outcome) - int(_HELD_OUT * len(outcome))
        stumps = Stumps.fit(bin_columns(columns[:kept]), outcome[:kept], self.boosting, stream)
        counts = np.unique(np.ceil(_CANDIDATE_SHARES * self.boosting.trees - 1e-6).astype(int))
        errors = [
            np.square(outcome[kept:] - stumps.functions(count).predict(columns[kept:])).sum()
            for count in counts
        ]
        return int(counts[np.argmin(errors)])

    def estimate(self, columns: Floats, outcome: Floats, key: tuple[str, int]) -> State:
        stream, boosting = random_stream(self.seed, self.series, self.method, *key), self.boosting
        if self.validated:
            count = self._best_count(columns, outcome, stream)
            boosting = boosting.model_copy(update={"trees": count})
        functions = Stumps.fit(bin_columns(columns), outcome, boosting, stream).functions()
        return functions._asdict() | {"trees": np.array([float(boosting.trees)])}

    def evaluate(self, state: State, columns: Floats) -> float:
        return float(StepFunctions(state["cuts"], state["levels"]).predict(columns)[0])


def _forecasters(
    spec: RiskReturnSpec, series: str, moments: Sequence[Moment]
) -> Iterator[Forecaster]:
    factors = spec.factors.count if spec.factors else 0
    shared: dict[str, Any] = {
        "series": series,
        "design": moments[0].design,
        "outputs": tuple(Output(moment.name) for moment in moments),
        "minimum_rows": spec.boosting.minimum_rows,
        "unit": spec.unit,
        "moments": tuple(moments),
    }
    yield Boosted(
        method="boosted",
        factors=factors,
        boosting=spec.boosting.model_copy(update={"loss": "squared"}),
        validated=spec.forecast_trees == "validated",
        seed=spec.seed,
        **shared,
    )
    linear = Linear(method="linear", factors=factors, **shared)
    without_predictors = tuple(replace(moment, terms=()) for moment in moments)
    yield replace(linear, method="prevailing", factors=0, moments=without_predictors)
    yield linear
    if series == "target":
        yield ScoredGarch(method="garch", **shared)


def build_methods(spec: RiskReturnSpec, designs: Designs) -> Methods:
    mean, volatility, *covariance = designs.moments.values()
    forecasters = list(_forecasters(spec, "target", (mean, volatility)))
    if covariance:
        forecasters += _forecasters(spec, "covariance", covariance)
    return Methods(tuple(forecasters))


def _window_seconds(forecaster: Forecaster, rows: float) -> float:
    if isinstance(forecaster, Garch):
        return garch_seconds(rows, asymmetric=False)
    width = len(forecaster.design.names)
    seconds = 1e-4 + 1e-9 * width**2 * (rows + 10 * width)
    if isinstance(forecaster, Boosted):
        for moment in forecaster.moments:
            fit = fit_seconds(rows, len(moment.terms) + forecaster.factors, forecaster.boosting)
            seconds += 1.2 * fit + 2e-3 if forecaster.validated else fit
    return seconds


def walk_seconds(plan: Plan) -> float:
    return sum(
        plan.windows(forecaster) * _window_seconds(forecaster, np.mean(steps.stops - steps.starts))
        + 1e-4 * len(steps)
        for forecaster, steps in zip(plan.methods.forecasters, plan.steps, strict=True)
        if len(steps)
    )
