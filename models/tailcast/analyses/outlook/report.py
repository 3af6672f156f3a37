"""Assemble the outlook's report."""

from tailcast.analyses.outlook import findings
from tailcast.analyses.outlook.comparisons import comparison_tables
from tailcast.analyses.outlook.explanation import drivers_table, weights_table
from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.spec import OutlookSpec
from tailcast.inputs import Inputs
from tailcast.numerics.design import design_table
from tailcast.numerics.execution import Execution
from tailcast.numerics.quantile_scores import score_tables
from tailcast.numerics.walk_forward import Walk
from tailcast.results import Report


def build_report(spec: OutlookSpec, inputs: Inputs, walk: Walk, execution: Execution) -> Report:
    outlook, steps = walk.plan.methods.forecasters[0], walk.plan.steps[0]
    assert isinstance(outlook, Outlook)
    tables = {
        "weights": weights_table(outlook, steps),
        "drivers": drivers_table(outlook, steps),
        "design": design_table([outlook.design], outlook.design.names),
        **score_tables(walk.backtest, spec.backtest, spec.seed, execution),
        **comparison_tables(walk.backtest, spec.backtest),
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
            *(findings.backtest_findings(spec, tables) if spec.backtest else ()),
        ],
        warnings=list(findings.outlook_warnings(spec, outlook, walk)),
        tables=tables,
    )
