"""The methods that a spec asks for."""

from tailcast.analyses.outlook.alignment import daily_returns, joint_design
from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.spec import AsksOutlook, OutlookSpec
from tailcast.core.inputs import Inputs
from tailcast.forecasting.design import build_design
from tailcast.forecasting.garch import Garch
from tailcast.forecasting.measures import Output, at_horizons, at_levels
from tailcast.forecasting.methods import Methods
from tailcast.forecasting.series import Series


def outlook_outputs(spec: AsksOutlook) -> tuple[Output, ...]:
    """The whole distribution at each horizon."""
    outputs = (
        *at_levels("quantile", spec.levels),
        *at_levels("expected_shortfall", [level for level in spec.levels if level <= 0.5]),
        *map(Output, ("mean", "volatility", "p_loss")),
    )
    return at_horizons(outputs, spec.horizons)


def build_methods(spec: OutlookSpec, inputs: Inputs, series: Series) -> Methods:
    """The outlook, and GJR-GARCH if it is wanted."""
    alone, outputs = build_design(series, {}, spec.sample), outlook_outputs(spec)
    outlook = Outlook(
        design=joint_design(spec, inputs, alone),
        outputs=outputs,
        daily=daily_returns(inputs, alone),
        size=spec.estimation.size,
    )
    gjr = Garch(method="gjr_garch", design=alone, outputs=outputs, asymmetric=True)
    rivals = (gjr,) if gjr.method in spec.benchmarks else ()
    return Methods((outlook,), alone, rivals=rivals, needs_benchmarks=False)
