"""The methods that a spec asks for, and the work that they take."""

import pandas as pd

from tailcast.analyses.quantile.model import (
    QuantileModel,
    quantile_model,
    quantile_outputs,
    rows_needed,
)
from tailcast.analyses.quantile.spec import Benchmark, QuantileSpec
from tailcast.inputs import Inputs
from tailcast.numerics.checks import require_returns
from tailcast.numerics.design import build_design
from tailcast.numerics.forecaster import Combination, Forecaster, Methods
from tailcast.numerics.garch import Garch, garch_seconds
from tailcast.numerics.prevailing import PrevailingQuantile
from tailcast.numerics.quantile_scores import scoring_seconds
from tailcast.numerics.windows import Plan

_SECONDS_PER_TABLE_ROW = 6e-7


def headline_method(spec: QuantileSpec) -> str:
    """The method that uses everything the spec gives."""
    if spec.joint:
        return "joint"
    return "equal_weight" if len(spec.predictors) > 1 else next(iter(spec.predictors), "base")


def benchmark(name: Benchmark, spec: QuantileSpec, inputs: Inputs) -> Forecaster:
    design = build_design(inputs.series["target"], {}, spec.sample)
    outputs, rows = quantile_outputs(spec.levels), rows_needed(spec.levels, 1)
    if name == "prevailing":
        return PrevailingQuantile(design=design, outputs=outputs, minimum_rows=rows)
    return Garch(
        method=name,
        design=design,
        outputs=outputs,
        minimum_rows=rows,
        asymmetric=name == "gjr_garch",
    )


def build_methods(spec: QuantileSpec, inputs: Inputs) -> Methods:
    target, predictors = inputs.series["target"], inputs.group("predictors")
    # Checked first and alone, so that a fault in the target is not blamed on a term made from it.
    require_returns("target", build_design(target, {}, spec.sample).target)
    chosen = {"joint": predictors} if spec.joint else {n: {n: s} for n, s in predictors.items()}
    with_base: dict[str, dict[str, pd.Series]] = {**chosen, "base": {}}
    models = [
        quantile_model(
            method,
            target,
            own,
            spec.sample,
            spec.levels,
            dynamics=spec.dynamics,
            initial=spec.initial,
            # Beside predictors, `base` is a yardstick: it must not move the current origin.
            is_benchmark=bool(predictors) and not own,
        )
        for method, own in with_base.items()
    ]
    return Methods(
        (*models, *(benchmark(name, spec, inputs) for name in spec.benchmarks)),
        (Combination("equal_weight", tuple(chosen)),) if len(chosen) > 1 else (),
    )


def _fit_seconds(forecaster: Forecaster, rows: float) -> float:
    if isinstance(forecaster, QuantileModel):
        return forecaster.fit_seconds(rows)
    if isinstance(forecaster, Garch):
        return garch_seconds(rows, asymmetric=forecaster.asymmetric)
    return 2e-5 + 6e-9 * rows


def estimate_work(spec: QuantileSpec, inputs: Inputs, plan: Plan) -> tuple[float, float]:
    walking, reporting, levels = 0.0, 0.02, len(spec.levels)
    for forecaster, steps in zip(plan.methods.forecasters, plan.steps, strict=True):
        n = len(forecaster.design)
        if len(steps):
            rows = float((steps.stops - steps.starts).mean())
            walking += plan.windows(forecaster) * _fit_seconds(forecaster, rows)
            walking += len(steps) * (1e-4 + 2e-8 * rows) * isinstance(forecaster, Garch)
        reporting += (
            _fit_seconds(forecaster, n) + (n + 2 * len(steps)) * levels * _SECONDS_PER_TABLE_ROW
        )
        if isinstance(forecaster, QuantileModel):
            # Each term's test refits without it, from a cold start; the moments add five levels.
            terms = 1 + len(forecaster.design.names)
            refits = terms * (2 if forecaster.dynamic else 10) + 5 / levels
            reporting += refits * _fit_seconds(forecaster, n) + 2e-4 * terms * levels
    origins = max(len(steps) for steps in plan.steps)
    return walking, reporting + scoring_seconds(spec.backtest, origins, len(plan.steps) + 1, levels)
