"""Check a risk-return spec, estimate its work and assemble its report."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.risk_return import findings
from tailcast.analyses.risk_return.activity import activity_table
from tailcast.analyses.risk_return.designs import Designs, build_designs
from tailcast.analyses.risk_return.forecasts import build_methods, walk_seconds
from tailcast.analyses.risk_return.scores import score_tables
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.study import plan_rounds, run_rounds
from tailcast.analyses.risk_return.system import Model, Observations, observe
from tailcast.arrays import Floats
from tailcast.data.calendars import label
from tailcast.inputs import Inputs
from tailcast.numerics.checks import require_unit
from tailcast.numerics.design import design_table
from tailcast.numerics.execution import Execution
from tailcast.numerics.forecaster import Methods
from tailcast.numerics.walk_forward import Walk
from tailcast.numerics.windows import Plan
from tailcast.results import Report
from tailcast.tables import from_columns


def methods(spec: RiskReturnSpec, inputs: Inputs) -> Methods:
    designs = build_designs(spec, inputs)
    if spec.horizons[-1] > 1:
        require_unit("target", designs.main.target, spec.unit, designs.main.frequency)
    if spec.activity:
        activity_table(spec.activity, spec.sample, inputs)
    return build_methods(spec, designs)


def work(spec: RiskReturnSpec, inputs: Inputs, plan: Plan) -> tuple[float, float]:
    rounds = plan_rounds(spec, observe(spec, build_designs(spec, inputs)))
    return walk_seconds(plan), sum(sum(each.seconds) for each in rounds)


class FittedRow(NamedTuple):
    period: pd.Period
    mean: float
    volatility: float
    covariance: float | None


def _fitted_table(observations: Observations, models: Mapping[str, Model]) -> pd.DataFrame:
    fitted = {
        name: models[name].fitted if name in models else np.nan for name in FittedRow._fields[1:]
    }
    return from_columns(FittedRow, period=observations.periods, **fitted)


def _design_table(designs: Designs, observations: Observations) -> pd.DataFrame:
    columns: dict[str, Floats] = {}
    for name, equation in observations.moments.items():
        columns |= dict(zip(equation.terms, equation.regressors.T, strict=True))
        if name != "mean":
            columns[f"realized_{name}"] = equation.outcome
    if observations.implied is not None:
        columns["lag_implied_volatility"] = observations.implied
    return pd.concat([design_table([designs.main], ()), pd.DataFrame(columns)], axis=1)


def report(spec: RiskReturnSpec, inputs: Inputs, walk: Walk, execution: Execution) -> Report:
    designs = build_designs(spec, inputs)
    observations = observe(spec, designs)
    rounds = list(plan_rounds(spec, observations))
    models, tables = run_rounds(rounds, execution)
    tables["fitted"] = _fitted_table(observations, models)
    tables["design"] = _design_table(designs, observations)
    if spec.activity:
        tables["activity"] = activity_table(spec.activity, spec.sample, inputs)

    sentences = [
        *findings.shape_findings(spec, tables["verdicts"]),
        *findings.linear_findings(tables["linear"]),
        *findings.influence_findings(spec, tables["influence"]),
    ]
    if spec.boosting.loss == "absolute":
        sentences.append(findings.median_finding(models["mean"]))
    if spec.backtest:
        tables |= score_tables(spec.backtest, walk.backtest)
        sentences += findings.backtest_findings(tables["comparisons"])

    headlines = tables["verdicts"].query("headline and model != 'mean_on_both'")
    return Report(
        summary={
            "n": len(observations.periods),
            "start": label(observations.periods[0]),
            "end": label(observations.periods[-1]),
            "verdicts": dict(zip(headlines["term"], headlines["verdict"], strict=True)),
            "forecast_trees": {
                key.removesuffix(".trees"): int(array[0])
                for fit in walk.fits
                for key, array in fit.state.items()
                if key.endswith(".trees")
            },
        },
        findings=sentences,
        warnings=list(findings.study_warnings(spec, rounds, tables)),
        tables=tables,
    )
