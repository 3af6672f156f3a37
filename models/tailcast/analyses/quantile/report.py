"""Assemble the quantile analysis' report."""

import numpy as np

from tailcast.analyses.quantile import findings
from tailcast.analyses.quantile.in_sample import FitRow, MomentRow, ScenarioRow, fit_in_sample
from tailcast.analyses.quantile.inference import CoefficientRow
from tailcast.analyses.quantile.methods import benchmark, headline_method
from tailcast.analyses.quantile.significance import (
    OlsRow,
    SignificanceRow,
    ols_rows,
    significance_rows,
)
from tailcast.analyses.quantile.spec import QuantileSpec
from tailcast.inputs import Inputs
from tailcast.numerics.design import design_table
from tailcast.numerics.execution import Execution
from tailcast.numerics.quantile_scores import score_tables
from tailcast.numerics.tracks import Track, forecast_rows, make_track
from tailcast.numerics.walk_forward import Walk, with_combinations
from tailcast.numerics.windows import steps_for
from tailcast.results import Report
from tailcast.tables import from_rows, stack

_FITTED_COLUMNS = ["method", "period", "date", "level", "value", "raw_value", "realized"]


def _prevailing(spec: QuantileSpec, inputs: Inputs, walk: Walk) -> list[Track]:
    """Skill is measured against the prevailing quantile even when it is not served."""
    if (start := walk.plan.backtest_start) is None or "prevailing" in spec.benchmarks:
        return [track for track in walk.backtest if track.method == "prevailing"]
    naive = benchmark("prevailing", spec, inputs)
    steps = steps_for(naive, spec.estimation, np.flatnonzero(naive.design.periods >= start))
    return [make_track(naive, steps.rows, naive.walk(steps, Execution()).values)]


def build_report(spec: QuantileSpec, inputs: Inputs, walk: Walk, execution: Execution) -> Report:
    forecasters, predictors = walk.plan.methods.forecasters, list(spec.predictors)
    share = 0.5 if spec.backtest else 1.0
    parts = execution.part(0, share).map(lambda f: fit_in_sample(f, walk, predictors), forecasters)
    coefficients = [row for part in parts for row in part.coefficients]
    fitted = with_combinations(
        walk.plan.methods, [track for part in parts for track in part.tracks]
    )
    models = [forecaster for forecaster in forecasters if not forecaster.is_benchmark]
    tables = {
        "coefficients": from_rows(CoefficientRow, coefficients),
        "significance": from_rows(SignificanceRow, significance_rows(coefficients)),
        "ols": from_rows(
            OlsRow, (row for m in models for row in ols_rows(m.method, m.design, predictors))
        ),
        "fits": from_rows(FitRow, (row for part in parts for row in part.fits)),
        "fitted": forecast_rows(fitted)[_FITTED_COLUMNS],
        "moments": stack([t for part in parts for t in part.moments] or [from_rows(MomentRow, [])]),
        "scenarios": from_rows(ScenarioRow, (row for part in parts for row in part.scenarios)),
        "design": design_table([model.design for model in models], predictors),
    }
    naive = _prevailing(spec, inputs, walk)
    tables |= score_tables(walk.backtest, spec.backtest, spec.seed, execution.part(share, 1), naive)

    method = headline_method(spec)
    sentences = [
        *findings.forecast_findings(spec, walk, method),
        *findings.predictor_findings(spec, tables),
        *(findings.backtest_findings(spec, tables["scores"], method) if spec.backtest else ()),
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
            *findings.thin_tail_warnings(spec, walk),
        ],
        tables=tables,
    )
