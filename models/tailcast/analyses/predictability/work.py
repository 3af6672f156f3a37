"""Estimated seconds on one core."""

from collections.abc import Mapping

from tailcast.analyses.predictability.attribution import searches
from tailcast.analyses.predictability.methods import COMPONENTS, predictor_designs
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.inputs import Inputs
from tailcast.numerics.design import Design
from tailcast.numerics.windows import Plan


def _diagnostic_seconds(spec: PredictabilitySpec, designs: Mapping[str, Design]) -> float:
    rows = sum(map(len, designs.values()))
    seconds = len(spec.horizons) * (5e-4 * len(designs) + 3e-7 * rows)
    seconds += 1e-9 * spec.bootstraps * rows * (1.5 + len(spec.horizons) / 2)
    for search, nulls in searches(spec, designs).items():
        # Few results survive their search, but one that does is followed to the limit.
        seconds += search.seconds(len(nulls), deep=min(1.0, 0.2 * len(nulls)))
    return seconds


def work(spec: PredictabilitySpec, inputs: Inputs, plan: Plan) -> tuple[float, float]:
    walk = 0.0
    for forecaster, steps in zip(plan.methods.forecasters, plan.steps, strict=True):
        width, windows = len(forecaster.design.names) + 1, plan.windows(forecaster)
        rows = windows * spec.estimation.size if spec.estimation.size else len(forecaster.design)
        walk += 5e-4 + 1e-6 * len(steps) + 1e-9 * rows * (4 + width**2 / 2)
        if forecaster.method == COMPONENTS:
            walk += windows * (8e-8 * width**2 + 2e-10 * width**3)

    report = 0.01
    if spec.backtest:
        report += 2e-4 * len(plan.steps) * (1 + len(spec.backtest.subperiods))
    if spec.diagnostics:
        report += _diagnostic_seconds(spec, predictor_designs(spec, plan.methods))
    return walk, report
