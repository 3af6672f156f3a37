"""Assemble the quantile analysis' report."""

from tailcast.analyses.quantile import findings
from tailcast.analyses.quantile.in_sample import FitRow, MomentRow, ScenarioRow, fit_in_sample
from tailcast.analyses.quantile.inference import CoefficientRow
from tailcast.analyses.quantile.methods import headline_method
from tailcast.analyses.quantile.significance import (
    OlsRow,
    SignificanceRow,
    ols_rows,
    significance_rows,
)
from tailcast.analyses.quantile.spec import QuantileSpec
from tailcast.core.inputs import Inputs
from tailcast.core.results import Report, Tables, TablesInParts
from tailcast.core.tables import from_rows, stack
from tailcast.forecasting.design import design_table
from tailcast.forecasting.tracks import forecast_row_parts, with_combinations
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution

_FITTED_COLUMNS = ["method", "period", "date", "level", "value", "raw_value", "realized"]


def build_report(
    spec: QuantileSpec, inputs: Inputs, walk: Walk, scores: Tables, execution: Execution
) -> Report:
    """The whole-sample fits and their tests."""
    forecasters, predictors = walk.plan.roster.forecasters, list(spec.predictors)
    parts = execution.map(lambda f: fit_in_sample(f, walk, predictors), forecasters)
    coefficients = [row for part in parts for row in part.coefficients]
    tracks = {each: part.track for each, part in zip(forecasters, parts, strict=True)}
    fitted = with_combinations(walk.plan.roster, tracks)
    models = [forecaster for forecaster in forecasters if not forecaster.is_benchmark]
    tables = TablesInParts(
        {
            "coefficients": from_rows(CoefficientRow, coefficients),
            "significance": from_rows(SignificanceRow, significance_rows(coefficients)),
            "ols": from_rows(
                OlsRow, (row for m in models for row in ols_rows(m.method, m.design, predictors))
            ),
            "fits": from_rows(FitRow, (row for part in parts for row in part.fits)),
            "fitted": lambda: (part[_FITTED_COLUMNS] for part in forecast_row_parts(fitted)),
            "moments": stack(
                [t for part in parts for t in part.moments] or [from_rows(MomentRow, [])]
            ),
            "scenarios": from_rows(ScenarioRow, (row for part in parts for row in part.scenarios)),
            "design": design_table([model.design for model in models], predictors),
        }
    )
    method = headline_method(spec)
    sentences = [
        *findings.forecast_findings(spec, walk, method),
        *findings.predictor_findings(spec, tables),
        *(findings.backtest_findings(spec, scores["scores"], method) if scores else ()),
    ]
    return Report(
        summary={
            "method": method,
            "methods": [track.method for track in walk.tracks],
            "levels": list(spec.levels),
            "n": len(tables["design"]),
        },
        findings=sentences,
        warnings=[
            *(warning for part in parts for warning in part.warnings),
            *findings.reshaping_warnings(walk),
            *findings.thin_tail_warnings(spec, walk),
        ],
        tables=tables,
    )
