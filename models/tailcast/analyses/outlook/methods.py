"""The methods that a spec asks for."""

from functools import lru_cache

from tailcast.analyses.outlook.alignment import daily_returns, joint_design
from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.spec import OutlookSpec
from tailcast.core.inputs import Inputs
from tailcast.forecasting.design import build_design
from tailcast.forecasting.garch import Garch
from tailcast.forecasting.measures import Output, at_horizons, at_levels
from tailcast.forecasting.methods import Methods
from tailcast.forecasting.series import Series


@lru_cache(maxsize=32)
def outlook_outputs(levels: tuple[float, ...], horizons: tuple[int, ...]) -> tuple[Output, ...]:
    """The whole distribution at each horizon. A book's series share the one tuple."""
    outputs = (
        *at_levels("quantile", levels),
        *at_levels("expected_shortfall", [level for level in levels if level <= 0.5]),
        *map(Output, ("mean", "volatility", "p_loss")),
    )
    return at_horizons(outputs, horizons)


def build_methods(spec: OutlookSpec, inputs: Inputs, series: Series) -> Methods:
    """The outlook, and GJR-GARCH if it is wanted."""
    alone = build_design(series, {}, spec.sample)
    outputs = outlook_outputs(spec.levels, spec.horizons)
    outlook = Outlook(
        design=joint_design(spec, inputs, alone),
        outputs=outputs,
        daily=daily_returns(inputs, alone),
        size=spec.estimation.size,
    )
    gjr = Garch(method="gjr_garch", design=alone, outputs=outputs, asymmetric=True)
    rivals = (gjr,) if gjr.method in spec.benchmarks else ()
    return Methods((outlook,), alone, rivals=rivals, needs_benchmarks=False)
