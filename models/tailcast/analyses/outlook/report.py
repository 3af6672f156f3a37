"""Assemble the outlook's report."""

from tailcast.analyses.outlook import findings
from tailcast.analyses.outlook.explanation import drivers_table, weights_table
from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.spec import OutlookSpec
from tailcast.core.inputs import Inputs
from tailcast.core.results import Report, Tables
from tailcast.forecasting.design import design_table
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution


def report_seconds(spec: OutlookSpec, inputs: Inputs, plan: Plan) -> float:
    """The report only reads what the walk learned."""
    return 0.02


def build_report(
    spec: OutlookSpec, inputs: Inputs, walk: Walk, scores: Tables, execution: Execution
) -> Report:
    """What the forecast is made of, and how it has done."""
    [outlook] = walk.plan.roster.of_kind(Outlook)
    steps = walk.plan.steps[outlook]
    tables = {
        "weights": weights_table(outlook, steps),
        "drivers": drivers_table(outlook, steps, walk.newest(outlook.method)),
        "design": design_table([outlook.design], outlook.design.names),
    }
    return Report(
        summary={
            "method": outlook.method,
            "methods": [track.method for track in walk.tracks],
            "components": list(outlook.signals.components),
            "levels": list(spec.levels),
            "horizons": list(spec.horizons),
            "n": len(outlook.design),
        },
        findings=[
            *findings.forecast_findings(spec, walk),
            *findings.driver_findings(tables),
            *(findings.backtest_findings(spec, scores) if scores else ()),
        ],
        warnings=list(findings.outlook_warnings(spec, outlook)),
        tables=tables,
    )
