"""The methods that a spec asks for, and the work of describing them."""

from functools import partial

from tailcast.analyses.quantile.model import QuantileModel, quantile_model
from tailcast.analyses.quantile.spec import QuantileSpec
from tailcast.core.inputs import Inputs
from tailcast.core.specs import BENCHMARK
from tailcast.forecasting.design import build_design
from tailcast.forecasting.garch import Garch
from tailcast.forecasting.methods import Combination, Methods
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.series import Series

_SECONDS_PER_TABLE_ROW = 6e-7


def headline_method(spec: QuantileSpec) -> str:
    """The method that uses everything the spec gives."""
    if spec.joint:
        return "joint"
    return "equal_weight" if len(spec.predictors) > 1 else next(iter(spec.predictors), "base")


def build_methods(spec: QuantileSpec, inputs: Inputs, series: Series) -> Methods:
    """A model for each predictor, or one for all, beside the model with none."""
    alone, predictors = build_design(series, {}, spec.sample), inputs.group("predictors")
    model = partial(
        quantile_model,
        series=series,
        sample=spec.sample,
        levels=spec.levels,
        dynamics=spec.dynamics,
        initial=spec.initial,
    )
    chosen = {"joint": predictors} if spec.joint else {n: {n: s} for n, s in predictors.items()}
    models = tuple(model(method, predictors=own) for method, own in chosen.items())
    # Beside predictors, `base` is a yardstick: it must not move the current origin.
    base = model("base", predictors={}, is_benchmark=bool(predictors))
    rivals = tuple(
        Garch(
            method=name,
            design=alone,
            outputs=base.outputs,
            minimum_rows=base.minimum_rows,
            asymmetric=name == "gjr_garch",
        )
        for name in spec.benchmarks
        if name != BENCHMARK
    )
    combinations = (Combination("equal_weight", models),) if len(models) > 1 else ()
    return Methods((*models, base), alone, combinations, rivals)


def report_rows(plan: Plan) -> int:
    """Those of `fitted`: one for each method, period and level."""
    return sum(len(forecaster.design) * len(forecaster.outputs) for forecaster in plan.steps)


def report_seconds(spec: QuantileSpec, inputs: Inputs, plan: Plan) -> float:
    """For each method's whole-sample fit, its tables and its tests."""
    seconds, levels = 0.02, len(spec.levels)
    for forecaster in plan.steps:
        n, fits = len(forecaster.design), 1.0
        if isinstance(forecaster, QuantileModel):
            # Each term's test refits without it, from a cold start; the moments add five levels.
            terms = 1 + len(forecaster.design.names)
            fits += terms * (2 if forecaster.dynamic else 10) + 5 / levels
            seconds += 2e-4 * terms * levels
        seconds += fits * forecaster.fit_seconds(n) + n * levels * _SECONDS_PER_TABLE_ROW
    return seconds
