"""Assemble the diagnostics and the backtest's scores."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tailcast.analyses.predictability.attribution import Attribution
from tailcast.analyses.predictability.findings import backtest_findings, verdicts
from tailcast.analyses.predictability.joint import JointRow, JointSlopeRow, joint_test
from tailcast.analyses.predictability.methods import predictor_designs
from tailcast.analyses.predictability.regressions import RegressionRow, diagnose
from tailcast.analyses.predictability.scores import ScoreRow, market_timing, score_rows
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.data.calendars import label
from tailcast.inputs import Inputs
from tailcast.numerics.design import design_table
from tailcast.numerics.execution import Execution
from tailcast.numerics.walk_forward import Walk
from tailcast.results import Report
from tailcast.tables import from_rows


def _warnings(spec: PredictabilitySpec) -> Iterator[str]:
    if spec.tried < len(spec.predictors):
        yield (
            f"searched is {spec.tried}, fewer than the {len(spec.predictors)} predictors given. "
            "The verdicts hold only for predictors chosen before seeing these results."
        )


def report(spec: PredictabilitySpec, inputs: Inputs, walk: Walk, execution: Execution) -> Report:
    designs = predictor_designs(spec, walk.plan.methods)
    regressions, sensitivity = diagnose(spec, inputs, designs, execution)
    joint = joint_test(spec, designs)
    findings = list(verdicts(spec, regressions, sensitivity, joint))
    shortest = [row for row in regressions if row.horizon == spec.horizons[0]]
    summary: dict[str, Any] = {
        "searched": spec.tried,
        "predictable": any(row.predictable for row in shortest),
        "attributable": [r.predictor for r in shortest if r.attributable] if spec.trials else None,
        "assumed_r2": spec.assume.r2,
    }
    tables = {
        "regressions": from_rows(RegressionRow, regressions),
        "sensitivity": from_rows(Attribution, sensitivity),
        "joint": from_rows(JointRow, joint.tests),
        "joint_slopes": from_rows(JointSlopeRow, joint.slopes),
        "design": design_table(list(designs.values()), list(designs)),
    }
    if spec.backtest:
        benchmark = next(f.design for f in walk.plan.methods.forecasters if f.is_benchmark)
        timing = market_timing(spec, benchmark)
        scores = score_rows(walk.backtest, timing)
        findings += backtest_findings(spec, scores)
        tables["scores"] = from_rows(ScoreRow, scores)
        if spec.backtest.subperiods:
            parts = []
            for span in spec.backtest.subperiods:
                part = from_rows(ScoreRow, score_rows(walk.backtest, timing, span))
                part.insert(0, "start", span.start or spec.backtest.start)
                part.insert(1, "end", span.end or label(benchmark.periods[-1]))
                parts.append(part)
            tables["subperiod_scores"] = pd.concat(parts, ignore_index=True)
    return Report(summary=summary, findings=findings, tables=tables, warnings=list(_warnings(spec)))
