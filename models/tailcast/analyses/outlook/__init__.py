"""One recommended forecast of the whole distribution of a return."""

from tailcast.analyses.outlook.charts import charts
from tailcast.analyses.outlook.comparisons import comparisons
from tailcast.analyses.outlook.methods import build_methods
from tailcast.analyses.outlook.report import build_report, report_seconds
from tailcast.analyses.outlook.spec import OutlookSpec
from tailcast.engine.analysis import Forecasting

ANALYSIS = Forecasting(
    name="outlook",
    question="What do the next period, and the next few, look like?",
    spec=OutlookSpec,
    example={
        "target": "sample_factors.mkt_rf / 100",
        "daily": "returns(sample_sp500.close)",
        "predictors": {"default_spread": "(sample_yields.baa - sample_yields.aaa) / 100"},
        "backtest": {"start": "2017-07"},
    },
    methods=build_methods,
    report_seconds=report_seconds,
    report=build_report,
    charts=charts,
    returns={"weights": ("volatility",)},
    scores={"comparisons": comparisons},
    # Predictors enter as deviations from their own recent mean, and nothing tests their slopes.
    warns_of_persistence=False,
)
