"""Assemble the portfolio's report."""

import pandas as pd

from tailcast.analyses.outlook.findings import backtest_findings
from tailcast.analyses.portfolio import findings, tables
from tailcast.analyses.portfolio.forecasters import Portfolio
from tailcast.analyses.portfolio.limits import limits_table
from tailcast.analyses.portfolio.spec import PORTFOLIO, PortfolioSpec
from tailcast.analyses.portfolio.stresses import planned_stresses, stresses_table, unreached
from tailcast.core.inputs import Inputs
from tailcast.core.results import Report, Tables
from tailcast.errors import FitError
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.scores import quantile_scores
from tailcast.forecasting.measures import DRAWDOWN
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution
from tailcast.presentation.charts.units import Units


def drawdown_scores(spec: PortfolioSpec, inputs: Inputs, book: Scorebook) -> pd.DataFrame:
    """A drawdown is a quantile, and is scored as one."""
    return quantile_scores(book, DRAWDOWN)


def report_seconds(spec: PortfolioSpec, inputs: Inputs, plan: Plan) -> float:
    """Most of it fills the histories for the stresses."""
    return 0.03 + 2e-3 * len(spec.mix.names)


def build_report(
    spec: PortfolioSpec, inputs: Inputs, walk: Walk, scores: Tables, execution: Execution
) -> Report:
    """Who contributes the risk, what the stresses do, and whether the limits hold."""
    [method] = walk.plan.roster.of_kind(Portfolio)
    model, moments = method.model, method.moments(walk.plan.steps[method])
    if (track := walk.current.get((PORTFOLIO, method.method))) is None:
        raise FitError(walk.unfitted[PORTFOLIO])
    units = Units.named(model.unit)
    weights = model.weights_at(model.latest)
    stresses = planned_stresses(spec, inputs, model, weights)
    contributions = tables.contributions_table(spec, model, weights, method.walked[moments[-1]])
    own = {
        "contributions": contributions,
        "group_contributions": tables.group_table(contributions),
        "stresses": stresses_table(stresses, inputs, model, weights),
    }
    own["limits"] = limits_table(spec, track.newest, walk.plan.origins[PORTFOLIO], own, units)
    own["holdings"] = tables.holdings_table(spec, model)
    own["risk_history"] = tables.risk_history_table(spec, method, moments)
    return Report(
        summary={
            "method": method.method,
            "levels": list(spec.levels),
            "horizons": list(spec.horizons),
            "holdings": int((own["holdings"]["weight"] != 0).sum()),
            "n": model.latest + 1 - model.layout(weights, model.latest).first,
            "limits_breached": int(own["limits"]["breached"].sum()),
        },
        findings=[
            *findings.risk_findings(spec, track, own, units),
            *findings.weights_findings(model),
            *findings.history_findings(own["holdings"]),
            *(backtest_findings(spec, scores) if scores else ()),
        ],
        warnings=[
            *findings.portfolio_warnings(spec, inputs, model),
            *unreached(spec, stresses, model),
        ],
        tables=own,
    )
