"""Assemble the diagnostics and the backtest's scores."""

from collections.abc import Mapping
from dataclasses import replace

from tailcast.analyses.predictability.attribution import Attribution, first_round, searches
from tailcast.analyses.predictability.findings import backtest_findings, forecast_findings, verdicts
from tailcast.analyses.predictability.joint import JointRow, JointSlopeRow, joint_test
from tailcast.analyses.predictability.methods import predictor_designs
from tailcast.analyses.predictability.regressions import RegressionRow, diagnose
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.core.inputs import Inputs
from tailcast.core.results import Report, Tables
from tailcast.core.tables import from_rows
from tailcast.forecasting.design import Design, design_table
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution


def _diagnostics(
    spec: PredictabilitySpec, inputs: Inputs, designs: Mapping[str, Design], execution: Execution
) -> Report:
    regressions, sensitivity = diagnose(spec, inputs, designs, execution)
    joint = joint_test(spec, designs)
    shortest = [row for row in regressions if row.horizon == spec.horizons[0]]
    attributable = [row.predictor for row in shortest if row.attributable]
    warnings = []
    if spec.tried < len(designs):
        warnings.append(
            f"searched is {spec.tried}, fewer than the {len(designs)} predictors given. The "
            "verdicts hold only for predictors chosen before seeing these results."
        )
    return Report(
        summary={
            "searched": spec.tried,
            "predictable": any(row.predictable for row in shortest),
            "attributable": attributable if spec.trials else None,
            "assumed_r2": spec.assume.r2,
        },
        findings=list(verdicts(spec, regressions, sensitivity, joint)),
        warnings=warnings,
        tables={
            "regressions": from_rows(RegressionRow, regressions),
            "sensitivity": from_rows(Attribution, sensitivity),
            "joint": from_rows(JointRow, joint.tests),
            "joint_slopes": from_rows(JointSlopeRow, joint.slopes),
        },
    )


def report_seconds(spec: PredictabilitySpec, inputs: Inputs, plan: Plan) -> float:
    """For the tests, most of it their simulations."""
    if not spec.diagnostics:
        return 0.01
    designs = predictor_designs(spec, plan.roster)
    rows = sum(map(len, designs.values()))
    seconds = 0.01 + len(spec.horizons) * (5e-4 * len(designs) + 3e-7 * rows)
    # Now and then a close call takes ten times the draws.
    seconds += 2e-9 * spec.bootstraps * rows * (1.5 + len(spec.horizons) / 2)
    for search, nulls in searches(spec, designs).items():
        # Few results survive their search, to be followed to the limit, and few are close calls.
        few = min(1.0, 0.05 * len(nulls))
        seconds += first_round(search).seconds(len(nulls), deep=few) + few * search.seconds(1)
    return seconds


def report(
    spec: PredictabilitySpec, inputs: Inputs, walk: Walk, scores: Tables, execution: Execution
) -> Report:
    """The diagnostics, if they are wanted, and the forecasts in words."""
    designs = predictor_designs(spec, walk.plan.roster)
    tested = Report(summary={}, findings=[], tables={})
    if spec.diagnostics:
        tested = _diagnostics(spec, inputs, designs, execution)
    scored = backtest_findings(spec, scores["scores"]) if scores else ()
    return replace(
        tested,
        findings=[*tested.findings, *forecast_findings(walk), *scored],
        tables={**tested.tables, "design": design_table(list(designs.values()), list(designs))},
    )
