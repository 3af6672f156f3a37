"""Check a risk-return spec, estimate its work and assemble its report."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.risk_return import findings
from tailcast.analyses.risk_return.activity import ActivityRow, activity_rows
from tailcast.analyses.risk_return.designs import MOMENTS, Designs, build_designs
from tailcast.analyses.risk_return.forecasts import build_methods
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.study import plan_rounds, run_rounds
from tailcast.analyses.risk_return.system import Model, Observations, observe
from tailcast.core.inputs import Inputs
from tailcast.core.needs import UNNAMED
from tailcast.core.results import Report, Tables
from tailcast.core.tables import from_columns, from_rows
from tailcast.data.calendars import label
from tailcast.forecasting.design import design_table
from tailcast.forecasting.methods import Methods
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.series import Series
from tailcast.forecasting.walk import Walk
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import Execution


def methods(spec: RiskReturnSpec, inputs: Inputs, series: Series) -> Methods:
    """The study needs every series, so a fault in one refuses them all."""
    designs = build_designs(spec, inputs)
    if spec.activity:
        list(activity_rows(spec.activity, spec.sample, inputs))
    own = [each for each in designs.moments.values() if each.design.series.name == series.name]
    return build_methods(spec, tuple(own))


def report_seconds(spec: RiskReturnSpec, inputs: Inputs, plan: Plan) -> float:
    """For every round of the study."""
    rounds = plan_rounds(spec, observe(spec, build_designs(spec, inputs)))
    return sum(sum(each.seconds) for each in rounds)


class FittedRow(NamedTuple):
    """One period's fitted moments, from the whole sample."""

    period: pd.Period
    mean: float
    volatility: float
    covariance: float | None


def _fitted_table(observations: Observations, models: Mapping[str, Model]) -> pd.DataFrame:
    fitted = {name: models[name].fitted if name in models else np.nan for name in MOMENTS}
    return from_columns(FittedRow, period=observations.periods, **fitted)


def _design_table(designs: Designs, observations: Observations) -> pd.DataFrame:
    columns: dict[str, Floats] = {}
    for name, equation in observations.moments.items():
        # The covariance's copy of a predictor is missing outside its own span.
        for term, values in zip(equation.terms, equation.regressors.T, strict=True):
            columns.setdefault(term, values)
        if name != "mean":
            columns[f"realized_{name}"] = equation.outcome
    if observations.implied is not None:
        columns["lag_implied_volatility"] = observations.implied
    return pd.concat([design_table([designs.main], ()), pd.DataFrame(columns)], axis=1)


def report(
    spec: RiskReturnSpec, inputs: Inputs, walk: Walk, scores: Tables, execution: Execution
) -> Report:
    """The in-sample study, and the backtest in words."""
    designs = build_designs(spec, inputs)
    observations = observe(spec, designs)
    main, *_ = rounds = list(plan_rounds(spec, observations))
    models, tables = run_rounds(rounds, execution)
    tables["fitted"] = _fitted_table(observations, models)
    tables["design"] = _design_table(designs, observations)
    if spec.activity:
        tables["activity"] = from_rows(
            ActivityRow, activity_rows(spec.activity, spec.sample, inputs)
        )

    sentences = [
        *findings.shape_findings(spec, tables["verdicts"]),
        *findings.linear_findings(tables["linear"]),
        *findings.influence_findings(spec, tables["influence"]),
    ]
    if spec.boosting.loss == "absolute":
        sentences.append(findings.median_finding(walk.plan.roster.series[UNNAMED], models["mean"]))
    if scores:
        sentences += findings.backtest_findings(scores["comparisons"])

    headlines = tables["verdicts"].query("headline and model != 'mean_on_both'")
    return Report(
        summary={
            "n": len(observations.periods),
            "start": label(observations.periods[0]),
            "end": label(observations.periods[-1]),
            "verdicts": dict(zip(headlines["term"], headlines["verdict"], strict=True)),
            "forecast_trees": {
                key.removesuffix(".trees"): int(array[0])
                for fit in walk.fits.values()
                for key, array in fit.state.items()
                if key.endswith(".trees")
            },
        },
        findings=sentences,
        warnings=list(findings.study_warnings(spec, main, tables)),
        tables=tables,
    )
