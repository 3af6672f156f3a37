"""Assemble the diagnostics and the backtest's scores."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from tailcast.analyses.predictability.attribution import Attribution
from tailcast.analyses.predictability.findings import backtest_findings, forecast_findings, verdicts
from tailcast.analyses.predictability.joint import JointRow, JointSlopeRow, joint_test
from tailcast.analyses.predictability.methods import predictor_designs
from tailcast.analyses.predictability.regressions import RegressionRow, diagnose
from tailcast.analyses.predictability.scores import ScoreRow, market_timing, score_rows
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.inputs import Inputs
from tailcast.numerics.design import Design, design_table
from tailcast.numerics.execution import Execution
from tailcast.numerics.subperiods import by_subperiod
from tailcast.numerics.walk_forward import Walk
from tailcast.results import Report
from tailcast.specs import Backtest, Sample
from tailcast.tables import from_rows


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


def _backtest(spec: PredictabilitySpec, backtest: Backtest, walk: Walk) -> Report:
    benchmark = next(f.design for f in walk.plan.methods.forecasters if f.is_benchmark)
    timing = market_timing(spec, benchmark)
    scores = score_rows(walk.backtest, timing)

    def scores_within(span: Sample) -> pd.DataFrame:
        return from_rows(ScoreRow, score_rows(walk.backtest, timing, span))

    tables = {"scores": from_rows(ScoreRow, scores)}
    tables |= by_subperiod("scores", backtest, walk.backtest[0], scores_within)
    return Report(summary={}, findings=list(backtest_findings(spec, scores)), tables=tables)


def report(spec: PredictabilitySpec, inputs: Inputs, walk: Walk, execution: Execution) -> Report:
    designs = predictor_designs(spec, walk.plan.methods)
    nothing = Report(summary={}, findings=[], tables={})
    tested = _diagnostics(spec, inputs, designs, execution) if spec.diagnostics else nothing
    scored = _backtest(spec, spec.backtest, walk) if spec.backtest else nothing
    design = design_table(list(designs.values()), list(designs))
    return replace(
        tested,
        findings=[*tested.findings, *forecast_findings(walk.current), *scored.findings],
        tables={**tested.tables, **scored.tables, "design": design},
    )
