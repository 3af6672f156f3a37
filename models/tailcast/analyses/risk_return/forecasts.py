"""Next period's mean, volatility and covariance, from boosted trees and from their benchmarks."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcast.analyses.risk_return.boosting import StepFunctions, Stumps, bin_columns, fit_seconds
from tailcast.analyses.risk_return.designs import Moment
from tailcast.analyses.risk_return.spec import Boosting, RiskReturnSpec
from tailcast.core.results import State
from tailcast.forecasting.forecaster import Fit, Forecaster, Window
from tailcast.forecasting.garch import Garch
from tailcast.forecasting.measures import Output
from tailcast.forecasting.methods import Methods
from tailcast.numerics.arrays import Floats
from tailcast.numerics.components import Components, principal_components
from tailcast.numerics.execution import random_stream
from tailcast.numerics.regression import regress

_HELD_OUT = 0.25
_CANDIDATE_SHARES = np.geomspace(0.01, 1, 21)


@dataclass(frozen=True, eq=False, kw_only=True)
class Regressions(Forecaster):
    """Each moment regressed on its predictors and on factors estimated from the window.

    The state's keys are `<moment>.<array>` and `factors.<array>`. A volatility forecast is never
    below the window's lowest realised volatility.
    """

    moments: tuple[Moment, ...]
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

    def fit_seconds(self, rows: float) -> float:
        width = len(self.design.names)
        return 2e-4 + 1e-9 * width**2 * (rows + 10 * width)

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
        return {"coefficients": regress(outcome, columns, allow_collinear=True).coefficients}

    def evaluate(self, state: State, columns: Floats) -> float:
        return float(state["coefficients"] @ np.append(1.0, columns))


@dataclass(frozen=True, eq=False, kw_only=True)
class Boosted(Regressions):
    """Stumps, as many as predict the window's end best if `validated`."""

    boosting: Boosting
    validated: bool
    seed: int
    windows_per_task: int | None = 1

    def fit_seconds(self, rows: float) -> float:
        widths = [len(moment.terms) + self.factors for moment in self.moments]
        trees = sum(fit_seconds(rows, width, self.boosting) for width in widths)
        return super().fit_seconds(rows) + (1.2 * trees + 4e-3 if self.validated else trees)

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
        stream = random_stream(self.seed, self.series.name, self.method, *key)
        boosting = self.boosting
        if self.validated:
            count = self._best_count(columns, outcome, stream)
            boosting = boosting.model_copy(update={"trees": count})
        functions = Stumps.fit(bin_columns(columns), outcome, boosting, stream).functions()
        return functions._asdict() | {"trees": np.array([float(boosting.trees)])}

    def evaluate(self, state: State, columns: Floats) -> float:
        return float(StepFunctions(state["cuts"], state["levels"]).predict(columns)[0])


def build_methods(spec: RiskReturnSpec, moments: tuple[Moment, ...]) -> Methods:
    """Trees for moments that share a design, beside a linear model and, for returns, GARCH."""
    design, outputs = moments[0].design, tuple(Output(moment.name) for moment in moments)
    shared: dict[str, Any] = {
        "design": design,
        "outputs": outputs,
        "minimum_rows": spec.boosting.minimum_rows,
    }
    factors = spec.factors.count if spec.factors else 0
    boosted = Boosted(
        method="boosted",
        moments=moments,
        factors=factors,
        boosting=spec.boosting.model_copy(update={"loss": "squared"}),
        validated=spec.forecast_trees == "validated",
        seed=spec.seed,
        **shared,
    )
    rivals: list[Forecaster] = [Linear(method="linear", moments=moments, factors=factors, **shared)]
    if Output("mean") in outputs:
        rivals.append(Garch(method="garch", **shared))
    return Methods((boosted,), design, rivals=tuple(rivals))
