"""The methods that a spec asks for, and the work that they take."""

from tailcast.analyses.outlook.alignment import daily_returns, joint_design
from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.recipe import MINIMUM_ROWS
from tailcast.analyses.outlook.spec import OutlookSpec
from tailcast.inputs import Inputs
from tailcast.numerics.checks import require_returns, require_unit
from tailcast.numerics.design import build_design
from tailcast.numerics.forecaster import Forecaster, Methods, Output
from tailcast.numerics.garch import SIMULATED_PATHS, Garch, garch_seconds
from tailcast.numerics.prevailing import PrevailingQuantile
from tailcast.numerics.quantile_scores import scoring_seconds
from tailcast.numerics.windows import Plan

_FEWEST_RUNS = 12


def outlook_outputs(spec: OutlookSpec) -> tuple[Output, ...]:
    measures: list[tuple[str, float | None]] = [
        *(("quantile", level) for level in spec.levels),
        *(("expected_shortfall", level) for level in spec.levels if level <= 0.5),
        *((measure, None) for measure in ("mean", "volatility", "p_loss")),
    ]
    return tuple(Output(*measure, horizon) for horizon in spec.horizons for measure in measures)


def build_methods(spec: OutlookSpec, inputs: Inputs) -> Methods:
    alone = build_design(inputs.series["target"], {}, spec.sample)
    require_returns("target", alone.target)
    if spec.horizons[-1] > 1:
        require_unit("target", alone.target, spec.unit, alone.frequency)
    outputs, rows = outlook_outputs(spec), max(MINIMUM_ROWS, spec.horizons[-1] + _FEWEST_RUNS)
    forecasters: list[Forecaster] = [
        Outlook(
            design=joint_design(spec, inputs, alone),
            outputs=outputs,
            unit=spec.unit,
            daily=daily_returns(inputs, alone),
            size=spec.estimation.size,
        ),
        PrevailingQuantile(design=alone, outputs=outputs, unit=spec.unit, minimum_rows=rows),
    ]
    if "gjr_garch" in spec.benchmarks:
        forecasters.append(
            Garch(
                method="gjr_garch",
                design=alone,
                outputs=outputs,
                unit=spec.unit,
                asymmetric=True,
                seed=spec.seed,
            )
        )
    return Methods(tuple(forecasters))


def estimate_work(spec: OutlookSpec, inputs: Inputs, plan: Plan) -> tuple[float, float]:
    forecasters, steps = plan.methods.forecasters, plan.steps[0]
    outlook, origins = forecasters[0], len(steps)
    n, outputs, periods = len(outlook.design), len(outlook.outputs), sum(spec.horizons)
    rows = float((steps.stops - steps.starts).mean()) if origins else n
    per_row = 8e-6 + 4e-7 * len(spec.predictors) + 4e-6 * len(spec.horizons) + 5e-8 * periods
    walking = 0.01 + n * per_row + 3e-7 * len(inputs.series.get("daily", ()))
    walking += plan.windows(forecasters[1]) * (
        outputs * (4e-6 + 2e-9 * rows) + 3e-9 * rows * periods
    )
    if "gjr_garch" in spec.benchmarks:
        walking += plan.windows(forecasters[2]) * garch_seconds(rows, asymmetric=True)
        paths = SIMULATED_PATHS * (5e-7 + 3e-8 * spec.horizons[-1] + 2e-9 * outputs)
        walking += origins * (2e-3 + paths * (spec.horizons[-1] > 1))
    quantiles = len(spec.levels) * len(spec.horizons)
    scoring = scoring_seconds(spec.backtest, origins, len(forecasters), quantiles)
    return walking, 0.02 + 1e-6 * origins * outputs * len(forecasters) + scoring
